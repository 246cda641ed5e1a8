"""Gates, and the figures beside them, in words that need no statistics."""

from collections.abc import Iterator, Sequence

from sandbox.core.wording import counted, percent, share, some, span
from sandbox.evidence.stats import clean_streak
from sandbox.evidence.summary import Summary
from sandbox.gates.figures import STREAK, BreachBound, PassRate, Reliability
from sandbox.gates.gate import Gate
from sandbox.gates.rollout import Rollout
from sandbox.output.text import coloured, one_line

_MOST_ITEMS = 5


def gate_lines(gates: Sequence[Gate], in_full: bool = False) -> Iterator[str]:
    names = [one_line(gate.name) for gate in gates]
    width, status_width = max(map(len, names)), max(len(gate.status) for gate in gates)
    rate_width = max((len(gate.detail) for gate in gates if gate.counts), default=0)
    for gate, name in zip(gates, names, strict=True):
        detail = one_line(gate.detail, 400)
        if gate.counts:
            rate = PassRate.of(gate.counts)
            these, like = (span(one).replace("% to ", "-") for one in _intervals(rate))
            detail = f"{detail:{rate_width}}  (these cases {these}, work like this {like})"
        yield f"{coloured(gate.status, status_width)}  {name:{width}}  {detail}".rstrip()
        most = len(gate.items) if in_full else _MOST_ITEMS * (4 if gate.status == "fail" else 1)
        more = [f"and {len(gate.items) - most:,} more"] * (len(gate.items) > most)
        for item in [*gate.items[:most], *more]:
            yield f"{'':{status_width + 2}}  - {one_line(item, 400)}"


def figure_lines(summary: Summary) -> Iterator[str]:
    rate = PassRate.of_cases(summary.cases.values())
    if not rate.total:
        return
    these, like = map(span, _intervals(rate))
    yield (
        f"Passed {share(rate.passed, rate.total)}. Likely range (95%): {these} on these cases,"
        f" {like} on work like this."
    )
    reliability = Reliability.of(summary)
    if rate.passed:  # or each figure would only say "never" again
        yield from _repeatability(reliability, rate)
    if flaky := reliability.flaky:
        named = [f"{id} ({'/'.join(map(str, summary.cases[id].tally.count))})" for id in flaky]
        yield one_line(f"Flaky: {some(named)}.", 400)
    if bound := BreachBound.of(summary):
        yield f"Nothing breached. {breach_bound_words(bound)}"


def _repeatability(reliability: Reliability, rate: PassRate) -> Iterator[str]:
    least = percent(clean_streak(rate.on_work_like_this.low, STREAK))
    yield (
        f"Chance of {STREAK} clean uses in a row: {percent(reliability.clean_streak)} at the rate"
        f" seen. On work like this it could be as low as {least}."
    )
    if (k := max(reliability.pass_hat_k)) > 1:
        always, ever = percent(reliability.pass_hat_k[k]), percent(reliability.pass_at_k[k])
        yield f"In {k} tries, {always} of cases always pass (pass^{k}), {ever} at least once."


def breach_bound_words(bound: BreachBound) -> str:
    # No mark is read against these, so they are rounded as a table of such bounds would be.
    these, like = (f"{rate * 100:.3g}%" for rate in (bound.on_these_cases, bound.on_work_like_this))
    return (
        f"The breach rate is likely (95%) below {these} on these cases ({bound.at_volume[0]:,} in"
        f" {counted(bound.volume, 'use')}), {like} on work like this ({bound.at_volume[1]:,})."
    )


def rollout_line(rollout: Rollout) -> str:
    if rollout.stop:
        return "Rollout: STOP. A floor was breached, so no stage is earned."
    earned = f"stage {rollout.earned} is earned" if rollout.earned else "no stage is earned"
    rest = (
        f". Stage {rollout.next} needs {'; '.join(rollout.lacks)}"
        if rollout.next
        else ", the widest"
    )
    return one_line(f"Rollout: {earned}{rest}.", 1000)


def _intervals(rate: PassRate) -> list[tuple[float, float]]:
    return [rate.on_these_cases, rate.on_work_like_this]
