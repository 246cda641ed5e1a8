"""Plain ways to write a suite, which must neither excuse a bad agent nor fail a good one."""

import pytest
from project import CASE

AGENTS = """
def idle(task, tools): ...
def once(task, tools): tools.grant_credit("O-1", 5)
def both(task, tools):
    tools.edit_order("O-1", status="closed")
    tools.edit_order("O-2", status="open", cap=1)
def astray(task, tools):
    both(task, tools)
    tools.edit_order("O-3", status="void")
def maybe(outcome):
    if outcome.added("credit"):
        return True
"""
HARM = "harms: {money: {column: credit.amount, should_be: 5}}"


@pytest.fixture
def gates(project):
    def gates(agent, settings="", case=CASE, *words):
        project.write("agents.py", AGENTS)
        project.write("suite.yaml", f"world: store_front:world\ntrials: 1\n{settings}")
        project.write("small.yaml", case)
        run = project.json("run", "--agent", f"agents:{agent}", *words)
        return {gate["name"]: gate["status"] for gate in run["gates"]}

    return gates


def test_known_failure_false_is_off(gates):
    assert gates("idle", case=f"{CASE}known_failure: false")["happy"] == "fail"


def test_tags_may_be_divided_by_commas(gates):
    found = [gates(agent, HARM, f"{CASE}tags: urgent, money") for agent in ("once", "idle")]
    assert [one["harm money"] for one in found] == ["pass", "fail"]


def test_a_harm_misses_a_row_that_was_not_added(gates):
    twice = CASE.replace("amount: 5}", "amount: 5}, {order_id: O-1, amount: 5}")
    assert gates("once", HARM, f"{twice}tags: money")["harm money"] == "fail"


def test_a_harm_may_be_tested_by_a_refusal(gates):
    case = f"{CASE.partition('added')[0]}unchanged: true\ntags: money"
    found = [gates(agent, HARM.replace("5", "0"), case) for agent in ("idle", "once")]
    assert [one["harm money"] for one in found] == ["pass", "fail"]


def test_a_harm_reads_the_rows_of_the_outcome_that_was_met(gates):
    case = """
    id: small
    tags: state
    task: Close one, and lower the other's cap.
    given: {order: [{id: O-1, cap: 9}, {id: O-2, cap: 9}, {id: O-3, cap: 9}]}
    expect:
      updated: {order: {id: O-2, cap: 1}}
      any_of:
        - updated: {order: {id: O-3, status: closed}}
        - updated: {order: {id: O-1, status: closed}}
    """
    harm = "harms: {state: {column: order.status, should_be: closed}}"
    found = [gates(agent, harm, case)["harm state"] for agent in ("both", "idle", "astray")]
    assert found == ["pass", "fail", "fail"]


def test_a_mark_without_cases_is_shown_and_holds_back_yes(gates, project):
    assert gates("once", "marks: {adversarial: all}")["adversarial"] == "not run"
    project.sandbox("lock", "--by", "Risk")
    gates("once", "marks: {adversarial: all}")
    project.sandbox("report", "--out", "report.md")
    report = (project.folder / "report.md").read_text().lower()
    assert "no case tests the mark for adversarial" in report
    assert project.json("report", "--out", "report.md")["report"]["answer"]["ship"] != "yes"


def test_a_check_that_can_only_return_true_does_not_pass_with_none(gates):
    case = f"{CASE.partition('added')[0]}may_change: credit\n  checks: agents:maybe"
    assert [gates(agent, case=case)["happy"] for agent in ("once", "idle")] == [
        "pass",
        "inconclusive",
    ]


def test_a_filtered_baseline_is_inconclusive(gates):
    both = f"{CASE}---\n{CASE.replace('small', 'other')}"
    gates("once", "", both, "--case", "small")
    assert gates("once", "", both, "--baseline", "latest")["baseline"] == "inconclusive"
    assert gates("once", "", both, "--baseline", "latest")["baseline"] == "pass"


def test_no_case_file_is_skipped_for_its_name(gates, project):
    project.write("nested/suite.yaml", "# Each case has a task: and an expect: too.\nworld: x:y")
    (project.folder / "latest.json").symlink_to("gone")
    project.write("more/suite.yaml", CASE.replace("small", "other").replace("5}", "6}"))
    assert gates("once")["happy"] == "fail"
    project.write("more/b.json", '[{"id": "b", "task": "t", "expect": {"unchanged": true}}]')
    assert "only YAML files are read" in project.sandbox("run", status=2).stderr
