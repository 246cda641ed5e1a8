"""The shape of `TrialRecord.messages`: a conversation with a model, in the order that it happened.

It is that of OpenAI's chat messages, with a few more keys. Each message is a JSON object:

- `role` is `system`, `user`, `assistant` or `tool`. A `cmd:` agent's log has the role `stderr`.
- `content` is text, or None.
- An assistant's message may have `reasoning` (text), `error` (why the answer was of no use), and
  `tool_calls`, each `{"id", "type": "function", "function": {"name", "arguments": JSON text}}`.
- A tool's message has the `tool_call_id` that it answers.
- `agent` names the sub-agent whose message it is. The main agent's messages have none.
- `after_call` is how many of the trial's calls were on record at the time. A message without it is
  placed by matching `tool_calls` to the trial's calls, by name and arguments, in order.

A later visit begins with a user's message that is its task. Messages never say what was done: that
is in `TrialRecord.calls`, and a model may ask for a call that is not among them.
"""

import json
from collections.abc import Iterable
from typing import Any

from sandbox.core.values import storable

Message = dict[str, Any]


def message(role: str, content: Any, **more: Any) -> Message:
    """Content that is not text becomes JSON text. Empty values among the rest are left out."""
    return {"role": role, "content": _text(content)} | {k: v for k, v in more.items() if v}


def assistant_message(text: str, calls: Iterable[tuple[Any, Any, Any]], **more: Any) -> Message:
    """Each call is its id, its tool's name and its arguments."""
    tool_calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": _text(sent or {})}}
        for id, name, sent in calls
    ]
    return message("assistant", text, tool_calls=tool_calls, **more)


def called_tools(said: Message) -> list[str]:
    """A user's own agent may note calls of another shape, which give no name."""
    calls = (call for call in said.get("tool_calls") or () if isinstance(call, dict))
    specs = (call.get("function", call) for call in calls)
    return [str(spec.get("name")) for spec in specs if isinstance(spec, dict)]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(storable(value), ensure_ascii=False)
