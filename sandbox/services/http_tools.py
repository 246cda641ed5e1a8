"""Calling a service over HTTP."""

import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import closing
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import quote

from sandbox.core.http import Request, Response, body_value, forwarded, header
from sandbox.core.tool import Tool
from sandbox.errors import InputError, ToolError, unknown
from sandbox.services.actions import Actions, may_reach, without_actions
from sandbox.services.backend import ServedDatabase
from sandbox.services.operations import Operation, find
from sandbox.services.settings import ROUTE
from sandbox.services.slow_jobs import SlowJobs
from sandbox.services.tool import ServiceTool

MAX_ANSWER_BYTES = 20_000_000
# About one connection, and not the message. Without `Accept-Encoding` an answer can be read.
_NOT_PASSED_ON = {
    *("connection", "keep-alive", "transfer-encoding", "content-length", "te", "trailer"),
    *("upgrade", "expect", "accept-encoding", "proxy-connection"),
}


class HttpTools:
    """A service's operations. A request for any other route is a call named `METHOD /path`."""

    def __init__(
        self,
        operations: Sequence[Operation],
        actions: Collection[str],
        headers: Mapping[str, str],
        seconds: float,
        jobs: SlowJobs,
    ) -> None:
        self.headers, self.seconds, self.jobs = headers, seconds, jobs
        self._all = operations
        self._operations = [one for one in operations if one.name not in actions]
        self._actions = {one.name: one for one in operations if one.name in actions}

    @property
    def actions(self) -> Actions:
        return Actions(_HttpTool(operation, self) for operation in self._actions.values())

    def provide_tools(self) -> Iterable[Tool]:
        return [_HttpTool(operation, self) for operation in self._operations]

    def unlisted(self, name: str) -> Tool | None:
        route = ROUTE.fullmatch(name)
        if not route or "?" in route[2] or find(self._all, route[1], route[2]):
            return None
        return _HttpTool(Operation.undescribed(route[1], route[2]), self)

    def require_nameable(self, name: str) -> None:
        if self._operations:
            route = ROUTE.fullmatch(name)
            if described := route and find(self._operations, route[1], route[2]):
                raise InputError(f"the tool for {name} is named {described.name!r}")
            raise InputError(unknown("tool", name, (one.name for one in self._operations)))
        if not self.unlisted(name):
            raise InputError(f"a tool of this world is named like 'POST /refunds', not {name!r}")
        _, path = name.split(" ")
        if "{" in path or path != _plain_path(path):
            raise InputError(
                f"no call would be named {name!r}. Write the path in lower case with no slash at"
                " its end, or list the routes under `tools`, where they may have {parameters}."
            )

    def call_for(self, request: Request) -> tuple[str, Any]:
        path = request.target.partition("?")[0]
        operation = find(self._all, request.method, path)
        if operation is None or operation.name in self._actions:
            operation = Operation.undescribed(request.method, _plain_path(path))
        return operation.name, operation.arguments(request)

    def send(self, database: ServedDatabase, name: str, request: Request) -> Response:
        """No call but an action's own reaches it, or learns of it."""
        if not self._actions or name in self._actions:
            return exchange(database, request, self.seconds)
        if may_reach(request, self._all, self._actions):
            raise ToolError("not_found", "Not found.")
        return without_actions(exchange(database, request, self.seconds), [*self._actions.values()])


def _plain_path(path: str) -> str:
    return "/" + "/".join(filter(None, path.split("/")))


class _HttpTool(ServiceTool):
    def __init__(self, operation: Operation, tools: HttpTools) -> None:
        super().__init__(operation.name, operation.description, operation.schema, tools.jobs)
        self._operation, self._tools = operation, tools

    @property
    def only_reads(self) -> bool:
        return self._operation.method in ("GET", "HEAD", "OPTIONS")

    def validate(self, arguments: Any) -> dict[str, Any]:
        values = super().validate(arguments)
        if self._operation.method != "PATCH":
            return values
        # Here null clears a field, and leaving it out does not.
        return {name: one for name, one in values.items() if one is not None or name in arguments}

    def send(self, database: ServedDatabase, arguments: dict[str, Any]) -> Any:
        own = forwarded.get()
        if own and own.response is None:
            response = self._tools.send(database, self.name, own.request)
            own.response = _with_our_links(response, database.service().process.port, own.request)
        else:
            request = self._operation.request(arguments, self._tools.headers)
            response = self._tools.send(database, self.name, request)
        database.accepted |= response.status == 202
        if response.status >= 500:
            raise database.service().process.error(f"the service answered {response.status}")
        if response.status in (307, 308):  # nothing was done, and the request is to be sent again
            raise ToolError(f"http_{response.status}", f"Go to {header(response, 'location')}")
        if response.status >= 400:
            raise ToolError(f"http_{response.status}", response.body.decode(errors="replace"))
        return body_value(response)


def exchange(database: ServedDatabase, request: Request, seconds: float) -> Response:
    """Raises ServiceError if no whole answer comes in time."""
    process, deadline = database.service().process, time.monotonic() + seconds
    headers = _passed_on(request.headers)
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        headers.append(("Content-Length", str(len(request.body))))
    try:
        with closing(HTTPConnection(process.host, process.port, timeout=seconds)) as connection:
            target = quote(request.target, safe="!#$%&'()*+,/:;=?@[]{}|\\^`\"<>")
            connection.putrequest(request.method, target, skip_host=bool(header(request, "host")))
            for name, value in *headers, ("Connection", "close"):
                connection.putheader(name, value)
            connection.endheaders(request.body or None)
            answer, body = connection.getresponse(), bytearray()
            while chunk := answer.read1(2**16):
                body += chunk
                if time.monotonic() > deadline:
                    raise TimeoutError
                if len(body) > MAX_ANSWER_BYTES:
                    raise database.give_up(
                        f"the service's answer is over {MAX_ANSWER_BYTES:,} bytes"
                    )
            if answer.length:
                raise HTTPException(f"{answer.length} bytes of its answer never came")
    except TimeoutError:
        raise database.give_up(f"the service did not answer within {seconds:g} s") from None
    except (ConnectionError, HTTPException) as error:
        raise database.give_up(f"the service broke off ({error})") from None
    return Response(answer.status, _passed_on(answer.getheaders()), bytes(body))


def _with_our_links(response: Response, port: int, request: Request) -> Response:
    """An agent that followed a link to the service's own port would go around the recorder."""
    own = re.compile(rf"(?:127\.0\.0\.1|localhost|0\.0\.0\.0|\[::1?]):{port}(?!\d)")
    ours = header(request, "host")
    headers = [(name, own.sub(lambda _: ours, value)) for name, value in response.headers]
    body = own.sub(lambda _: ours, response.body.decode("latin-1")).encode("latin-1")
    return Response(response.status, headers, body) if ours else response


def _passed_on(headers: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers if name.lower() not in _NOT_PASSED_ON]
