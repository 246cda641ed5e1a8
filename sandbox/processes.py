"""What the parts that start processes, or live in several, have in common."""

import gc
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from typing import TypeVar

T = TypeVar("T")

_FILES_A_TRIAL = 8  # a command's pipes, and the connections to its tools and its model
_OTHER_FILES = 64
_LOADED_OBJECTS = 1_000_000  # a suite and one provider's libraries make about half as many


def once_a_process(make: Callable[[], T]) -> Callable[[], T]:
    """A cache for something that has a thread, which does not survive a fork. It is made outside
    the context of the trial that first asks, or it would belong to that trial for good."""
    made: dict[int, T] = {}
    lock = threading.Lock()

    def shared() -> T:
        with lock:
            if os.getpid() not in made:
                made[os.getpid()] = Context().run(make)
            return made[os.getpid()]

    return shared


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """What the block loads stays in use, so no time goes to looking for garbage in it, now or
    later. Only a block that makes very many objects is still collected."""
    usual = gc.get_threshold()
    gc.set_threshold(_LOADED_OBJECTS)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)


def become_worker() -> None:
    """Lead a process group, so that this process and all that it starts can be ended together,
    and drop the parent's handling of Ctrl-C."""
    os.setsid()
    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, signal.SIG_DFL)


def room_for_trials(wanted: int) -> int:
    """How many trials one process can hold files open for, once its soft limit has been raised."""
    import resource  # which Windows lacks

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    needed = _OTHER_FILES + _FILES_A_TRIAL * wanted
    allowed = needed if hard == resource.RLIM_INFINITY else min(needed, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return max(1, (allowed - _OTHER_FILES) // _FILES_A_TRIAL)


def was_killed(status: int) -> bool:
    """Whether it ended as the system ends a process when memory runs out, or a scheduler does."""
    return -status in (signal.SIGKILL, signal.SIGTERM)


def how_it_ended(status: int) -> str:
    """An exit status in words. A negative one is a signal."""
    return f"exited with status {status}" if status >= 0 else f"died: {signal.strsignal(-status)}"


def inherited_environment() -> dict[str, str]:
    """For a user's program. The address of the server that holds every trial is not for it."""
    return {name: value for name, value in os.environ.items() if name != "SANDBOX_POSTGRES_URL"}


def free_port() -> int:
    """On 127.0.0.1, for a program that is about to be started."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
