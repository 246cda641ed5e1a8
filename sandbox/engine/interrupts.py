"""Unwinding an agent that runs in another thread."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable
from inspect import unwrap
from traceback import walk_stack

from sandbox.engine.live_world import Stop

_PATIENCE_SECONDS = 1.0  # then the agent is left running, like one that ignores Stop
_START = unwrap(threading.Thread.start).__code__


def interrupt(current: Callable[[], threading.Thread | None]) -> None:
    """Raise Stop in the thread that has the agent, the next time that it runs Python code."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.0001)  # with the GIL newly taken, no other thread runs during the lines below
        if not ((thread := current()) and thread.ident):
            return
        if not _is_starting_a_thread(thread.ident):
            ident = ctypes.c_ulong(thread.ident)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ident, ctypes.py_object(Stop))
            return


def _is_starting_a_thread(ident: int) -> bool:
    """In Python 3.11 a new thread has its parent's id at first, so it would get the exception.
    The parent would then wait for it for ever, holding a lock that all thread pools need."""
    frame = sys._current_frames().get(ident)
    return bool(frame) and any(one.f_code is _START for one, _ in walk_stack(frame))
