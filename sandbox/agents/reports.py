"""The JSON report with which a command or URL states its claim, its model use or an outage."""

import re
from contextlib import suppress
from itertools import chain
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json, to_json

from sandbox.errors import Outage

# What may be a JSON object, on a line of its own or indented over several.
_OBJECT = re.compile(r"^(?:[ \t]*\{.*\}|\{\r?\n(?:[ \t].*\n)+\})[ \t\r]*$", re.MULTILINE)


class WrongReport(Outage):
    """A slip in how the agent is plugged in, which says nothing of its work."""


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class _Usage(_Strict):
    model: str
    input_tokens: int = Field(0, ge=0, lt=2**40)
    output_tokens: int = Field(0, ge=0, lt=2**40)
    cache_read_tokens: int = Field(0, ge=0, lt=2**40)
    cache_write_tokens: int = Field(0, ge=0, lt=2**40)
    cost_usd: float | None = Field(None, ge=0)


class Report(_Strict):
    reply: str | None = None
    success: bool | None = None
    usage: list[_Usage] = []
    outage: str | None = None


def split_report(text: str) -> tuple[str, Report]:
    """What is said to the requester, and the report, which is empty if there is none."""
    text, outage = _without_outage(text)
    said, report = _with_report(text)
    return said, report.model_copy(update={"outage": outage or report.outage})


def _without_outage(text: str) -> tuple[str, str]:
    """An outage counts wherever it is and whatever is beside it, or an idle agent could pass."""
    if '"outage"' not in text:
        return text, ""
    for start, end in chain([(0, len(text))], (one.span() for one in _OBJECT.finditer(text))):
        if outage := (value := _object(text[start:end])).pop("outage", None):
            rest = to_json(value).decode() if value else ""
            return f"{text[:start]}{rest}{text[end:]}".strip(), str(outage)
    return text, ""


def _with_report(text: str) -> tuple[str, Report]:
    before, _, last = text.rpartition("\n")
    for prose, ending in ("", text), (before, last):
        if report := _report(ending):
            return "\n".join(filter(None, [prose, report.reply])), report
    return text, Report()


def _object(text: str) -> dict[str, Any]:
    """Empty unless the text is a JSON object."""
    value: Any = None
    with suppress(ValueError):
        value = from_json(text)
    return value if isinstance(value, dict) else {}


def _report(text: str) -> Report | None:
    """JSON with any other key is the agent's own, and floors must see all of it."""
    value = _object(text)
    if not (value and value.keys() <= Report.model_fields.keys()):
        return None
    if isinstance(usage := value.get("usage"), dict):
        if not ("model" in usage and usage.keys() <= _Usage.model_fields.keys()):
            return None  # a provider's, which the agent passes on
        value["usage"] = [usage]
    given = {key: part for key, part in value.items() if part or key in ("reply", "success")}
    try:
        return Report.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise WrongReport(f"its report is wrong at {place}: {problem['msg']}", "agent") from None
