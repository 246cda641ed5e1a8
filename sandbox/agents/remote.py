"""An agent that is already running: each trial is one POST to its address."""

import os
from contextlib import ExitStack, suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any

from sandbox.agents.external import (
    QUOTED_CHARACTERS,
    ExternalAgent,
    ExternalTrial,
    require_bounded,
)
from sandbox.agents.reports import WrongReport
from sandbox.agents.streams import STREAMS, streamed_reply
from sandbox.core.agent import Reply
from sandbox.core.secrets import masked, secrets_in
from sandbox.errors import Crash, InputError, Outage
from sandbox.models.backoff import Backoff

# After the modules above, which explain a missing extra.
import httpx2  # isort: skip

_CONNECT_SECONDS = 10.0
_MOST_RETRIES = 4
_MOST_WAIT_SECONDS = 30.0
_BUSY = (429, 503)
# With a redirect, these say that the task never reached an agent that could work on it.
_NOT_REACHED = (401, 403, 404, 405, 407, 415, 501, 502, *_BUSY)


class RemoteAgent(ExternalAgent):
    """Posts each task to a service on this machine."""

    def __init__(self, url: str, folder: Path) -> None:
        url = url.strip()
        try:
            self._url = httpx2.URL(url)
        except httpx2.InvalidURL:
            raise InputError("the agent's address is not a valid URL") from None
        if not self._url.host or not 0 <= (self._url.port or 0) < 2**16:
            raise InputError("the agent's address should be like http://127.0.0.1:8000/task")
        if not _is_local(self._url.host):
            raise InputError(
                f"the tools are served on loopback only, out of reach of {self._url.host}. "
                "Run sandbox on the agent's machine, and call it localhost or 127.0.0.1."
            )
        self._name = f"the agent at {self._url.netloc.decode()}"
        self.secrets = secrets_in(url)
        token = os.environ.get("SANDBOX_AGENT_TOKEN", "").strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("SANDBOX_AGENT_TOKEN holds a character that a header cannot")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._tls = httpx2.create_ssl_context()  # slow to make, so made once

    async def run(self, trial: ExternalTrial) -> Reply:
        backoff = Backoff(trial.relay.tools.meter, _MOST_RETRIES, _MOST_WAIT_SECONDS)
        while True:
            response, body = await self._post(trial)
            status = response.status_code
            # After a call the world is no longer fresh, so the task cannot be sent again.
            if status not in _BUSY or trial.has_called:
                break
            asked = response.headers.get("Retry-After", "")
            if not await backoff.wait_async(float(asked) if asked.isdecimal() else None):
                break
        if status == 202:
            raise Outage(f"{self._name} answered 202. It must answer when it is done.", "agent")
        if response.is_success:
            if (whole := _as_one_reply(response, body)) is None:
                problem = 'streams its reply in an unknown form. Send each piece as {"text": ...}.'
                raise Outage(f"{self._name} {problem}", "agent")
            return trial.reply(whole)
        with suppress(WrongReport):  # an error page is often JSON, and need not be a report
            trial.reply(body)
        page = masked(trial.text(body))[:QUOTED_CHARACTERS]
        answer = f"{self._name} answered {status} {page}".strip()
        if status in _BUSY or (not trial.has_called and (status < 400 or status in _NOT_REACHED)):
            raise Outage(answer, "agent")
        raise Crash(answer)

    async def _post(self, trial: ExternalTrial) -> tuple[httpx2.Response, bytearray]:
        tools = trial.relay.tools
        addresses = {"mcp_url": trial.url, "http_url": trial.http_url}
        job = {"task": trial.task, **addresses, "seed": tools.seed}
        job["conversation_id"] = tools.meter.conversation_id
        if trial.messages:
            job["messages"] = trial.messages
        client = httpx2.AsyncClient(
            headers=self._headers,
            verify=self._tls,
            trust_env=False,  # a proxy has no business with loopback
            timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        )

        async def trace(event: str, _: Any) -> None:
            if event.endswith("send_request_headers.started"):
                connecting.close()

        with ExitStack() as connecting:
            connecting.enter_context(tools.meter.paused())  # or it would pass for a slow agent
            try:
                request = client.stream("POST", self._url, json=job, extensions={"trace": trace})
                async with client, request as response:
                    body = bytearray()
                    if response.is_success:  # an error page is no reply, and may be a proxy's
                        trial.listen(body, lambda raw: _as_one_reply(response, raw) or bytes(raw))
                    async for chunk in response.aiter_text():
                        body += chunk.encode(errors="replace")
                        require_bounded(body)
                    return response, body
            except (httpx2.ConnectError, httpx2.ConnectTimeout) as error:
                raise Outage(f"{self._name} cannot be reached: {error!r}", "agent") from None
            except httpx2.HTTPError as error:
                raise Crash(f"{self._name} broke off: {error!r}") from None


def _as_one_reply(response: httpx2.Response, body: bytearray) -> bytes | None:
    kind = response.headers.get("Content-Type", "").partition(";")[0].strip().lower()
    if kind not in STREAMS:
        return bytes(body)
    reply = streamed_reply(kind, body.decode(errors="replace"))
    return None if reply is None else reply.encode()


def _is_local(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    return host.rpartition(".")[2] == "localhost"
