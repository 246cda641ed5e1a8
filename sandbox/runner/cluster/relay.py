"""What runs inside a Dask worker: it keeps a host process, and passes messages both ways.

The client calls these with `Client.run`, outside Dask's task graph. So nobody's tasks can starve
them, Dask never runs one twice, and the scheduler needs nothing installed.
"""

import asyncio
import logging
import shutil
import signal
import subprocess
import sys
import tempfile
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

_WAIT_SECONDS = 0.5


class _Host:
    def __init__(self, setup: bytes, share: int, worker: Any) -> None:
        # Dask clears this folder even after a worker that was killed.
        self._folder = Path(tempfile.mkdtemp(prefix="sandbox-", dir=worker.local_directory))
        (self._folder / "setup").write_bytes(setup)
        self._connection, theirs = Pipe()
        lifeline, self._lifeline = Pipe(duplex=False)
        ends = theirs.fileno(), lifeline.fileno()
        arguments = self._folder.resolve(), share, worker.state.nthreads, *ends
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sandbox.runner.cluster.host", *map(str, arguments)],
            stdin=subprocess.DEVNULL,
            pass_fds=ends,
            start_new_session=True,
        )
        theirs.close()
        lifeline.close()
        self.lease: asyncio.TimerHandle | None = None

    def exchange(self, orders: bytes | None) -> bytes | str | None:
        try:
            if orders:
                self._connection.send_bytes(orders)
            return self._connection.recv_bytes() if self._connection.poll(_WAIT_SECONDS) else None
        except (EOFError, OSError):
            self._process.kill()
            if (status := self._process.wait()) == -signal.SIGTERM:  # as job schedulers do
                raise ConnectionError("it was shut down") from None
            return f"its supervising process ended with status {status}"

    def end(self) -> None:
        """The pool's processes, and all that they started, die with the host."""
        self._process.kill()
        self._process.wait()
        self._lifeline.close()
        shutil.rmtree(self._folder, ignore_errors=True)


async def open_host(name: str, setup: bytes, share: int, lease: float, dask_worker: Any) -> None:
    logging.getLogger("distributed.worker").addFilter(_is_not_routine)
    _hosts(dask_worker)[name] = await asyncio.to_thread(_Host, setup, share, dask_worker)
    _renew(name, lease, dask_worker)


async def call_host(
    name: str, orders: bytes | None, lease: float, dask_worker: Any
) -> bytes | str | None:
    """A report; None if it is not ready yet; or, as text, how the host crashed."""
    if (host := _hosts(dask_worker).get(name)) is None:
        raise ConnectionError("it had given up waiting for this client")
    _renew(name, lease + _WAIT_SECONDS, dask_worker)
    return await asyncio.to_thread(host.exchange, orders)


async def close_host(name: str, dask_worker: Any) -> None:
    if host := _hosts(dask_worker).pop(name, None):
        await asyncio.to_thread(host.end)


def _renew(name: str, seconds: float, worker: Any) -> None:
    """A host ends by itself once its client has been silent for this long."""
    host = _hosts(worker)[name]
    if host.lease:
        host.lease.cancel()
    loop = asyncio.get_running_loop()
    host.lease = loop.call_later(seconds, worker.loop.add_callback, close_host, name, worker)


def _hosts(worker: Any) -> dict[str, _Host]:
    hosts: dict[str, _Host] = vars(worker).setdefault("sandbox_hosts", {})
    return hosts


def _is_not_routine(record: logging.LogRecord) -> bool:
    """Dask logs each call, and there are many a second."""
    return record.args != (call_host.__name__,)
