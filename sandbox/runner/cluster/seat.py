"""The client's handle on one host."""

import asyncio
import pickle
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any
from uuid import uuid4

from sandbox.errors import InputError
from sandbox.runner.cluster import relay
from sandbox.runner.cluster.intake import Account, Intake
from sandbox.runner.cluster.messages import Orders, Report
from sandbox.runner.jobs import MUST_MATCH, QUICK_SECONDS

_START_SECONDS = 330.0  # a little more than a pool allows an agent to load
_CLOSE_SECONDS = 3.0


class Lost(Exception):
    """The host will not be heard from again."""

    def __init__(self, why: str, crashed: bool = False) -> None:
        super().__init__(why)
        self.crashed = crashed


class Seat:
    """A share of the trials in flight, on one Dask worker."""

    def __init__(self, client: Any, address: str, share: int, patience: float) -> None:
        self.address = address
        self.share = share
        self.account = Account()
        self.ready = False
        self.busy = False
        self.fruitful = False
        self.lost = False
        self.leaving = False  # it takes no more jobs, and closes when it has done those in hand
        self._client = client
        self._name = uuid4().hex
        self._patience = patience
        self._lease = max(patience / 3, 2.0)  # a host ends before its trials are handed out again
        self._opened = False
        self._quick = 0.0  # quick trials in a recent report

    async def open(self, setup: bytes) -> None:
        """Raises InputError if this worker cannot run the suite."""
        for package in MUST_MATCH:
            try:
                theirs = await self._call(version, package)
            except PackageNotFoundError:
                theirs = None
            if theirs != version(package):
                has = f"it has {package} {theirs}" if theirs else f"it lacks {package}"
                raise InputError(f"{has}. Install {package}=={version(package)} there.")
        self._opened = True
        arguments = self._name, setup, self.share, self._lease
        await self._call(relay.open_host, *arguments, seconds=_START_SECONDS)
        if refusal := (await self._exchange(None, _START_SECONDS)).stopped:
            raise InputError(refusal)
        self.ready = True

    async def work(self, intake: Intake | None, seats: int, last: bool) -> None:
        """Hand out jobs and take in a report. Before the run begins, only keep the host alive."""
        if intake is None:
            await self._exchange(Orders(), self._patience)
            return
        # Quick trials must not wait for the network; slow ones must not be hoarded.
        spare = min(int(3 * self._quick), len(intake.queue) // seats)
        wanted = 0 if self.leaving or last else self.share + spare - len(self.account.owed)
        orders = Orders(intake.hand_out(self.account, wanted), intake.progress.stopped, last)
        self.busy |= bool(orders.jobs)
        report = await self._exchange(orders, self._patience)
        intake.take(self.account, report)
        self.busy = report.busy
        self.fruitful |= bool(report.results)
        quick = sum(result.seconds < QUICK_SECONDS for result, _ in report.results)
        self._quick = max(quick, self._quick * 0.8)
        if report.stopped:
            intake.progress.stop(f"on the Dask worker {self.address}, {report.stopped}")

    async def close(self) -> None:
        if self._opened:
            with suppress(Lost):  # then its lease runs out
                await self._call(relay.close_host, self._name, seconds=_CLOSE_SECONDS)
            self._opened = False

    async def _exchange(self, orders: Orders | None, seconds: float) -> Report:
        deadline = time.monotonic() + seconds
        message = pickle.dumps(orders) if orders else None
        while (
            reply := await self._call(relay.call_host, self._name, message, self._lease)
        ) is None:
            message = None
            if time.monotonic() > deadline:
                raise Lost("its supervising process stopped responding", crashed=True)
        if isinstance(reply, str):
            raise Lost(reply, crashed=True)
        try:
            report: Report = pickle.loads(reply)
        except (AttributeError, ImportError, TypeError) as error:
            raise Lost(f"it runs another build of northwind-sandbox ({error})") from None
        return report

    async def _call(self, function: Callable[..., Any], *arguments: Any, seconds: float = 0) -> Any:
        try:
            async with asyncio.timeout(seconds or self._patience):
                replies = await self._client.run(function, *arguments, workers=[self.address])
        except PackageNotFoundError:
            raise
        except TimeoutError:
            raise Lost("it did not answer") from None
        except Exception as error:  # Dask passes on whatever was raised along the way
            closed = type(error).__name__ == "CommClosedError"
            raise Lost("its connection closed" if closed else str(error)[:500]) from None
        return replies[self.address]
