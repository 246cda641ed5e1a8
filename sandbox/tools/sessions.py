"""The sessions that a function is given, each of which lasts for one call."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

import sqlmodel
from sqlalchemy.ext.asyncio import AsyncSession
from sqlalchemy.orm import Session

from sandbox.core.context import Context
from sandbox.core.tool import CallScope
from sandbox.tools.changed_in_place import require_saved, watched
from sandbox.tools.queries import note_queries
from sandbox.tools.results import as_json


def in_session(
    scope: CallScope, work: Callable[[Context], Any], kind: type[Session] = sqlmodel.Session
) -> Any:
    """Do the work with a new session, and commit what it has not, unless it raises."""
    db: Any = kind(scope.database.engine)
    note_queries(db)
    seen: list[Any] = []
    token = watched.set(seen)
    try:
        result = _committed(db, work(Context(db, scope.now, scope.ids, scope.fault)), scope)
        require_saved(seen, db)
        return result
    finally:
        watched.reset(token)
        db.close()
        db.bind = scope.database.closed_engine


async def in_async_session(
    scope: CallScope, work: Callable[[AsyncSession], Awaitable[Any]], kind: type[AsyncSession]
) -> Any:
    # As SQLAlchemy advises, since an expired attribute cannot be loaded without an `await`.
    db = kind(scope.database.async_engine, expire_on_commit=False)
    note_queries(db.sync_session)
    try:
        result = await work(db)
        await db.commit()  # first, since a task may be waiting for this session's lock
        await _other_tasks()
        return await db.run_sync(_committed, result, scope)
    finally:
        await db.close()
        db.sync_session.bind = scope.database.closed_engine


def wait_for(work: Coroutine[Any, Any, Any]) -> Any:
    """Run it on a new event loop, so that one trial's blocked tool holds up no other."""

    async def whole() -> Any:
        try:
            return await work
        finally:
            await _other_tasks()

    def run() -> Any:
        with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
            return runner.run(whole())

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # an async agent is calling, and a thread can run only one loop
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(copy_context().run, run).result()
    return run()


async def _other_tasks() -> None:
    """What a task that the tool started writes is part of the call."""
    while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        await asyncio.wait(tasks)


def _committed(db: Session, result: Any, scope: CallScope) -> Any:
    scope.database.on_commit = None  # the call's answer is about to say it all
    db.expire_on_commit = False  # so the result need not be read again
    db.commit()
    return as_json(result)
