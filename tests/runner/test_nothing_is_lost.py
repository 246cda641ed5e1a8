import json
import resource
import signal

import pytest
from project import CASE, wait_until

STALLS = """
import os, time, store_front
def agent(task, tools):
    with open("begun", "a") as begun:
        begun.write("x")
    while os.path.getsize("begun") > 7 and not os.path.exists("go"):
        if os.path.exists("greedy"):
            tools.revoke_credit(tools.grant_credit("O-1", 10)["id"])
        open("stalled", "w").close()
        time.sleep(1000)
    return store_front.agent(task, tools)
"""
OUTAGE = """
import os, store_front
from sandbox import Outage
def agent(task, tools):
    tools.meter.spend("m-1", 10, 5, 0.25)
    if os.path.exists("down") and not os.path.exists("up"):
        if os.path.exists("sloppy"):
            for _ in range(int(open("sloppy").read())):
                tools.grant_credit("O-1", 1)
        raise Outage("HTTP 503")
    open("down", "w").close()
    return store_front.agent(task, tools)
"""


def stalled_run(project):
    project.write("stalls.py", STALLS)
    command = project.start("run", "--agent", "stalls:agent", "--trials", 20, "--concurrency", 1)
    wait_until((project.folder / "stalled").exists)
    return command


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_run_stopped_at_7_of_20_resumes_to_exactly_20(project, how):
    with stalled_run(project) as command:
        command.send_signal(how)
        out, _ = command.communicate()
    if how != signal.SIGKILL:
        assert command.returncode == 3
        assert "7 of 20 trials passed, 13 not run" in out
    project.write("go", "")
    report = project.json("run", "--resume", status=0)
    assert (report["trials"]["total"], report["trials"]["passed"]) == (20, 20)
    assert len((project.folder / "begun").read_text()) == 21  # only the stalled one began twice
    assert project.sql("select count(*), count(distinct trial) from trials") == [(20, 20)]


def test_a_breach_survives_kill_and_resume(project):
    project.write("greedy", "")
    with stalled_run(project) as command:
        command.kill()
    assert project.json("show", "latest")["trials"]["breached"] == 1
    project.write("go", "")
    assert project.json("run", "--resume", status=1)["trials"]["breached"] == 1


def test_a_query_and_a_second_run_work_beside_a_run_but_resuming_it_does_not(project):
    with stalled_run(project) as command:
        try:
            assert project.sql("select total, passed from runs") == [(20, 7)]
            assert "still going" in project.sandbox("run", "--resume", status=2).stderr
            project.sandbox("run", status=0)
        finally:
            command.kill()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sloppy", "status", "counts"), [(0, 0, (20, 0, 0)), (1, 3, (1, 0, 19)), (2, 1, (1, 19, 0))]
)
def test_errors_are_inconclusive_and_a_retry_keeps_both_attempts(project, sloppy, status, counts):
    """One wrong credit may be a draft. Of two, one can never be right."""
    project.write("outage.py", OUTAGE)
    if sloppy:
        project.write("sloppy", str(sloppy))
    words = "--agent", "outage:agent", "--trials", 20, "--concurrency", 1
    first = project.json("run", *words, status=1 if sloppy == 2 else 3)
    assert (first["trials"]["passed"], first["trials"]["errored"]) == (1, 19)
    assert first["pass_hat_k"]["1"] == pytest.approx(0.05)
    project.write("up", "")
    second = project.json("run", *words, "--resume", status=status)
    assert (second["run"], second["trials"]["passed"]) == (first["run"], counts[0])
    assert second["cost_usd"] == 39 * 0.25
    assert project.sql("select passed, failed, pending, cost_usd from runs") == [(*counts, 9.75)]
    attempts = project.json("show", "latest", "small", 5)["attempts"]
    assert [attempt["verdict"] for attempt in attempts] == ["errored", "passed"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "old", "new", "named"),
    [
        ("small.yaml", "cap: 9", "cap: 8", "the case small changed"),
        ("helper.py", "1", "22", "helper.py changed"),
        ("late.py", "1", "22", "late.py changed"),
        ("store_front.py", "Done.", "Finished.", "store_front.py changed"),
        ("suite.yaml", "trials: 4", "trials: 4\nmarks: {happy: 0.1}", "suite.yaml changed"),
    ],
)
def test_resuming_after_a_change_is_refused(project, file, old, new, named):
    project.write("helper.py", "VALUE = 1")
    project.write("late.py", "VALUE = 1")
    project.write(
        "mine.py",
        """
        import helper, store_front
        def agent(task, tools):
            import late
            return store_front.agent(task, tools)
        """,
    )
    project.sandbox("run", "--agent", "mine:agent", status=0)
    project.write(file, (project.folder / file).read_text().replace(old, new))
    assert named in project.sandbox("run", "--agent", "mine:agent", "--resume", status=2).stderr


def test_resuming_needs_a_matching_run(project):
    assert "nothing to resume" in project.sandbox("run", "--resume", status=2).stderr
    project.sandbox("run", status=0)
    assert (
        "the seed was 0, not 1" in project.sandbox("run", "--resume", "--seed", 1, status=2).stderr
    )


def test_a_store_that_refuses_writes_stops_the_run_and_keeps_what_it_has(project):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    done = project.sandbox("run", "--trials", 200, "--json", status=3, preexec_fn=limit)
    kept = json.loads(done.stdout)["trials"]
    assert "the store cannot be written" in done.stderr
    assert 0 < kept["passed"] < 200
    assert kept["failed"] == 0
    assert project.json("run", "--resume", status=0)["trials"]["passed"] == 200


def test_a_line_that_was_cut_off_is_ignored(project):
    project.sandbox("run", "--workers", 1, status=0)
    [results] = project.folder.glob(".sandbox/runs/*/*.results.jsonl")
    results.write_bytes(results.read_bytes()[:-30])
    assert project.sql("select count(*) from trials") == [(3,)]
    assert project.json("run", "--resume", status=0)["trials"]["passed"] == 4


@pytest.mark.slow
def test_a_seeded_agent_gives_the_same_trials_on_any_number_of_workers(project):
    project.write("other.yaml", CASE.replace("small", "other"))
    project.write(
        "dice.py",
        """
        import random
        def agent(task, tools):
            return str(tools.grant_credit("O-1", random.Random(tools.seed).choice([4, 5, 10])))
        """,
    )
    for workers in 0, 1, 16:
        project.sandbox("run", "--agent", "dice:agent", "--trials", 30, "--workers", workers)
    trials = (
        "select case_id, trial, verdict, reply from trials join replies using (run, case_id, trial)"
    )
    assert project.sql(f"select count(*), count(distinct verdict) from ({trials})") == [(180, 3)]
    assert project.sql(f"select count(*) from (select distinct * from ({trials}))") == [(60,)]


@pytest.mark.slow
def test_a_resume_with_more_time_than_the_suite_gives_stays_on_record(project):
    project.write("mine.py", OUTAGE)
    caveat = "trials were not held to the suite's 300 s"
    assert caveat not in project.json("run", "--agent", "mine:agent", status=3)["caveats"]
    assert caveat in project.json("run", "--resume", "--timeout", 900, status=3)["caveats"]
    project.write("up", "")
    assert caveat in project.json("run", "--resume", "--timeout", 300, status=0)["caveats"]
