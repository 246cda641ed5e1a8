"""Sharing the trials in flight among workers that come and go."""

import asyncio
import logging
import time
from collections import Counter
from typing import Any

from sandbox.errors import InputError
from sandbox.runner.cluster.intake import Intake
from sandbox.runner.cluster.seat import Lost, Seat

_TICK_SECONDS = 0.02
_ROLL_CALL_SECONDS = 0.5
_LAST_REPORT_SECONDS = 3.0
_MOST_FRUITLESS_LOSSES = 3  # for each worker

log = logging.getLogger(__name__)


class Seating:
    """Lives on the Dask client's event loop, where Ctrl-C cannot interrupt a write."""

    def __init__(self, client: Any, setup: bytes, concurrency: int, patience: float) -> None:
        self._client = client
        self._setup = setup
        self._concurrency = concurrency
        self._patience = patience
        self._seats: dict[Seat, asyncio.Task[None]] = {}
        self._workers: list[str] = []
        self._unfit: dict[str, str] = {}  # why each such worker cannot be used
        self._fruitless: Counter[str] = Counter()
        self._intake: Intake | None = None
        self._closing = False
        self._called = 0.0
        self._staffed = time.monotonic()  # when there last was a worker to use

    async def start(self) -> None:
        """Wait until every worker has loaded the agent. Raises InputError."""
        while not (self._closing or (self._seats and all(seat.ready for seat in self._seats))):
            trouble = await self._tend()
            if trouble := next(iter(self._unfit.values()), trouble):
                raise InputError(trouble)

    async def execute(self, intake: Intake) -> None:
        self._intake = intake
        while not self._closing and (
            any(seat.busy for seat in self._seats) or (intake.queue and not intake.progress.stopped)
        ):
            if trouble := await self._tend():
                intake.progress.stop(trouble)
                return

    async def close(self) -> None:
        """Fetch what has finished, and end every host."""
        self._closing = True
        if working := [task for seat, task in self._seats.items() if seat.ready]:
            await asyncio.wait(working, timeout=_LAST_REPORT_SECONDS)
        for task in self._seats.values():
            task.cancel()
        await asyncio.gather(*self._seats.values(), return_exceptions=True)
        await asyncio.gather(*(seat.close() for seat in self._seats))
        if self._intake:
            self._intake.close()

    async def _tend(self) -> str | None:
        """Returns why the run cannot go on, if it cannot."""
        for seat, task in list(self._seats.items()):
            if task.done():
                del self._seats[seat]
                if task.cancelled():  # whoever did it, its jobs must not vanish
                    self._lose(seat, Lost("its connection closed"))
                else:
                    task.result()
        if time.monotonic() - self._called > _ROLL_CALL_SECONDS:
            try:
                async with asyncio.timeout(self._patience):
                    self._workers = sorted(await self._client.nthreads())
            except Exception:  # a client that has closed itself raises all sorts
                return "the Dask scheduler stopped answering"
            self._called = time.monotonic()
            for seat, task in self._seats.items():
                if seat.address not in self._workers and task.cancel():
                    self._lose(seat, Lost("it left the cluster"))
        if usable := [address for address in self._workers if address not in self._unfit]:
            self._staffed = time.monotonic()
            self._arrange(usable)
        elif time.monotonic() - self._staffed > self._patience:
            return f"the Dask cluster has had no worker to use for {self._patience:g} seconds"
        await asyncio.sleep(_TICK_SECONDS)
        return None

    def _arrange(self, workers: list[str]) -> None:
        """Shares always add up to the concurrency at most, so one is split only once it is free."""
        if self._closing or (self._intake and self._intake.progress.stopped):
            return
        load = dict.fromkeys(workers, 0)
        seated = [seat for seat in self._seats if seat.address in load]
        for seat in seated:
            load[seat.address] += seat.share
        idle = [address for address in workers if not load[address]]
        if free := self._concurrency - sum(seat.share for seat in self._seats):
            chosen = idle[:free] or [min(workers, key=load.__getitem__)]
            for index, address in enumerate(chosen):
                share = len(range(index, free, len(chosen)))
                seat = Seat(self._client, address, share, self._patience)
                self._seats[seat] = asyncio.create_task(self._occupy(seat))
        elif idle and seated and not any(seat.leaving for seat in self._seats):
            fullest = max(reversed(seated), key=lambda seat: load[seat.address])
            fullest.leaving = load[fullest.address] > 1

    async def _occupy(self, seat: Seat) -> None:
        try:
            await seat.open(self._setup)
            last = False
            while not last and (seat.busy or not seat.leaving):
                last = self._closing
                await seat.work(self._intake, len(self._seats), last)
        except InputError as error:
            self._set_aside(seat.address, str(error))
        except Lost as lost:
            self._lose(seat, lost)
        await seat.close()

    def _lose(self, seat: Seat, lost: Lost) -> None:
        if self._closing or seat.lost:
            return
        seat.lost, seat.ready = True, False
        self._called = 0.0  # so that its share does not go back to a worker that has left
        if self._intake:
            log.warning("Lost the Dask worker %s: %r", seat.address, str(lost))
            why = f"the Dask worker {seat.address} was lost ({lost})"
            self._intake.recall(seat.account, why, lost.crashed)
        strikes = self._fruitless[seat.address] = (
            0 if seat.fruitful else self._fruitless[seat.address] + 1
        )
        if strikes >= _MOST_FRUITLESS_LOSSES:
            self._set_aside(seat.address, str(lost))

    def _set_aside(self, address: str, why: str) -> None:
        self._unfit[address] = f"the Dask worker {address} cannot run this suite: {why}"
        if self._intake:
            log.warning("Not using the Dask worker %s: %r", address, why)
