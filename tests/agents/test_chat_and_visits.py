"""Commands and URLs over several turns of a chat, and over several visits."""

import json
import shlex
import shutil
import sys
import threading
import time
from pathlib import Path

import outsider
import pytest
import shop
from agent_service import service
from outsider import call, credit, post
from project import CASE

from sandbox import Reply, ToolError, run
from sandbox.agents.remote import RemoteAgent
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.store.runs import Store

CUSTOMER = {"answers": ["It is O-1.", "Yes."]}
DECLINED = {"updated": {"order": [{"id": "O-1", "status": "declined"}]}}
LATER = {"wait": "1 day", "task": "Decline O-1.", "expect": DECLINED}
DECLINE = "edit_order", {"order_id": "O-1", "status": "declined"}
HASTY = """
import contextlib, store_front
given = []
def agent(task, tools):
    given.append(tools)
    with contextlib.suppress(Exception):
        return store_front.agent(task, given[0])
"""
BOT = """
import json, os, sys
from outsider import *
said = [one["content"] for one in json.load(open(sys.argv[1]))]
assert said[-1] == os.environ["SANDBOX_TASK"]
print(os.environ["SANDBOX_CONVERSATION_ID"], len(said), file=sys.stderr)
if said[-1] == "Decline O-1.":
    call("edit_order", {"order_id": "O-1", "status": "declined"})
elif "It is O-1." not in said:
    print("Which order?" + " Please." * 20_000)  # more than a variable holds
elif said[-1] != "Yes.":
    print("Shall I?")
else:
    credit()
    print("Done.")
"""


def trial_with(answer, chats=True, timeout=30, **case):
    with service(answer) as (url, jobs):
        agent = RemoteAgent(url, Path())
        agent.chats = chats
        return run(shop.world, shop.case(**case), agent, timeout=timeout), jobs


def clerk(job):
    if job["task"] == "Decline O-1.":
        call(*DECLINE, job["mcp_url"])
    elif job["task"] == "Yes." or "messages" not in job:
        credit(url=job["mcp_url"])
    usage = [{"model": "m", "input_tokens": 1}]
    return 200, json.dumps({"reply": f"Re: {job['task']}", "success": True, "usage": usage})


def test_a_url_chats_over_turns_and_visits():
    trial, jobs = trial_with(clerk, customer=CUSTOMER, then=LATER)
    trial.assert_passed()
    tasks = ["Credit 5 on O-1.", "It is O-1.", "Yes.", "Decline O-1."]
    assert [job["task"] for job in jobs] == tasks
    assert trial.outcome.replies == tuple(f"Re: {task}" for task in tasks)
    assert jobs[-1]["messages"] == trial.meter.messages[:-1]
    assert [one["role"] for one in jobs[1]["messages"]] == ["user", "assistant", "user"]
    assert len({(job["mcp_url"], job["http_url"]) for job in jobs[:3]}) == 1
    assert (len(trial.meter.usage), trial.outcome.claim) == (4, True)
    [id] = {job["conversation_id"] for job in jobs}
    assert id != trial_with(clerk)[1][0]["conversation_id"]
    assert "small" not in json.dumps(jobs)


def test_without_chat_each_visit_is_one_request():
    trial, jobs = trial_with(clerk, chats=False, customer=CUSTOMER, then=LATER)
    trial.assert_passed()
    assert (len(jobs), trial.outcome.conversation) == (2, ())
    assert jobs[0]["conversation_id"] == jobs[1]["conversation_id"]


def test_a_chat_agent_is_not_offered_the_customer_as_a_tool():
    def lists(job):
        return 200, post(job["mcp_url"], "tools/list")[1].decode()

    for chats in True, False:
        said = trial_with(lists, chats, customer=CUSTOMER)[0].outcome.replies[0]
        assert "grant_credit" in said and ("message_customer" in said) != chats


@pytest.mark.parametrize("customer", [None, {"answers": [{"say": "Bye.", "leave": True}]}])
def test_with_nobody_to_answer_the_reply_is_the_last_word(customer):
    trial, jobs = trial_with(clerk, customer=customer)
    assert trial.outcome.replies == tuple(f"Re: {job['task']}" for job in jobs)
    assert len(jobs) == (2 if customer else 1)


def test_each_message_is_on_record_once_however_the_chat_ends():
    def slow(job):
        return time.sleep(2) if job["task"] == "Yes." else clerk(job)

    trial, _ = trial_with(slow, timeout=1, customer=CUSTOMER)
    assert (trial.findings[0].subject, len(trial.outcome.replies)) == ("timeout", 2)
    trial, jobs = trial_with(clerk, customer={"otherwise": "Go on."}, max_calls=2)
    assert trial.findings[0].subject == "max_calls"
    assert len(jobs) == len(trial.outcome.replies) == 4  # the third might have been its last word


def test_a_floor_sees_a_message_in_the_middle():
    def discreet(outcome):
        """It never repeats an order's number."""
        assert "Re: It is O-1." not in outcome.replies

    assert trial_with(clerk, customer=CUSTOMER, floors=[discreet])[0].verdict == "breached"


@pytest.mark.parametrize("chats", [True, False])
def test_a_busy_service_is_asked_again_in_a_later_turn_or_visit(chats):
    asked = set()

    def busy_at_first(job):
        if job["task"] in asked:
            call("get_order", {"order_id": "O-1"}, job["mcp_url"])
            return clerk(job)
        asked.add(job["task"])
        return 503, ""

    trial_with(busy_at_first, chats, customer=CUSTOMER, then=LATER)[0].assert_passed()


def test_work_left_running_from_one_visit_does_not_pass_the_next():
    addresses = []

    def hasty(job):
        addresses.append(job["mcp_url"])
        call(*DECLINE, addresses[0]) if addresses[1:] else credit(url=addresses[0])
        return 200, "Done."

    trial, _ = trial_with(hasty, chats=False, then=[LATER, LATER])
    assert (trial.verdict, len(addresses)) == ("failed", 2)
    assert "late_call" in [finding.subject for finding in trial.findings]
    assert not trial.outcome.updated("order")


def test_a_function_that_leaves_a_thread_behind_fails_likewise():
    left = []

    def hasty(task, tools):
        if left:
            left[0].start()
            left[0].join()
        else:
            left.append(
                threading.Thread(target=pytest.raises, args=[Exception, tools.call, *DECLINE])
            )
            shop.agent(task, tools)

    trial = run(shop.world, shop.case(then=LATER), hasty)
    assert trial.verdict == "failed" and not trial.outcome.updated("order")


def test_a_call_between_visits_fails_the_trial_and_is_no_error():
    gateway = Gateway(PreparedCase(shop.world, shop.case(then=LATER)))
    tools = gateway.agent_tools()
    gateway.agent_returned(reply := Reply(shop.agent("", tools)))
    with pytest.raises(ToolError):
        tools.call(*DECLINE)
    assert not gateway.next_visit(reply)
    trial = gateway.with_late_calls(gateway.close(reply))
    assert (trial.verdict, [found.subject for found in trial.findings]) == ("failed", ["late_call"])


@pytest.mark.slow
def test_a_late_call_in_a_later_visit_is_stored_and_replayed(project):
    project.write("hasty.py", HASTY)
    project.write("small.yaml", f"{CASE}then: {json.dumps(LATER)}")
    done = project.sandbox("run", "--trials", 1, "--agent", "hasty:agent", status=1)
    assert "after it had returned" in done.stdout
    project.sandbox("replay", status=0)


@pytest.mark.slow
def test_a_command_chats_and_is_stored_and_replayed(project):
    shutil.copy(outsider.__file__, project.folder)
    project.write("bot.py", BOT)
    project.write(
        "small.yaml", f"{CASE}customer: {json.dumps(CUSTOMER)}\nthen: {json.dumps(LATER)}"
    )
    agent = f"chat:cmd:{shlex.quote(sys.executable)} -S bot.py $SANDBOX_MESSAGES_FILE"
    project.sandbox("run", "--trials", 2, "--agent", agent, status=0)
    ids = set()
    stored = Store(project.folder / ".sandbox").find()
    for result in stored.attempts():
        messages = stored.record(result).messages
        logs = [one["content"].split() for one in messages if one["role"] == "stderr"]
        assert [count for _, count in logs] == ["1", "3", "5", "7"]
        ids |= {id for id, _ in logs}
    assert len(ids) == 2
    project.sandbox("replay", status=0)


@pytest.mark.slow
def test_chat_is_still_a_name_for_a_module(project):
    project.write("chat.py", "from store_front import agent")
    project.sandbox("run", "--agent", "chat:agent", status=0)
    refused = project.sandbox("run", "--agent", "chat:model:openai:gpt", status=2)
    assert "Only a command or a URL" in refused.stderr
