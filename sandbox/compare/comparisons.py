"""The ways to compare runs. Each has a `verdict`, a `text` and a JSON `document`."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from sandbox.compare.proof import prove_fix
from sandbox.core.wording import counted, dollars, share, some
from sandbox.errors import InputError
from sandbox.evidence.stats import Count
from sandbox.evidence.summary import Summary
from sandbox.gates.baseline import RunComparison, scorecard
from sandbox.gates.evaluate import gates
from sandbox.gates.figures import PassRate
from sandbox.gates.gate import Gate, decided, verdict, worst
from sandbox.gates.harms import harm_lines
from sandbox.gates.judges import open_judge_gates
from sandbox.output.gates import gate_lines
from sandbox.output.run_json import gate_document
from sandbox.output.text import coloured, one_line, table

_MOST_NAMED = 8


class TwoRuns:
    """Whether the second run is worse than the first."""

    def __init__(self, before: Summary, after: Summary) -> None:
        for one in before, after:
            if one.manifest.stopped_early:
                raise InputError(
                    f"run {one.manifest.id} stopped early, so its rates are not estimates and"
                    " cannot be compared. `sandbox run --resume` completes it."
                )
        self._runs = {"before": before, "after": after}
        self._comparison = RunComparison(scorecard(before), scorecard(after))
        self._gates = [*self._comparison.gates, *open_judge_gates(after)]
        self.verdict = verdict(self._gates)

    def text(self) -> Iterator[str]:
        comparison = self._comparison
        own = {side: verdict(gates(one)) for side, one in self._runs.items()}
        yield from table(
            [
                [*_run_row(side, one), f"its own gates: {_emphasised(own[side])}"]
                for side, one in self._runs.items()
            ]
        )
        rates = [("overall", comparison.overall), *comparison.kinds.items()]
        rows = [[name, share(*old), share(*new)] for name, (old, new) in rates]
        for name in comparison.harms:
            misses = (f"{n:,}/{of:,} missed" for n, of in comparison.misses(name))
            rows.append([f"harm {name}", *misses])
        yield from ("", *table(rows, ["", "before", "after"]), "")
        yield from (one_line(line, 600) for line in comparison.fixed_and_broken)
        for line in harm_lines(self._runs["after"]):
            if line.destinations:
                yield one_line(f"Misses of {line.name} now go: {line.destinations_in_words}.")
        yield from ("", *gate_lines(self._gates), "")
        yield from (one_line(f"Note: {note}.", 1000) for note in comparison.notes)
        words = {"pass": "shows no regression from", "fail": "is worse than"}
        sentence = f"run {comparison.after.run} {words.get(self.verdict, 'may be worse than')}"
        sentence += f" run {comparison.before.run}{comparison.scope}"
        if self.verdict == "pass" and own["after"] != "pass":
            sentence += ", but does not pass its own gates"
        elif self.verdict != "pass" and comparison.broken:
            sentence += f", with {counted(len(comparison.broken), 'case')} broken"
        yield f"{coloured(self.verdict)}  {one_line(sentence, 400)}"

    def document(self) -> dict[str, Any]:
        comparison, test = self._comparison, self._comparison.statistics
        destinations = {line.name: line.destinations for line in harm_lines(self._runs["after"])}
        change = {
            "difference": test.difference,
            "interval": list(test.interval),
            "p_value": test.p_value,
            "beyond_noise": test.beyond_noise,
        }
        return {
            "verdict": self.verdict,
            **{side: _run_document(summary) for side, summary in self._runs.items()},
            "shared_cases": len(comparison.pairs),
            "only_before": comparison.only_before,
            "only_after": comparison.only_after,
            "changed_cases": comparison.edited,
            "overall": _sides("passed", comparison.overall),
            "kinds": {kind: _sides("passed", counts) for kind, counts in comparison.kinds.items()},
            "harms": {
                name: _sides("missed", comparison.misses(name)) | {"went": destinations[name]}
                for name in comparison.harms
            },
            "fixed": comparison.fixed,
            "broken": comparison.broken,
            "new_breaches": comparison.new_breaches,
            **(dict.fromkeys(change) if comparison.incomplete else change),
            "gates": list(map(gate_document, self._gates)),
            "notes": comparison.notes,
        }


@dataclass(frozen=True)
class _Candidate:
    summary: Summary
    gates: list[Gate]
    set_aside: list[str]  # why it cannot be chosen, even if it passes

    @property
    def clears(self) -> bool:
        return verdict(self.gates) == "pass" and not self.set_aside


class SeveralRuns:
    """A choice among runs: the cheapest agent that clears every gate."""

    def __init__(self, summaries: Sequence[Summary], excused: Sequence[str] = ()) -> None:
        # A run of an easier suite must not win. The usual suite counts; in a tie, the last run's.
        [(usual, _)] = Counter(map(_suite_identity, reversed(summaries))).most_common(1)
        self._candidates = []
        for summary in summaries:
            set_aside = [one for one in summary.shortfalls if one not in excused]
            if _suite_identity(summary) != usual:
                set_aside.append("its cases, checks or marks are not those of the other runs")
            self._candidates.append(_Candidate(summary, gates(summary), set_aside))
        clearing = [one.summary for one in self._candidates if one.clears]
        self._unpriced = [one for one in clearing if one.trial_cost_usd is None]
        priced = (one for one in clearing if one.trial_cost_usd is not None)
        self._cheapest = min(priced, key=lambda one: one.trial_cost_usd or 0, default=None)
        all_fail = all(verdict(one.gates) == "fail" for one in self._candidates)
        self.verdict = decided(all_fail, not clearing)

    def text(self) -> Iterator[str]:
        candidates = self._candidates
        runs = [one.summary for one in candidates]
        statuses = [{gate.key: gate.status for gate in one.gates} for one in candidates]
        rows: list[list[str]] = [["run", *(one.manifest.id for one in runs)]]
        names = {gate.key: gate.name for one in candidates for gate in one.gates}
        for key, name in names.items():
            rows.append([name, *(_emphasised(status.get(key, "")) for status in statuses)])
        rows += [
            ["state verified", *("yes" if one.manifest.state_verified else "NO" for one in runs)],
            ["passed", *map(_passed, runs)],
            ["cost of a trial", *(_cost(one) for one in runs)],
            ["median time", *(_time(one, 0.5) for one in runs)],
            ["95% within", *(_time(one, 0.95) for one in runs)],
            ["verdict", *(_emphasised(verdict(one.gates)) for one in candidates)],
        ]
        yield from (*table(rows, ["agent", *(one.manifest.agent for one in runs)]), "")
        yield from (one_line(f"Note: {note}.", 600) for note in self._notes())
        yield f"{coloured(self.verdict)}  {one_line(self._conclusion(), 600)}"

    def document(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "cheapest": self._cheapest and _run_document(self._cheapest),
            "runs": [
                _run_document(one.summary)
                | {"clears": one.clears, "set_aside": one.set_aside}
                | {"gates": list(map(gate_document, one.gates))}
                for one in self._candidates
            ],
        }

    def _notes(self) -> list[str]:
        return [
            f"run {one.summary.manifest.id} cannot be chosen: {'; '.join(one.set_aside)}"
            for one in self._candidates
            if one.set_aside
        ]

    def _conclusion(self) -> str:
        cheapest, unpriced = self._cheapest, self._unpriced
        agents = [one.manifest.agent for one in unpriced]
        others = f"at an unknown cost: {some(agents, _MOST_NAMED)}"
        if cheapest is None:
            return f"every gate is cleared {others}" if unpriced else "no agent clears every gate"
        winner = f"{cheapest.manifest.agent}, at {_cost(cheapest)} a trial"
        words = f"the cheapest that clears every gate is {winner}"
        return f"{words}; {others}" if unpriced else words


class AgentsTogether(SeveralRuns):
    """The runs of one command. It passes only if all do, and a shared filter sets none aside."""

    def __init__(self, summaries: Sequence[Summary]) -> None:
        self._shared = [
            shortfall
            for shortfall in summaries[0].shortfalls
            if all(shortfall in other.shortfalls for other in summaries)
        ]
        super().__init__(summaries, excused=self._shared)
        self._verdicts = [verdict(one.gates) for one in self._candidates]
        self.verdict = worst(*self._verdicts)

    def _notes(self) -> list[str]:
        return [*(f"in every run, {one}" for one in self._shared), *super()._notes()]

    def _conclusion(self) -> str:
        passed = f"{self._verdicts.count('pass'):,} of {len(self._verdicts):,} agents passed"
        return f"{passed}; {super()._conclusion()}"


class Proof:
    """Whether some cases fail on the old agent and pass on the new."""

    def __init__(self, old: Summary, new: Summary, cases: tuple[str, ...]) -> None:
        self._runs, self._proofs = {"before": old, "after": new}, prove_fix(old, new, cases)
        self.verdict = verdict(self._proofs)

    def text(self) -> Iterator[str]:
        yield from table([_run_row(side, one) for side, one in self._runs.items()])
        yield from ("", *gate_lines(self._proofs), "")
        if not all(one.manifest.state_verified for one in self._runs.values()):
            yield "Note: no state was verified in a run that was imported."
        yield "Only these cases were judged. `sandbox run` shows whether the fix broke any other."
        proven = "proven" if self.verdict == "pass" else "not proven"
        yield f"{coloured(self.verdict)}  the fix is {proven}"

    def document(self) -> dict[str, Any]:
        runs = {side: _run_document(summary) for side, summary in self._runs.items()}
        return {"verdict": self.verdict, **runs, "gates": list(map(gate_document, self._proofs))}


Comparison = TwoRuns | SeveralRuns | Proof


def compare(summaries: Sequence[Summary], prove: tuple[str, ...], choose: bool) -> Comparison:
    if len(summaries) > 2 or choose:
        return SeveralRuns(summaries)
    before, after = summaries
    return Proof(before, after, prove) if prove else TwoRuns(before, after)


def _suite_identity(summary: Summary) -> Hashable:
    manifest = summary.manifest
    cases = frozenset(
        (case.id, case.kind, case.digest, case.tags, bool(case.known_failure), case.must_fail)
        for case in manifest.cases
    )
    return cases, manifest.criteria.model_dump_json(), frozenset(manifest.grading.items())


def _run_row(side: str, summary: Summary) -> list[str]:
    return [side, f"run {summary.manifest.id}", f"agent {summary.manifest.agent}"]


def _run_document(summary: Summary) -> dict[str, Any]:
    manifest = summary.manifest
    return {
        "run": manifest.id,
        "suite": manifest.suite,
        "agent": manifest.agent,
        "state_verified": manifest.state_verified,
        "verdict": verdict(gates(summary)),
        "trials": summary.tally.record(),
        "stopped_early": summary.incomplete,
        "pass_rate": None if summary.incomplete else PassRate.of_cases(summary.cases.values()),
        "trial_cost_usd": summary.trial_cost_usd,
        "median_seconds": summary.seconds(0.5),
        "p95_seconds": summary.seconds(0.95),
    }


def _sides(what: str, counts: tuple[Count, Count]) -> dict[str, Any]:
    sides = zip(("before", "after"), counts, strict=True)
    return {side: {what: part, "total": total} for side, (part, total) in sides}


def _emphasised(status: str) -> str:
    return status.upper() if status in ("fail", "inconclusive") else status


def _passed(summary: Summary) -> str:
    if summary.incomplete:
        return f"{summary.tally.passed:,}, then stopped"
    return share(*summary.tally.count)


def _cost(summary: Summary) -> str:
    return "unknown" if summary.trial_cost_usd is None else dollars(summary.trial_cost_usd)


def _time(summary: Summary, quantile: float) -> str:
    seconds = summary.seconds(quantile)
    return "unknown" if seconds is None else f"{seconds:.3g} s"
