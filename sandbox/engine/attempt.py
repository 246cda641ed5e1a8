"""An agent at work on one trial: calling it, stopping it, and saying whose fault a failure is."""

import inspect
import os
import threading
import weakref
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from sandbox.core.agent import Agent, Reply, Tools
from sandbox.core.background import BackgroundWork
from sandbox.core.records import Finding
from sandbox.core.trial import Trial
from sandbox.core.wording import sentence
from sandbox.engine import current_trial
from sandbox.engine.gateway import Gateway
from sandbox.engine.interrupts import interrupt
from sandbox.engine.live_world import Stop
from sandbox.engine.loop_work import add_own_tasks, follow_loops
from sandbox.engine.shortage import shortage_behind, shortage_now
from sandbox.errors import Crash, Outage, ToolError
from sandbox.files.code import crash_place, crash_report
from sandbox.models import endings

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from sandbox.engine.event_loop import SharedLoop

_TOOL_SECONDS = 10.0  # the least that one tool call may take, however short the timeout


class Attempt:
    """Runs one agent on one trial. Another thread may call `stop_if_overdue`."""

    def __init__(
        self, gateway: Gateway, agent: Agent, callers_loop: "AbstractEventLoop | None" = None
    ) -> None:
        """An async agent runs on `callers_loop`, or else on the loop that trials share."""
        self.gateway = gateway
        self._given: list[weakref.ref[Tools]] = []
        self.work = BackgroundWork(gateway)
        self._callers_loop = callers_loop
        self.loop: SharedLoop | None = None  # set once the agent turns out to be async
        self.excused_seconds = 0.0  # while another trial held that loop
        self._agent = agent
        self.thread: threading.Thread | None = None  # set while the agent is running
        self._future: Future[Any] | None = None
        self._starting = threading.Lock()  # a loop may run the agent before `_future` is set

    @property
    def tools(self) -> Callable[[], Tools | None]:
        """A weak reference to those of any visit, which does not keep this attempt alive."""
        given = self._given
        return lambda: next(filter(None, (held() for held in given)), None)

    def run(self, timeout: float | None = None) -> Trial:
        if timeout is None:
            return self.gateway.close(self.perform())
        try:
            done = in_a_thread(self.run)
        except RuntimeError as error:
            return self.gateway.close(self._blame(error))
        while True:
            try:
                return done.result(timeout=min(timeout, 0.05))
            except TimeoutError:
                if (trial := self.stop_if_overdue(timeout)) is not None:
                    return trial

    def perform(self) -> Reply | Finding:
        """Call the agent in this thread, and return its reply or what went wrong."""
        self.thread = threading.current_thread()
        try:
            try:
                return self._visits()
            finally:
                self.thread = self._future = None
                self._end_any_fork()
        except BaseException as error:
            in_main = threading.current_thread() is threading.main_thread()
            if in_main and isinstance(error, KeyboardInterrupt):
                raise
            return self._blame(error)

    def stop_if_overdue(self, timeout: float) -> Trial | None:
        """End the trial if its time is up. What the agent did until now is graded."""
        gateway = self.gateway
        if gateway.conversation and gateway.conversation.thinking:
            return None
        if gateway.call_seconds > (limit := max(timeout, _TOOL_SECONDS)):
            stuck = f"a tool or check did not return within {limit:g} s"
            return gateway.abandon(Finding.error("world", stuck))
        if gateway.call_seconds or gateway.agent_seconds - self.excused_seconds <= timeout:
            return None
        ending = Finding("agent", "timeout", f"The agent did not finish in {timeout:g} s.")
        if gateway.meter.awaiting_seconds > timeout / 2:  # which a stalled provider would also do
            silence = f"one request went unanswered for most of the trial's {timeout:g} s"
            ending = Finding.error("provider", silence)
        return self.stop(shortage_now() or ending)

    def stop(self, ending: Finding) -> Trial:
        """End the trial from another thread, and unwind the agent."""
        trial = self.gateway.close(ending)
        with self._starting:
            if (future := self._future) is None:
                interrupt(lambda: self.thread)
            elif future.cancel() and (loop := self.loop):
                interrupt(lambda: loop.thread if loop.holder() is self else None)
        return trial

    def _visits(self) -> Reply:
        reply = Reply()
        while (task := self.gateway.task) is not None:
            reply = self._visit(task)
            self._future = None
            self._end_any_fork()
            if not self.gateway.next_visit(reply):
                break
        return reply

    def _visit(self, task: str) -> Reply:
        follow_loops()
        tools = self.gateway.agent_tools()
        self._given.append(weakref.ref(tools))
        token = current_trial.enter(self.gateway, tools)
        try:
            with self.work.watching():
                result = self._agent(task, tools)
                return self._await(result) if inspect.isawaitable(result) else self._reply(result)
        finally:
            current_trial.leave(self.gateway, token)

    def _end_any_fork(self) -> None:
        if os.getpid() != self.gateway.process:  # a fork of the agent must not be graded
            os._exit(0)

    def _reply(self, result: Any) -> Reply:
        """Called as the agent returns, before any task that it left behind can run."""
        reply = _as_reply(result)
        if shortage := shortage_now():
            self.gateway.note(shortage)
        self.gateway.agent_returned(reply)
        return reply

    def _await(self, work: Awaitable[Any]) -> Reply:
        from asyncio import all_tasks, run_coroutine_threadsafe

        from sandbox.engine.event_loop import shared_loop

        async def guarded() -> Reply | BaseException:
            if self.gateway.task is None:  # it was stopped before the loop got to it
                if inspect.iscoroutine(work):
                    work.close()
                return Stop()
            earlier = weakref.WeakSet(all_tasks())
            try:
                reply = self._reply(await work)
            except BaseException as error:  # SystemExit too, which a task would pass to the loop
                return error
            add_own_tasks(self.work, all_tasks().difference(earlier), self.tools)
            return reply

        with self._starting:
            if self._callers_loop:
                self._future = run_coroutine_threadsafe(guarded(), self._callers_loop)
            else:
                loop = shared_loop()
                if threading.current_thread() is loop.thread:
                    raise Outage("inside an async agent, use arun and not run", owner="runner")
                self._future, self.loop = loop.submit(guarded(), self), loop
        try:
            result: Reply | BaseException = self._future.result()
        except CancelledError:
            raise Stop from None
        finally:
            self._future.cancel()
        if isinstance(result, BaseException):
            raise result
        return result

    def _blame(self, error: BaseException) -> Finding:
        while isinstance(error, BaseExceptionGroup):
            # One outage can end several tasks at once.
            _, others = error.split(lambda one: self._outage(one) is not None)
            if others and len(error.exceptions) > 1:
                break
            error = error.exceptions[0]
        if shortage := shortage_behind(error) or shortage_now():
            return shortage
        if outage := self._outage(error):
            return Finding.error(outage.owner, str(outage))
        if isinstance(error, Crash):
            return Finding("agent", "crash", sentence(f"the agent failed: {error}"))
        if isinstance(error, Stop) or (isinstance(error, ToolError) and error.code == "call_limit"):
            return Finding("agent", "max_calls", "The agent was stopped at its limit of calls.")
        report = crash_report(error)
        if isinstance(error, TypeError) and "await" in report:
            report += ". Tool calls are not awaited, even in an async agent."
        exception = type(error).__name__ + crash_place(error)
        return Finding(
            "agent", "crash", sentence(f"the agent raised {report}"), exception=exception
        )

    def _outage(self, error: BaseException) -> Outage | None:
        """One that the agent raised, or let escape from a provider's SDK."""
        if not isinstance(error, Outage | Crash) and (ending := endings.of_exception(error)):
            error = ending.as_error(first_request=not self.gateway.calls)
        return error if isinstance(error, Outage) else None


def in_a_thread(work: Callable[[], Trial]) -> Future[Trial]:
    """Not a pool's thread, which would keep the process alive for an agent that hangs."""

    def run() -> None:
        try:
            done.set_result(work())
        except BaseException as error:
            done.set_exception(error)

    done: Future[Trial] = Future()
    done.set_running_or_notify_cancel()
    threading.Thread(target=copy_context().run, args=[run], daemon=True).start()
    return done


def _as_reply(result: Any) -> Reply:
    reply = result if isinstance(result, Reply) else Reply("" if result is None else result)
    if inspect.isgenerator(reply.text) or inspect.isasyncgen(reply.text):
        raise TypeError("it returned a generator, where text or a Reply is expected")
    return Reply(str(reply.text), None if reply.success is None else bool(reply.success))
