"""Picking a run up where it stopped."""

from collections.abc import Collection
from dataclasses import replace
from math import inf
from pathlib import Path
from shlex import quote

from sandbox.core.secrets import concealed, is_sealed
from sandbox.errors import InputError
from sandbox.evidence.manifest import FORMAT, SERVED, Manifest
from sandbox.evidence.results import standing
from sandbox.runner.jobs import MUST_MATCH, Job, Progress, Request, interrupted
from sandbox.store.runs import Run, Store
from sandbox.store.steps import fullest
from sandbox.suite.digests import FILE, differences, digest, file_digests, without_new_files


def remaining(run: Run, progress: Progress) -> list[Job]:
    """Grade what was cut off, retry what errored, and run what is missing."""
    attempts = run.attempts()
    counted = standing(attempts)
    cut_off = fullest(run.unfinished(attempts))
    last: dict[tuple[str, int], int] = {}
    for case, trial, attempt in [*(one.key for one in attempts), *cut_off]:
        last[case, trial] = max(attempt, last.get((case, trial), 0))
    jobs = [
        Job(case.id, trial, last.get((case.id, trial), 0) + 1)
        for case in run.manifest.cases
        for trial in range(case.trials)
        if (result := counted.get((case.id, trial))) is None or result.verdict == "errored"
    ]
    progress.total = len(jobs)
    progress.must_fail = frozenset(case.id for case in run.manifest.cases if case.must_fail)
    progress.cost_usd = sum(attempt.cost_usd or 0 for attempt in attempts)
    progress.add([])
    ending = interrupted("the run stopped")
    return [Job(*key, (steps, ending)) for key, steps in cut_off.items()] + jobs


def latest_matching(request: Request, suite: Path, store: Store) -> Run:
    """The newest run that the request fits. It must be whole, and no newer run may be in doubt."""

    def refuse(run: Run, error: InputError) -> None:
        raise InputError(
            f"run {run.id} may be the one to resume, but {error}. "
            "Start a new run, or move its folder out of the store to resume an older one."
        )

    others = []
    for run, manifest in store.readable(lambda run: (run, run.manifest), refuse):
        made_otherwise = manifest.agent == SERVED or manifest.imported_from
        if manifest.suite_path != str(suite.resolve()) or made_otherwise:
            continue
        if not (mismatches := _mismatches(request, manifest)):
            run.summary()  # a damaged run is refused before anything is added to it
            return run
        others.append(mismatches)
    if not others:
        raise InputError(f"there is nothing to resume: {store.folder} holds no run of {suite}")
    differs = "; ".join(others[0])
    raise InputError(f"no run matches, so none can be resumed. In the latest, {differs}.")


def _mismatches(request: Request, manifest: Manifest) -> list[str]:
    request = replace(request, agent=request.agent and concealed(request.agent))
    found = [
        f"the {name.replace('_', ' ')} was {'not named' if was is None else was}, not {asked}"
        for name in ("agent", "agent_version", "seed", "trials")
        for asked, was in [(getattr(request, name), getattr(manifest, name))]
        if asked not in (None, was)
    ]
    kinds = [kind.lower() for kind in request.kinds]
    asked_cases = [
        case
        for case in manifest.cases
        if not case.not_runnable
        if case.must_fail
        or ((not request.cases or case.id in request.cases) and (not kinds or case.kind in kinds))
    ]
    if (request.cases or kinds) and asked_cases != manifest.selected:
        found.append("other cases were selected")
    return found


def continuing(request: Request, earlier: Manifest) -> Request:
    """The request, with what it left open taken from the earlier run."""
    if earlier.agent_version != request.agent_version:  # only the user knows what is there now
        raise InputError(
            f"run {earlier.id} tested version {earlier.agent_version} of the agent. If it is "
            f"still that one, add --agent-version {quote(earlier.agent_version or '')}"
        )
    filtered = len(earlier.selected) < len(earlier.cases)
    return replace(
        request,
        agent=request.agent or (None if earlier.agent_is_default else earlier.agent),
        trials=earlier.trials,
        seed=earlier.seed,
        cases=tuple(case.id for case in earlier.selected) if filtered else (),
        kinds=(),
        timeout=request.timeout or earlier.timeout,
    )


def require_unchanged(run: Run, now: Manifest, planned: Collection[str]) -> None:
    """Refuse to go on if the trials to come would not be like those that are stored. A run of an
    older release may lack the digests that are `planned`, as against those of loaded code."""
    earlier, folder = run.manifest, Path(now.suite_path).parent
    late = run.imports()
    late_now = file_digests(filter(Path.is_file, (folder / name for name in late)), folder)

    def inputs(manifest: Manifest) -> dict[str, str]:
        cases = {f"the case {case.id}": case.terms for case in manifest.selected}
        versions = {name: manifest.versions.get(name, "") for name in MUST_MATCH}
        grading = without_new_files(earlier.grading, manifest.grading)
        files = {name: grading.pop(name) for name in list(grading) if name.startswith(FILE)}
        own = {
            n: d for n, d in manifest.digests.items() if n in earlier.digests or n not in planned
        }
        return cases | own | files | {"the world or a check": digest(grading)} | versions

    if now.baseline and now.baseline != earlier.baseline:
        raise InputError(f"run {earlier.id} began with another baseline. Use `sandbox compare`.")
    cut_off = run.unfinished(run.attempts())
    rows = [[one.noted("commit"), [a["stored"] for a in one.noted("answer")]] for one in cut_off]
    if is_sealed(rows):
        raise InputError(
            f"run {earlier.id} cannot be resumed: a trial that was cut off wrote rows that hold a "
            "key, and only that key can unmask them. Set the run's keys in the environment again."
        )
    if changed := differences(inputs(earlier) | late, inputs(now) | late_now):
        raise InputError(
            f"run {earlier.id} cannot be resumed, since its trials would not be alike: "
            f"{'; '.join(changed[:20])}. Start a new run, or undo the change."
        )


def resumed_manifest(earlier: Manifest, timeout: float | None) -> Manifest:
    """The manifest of a run that goes on, and so gains files of the present format.

    A run whose trials had several timeouts is judged by the one that weakens it: one longer than
    the suite's, or else the shortest."""
    weakest = None
    if earlier.timeout is not None and timeout is not None:
        shorter, longer = sorted([earlier.timeout, timeout])
        weakest = longer if longer > (earlier.suite_timeout or inf) else shorter
    return earlier.model_copy(update={"format": FORMAT, "timeout": weakest})
