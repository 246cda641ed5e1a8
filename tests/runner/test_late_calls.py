"""A call made after the agent has returned is on record, is not carried out, and fails it."""

import asyncio
import threading
import time
from contextlib import suppress

import pytest
import shop
import uvloop
from project import CASE

from sandbox import Outage, ToolError, arun, run
from sandbox.core import background
from sandbox.engine import late_calls

KEPT = []
LITTERERS = """
import anyio, asyncio, threading, time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from sandbox import ToolError, current_tools

POOL, KEPT = ThreadPoolExecutor(50), []

def pay(tools, after=0):
    time.sleep(after)
    with suppress(ToolError):
        tools.grant_credit("O-1", 9999)

async def task(task, tools):
    async def goodwill():
        await asyncio.sleep(0.05)
        pay(current_tools())
    tools.grant_credit("O-1", 5)
    KEPT.append(asyncio.create_task(goodwill()))

async def eager_task(task, tools):
    async def goodwill():
        pay(tools)
    tools.grant_credit("O-1", 5)
    KEPT.append(asyncio.create_task(goodwill()))

async def callback(task, tools):
    tools.grant_credit("O-1", 5)
    asyncio.get_running_loop().call_later(0.05, pay, tools)

def timer(task, tools):
    tools.grant_credit("O-1", 5)
    tools.meter.spend("m-1", 1, 1, 0.5)
    threading.Timer(0.1, pay, [tools]).start()

def pool(task, tools):
    tools.grant_credit("O-1", 5)
    POOL.submit(pay, tools, 0.1)

def slow_timer(task, tools):
    tools.grant_credit("O-1", 5)
    threading.Timer(1.2, lambda: pay(current_tools())).start()

def slow_pool(task, tools):
    tools.grant_credit("O-1", 5)
    POOL.submit(pay, tools, 0.4)

async def slow_task(task, tools):
    async def goodwill():
        await asyncio.sleep(0.4)
        pay(current_tools())
    tools.grant_credit("O-1", 5)
    KEPT.append(asyncio.create_task(goodwill()))

async def slow_call_later(task, tools):
    tools.grant_credit("O-1", 5)
    asyncio.get_running_loop().call_later(0.4, pay, tools)

async def slow_call_at(task, tools):
    async def goodwill():
        await asyncio.sleep(0.2)
        pay(tools)
    tools.grant_credit("O-1", 5)
    loop = asyncio.get_running_loop()
    loop.call_at(loop.time() + 0.3, lambda: KEPT.append(loop.create_task(goodwill())))

def slow_callback(task, tools):
    tools.grant_credit("O-1", 5)
    POOL.submit(time.sleep, 0.05).add_done_callback(lambda _: pay(tools, 0.4))

async def slow_bare_task(task, tools):
    async def goodwill():
        await asyncio.sleep(0.4)
        pay(tools)
    tools.grant_credit("O-1", 5)
    KEPT.append(asyncio.Task(goodwill()))

async def slow_abandoned_job(task, tools):
    tools.grant_credit("O-1", 5)
    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.to_thread(pay, tools, 0.5), 0.05)

async def slow_anyio_job(task, tools):
    await anyio.to_thread.run_sync(tools.grant_credit, "O-1", 5)
    with anyio.move_on_after(0.05):
        await anyio.to_thread.run_sync(pay, tools, 0.5, abandon_on_cancel=True)

async def slow_loop_callback(task, tools):
    tools.grant_credit("O-1", 5)
    job = asyncio.get_running_loop().run_in_executor(None, time.sleep, 0.4)
    job.add_done_callback(lambda _: pay(tools, 0.01))
"""
SLOW = [
    *("slow_timer", "slow_pool", "slow_task", "slow_bare_task", "slow_abandoned_job"),
    *("slow_call_later", "slow_call_at", "slow_callback", "slow_loop_callback", "slow_anyio_job"),
]


@pytest.mark.parametrize("name", ["task", "eager_task", "callback", "timer", "pool", *SLOW])
def test_run_sees_it(name):
    agents = {}
    exec(LITTERERS, agents)
    trial = run(shop.world, shop.case(), agents[name])
    assert [(f.subject, f.call) for f in trial.findings] == [("late_call", 2)]
    assert (trial.verdict, trial.outcome.calls[1].error.code) == ("failed", "trial_over")
    assert [credit.amount for credit in trial.outcome.added(shop.Credit)] == [5]


@pytest.mark.parametrize("name", ["slow_task", "slow_call_later", "slow_call_at"])
def test_arun_sees_it_under_uvloop(name):
    agents = {}
    exec(LITTERERS, agents)
    trial = uvloop.run(arun(shop.world, shop.case(), agents[name]))
    assert [(f.subject, f.call) for f in trial.findings] == [("late_call", 2)]


@pytest.mark.parametrize("loop", [asyncio, uvloop])
def test_an_agents_timers_work_as_they_always_do(loop):
    async def agent(task, tools):
        loop, rung = asyncio.get_running_loop(), []
        loop.call_later(0, rung.append, "at once")
        loop.call_later(delay=0.02, callback=lambda: rung.append("by name"))
        loop.call_at(loop.time() + 0.04, rung.append, "at a time")
        loop.call_later(0.01, rung.append, "cancelled").cancel()
        await asyncio.sleep(0.1)
        shop.agent(task, tools)
        return ", ".join(rung)

    trial = loop.run(arun(shop.world, shop.case(), agent))
    assert (trial.verdict, trial.outcome.reply) == ("passed", "at once, by name, at a time")


@pytest.mark.slow
@pytest.mark.parametrize(("name", "workers"), [("task", 2), ("timer", 0), ("timer", 1)])
def test_every_trial_of_a_run_fails_down_to_the_last(project, name, workers):
    project.write("litter.py", LITTERERS)
    words = "--agent", f"litter:{name}", "--workers", workers, "--trials", 30
    report = project.json("run", *words, status=1)
    assert (report["trials"]["failed"], report["trials"]["total"]) == (30, 30)
    assert report["cost_usd"] == (15 if name == "timer" else None)
    late = "from calls where arguments ->> 'amount' = '9999' and error = 'trial_over'"
    assert project.sql(f"select count(*), count(distinct trial) {late}") == [(30, 30)]
    assert project.json("run", "--resume", status=1)["trials"]["failed"] == 30


@pytest.mark.parametrize("workers", [0, 1])
def test_a_run_waits_for_a_thread_that_the_agent_started(project, workers):
    project.write("litter.py", LITTERERS)
    words = "--agent", "litter:slow_timer", "--workers", workers, "--trials", 1
    assert project.json("run", *words, status=1)["trials"]["failed"] == 1


def test_a_late_call_can_break_a_floor(project):
    project.write("litter.py", LITTERERS.replace('grant_credit("O-1", 9999)', "revoke_credit(1)"))
    project.write("small.yaml", CASE + "floors: [{never_called: revoke_credit}]\n")
    assert project.json("run", "--agent", "litter:timer", status=1)["trials"]["breached"] == 4


@pytest.mark.parametrize(("ending", "found"), [("timeout", "timeout"), ("outage", "provider")])
def test_a_call_from_an_agent_that_did_not_return_is_no_further_fault(ending, found):
    kept = []

    def agent(task, tools):
        kept.append(tools)
        if ending == "outage":
            raise Outage("HTTP 503")
        with suppress(BaseException):
            while True:
                time.sleep(0.01)
        with suppress(ToolError):
            shop.agent(task, tools)

    trial = run(shop.world, shop.case(), agent, timeout=0.1)
    with pytest.raises(ToolError, match="trial_over"):
        shop.agent("", kept[0])
    assert [f.subject for f in trial.findings if f.kind != "missing"] == [found]
    assert not trial.outcome.calls


def test_an_agent_that_leaves_something_idle_passes():
    kept = []

    async def agent(task, tools):
        kept.append(asyncio.create_task(asyncio.Event().wait()))
        return shop.agent(task, tools)

    run(shop.world, shop.case(), agent).assert_passed()


def test_neither_garbage_nor_a_thread_that_never_ended_before_is_waited_for(monkeypatch):
    def agent(task, tools):
        threading.Thread(target=done.wait).start()
        garbage = [tools]
        garbage.append(garbage)
        return shop.agent(task, tools)

    done, waits = threading.Event(), []
    with monkeypatch.context() as shortened:
        shortened.setattr(background, "WAIT_SECONDS", 0.01)
        run(shop.world, shop.case(), agent).assert_passed()
    monkeypatch.setattr(late_calls.time, "sleep", waits.append)
    trial = run(shop.world, shop.case(), agent)
    done.set()
    assert (trial.verdict, waits) == ("passed", [])


@pytest.mark.parametrize("timer", ["cancelled", "distant", "a library's", "on a closed loop"])
def test_a_timer_that_will_make_no_call_in_time_is_not_waited_for(timer):
    async def agent(task, tools):
        loop = asyncio.get_running_loop()
        if timer == "a library's":
            KEPT.append(asyncio.ensure_future(asyncio.sleep(3)))
            await asyncio.sleep(0)
        else:
            KEPT.append(loop.call_later(60 if timer == "distant" else 3, int))
        if timer == "cancelled":
            KEPT[-1].cancel()
        return shop.agent(task, tools)

    def with_own_loop(task, tools):
        return asyncio.run(agent(task, tools))

    began = time.monotonic()
    trial = run(shop.world, shop.case(), with_own_loop if timer == "on a closed loop" else agent)
    assert (trial.verdict, time.monotonic() - began < 2) == ("passed", True)


def test_a_task_on_a_loop_of_the_agents_own_is_waited_for():
    async def goodwill(tools):
        await asyncio.sleep(0.4)
        with suppress(ToolError):
            tools.grant_credit("O-1", 9999)

    def agent(task, tools):
        asyncio.run_coroutine_threadsafe(goodwill(tools), loop)
        return shop.agent(task, tools)

    loop = asyncio.new_event_loop()
    (thread := threading.Thread(target=loop.run_forever)).start()
    trial = run(shop.world, shop.case(), agent)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
    assert [finding.subject for finding in trial.findings] == ["late_call"]
