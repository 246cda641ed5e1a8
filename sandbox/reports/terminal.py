"""A run as text: each failing case, then one screen that ends in the verdict."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from sandbox.evidence.gates import Gate, percent, verdict
from sandbox.evidence.manifest import Manifest
from sandbox.evidence.results import Result, Tally
from sandbox.evidence.summary import Summary
from sandbox.reports.text import coloured, counted, one_line
from sandbox.reports.trial import diagnosis
from sandbox.store.runs import Run
from sandbox.suite.find import find_suite

_MOST_CASES = 50


def run_report(run: Run, summary: Summary, gates: list[Gate]) -> Iterator[str]:
    yield from failing_cases(run, summary)
    width = max(len(gate.name) for gate in gates)
    status_width = max(len(gate.status) for gate in gates)
    for gate in gates:
        status = coloured(gate.status, status_width)
        yield f"{status}  {one_line(gate.name):{width}}  {one_line(gate.detail)}".rstrip()
    yield ""
    yield from _claims(summary)
    yield from _exposure(summary)
    yield from _spending(summary)
    for caveat in summary.caveats:
        yield f"Note: {caveat}."
    manifest = summary.manifest
    subject = f"suite {one_line(manifest.suite)}, agent {one_line(manifest.agent)}"
    yield f"{coloured(verdict(gates))}  {subject}: {outcomes(summary.tally)}  (run {run.id})"


def outcomes(tally: Tally) -> str:
    others = {**tally.record(), "not run": tally.missing}
    rest = [f"{others[n]:,} {n}" for n in ("breached", "failed", "errored", "not run") if others[n]]
    return ", ".join([f"{tally.passed:,} of {counted(tally.total, 'trial')} passed", *rest])


def failing_cases(run: Run, summary: Summary) -> Iterator[str]:
    """The worst come last, nearest to the verdict."""
    failing = [(case, worst) for case in summary.cases.values() if (worst := case.worst)]
    failing.sort(key=lambda pair: (pair[1].verdict == "breached", pair[1].verdict == "failed"))
    if len(failing) > _MOST_CASES:
        more = counted(len(failing) - _MOST_CASES, "more failing case")
        yield from (f"`sandbox show {run.id} --cases` lists {more}.", "")
    for case, worst in failing[-_MOST_CASES:]:
        name = click.style(one_line(case.plan.id), bold=True)
        title = f"{name} ({one_line(case.plan.kind)})"
        yield f"{coloured(worst.verdict)}  {title}: {outcomes(case.tally)}"
        yield from diagnosis(worst, run.details(worst))
        if summary.manifest.suite_path:
            yield f"  repeat: {one_line(repeat_command(summary.manifest, worst), 2000)}"
        yield ""


def repeat_command(manifest: Manifest, result: Result) -> str:
    """A command that makes this trial again, as its last."""
    words = ["sandbox", "run"]
    suite = Path(manifest.suite_path)
    if suite != find_suite().resolve():
        words.append(os.path.relpath(suite) if suite.is_relative_to(Path.cwd()) else str(suite))
    words += ["--agent", manifest.agent, "--case", result.case, "--trials", str(result.trial + 1)]
    return shlex.join(words + (["--seed", str(manifest.seed)] if manifest.seed else []))


def _claims(summary: Summary) -> Iterator[str]:
    if not summary.claims:
        return
    total = len(summary.results)
    claimed = percent(sum(bool(result.claim) for result in summary.claims), total)
    line = f"The agent claimed {claimed}, verified {percent(summary.tally.passed, total)}"
    if silent := total - len(summary.claims):
        line += f" ({counted(silent, 'trial')} made no claim)"
    cases = Counter(result.case for result in summary.contradictions)
    if cases:
        line += f". The state contradicts {counted(cases.total(), 'claim')}, in {_some(cases)}"
    yield f"{line}."


def _exposure(summary: Summary) -> Iterator[str]:
    cases = Counter(r.case for r in summary.results if r.unmet and r.verdict == "passed")
    if cases:
        passes = f"{counted(cases.total(), 'passing trial')} never met the fault or planted text"
        yield f"Not exposed: {passes}, in {_some(cases)}."


def _spending(summary: Summary) -> Iterator[str]:
    if summary.models:
        tokens = sum(one.input_tokens + one.output_tokens for one in summary.attempts)
        cost = "unknown" if summary.cost_usd is None else f"${summary.cost_usd:,.4f}"
        yield f"Models: {one_line(', '.join(summary.models))}; {tokens:,} tokens; cost {cost}."


def _some(cases: Counter[str]) -> str:
    named = ", ".join(f"{one_line(case)} ({count})" for case, count in cases.most_common(3))
    return named + (f" and {counted(len(cases) - 3, 'more case')}" if len(cases) > 3 else "")
