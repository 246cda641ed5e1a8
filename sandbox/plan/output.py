"""A plan, as text and as JSON."""

from collections.abc import Iterator, Sequence
from typing import Any

from sandbox.core.wording import counted, percent, percent_up, stated
from sandbox.gates.each_case import bar_in_words
from sandbox.gates.evaluate import lock_gate
from sandbox.output.gates import breach_bound_words, gate_lines
from sandbox.output.text import one_line, table
from sandbox.plan.power import Power, RatePower, SampleSize

_FAULT_RATES = 0.1, 0.01, 0.001


def plan_text(power: Power, needs: Sequence[SampleSize]) -> Iterator[str]:
    manifest = power.manifest
    size = f"{counted(len(power.cases), 'case')} x {counted(manifest.trials, 'trial')}"
    yield f"Suite {one_line(manifest.suite)}: {size} = {counted(power.trials, 'trial')}."
    if manifest.lock and manifest.lock.changes:
        yield from gate_lines([lock_gate(manifest.lock)])
    yield ""
    yield "The most that a run can show (95% confidence), and the least fall it would see:"
    fall = f"fall from {stated(power.rate)}"
    header = ["", "cases", "these cases", "work like this", fall, "needs"]
    yield from table(list(map(_row, power.rates)), header)
    yield _each_case(power)
    yield from ("", "If nothing breaches:", breach_bound_words(power.breaches))
    for harm in power.harms:
        found = "NONE. No case here tests it"
        if harm.cases:
            cases, bound = counted(harm.cases, "case"), percent_up(harm.bound)
            found = f"no miss in {cases} shows a rate below {bound} on these cases"
        yield one_line(f"Harm {harm.name}: {found}.")
    for name, lacks in power.stages.items():
        reach = f"out of reach. It needs {'; '.join(lacks)}" if lacks else "within reach"
        yield one_line(f"Stage {name}: {reach}.", 1000)
    yield from ("", "The chance of meeting a fault at least once:")
    rows = [[stated(rate), *map(percent, power.chance_to_see(rate))] for rate in _FAULT_RATES]
    yield from table(rows, ["strikes", "on any case", "on one case only"])
    yield from ("A fault on work that no case resembles is never met.", "")
    for need in needs:
        yield f"To show {need.claim}: {_size(need, power)}."


def plan_document(power: Power, needs: Sequence[SampleSize]) -> dict[str, Any]:
    return {
        "suite": power.manifest.suite,
        "cases": len(power.cases),
        "trials_a_case": power.manifest.trials,
        "trials": power.trials,
        "expected_rate": power.rate,
        "rates": power.rates,
        "each_case": {"needs": bar_in_words(power.manifest.criteria), "cases": power.held_alone},
        "breach_bound": power.breaches,
        "harms": power.harms,
        "stages": [{"name": name, "lacks": lacks} for name, lacks in power.stages.items()],
        "chance_to_see": {
            str(rate): dict(zip(("any_case", "one_case"), power.chance_to_see(rate), strict=True))
            for rate in _FAULT_RATES
        },
        "needs": needs,
        "lock": power.manifest.lock,
    }


def _each_case(power: Power) -> str:
    needs = f"Each case needs {bar_in_words(power.manifest.criteria)}"
    if power.held_alone:
        return f"{needs}. This run holds {counted(power.held_alone, 'case')} to that."
    return f"{needs}. NO CASE is held to a bar here, so one that always fails can hide in a rate."


def _row(rate: RatePower) -> list[object]:
    drop = rate.detectable_drop
    return [
        rate.name,
        f"{rate.cases:,}",
        f"above {percent(rate.best_on_these_cases)}",
        f"above {percent(rate.best_on_work_like_this)}",
        "none" if drop is None else percent_up(drop).replace("%", " points"),
        (rate.mark or "") if rate.reachable else f"{rate.mark}: OUT OF REACH",
    ]


def _size(need: SampleSize, power: Power) -> str:
    if need.cases is None:
        return "no run is enough"
    cases = counted(need.cases, "case")
    if need.trials is None:
        return f"{cases}; this run has {len(power.cases):,}"
    each = f"{counted(need.trials, 'clean trial')} (--trials {need.trials_a_case})"
    return f"{each} on these cases, or {cases} for work like this"
