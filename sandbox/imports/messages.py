"""A conversation, read from messages in the shapes of OpenAI, Anthropic and OpenTelemetry."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from sandbox.core.records import Call
from sandbox.core.values import storable
from sandbox.errors import InputError, ToolError, within
from sandbox.files.forms import listed
from sandbox.imports.printed import from_printed

NO_RESULT = "no_result"
_BATCHES = count(1)  # apart for each conversation, since several may be joined into one
_ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "model", "ai"], "assistant"),
    **dict.fromkeys(["tool", "function"], "tool"),
}
_TEXTS = ("text", "input_text", "output_text", "refusal")
_WRITTEN_CALL = re.compile(
    r"^(?:Action|Function Name): (?!None|N/A|Final Answer)(.+)\n+(?:Action|Function) Input:"
    r'|(?:\A|<tool_call>)\s*\{\s*"name":\s*"([^"]+)",\s*"(?:arguments|parameters)"'
    r'|"action":\s*"(?!Final Answer)([^"]+)",\s*"action_input"'
    r"|<function=([\w.-]+)>",
    re.MULTILINE,
)
_THOUGHT = re.compile(r"thinking|reasoning", re.IGNORECASE)
_CALL = re.compile(r"(\w+_)?tool_(use|call)|function(_call)?|custom")
_RESULT = re.compile(r"(\w+_)?tool_(result|call_response)|(function|custom_tool)_call_output")
_PREFIX = re.compile(r"^(mcp__.+?__|functions\.)")
_ERROR = re.compile(
    r"\s*(?:(?i:(?:an |tool )?(?:error|exception)|failed to|unable to|could not)"
    r"|[A-Z]\w*(?:Error|Exception)|Traceback \(most)\b"
)


@dataclass
class Said:
    """A message's text."""

    role: str  # system, user or assistant
    text: str
    agent: str = ""  # the sub-agent whose message it is
    resent: bool = False  # seen only in a request's history, so it may reword an earlier text

    def written_calls(self) -> list[tuple[str, dict[str, Any]]]:
        """The calls that a model asks for in its text, for its framework to parse. Each is a tool
        and its arguments, which are empty unless they are written as JSON."""
        found = list(_WRITTEN_CALL.finditer(self.text)) if self.role == "assistant" else []
        ends = [one.start() for one in found[1:]] + [len(self.text)]
        return [
            ("".join(one.groups("")).strip(), _leading_object(self.text[one.end() : end]))
            for one, end in zip(found, ends, strict=False)
        ]


@dataclass
class Conversation:
    """What was said and called, in order. A call whose arguments were not recorded has None."""

    steps: list[Said | Call] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    tools: dict[str, list[str]] = field(default_factory=dict)  # that were offered: parameters
    ids: dict[int, str] = field(default_factory=dict)  # as recorded, by the call's number
    strays: list[tuple[str, Any, bool | None]] | None = None  # results with no call, if allowed
    _waiting: dict[str, list[tuple[int, Call]]] = field(default_factory=dict)  # by call id
    _turn: int = 0  # goes up when calls follow a result or a user's words
    _batches: dict[int, int] = field(default_factory=lambda: defaultdict(_BATCHES.__next__))

    def said(self, role: str) -> list[str]:
        texts = (step for step in self.steps if isinstance(step, Said))
        return [step.text for step in texts if step.role == role and not step.agent]

    def offer(self, tools: Any) -> None:
        for tool in tools if isinstance(tools, list) else ():
            spec = tool.get("function", tool) if isinstance(tool, dict) else None
            if isinstance(spec, dict) and isinstance(name := spec.get("name"), str):
                schema = spec.get("parameters") or spec.get("input_schema")
                properties = schema.get("properties") if isinstance(schema, dict) else None
                self.tools[name] = list(properties) if isinstance(properties, dict) else []

    def read(self, messages: Any) -> None:
        if not isinstance(messages, list):
            raise InputError(f"should be a list of messages, not {messages!r:.60}")
        for index, message in enumerate(messages):
            with within(index):
                self._message(message)

    def call(self, id: Any, name: Any, arguments: Any) -> Call:
        if not (isinstance(name, str) and name):
            raise InputError("a tool call has no name")
        sent = {} if arguments == "" else parsed(arguments)
        unanswered = ToolError(NO_RESULT, "No result was recorded.")
        call = Call(0, name, sent, error=unanswered, batch=self._batches[self._turn])
        self.add(call, as_text(id or ""))
        self._waiting.setdefault(as_text(id or ""), []).append((self._turn, call))
        return call

    def add(self, call: Call, id: str) -> None:
        self.calls.append(call)
        self.steps.append(call)
        call.number = len(self.calls)
        self.ids[call.number] = id

    def number_batches(self) -> None:
        """Once all is read: as a trial does, by each one's first call."""
        sizes, firsts = Counter(call.batch for call in self.calls), dict[int, int]()
        for call in self.calls:
            is_alone = not call.batch or sizes[call.batch] == 1
            call.batch = 0 if is_alone else firsts.setdefault(call.batch, call.number)

    def result(self, id: Any, content: Any, failed: bool | None = None, name: Any = None) -> None:
        """An id may be used again. A result goes to the latest turn that awaits one with its id,
        and within that turn to the first call, of the right tool if the result names it."""
        id = as_text(id or "")
        waiting = self._waiting.get(id) or self._waiting.get("", [])
        if not (id or waiting):  # only the call's id was recorded
            waiting = [one for same in self._waiting.values() for one in same]
        fitting = [one for one in waiting if one[1].tool == name] or waiting
        if not fitting:
            if self.strays is None:
                raise InputError(f"the result with the call id {id!r} answers no call before it")
            self.strays.append((id, content, failed))
            return
        turn, call = next(one for one in fitting if one[0] == fitting[-1][0])
        self._waiting[key := self.ids[call.number]].remove((turn, call))
        if not self._waiting[key]:
            del self._waiting[key]
        self._turn += 1
        settle(call, content, failed)

    def _message(self, message: Any) -> None:
        if not isinstance(message, dict):
            raise InputError(f"should be a message, not {message!r:.60}")
        if "role" not in message and "type" in message:  # an item of OpenAI's Responses API
            if not self._action(message) and not _THOUGHT.search(str(message["type"])):
                raise InputError(f"an item of the type {message['type']!r} cannot be read")
            return
        role = _ROLES.get(str(message.get("role")).strip().lower())
        if role is None:
            problem = f"should be system, user, assistant or tool, not {message.get('role')!r:.60}"
            raise InputError(problem, "role")
        content = message.get("parts", message.get("content"))
        if role == "tool" and "parts" not in message and not _holds_results(content):
            error = message.get("error")
            failed = message.get("status") == "error" or bool(message.get("is_error") or error)
            content = content or (error.get("message") if isinstance(error, dict) else content)
            self.result(message.get("tool_call_id"), content, failed, message.get("name"))
            return
        if role == "user":
            self._turn += 1
        earlier = len(self.calls)
        self._content(role, content or message.get("refusal"))
        # Some libraries keep a call both in the content and beside it.
        in_content = {self.ids[call.number] for call in self.calls[earlier:]} - {""}
        for call in listed(message.get("tool_calls") or message.get("function_call") or []):
            if not isinstance(call, dict):
                raise InputError(f"should be a tool call, not {call!r:.60}", "tool_calls")
            if as_text(call.get("id")) not in in_content:
                self._action(call | {"type": "function"})

    def _content(self, role: str, content: Any) -> None:
        texts: list[str] = []

        def flush() -> None:
            if text := "\n".join(texts).strip():
                self.steps.append(Said(role, text))
            texts.clear()

        for part in listed(content or []):
            if not isinstance(part, dict):
                texts.append(str(part))
            elif (kind := str(part.get("type"))) in _TEXTS:
                texts.append(_text_of(part))
            elif is_action(part):
                flush()
                self._action(part)
            elif "type" not in part or re.search("tool|function|call", kind, re.IGNORECASE):
                # It may be a call, and to skip one would let it past every rule.
                raise InputError(f"this part of a message cannot be read: {part!r:.100}")
            elif not _THOUGHT.search(kind):
                texts.append(f"[{kind}]")  # an image, a file or a sound
        flush()

    def _action(self, part: dict[str, Any]) -> bool:
        kind = str(part["type"])
        id = first_of(part, "tool_use_id", "call_id", "id")
        if _RESULT.fullmatch(kind):
            content = first_of(part, "content", "response", "result", "output", kind)
            self.result(id, content, part.get("is_error") or None, part.get("name"))
        elif _CALL.fullmatch(kind):
            inner = first_of(part, "function", "custom", kind)
            spec = part | inner if isinstance(inner, dict) else part
            name = inner if isinstance(inner, str) else spec.get("name")  # as Inspect has it
            self.call(id, name, first_of(spec, "arguments", "input", "args"))
        else:
            return False
        return True


def user_turns(steps: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """From roles and texts: each turn of the user's, after the agent's last words before it."""
    turns, asked, last = list[tuple[str, str]](), "", ""
    for role, text in steps:
        if role == "user" and last == "user":
            turns[-1] = turns[-1][0], f"{turns[-1][1]}\n\n{text}"
        elif role == "user":
            turns.append((asked, text))
            asked = ""
        elif role == "assistant":
            asked = text or asked
        last = last if role == "system" else role
    return turns


def settle(call: Call, content: Any, failed: bool | None = None) -> None:
    """Give a call its result. OpenAI's messages have no flag for an error, so the text tells."""
    if isinstance(content, list) and content and all(map(_is_text, content)):
        content = "\n".join(map(_text_of, content))
    result = _result(content)
    told = bare(result)
    if isinstance(told, dict):
        failed = failed or _reports_failure(told)
        if (inner := _unwrapped(told, call.tool)) is not told:
            settle(call, inner, failed or bool(told.get("exception")))
            return
    elif isinstance(told, str):
        failed = failed or bool(_ERROR.match(told))
    call.result, call.error = result, None
    if failed:
        call.result, call.error = None, ToolError("error", as_text(result))


def _result(content: Any) -> Any:
    result = parsed(content)
    return from_printed(result) if isinstance(result, str) else result


def _reports_failure(result: dict[str, Any]) -> bool:
    """A `status` of "failed" is not enough, since a payment that was read may have it."""
    if result.get("ok") is False or result.get("success") is False:
        return True
    if result.get("status") == "error" or result.keys() == {"detail"}:  # as FastAPI answers
        return True
    return any(map(result.get, ("error", "errors", "is_error", "isError")))


def _unwrapped(result: dict[str, Any], tool: str) -> Any:
    """What the tool returned, if a framework put it in an object of its own."""
    if result.get("type") == "function_result":  # Microsoft Agent Framework
        return result.get("result")
    if result.keys() == {"id", "name", "response"} and result["name"] == tool:  # Google ADK
        return result["response"]
    if result.get("tool_name") == tool and "blocks" in result:  # LlamaIndex
        blocks = listed(result["blocks"])
        return "\n".join(_text_of(one) for one in blocks if isinstance(one, dict))
    if {"content", "isError"} <= result.keys():  # MCP
        return first_of(result, "structuredContent", "content")
    return result


def bare(result: Any) -> Any:
    """Gemini takes only objects, so its libraries put any other result under `result`."""
    is_wrapped = isinstance(result, dict) and result.keys() == {"result"}
    return _result(result["result"]) if is_wrapped else result


def tool_meant(name: str, known: Container[str]) -> str:
    """A client may put its MCP server's name, or `functions.`, before a tool's own."""
    own = _PREFIX.sub("", name)
    return own if own in known and name not in known else name


def parsed(value: Any) -> Any:
    """Arguments and results often travel as JSON inside a string."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return storable(json.loads(value))
    return value


def _leading_object(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        value, _ = json.JSONDecoder().raw_decode(text.lstrip(": \t\r\n"))
        if isinstance(value, dict):
            return value
    return {}


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def is_unanswered(call: Call) -> bool:
    return call.error is not None and call.error.code == NO_RESULT


def is_action(item: dict[str, Any]) -> bool:
    """It is a call or a result."""
    return bool(_CALL.fullmatch(str(item.get("type")))) or is_result(item)


def is_result(item: dict[str, Any]) -> bool:
    return bool(_RESULT.fullmatch(str(item.get("type"))))


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXTS


def _holds_results(content: Any) -> bool:
    parts = content if isinstance(content, list) else []
    return any(isinstance(p, dict) and is_result(p) for p in parts)


def _text_of(part: dict[str, Any]) -> str:
    return as_text(first_of(part, "text", "content", "refusal"))


def first_of(part: dict[str, Any], *keys: str) -> Any:
    for key in keys:
        if (value := part.get(key)) is not None:
            return value
    return None
