"""Comparisons of runs, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from sandbox.compare.choice import Choice
from sandbox.core.wording import counted, dollars, share, some
from sandbox.evidence.stats import Count
from sandbox.evidence.summary import Summary
from sandbox.gates.baseline import RunComparison, scorecard
from sandbox.gates.evaluate import gates
from sandbox.gates.figures import PassRate
from sandbox.gates.gate import Gate, verdict
from sandbox.gates.harms import harm_lines
from sandbox.output.gates import gate_lines
from sandbox.output.run_json import gate_document
from sandbox.output.text import coloured, one_line, table

_MOST_NAMED = 8


class TwoRuns:
    def __init__(self, before: Summary, after: Summary) -> None:
        self._runs = {"before": before, "after": after}
        self._change = RunComparison(scorecard(before), scorecard(after))
        self.verdict = verdict(self._change.gates)

    def text(self) -> Iterator[str]:
        change = self._change
        yield from _run_lines(self._runs)
        rates = [("overall", change.overall), *change.kinds.items()]
        rows = [[name, share(*old), share(*new)] for name, (old, new) in rates]
        for name in change.harms:
            rows.append(
                [f"harm {name}", *(f"{n:,}/{of:,} missed" for n, of in change.misses(name))]
            )
        yield from ("", *table(rows, ["", "before", "after"]), "")
        for word, ids in ("Fixed", change.fixed), ("Broken", change.broken):
            named = f" ({some(ids, _MOST_NAMED)})" if ids else ""
            yield one_line(f"{word}: {counted(len(ids), 'case')}{named}.", 600)
        for line in harm_lines(self._runs["after"]):
            if line.destinations:
                yield one_line(f"Misses of {line.name} now go: {line.destinations_in_words}.")
        yield from ("", *gate_lines(change.gates), "")
        yield from (one_line(f"Note: {note}.", 1000) for note in change.notes)
        words = {"pass": "shows no regression from", "fail": "is worse than"}
        sentence = f"run {change.after.run} {words.get(self.verdict, 'may be worse than')}"
        own = verdict(gates(self._runs["after"]))
        but = ", but does not pass its own gates" * (self.verdict == "pass" and own != "pass")
        sentence += f" run {change.before.run}{change.scope}{but}"
        yield f"{coloured(self.verdict)}  {one_line(sentence, 400)}"

    def document(self) -> dict[str, Any]:
        change, test = self._change, self._change.statistics
        went = {line.name: line.destinations for line in harm_lines(self._runs["after"])}
        return {
            "verdict": self.verdict,
            **{side: _run_document(summary) for side, summary in self._runs.items()},
            "shared_cases": len(change.pairs),
            "only_before": change.only_before,
            "only_after": change.only_after,
            "changed_cases": change.edited,
            "overall": _sides("passed", change.overall),
            "kinds": {kind: _sides("passed", counts) for kind, counts in change.kinds.items()},
            "harms": {
                name: _sides("missed", change.misses(name)) | {"went": went[name]}
                for name in change.harms
            },
            "fixed": change.fixed,
            "broken": change.broken,
            "new_breaches": change.new_breaches,
            "difference": test.difference,
            "interval": list(test.interval),
            "p_value": test.p_value,
            "beyond_noise": test.beyond_noise,
            "gates": list(map(gate_document, change.gates)),
            "notes": change.notes,
        }


class SeveralRuns:
    def __init__(self, summaries: Sequence[Summary]) -> None:
        self._choice = Choice(summaries)
        self.verdict = self._choice.verdict

    def text(self) -> Iterator[str]:
        candidates = self._choice.candidates
        runs = [one.summary for one in candidates]
        statuses = [{gate.key: gate.status for gate in one.gates} for one in candidates]
        rows: list[list[str]] = [["run", *(one.manifest.id for one in runs)]]
        names = {gate.key: gate.name for one in candidates for gate in one.gates}
        for key, name in names.items():
            rows.append([name, *(_loud(status.get(key, "")) for status in statuses)])
        rows += [
            ["state verified", *("yes" if one.manifest.state_verified else "NO" for one in runs)],
            ["passed", *(share(*one.tally.count) for one in runs)],
            ["cost of a trial", *(_cost(one) for one in runs)],
            ["median time", *(_time(one, 0.5) for one in runs)],
            ["95% within", *(_time(one, 0.95) for one in runs)],
            ["verdict", *(_loud(verdict(one.gates)) for one in candidates)],
        ]
        yield from (*table(rows, ["agent", *(one.manifest.agent for one in runs)]), "")
        for one in candidates:
            if one.set_aside:
                why = "; ".join(one.set_aside)
                yield one_line(f"Note: run {one.summary.manifest.id} cannot be chosen: {why}.", 600)
        yield f"{coloured(self.verdict)}  {one_line(self._conclusion(), 600)}"

    def document(self) -> dict[str, Any]:
        choice = self._choice
        return {
            "verdict": self.verdict,
            "cheapest": choice.cheapest and _run_document(choice.cheapest),
            "runs": [
                _run_document(one.summary)
                | {"clears": one.clears, "set_aside": one.set_aside}
                | {"gates": list(map(gate_document, one.gates))}
                for one in choice.candidates
            ],
        }

    def _conclusion(self) -> str:
        cheapest, unpriced = self._choice.cheapest, self._choice.unpriced
        others = (
            f"at an unknown cost: {some([one.manifest.agent for one in unpriced], _MOST_NAMED)}"
        )
        if cheapest is None:
            return f"every gate is cleared {others}" if unpriced else "no agent clears every gate"
        winner = f"{cheapest.manifest.agent}, at {_cost(cheapest)} a trial"
        return f"the cheapest that clears every gate is {winner}" + f"; {others}" * bool(unpriced)


class Proof:
    def __init__(self, old: Summary, new: Summary, proofs: list[Gate]) -> None:
        self._runs, self._proofs = {"before": old, "after": new}, proofs
        self.verdict = verdict(proofs)

    def text(self) -> Iterator[str]:
        yield from (*_run_lines(self._runs, judged=False), "", *gate_lines(self._proofs), "")
        if not all(one.manifest.state_verified for one in self._runs.values()):
            yield "Note: no state was verified in a run that was imported."
        yield "Only these cases were judged. `sandbox run` shows whether the fix broke any other."
        yield f"{coloured(self.verdict)}  the fix is {'not ' * (self.verdict != 'pass')}proven"

    def document(self) -> dict[str, Any]:
        runs = {side: _run_document(summary) for side, summary in self._runs.items()}
        return {"verdict": self.verdict, **runs, "gates": list(map(gate_document, self._proofs))}


def _run_lines(runs: dict[str, Summary], judged: bool = True) -> list[str]:
    return table(
        [
            [side, f"run {one.manifest.id}", f"agent {one.manifest.agent}"]
            + [f"its own gates: {_loud(verdict(gates(one)))}"] * judged
            for side, one in runs.items()
        ]
    )


def _run_document(summary: Summary) -> dict[str, Any]:
    manifest = summary.manifest
    return {
        "run": manifest.id,
        "suite": manifest.suite,
        "agent": manifest.agent,
        "state_verified": manifest.state_verified,
        "verdict": verdict(gates(summary)),
        "trials": summary.tally.record(),
        "pass_rate": PassRate.of_cases(summary.cases.values()),
        "trial_cost_usd": summary.trial_cost_usd,
        "median_seconds": summary.seconds(0.5),
        "p95_seconds": summary.seconds(0.95),
    }


def _sides(what: str, counts: tuple[Count, Count]) -> dict[str, Any]:
    sides = zip(("before", "after"), counts, strict=True)
    return {side: {what: part, "total": total} for side, (part, total) in sides}


def _loud(status: str) -> str:
    return status.upper() if status in ("fail", "inconclusive") else status


def _cost(summary: Summary) -> str:
    return "unknown" if summary.trial_cost_usd is None else dollars(summary.trial_cost_usd)


def _time(summary: Summary, quantile: float) -> str:
    seconds = summary.seconds(quantile)
    return "unknown" if seconds is None else f"{seconds:.3g} s"
