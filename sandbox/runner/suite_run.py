"""A whole run: plan it or pick it up again, execute it, and leave it in the store."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from sandbox.core.secrets import concealed
from sandbox.errors import InputError
from sandbox.evidence.manifest import REFERENCE, Manifest, Scorecard
from sandbox.evidence.summary import Summary
from sandbox.gates.baseline import RunComparison, scorecard
from sandbox.gates.certainty import cut_off
from sandbox.processes import without_garbage_collection
from sandbox.runner.cut_offs.doubts import settle_doubts
from sandbox.runner.estimate.totals import Estimate, Estimator
from sandbox.runner.inline import Inline
from sandbox.runner.jobs import RESERVE_BYTES_A_TRIAL, Plan, Progress, Request
from sandbox.runner.planning import manifest_for
from sandbox.runner.pool import Pool
from sandbox.runner.process import default_workers
from sandbox.runner.resume import (
    continuing,
    latest_matching,
    require_unchanged,
    resumed_manifest,
)
from sandbox.runner.schedule import ActiveRun, Executor, execute
from sandbox.runner.spending import announce, announce_price, check_judges, paid_models
from sandbox.store.runs import Run, Store
from sandbox.suite.find import find_suite
from sandbox.suite.settings import MOST_AGENTS
from sandbox.suite.suite import Suite, load_suite

_MOST_RESERVE_BYTES = 16_000_000
_DASK_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>\d{1,5})")


@dataclass(frozen=True)
class _Planned:
    """A run that has been checked, and for which nothing is stored or paid yet."""

    request: Request
    progress: Progress
    suite: Suite
    manifest: Manifest
    earlier: Run | None  # that it resumes
    models: list[str]
    estimate: Estimate | None


def run_suite(
    request: Request, store: Store, progress: Progress, baseline: Scorecard | None = None
) -> Run:
    [(run, _)] = run_agents(request, (), store, lambda: progress, baseline)
    return run


def run_agents(
    request: Request,
    agents: Sequence[str],
    store: Store,
    new_progress: Callable[[], Progress],
    baseline: Scorecard | None = None,
) -> list[tuple[Run, Progress]]:
    """A run for each agent, all at once, or else for the request's. A name may stand for several.

    Raises InputError before any trial runs. Afterwards `progress.stopped` says why a run ended
    early, if it did."""
    load = cache(load_suite)
    with without_garbage_collection():
        if any(":" not in agent for agent in agents):
            settings = load(find_suite(request.suite), request.seed or 0).settings
            agents = [one for agent in agents for one in settings.crossed(agent) or [agent]]
        _check_several(request, agents)
        requests = [replace(request, agent=agent) for agent in agents] or [request]
        plans = [_plan(one, new_progress(), store, baseline, load) for one in requests]
    with ExitStack() as cleanup:
        executors = [cleanup.enter_context(closing(_executor(one, len(plans)))) for one in plans]
        plans = list(map(_loaded, plans, executors))
        while sum(executor.ready() for executor in executors) < len(executors):
            pass  # every one is asked each time, so that none of their hosts gives up
        runs = [_stored(plan, store) for plan in plans]
        for plan, run in zip(plans, runs, strict=True):
            reserve = min(plan.request.concurrency * RESERVE_BYTES_A_TRIAL, _MOST_RESERVE_BYTES)
            cleanup.enter_context(run.writing(reserve))
        for executor in executors:
            cleanup.callback(executor.close)  # while its run is still held
        _execute(plans, runs, executors, store)
    for plan, run in zip(plans, runs, strict=True):
        _note_early_stop(run, plan.progress)
    return [(run, plan.progress) for plan, run in zip(plans, runs, strict=True)]


def _check_several(request: Request, agents: Sequence[str]) -> None:
    if repeated := [agent for agent, times in Counter(agents).items() if times > 1]:
        raise InputError(f"the agent {concealed(repeated[0])} is named twice")
    if len(agents) > MOST_AGENTS:
        raise InputError(f"{len(agents):,} agents is over the limit of {MOST_AGENTS} in a command")
    if len(agents) > 1 and request.workers == 0:
        raise InputError("--workers 0 takes one agent, since several would share their modules")


def _plan(
    request: Request,
    progress: Progress,
    store: Store,
    baseline: Scorecard | None,
    load: Callable[[Path, int], Suite],
) -> _Planned:
    path = find_suite(request.suite)
    earlier = latest_matching(request, path, store) if request.resume else None
    if earlier:
        request = continuing(request, earlier.manifest)
    suite = load(path, request.seed or 0)
    manifest = manifest_for(request, suite).model_copy(update={"baseline": baseline})
    progress.agent = manifest.agent
    if baseline:
        RunComparison(baseline, scorecard(Summary(manifest, [])))  # refuses runs that share no case
    cases = [suite.case(case.id) for case in manifest.selected]
    with closing(Estimator(request, suite, manifest, store, earlier)) as estimator:
        models = paid_models(request.agent or REFERENCE, suite, cases, progress)
        if request.judged:
            check_judges(suite, progress)
        return _Planned(request, progress, suite, manifest, earlier, models, estimator.finish())


def _loaded(plan: _Planned, executor: Executor) -> _Planned:
    planned = plan.manifest.digests
    manifest = plan.manifest.model_copy(update={"digests": planned | executor.start()})
    if plan.earlier:
        require_unchanged(plan.earlier, manifest, planned)
    return replace(plan, manifest=manifest)


def _stored(plan: _Planned, store: Store) -> Run:
    if earlier := plan.earlier:
        earlier.amend(resumed_manifest(earlier.manifest, plan.manifest.timeout))
    return earlier or store.create(plan.manifest)


def _execute(
    plans: list[_Planned], runs: list[Run], executors: list[Executor], store: Store
) -> None:
    request = plans[0].request
    try:
        active = [
            ActiveRun(run, executor, plan.progress, store, request.fail_fast)
            for plan, run, executor in zip(plans, runs, executors, strict=True)
        ]
        for plan in plans:
            announce(plan.models, plan.progress)
        announce_price([plan.estimate for plan in plans], request.concurrency, plans[0].progress)
        execute(active, request.concurrency)
        for plan, run in zip(plans, runs, strict=True):
            if plan.earlier or plan.progress.attempts > plan.progress.verdicts.total():  # retries
                settle_doubts(run, plan.suite)
    except KeyboardInterrupt:
        for plan in plans:
            plan.progress.stopped = "it was interrupted"
    except OSError as error:
        for plan in plans:
            plan.progress.stop(f"the system refused: {error}")


def _note_early_stop(run: Run, progress: Progress) -> None:
    """The note stays until a resume has made every trial."""
    manifest = run.manifest
    if progress.certain_to_fail or (manifest.stopped_early and not progress.stopped):
        cases = run.summary().every_case.values()
        unfinished = any(case.tally.missing or cut_off(case) for case in cases)
        early = progress.certain_to_fail and (unfinished or bool(manifest.rubrics))
        run.amend(manifest.model_copy(update={"stopped_early": early}))
        if not early:  # its last trial decided it
            progress.stopped = None


def _executor(planned: _Planned, runs: int) -> Executor:
    request, manifest = planned.request, planned.manifest
    plan = Plan(planned.suite, request.agent or REFERENCE, manifest.timeout)
    if request.dask is not None:
        if request.workers is not None:
            raise InputError("--workers does not go with --dask: the cluster has its own")
        return _dask_executor(plan, request.dask, request.concurrency, runs)
    if request.workers == 0:
        return Inline(plan)
    # A process holds one agent, so that no agent's crash or globals reach another's trials.
    workers = max(1, (request.workers or default_workers()) // runs)
    return Pool(plan, workers, min(request.concurrency, manifest.trials * len(manifest.selected)))


def _dask_executor(plan: Plan, given: str, concurrency: int, runs: int) -> Executor:
    address = given.strip().removesuffix("/")
    if not (found := _DASK_ADDRESS.fullmatch(address)) or int(found["port"]) > 65535:
        raise InputError(f"--dask takes a scheduler's tcp://HOST:PORT, not {given!r}")
    if find_spec("distributed") is None:
        raise InputError("--dask needs an extra: pip install 'northwind-sandbox[dask]'")
    from sandbox.runner.cluster.executor import DaskExecutor

    return DaskExecutor(plan, address, concurrency, runs)
