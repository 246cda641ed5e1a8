"""What the parts that start processes, or live in several, have in common."""

import os
import signal
import threading
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def once_a_process(make: Callable[[], T]) -> Callable[[], T]:
    """A cache for something that has a thread, which does not survive a fork."""
    made: dict[int, T] = {}
    lock = threading.Lock()

    def shared() -> T:
        with lock:
            if os.getpid() not in made:
                made[os.getpid()] = make()
            return made[os.getpid()]

    return shared


def become_worker() -> None:
    """Lead a process group, so that this process and all that it starts can be ended together,
    and drop the parent's handling of Ctrl-C."""
    os.setsid()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)


def how_it_ended(status: int) -> str:
    """An exit status in words. A negative one is a signal."""
    return f"exited with status {status}" if status >= 0 else f"died: {signal.strsignal(-status)}"
