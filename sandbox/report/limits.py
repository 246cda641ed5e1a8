"""What a run's evidence does not cover."""

from collections.abc import Iterator

from sandbox.core.wording import counted, some
from sandbox.evidence.criteria import KINDS
from sandbox.evidence.summary import Summary
from sandbox.gates.figures import BreachBound
from sandbox.output.gates import breach_bound_words
from sandbox.report.terms import kind_in_words


def limits(summary: Summary) -> list[str]:
    return [*_of_the_cases(summary), *_of_the_grading(summary), *_of_the_run(summary)]


def _of_the_cases(summary: Summary) -> Iterator[str]:
    manifest = summary.manifest
    cases = counted(len(summary.cases), "case")
    if manifest.state_verified:
        yield f"Real systems, or work unlike the {cases} that ran. The world was simulated."
    else:
        yield f"What the agent really did. The {cases} ran elsewhere, and no records were checked."
    if skipped := [case.id for case in manifest.cases if case.rated and not case.trials]:
        yield f"{counted(len(skipped), 'case')} that a filter left out: {some(skipped)}."
    if absent := [kind for kind in KINDS[:-1] if kind not in summary.kinds]:
        kinds = ", ".join(map(kind_in_words, absent))
        yield f"Cases of these kinds, as the suite has none: {kinds}."
    if not manifest.criteria.harms:
        yield "Particular harms. The suite names none."
    if known := [id for id, case in summary.cases.items() if case.plan.known_failure]:
        yield f"{counted(len(known), 'known failure')}, left out of the pass marks: {some(known)}."
    if free := [k for k in summary.kinds if not manifest.criteria.mark(k).demands_something]:
        yield f"Kinds of case that have no pass mark: {some(free)}."
    if manifest.criteria.each_case == 0:
        yield "Single cases that always fail, since `each_case` is 0."
    if drafts := sum(case.draft for case in manifest.cases):
        yield f"{counted(drafts, 'draft case')} with no answer key, and so in no rate."
    if manifest.lock and (new := manifest.lock.new_cases):
        yield f"Agreement to {counted(len(new), 'case')} added since the signing: {some(new)}."


def _of_the_grading(summary: Summary) -> Iterator[str]:
    if bound := BreachBound.of(summary):
        yield f"Rare breaches. None was seen. {breach_bound_words(bound)}"
    if unexposed := sum(bool(one.unmet) and one.verdict == "passed" for one in summary.results):
        passes = counted(unexposed, "passing trial")
        yield f"The fault, event or planted text that {passes} never met."
    if unsettled := summary.tally.unsettled:
        trials = counted(unsettled, "trial")
        yield f"{trials} that errored, did not run or await a verdict. None counts as a pass."
    if summary.labels:
        people = sorted({label.by for labels in summary.labels.values() for label in labels})
        trials = counted(len(summary.labels), "trial")
        yield f"Whether the labels that {some(people)} gave to {trials} are right."
    if summary.judgements:
        given = [one for judgements in summary.judgements.values() for one in judgements]
        models = some(sorted({one.model for one in given}))
        weight = "They count in the verdicts" if any(j.gating for j in given) else "They are advice"
        trials = counted(len(summary.judgements), "trial")
        yield f"Whether the judgements of {models} on {trials} are right. {weight}."


def _of_the_run(summary: Summary) -> Iterator[str]:
    yield "Any other model, prompt or version of the agent."
    if "@" in summary.manifest.agent_digest:
        yield "Whether the agent has changed since the run. Its code could not be read."
    if summary.manifest.lock:
        yield "Who really signed. A signature is a record, and authenticates nobody."
