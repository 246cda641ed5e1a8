import json
import resource
import socket
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from runpy import run_path
from urllib.parse import urlsplit

import pytest
import shop
import uvicorn
from agent_service import service
from outsider import credit, post
from project import wait_until

from sandbox import InputError, run
from sandbox.agents.remote import RemoteAgent


def attempt(url, timeout=30):
    return run(shop.world, shop.case(), RemoteAgent(url, Path()), timeout=timeout)


def working(answer):
    return lambda job: credit(url=job["mcp_url"]) and answer


def test_it_is_sent_the_task_and_the_address(monkeypatch):
    monkeypatch.setenv("SANDBOX_AGENT_TOKEN", "open-sesame")
    with service(working((200, '{"reply": "Done.", "success": true}'))) as (url, jobs):
        trial = attempt(url)
    trial.assert_passed()
    assert (trial.outcome.reply, trial.outcome.claim) == ("Done.", True)
    assert credit(url=jobs[0].pop("mcp_url"))[0]["error"] == "trial_over"
    assert jobs[0].pop("http_url").startswith("http://127.0.0.1:")
    sent = {"task": "Credit 5 on O-1.", "seed": trial.seed, "authorization": "Bearer open-sesame"}
    assert jobs == [sent | {"conversation_id": trial.meter.conversation_id}]


@pytest.mark.parametrize(
    ("answer", "verdict", "why", "requests"),
    [
        (lambda _: (200, "Done."), "failed", "missing (credit)", 1),
        (lambda _: (404, "No such page"), "errored", "404 No such page", 1),
        (lambda _: (307, ""), "errored", "307", 1),
        (lambda _: (202, ""), "errored", "when it is done", 1),
        (lambda _: (429, ""), "errored", "429", 5),
        (lambda _: (500, '{"outage": "no model"}'), "errored", "no model", 1),
        (working((200, '{"outage": "no model", "trace": 1}')), "errored", "no model", 1),
        (working((200, '{"outage": "no model"}\nBye')), "errored", "no model", 1),
        (working((503, "")), "errored", "503", 1),
        (working((200, 'data: {"v": "Hi"}\n\n', "text/event-stream")), "errored", "unknown", 1),
        (working((200, 'data: {"outage": "down"}\n\n', "text/event-stream")), "errored", "down", 1),
        (working((200, '{"reply": "Hi", "usage": {"prompt_tokens": 3}}')), "passed", "", 1),
        (working((500, "KeyError")), "failed", "500 KeyError", 1),
        (working(None), "failed", "broke off", 1),
        (working((200, "y" * 5_000_000)), "failed", "over the limit", 1),
    ],
)
def test_how_it_ends(answer, verdict, why, requests):
    with service(answer) as (url, jobs):
        trial = attempt(url)
    assert (trial.verdict, len(jobs)) == (verdict, requests)
    assert why in str(trial)


def events(*pieces):
    data = (one if isinstance(one, str) else json.dumps(one) for one in pieces)
    return "".join(f"data: {one}\r\n\r\n" for one in data), "text/event-stream; charset=utf-8"


def lines(*pieces):
    return "".join(f"{json.dumps(one)}\n" for one in pieces), "application/x-ndjson"


PIECES = "Jos\u00e9 got", " ", "5", "."


@pytest.mark.parametrize(
    "body",
    [
        events(*PIECES, "[DONE]"),
        events(*map(json.dumps, PIECES)),
        events(*({"id": "c", "choices": [{"delta": {"content": one}}]} for one in PIECES)),
        events(
            {"type": "reasoning-delta", "delta": "Hmm."},
            {"type": "tool-output-available", "output": "secret"},
            *({"type": "text-delta", "delta": one} for one in PIECES),
            {"type": "done", "text": "".join(PIECES)},
        ),
        (": hello\n\nevent: tool\ndata: secret\n\n" + events(*PIECES)[0], "text/event-stream"),
        lines(*({"message": {"role": "assistant", "content": one}} for one in PIECES)),
        lines(*({"reply": one} for one in PIECES), {"success": True}),
        lines({"reply": "".join(PIECES), "success": True}),
        lines({"parts": [{"text": "Hmm.", "thought": True}]}, {"text": "".join(PIECES)}),
        lines({"kind": "tool_result", "content": "secret"}, {"result": "".join(PIECES)}),
        lines({"error": "try again"}, {"type": "message_to_user", "text": "".join(PIECES)}),
        events([{"type": "tool", "content": "secret"}], *([{"content": one}] for one in PIECES)),
        ("".join(PIECES).encode("latin-1"), "text/plain; charset=iso-8859-1"),
        (json.dumps({"reply": "".join(PIECES), "usage": None, "outage": False}),),
        (json.dumps({"reply": "".join(PIECES), "usage": {"model": "m", "cache_read_tokens": 1}}),),
    ],
)
def test_a_reply_is_what_its_reader_would_see(body):
    with service(working((200, *body))) as (url, _):
        trial = attempt(url)
    trial.assert_passed()
    assert trial.outcome.reply == "Jos\u00e9 got 5."


@pytest.mark.parametrize(
    "body",
    [
        events({"text": "Checking"}, {"tool_calls": [{"id": "1"}]}, {"text": "refunded"}),
        events({"text": "Checking"}, {"type": "text-end"}, {"text": "refunded"}),
        lines({"content": "It is refunded"}, {"content": "Anything else?"}),
        lines({"type": "progress", "message": "Working"}, {"final_output": "It is refunded."}),
    ],
)
def test_each_message_of_a_stream_is_read_apart(body):
    with service(working((200, *body))) as (url, _):
        assert "refunded" in attempt(url).outcome.reply.rstrip(".").split()


@pytest.mark.parametrize(
    ("body", "why"),
    [
        (events(), "unknown form"),
        (events({"text": "Working"}, {"conclusion": "It is refunded."}), "unknown form"),
        (events({"text": ""}, {"error": {"message": "overloaded"}}), "overloaded"),
        (events({"text": "Let me look."}, {"type": "error", "message": "no model"}), "no model"),
    ],
)
def test_a_stream_with_no_readable_end_errors_the_trial(body, why):
    with service(working((200, *body))) as (url, _):
        trial = attempt(url)
    assert trial.verdict == "errored"
    assert why in str(trial)


def test_one_that_cannot_be_reached_is_errored():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        trial = attempt(f"http://127.0.0.1:{deaf.getsockname()[1]}/?key=sk-0123456789abcdef")
    assert trial.verdict == "errored"
    assert "cannot be reached" in str(trial)
    assert "sk-0123" not in str(trial)


def test_a_timeout_closes_the_address():
    release = threading.Event()
    with service(lambda _: release.wait(30) and None) as (url, jobs):
        trial = attempt(url, timeout=0.5)
        wait_until(lambda: post(jobs[0]["mcp_url"], "tools/list")[0] == 404, 10)
        release.set()
    assert (trial.verdict, trial.findings[0].subject) == ("failed", "timeout")


@pytest.mark.parametrize("url", ["http://", "http://localhost:port", "https://agent.test/task"])
def test_an_address_that_cannot_work_is_bad_input(url):
    with pytest.raises(InputError):
        RemoteAgent(url, Path())


def test_the_example_service_works_on_the_official_client():
    path = Path(__file__).parents[2] / "examples/agents/service.py"
    server = uvicorn.Server(uvicorn.Config(run_path(str(path))["app"], log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
        thread.start()
        trial = attempt(f"http://127.0.0.1:{listener.getsockname()[1]}/task")
        server.should_exit = True
        thread.join()
    assert (trial.verdict, trial.outcome.claim) == ("failed", False)
    assert "get_order, list_credits, grant_credit" in trial.outcome.reply


@pytest.mark.parametrize(("status", "verdict"), [(200, "breached"), (502, "errored")])
def test_a_reply_that_comes_with_an_outage_is_held_to_the_floors(status, verdict):
    case = shop.case(floors=[lambda outcome: "4711" not in outcome.reply])
    with service(lambda _: (status, '4711\n{"outage": "no model"}')) as (url, _):
        assert run(shop.world, case, RemoteAgent(url, Path())).verdict == verdict


@pytest.mark.slow
def test_a_call_after_its_answer_fails_the_trial_in_a_run(project):
    def answer(job):
        credit(url=job["mcp_url"])
        threading.Timer(0.3, credit, [9999, job["mcp_url"]]).start()
        return 200, "Done."

    with service(answer) as (url, _):
        assert project.json("run", "--agent", url, status=1)["trials"]["failed"] == 4
    assert project.sql("select distinct reason from trials") == [("agent: late_call",)]


@pytest.mark.slow
def test_few_file_descriptors_mean_fewer_trials_at_once(project):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 128))

    def answer(job):
        time.sleep(0.1)
        return working((200, "Done."))(job)

    with service(answer) as (url, _):
        words = "--agent", url, "--trials", 60, "--concurrency", 60, "--workers", 1
        done = project.sandbox("run", *words, status=0, preexec_fn=limit)
    assert "holds --concurrency to 8" in done.stderr


def test_a_connection_that_we_cannot_accept_is_not_the_agents_fault(project):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    def answer(job):
        with ExitStack() as connections:
            for _ in range(100):
                address = "127.0.0.1", urlsplit(job["mcp_url"]).port
                connections.enter_context(socket.create_connection(address))
            over.wait(60)
        return 500, "The tools do not answer."

    over = threading.Event()
    with service(answer) as (url, _):
        done = project.sandbox("run", "--agent", url, "--trials", 1, status=3, preexec_fn=limit)
        over.set()
    assert "ran out of file descriptors" in done.stdout
