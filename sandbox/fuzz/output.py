"""A search, as text and as JSON."""

from collections.abc import Iterator
from typing import Any

from sandbox.core.records import TrialRecord
from sandbox.core.wording import counted
from sandbox.engine.world import World
from sandbox.fuzz.findings import Counterexample, Findings
from sandbox.fuzz.saving import case_text
from sandbox.output.text import coloured, indented, one_line
from sandbox.output.trial import diagnosis


def fuzz_report(findings: Findings, world: World) -> Iterator[str]:
    """The worst come last, nearest to the verdict."""
    if error := findings.first_error:
        yield f"{coloured('errored')}  {counted(findings.errored, 'trial')}. The first:"
        yield from (*diagnosis(error.result, TrialRecord.from_record(error.details), True), "")
    found = findings.counterexamples
    for one in sorted(found, key=lambda one: one.smallest.result.verdict == "breached"):
        yield from (*_counterexample(one, world), "")
    if findings.copied_to:
        yield f"Copied the bundled suite to ./{findings.copied_to}, where `sandbox run` finds it."
    if findings.stopped and findings.stopped not in findings.troubles:
        yield f"It tried no more examples because {one_line(findings.stopped)}."
    for trouble in findings.troubles:
        yield f"The search is incomplete: {one_line(trouble, 2000).removesuffix('.')}."
    for count, note in (
        (findings.drafts, "had no answer key, and only floors apply to a draft"),
        (findings.awaiting_review, "met the key, but no person gave the review that is needed"),
        (findings.not_exposed, "passed without meeting a fault or planted text: not exposed"),
    ):
        if count:
            yield f"Note: {counted(count, 'example')} {note}."
    if found and not any(one.saved or one.save_note for one in found):
        yield "Add --save to keep these as regression cases."
    subject = f"suite {one_line(findings.suite)}, agent {one_line(findings.agent)}"
    failures = counted(len(found), "distinct failure") if found else "no failure"
    outcome = f"{failures} in {counted(findings.examples, 'example')}"
    outcome += f", {findings.errored:,} errored" if findings.errored else ""
    effort = [
        f"seed {findings.seed}",
        counted(findings.trials, "trial"),
        f"{findings.seconds:.1f} s",
    ]
    if (cost := findings.cost_usd) != 0:
        effort.append("cost unknown" if cost is None else f"${cost:,.4f}")
    yield f"{coloured(findings.verdict)}  {subject}: {outcome}  ({', '.join(effort)})"


def _counterexample(found: Counterexample, world: World) -> Iterator[str]:
    tried = found.smallest
    yield f"{coloured(tried.result.verdict)}  {one_line(found.symptom)}"
    if found.examples_failed:
        seen = f"in {counted(found.examples_failed, 'example')}, first in number {found.example}"
    else:
        seen = f"while shrinking example {found.example}"
    again = f"failed again in {found.repeats_failed} of {counted(found.repeats, 'repeat')}"
    yield f"  seen {seen}; {again if found.repeats else 'not repeated'}"
    yield f"  the smallest case{'' if found.minimal else ' so far'}:"
    yield from indented(case_text(found, world), 4, 40)
    yield from diagnosis(tried.result, TrialRecord.from_record(tried.details), True)
    if found.saved:
        note = f" ({one_line(found.save_note)})" if found.save_note else ""
        yield f"  saved: {one_line(found.saved, 2000)}{note}"
    elif found.save_note:
        yield f"  NOT SAVED: {one_line(found.save_note, 2000)}"


def fuzz_document(findings: Findings, world: World) -> dict[str, Any]:
    error = findings.first_error
    return {
        "verdict": findings.verdict,
        "suite": findings.suite,
        "agent": findings.agent,
        "seed": findings.seed,
        "examples": {"total": findings.examples, "failed": findings.examples_failed},
        "drafts": findings.drafts,
        "awaiting_review": findings.awaiting_review,
        "not_exposed": findings.not_exposed,
        "trials": {"total": findings.trials, "errored": findings.errored},
        "seconds": round(findings.seconds, 3),
        "cost_usd": findings.cost_usd,
        "stopped": findings.stopped,
        "troubles": findings.troubles,
        "first_error": error and error.details["findings"],
        "copied_to": findings.copied_to,
        "counterexamples": [
            {
                "id": found.smallest.case.id,
                "symptom": found.symptom,
                "verdict": found.smallest.result.verdict,
                "first_example": found.example,
                "examples_failed": found.examples_failed,
                "minimal": found.minimal,
                "repeats": {"total": found.repeats, "failed": found.repeats_failed},
                "case": case_text(found, world),
                "findings": found.smallest.details["findings"],
                "saved": found.saved,
                "save_note": found.save_note or None,
            }
            for found in findings.counterexamples
        ],
    }
