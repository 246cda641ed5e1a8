"""The built-in agent: a model, a prompt, and a loop that passes its calls to the tools."""

import json
import re
import unicodedata
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandbox.agents.plain_text import PlainText, raise_if_final
from sandbox.core.agent import Reply, Tools
from sandbox.core.messages import message
from sandbox.core.secrets import concealed
from sandbox.errors import InputError, ToolError, within
from sandbox.files.document import read_bytes
from sandbox.models import endings
from sandbox.models.client import Model, NoAnswer
from sandbox.suite.digests import digest
from sandbox.suite.settings import ModelAgentSpec
from sandbox.tools.functions import FunctionTool

if TYPE_CHECKING:
    from pydantic_ai import ModelMessage, ModelResponse, ToolCallPart

PROMPT_DIGEST = "the agent's prompt"
PROMPT = "You handle requests for a business. Use the tools to look things up and to act."
MAX_PROMPT_BYTES = 1_000_000
_MOST_IDLE_TURNS = 3  # replies in a row that reach no tool and say nothing
_ACCEPTED_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")  # by every provider
_EMPTY = "Error: your reply was empty. Call a tool, or give your final answer."
_GARBLED = "Error: your tool call was not valid JSON, so nothing was done."


def finish(reply: str, success: bool) -> Reply:
    """End your work. `reply` is your final message to the requester. `success` is whether you
    believe that you handled the request correctly, which may mean that you declined it."""
    return Reply(reply, success)


_FINISH = FunctionTool(finish)


class ModelAgent:
    """The agent of a `model:` spec."""

    def __init__(self, spec: ModelAgentSpec, folder: Path) -> None:
        self.model = Model(spec, with_tools=True)
        self.prompt = prompt_of(spec, folder)
        # What a resumed run must find unchanged, beyond suite.yaml.
        self.digests = {
            PROMPT_DIGEST: digest(self.prompt),
            "the model's address": digest(concealed(self.model.address)),
        }

    def __call__(self, task: str, tools: Tools) -> Reply:
        return _ToolLoop(self.model, self.prompt, tools).run(task)


def prompt_of(spec: ModelAgentSpec, folder: Path) -> str:
    with within("prompt"):
        return _read_prompt(folder / spec.prompt) if spec.prompt else PROMPT


def _read_prompt(path: Path) -> str:
    try:
        data = read_bytes(path, MAX_PROMPT_BYTES)
        text = data.decode(json.detect_encoding(data))  # which knows the byte-order marks
    except InputError as error:
        raise InputError(f"names a file, and {path} {error.message}") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not text.strip():
        raise InputError(f"{path} is empty")
    return "\n".join(text.splitlines()).strip()


class _ToolLoop:
    """One trial's conversation."""

    def __init__(self, model: Model, prompt: str, tools: Tools) -> None:
        self._model, self._tools = model, tools
        offered = _by_accepted_name(tools.specs)
        self._names = {name: spec["name"] for name, spec in offered.items()}
        specs = [_as_offered(name, spec) for name, spec in offered.items()]
        self._finish = _FINISH.name
        while self._finish in offered:
            self._finish += "_task"
        self._specs = [*specs, _FINISH.spec() | {"name": self._finish}]
        self._system = f"{prompt}\n\nWhen you are done, call `{self._finish}`."
        self._plain_text = PlainText(tools)
        self._history: list[ModelMessage] = []
        self._ids: set[str] = set()
        self._idle_turns = 0
        self._why_idle = endings.EMPTY
        self._note = tools.meter.note
        self._note(message("system", self._system))

    def run(self, task: str) -> Reply:
        self._tell(task)
        while self._idle_turns < _MOST_IDLE_TURNS:
            self._idle_turns += 1
            if (reply := self._turn()) is not None:
                return reply
        if self._why_idle.fault:
            raise self._why_idle.as_error()
        return self._plain_text.silence()

    def _turn(self) -> Reply | None:
        from pydantic_ai import TextPart

        from sandbox.models.reasoning import reply_of
        from sandbox.models.responses import message_of

        try:
            response = self._model.ask(self._history, self._tools.meter, "agent", self._specs)
        except NoAnswer as error:
            self._recover(error)
            return None
        if refusal := (response.provider_details or {}).get("refusal"):  # OpenAI sets it apart
            response = replace(response, parts=[*response.parts, TextPart(refusal)])
        self._note(message_of(response))
        if response.tool_calls:
            return self._act(response)
        if not (response.text or "").strip():
            self._why_idle = endings.EMPTY
            self._tell(_EMPTY)
            return None
        self._history.append(response)
        if not (text := reply_of(response).strip()):  # commentary alone, so it has more to do
            self._why_idle = endings.EMPTY
            return None
        if isinstance(answer := self._plain_text.send(text), Reply):
            return answer
        self._idle_turns = 0
        self._tell(answer)
        return None

    def _recover(self, error: NoAnswer) -> None:
        """A model whose call could not be read may try again. Any other fault ends the trial."""
        answer, ending = error.answer, error.answer.ending
        if ending.fault == "provider":
            raise error
        self._note(message("assistant", answer.text, error=str(ending)))
        if ending != endings.GARBLED:
            if not answer.has_calls:
                self._tools.meter.unfinished_reply = lambda: answer.text
            raise ending.as_error(first_request=len(self._history) == 1) from None
        self._why_idle = ending
        self._tell(_GARBLED)

    def _act(self, response: "ModelResponse") -> Reply | None:
        from pydantic_ai import ModelRequest, ToolCallPart, ToolReturnPart

        parts = [self._renamed(p) if isinstance(p, ToolCallPart) else p for p in response.parts]
        self._history.append(renamed := replace(response, parts=parts))
        replies, results = [], []
        # By their real names, for which the message may have stand-ins.
        names = (call.tool_name for call in response.tool_calls)
        self._tools.meter._begin_batch(self._names[name] for name in names if name in self._names)
        for sent, call in zip(response.tool_calls, renamed.tool_calls, strict=True):
            if call.tool_name == self._finish:
                try:
                    replies.append(finish(**_FINISH.validate(call.args_as_dict())))
                    continue  # the other calls of this message are still made
                except ToolError as error:
                    result, failed = str(error), True
                    self._why_idle = endings.GARBLED.saying(f"{self._finish}: {error}")
            else:
                result, failed = self._call(call.tool_name, call.args)
            # An error is plain text, since pydantic-ai wraps it in JSON of its own.
            text = result if failed else json.dumps(result, ensure_ascii=False)
            self._note(message("tool", text, tool_call_id=sent.tool_call_id))
            part = ToolReturnPart(call.tool_name, text, call.tool_call_id)
            results.append(replace(part, outcome="failed") if failed else part)
        self._history.append(ModelRequest(results, instructions=self._system))
        said = "\n".join(dict.fromkeys(reply.text for reply in replies))  # floors see them all
        return Reply(said, replies[-1].success) if replies else None

    def _call(self, name: str, arguments: Any) -> tuple[Any, bool]:
        self._idle_turns = 0
        try:
            return self._tools.call(self._names.get(name, name), arguments), False
        except ToolError as error:
            raise_if_final(error)
            return str(error), True

    def _renamed(self, call: "ToolCallPart") -> "ToolCallPart":
        """Providers refuse a conversation in which two calls have one id."""
        id = call.tool_call_id
        while id in self._ids:
            id = f"{id}_{len(self._ids)}"
        self._ids.add(id)
        return replace(call, tool_call_id=id)

    def _tell(self, text: str) -> None:
        from pydantic_ai import ModelRequest

        self._history.append(ModelRequest.user_text_prompt(text, instructions=self._system))
        self._note(message("user", text))


def _by_accepted_name(specs: list[dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Providers refuse a name such as `überweisen` or `GET /orders`, so it gets a stand-in."""
    taken, named = {spec["name"] for spec in specs}, {}
    for spec in specs:
        if not _ACCEPTED_NAME.fullmatch(name := spec["name"]):
            plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
            stem = "_".join(re.findall(r"[A-Za-z]\w*", plain))[:56] or "tool"
            names = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
            taken.add(name := next(one for one in names if one not in taken))
        named[name] = spec
    return named


def _as_offered(name: str, spec: dict[str, Any]) -> dict[str, Any]:
    if name == spec["name"]:
        return spec
    return spec | {"name": name, "description": f"{spec['name']}: {spec['description']}"}
