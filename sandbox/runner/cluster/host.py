"""A process beside a Dask worker that runs a pool for the client.

Dask's own workers are daemons with many threads, so they can neither have nor fork a pool.
"""

import os
import pickle
import sys
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection
from pathlib import Path, PurePosixPath

from sandbox.agents.process_reaper import die_with
from sandbox.errors import InputError
from sandbox.files.folders import FIXTURE_SUFFIXES
from sandbox.runner.cluster.bundle import moved, moved_spec
from sandbox.runner.cluster.messages import Orders, Report, Setup
from sandbox.runner.cluster.outbox import Outbox
from sandbox.runner.jobs import Plan, Progress
from sandbox.runner.pool import Pool
from sandbox.store.runs import Run
from sandbox.suite.digests import case_digest, differences
from sandbox.suite.suite import Suite, load_suite

_MOST_PROCESSES = 8
_TICK_SECONDS = 0.01
_BATCH_SECONDS = 0.04  # between reports, while there is work
_QUIET_SECONDS = 0.1  # and while there is none


def serve(folder: Path, share: int, threads: int, relay: Connection) -> None:
    setup: Setup = pickle.loads((folder / "setup").read_bytes())
    root, run = folder / "files", Run(folder / "run")
    try:
        run.folder.mkdir()
        setup.bundle.unpack(root)
        suite = load_suite(moved(setup.suite, root), setup.seed)
        plan = Plan(suite, moved_spec(setup.agent, root), setup.timeout)
        pool = Pool(plan, min(threads, _MOST_PROCESSES), share)
        _require_alike(setup, suite, pool.start())
    except (InputError, OSError) as error:
        relay.send(Report(stopped=str(error).replace(str(root), "")))
        relay.recv()
    else:
        with closing(pool):
            relay.send(Report())
            _work(pool, run, relay)


def _require_alike(setup: Setup, suite: Suite, digests: dict[str, str]) -> None:
    """Installed files lie elsewhere on each machine, so files are compared by their last names.
    A command's interpreter may be another build."""
    theirs = {(PurePosixPath(path).name, digest) for path, digest in setup.digests.items()}
    ours = {(PurePosixPath(path).name, digest) for path, digest in digests.items()}
    unlike = {name for name, _ in theirs - ours} & {name for name, _ in ours - theirs}
    cases = {case.id: case_digest(case) for case in suite.cases}
    portable = ".py", *FIXTURE_SUFFIXES
    changed = [f"{name} changed" for name in sorted(unlike) if name.endswith(portable)]
    changed += [f"the case {what}" for what in differences(setup.cases, cases)]
    if changed:
        raise InputError(f"it loads something other than the client does: {changed[0]}")


def _work(pool: Pool, run: Run, relay: Connection) -> None:
    """Answer each of the client's orders with one report."""
    progress, outbox = Progress(), Outbox(run.folder)
    pool.begin(run, progress)
    while True:
        while not relay.poll(0 if pool.has_work() else _QUIET_SECONDS):
            pool.tend(_TICK_SECONDS if pool.has_work() else 0)
        orders: Orders = relay.recv()
        if orders.stopped:
            progress.stop(orders.stopped)
        pool.add(orders.jobs)
        if orders.last:
            pool.close()
        else:
            _tend_until_a_report_is_due(pool)
        report = outbox.collect()
        report.owed, report.busy, report.stopped = pool.owed(), pool.has_work(), progress.stopped
        relay.send(report)


def _tend_until_a_report_is_due(pool: Pool) -> None:
    had_work = pool.has_work()
    due = time.monotonic() + (_BATCH_SECONDS if had_work else _QUIET_SECONDS)
    while time.monotonic() < due and pool.has_work() == had_work:
        pool.tend(_TICK_SECONDS)


if __name__ == "__main__":
    share, threads, channel, lifeline = map(int, sys.argv[2:])
    for end in channel, lifeline:
        os.set_inheritable(end, False)
    die_with(lifeline, os.getpid())
    with suppress(EOFError, ConnectionError):  # the Dask worker has gone
        serve(Path(sys.argv[1]), share, threads, Connection(channel))
