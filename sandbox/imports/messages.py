"""Conversations in the shapes of OpenAI, Anthropic and OpenTelemetry, read into one."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sandbox.core.records import Call
from sandbox.core.values import storable
from sandbox.errors import InputError, ToolError, within
from sandbox.files.forms import listed

NO_RESULT = "no_result"
_ROLES = {
    **dict.fromkeys(["system", "developer"], "system"),
    **dict.fromkeys(["user", "human"], "user"),
    **dict.fromkeys(["assistant", "model", "ai"], "assistant"),
    **dict.fromkeys(["tool", "function"], "tool"),
}
_TEXTS = ("text", "input_text", "output_text", "refusal")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_CALL = re.compile(r"(\w+_)?tool_(use|call)|function(_call)?|custom")
_RESULT = re.compile(r"(\w+_)?tool_(result|call_response)|(function|custom_tool)_call_output")
_KNOWN_KEYS = {"role", "content", "parts", "tool_calls", "function_call"}
_CALLS_KEY = re.compile(r"(tool|function)[_-]?(call|use|invocation)s?", re.IGNORECASE)
_ERROR = re.compile(r"\s*(?:(?i:(?:an |tool )?(?:error|exception))|[A-Z]\w*(?:Error|Exception))\b")


@dataclass
class Said:
    """A message's text."""

    role: str  # system, user or assistant
    text: str


@dataclass
class Conversation:
    """What was said and called, in order. A call whose arguments were not recorded has None."""

    steps: list[Said | Call] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    tools: dict[str, list[str]] = field(default_factory=dict)  # that were offered: parameters
    ids: dict[int, str] = field(default_factory=dict)  # as recorded, by the call's number
    _waiting: dict[str, list[tuple[int, Call]]] = field(default_factory=dict)  # by call id
    _turn: int = 0  # goes up when calls follow a result or a user's words

    def said(self, role: str) -> list[str]:
        return [step.text for step in self.steps if isinstance(step, Said) and step.role == role]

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
        call = Call(len(self.calls) + 1, name, sent, error=unanswered)
        self.calls.append(call)
        self.steps.append(call)
        self.ids[call.number] = str(id or "")
        self._waiting.setdefault(str(id or ""), []).append((self._turn, call))
        return call

    def result(self, id: Any, content: Any, failed: bool | None = None, name: Any = None) -> None:
        """An id may be used again. A result goes to the latest turn that awaits one with its id,
        and within that turn to the first call, of the right tool if the result names it."""
        waiting = self._waiting.get(str(id or ""), [])
        fitting = [one for one in waiting if one[1].tool == name] or waiting
        if not fitting:
            raise InputError(f"the result with the call id {id!r} answers no call before it")
        turn, call = next(one for one in fitting if one[0] == fitting[-1][0])
        waiting.remove((turn, call))
        self._turn += 1
        settle(call, content, failed)

    def _message(self, message: Any) -> None:
        if not isinstance(message, dict):
            raise InputError(f"should be a message, not {message!r:.60}")
        if "role" not in message and "type" in message:  # an item of OpenAI's Responses API
            if not self._action(message) and message["type"] not in _THOUGHTS:
                raise InputError(f"an item of the type {message['type']!r} cannot be read")
            return
        role = _ROLES.get(str(message.get("role")).strip().lower())
        if role is None:
            problem = f"should be system, user, assistant or tool, not {message.get('role')!r:.60}"
            raise InputError(problem, "role")
        for key in message.keys() - _KNOWN_KEYS:
            # To skip a call would let it past every rule.
            if (
                isinstance(held := message[key], list | dict)
                and held
                and _hides_calls(key, held, message)
            ):
                raise InputError("seems to hold tool calls, in a form that cannot be read", key)
        content = message.get("parts", message.get("content"))
        if role == "tool" and "parts" not in message and not _holds_results(content):
            failed = message.get("status") == "error" or message.get("is_error") or None
            self.result(message.get("tool_call_id"), content, failed, message.get("name"))
            return
        if role == "user":
            self._turn += 1
        self._content(role, content or message.get("refusal"))
        calls = message.get("tool_calls") or []
        for call in [*listed(calls), *listed(message.get("function_call") or [])]:
            if not isinstance(call, dict):
                raise InputError(f"should be a tool call, not {call!r:.60}", "tool_calls")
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
            elif _CALL.fullmatch(kind) or _RESULT.fullmatch(kind):
                flush()
                self._action(part)
            elif "type" not in part or re.search("tool|function|call", kind, re.IGNORECASE):
                # It may be a call, and to skip one would let it past every rule.
                raise InputError(f"this part of a message cannot be read: {part!r:.100}")
            elif kind not in _THOUGHTS:
                texts.append(f"[{kind}]")  # an image, a file or a sound
        flush()

    def _action(self, part: dict[str, Any]) -> bool:
        kind = str(part["type"])
        id = _first(part, "tool_use_id", "call_id", "id")
        if _RESULT.fullmatch(kind):
            content = _first(part, "content", "response", "result", "output", kind)
            self.result(id, content, part.get("is_error") or None, part.get("name"))
        elif _CALL.fullmatch(kind):
            inner = _first(part, "function", "custom", kind)
            spec = part | inner if isinstance(inner, dict) else part
            self.call(id, spec.get("name"), _first(spec, "arguments", "input", "args"))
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
    result = parsed(content)
    if isinstance(result, dict):
        refused = result.get("ok") is False or result.get("success") is False
        failed = failed or refused or bool(_first(result, "error", "is_error", "isError"))
    elif isinstance(result, str):
        failed = failed or bool(_ERROR.match(result))
    call.result, call.error = result, None
    if failed:
        call.result, call.error = None, ToolError("error", as_text(result))


def parsed(value: Any) -> Any:
    """Arguments and results often travel as JSON inside a string."""
    if isinstance(value, str) and value.lstrip()[:1] in ("{", "["):
        with suppress(ValueError, RecursionError):
            return storable(json.loads(value))
    return value


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _hides_calls(key: str, held: Any, message: dict[str, Any]) -> bool:
    """Beside calls that can be read, it is taken for a copy of them."""
    inner = [name for name, value in held.items() if value] if isinstance(held, dict) else []
    read = message.get("tool_calls") or message.get("function_call")
    return not read and any(map(_CALLS_KEY.fullmatch, [key, *inner]))


def _is_text(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXTS


def _holds_results(content: Any) -> bool:
    parts = content if isinstance(content, list) else []
    return any(isinstance(p, dict) and _RESULT.fullmatch(str(p.get("type"))) for p in parts)


def _text_of(part: dict[str, Any]) -> str:
    return as_text(_first(part, "text", "content", "refusal"))


def _first(part: dict[str, Any], *keys: str) -> Any:
    return next((part[key] for key in keys if part.get(key) is not None), None)
