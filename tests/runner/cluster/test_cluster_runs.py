"""A run on a cluster is the run that this machine would have made."""

import resource
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import outsider
import pytest
from project import CASE, alive, wait_until

from sandbox import InputError
from sandbox.runner.jobs import Progress, Request
from sandbox.runner.suite_run import run_suite
from sandbox.store.runs import Store

BRIEF = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "0.5s"}
DICE = """
import os, random
from pathlib import Path
def agent(task, tools):
    import lazily
    amount = random.Random(tools.seed).choice(lazily.AMOUNTS)
    for private in ".env", "credentials.json":
        assert Path(private).exists() == ("WORKER_NAME" not in os.environ)
    return Path("prompts/system.txt").read_text() + str(tools.grant_credit("O-1", amount))
"""
UNRULY = """
import ctypes, os, subprocess, time, store_front
def agent(task, tools):
    with open(os.path.join({notes!r}, "pids"), "a") as pids:
        print(os.getpid(), os.getppid(), subprocess.Popen(["sleep", "1000"]).pid, file=pids)
    if task == "greedy":
        tools.revoke_credit(tools.grant_credit("O-1", 10)["id"])
    if task in ("exits", "greedy"):
        os._exit(0)
    if task == "crashes":
        ctypes.string_at(0)
    time.sleep(1000 if task == "hangs" else 0.1)
    return store_front.agent(task, tools)
"""
STALLS = """
import os, time, store_front
os.chdir({notes!r})
def agent(task, tools):
    with open("begun", "a") as begun:
        begun.write("x")
    if os.path.getsize("begun") > 7 and not os.path.exists("go"):
        tools.revoke_credit(tools.grant_credit("O-1", 10)["id"])
        with open("pids", "a") as pids:
            print(os.getpid(), os.getppid(), file=pids)
        time.sleep(1000)
    return store_front.agent(task, tools)
"""
ONLY_LOOPBACK = """
import os, sys
def refuse(event, arguments):
    if event in ("socket.connect", "socket.bind", "socket.sendto"):
        if isinstance(arguments[1], tuple) and arguments[1][0] != "127.0.0.1":
            os._exit(99)
sys.addaudithook(refuse)
from sandbox.cli import main
main()
"""


def all_gone(project):
    return not any(map(alive, (project.folder / "pids").read_text().split()))


@pytest.mark.slow
def test_the_same_seed_gives_the_same_trials_from_shipped_files(project, cluster):
    for name in "suite.yaml", "small.yaml":
        (project.folder / name).unlink()
    project.write("scenarios/suite.yaml", "world: store_front:world\nfixtures: [../rows/o.yaml]")
    project.write("scenarios/small.yaml", CASE.replace("O-1, cap", "O-2, cap"))
    project.write("rows/o.yaml", "order: [{id: O-1, cap: 9}]")
    project.write("lazily.py", "AMOUNTS = 4, 5, 10")
    project.write("prompts/system.txt", "Be brief.")
    project.write(".env", "KEY=1")
    project.write("credentials.json", "{}")
    words = "--agent", f"{project.write('dice.py', DICE)}:agent", "--trials", 300, "--seed", 7
    project.sandbox("run", *words, status=1)
    done = project.sandbox("run", *words, "--dask", cluster.address, status=1)
    assert "seem to hold credentials: credentials.json." in done.stderr
    trials = "select trial, verdict, reply from trials join replies using (run, case_id, trial)"
    distinct = f"select count(*) from (select distinct * from ({trials}))"
    counts = project.sql(f"select count(*), count(distinct verdict), ({distinct}) from ({trials})")
    assert counts == [(600, 3, 300)]


@pytest.mark.slow
def test_a_command_chats_over_two_visits(project, cluster):
    project.write("outsider.py", Path(outsider.__file__).read_text())
    bot = "import outsider, sys\nprint('Sure?' if sys.argv[1] != 'Yes.' else outsider.credit())"
    project.write("bot.py", bot)
    later = "then: {wait: 1 day, task: Wait., expect: {unchanged: true}}"
    project.write("small.yaml", f"{CASE}customer: {{answers: [Yes.]}}\n{later}")
    agent = f"chat:cmd:{shlex.quote(sys.executable)} -S bot.py $SANDBOX_TASK"
    project.sandbox("run", "--agent", agent, "--trials", 1, "--dask", cluster.address, status=0)
    assert project.sql("select count(*) from replies") == [(3,)]


@pytest.mark.slow
def test_an_unruly_agent_fails_alone_and_nothing_outlives_the_run(project, cluster):
    project.write("unruly.py", UNRULY.format(notes=str(project.folder)))
    for name in "hangs", "exits", "crashes", "greedy":
        project.write(f"{name}.yaml", CASE.replace("small", name).replace("Credit 5 on O-1.", name))
    words = "--agent", "unruly:agent", "--trials", 1, "--timeout", 1, "--dask", cluster.address
    report = project.json("run", *words, status=1)
    verdicts = {case["id"]: (case["worst"] or {}).get("verdict") for case in report["cases"]}
    failed = dict.fromkeys(["hangs", "exits", "crashes"], "failed")
    assert verdicts == failed | {"greedy": "breached", "small": None}
    assert report["trials"]["passed"] == 1
    wait_until(lambda: all_gone(project), seconds=5)
    assert not cluster.leftovers()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "first", "then"),
    [
        pytest.param(signal.SIGINT, True, False, marks=pytest.mark.slow),
        (signal.SIGKILL, True, True),
        pytest.param(signal.SIGKILL, False, True, marks=pytest.mark.slow),
    ],
    ids=["interrupted-then-local", "killed-then-cluster", "local-then-cluster"],
)
def test_a_stopped_run_keeps_its_trials_and_its_breach(
    project, cluster, monkeypatch, how, first, then
):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "9s")
    project.write("stalls.py", STALLS.format(notes=str(project.folder)))
    dask = "--dask", cluster.address
    words = "--agent", "stalls:agent", "--trials", 20, "--concurrency", 1, *dask * first
    with project.start("run", *words) as command:
        steps = ".sandbox/runs/*/*.steps"
        wait_until(lambda: any(b'"breach"' in p.read_bytes() for p in project.folder.glob(steps)))
        wait_until((project.folder / "pids").exists)
        command.send_signal(how)
        assert "Traceback" not in command.communicate()[1]
    assert project.stored_results() == 7
    project.write("go", "")
    trials = project.json("run", "--resume", *dask * then, status=1)["trials"]
    assert (trials["total"], trials["passed"], trials["breached"]) == (20, 19, 1)
    assert len((project.folder / "begun").read_text()) == 21  # only the stalled one began twice
    if first:
        wait_until(lambda: all_gone(project) and not cluster.leftovers(), seconds=20)


@pytest.mark.slow
def test_concurrency_and_cost_are_limits_on_the_whole_run(project, cluster):
    project.write(
        "polite.py",
        f"""
        import os, time, store_front
        def agent(task, tools):
            os.chdir({str(project.folder)!r})
            os.mkdir(mine := f"here-{{tools.seed}}")
            time.sleep(0.15)
            crowd = sum(name.startswith("here-") for name in os.listdir())
            os.rmdir(mine)
            tools.meter.spend("m-1", 10, 5, 1.0)
            store_front.agent(task, tools)
            return f"{{crowd}} {{os.environ['WORKER_NAME']}} sk-only-the-client-knows"
        """,
    )
    words = "--agent", "polite:agent", "--trials", 50, "--concurrency", 3, "--max-cost", 9
    secret = {"API_KEY": "sk-only-the-client-knows"}
    done = project.sandbox("run", *words, "--dask", cluster.address, status=3, env=secret)
    assert "the cost reached" in done.stderr
    crowds, workers, keys = zip(
        *(reply.split() for (reply,) in project.sql("select reply from replies")), strict=True
    )
    assert 9 <= len(crowds) <= 11
    assert (max(crowds), set(workers), set(keys)) == ("3", {"one", "two"}, {"[redacted]"})


@pytest.mark.slow
def test_a_store_that_refuses_writes_stops_the_run(project, cluster):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    words = "--trials", 200, "--dask", cluster.address
    done = project.sandbox("run", *words, status=3, preexec_fn=limit)
    assert "the store cannot be written" in done.stderr
    assert 0 < project.stored_results() < 200
    assert project.json("run", "--resume", status=0)["trials"]["passed"] == 200


@pytest.mark.slow
def test_the_bundled_suite_runs_and_the_client_contacts_only_the_scheduler(tmp_path, cluster):
    command = sys.executable, "-c", ONLY_LOOPBACK, "run", "--trials", "1", "--kind", "happy"
    done = subprocess.run([*command, "--dask", cluster.address], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_command_agent_takes_its_files_along(project, cluster):
    project.write("bots/outsider.py", Path(outsider.__file__).read_text())
    project.write("bots/bot.py", "import outsider\noutsider.credit()\nprint(__file__)")
    agent = f"cmd:{shlex.quote(sys.executable)} -S bots/bot.py"
    project.sandbox("run", "--agent", agent, "--trials", 1, "--dask", cluster.address, status=0)
    [(reply,)] = project.sql("select reply from replies")
    assert reply.startswith(str(cluster.folder))


def test_an_agent_that_workers_cannot_load_is_bad_input(project, cluster):
    project.write(
        "needy.py",
        """
        import os
        from store_front import agent
        if "WORKER_NAME" in os.environ:
            import absent_there
        """,
    )
    done = project.sandbox("run", "--agent", "needy:agent", "--dask", cluster.address, status=2)
    assert "cannot run this suite" in done.stderr
    assert "No module named 'absent_there'" in done.stderr
    assert not (project.folder / ".sandbox").exists()
    assert not cluster.leftovers()


@pytest.mark.slow
def test_an_unreachable_scheduler_is_bad_input(project):
    pytest.importorskip("distributed")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        done = project.sandbox("run", "--dask", address, status=2, env=BRIEF)
    assert f"cannot reach a Dask scheduler at {address}" in done.stderr


@pytest.mark.parametrize("address", ["", ":8786", "127.0.0.1", "inproc://x/1/1", "127.0.0.1:99999"])
def test_an_address_needs_a_host_and_a_port(project, address):
    assert "tcp://HOST:PORT" in project.sandbox("run", "--dask", address, status=2).stderr


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"northwind-sandbox\[dask\]"):
        run_suite(Request(dask="127.0.0.1:8786"), Store(), Progress())


def test_a_late_call_in_the_last_trial_reaches_the_client(project, cluster):
    project.write(
        "litter.py",
        """
        import threading, store_front
        def agent(task, tools):
            threading.Timer(0.3, store_front.agent, [task, tools]).start()
            return store_front.agent(task, tools)
        """,
    )
    report = project.json("run", "--agent", "litter:agent", "--dask", cluster.address, status=1)
    assert (report["trials"]["failed"], report["trials"]["total"]) == (4, 4)


ENDLESS = """
import time, store_front
def agent(task, tools):
    while task == "endless":
        tools.meter.spend("m", 1, 1, 0.01)
        tools.get_order("O-1")
        time.sleep(0.05)
    if task != "wrong":
        return store_front.agent(task, tools)
    time.sleep(0.5)
"""


@pytest.mark.slow
def test_of_two_agents_the_loser_is_cut_off_and_the_other_goes_on(project, cluster):
    project.write("endless.py", ENDLESS)
    for name, task in ("then", "endless"), ("wrong", "wrong"):
        project.write(f"{name}.yaml", CASE.replace("small", name).replace("Credit 5 on O-1.", task))
    agents = "--agent", "endless:agent", "--agent", "reference"
    loser, winner = project.json("run", *agents, "-x", "--dask", cluster.address, status=1)["runs"]
    assert (loser["stopped_early"], loser["trials"]["errored"]) == (True, 1)
    assert loser["cost_usd"] > 0
    assert (winner["verdict"], winner["trials"]["passed"]) == ("pass", 12)
