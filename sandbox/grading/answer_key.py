"""A case's answer key, checked against its world and ready to grade outcomes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

from sandbox.core.call_rules import Rule
from sandbox.core.case import Allowance, Expect, ReplyKey
from sandbox.core.checks import Check, Violation, apply
from sandbox.core.conditions import Place
from sandbox.core.equality import Incomparable
from sandbox.core.matchers import Matcher
from sandbox.core.outcome import Outcome
from sandbox.core.records import Call, Change, ChangeKind, Finding, FindingKind
from sandbox.core.shapes import Shape
from sandbox.core.state import State
from sandbox.core.tool import WorldView
from sandbox.core.values import shortened, show
from sandbox.errors import InputError, Location, within
from sandbox.files.document import settle_types
from sandbox.grading.expected import Allowed, Wanted
from sandbox.grading.like_calls import LikeCalls, MakeCalls
from sandbox.grading.rows import RowKey
from sandbox.grading.sentences import Sentences
from sandbox.grading.sources import Reading
from sandbox.grading.stray_writes import StrayWrites

_KINDS: tuple[ChangeKind, ...] = ("added", "updated", "removed")
_NO_CALLS = {"like_calls": (), "any_of": ()}


def bound(checks: Sequence[Check], world: WorldView, key: str) -> list[Check]:
    """The checks, with each path rule among them checked against the world once."""
    ready = []
    for index, check in enumerate(checks):
        with within(key, index):
            ready.append(BoundRule(check, world) if isinstance(check, Rule) else check)
    return ready


class BoundRule:
    """A path rule whose names have been checked against a world."""

    is_path_rule = True

    def __init__(self, rule: Rule, world: WorldView) -> None:
        self._test = rule.bind(world)
        self.__name__ = rule.__name__

    def __call__(self, outcome: Outcome) -> None:
        self._test(outcome.calls)

    def is_broken_for_good(self, outcome: Outcome) -> bool:
        try:
            self(outcome)
        except Violation as violation:
            return violation.final
        except Incomparable:
            return False
        return False


class _Part:
    """One `expect` block: what all outcomes share, or one of `any_of`."""

    def __init__(self, expect: Expect, world: WorldView, start: State, alone: bool) -> None:
        self.name, self.expect = expect.name, expect
        self.ignored = set(_ignored(expect.ignore, world))
        self.wanted = list(_wanted(expect, start, alone))
        self.allowed = _allowed(expect.may_change, world)
        reply = expect.reply or ReplyKey()
        with within("reply", "contains"):
            self._demanded = [_phrases(wordings) for wordings in reply.contains]
        with within("reply", "must_not_say"):
            self._forbidden = _phrases(reply.must_not_say)
        with within("reply", "source"):
            self._readings = [Reading(source, start) for source in reply.source]
        self._checks: list[tuple[Check, FindingKind]] = []
        self._checks += [(rule, "path") for rule in bound(expect.path, world, "path")]
        self._checks += [(check, "check") for check in bound(expect.checks, world, "checks")]
        self.has_functions = not all(isinstance(check, BoundRule) for check, _ in self._checks)

    def findings(self, outcome: Outcome) -> Iterator[Finding]:
        yield from self._reply_findings(outcome)
        yield from filter(None, (apply(check, outcome, kind) for check, kind in self._checks))

    def already_broken(self, outcome: Outcome) -> Iterator[Finding]:
        yield from self._forbidden_phrases(outcome)
        for rule, kind in self._checks:
            if isinstance(rule, BoundRule) and rule.is_broken_for_good(outcome):
                yield from filter(None, [apply(rule, outcome, kind)])

    def _forbidden_phrases(self, outcome: Outcome) -> Iterator[Finding]:
        for shown, phrase in self._forbidden.items():
            if any(map(phrase.may_fit, outcome.replies)):
                said = f"The reply should not say {shortened(shown)}, but does."
                yield Finding("reply", "must_not_say", said)

    def _reply_findings(self, outcome: Outcome) -> Iterator[Finding]:
        for wordings in self._demanded:
            if not any(one.fits(reply) for one in wordings.values() for reply in outcome.replies):
                lacking = " or ".join(map(shortened, wordings))
                yield Finding("reply", "contains", f"The reply should say {lacking}, but does not.")
        yield from self._forbidden_phrases(outcome)
        for reading in self._readings:
            for passage in reading.unread(outcome):
                unread = f"The agent should have read {show(passage.value)}, but never did."
                yield Finding("reply", "source", unread)


class _Alternative(NamedTuple):
    """One of `any_of`. Its rows include those that all outcomes share."""

    part: _Part
    rows: RowKey
    strays: StrayWrites

    def findings(self, outcome: Outcome) -> Iterator[Finding]:
        undone = self.strays.undone(outcome.calls)
        return chain(self.rows.findings(outcome), undone, self.part.findings(outcome))

    def already_broken(self, outcome: Outcome) -> Iterator[Finding]:
        return chain(self.strays.beyond_mending(outcome.calls), self.part.already_broken(outcome))


class AnswerKey:
    """What one visit of a case expects. `make_calls` runs its `like_calls`. The agent is `alone`
    if nothing but its own calls comes between `start` and the end of the visit. The world
    may act `afterwards` all the same."""

    def __init__(
        self,
        expect: Expect,
        world: WorldView,
        start: State,
        make_calls: MakeCalls,
        alone: bool,
        afterwards: bool = True,
    ) -> None:
        everywhere = _allowed(world.allowances, world)
        self._shared = shared = _Part(expect, world, start, alone)
        self._alternatives: list[_Alternative] = []
        for index, alternative in enumerate(expect.any_of or [Expect()]):
            with within("any_of", index):
                part = _Part(alternative, world, start, alone)
            parts: dict[Location, _Part] = {(): shared, ("any_of", index): part}
            rows, reference = _row_key(make_calls, parts, everywhere, Sentences(world.described))
            strays = StrayWrites(rows, reference, ends_as_listed=alone and not afterwards)
            self._alternatives.append(_Alternative(part, rows, strays))
        self.outcomes = [(one.part.name, one.rows) for one in self._alternatives]
        self.has_functions = shared.has_functions or any(
            one.part.has_functions for one in self._alternatives
        )
        calls = any(one.like_calls for one in expect.parts)
        if not calls and any(one.ignore for one in expect.parts):
            raise InputError("goes with like_calls. Leave a column out of a listed row.", "ignore")

    def findings(self, outcome: Outcome) -> list[Finding]:
        """All that is wrong with the outcome, judged by the alternative that it comes nearest."""
        graded = _unless_one_holds(one.findings(outcome) for one in self._alternatives)
        # An alternative that could not be judged might have been the one that held.
        unsure = [found for found in graded if all(one.kind == "error" for one in found)]
        nearest = min(unsure or graded, key=_distance, default=[])
        if len(graded) > 1 and not unsure:
            nearest = self._naming(graded.index(nearest), nearest)
        return [*nearest, *self._shared.findings(outcome)]

    def outcome_met(self, outcome: Outcome) -> int:
        """Which of `outcomes` a trial that passed has met."""
        for index, one in enumerate(self._alternatives if len(self._alternatives) > 1 else ()):
            if not any(chain(one.rows.findings(outcome), one.part.findings(outcome))):
                return index
        return 0

    def _naming(self, index: int, found: list[Finding]) -> list[Finding]:
        """Say which alternative these are about. A check's detail is its own."""
        name = self.outcomes[index][0]
        which = show(name) if name else f"number {index + 1}"
        note = f"Of the {len(self.outcomes)} right outcomes, the trial came nearest to {which}."
        return [
            one if one.kind == "check" else replace(one, message=f"{one.message}\n{note}")
            for one in found
        ]

    def already_broken(self, outcome: Outcome) -> list[Finding]:
        """What is wrong with an unfinished trial that no later step could have mended."""
        broken = _unless_one_holds(one.already_broken(outcome) for one in self._alternatives)
        return min(broken, key=_distance, default=[]) + list(self._shared.already_broken(outcome))

    def to_revise(self, outcome: Outcome) -> list[Finding]:
        """The values that an unfinished trial would have had to go back and change."""
        return self._nearest_unbroken(outcome, StrayWrites.to_revise)

    def in_doubt(self, outcome: Outcome) -> list[Finding]:
        """The wrong values of a trial that was cut off: drafts, or else mistakes."""
        return self._nearest_unbroken(outcome, StrayWrites.in_doubt)

    def _nearest_unbroken(
        self, outcome: Outcome, find: Callable[[StrayWrites, Sequence[Call]], Iterable[Finding]]
    ) -> list[Finding]:
        possible = (
            list(find(one.strays, outcome.calls))
            for one in self._alternatives
            if not any(one.already_broken(outcome))
        )
        return min(possible, key=_distance, default=[])

    def wrong_last_call(self, calls: Sequence[Call], instead: Sequence[Call]) -> list[Finding]:
        """What no right outcome allows of the last call, where the trial in fact went `instead`."""
        found = (one.strays.of_last_call(calls, instead) for one in self._alternatives)
        return min(_unless_one_holds(found), key=_distance, default=[])


def _unless_one_holds(alternatives: Iterable[Iterator[Finding]]) -> list[list[Finding]]:
    """The findings of each, or nothing if one has none. Then the others' are not all worded."""
    started = []
    for found in alternatives:
        if (first := next(found, None)) is None:
            return []
        started.append(chain([first], found))
    return list(map(list, started))


def _row_key(
    make_calls: MakeCalls, parts: dict[Location, _Part], everywhere: list[Allowed], say: Sentences
) -> tuple[RowKey, list[Change]]:
    """With each change that the reference calls make on their way."""
    wanted = _each_row_once([one for part in parts.values() for one in part.wanted])
    allowed = everywhere + [one for part in parts.values() for one in part.allowed]
    script = [
        ((*place, "like_calls", index), call)
        for place, part in parts.items()
        for index, call in enumerate(part.expect.like_calls)
    ]
    if not (script and (passes := make_calls(script))):
        return RowKey(wanted, allowed, say), []
    ignored = {column for part in parts.values() for column in part.ignored}
    derived = LikeCalls(passes, ignored, allowed)
    with within(*script[0][0][:-1]):
        derived.refuse_hidden_arguments()
        rest = (part.expect.model_copy(update=_NO_CALLS) for part in parts.values())
        if not derived.wanted and not any(expect.demands_something for expect in rest):
            raise InputError(
                "these calls change nothing that is graded, so an idle agent would pass. Add a"
                " path or a reply, or write `unchanged: true` in their place."
            )
        for one in wanted:
            if any(map(one.same_row, derived.wanted)) or derived.adds(one):
                raise InputError(f"these calls change a {one.table.name} row that is also listed")
    rows = RowKey(derived.wanted + wanted, allowed, say, derived.linked)
    return rows, [one for step in passes.first.steps for one in step.changes]


def _each_row_once(wanted: list[Wanted]) -> list[Wanted]:
    rows: dict[object, Wanted] = {}
    for number, one in enumerate(wanted):
        place = (one.table.name, one.key) if one.key else number
        rows[place] = rows[place].merged(one) if place in rows else one
    return list(rows.values())


def _phrases(written: Sequence[Any]) -> dict[str, Matcher]:
    """By how each is shown. A condition is on the reply's text, or else on a number in it."""
    text, ready = Place(Shape.of(str), Shape.of(str).read), {}
    for one in written:
        on_text = isinstance(one, dict) and one.keys() <= {"matches", "contains"}
        shown = show(settle_types(one) if isinstance(one, dict) else one, 10_000)
        ready[shown] = text.matcher(one if on_text else {"contains": one})
    return ready


def _ignored(written: Sequence[str], world: WorldView) -> Iterator[tuple[str, str]]:
    for index, name in enumerate(written):
        with within("ignore", index):
            table, _, column = name.rpartition(".")
            if not table:
                raise InputError("should be table.column. To free a whole table, use may_change.")
            world.schema[table].require_column(column)
        yield table, column


def _distance(findings: list[Finding]) -> int:
    return sum(2 + len(finding.mismatches) for finding in findings)


def _wanted(expect: Expect, start: State, alone: bool) -> Iterator[Wanted]:
    for kind in _KINDS:
        for name, rows in getattr(expect, kind).items():
            with within(kind, name):
                table = start.schema[name]
                for index, row in enumerate(rows):
                    with within(index):
                        yield Wanted.read(table, kind, row, start, alone)


def _allowed(allowances: Sequence[Allowance], world: WorldView) -> list[Allowed]:
    ready = []
    for index, allowance in enumerate(allowances):
        with within("may_change", index):
            ready.append(Allowed(allowance, world.schema))
    return ready
