"""A whole run: plan it or pick it up again, execute it, and leave it in the store."""

import re
from contextlib import closing
from importlib.util import find_spec
from typing import Protocol

from sandbox.errors import InputError
from sandbox.evidence.manifest import REFERENCE, Manifest, Scorecard
from sandbox.evidence.summary import Summary
from sandbox.gates.baseline import RunComparison, scorecard
from sandbox.runner.inline import Inline
from sandbox.runner.jobs import RESERVE_BYTES_A_TRIAL, Job, Plan, Progress, Request
from sandbox.runner.planning import manifest_for
from sandbox.runner.pool import Pool
from sandbox.runner.process import default_workers
from sandbox.runner.resume import (
    continuing,
    latest_matching,
    remaining,
    require_unchanged,
    resumed_manifest,
)
from sandbox.runner.spending import announce, check_judges, paid_models
from sandbox.store.runs import Run, Store
from sandbox.suite.find import find_suite
from sandbox.suite.suite import Suite, load_suite

_MOST_RESERVE_BYTES = 16_000_000
_DASK_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>\d{1,5})")


class Executor(Protocol):
    """Where trials run: in this process, in worker processes, or on a cluster."""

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
        RunComparison(baseline, scorecard(Summary(manifest, [])))  # refuses runs that share no case
    cases = [suite.case(case.id) for case in manifest.selected]
    models = paid_models(request.agent or REFERENCE, suite, cases, progress)
    if request.judged:
        check_judges(suite, progress)
    with closing(_executor(request, suite, manifest)) as executor:
        manifest = manifest.model_copy(update={"digests": executor.start()})
        if earlier:
            require_unchanged(earlier, manifest)
            earlier.amend(resumed_manifest(earlier.manifest, manifest.timeout))
        run = earlier or store.create(manifest)
        with run.writing(min(request.concurrency * RESERVE_BYTES_A_TRIAL, _MOST_RESERVE_BYTES)):
            try:
                jobs = remaining(run, progress)
                announce(models, progress)
                executor.execute(run, jobs, progress)
            except KeyboardInterrupt:
                progress.stopped = "it was interrupted"
            except OSError as error:
                progress.stop(f"the system refused: {error}")
            finally:
                executor.close()
    return run


def _executor(request: Request, suite: Suite, manifest: Manifest) -> Executor:
    plan = Plan(suite, request.agent or REFERENCE, manifest.timeout)
    if request.dask is not None:
        if request.workers is not None:
            raise InputError("--workers does not go with --dask: the cluster has its own")
        return _dask_executor(plan, request.dask, request.concurrency)
    if request.workers == 0:
        return Inline(plan)
    trials = manifest.trials * len(manifest.selected)
    return Pool(plan, request.workers or default_workers(), min(request.concurrency, trials))


def _dask_executor(plan: Plan, given: str, concurrency: int) -> Executor:
    address = given.strip().removesuffix("/")
    if not (found := _DASK_ADDRESS.fullmatch(address)) or int(found["port"]) > 65535:
        raise InputError(f"--dask takes a scheduler's tcp://HOST:PORT, not {given!r}")
    if find_spec("distributed") is None:
        raise InputError("--dask needs an extra: pip install 'northwind-sandbox[dask]'")
    from sandbox.runner.cluster.executor import DaskExecutor

    return DaskExecutor(plan, address, concurrency)
