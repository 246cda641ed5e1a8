"""A run as one JSON document."""

from typing import Any

from sandbox.evidence import stats
from sandbox.evidence.gates import Gate, verdict
from sandbox.evidence.summary import CaseSummary, Summary
from sandbox.store.runs import Run

_MOST_K = 20


def run_document(run: Run, summary: Summary, gates: list[Gate]) -> dict[str, Any]:
    manifest = summary.manifest
    counts = [case.tally.count for case in summary.cases.values()]
    ks = range(1, min(_MOST_K, *(total for _, total in counts)) + 1)
    return {
        "run": run.id,
        "verdict": verdict(gates),
        "suite": manifest.suite,
        "agent": manifest.agent,
        "models": summary.models,
        "seed": manifest.seed,
        "trials": summary.tally.record(),
        "pass_hat_k": {str(k): stats.pass_hat_k(counts, k) for k in ks},
        "cost_usd": summary.cost_usd,
        "claims": {
            "stated": len(summary.claims),
            "claimed": sum(bool(result.claim) for result in summary.claims),
            "verified": summary.tally.passed,
            "contradictions": [
                {"case": one.case, "trial": one.trial, "claim": one.claim, "verdict": one.verdict}
                for one in summary.contradictions
            ],
        },
        "cases": [case_document(run, case) for case in summary.cases.values()],
        "gates": [
            {"name": gate.name, "holds": gate.holds, "status": gate.status, "detail": gate.detail}
            for gate in gates
        ],
        "caveats": summary.caveats,
    }


def case_document(run: Run, case: CaseSummary) -> dict[str, Any]:
    worst = case.worst
    return {
        "id": case.plan.id,
        "kind": case.plan.kind,
        "trials": case.tally.record(),
        "interval": list(stats.wilson(*case.tally.count)),
        "not_exposed": sum(bool(result.unmet) for result in case.results),
        "worst": worst
        and {
            "trial": worst.trial,
            "verdict": worst.verdict,
            "findings": run.details(worst)["findings"],
        },
    }
