"""What an adapter learns while its framework runs: models' answers, and calls of its own tools."""

import json
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import starmap
from typing import Any

from sandbox.agents.frameworks.threads import following_threads
from sandbox.agents.frameworks.transcript import Transcript
from sandbox.agents.relay import Relay, ToolAnswer
from sandbox.core.agent import Meter
from sandbox.core.messages import Message
from sandbox.core.model_spec import Price
from sandbox.core.records import DEFERRED, RUNNING, UNSEEN, Call
from sandbox.core.values import storable
from sandbox.engine.current_trial import is_in_a_trial
from sandbox.errors import Outage, ToolError
from sandbox.models import endings
from sandbox.models.answers import Answer
from sandbox.models.costs import bill
from sandbox.models.traffic import listening

_STRAY = (
    "a model was asked from a thread that belongs to no trial, so its calls and cost cannot be"
    " graded. Use asyncio.to_thread, a ThreadPoolExecutor or contextvars.copy_context().run"
)
_UNSEEN = ToolError(UNSEEN, "A model asked for it, but no adapter saw it run.")


@dataclass(eq=False)
class Scope:
    """The agent itself, or one call of a tool of its own, in which a sub-agent may run."""

    observer: "Observer"
    parent: "Scope | None" = None
    tool: str = ""
    arguments: Any = None
    counted: bool = True  # by a budget, unless it makes calls
    id: str | None = None  # which a model gave the call, and each try of it has
    began: int = 0  # how many scopes had begun before it
    call: Call | None = None  # on record
    recorded: Future[Any] = field(default_factory=Future)
    ended: int = 0  # once it has, how many scopes had begun by then
    failure: str | None = None  # its cause, if known, when a handler makes a result of it
    passed_on: bool = False  # it called the world's tool that has its name
    made: Counter[str] = field(default_factory=Counter)  # the calls that it was seen to make
    # Of those, the ones known to be other calls than those in `asked` and `answered`.
    matched: Counter[str] = field(default_factory=Counter)
    # The last answer to each agent that ran here, such as a guardrail beside the main one. Only
    # that counts, since a retry or a fallback makes up for those before it.
    last: dict[Hashable, Answer] = field(default_factory=dict)
    # Those that were seen on the wire, and that the framework has not told of.
    unreported: list[Answer] = field(default_factory=list)
    # The names and arguments of calls that may be made where the framework does not see it.
    asked: list[tuple[str, Any]] = field(default_factory=list)
    # Those that got a result, and so were not held back.
    answered: list[tuple[str, Any]] = field(default_factory=list)
    # By id, the calls that failed here, and that the framework may try again.
    failed: dict[str, "Scope"] = field(default_factory=dict)


_scope: ContextVar[Scope | None] = ContextVar("framework_scope", default=None)
_agent: ContextVar[Hashable] = ContextVar("framework_agent", default=None)
# Each is called in the task of a trial that begins, whichever framework's it is.
on_watch: list[Callable[["Observer"], object]] = []


def current_observer() -> "Observer | None":
    scope = _scope.get()
    return scope.observer if scope else None


def enter(scope: Scope) -> None:
    """What this task does from now until the call ends is that call's doing."""
    _scope.set(scope)


class Observer:
    """Watches one trial of a framework's agent, its sub-agents included."""

    def __init__(self, relay: Relay, prices: Mapping[str, Price]) -> None:
        self.relay = relay
        self.world_tools = {spec["name"] for spec in relay.specs}
        # Those that the agent took up, so that it has no need of a tool of its own by that name.
        self.taken_tools = set(self.world_tools)
        # What the world's tools run. A copy of one that runs anything else is the agent's own.
        self.world_functions: list[object] = []
        # For a framework whose hooks cannot `enter` a call.
        self.running_call: Callable[[], Scope | None] = lambda: None
        self._top = Scope(self)
        self._meter, self._prices = relay.tools.meter, prices
        self._sent: list[tuple[str, Any]] = []  # to the world
        self._scopes = [self._top]
        self._running: set[Scope] = set()
        self._unforgiven: dict[str, list[Scope]] = defaultdict(list)  # the ended calls, by tool
        self._transcript = Transcript(relay)
        self.paced: Meter | None = self._meter
        self.unsent_headers: Collection[tuple[str, str]] = ()
        self._has_answered = self._has_stray_request = False
        self._waiting: ExitStack | None = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        token = _scope.set(self._top)
        outer, self._meter.on_call = self._meter.on_call, self._note_direct_call
        for tell in on_watch:
            tell(self)
        try:
            with listening(self), following_threads(self._note_stray_request):
                yield
        finally:
            self._meter.on_call = outer  # or the trial would hold its tools, and await a late call
            self._finish()
            _scope.reset(token)

    @property
    def scope(self) -> Scope:
        known = filter(None, (self.running_call(), _scope.get()))
        scope = max(known, key=lambda one: one.began, default=None)
        while scope and scope.ended:
            scope = scope.parent
        return scope if scope and scope.observer is self else self._top

    @property
    def main_answer(self) -> Answer:
        """The last answer to the agent that began this turn."""
        return next(iter(self._top.last.values()), Answer(endings.NORMAL))

    def begin_turn(self, message: str) -> None:
        self._transcript.begin_turn(message)
        self._top.last.clear()

    def enter_agent(self, key: Hashable) -> None:
        """This task's requests from now on are those of this agent."""
        _agent.set(key)
        self.scope.last.setdefault(key, Answer(endings.NORMAL))

    @contextmanager
    def running(self, key: Hashable) -> Iterator[None]:
        outer = _agent.get()
        self.enter_agent(key)
        try:
            yield
        finally:
            _agent.set(outer)

    def call_world(self, name: str, arguments: Any) -> Future[ToolAnswer]:
        self._note_world_call(name)  # here, since the relay's thread cannot tell who is calling
        self._sent.append((name, arguments))
        return self.relay.submit(name, arguments)

    def own_call_began(
        self, tool: str, arguments: Any, counted: bool = True, id: str | None = None
    ) -> Scope:
        """The tool must not run until `recorded` is done, since it may never return."""
        for earlier in self._unforgiven.pop(tool, ()):  # a sub-agent at fault gets another try
            earlier.last = {k: a for k, a in earlier.last.items() if a.ending.fault != "agent"}
        parent = self.scope
        parent.made[tool] += counted
        scope = Scope(self, parent, tool, arguments, counted, id, began=len(self._scopes))
        tried = parent.failed.pop(id or "", None)
        self._scopes.append(scope)
        self._running.add(scope)

        def record() -> None:
            if tried and tried.call and (tried.tool, tried.arguments) == (tool, arguments):
                self._amend(tried.call, counted=False)  # a budget counts only the last try
            if tool not in self.world_tools:  # which may only pass its call on
                running = ToolError(RUNNING, "It has not returned.")
                scope.call = self._meter.own_call(tool, arguments, error=running, counted=counted)

        scope.recorded = self.relay.schedule(record)
        return scope

    def own_call_ended(
        self, scope: Scope, result: Any = None, error: str | ToolError | None = None
    ) -> None:
        if scope.ended:  # it outlived its visit
            return
        scope.ended = len(self._scopes)
        self._running.discard(scope)
        self._unforgiven[tool := scope.tool].append(scope)
        if error is None and scope.failure is not None:
            result, error = None, scope.failure or str(result) or "It failed."
        scope.counted &= not scope.made.total()
        result = storable(result)  # now, since the agent may go on to change it

        def record() -> None:
            if scope.call:
                scope.call = scope.call.answered(result, error)
                self._amend(scope.call, counted=scope.counted)
            elif not scope.passed_on:  # `_finish` says if it stood in
                facts = {"counted": scope.counted, "wraps_world": True}
                scope.call = self._meter.own_call(tool, scope.arguments, result, error, **facts)

        self.relay.schedule(record)
        self._record_unseen(scope)
        if scope.parent and scope.id and isinstance(error, str):
            scope.parent.failed[scope.id] = scope

    def instant_call(
        self, tool: str, arguments: Any, result: Any = None, error: str | ToolError | None = None
    ) -> None:
        """One that does not run here: a handoff, a provider's tool such as its web search, or a
        call with invalid arguments."""
        self.scope.made[tool] += 1
        refused = tool in self.world_tools and isinstance(error, str)
        record = partial(self._meter.own_call, tool, arguments, result, error, wraps_world=refused)
        self.relay.schedule(record)

    def on_request(self) -> None:
        """The wait goes on through an outage, so that a timeout in one is not the agent's fault."""
        if not self._waiting:
            self._waiting = ExitStack()
            self._waiting.enter_context(self._meter.awaiting())

    def mended(self, body: bytes) -> bytes:
        return body  # what a framework sends is under test

    def on_answer(self, answer: Answer) -> None:
        if answer.ending.fault != "provider":
            self._stop_waiting()
        self._note(answer)
        if answer.withheld and answer.tokens:
            self._bill(answer)
        elif answer.tokens or not answer.ending.fault:
            self.scope.unreported.append(answer)

    def model_asked(self, sent: Sequence[Message]) -> None:
        """Of the history, only the prompt and what follows the model's last answer are read."""
        self._transcript.asked(*self._speaker(), sent)

    def model_answered(self, answer: Answer, message: Message) -> None:
        """The framework's account of an answer. It is all there is for a model that does not send
        with httpx. Raises if the answer has calls that must not be made."""
        self._transcript.answered(*self._speaker(), message)
        for call in message.get("tool_calls", ()):  # some models use an id again
            self.scope.failed.pop(call["id"], None)
        if self.scope.unreported:
            self._bill(self.scope.unreported.pop().as_billed(answer))
            return
        self._bill(answer)
        self._note(answer)
        if answer.ending.fault and answer.has_calls:
            raise answer.ending.as_error()

    def model_failed(self, error: BaseException) -> None:
        """The framework's account of a request that failed."""
        if not ((last := self.scope.last.get(_agent.get())) and last.ending.fault):
            status = getattr(error, "status_code", None)
            self._note(Answer(endings.of_error(status, f"{type(error).__name__}: {error}")))

    def raise_if_faulty(self) -> None:
        """A framework may swallow a model's failure and go on as if all were well."""
        if self._has_stray_request:
            raise Outage(_STRAY, owner="adapter")
        answers = [answer for scope in self._scopes for answer in scope.last.values()]
        faulty = [answer.ending for answer in answers if answer.ending.fault]
        if (main := self.main_answer).ending.fault == "agent" and not main.has_calls:
            self._meter.unfinished_reply = lambda: main.text
        if faulty:
            worst = next((ending for ending in faulty if ending.fault == "provider"), faulty[0])
            raise worst.as_error(first_request=not self._has_answered)

    def _speaker(self) -> tuple[Hashable, str]:
        """The agent that is running, and its name unless it is the one that began this turn."""
        scope, agent = self.scope, _agent.get()
        is_main = agent == next(iter(self._top.last), agent)
        return (scope, agent), scope.tool or ("" if is_main else "helper")

    def _note_direct_call(self, name: str) -> str:
        """One through `current_tools()`. The relay's thread, which is in the trial but in no
        scope, only makes those that `call_world` has noted."""
        if not _scope.get() and is_in_a_trial():
            return name
        # A model asked for an own tool's first call. That tool's code decides on the later ones.
        caller = self._caller(name)
        asked_as = "" if caller.made.total() else caller.tool
        self._note_world_call(name)
        return asked_as

    def _note_world_call(self, name: str) -> None:
        scope: Scope | None = (caller := self._caller(name))
        caller.made[name] += 1
        while scope:
            scope.passed_on |= scope.tool == name
            scope.counted = False
            scope = scope.parent

    def _caller(self, name: str) -> Scope:
        """A plain thread has no context, so its call is put down to the one tool that can be
        waiting for it."""
        if is_in_a_trial():
            return self.scope
        running = self._running.copy()
        likely = [one for one in running if one.tool == name and not one.passed_on]
        likely = likely or [one for one in running if not one.made.total()]
        return likely[0] if len(likely) == 1 else self._top

    def _amend(self, call: Call, **facts: Any) -> None:
        if self._meter.on_amend:
            self._meter.on_amend(replace(call, **facts))

    def _note_stray_request(self) -> None:
        self._has_stray_request = True

    def _record_unseen(self, scope: Scope) -> None:
        """Calls that show only in a model's answers, as those of a sub-agent that no adapter
        watches do."""
        answers, scope.unreported = scope.unreported, []
        for answer in answers:
            self._bill(answer)
        asked = [*scope.asked, *((name, None) for answer in answers for name in answer.called)]
        # If they ran, they count in place of the call that made them, so the first adds nothing.
        counted = not (scope.parent and scope.counted)
        spare = scope.made - scope.matched
        for number, (name, arguments) in enumerate([*scope.answered, *asked]):
            answered = number < len(scope.answered)
            if spare[name]:
                spare[name] -= 1
            elif answered or scope.parent or name not in self.taken_tools:  # or else held back
                # As from a cache, which may answer a repeat for the world.
                repeat = answered and _request(name, arguments) in starmap(_request, self._sent)
                record = partial(self._meter.own_call, name, arguments, error=_UNSEEN)
                self.relay.schedule(partial(record, counted=counted, wraps_world=repeat))
                counted, scope.id = True, None  # it stands for the first, even if it is retried
        scope.asked, scope.answered = [], []

    def _note(self, answer: Answer) -> None:
        self.scope.last[_agent.get()] = answer
        self._has_answered |= not answer.ending.fault

    def _bill(self, answer: Answer) -> None:
        """A model answers under its name and, often, a version after that."""
        name = max(filter(answer.model.startswith, self._prices), key=len, default="")
        bill(self._meter, answer, self._prices.get(name))

    def _stop_waiting(self) -> None:
        waiting, self._waiting = self._waiting, None
        if waiting:
            waiting.close()

    def _finish(self) -> None:
        self._stop_waiting()
        for scope in self._scopes:
            if scope.parent and not scope.ended:
                self.own_call_ended(scope, error="It did not return.")
            else:
                self._record_unseen(scope)
        self.relay.schedule(self._mark_stand_ins)

    def _mark_stand_ins(self) -> None:
        """A tool with the name of a world's may turn a call down by raising, if it passes others
        on. It may answer by itself only a repeat of one of those, as a cache does."""
        first: dict[tuple[str, str], int] = {}
        for scope in self._scopes:
            if scope.passed_on:
                first.setdefault(_request(scope.tool, scope.arguments), scope.began)
        wrappers = {tool for tool, _ in first}
        for scope in self._scopes:
            if scope.call and scope.call.wraps_world:
                refused = scope.tool in wrappers and scope.call.own_code not in ("", DEFERRED)
                passed_on = first.get(_request(scope.tool, scope.arguments), scope.ended)
                if not (refused or passed_on < scope.ended):
                    self._amend(scope.call, wraps_world=False)


def _request(tool: str, arguments: Any) -> tuple[str, str]:
    """The same for calls that differ only in how their arguments are written."""
    with suppress(TypeError, ValueError):  # it is not JSON text
        arguments = json.loads(arguments)
    return tool, json.dumps(storable(arguments), sort_keys=True)
