"""What agents in other processes share: an address for their tools, and the form of their reply."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json, to_json

from sandbox.agents.mcp_server import shared_mcp_server
from sandbox.agents.plain_text import PlainText
from sandbox.agents.relay import Relay
from sandbox.core.agent import Meter, Reply, Tools
from sandbox.core.secrets import MASK, masked
from sandbox.engine.customer import TALK
from sandbox.engine.gateway import MAX_REPLY_CHARACTERS
from sandbox.errors import Crash, Outage

# After mcp_server, which explains a missing extra.
from sandbox.agents.http_server import serving_http  # isort: skip

MAX_OUTPUT_BYTES = 4 * MAX_REPLY_CHARACTERS
QUOTED_CHARACTERS = 1500  # of a log or an error page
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


class _Report(_Strict):
    reply: str | None = None
    success: bool | None = None
    usage: list[_Usage] = []
    outage: str | None = None


@dataclass(frozen=True)
class ExternalTrial:
    """One task for an agent in another process: what it is given, and how its output is read."""

    task: str
    url: str  # of MCP
    http_url: str
    relay: Relay
    secrets: list[str]
    messages: list[dict[str, str]] | None = None  # in a chat: all so far, and last the task
    earlier_calls: int = 0  # in other turns of this visit

    @property
    def has_called(self) -> bool:
        return self.relay.calls > self.earlier_calls

    def text(self, output: bytes | bytearray) -> str:
        """What the agent wrote, fit to be stored."""
        text = output.decode("utf-8-sig", "replace")
        for secret in urlsplit(self.url).path.split("/")[1], *self.secrets:
            text = text.replace(secret, MASK)
        return text.strip()

    def reply(self, output: bytes | bytearray) -> Reply:
        """Plain text is the reply. A report, alone or on the last line, can say more."""
        said, report = _parsed(self.text(output))
        for usage in report.usage:
            self.relay.tools.meter.spend(**usage.model_dump())
        if report.outage:
            raise Outage(masked(report.outage)[:QUOTED_CHARACTERS])
        return Reply(said, report.success)

    def listen(self, output: bytearray, read: Callable[[bytearray], bytes] = bytes) -> None:
        """Have whatever comes into `output` count as said, however the trial ends."""

        def said() -> str:
            text = self.text(read(output[:MAX_OUTPUT_BYTES]))
            with suppress(WrongReport):
                return _parsed(text)[0]
            return text

        self.relay.tools.meter.unfinished_reply = said


class ExternalAgent(ABC):
    """An agent in another process. Each trial's tools are served to it over MCP and HTTP."""

    secrets: list[str]  # in its spec, to be masked in whatever it writes
    chats = False  # its reply goes to the customer, and their answer is its next task

    async def __call__(self, task: str, tools: Tools) -> Reply:
        with tools.meter.paused():
            server = shared_mcp_server()
        with (
            Relay(tools) as relay,
            server.offering(relay) as url,
            serving_http(relay, server.loop) as http_url,
        ):
            trial = ExternalTrial(task, url, http_url, relay, self.secrets)
            return await relay.supervise(self._chat(trial) if self.chats else self.run(trial))

    async def _chat(self, trial: ExternalTrial) -> Reply:
        relay, task = trial.relay, trial.task
        meter, plain_text = relay.tools.meter, PlainText(relay.tools)
        relay.specs = [spec for spec in relay.specs if spec["name"] != TALK.name]
        while True:
            meter.messages.append({"role": "user", "content": task})
            so_far = [one for one in meter.messages if one["role"] in ("user", "assistant")]
            turn = replace(trial, task=task, messages=so_far, earlier_calls=relay.calls)
            if not (reply := await self.run(turn)).text.strip():
                return reply
            meter.messages.append({"role": "assistant", "content": reply.text})
            sent = relay.schedule(partial(_send, plain_text, reply.text, meter))
            if not isinstance(answer := await asyncio.wrap_future(sent), str):
                return Reply(answer.text if isinstance(answer, Reply) else "", reply.success)
            task = answer

    @abstractmethod
    async def run(self, trial: ExternalTrial) -> Reply:
        """Hand the agent its task and the address of its tools, and wait for its reply."""


def _send(plain_text: PlainText, text: str, meter: Meter) -> Reply | str:
    """A message that is on record is no longer unfinished. One past the limit on calls still is."""
    try:
        answer = plain_text.send(text)
    except Outage:
        meter.unfinished_reply = lambda: ""
        raise
    if answer != Reply(text):
        meter.unfinished_reply = lambda: ""
    return answer


def require_bounded(output: bytearray) -> None:
    if len(output) > MAX_OUTPUT_BYTES:
        raise Crash(f"its output is over the limit of {MAX_OUTPUT_BYTES:,} bytes")


def _parsed(text: str) -> tuple[str, _Report]:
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


def _with_report(text: str) -> tuple[str, _Report]:
    before, _, last = text.rpartition("\n")
    for prose, ending in ("", text), (before, last):
        if report := _report(ending):
            return "\n".join(filter(None, [prose, report.reply])), report
    return text, _Report()


def _object(text: str) -> dict[str, Any]:
    """Empty unless the text is a JSON object."""
    value: Any = None
    with suppress(ValueError):
        value = from_json(text)
    return value if isinstance(value, dict) else {}


def _report(text: str) -> _Report | None:
    """JSON with any other key is the agent's own, and floors must see all of it."""
    value = _object(text)
    if not (value and value.keys() <= _Report.model_fields.keys()):
        return None
    if isinstance(usage := value.get("usage"), dict):
        if not ("model" in usage and usage.keys() <= _Usage.model_fields.keys()):
            return None  # a provider's, which the agent passes on
        value["usage"] = [usage]
    given = {key: part for key, part in value.items() if part or key in ("reply", "success")}
    try:
        return _Report.model_validate(given)
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise WrongReport(f"its report is wrong at {place}: {problem['msg']}", "agent") from None
