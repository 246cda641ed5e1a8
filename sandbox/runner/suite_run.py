"""A whole run: plan it or pick it up again, execute it, and leave it in the store."""

import platform
import sqlite3
from contextlib import closing
from importlib.metadata import version
from typing import Protocol

from sandbox.agents.spec import REFERENCE
from sandbox.errors import InputError
from sandbox.evidence.change import Change, scorecard
from sandbox.evidence.manifest import Manifest, PlannedCase, Scorecard
from sandbox.evidence.summary import Summary
from sandbox.runner.inline import Inline
from sandbox.runner.jobs import Job, Plan, Progress, Request
from sandbox.runner.pool import Pool
from sandbox.runner.process import default_workers
from sandbox.runner.resume import continuing, latest_matching, remaining, require_unchanged
from sandbox.runner.spending import announce, check_judges, paid_models
from sandbox.store.runs import Run, Store, new_run_id
from sandbox.store.secrets import concealed
from sandbox.suite.digests import digest, fixture_file_digests
from sandbox.suite.find import find_suite
from sandbox.suite.lock import lock_state
from sandbox.suite.lock_grading import Grading
from sandbox.suite.rubric_plans import planned_rubrics
from sandbox.suite.suite import Suite, load_suite

MAX_TRIALS = 10_000_000
_RESERVE_BYTES_A_TRIAL = 128_000
_MOST_RESERVE_BYTES = 16_000_000


class Executor(Protocol):
    def start(self) -> dict[str, str]:
        """Load the agent, and return the digests of the settings, fixtures and code."""

    def execute(self, run: Run, jobs: list[Job], progress: Progress) -> None: ...

    def close(self) -> None: ...


def run_suite(
    request: Request, store: Store, progress: Progress, baseline: Scorecard | None = None
) -> Run:
    """Raises InputError before any trial runs. Afterwards `progress.stopped` says why a run
    ended early, if it did."""
    path = find_suite(request.suite)
    earlier = latest_matching(request, path, store) if request.resume else None
    if earlier:
        request = continuing(request, earlier.manifest)
    suite = load_suite(path, request.seed or 0)
    manifest = manifest_for(request, suite).model_copy(update={"baseline": baseline})
    if baseline:
        Change(baseline, scorecard(Summary(manifest, [])))  # refuses runs that share no case
    cases = [suite.case(case.id) for case in manifest.selected]
    models = paid_models(request.agent or REFERENCE, suite, cases, progress)
    if request.judged:
        check_judges(suite, progress)
    with closing(_executor(request, suite, manifest)) as executor:
        manifest = manifest.model_copy(update={"digests": executor.start()})
        if earlier:
            require_unchanged(earlier, manifest)
        run = earlier or store.create(manifest)
        with run.writing(min(request.concurrency * _RESERVE_BYTES_A_TRIAL, _MOST_RESERVE_BYTES)):
            try:
                jobs = remaining(run, progress)
                announce(models, progress)
                executor.execute(run, jobs, progress)
            except KeyboardInterrupt:
                progress.stopped = "it was interrupted"
            except OSError as trouble:
                progress.stop(f"the system refused: {trouble}")
            finally:
                executor.close()
    return run


def _executor(request: Request, suite: Suite, manifest: Manifest) -> Executor:
    plan = Plan(suite, request.agent or REFERENCE, manifest.timeout)
    if request.dask is not None:
        from sandbox.runner.cluster.executor import Cluster

        if request.workers is not None:
            raise InputError("--workers does not go with --dask: the cluster has its own")
        return Cluster(plan, request.dask, request.concurrency)
    if request.workers == 0:
        return Inline(plan)
    trials = manifest.trials * len(manifest.selected)
    return Pool(plan, request.workers or default_workers(), min(request.concurrency, trials))


def manifest_for(request: Request, suite: Suite, must_fail: bool = True) -> Manifest:
    """Must-fail cases get one trial each, whatever the filter, unless `must_fail` is false."""
    settings = suite.settings
    trials = request.trials or settings.trials
    chosen = [case for case in suite.select(request.cases, request.kinds) if not case.must_fail]
    if not chosen:
        raise InputError("only must-fail cases are selected. They run beside any other case.")
    if not (selected := {case.id for case in chosen if not case.not_runnable}):
        raise InputError(f"no selected draft is runnable. {chosen[0].id}: {chosen[0].not_runnable}")
    grading, fixtures = Grading(suite), fixture_file_digests(suite)
    if trials * len(selected) > MAX_TRIALS:
        raise InputError(f"{trials * len(selected):,} trials is over the limit of {MAX_TRIALS:,}")
    packages = "northwind-sandbox", "sqlmodel", "sqlalchemy", "pydantic", "faker"
    return Manifest(
        **new_run_id(),
        suite=suite.name,
        suite_path=str(suite.file.path.resolve()),
        suite_trials=settings.trials,
        suite_timeout=settings.timeout,
        agent=concealed(request.agent or REFERENCE),
        agent_is_default=request.agent is None,
        seed=suite.seed,
        trials=trials,
        # Someone at a breakpoint should not be timed out unless they ask to be.
        timeout=request.timeout or (None if request.workers == 0 else settings.timeout),
        cases=tuple(
            PlannedCase(
                id=case.id,
                kind=case.kind,
                trials=trials if case.id in selected else int(must_fail and case.must_fail),
                about=case.about,
                tags=case.tags,
                known_failure=case.known_failure,
                must_fail=case.must_fail,
                draft=case.draft,
                not_runnable=case.not_runnable,
                needs_review=case.needs_review,
                digest=digest(grading.cases[case.id]),
            )
            for case in suite.cases
        ),
        criteria=suite.criteria,
        lock=lock_state(suite, grading),
        grading=grading.world | grading.code | {"the fixtures": digest(sorted(fixtures.values()))},
        versions={"python": platform.python_version(), "sqlite": sqlite3.sqlite_version}
        | {package: version(package) for package in packages},
    ).judged_by(planned_rubrics(settings.rubrics, suite.folder, suite.cases))
