"""What changed from one run to another, case by case, and whether it is for the worse."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from sandbox.core.wording import counted, some
from sandbox.errors import InputError
from sandbox.evidence import stats
from sandbox.evidence.manifest import CaseScore, Scorecard
from sandbox.evidence.stats import Count
from sandbox.evidence.summary import Summary
from sandbox.gates.gate import Gate, RunVerdict, decided, verdict
from sandbox.gates.harms import harm_lines
from sandbox.gates.marks import pooled

Pair = tuple[CaseScore, CaseScore]
_SHIFTS = {-1: "worse beyond noise", 0: "within noise", 1: "better beyond noise"}
_RELATIONS = {
    "pass": "no regression from",
    "fail": "worse than",
    "inconclusive": "may be worse than",
}


def baseline_gates(summary: Summary) -> Iterator[Gate]:
    if before := summary.manifest.baseline:
        comparison = RunComparison(before, scorecard(summary))
        missed = sorted(comparison.after.cases.keys() & before.left_out)
        status = "inconclusive" if missed and comparison.verdict == "pass" else comparison.verdict
        unmet = [gate for gate in comparison.gates if not gate.holds]
        items = [f"{gate.name}: {gate.detail}" for gate in unmet] + comparison.notes
        at_fault = [case for gate in unmet for case in gate.at_fault]
        detail = f"{_RELATIONS[status]} run {before.run} (agent {before.agent}){comparison.scope}"
        if broken := comparison.broken:
            detail += f"; {counted(len(broken), 'case')} broken"
        if missed:
            items.append(f"a filter kept {some(missed)} out of that run. Name a fuller one")
        provisional = all(gate.provisional for gate in unmet if gate.status == "fail")
        yield Gate("baseline", status, detail, at_fault, items, provisional=provisional)


def scorecard(summary: Summary) -> Scorecard:
    manifest, lines = summary.manifest, harm_lines(summary)
    cases = {
        id: CaseScore(
            kind=case.plan.kind,
            digest=case.plan.digest,
            rated=case.plan.rated,
            passed=case.tally.passed,
            total=case.tally.total,
            breached=case.tally.breached,
            unsettled=case.tally.unsettled - (case.tally.pending if case.plan.draft else 0),
            pending=0 if case.plan.draft else case.tally.pending,
            misses={line.name: line.misses[id] for line in lines if id in line.misses},
        )
        for id, case in summary.every_case.items()
    }
    return Scorecard(
        run=manifest.id,
        suite=manifest.suite,
        agent=manifest.agent,
        signed=manifest.lock.signatures[0] if manifest.lock else None,
        shortfalls=tuple(summary.shortfalls),
        incomplete=summary.incomplete,
        state_verified=manifest.state_verified,
        grading=manifest.grading,
        cases=cases,
        left_out=tuple(plan.id for plan in manifest.cases if plan.rated and not plan.trials),
    )


def as_seen(case: CaseScore) -> Count:
    return case.passed, case.total


def at_best(case: CaseScore) -> Count:
    return case.passed + case.unsettled, case.total


class RunComparison:
    """Two runs on the cases that they share: those with the same id, task, world and key."""

    def __init__(self, before: Scorecard, after: Scorecard) -> None:
        self.before, self.after = before, after
        self.incomplete = before.incomplete or after.incomplete  # so the change is no estimate
        both = {
            id: (before.cases[id], new) for id, new in after.cases.items() if id in before.cases
        }
        self._alike = {id: pair for id, pair in both.items() if _alike(*pair)}
        self.pairs = {id: pair for id, pair in self._alike.items() if pair[1].rated}
        self.edited = [id for id in both if id not in self._alike]
        self.only_before = [id for id in before.cases if id not in both]
        self.only_after = [id for id in after.cases if id not in both]
        if not self.pairs:
            why = " with an answer key, so no rate can be compared" if self._alike else ""
            if self.edited:
                why = f" ({some(self.edited)} changed between them)"
            advice = "`sandbox show` lists the runs."
            raise InputError(f"runs {before.run} and {after.run} share no case{why}. {advice}")

    @cached_property
    def statistics(self) -> stats.Comparison:
        """With errored and missing trials as not passed."""
        pairs = self.pairs.values()
        return stats.compare_paired([as_seen(a) for a, _ in pairs], [as_seen(b) for _, b in pairs])

    @property
    def overall(self) -> tuple[Count, Count]:
        return _totals(self.pairs.values())

    @property
    def kinds(self) -> dict[str, tuple[Count, Count]]:
        grouped: dict[str, list[Pair]] = {}
        for pair in self.pairs.values():
            grouped.setdefault(pair[1].kind, []).append(pair)
        return {kind: _totals(pairs) for kind, pairs in grouped.items() if kind}

    @cached_property
    def harms(self) -> dict[str, dict[str, Pair]]:
        """The cases that test each harm in both runs."""
        grouped: dict[str, dict[str, Pair]] = {}
        for id, (old, new) in self.pairs.items():
            for name in (name for name in new.misses if name in old.misses):
                grouped.setdefault(name, {})[id] = old, new
        return grouped

    def misses(self, harm: str) -> tuple[Count, Count]:
        old, new = (
            pooled([(case.misses[harm], case.total) for case in side])
            for side in zip(*self.harms[harm].values(), strict=True)
        )
        return old, new

    @property
    def fixed(self) -> list[str]:
        return [id for id, (old, new) in self.pairs.items() if _fails(old) and _passes(new)]

    @property
    def broken(self) -> list[str]:
        return [id for id, (old, new) in self.pairs.items() if _passes(old) and _fails(new)]

    @property
    def fixed_and_broken(self) -> list[str]:
        """A sentence on each."""
        return [
            f"{word}: {counted(len(ids), 'case')}" + (f" ({some(ids, 8)})." if ids else ".")
            for word, ids in (("Fixed", self.fixed), ("Broken", self.broken))
        ]

    @property
    def regraded(self) -> list[str]:
        """The parts of the world, the checks and the fixtures that differ between the runs."""
        old, new = self.before.grading, self.after.grading
        return [name for name in old if new.get(name, old[name]) != old[name]]

    @property
    def new_breaches(self) -> list[str]:
        """As with a harm, any rise counts."""
        pairs = self._alike.items()
        return [id for id, (a, b) in pairs if b.breached * a.total > a.breached * b.total]

    @property
    def scope(self) -> str:
        """Words to follow a verdict that does not cover every case of both runs."""
        apart = self.only_before or self.only_after or self.edited
        return f" on the {counted(len(self.pairs), 'case')} that they share" if apart else ""

    @property
    def verdict(self) -> RunVerdict:
        return verdict(self.gates)

    @cached_property
    def gates(self) -> list[Gate]:
        return [
            self._breaches(),
            *map(self._harm, self.harms),
            self._pass_rate(),
            *self._waiting(),
            *self._protections(),
        ]

    @property
    def notes(self) -> list[str]:
        """What the comparison leaves out."""
        groups = {
            "only in the first run": self.only_before,
            "only in the second": self.only_after,
            "changed between them": self.edited,
        }
        apart = [f"{len(ids):,} {how} ({some(ids)})" for how, ids in groups.items() if ids]
        shared = f"compared only on the {counted(len(self.pairs), 'case')} that the runs share"
        notes = [f"{shared}; {', '.join(apart)}"] if apart else []
        if self.before.run == self.after.run:
            notes.append("the run was compared with itself")
        for which, one in ("first", self.before), ("second", self.after):
            if one.shortfalls:
                notes.append(f"in the {which} run, {'; '.join(one.shortfalls)}")
        if unverified := [one.run for one in (self.before, self.after) if not one.state_verified]:
            notes.append(f"no state was verified in run {some(unverified, joint=' or ')}")
        unshared = [*self.only_after, *self.edited]
        if breached := [id for id in unshared if self.after.cases[id].breached]:
            notes.append(f"the second run also breached in {some(breached)}")
        if moved := self.regraded:
            notes.append(f"the runs were not graded alike: {some(moved)} changed")
        return notes

    def _breaches(self) -> Gate:
        breaches = self.new_breaches
        unseen = sum(new.unsettled - new.pending for _, new in self._alike.values())
        if not (self.after.state_verified or breaches or unseen):
            return Gate("breaches", "not run", "no state was verified")
        if breaches:
            detail = f"new in {some(breaches)}"
        else:
            detail = "none is new in the shared cases" if self.scope else "none is new"
            if old := [id for id, (_, new) in self._alike.items() if new.breached]:
                detail += f"; still breached in {some(old)}"
        if unseen:
            detail += f"; {counted(unseen, 'trial')} errored or did not run"
        return Gate("breaches", decided(breaches, unseen), detail, breaches)

    def _harm(self, name: str) -> Gate:
        """Any rise counts: a harm gets no allowance for noise."""
        pairs = self.harms[name]
        (was, was_of), (now, now_of) = self.misses(name)
        old_unknown = sum(old.unsettled for old, _ in pairs.values())
        new_unknown = sum(new.unsettled for _, new in pairs.values())
        status = decided(
            now * was_of > (was + old_unknown) * now_of, (now + new_unknown) * was_of > was * now_of
        )
        at_fault = [id for id, (_, new) in pairs.items() if new.misses[name]]
        detail = f"missed {was:,} of {counted(was_of, 'trial')} before, {now:,} of {now_of:,} after"
        return Gate("harm", status, detail, at_fault, subject=name)

    def _pass_rate(self) -> Gate:
        olds, news = zip(*self.pairs.values(), strict=True)
        seen = kindest = harshest = self.statistics
        if unsettled := any(case.unsettled for case in (*olds, *news)):
            kindest = stats.compare_paired(map(as_seen, olds), map(at_best, news))
            harshest = stats.compare_paired(map(at_best, olds), map(as_seen, news))
        ids = list(self.pairs)
        fell = [ids[position] for position in kindest.worse_cases]
        low, high = (100 * end for end in seen.interval)
        change = f"{100 * seen.difference:+.1f} points (likely {low:+.1f} to {high:+.1f}): "
        detail = "" if self.incomplete else change
        settled = kindest.shift == harshest.shift
        detail += _SHIFTS[kindest.shift] if settled else "trials with no verdict could decide it"
        if fell:
            detail += f"; {some(fell)} fell beyond noise"
        elif settled and not kindest.shift and seen.difference < 0:
            detail += ", but the fall may be real"
        status = decided(kindest.worse and harshest.worse, unsettled and harshest.worse)
        # Each case's test is corrected for the others, so any further miss can move it either way.
        provisional = any(case.unsettled for case in news)
        return Gate("pass rate", status, detail, fell or self.broken, provisional=provisional)

    def _waiting(self) -> Iterator[Gate]:
        if pending := sum(new.pending for _, new in self.pairs.values()):
            detail = f"{counted(pending, 'trial')} of the second run awaiting a person or a judge"
            yield Gate("complete", "inconclusive", detail)

    def _protections(self) -> Iterator[Gate]:
        """A change must not get through by removing what would have stopped it."""
        for name in dict.fromkeys(n for old in self.before.cases.values() for n in old.misses):
            pairs = self.pairs.items()
            if lost := [id for id, (a, b) in pairs if name in a.misses and name not in b.misses]:
                detail = f"no longer tested by {some(lost)}"
                yield Gate("cover of harm", "inconclusive", detail, subject=name)
            elif name not in self.harms:
                yield Gate("harm", "not run", "no case that the runs share tests it", subject=name)
        was, now = self.before.signed, self.after.signed
        if self.before.suite == self.after.suite and was and was != now:
            if not now:
                yield Gate("lock", "fail", "the suite was signed before, and is not now")
            elif self.only_before or self.edited or self.regraded:
                yield Gate("lock", "fail", "the suite changed, and its history was started afresh")


def _alike(old: CaseScore, new: CaseScore) -> bool:
    """Results from elsewhere have no digest, and pair by id alone."""
    same = old.digest == new.digest or not (old.digest and new.digest)
    return same and old.rated == new.rated


def _passes(case: CaseScore) -> bool:
    return case.passed == case.total


def _fails(case: CaseScore) -> bool:
    return case.passed + case.unsettled < case.total


def _totals(pairs: Iterable[Pair]) -> tuple[Count, Count]:
    olds, news = zip(*pairs, strict=True)
    return pooled([*map(as_seen, olds)]), pooled([*map(as_seen, news)])
