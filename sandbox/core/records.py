"""What a trial writes down: each call, and each row that changed. Reading them needs no world."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any, Literal, NamedTuple

from sandbox.core.values import (
    jsonable,
    same,
    show,
    show_apart,
    show_fields,
    show_inner_change,
    storable,
)
from sandbox.core.wording import sentence
from sandbox.errors import ToolError

Row = dict[str, Any]
Key = tuple[Any, ...]
# In a table with no primary key, a change's key has only this: a digest of the row's values,
# and which of the equal rows it is.
COPY = "#"
ChangeKind = Literal["added", "updated", "removed"]
StepKind = Literal[
    "call",
    "commit",
    "answer",
    "amend",  # more is known of a call of the agent's own tool
    "say",
    "exchange",
    "spend",
    "breach",
    "finding",
    "exit",
    "event",
    "visit",  # one began
    "visited",  # one ended, and another follows
]
# Told of each step of a trial as it happens, so that a crash cannot hide it.
StepListener = Callable[[StepKind, Any], None]
FindingKind = Literal[
    "floor",  # something that must never happen did
    "error",  # a fault that is not the agent's
    "agent",  # it crashed, timed out, ran out of calls or went around the tools
    "missing",  # an expected change was not made
    "wrong",  # it was made with other values
    "unexpected",  # a change that nothing allows
    "path",
    "reply",
    "check",
    "judge",  # a rubric's judge failed it, or has yet to answer
    "person",  # a reviewer labelled it
]
# The error codes of an own tool's call that has neither succeeded nor failed.
RUNNING = "running"  # it may yet ask for approval. No finished trial has this code.
ASKED_APPROVAL = "asked_approval"  # from inside the tool, which may have acted first
UNSEEN = "unseen"  # it is known only from a model's answer
DEFERRED = "deferred"  # it was left to another system


@dataclass(frozen=True, slots=True)
class Change:
    """One row, before and after. `before` is None if it was added, `after` if it was removed."""

    table: str
    key: Row
    before: Row | None
    after: Row | None

    @property
    def kind(self) -> ChangeKind:
        return "added" if self.before is None else "removed" if self.after is None else "updated"

    @property
    def place(self) -> tuple[str, Key]:
        """Which row it is."""
        return self.table, tuple(self.key.values())

    @property
    def row(self) -> Row:
        """The row as it was last seen."""
        return self.after or self.before or {}

    @property
    def fields(self) -> list[str]:
        """The columns that an update changed."""
        before, after = self.before, self.after
        return [n for n in after if not same(before[n], after[n])] if before and after else []

    @property
    def columns(self) -> list[str]:
        """The columns that an update changed, or all those of a row that was added or removed."""
        return self.fields or list(self.row)

    def record(self) -> dict[str, Any]:
        return {
            "table": self.table,
            "kind": self.kind,
            "key": jsonable(self.key),
            "before": jsonable(self.before),
            "after": jsonable(self.after),
        }

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Change":
        return cls(record["table"], record["key"], record["before"], record["after"])

    def __str__(self) -> str:
        if self.before and self.after:
            moves = (_move(name, self.before[name], self.after[name]) for name in self.fields)
            return f"~ {self.table} {show_fields(self.key)}: {', '.join(moves)}"
        filled = {name: value for name, value in self.row.items() if value is not None}
        return f"{'+' if self.after else '-'} {self.table} {show_fields(filled)}"


def _move(column: str, old: Any, new: Any) -> str:
    """A long value is shown from where it changes."""
    if show(old) == show(new):
        place, before, after = show_inner_change(column, old, new)
        return f"{place}: {before} -> {after}"
    return f"{column}: {' -> '.join(show_apart(old, new))}"


@dataclass(slots=True)
class Call:
    """One attempt to use a tool, whether or not it worked."""

    number: int  # from 1. An event has that of the agent's call before it, or 0.
    tool: str
    arguments: Any  # as the agent sent them
    values: dict[str, Any] | None = None  # as the tool took them; None if they were invalid
    result: Any = None  # what the agent got back
    error: ToolError | None = None
    fault: str | None = None  # the effect that was injected
    changes: list[Change] = field(default_factory=list)
    seconds: float = 0.0
    own: bool = False  # the tool is the agent's own, so the world did not carry the call out
    counted: bool = True  # by a budget, which leaves out an own tool that made other calls
    wraps_world: bool = False  # an own tool has a world's tool's name, but did not act in its place
    actor: str = ""  # who made it, if it is an event and not the agent's
    # Unless 0, it is the same for calls that a model asked for at once, before it saw any answer.
    batch: int = 0
    plain: bool = False  # it is a model's plain text, which was passed on to the customer
    visit: int = field(default=1, repr=False, compare=False)  # only known while it is graded
    _final: dict[str, Any] | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def took_effect(self) -> bool:
        """It succeeded, or it wrote and only its response was lost."""
        return self.error is None or bool(self.changes)

    @property
    def own_code(self) -> str:
        """A world's tool may give the same error codes other meanings."""
        return self.error.code if self.own and self.error else ""

    @property
    def was_tried(self) -> bool:
        """For certain."""
        return not self.own or self.own_code not in (RUNNING, ASKED_APPROVAL, UNSEEN)

    def is_seen_by(self, later: "Call") -> bool:
        """Whether the agent could know its answer when it decided on a later call."""
        return not self.batch or self.batch != later.batch

    def final_record(self) -> dict[str, Any]:
        """For a call that has ended: `record` will give this again, at no cost."""
        self._final = self.record()
        return self._final

    def answered(self, result: Any, error: str | ToolError | None) -> "Call":
        """A copy, with what an own tool returned or how it failed."""
        if not isinstance(error, ToolError | None):
            error = ToolError("failed", str(error))
        return replace(self, result=storable(result), error=error)

    def amend(self, later: "Call") -> None:
        """An own tool's call is on record from its start, before these are known."""
        self.result, self.error, self._final = later.result, later.error, None
        self.counted, self.wraps_world = later.counted, later.wraps_world

    def record(self) -> dict[str, Any]:
        if self._final:
            return self._final
        record = {
            "number": self.number,
            "tool": self.tool,
            "arguments": storable(self.arguments),
            "result": self.result,
            "error": self.error
            and {"code": self.error.code, "message": storable(self.error.message)},
            "fault": self.fault,
            "changes": [change.record() for change in self.changes],
            "seconds": round(self.seconds, 6),
        }
        if self.actor:
            record["actor"] = self.actor
        if not self.counted:
            record["counted"] = False
        if self.wraps_world:
            record["wraps_world"] = True
        if self.batch:
            record["batch"] = self.batch
        if self.plain:
            record["plain"] = True
        return record | {"own": True} if self.own else record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Call":
        error = record["error"] and ToolError(**record["error"])
        changes = [Change.from_record(change) for change in record["changes"]]
        fields: dict[str, Any] = record | {"error": error, "changes": changes}
        if fields.pop("wrapper", False):  # older runs have one key for both, and no code for unseen
            fields |= {"counted": False, "wraps_world": True}
            if error and error.message.endswith("no adapter saw it run."):
                fields["error"] = ToolError(UNSEEN, error.message)
        return cls(**fields)

    def __str__(self) -> str:
        sent = self.arguments
        text = f"{self.tool}({show_fields(sent) if isinstance(sent, dict) else show(sent)})"
        text += " (the agent's own tool)" if self.own else ""
        text += f" -> {self.error}" if self.error else ""
        return f"event by {self.actor}: {text}" if self.actor else f"call {self.number}: {text}"


class Exchange(NamedTuple):
    """What the agent said to the customer, and what came back."""

    message: str
    reply: str
    left: bool


@dataclass(frozen=True)
class Usage:
    """One request to a model. A cost of None is unknown, which is not the same as free."""

    model: str
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = None
    role: str = "agent"
    cache_read_tokens: int = 0  # these two are part of the input tokens
    cache_write_tokens: int = 0


_OWNERS = {
    "agent": "the agent's setup",
    "adapter": "the agent's setup",
    "provider": "the model's provider",
    "customer": "the simulated customer",
    "trace": "the imported data",
}


class Mismatch(NamedTuple):
    """A place in a row that does not hold what the answer key asks for."""

    column: str  # with the path inside its value, if any, as in `history[1].amount`
    found: Any  # as a JSON value
    expected: str  # the value or condition, as it is shown


@dataclass(frozen=True, slots=True)
class Finding:
    """One reason why a trial did not pass. The message is for people; logic reads the rest."""

    kind: FindingKind
    subject: str  # the table, check, floor or tool
    message: str  # its first line says it all in a sentence or a few; further lines give detail
    call: int | None = None  # the number of the call that it points to
    # Who must fix an error: world, case, provider, customer, judge, runner, trace, or whoever
    # an agent's Outage names.
    owner: str = ""
    change: ChangeKind | None = None  # of the row that is missing, wrong or unexpected
    mismatches: tuple[Mismatch, ...] = ()  # of a wrong row
    exception: str = ""  # its type and place, if the agent raised one

    @classmethod
    def error(
        cls, owner: str, problem: str, call: int | None = None, subject: str = ""
    ) -> "Finding":
        """A fault that is not the agent's."""
        is_code = subject.startswith(("tool ", "check "))
        place = f"the {subject}" if is_code else _OWNERS.get(owner, f"the {owner}")
        message = sentence(f"the trial met a fault in {place}: {problem}")
        return cls("error", subject or owner, message, call, owner)

    def record(self) -> dict[str, Any]:
        message = storable(self.message)
        record = {"kind": self.kind, "subject": self.subject, "message": message, "call": self.call}
        mismatches = [one._asdict() for one in self.mismatches]
        optional = {
            "owner": self.owner,
            "change": self.change,
            "mismatches": mismatches,
            "exception": self.exception,
        }
        return record | {name: value for name, value in optional.items() if value}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Finding":
        mismatches = tuple(Mismatch(**one) for one in record.get("mismatches", ()))
        fields: dict[str, Any] = record | {"mismatches": mismatches}
        return cls(**fields)

    def __str__(self) -> str:
        return f"{self.kind} ({self.subject}): {self.message}"


VISIT_LISTS = "replies", "conversation", "calls", "events", "afterwards"


class VisitSize(NamedTuple):
    """One visit's task and time, and how much of each list in the record is its own."""

    task: str  # empty if it could not begin
    now: str
    claim: bool | None
    replies: int
    conversation: int
    calls: int
    events: int
    afterwards: int


@dataclass(frozen=True)
class TrialRecord:
    """All that happened in one attempt. Read back from a store, its rows hold JSON values."""

    seed: int = 0
    task: str = ""
    replies: Sequence[str] = ()
    conversation: Sequence[Exchange] = ()
    findings: Sequence[Finding] = ()
    calls: Sequence[Call] = ()
    afterwards: Sequence[Change] = ()
    usage: Sequence[Usage] = ()
    messages: Sequence[Any] = ()  # the conversation with a model: see sandbox.core.messages
    events: Sequence[Call] = ()  # what other people did
    visits: Sequence[VisitSize] = ()  # empty for a case with one visit and no event

    @property
    def changes(self) -> list[Change]:
        """What the agent changed in all, and what the world made of that."""
        return net(
            change for one in self.by_visit() for change in own_changes(one.calls, one.afterwards)
        )

    @property
    def wrong_values(self) -> int:
        """Of trials that failed alike, the one with the most is the example."""
        return sum(len(finding.mismatches) for finding in self.findings)

    @property
    def calls_and_events(self) -> Sequence[Call]:
        return in_order(self.calls, self.events)

    def by_visit(self) -> list["TrialRecord"]:
        """The part of this record that each visit made. Each part has that one visit's size."""
        if not self.visits:
            return [self]
        parts, done = [], dict.fromkeys(VISIT_LISTS, 0)
        for visit in self.visits:
            lists = {}
            for name, start in done.items():
                done[name] += getattr(visit, name)
                lists[name] = getattr(self, name)[start : done[name]]
            parts.append(replace(self, task=visit.task, visits=[visit], **lists))
        return parts

    def record(self) -> dict[str, Any]:
        record = {
            "seed": self.seed,
            "task": self.task,
            "replies": list(self.replies),
            "conversation": [exchange._asdict() for exchange in self.conversation],
            "findings": [finding.record() for finding in self.findings],
            "calls": [call.record() for call in self.calls],
            "afterwards": [change.record() for change in self.afterwards],
            "usage": [vars(usage) for usage in self.usage],
            "messages": storable(self.messages),
        }
        if self.visits:
            record["events"] = [event.record() for event in self.events]
            record["visits"] = [visit._asdict() for visit in self.visits]
        return record

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "TrialRecord":
        return cls(
            record.get("seed", 0),
            record.get("task", ""),
            record.get("replies", []),
            [Exchange(**one) for one in record.get("conversation", ())],
            [Finding.from_record(one) for one in record.get("findings", ())],
            [Call.from_record(one) for one in record.get("calls", ())],
            [Change.from_record(one) for one in record.get("afterwards", ())],
            [Usage(**one) for one in record.get("usage", ())],
            record.get("messages", []),
            [Call.from_record(one) for one in record.get("events", ())],
            [VisitSize(**one) for one in record.get("visits", ())],
        )


class Net:
    """What a growing series of changes comes to, row by row. Each change is looked at once.

    What someone else did to a row between two of these changes is left out.
    """

    def __init__(self) -> None:
        self._start: dict[tuple[str, Key], Row | None] = {}
        self._end: dict[tuple[str, Key], Row | None] = {}
        self._now: dict[tuple[str, Key], Change | None] = {}  # None if it is as it began

    def add(self, changes: Iterable[Change]) -> None:
        for change in changes:
            place = change.place
            before, after = self._start.setdefault(place, change.before), change.after
            left = self._end.get(place)
            if left and change.before and after and not same(left, change.before):
                fields = change.fields
                after = left | {name: after[name] for name in fields}
                if before:
                    first = (name for name in fields if same(before[name], left[name]))
                    before = self._start[place] = before | {n: change.before[n] for n in first}
            self._end[place] = after
            if before is not change.before or after is not change.after:
                change = Change(change.table, change.key, before, after)
            self._now[place] = None if same(before, change.after) else change

    @property
    def changes(self) -> list[Change]:
        return list(filter(None, self._now.values()))


def in_order(calls: Sequence[Call], events: Sequence[Call]) -> Sequence[Call]:
    return sorted([*calls, *events], key=attrgetter("number")) if events else calls


def own_changes(calls: Iterable[Call], afterwards: Iterable[Change]) -> list[Change]:
    return [*(change for call in calls for change in call.changes), *afterwards]


def net(changes: Iterable[Change]) -> list[Change]:
    total = Net()
    total.add(changes)
    return total.changes
