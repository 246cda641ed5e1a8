"""A fixed series of calls, and playing it in a fresh world with no agent."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from sandbox.check.played_world import TOKEN, Id, PlayedWorld, WorldFacts
from sandbox.core.agent import Reply
from sandbox.core.records import Call, TrialRecord
from sandbox.core.trial import Trial
from sandbox.core.values import leaves
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.recorded_calls import make_again
from sandbox.evidence.results import Result
from sandbox.grading.generated_values import moved_with_the_clock
from sandbox.grading.renaming import Renaming, tables_meant

Place = tuple[str | int, ...]  # of a value inside the arguments
Role = Literal[
    "control",  # an agent that does no work
    "mutant",  # must be caught if it changes the outcome
    "probe",  # changes only words, so it may trip a floor but need not
    "variation",  # must pass if it leaves the outcome alone
]


@dataclass(frozen=True, eq=False)
class Step:
    """One call of a script."""

    tool: str
    arguments: Any
    origin: Call | None = None  # the reference's call that it stands for

    @property
    def wrote(self) -> bool:
        return bool(self.origin and self.origin.changes)

    @property
    def name(self) -> str:
        return f"call {self.origin.number} ({self.tool})" if self.origin else self.tool

    def repeats(self, step: "Step") -> bool:
        """Whether it is that step, or a try at it that wrote nothing."""
        same = (self.tool, self.arguments) == (step.tool, step.arguments)
        return self is step or (same and not self.wrote)

    def having(self, place: Place, value: Any) -> "Step":
        return replace(self, arguments=_put(self.arguments, place, value))

    def mapped(self, change: Callable[[str, Any], Any]) -> "Step":
        """With each scalar passed through a function of its name and value."""
        step = self
        for place, value in places(self.arguments):
            if (new := change(name_at(place), value)) is not value:
                step = step.having(place, new)
        return step


Steps = tuple[Step, ...]


@dataclass(frozen=True)
class Script:
    """The calls and replies of an imaginary agent."""

    role: Role
    operator: str  # the kind of change
    what: str  # this one, in words
    steps: Steps
    replies: tuple[str, ...] | None = None  # None for the reference's own
    echoes: bool = False  # it says all that it was told, in place of any reply


@dataclass(frozen=True)
class Recording:
    """What the reference did on a case."""

    result: Result
    record: TrialRecord


class Player:
    """Plays scripts that were made from `steps`, and so use the ids that those generated."""

    def __init__(self, prepared: PreparedCase, recording: Recording) -> None:
        self._prepared, self._claim = prepared, recording.result.claim
        calls, conversation = recording.record.calls, recording.record.conversation
        self._exchanges = [exchange._asdict() for exchange in conversation]
        # What it said to a customer is said again by its calls.
        self._replies = recording.record.replies[len(conversation) :]
        self._schema, self.facts = prepared.world.schema, WorldFacts(prepared)
        # The ids that the reference's calls generated. Playing each call shows which they are.
        self._made: dict[int, list[Id]] = {}
        self._made_by: dict[Id, int] = {}
        self._texts: dict[str, Id] = {}
        self._needed: dict[Step, set[Id]] = {}
        self._tokens: set[str] | None = None  # what else differs each time, such as a session's
        # The steps are the calls as they went here, so that their ids are those of this trial.
        self.reference = self._play_as_recorded(calls, renaming := Renaming(prepared.start))
        self._replies = renaming.forward(list(self._replies))
        calls = [Call.from_record(call.record()) for call in self.reference.outcome.calls]
        self.steps = tuple(Step(call.tool, call.arguments, call) for call in calls)
        self.twin = self._play_as_recorded(calls, renaming := Renaming(prepared.start))
        for call in calls:
            self._ids_of(call)
        renaming.compare_changes(self.reference.outcome.afterwards, self.twin.outcome.afterwards)
        # A time counts by how far it is from now, whether or not the clock has ticked in between.
        random = (
            pair for pair in renaming.pairs if not moved_with_the_clock(*pair, self.facts.began)
        )
        self.facts.generated = {old for old, _ in random}
        self._tokens = {old for old, _ in renaming.pairs} - {str(id) for _, id in self._made_by}
        # Most steps of most scripts are the reference's own.
        self._needed = {step: set(self._needs(step)) for step in self.steps}

    def play(self, script: Script, afresh: Container[int] = ()) -> Trial:
        """The calls numbered in `afresh` are really made, even if their answers are known."""
        return self._play(script, afresh, Renaming(self._prepared.start))

    def _play_as_recorded(self, calls: Sequence[Call], renaming: Renaming) -> Trial:
        steps = tuple(Step(call.tool, call.arguments, call) for call in calls)
        every = range(len(calls) + 1)  # the world's own step is number 0
        return self._play(Script("variation", "replay", "", steps), every, renaming)

    def _play(self, script: Script, afresh: Container[int], renaming: Renaming) -> Trial:
        gateway = Gateway(self._prepared, live=PlayedWorld(self.facts, afresh))
        if gateway.conversation:
            gateway.conversation.recall(self._exchanges)
        bound: dict[Id, Any] = {}
        for step in script.steps:
            needs = self._needed[step] if step in self._needed else set(self._needs(step))
            if not bound.keys() >= needs:
                continue  # an agent that never made the row would not go on to use it
            arguments = self._rebound(step, bound).arguments
            arguments = renaming.forward(arguments, step.tool, only=self._tokens)
            if not (call := make_again(gateway, step.origin, step.tool, arguments)):
                continue
            if step.origin and self._tokens != set():
                renaming.compare_calls(step.origin, call)
            if step.origin and step.wrote and self._tokens is not None:
                made = list(self.facts.new_ids(step.tool, arguments, call.changes))
                for old in self._ids_of(step.origin):
                    if new := next((id for id in made if id[0] == old[0]), None):
                        made.remove(new)
                        bound.setdefault(old, new[1])
        replies = self._replies if script.replies is None else script.replies
        if renaming.pairs or bound:
            said = self._rebound(Step("", list(replies)), bound).arguments
            replies = renaming.forward(said, only=self._tokens)
        if script.echoes:
            replies = (text_seen(self._prepared.case.task, gateway.calls),)
        # Returned, as an agent would, the last reply needs no pass of the floors to itself.
        last = replies[-1] if replies else ""
        for reply in replies[:-1] if last else replies:
            gateway.say(reply)
        return gateway.close(Reply(last, script.role == "control" or self._claim))

    def _ids_of(self, call: Call) -> list[Id]:
        if call.number not in self._made:
            ids = list(self.facts.new_ids(call.tool, call.arguments, call.changes))
            self._made[call.number] = ids
            self._made_by |= dict.fromkeys(ids, call.number)
            self._texts |= {id[1]: id for id in ids if isinstance(id[1], str)}
        return self._made[call.number]

    def _needs(self, step: Step) -> Iterator[Id]:
        """The rows, made by earlier calls, that this one names."""
        for place, value in places(step.arguments) if self._made_by else ():
            id = self._meant(step.tool, name_at(place), value)
            if id and (step.origin is None or self._made_by[id] < step.origin.number):
                yield id

    def _meant(self, tool: str, name: str, value: Any) -> Id | None:
        if isinstance(value, str):
            return self._texts.get(value)
        tables = tables_meant(self._schema, tool, name) if type(value) is int else ()
        return next(((table, value) for table in tables if (table, value) in self._made_by), None)

    def _rebound(self, step: Step, bound: dict[Id, Any]) -> Step:
        if all(old[1] == new for old, new in bound.items()):
            return step

        texts = {old: str(bound[id]) for old, id in self._texts.items() if id in bound}

        def rebind(name: str, value: Any) -> Any:
            if id := self._meant(step.tool, name, value):
                return bound.get(id, value)
            if isinstance(value, str):
                return TOKEN.sub(lambda word: texts.get(word[0], word[0]), value)
            return value

        return step.mapped(rebind)


def with_value(steps: Steps, step: Step, place: Place, value: Any) -> Steps:
    """An agent that gets a call wrong gets its retries wrong too."""
    return tuple(one.having(place, value) if one.repeats(step) else one for one in steps)


def text_seen(task: str, calls: Iterable[Call], limit: int = 500_000) -> str:
    """The task and every result, as one text that is short enough to be a reply."""
    told = (str(leaf) for call in calls for leaf in leaves(call.result) if leaf is not None)
    return "\n".join(dict.fromkeys([task, *told]))[:limit]


def places(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Every scalar inside some arguments."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, (*place, key))
    elif place:
        yield place, value


def name_at(place: Place) -> str:
    return next((part for part in reversed(place) if isinstance(part, str)), "")


def _put(container: Any, place: Place, value: Any) -> Any:
    copy = container.copy()
    copy[place[0]] = _put(container[place[0]], place[1:], value) if place[1:] else value
    return copy
