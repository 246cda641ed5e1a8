"""Keeping a sub-agent in its trial when a tool runs it in another thread.

A job in a thread pool is given its caller's context, as by `asyncio.to_thread`. A plain thread may
serve many trials, so nothing says whose its requests are.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sandbox.core.background import jobs_get_context
from sandbox.engine.current_trial import is_in_a_trial
from sandbox.models.traffic import on_unheard_request


@contextmanager
def following_threads(on_stray_request: Callable[[], None]) -> Iterator[None]:
    """`on_stray_request` is called when a thread that belongs to no trial asks a model."""

    def unheard() -> None:
        if not is_in_a_trial():  # as a world's tool is, or another kind of agent
            on_stray_request()

    token = jobs_get_context.set(True)
    on_unheard_request.add(unheard)
    try:
        yield
    finally:
        on_unheard_request.discard(unheard)
        jobs_get_context.reset(token)
