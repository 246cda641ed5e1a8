"""Searching generated cases for failures, and shrinking each to its smallest form."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from sandbox.agents.loaders import resolved
from sandbox.evidence.manifest import REFERENCE
from sandbox.fuzz.examples import load_strategy
from sandbox.fuzz.executor import open_executor
from sandbox.fuzz.findings import Budget, Findings
from sandbox.fuzz.saving import save
from sandbox.fuzz.search import Search
from sandbox.suite.suite import Suite

__all__ = ["Budget", "Findings", "fuzz"]


def fuzz(
    suite: Suite,
    agent: str = REFERENCE,
    budget: Budget | None = None,
    *,
    seed: int = 0,
    timeout: float | None = None,
    concurrency: int = 16,
    save_in: Path | None = None,
    on_trial: Callable[[Findings], None] = lambda _: None,
    tell: Callable[[str], None] = lambda _: None,
) -> Findings:
    """Search the suite's strategy for cases that the agent fails. The seed picks the cases; the
    background rows stay the suite's, so that a saved case fails the same way in a run."""
    strategy, budget = load_strategy(suite), budget or Budget()
    with resolved(agent, suite) as (written, _):  # from here on its keys are masked
        paid = not isinstance(written, str)
    findings, began = Findings(suite.name, agent, seed), time.monotonic()
    notice = (
        f"This search asks a model in up to {budget.examples:,} trials, and in up to"
        f" {budget.shrinks + 2 * budget.repeats + bool(save_in):,} more for each distinct failure."
    )
    with open_executor(suite, agent, timeout or suite.settings.timeout, concurrency) as bench:
        bench.on_paid = cache(lambda: tell(notice))  # said once
        if paid:
            bench.on_paid()
        Search(bench, strategy, budget, findings, concurrency, on_trial).run()
        if save_in:
            save(findings, bench, save_in)
        findings.troubles += filter(None, [bench.trouble, *bench.incidents])
    findings.trials, findings.seconds = bench.trials, time.monotonic() - began
    findings.errored, findings.first_error = bench.errored, bench.first_error
    findings.cost_usd = None if bench.unpriced else bench.cost_usd
    return findings
