"""Every way that a provider's answer can end, and whose fault each is.

The built-in loop, the adapters, plain agents, customers and judges all read this one table.
"""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from sandbox.errors import Crash, Outage, ToolError


@dataclass(frozen=True)
class Ending:
    """A row of the table. Endings of one row are equal, whatever their `detail`."""

    meaning: str
    fault: Literal["agent", "provider"] | None = None
    temporary: bool = False  # so the same request is worth sending again
    reasons: str = ""  # finish reasons, stop reasons and statuses, in lower case
    errors: str = ""  # a pattern for the provider's error
    detail: str = field(default="", compare=False)  # what the provider said

    def __str__(self) -> str:
        return f"{self.meaning} ({self.detail[:2000]})" if self.detail else self.meaning

    def saying(self, detail: str) -> "Ending":
        return replace(self, detail=detail)

    def as_error(self, first_request: bool = False) -> Crash | Outage:
        """What ends an agent's trial. A task that never fitted in the context is not its fault."""
        is_agents = self.fault == "agent" and not (self == TOO_LONG and first_request)
        return Crash(str(self)) if is_agents else Outage(str(self))


NORMAL = Ending(
    "the model ended its turn",
    reasons="stop tool_calls function_call completed end_turn tool_use stop_sequence eos eos_token",
)
EMPTY = Ending("the model's answer was empty")  # it depends on the trial: see agents/plain_text.py
GARBLED = Ending(
    "the model's tool call or output could not be read",
    "agent",
    reasons="malformed_function_call unexpected_tool_call malformed_tool_use "
    "malformed_model_output schema_enforcement_failed",
    errors="tool_use_failed|pars(e|ing) tool call",  # Groq, llama.cpp and Ollama
)
CUT_OFF = Ending(
    "the model's answer was cut off",
    "agent",
    reasons="length model_length max_tokens max_output_tokens max_messages continuation "
    "reasoning_deadline_exceeded too_many_tool_calls pause_turn compaction",
)
FILTERED = Ending(
    "the provider's content filter stopped the answer",
    "agent",
    reasons="content_filter content_filtered guardrail_intervened sensitive refusal safety "
    "recitation language blocklist prohibited_content spii escalation model_armor image_safety "
    "image_prohibited_content image_recitation",
    errors=r"content_filter\b|content filtering policy|_policy_violation|invalid_prompt|bio_policy",
)
TOO_LONG = Ending(
    "the conversation filled the model's context",
    "agent",
    reasons="model_context_window_exceeded",
    errors="context_length_exceeded|exceed_context_size|(maximum|max) context length|"
    "reduce the length of the messages|(prompt|input) is too long|input token count|"
    "ContextWindowExceeded|ContextOverflow",
)
BROKEN_OFF = Ending(
    "the provider broke off its answer",
    "provider",
    temporary=True,
    reasons="error abort network_error insufficient_system_resource failed cancelled incomplete "
    "queued in_progress steered other malformed_response image_other no_image "
    "finish_reason_unspecified server_timeout",
)
DOWN = Ending("the provider is down or busy", "provider", temporary=True)
REFUSED = Ending(
    "the provider refused the request",
    "provider",
    reasons="pup_limited_disabled missing_thought_signature",
    # These are sent as 429, but waiting does not help.
    errors="insufficient_quota|enforced_spend_limit_reached|Request too large for",
)
UNKNOWN = Ending("the answer ended in a way that sandbox does not know", "provider")

TABLE = NORMAL, EMPTY, GARBLED, CUT_OFF, FILTERED, TOO_LONG, BROKEN_OFF, DOWN, REFUSED, UNKNOWN
_BY_REASON = {reason: row for row in TABLE for reason in row.reasons.split()}
# What SDKs raise for a request that failed, by package and base class, so that none is imported.
_SDK_ERRORS = {
    ("openai", "APIError"),
    ("anthropic", "APIError"),
    ("pydantic_ai", "ModelAPIError"),
    ("pydantic_ai", "ModelHTTPError"),
}


def of_reason(reason: str | None, empty: bool) -> Ending:
    """The ending of an answer that came. Some servers give no reason for a normal one."""
    row = _BY_REASON.get(reason.lower(), UNKNOWN) if reason else NORMAL
    return (EMPTY if empty and row == NORMAL else row).saying(reason or "")


def of_error(status: int | None, said: str) -> Ending:
    """The ending of a request that got an error. A failed connection has no status."""
    # The words of a rate limit can be those of a full context.
    rows = [REFUSED] if status == 429 else [row for row in TABLE if row.errors]
    if found := [row for row in rows if re.search(row.errors, said, re.IGNORECASE)]:
        row = found[0]
    elif status is None or status >= 500 or status in (408, 409, 429):
        row = DOWN
    else:
        row = TOO_LONG if status == 413 else REFUSED
    return row.saying(f"HTTP {status}: {said}" if status else said)


def of_exception(error: BaseException | None) -> Ending | None:
    """The ending that a provider's SDK raised as this error or as its cause, if one did."""
    seen = set()
    while error is not None and id(error) not in seen and not isinstance(error, ToolError):
        seen.add(id(error))
        bases = {(str(one.__module__).split(".")[0], one.__name__) for one in type(error).__mro__}
        if bases & _SDK_ERRORS:
            return of_error(getattr(error, "status_code", None), f"{type(error).__name__}: {error}")
        error = error.__cause__
    return None


def without_reasoning(text: str) -> str:
    """What a model said, less what it thought. A server's chat template may open `<think>` in the
    prompt, so that only the closing tag comes back. In JSON, the tag is only being quoted."""
    before, tag, after = text.partition("</think>")
    if not tag or before.lstrip().startswith(("{", "```json")):
        return text
    return (before.rpartition("<think>")[0] + after).strip()


def reasoning_in(text: str) -> str:
    """What `without_reasoning` has taken out of this text."""
    return text.partition("</think>")[0].rpartition("<think>")[2]
