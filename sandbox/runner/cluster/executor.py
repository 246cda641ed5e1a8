"""The executor behind `--dask`."""

import asyncio
import logging
import pickle
import re
from collections.abc import Coroutine
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from sandbox.errors import InputError
from sandbox.runner.cluster.bundle import pack
from sandbox.runner.cluster.intake import Intake
from sandbox.runner.cluster.messages import Setup
from sandbox.runner.cluster.seating import Seating
from sandbox.runner.jobs import Job, Plan, Progress
from sandbox.runner.pool import Pool
from sandbox.store.runs import Run
from sandbox.suite.digests import case_digest

_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:.]+\]):(?P<port>\d{1,5})")


class DaskExecutor:
    def __init__(self, plan: Plan, address: str, concurrency: int) -> None:
        self._address = address.strip().removesuffix("/")
        if not (found := _ADDRESS.fullmatch(self._address)) or int(found["port"]) > 65535:
            raise InputError(f"--dask takes a scheduler's tcp://HOST:PORT, not {address!r}")
        if find_spec("distributed") is None:
            raise InputError("--dask needs an extra: pip install 'northwind-sandbox[dask]'")
        self._plan = plan
        self._concurrency = concurrency
        self._cleanup = ExitStack()

    def start(self) -> dict[str, str]:
        # Loading the agent here shows which files it needs, and gives the very digests that a
        # local run would, so that either kind of run can resume the other.
        plan, suite = self._plan, self._plan.suite
        with closing(Pool(plan, 1, 1)) as pool:
            digests = pool.start()
        cases = {case.id: case_digest(case) for case in suite.cases}
        path = suite.folder.resolve() / suite.file.path.name
        setup = Setup(
            pack(plan, digests), path, suite.seed, plan.agent, plan.timeout, digests, cases
        )
        patience = self._connect()
        self._seating = Seating(self._client, pickle.dumps(setup), self._concurrency, patience)
        self._cleanup.callback(lambda: self._wait_for(self._seating.close()))
        self._wait_for(self._seating.start())
        return digests

    def execute(self, run: Run, jobs: list[Job], progress: Progress) -> None:
        self._wait_for(self._seating.execute(Intake(run, jobs, progress)))

    def close(self) -> None:
        self._cleanup.close()

    def _connect(self) -> float:
        """Returns how many seconds Dask is set to wait for an answer."""
        dask, distributed = import_module("dask"), import_module("distributed")
        patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        for handler in logging.getLogger("distributed").handlers:
            self._cleanup.callback(handler.setLevel, handler.level)
            handler.setLevel(logging.CRITICAL)  # it prints tracebacks for what is handled here
        try:
            self._client = distributed.Client(self._address, set_as_default=False)
        except Exception as error:
            why = f": {error}" if str(error) else ""
            raise InputError(f"cannot reach a Dask scheduler at {self._address}{why}") from None
        self._cleanup.callback(self._disconnect)
        self._loop = self._client.loop.asyncio_loop
        return float(patience)

    def _disconnect(self) -> None:
        with suppress(OSError):  # the scheduler has gone
            self._client.close(timeout=3)

    def _wait_for(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()
