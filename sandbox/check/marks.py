"""Keys that catch a bad agent are no use under pass marks that let it through."""

from collections.abc import Iterator
from dataclasses import replace

from sandbox.check.findings import Findings, Flaw
from sandbox.evidence.manifest import Manifest
from sandbox.evidence.results import Result
from sandbox.evidence.summary import Summary
from sandbox.gates.gate import verdict
from sandbox.gates.harms import harm_lines
from sandbox.gates.marks import mark_gates


def lax_marks(manifest: Manifest, found: Findings) -> Iterator[Flaw]:
    """Judges a whole run of the idle control, as `sandbox run` would."""
    if not (failed := found.controls["idle", False]):
        return
    trials, idle = manifest.suite_trials, {result.case: result for result in found.idle}
    cases = tuple(c.model_copy(update={"trials": trials}) for c in manifest.cases if c.rated)
    results = [
        replace(idle.get(case.id) or Result(case.id, 0, "failed"), trial=trial)
        for case in cases
        for trial in range(trials)
    ]
    run = Summary(manifest.model_copy(update={"cases": cases, "trials": trials}), results)
    gates = [*mark_gates(run), *(line.gate for line in harm_lines(run))]
    if not run.breaches and verdict(gates) == "pass":
        problem = "an agent that does nothing passes the whole run"
        cause = f"though it fails {failed:,} of the cases that need action"
        advice = "Raise `marks` in suite.yaml, or add more such cases."
        yield Flaw("unsound", "marks", f"{problem}, {cause}. {advice}")
