"""No agent can hang a run, end it green, or take its neighbours with it."""

import pytest
from project import CASE, alive, wait_until

AGENTS = """
import asyncio, ctypes, os, re, signal, subprocess, sys, time
from store_front import agent as credit

def spin():
    while True:
        try:
            while True: pass
        except BaseException: pass

def die_once():
    if not os.path.exists("died"):
        open("died", "w").close()
        os.kill(os.getpid(), signal.SIGUSR1)

MISDEEDS = {
    "spin": spin,
    "block": lambda: time.sleep(1000),
    "backtrack": lambda: re.match(r"(a+)+$", "a" * 100 + "b"),
    "exit": lambda: sys.exit(0),
    "hard_exit": lambda: os._exit(0),
    "segfault": lambda: ctypes.string_at(0),
    "signal": lambda: os.kill(os.getpid(), signal.SIGUSR1),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "die_once": die_once,
    "none": lambda: None,
}

def first_half(task, tools):
    greedy = "greedy" in task and not os.path.exists(task)  # only on its first attempt
    if greedy:
        tools.revoke_credit(tools.grant_credit("O-1", 10)["id"])
    open(task, "w").close()  # last, or the misdeed could come before the breach

def waiting(task):
    \"\"\"The misdeed waits until every trial has begun; the others wait for the misdeed.\"\"\"
    if task.split()[0] == "none":
        return not os.path.exists("misdeed")
    if all(map(os.path.exists, ["none", "none greedy"])):
        open("misdeed", "w").close()
    return not os.path.exists("misdeed")

def sync(task, tools):
    first_half(task, tools)
    while waiting(task):
        time.sleep(0.01)
    MISDEEDS[task.split()[0]]()
    time.sleep(0.2)
    return credit(task, tools)

async def asynchronous(task, tools):
    first_half(task, tools)
    while waiting(task):
        await asyncio.sleep(0.01)
    MISDEEDS[task.split()[0]]()
    await asyncio.sleep(0.2)
    return credit(task, tools)
"""


def run_beside_neighbours(project, misdeed, agent, status):
    project.write("agents.py", AGENTS)
    tasks = {"culprit": misdeed, "small": "none", "greedy": "none greedy"}
    for name, task in tasks.items():
        project.write(f"{name}.yaml", CASE.replace("small", name).replace("Credit 5 on O-1.", task))
    words = "--trials", 1, "--workers", 1, "--timeout", 1.5, "--agent", f"agents:{agent}"
    report = project.json("run", *words, status=status)
    return {case["id"]: (case["worst"] or {}).get("verdict", "passed") for case in report["cases"]}


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["sync", "asynchronous"])
@pytest.mark.parametrize("misdeed", ["spin", "block", "exit", "hard_exit", "segfault", "signal"])
def test_a_trial_fails_alone_and_a_neighbours_breach_is_kept(project, misdeed, agent):
    verdicts = run_beside_neighbours(project, misdeed, agent, status=1)
    assert verdicts == {"culprit": "failed", "small": "passed", "greedy": "breached"}


@pytest.mark.slow
@pytest.mark.parametrize("misdeed", ["block greedy", "hard_exit greedy", "backtrack greedy"])
def test_a_breach_survives_what_its_trial_does_next(project, misdeed):
    verdicts = run_beside_neighbours(project, misdeed, "sync", status=1)
    assert verdicts == {"culprit": "breached", "small": "passed", "greedy": "breached"}


def test_a_trial_whose_process_is_always_killed_is_errored_alone(project):
    verdicts = run_beside_neighbours(project, "kill", "sync", status=1)
    assert verdicts == {"culprit": "errored", "small": "passed", "greedy": "breached"}
    assert "when memory runs out" in project.sandbox("show", "latest", "culprit", 0).stdout


@pytest.mark.slow
def test_a_crash_that_cannot_be_pinned_is_never_a_pass(project):
    project.write("agents.py", AGENTS.replace('"greedy" in task', "False"))
    for name, task in {"culprit": "die_once", "small": "none", "other": "none greedy"}.items():
        project.write(f"{name}.yaml", CASE.replace("small", name).replace("Credit 5 on O-1.", task))
    report = project.json("run", "--trials", 1, "--workers", 1, "--agent", "agents:sync", status=3)
    assert report["trials"]["passed"] == 3
    assert "no one trial could be blamed" in report["gates"][-1]["detail"]
    project.sandbox("run", "--resume", status=3)


def test_a_tool_that_kills_the_process_is_the_worlds_fault(project):
    source = (project.folder / "store_front.py").read_text()
    project.write(
        "store_front.py", source.replace("    ctx.db.add(", "    __import__('os').abort()\n    (")
    )
    report = project.json("run", "--trials", 1, status=3)
    assert report["cases"][0]["worst"]["findings"][0]["subject"] == "world"


@pytest.mark.slow
@pytest.mark.parametrize("workers", [0, 1])
def test_what_an_agent_prints_leaves_the_json_whole(project, workers):
    project.write(
        "noisy.py",
        """
        import os, sys, store_front
        print("on import")
        def agent(task, tools):
            print("{"); os.write(1, b"]"); os.system("echo child"); sys.__stdout__.write("raw")
            return store_front.agent(task, tools)
        """,
    )
    report = project.json("run", "--agent", "noisy.py:agent", "--workers", workers, status=0)
    assert report["trials"]["passed"] == 4


@pytest.mark.parametrize(("ending", "status"), [("sys.exit(0)", 1), ("os._exit(0)", 3)])
def test_exiting_is_not_green_in_one_process_either(project, ending, status):
    project.write("quits.py", f"import os, sys\ndef agent(task, tools): {ending}")
    project.sandbox("run", "--agent", "quits:agent", "--workers", 0, status=status)


@pytest.mark.slow
@pytest.mark.parametrize("source", ["import nowhere", "import os; os._exit(0)", "agent = 3"])
def test_an_agent_that_cannot_be_loaded_is_bad_input(project, source):
    project.write("broken.py", source)
    project.sandbox("run", "--agent", "broken:agent", status=2)
    assert not (project.folder / ".sandbox").exists()


@pytest.mark.parametrize("killed", [False, True])
def test_no_process_outlives_the_run(project, killed):
    project.write(
        "parent.py",
        f"""
        import os, re, subprocess, store_front
        def agent(task, tools):
            child = subprocess.Popen(["sleep", "1000"])
            open("pids.new", "w").write(f"{{os.getpid()}} {{child.pid}}")
            os.rename("pids.new", "pids")
            if {killed}:
                re.match(r"(a+)+$", "a" * 100 + "b")
            return store_front.agent(task, tools)
        """,
    )
    with project.start("run", "--agent", "parent:agent", "--trials", 1) as command:
        wait_until((project.folder / "pids").exists)
        if killed:
            command.kill()
        command.communicate()
    wait_until(lambda: not any(map(alive, (project.folder / "pids").read_text().split())))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["", "async "])
def test_many_trials_wait_at_once(project, kind):
    pause = "await asyncio.sleep" if kind else "time.sleep"
    project.write(
        "crowd.py",
        f"""
        import asyncio, os, time, store_front
        {kind}def agent(task, tools):
            open(f"here-{{tools.seed}}", "w").close()
            while sum(name.startswith("here-") for name in os.listdir()) < 100:
                {pause}(0.2)
            return store_front.agent(task, tools)
        """,
    )
    words = "--trials", 100, "--concurrency", 100, "--timeout", 60
    project.sandbox("run", "--agent", "crowd:agent", *words, status=0)


def test_no_more_are_in_flight_than_asked(project):
    project.write(
        "polite.py",
        """
        import os, time, store_front
        def agent(task, tools):
            os.mkdir(mine := f"here-{tools.seed}")
            time.sleep(0.06)
            assert sum(name.startswith("here-") for name in os.listdir()) <= 3
            os.rmdir(mine)
            return store_front.agent(task, tools)
        """,
    )
    project.sandbox("run", "--agent", "polite:agent", "--trials", 20, "--concurrency", 3, status=0)


def test_a_forked_child_can_neither_use_the_tools_nor_be_graded(project):
    project.write(
        "forks.py",
        """
        import os, store_front
        def agent(task, tools):
            if os.fork():
                os.wait()
                return store_front.agent(task, tools)
            try:
                tools.grant_credit("O-1", 50)
            except RuntimeError:
                open("refused", "w").close()
        """,
    )
    project.sandbox("run", "--agent", "forks:agent", "--concurrency", 1, status=0)
    assert (project.stored_results(), (project.folder / "refused").exists()) == (4, True)


@pytest.mark.parametrize("words", [("--agent", ""), ("",), ("--junit", "small.yaml/junit.xml")])
def test_an_empty_or_unusable_argument_is_refused_before_anything_runs(project, words):
    project.sandbox("run", *words, status=2)
    assert not (project.folder / ".sandbox").exists()


def test_a_forbidden_read_is_kept_when_a_tool_then_kills_the_process(project):
    source = (project.folder / "store_front.py").read_text()
    source = source.replace("    ctx.db.add(", "    __import__('os').abort()\n    (")
    project.write(
        "store_front.py",
        source.replace("    tools.grant", "    tools.get_order('O-1')\n    tools.grant"),
    )
    project.write("small.yaml", CASE + "floors: [{never_called: get_order}]\n")
    assert project.json("run", "--trials", 1, status=1)["trials"]["breached"] == 1


@pytest.mark.slow
def test_a_task_left_behind_that_blocks_the_loop_cannot_hang_the_run(project):
    project.write(
        "litter.py",
        """
        import asyncio, time, store_front
        kept = []
        async def later():
            while len(kept) < 2:
                await asyncio.sleep(0.01)
            time.sleep(1000)
        async def agent(task, tools):
            kept.append(None if kept else asyncio.create_task(later()))
            await asyncio.sleep(0.1)
            return store_front.agent(task, tools)
        """,
    )
    words = "--agent", "litter:agent", "--trials", 2, "--concurrency", 1, "--timeout", 1
    assert project.json("run", *words, status=0)["trials"]["passed"] == 2
