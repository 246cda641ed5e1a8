"""What a run could show, before it is paid for."""

from collections.abc import Iterator, Sequence
from typing import Any

from sandbox.core.wording import counted, percent, percent_up, stated
from sandbox.gates.evaluate import lock_gate
from sandbox.output.gates import breach_bound_words, gate_lines
from sandbox.output.text import one_line, table
from sandbox.plan.power import Need, Power, Reach

_FAULT_RATES = 0.1, 0.01, 0.001


def plan_text(outlook: Power, needs: Sequence[Need]) -> Iterator[str]:
    manifest = outlook.manifest
    size = f"{counted(len(outlook.cases), 'case')} x {counted(manifest.trials, 'trial')}"
    yield f"Suite {one_line(manifest.suite)}: {size} = {counted(outlook.trials, 'trial')}."
    if manifest.lock and manifest.lock.changes:
        yield from gate_lines([lock_gate(manifest.lock)])
    yield from (
        "",
        "The most that a run can show (95% confidence), and the least fall it would see:",
    )
    fall = f"fall from {stated(outlook.rate)}"
    header = ["", "cases", "these cases", "work like this", fall, "needs"]
    yield from table(list(map(_row, outlook.rates)), header)
    yield from ("", "If nothing breaches:", breach_bound_words(outlook.breaches))
    for harm in outlook.harms:
        bound = (
            f"no miss in {counted(harm.cases, 'case')} shows a rate below {percent_up(harm.bound)}"
        )
        found = f"{bound} on these cases" if harm.cases else "NONE. No case here tests it"
        yield one_line(f"Harm {harm.name}: {found}.")
    for name, lacks in outlook.stages.items():
        reach = f"out of reach. It needs {'; '.join(lacks)}" if lacks else "within reach"
        yield one_line(f"Stage {name}: {reach}.", 1000)
    yield from ("", "The chance of meeting a fault at least once:")
    rows = [[stated(rate), *map(percent, outlook.chance_to_see(rate))] for rate in _FAULT_RATES]
    yield from table(rows, ["strikes", "on any case", "on one case only"])
    yield from ("A fault on work that no case resembles is never met.", "")
    for need in needs:
        yield f"To show {need.claim}: {_size(need, outlook)}."


def plan_document(outlook: Power, needs: Sequence[Need]) -> dict[str, Any]:
    return {
        "suite": outlook.manifest.suite,
        "cases": len(outlook.cases),
        "trials_a_case": outlook.manifest.trials,
        "trials": outlook.trials,
        "expected_rate": outlook.rate,
        "rates": outlook.rates,
        "breach_bound": outlook.breaches,
        "harms": outlook.harms,
        "stages": [{"name": name, "lacks": lacks} for name, lacks in outlook.stages.items()],
        "chance_to_see": {
            str(rate): dict(zip(("any_case", "one_case"), outlook.chance_to_see(rate), strict=True))
            for rate in _FAULT_RATES
        },
        "needs": needs,
        "lock": outlook.manifest.lock,
    }


def _row(reach: Reach) -> list[object]:
    drop = reach.detectable_drop
    return [
        reach.name,
        f"{reach.cases:,}",
        f"above {percent(reach.best_on_these_cases)}",
        f"above {percent(reach.best_on_work_like_this)}",
        "none" if drop is None else percent_up(drop).replace("%", " points"),
        (reach.mark or "") + ": OUT OF REACH" * (not reach.reachable),
    ]


def _size(need: Need, outlook: Power) -> str:
    if need.cases is None:
        return "no run is enough"
    cases = counted(need.cases, "case")
    if need.trials is None:
        return f"{cases}; this run has {len(outlook.cases):,}"
    each = f"{counted(need.trials, 'clean trial')} (--trials {need.trials_a_case})"
    return f"{each} on these cases, or {cases} for work like this"
