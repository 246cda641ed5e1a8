"""Running out of file descriptors, threads or memory is never charged to the agent."""

import errno
import resource
import sys

import pytest
import shop

from sandbox import run

AGENTS = """
import os, time, store_front
KEPT = []

def holds_four_files(task, tools):
    files = [open(os.devnull) for _ in range(4)]
    time.sleep(0.2)
    return store_front.agent(task, tools)

def gives_up_once(task, tools):
    if not os.path.exists("leaked"):
        open("leaked", "w").close()
        import late  # which the run would write down, if it could open a file
        try:
            while True:
                KEPT.append(open(os.devnull))
        except OSError:
            return "I cannot reach my model."
    return store_front.agent(task, tools)

def needs_too_much(task, tools):
    bytearray(8 * 2**30)

def slow(task, tools):
    time.sleep(0.2)
    return store_front.agent(task, tools)
"""


def limited(project, agent, *words, status, **limits):
    def limit():
        for name, pair in limits.items():
            resource.setrlimit(getattr(resource, f"RLIMIT_{name.upper()}"), pair)

    project.write("agents.py", AGENTS)
    project.write("late.py", "")
    words = "--agent", f"agents:{agent}", "--workers", 1, *words
    return project.sandbox("run", *words, status=status, preexec_fn=limit)


@pytest.mark.parametrize(
    ("error", "named"),
    [
        (OSError(errno.EMFILE, "Too many open files"), "file descriptors"),
        (OSError(errno.ENFILE, "Too many open files in system"), "file descriptors"),
        (OSError(errno.ENOMEM, "Cannot allocate memory"), "memory"),
        (MemoryError(), "memory"),
        (RuntimeError("can't start new thread"), "threads"),
    ],
)
def test_the_cause_is_named_however_a_library_wraps_it(error, named):
    def agent(task, tools):
        raise ValueError("no connection") from ExceptionGroup("tries", [KeyError(), error])

    trial = run(shop.world, shop.case(), agent)
    assert (trial.verdict, trial.findings[0].owner) == ("errored", "runner")
    assert f"ran out of {named}" in trial.findings[0].message


def test_any_other_refusal_of_the_system_is_the_agents(tmp_path):
    trial = run(shop.world, shop.case(), lambda *_: (tmp_path / "absent").read_text())
    assert trial.verdict == "failed"


def test_a_low_soft_limit_is_raised(project):
    words = "--trials", 50, "--concurrency", 50
    done = limited(project, "holds_four_files", *words, status=0, nofile=(50, 1000))
    assert "ulimit" not in done.stderr


def test_a_shortage_that_the_agent_hides_is_seen_and_its_worker_is_replaced(project):
    done = limited(project, "gives_up_once", "--concurrency", 1, status=3, nofile=(99, 99))
    assert "3 of 4 trials passed, 1 errored" in done.stdout
    assert "ran out of file descriptors" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_memory_that_is_refused_errors_the_trial(project):
    done = limited(project, "needs_too_much", status=3, **{"as": (2**32, 2**32)})
    assert "4 errored" in done.stdout
    assert "ran out of memory" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_fewer_trials_run_at_once_if_threads_cannot_be_started(project):
    limits = {"as": (2**32, 2**32), "stack": (2**29, 2**29)}  # each thread reserves a stack
    limited(project, "slow", "--trials", 12, "--concurrency", 12, status=0, **limits)
