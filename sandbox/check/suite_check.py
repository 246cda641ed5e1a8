"""Checking a whole suite."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from sandbox.check.coverage import gaps, near_duplicates
from sandbox.check.findings import Findings, Flaw, Level
from sandbox.check.history import from_history
from sandbox.check.marks import lax_marks
from sandbox.check.reference import judge, solve
from sandbox.check.workers import Work, examined
from sandbox.core.case import Case
from sandbox.core.checks import check_name
from sandbox.errors import InputError
from sandbox.runner.jobs import Progress, Request
from sandbox.store.runs import Store
from sandbox.suite.suite import Suite, load_suite

Tick = Callable[[int, int, str], None]


@dataclass(frozen=True)
class Checked:
    suite: Suite
    cases: list[Case]  # those that were selected, without drafts
    solved: int  # the cases on which the reference did as it should
    findings: Findings

    @property
    def drafts(self) -> int:
        return sum(case.draft for case in self.suite.cases)

    @property
    def whole(self) -> bool:
        return len(self.cases) + self.drafts == len(self.suite.cases)


def check_suite(request: Request, store: Store, tick: Tick = lambda *_: None) -> Checked:
    """`request.agent` stands in for the suite's reference. `store` is only read."""
    suite = load_suite(request.suite, request.seed or 0)
    cases = [case for case in suite.select(request.cases, request.kinds) if not case.draft]
    if not cases:
        raise InputError("only drafts are selected, and they have no answer key to check")
    progress = Progress(on_change=lambda now: tick(now.verdicts.total(), len(cases), " solved"))
    manifest, solutions = solve(replace(request, cases=tuple(c.id for c in cases)), progress)
    found = Findings(trials=len(solutions))
    found.flaws += [flaw for case in cases for flaw in judge(case, solutions.get(case.id))]
    checked = Checked(
        suite, cases, len(cases) - sum(f.topic == "reference" for f in found.flaws), found
    )
    if progress.stopped:
        stopped = f"the reference's run stopped: {progress.stopped}."
        found.flaws.append(Flaw("inconclusive", "reference", stopped))
    else:
        passed = {
            id: solution.recording
            for id, prepared in suite.prepared.items()
            if (solution := solutions.get(id))
            and solution.result.faultless
            and not prepared.case.must_fail
        }
        work = Work(suite, passed, request.timeout or suite.settings.timeout)
        for done, one in enumerate(examined(work, request.workers), 1):
            found.add(one)
            tick(done, len(passed), " damaged and checked")
        if not passed and found.verdict == "sound":
            untested = "the reference passes no case, so no key was put to the test."
            found.flaws.append(Flaw("inconclusive", "untested", untested))
        if checked.whole:
            found.flaws += lax_marks(manifest, found)
            found.flaws += _untripped(suite, found)
            found.flaws += gaps(suite, [c for s in solutions.values() for c in s.recording.calls])
    found.flaws += [*near_duplicates(cases), *from_history(suite, manifest, store)]
    found.flaws = [_located(flaw, suite) for flaw in found.flaws]
    return checked


def _untripped(suite: Suite, found: Findings) -> Iterator[Flaw]:
    """Also gives each of them a count of 0."""
    cases = (one for one in suite.prepared.values() if not one.case.must_fail)
    found.floors.update({check_name(floor): 0 for one in cases for floor in one.floors})
    found.harms.update(dict.fromkeys(suite.criteria.harms, 0))
    # With cases that could not be examined, nobody knows what they would have tripped.
    level: Level = "inconclusive" if found.verdict == "inconclusive" else "unsound"
    for floor in (name for name, trips in found.floors.items() if not trips):
        advice = "Either it cannot fail, or no case comes near it."
        yield Flaw("advice", "floor", f"NONE: nothing tripped the floor {floor}. {advice}")
    for harm in (name for name, misses in found.harms.items() if not misses):
        advice = "Give its tag to a case in which an agent could do that harm."
        yield Flaw(level, "harm", f"NONE: nothing tripped the harm {harm}. {advice}")


def _located(flaw: Flaw, suite: Suite) -> Flaw:
    if not flaw.case:
        return flaw
    document = suite.sources[flaw.case]
    return replace(flaw, source=f"{document.path}:{document.line_of(('expect',))}")
