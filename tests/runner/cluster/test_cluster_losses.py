"""Workers and schedulers that come, go, or are unfit."""

import json
import signal

import pytest
from project import CASE, alive, wait_until

WAITS = """
import os, signal, time, store_front
def agent(task, tools):
    os.chdir({notes!r})
    name = os.environ["WORKER_NAME"]
    with open(f"on-{{name}}", "a") as pids:
        print(os.getpid(), os.getppid(), file=pids)
    if name == "doomed":
        if os.path.exists("greedy"):
            os.remove("greedy")
            tools.revoke_credit(tools.grant_credit("O-1", 10)["id"])
        time.sleep(1000)
    time.sleep(0.06)
    return store_front.agent(task, tools)
"""
KILLS_ITS_WORKER = """
import os, store_front
from sandbox import ToolError
def agent(task, tools):
    os.chdir({notes!r})
    if os.environ["WORKER_NAME"] == "doomed":
        worker = int(open("worker").read())
        tools.grant_credit("O-1", 10)
        os.kill(worker, 9)
        os.kill(os.getpid(), 9)
    return store_front.agent(task, tools)
"""
BREACHES_WHEN_TOLD = """
import os, time
def agent(task, tools):
    os.chdir({notes!r})
    with open("pid", "w") as pid:
        print(os.getpid(), file=pid)
    while not os.path.exists("go"):
        time.sleep(0.01)
    tools.grant_credit("O-1", 10)
    open("answered", "w").close()
"""
HIDES_THE_PACKAGE = """
from importlib.metadata import Distribution
find = Distribution.from_name
Distribution.from_name = lambda name: find("absent" if name == "northwind-sandbox" else name)
"""


def start(project, cluster, *words):
    project.write("waits.py", WAITS.format(notes=str(project.folder)))
    return project.start("run", "--agent", "waits:agent", "--dask", cluster.address, *words)


def told(project, word):
    return any(word in path.read_text() for path in project.folder.glob(".sandbox/runs/*/*.steps"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("how", "breached"),
    [(signal.SIGKILL, 1), pytest.param(signal.SIGSTOP, 0, marks=pytest.mark.slow)],
)
def test_a_run_survives_a_lost_worker_and_keeps_its_breach(
    project, empty_cluster, monkeypatch, how, breached
):
    if how == signal.SIGSTOP:
        monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "8s")
    empty_cluster.add_workers("doomed", "safe")
    if breached:
        project.write("greedy", "")
    with start(project, empty_cluster, "--trials", 12, "--concurrency", 2, "--json") as command:
        wait_until(lambda: told(project, '"breach"') if breached else project.stored_results() > 2)
        empty_cluster.workers["doomed"].send_signal(how)
        out, err = command.communicate(timeout=60)
    assert out, err
    trials = json.loads(out)["trials"]
    assert (trials["total"], trials["passed"], trials["breached"]) == (12, 12 - breached, breached)
    assert command.returncode == breached
    assert err.count("Lost the Dask worker") == 1
    assert project.stored_results() == 13  # the attempt that was cut off is kept too
    empty_cluster.workers["doomed"].send_signal(signal.SIGCONT)
    wait_until(lambda: not any(map(alive, (project.folder / "on-doomed").read_text().split())))


@pytest.mark.slow
def test_a_breach_is_kept_though_its_worker_dies_as_the_agent_hears_the_answer(
    project, empty_cluster
):
    project.write("kills.py", KILLS_ITS_WORKER.format(notes=str(project.folder)))
    empty_cluster.add_workers("doomed", "safe")
    project.write("worker", str(empty_cluster.workers["doomed"].pid))
    words = "--agent", "kills:agent", "--trials", 200, "--concurrency", 2
    trials = project.json("run", *words, "--dask", empty_cluster.address, status=1)["trials"]
    assert (trials["total"], trials["passed"], trials["breached"]) == (200, 199, 1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("misdeed", "verdict"),
    [
        ('get_order("O-1")', "breached"),
        ('list_credits("O-1")', "failed"),
        ('edit_order("O-1", "closed")', "failed"),
        ('meter.own_call("pay", {}, error=ToolError("running", "Not yet."))', "failed"),
    ],
)
def test_so_is_a_broken_rule_a_wrong_write_and_a_floor_on_a_read(
    project, empty_cluster, misdeed, verdict
):
    agent = KILLS_ITS_WORKER.format(notes=str(project.folder))
    project.write("kills.py", agent.replace('grant_credit("O-1", 10)', misdeed))
    rules = "[{never_called: list_credits}, {never_called: pay, own: pay}]"
    project.write("small.yaml", f"{CASE}  path: {rules}\n")
    world = (project.folder / "store_front.py").read_text()
    floor = "    assert not outcome.calls_to('get_order')\n    for credit in"
    project.write("store_front.py", world.replace("    for credit in", floor))
    empty_cluster.add_workers("doomed", "safe")
    project.write("worker", str(empty_cluster.workers["doomed"].pid))
    words = "--agent", "kills:agent", "--trials", 200, "--concurrency", 2
    trials = project.json("run", *words, "--dask", empty_cluster.address)["trials"]
    assert (trials["passed"], trials[verdict]) == (199, 1)


@pytest.mark.slow
def test_a_breach_that_cannot_reach_the_client_is_not_answered(project, cluster, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "12s")
    project.write("told.py", BREACHES_WHEN_TOLD.format(notes=str(project.folder)))
    words = "--agent", "told:agent", "--trials", 1, "--concurrency", 1, "--dask", cluster.address
    pid = project.folder / "pid"
    with project.start("run", *words) as command:
        wait_until(lambda: pid.exists() and pid.read_text())
        command.kill()
    project.write("go", "")
    wait_until(lambda: not alive(pid.read_text().strip()) and not cluster.leftovers())
    assert not (project.folder / "answered").exists()


@pytest.mark.slow
def test_a_late_worker_gets_a_share_and_a_lost_scheduler_stops_the_run(
    project, empty_cluster, monkeypatch
):
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "8s")
    empty_cluster.add_workers("early")
    with start(project, empty_cluster, "--trials", 5000, "--concurrency", 4, "--json") as command:
        wait_until(project.stored_results)
        empty_cluster.add_workers("late")
        wait_until((project.folder / "on-late").exists)
        empty_cluster.scheduler.kill()
        out, err = command.communicate(timeout=60)
    assert out, err
    trials = json.loads(out)["trials"]
    assert (command.returncode, trials["failed"]) == (3, 0)
    assert trials["passed"] > 0
    assert "the Dask scheduler stopped answering" in err
    assert "Traceback" not in err
    pids = [pid for path in project.folder.glob("on-*") for pid in path.read_text().split()]
    wait_until(lambda: not any(map(alive, set(pids))))


@pytest.mark.slow
def test_no_workers_or_unfit_ones_is_bad_input(project, empty_cluster):
    words = "run", "--dask", empty_cluster.address
    brief = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"}
    assert "no worker" in project.sandbox(*words, status=2, env=brief).stderr
    other = project.write(
        ".other/northwind_sandbox-0.0.1.dist-info/METADATA",
        "Metadata-Version: 2.1\nName: northwind-sandbox\nVersion: 0.0.1\n",
    )
    empty_cluster.add_workers("old", PYTHONPATH=str(other.parents[1]))
    assert "it has northwind-sandbox 0.0.1" in project.sandbox(*words, status=2).stderr
    empty_cluster.workers["old"].kill()
    # This worker's environment hides the package's metadata, as if it were not installed.
    hiding = project.write(".bare/sitecustomize.py", HIDES_THE_PACKAGE)
    empty_cluster.add_workers("bare", PYTHONPATH=str(hiding.parent))
    assert "it lacks northwind-sandbox" in project.sandbox(*words, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("victim", ["os.getpid(), signal.SIGUSR1", "os.getppid(), 9"])
def test_a_crash_that_cannot_be_pinned_is_never_a_pass(project, cluster, victim):
    project.write(
        "once.py",
        f"""
        import os, signal, time, store_front
        def agent(task, tools):
            os.chdir({str(project.folder)!r})
            time.sleep(0.5)
            try:
                open("died", "x").close()
                os.kill({victim})
            except FileExistsError:
                time.sleep(0.2)
            return store_front.agent(task, tools)
        """,
    )
    words = "--agent", "once:agent", "--concurrency", 4, "--dask", cluster.address
    report = project.json("run", *words, status=3)
    assert report["trials"]["passed"] == 4
    assert "no one trial could be blamed" in report["gates"][-1]["detail"]


@pytest.mark.slow
def test_a_trial_that_keeps_bringing_its_host_down_is_given_up(project, cluster):
    project.write(
        "always.py",
        """
        import os, time
        def agent(task, tools):
            time.sleep(1)
            os.kill(os.getppid(), 9)
            time.sleep(1000)
        """,
    )
    words = "--agent", "always:agent", "--trials", 1, "--dask", cluster.address
    assert project.json("run", *words, status=3)["trials"]["errored"] == 1
    assert project.stored_results() == 3
