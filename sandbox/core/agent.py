"""The agent's side of a trial: what it is handed, and what it may return."""

import inspect
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from sandbox.core.messages import Message, called_tools
from sandbox.core.records import Call, Usage
from sandbox.errors import InputError, ToolError

if TYPE_CHECKING:
    from sandbox.core.tool import Routes, Tool


@dataclass(frozen=True)
class Reply:
    """An agent's last words, and whether it believes that it did the right thing."""

    text: str = ""
    success: bool | None = None


@dataclass
class Meter:
    """Where an agent notes its model use. What is noted is kept even if it then crashes."""

    usage: list[Usage] = field(default_factory=list)
    messages: list[Any] = field(default_factory=list)  # see sandbox.core.messages
    on_spend: Callable[[Usage], None] | None = field(default=None, repr=False, compare=False)
    on_own_call: Callable[[Call], None] | None = field(default=None, repr=False, compare=False)
    on_amend: Callable[[Call], None] | None = field(default=None, repr=False, compare=False)
    # Told the name of each world's tool that is called, in the thread that calls it. It returns
    # the name by which a model asked for that call, or "" if none did.
    on_call: Callable[[str], str] | None = field(default=None, repr=False, compare=False)
    has_acted: bool = False  # it has changed a row, or spoken to the customer
    sends_plain_text: bool = False  # its next call is that text, on its way to the customer
    # What it has written of its reply so far. If it never finishes, that is held to the floors.
    unfinished_reply: Callable[[], str] = field(default=str, repr=False, compare=False)
    _lock: threading.Lock = field(default_factory=threading.Lock, repr=False, compare=False)
    _calls: int = 0  # that are on record
    _batch: int = 0
    _unmade: Counter[str] = field(default_factory=Counter)  # of the calls in that batch
    _uncounted_seconds: float = 0.0
    _pauses: int = 0
    _paused_at: float = 0.0
    _asked_at: float | None = None

    @cached_property
    def conversation_id(self) -> str:
        """The same in every visit. Unlike the seed, it is new for each attempt and each run."""
        return str(uuid4())

    def spend(
        self,
        model: str,
        input_tokens: int = 0,
        output_tokens: int = 0,
        cost_usd: float | None = None,
        role: str = "agent",
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
    ) -> None:
        """Note one request. Input tokens include cached ones, and output tokens reasoning."""
        cost = None if cost_usd is None else float(cost_usd)
        cached = int(cache_read_tokens), int(cache_write_tokens)
        usage = Usage(str(model), int(input_tokens), int(output_tokens), cost, str(role), *cached)
        self.usage.append(usage)
        if self.on_spend:
            self.on_spend(usage)

    def note(self, message: Message) -> None:
        """Add to the conversation, after the calls that have been made so far."""
        self.messages.append(message | {"after_call": self._calls})
        if message.get("role") == "assistant":
            self._begin_batch(called_tools(message))

    def _begin_batch(self, names: Iterable[str]) -> None:
        """A model has asked for calls of these tools in one message."""
        with self._lock:
            asked = Counter(names)
            self._batch, self._unmade = self._calls + 1, asked if asked.total() > 1 else Counter()

    def _batch_of(self, name: str) -> int:
        """For a call that is being made. It is 0 unless a model asked for it among others."""
        if name not in self._unmade:
            return 0
        with self._lock:
            self._unmade -= Counter([name])
            return self._batch

    def _count_call(self) -> None:
        with self._lock:
            self._calls += 1

    def own_call(
        self,
        name: str,
        arguments: Any,
        result: Any = None,
        error: str | ToolError | None = None,
        *,
        counted: bool = True,
        wraps_world: bool = False,
    ) -> Call:
        """Put on record a call of a tool that the agent brought itself, so that rules see it.

        Arguments may be JSON text. A budget leaves out a call that is not `counted`. One that has
        the name of a world's tool errors the trial, unless it only `wraps_world`.
        """
        call = Call(0, name, arguments, own=True, counted=counted, wraps_world=wraps_world)
        call = call.answered(result, error)
        if self.on_own_call:
            self.on_own_call(call)
            self._count_call()
        return call

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Time that does not count toward the timeout, such as waiting out a rate limit."""
        with self._lock:
            if not self._pauses:
                self._paused_at = time.monotonic()
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                if not self._pauses:
                    self._uncounted_seconds += time.monotonic() - self._paused_at

    @contextmanager
    def awaiting(self) -> Iterator[None]:
        """A request to a model. Its time counts toward the timeout only if an answer comes."""
        self._asked_at = began = time.monotonic()
        try:
            yield
        except Exception:
            with self._lock:
                self._uncounted_seconds += time.monotonic() - began
            raise
        finally:
            self._asked_at = None

    @property
    def awaiting_seconds(self) -> float:
        asked_at = self._asked_at
        return time.monotonic() - asked_at if asked_at else 0.0

    @property
    def paused_seconds(self) -> float:
        return self._uncounted_seconds + (
            time.monotonic() - self._paused_at if self._pauses else 0.0
        )


class Tools:
    """An agent's only way to act: `tools.get_order(id="O-1")`, or `tools.call(name, {...})`."""

    def __init__(
        self, call: Callable[[str, Any], Any], tools: Mapping[str, "Tool"], seed: int, meter: Meter
    ) -> None:
        self._call = call
        self._tools = tools
        self.seed = seed
        self.meter = meter

    @property
    def specs(self) -> list[dict[str, Any]]:
        """Each tool's `name`, `description` and `parameters` (a JSON Schema)."""
        return [tool.spec() for tool in self._tools.values()]

    def call(self, name: str, arguments: dict[str, Any] | str | None = None, /) -> Any:
        """The tool's result as JSON values, or a ToolError. Arguments may be JSON text."""
        return self._counted(name, {} if arguments is None else arguments)

    def _counted(self, name: str, arguments: Any) -> Any:
        try:
            result = self._call(name, arguments)
        except ToolError as error:
            if error.code not in NOT_ADMITTED:
                self.meter._count_call()
            raise
        self.meter._count_call()
        return result

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)

        def call(*positional: Any, **arguments: Any) -> Any:
            names = self._tools[name].parameters if name in self._tools else ()
            named = dict(zip(names, positional, strict=False))
            if len(named) < len(positional) or named.keys() & arguments.keys():
                return self._counted(name, [*positional, arguments])  # refused, and on record
            return self._counted(name, named | arguments)

        return call

    def __dir__(self) -> list[str]:
        return [*RESERVED_NAMES, *self._tools]


def routes_of(tools: Tools) -> "Routes | None":
    """How an agent's own HTTP requests become calls, if the world is a service."""
    return getattr(tools._tools, "routes", None)


NOT_ADMITTED = "call_limit", "trial_over"  # the errors of a call that a trial had no room for
RESERVED_NAMES = ("call", "meter", "seed", "specs")
Agent = Callable[[str, Tools], str | Reply | Awaitable[str | Reply | None] | None]


def require_agent(agent: Agent) -> Agent:
    try:
        inspect.signature(agent).bind("task", "tools")
    except (TypeError, ValueError):
        found = f"{agent!r:.80}"
        if inspect.isfunction(agent):
            found = f"{agent.__name__}({', '.join(inspect.signature(agent).parameters)})"
        raise InputError(f"an agent is a function of (task, tools), not {found}") from None
    return agent
