"""What agents in other processes share: an address for their tools, and the form of their reply."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import urlsplit

from sandbox.agents.mcp_server import shared_mcp_server
from sandbox.agents.plain_text import PlainText
from sandbox.agents.relay import Relay
from sandbox.agents.reports import WrongReport, split_report
from sandbox.core.agent import Meter, Reply, Tools
from sandbox.core.secrets import MASK, masked
from sandbox.engine.customer import TALK
from sandbox.engine.gateway import MAX_REPLY_CHARACTERS
from sandbox.errors import Crash, Outage

# After mcp_server, which explains a missing extra.
from sandbox.agents.http_server import serving_http  # isort: skip

MAX_OUTPUT_BYTES = 4 * MAX_REPLY_CHARACTERS
QUOTED_CHARACTERS = 1500  # of a log or an error page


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
        said, report = split_report(self.text(output))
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
                return split_report(text)[0]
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
