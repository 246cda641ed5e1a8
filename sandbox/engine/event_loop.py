"""The one event loop that all async agents of a process share, as their clients expect."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

from sandbox.processes import once_a_process

_owner: ContextVar[object] = ContextVar("owner", default=None)


class SharedLoop:
    """Runs in a thread of its own, and knows on whose behalf each of its tasks runs."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_task_factory(self._new_task)
        self._owners: WeakKeyDictionary[asyncio.Task[Any], object] = WeakKeyDictionary()
        self.thread = threading.Thread(target=self._serve, name="sandbox-loop", daemon=True)
        self.thread.start()

    def submit(self, work: Coroutine[Any, Any, Any], owner: object) -> Future[Any]:
        token = _owner.set(owner)
        try:
            return asyncio.run_coroutine_threadsafe(work, self._loop)
        finally:
            _owner.reset(token)

    def holder(self) -> object:
        """The owner of the task that has the loop at this moment."""
        task = asyncio.current_task(self._loop)
        return task and self._owners.get(task)

    def _new_task(self, loop: Any, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._owners[task] = _owner.get()
        return task

    def _serve(self) -> None:
        while True:
            with suppress(BaseException):  # sys.exit in one trial's task must not end the others
                self._loop.run_forever()


shared_loop = once_a_process(SharedLoop)
