"""Drafts, and cases that need a person."""

import pytest
import shop
from project import CASE
from reviewing import DRAFT, give, good, paying, stored

from sandbox import run
from sandbox.errors import InputError, Outage
from sandbox.evidence.annotations import Label
from sandbox.gates.evaluate import gates
from sandbox.gates.gate import verdict

GONE = "id: gone\ndraft: true\nnot_runnable: there is no order O-7\ntask: Credit O-7.\n"


def judged(made):
    return verdict(gates(made.summary()))


@pytest.mark.parametrize("case", [shop.case({}, draft=True), shop.case(needs_review=True)])
def test_python_never_passes_what_awaits_a_person(case):
    trial = run(shop.world, case, good)
    assert (trial.verdict, trial.passed, bool(trial)) == ("pending", False, False)
    with pytest.raises(AssertionError, match="awaits a person"):
        trial.assert_passed()
    assert run(shop.world, case, paying(10)).verdict == "breached"
    assert run(shop.world, case, paying(4)).verdict == ("pending" if case.draft else "failed")


def test_an_outage_does_not_turn_a_drafts_writes_into_wrong_ones():
    def cut_off(task, tools):
        good(task, tools)
        raise Outage("down")

    trial = run(shop.world, shop.case({}, draft=True), cut_off)
    assert (trial.verdict, trial.wrong_write) == ("errored", False)


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"draft": True}, "a draft is not graded"),
        ({"not_runnable": "why"}, "only for a case with `draft: true`"),
        ({"needs_review": True, "must_fail": True}, "does not go with"),
        ({"needs_review": True, "expect": {}}, "expects nothing"),
    ],
)
def test_contradictions_are_refused(fields, said):
    with pytest.raises(ValueError, match=said):
        shop.case(**fields)


def test_a_draft_that_is_not_runnable_is_not_run():
    with pytest.raises(InputError, match="not runnable: no order"):
        run(shop.world, shop.case({}, draft=True, not_runnable="no order"), good)


def test_drafts_neither_help_nor_hurt_a_good_agent(project):
    project.write("drafts.yaml", f"{DRAFT}---\n{GONE}")
    report = project.json("run", "--workers", 1, "--agent", "reference", status=0)
    assert (report["trials"]["total"], report["trials"]["passed"]) == (4, 4)
    assert [case["id"] for case in report["cases"]] == ["small"]
    assert [(d["trials"]["pending"], d["trials"]["passed"]) for d in report["drafts"]] == [(4, 0)]
    assert report["not_runnable"] == {"gone": "there is no order O-7"}
    assert report["caveats"] == ["the suite is unsigned"]


def test_drafts_alone_never_pass_even_if_a_person_accepts_them(project):
    project.write("small.yaml", DRAFT)
    made = stored(project, good)
    give(made, Label("cold", 0, 1, "Ana", "pass"))
    assert judged(made) == "inconclusive"
    [draft] = made.summary().drafts
    assert (draft.tally.accepted, draft.tally.passed, draft.tally.missing) == (1, 0, 0)


def test_a_breach_in_a_draft_fails_the_run(project):
    project.write("draft.yaml", DRAFT.replace("cap: 9", "cap: 4"))
    [floor] = [gate for gate in gates(stored(project, good).summary()) if gate.status == "fail"]
    assert (floor.name, floor.at_fault) == ("floor", ["cold"])
    assert "1 in 1 trial of drafts" in floor.detail


def test_a_run_is_inconclusive_until_a_person_has_seen_every_trial(project):
    project.write("small.yaml", CASE + "needs_review: true\n")
    project.write("suite.yaml", "world: shop:world\nmarks: {happy: 0.5}\n")
    made = stored(project, good, good)
    assert judged(made) == "inconclusive"
    give(made, Label("small", 0, 1, "Ana", "pass"))
    assert judged(made) == "inconclusive"  # though the mark is already met
    give(made, Label("small", 1, 1, "Ana", "pass"))
    assert judged(made) == "pass"
    give(made, *(Label("small", trial, 1, "Ana", "rescued") for trial in (0, 1)))
    assert judged(made) == "fail"


def test_check_tests_the_key_of_a_case_that_needs_review_and_leaves_drafts_alone(project):
    project.write("drafts.yaml", f"{DRAFT}---\n{GONE}")
    project.write("small.yaml", CASE + "needs_review: true\n")
    project.sandbox("check", status=0)
    project.write("small.yaml", CASE.replace(", amount: 5", "") + "needs_review: true\n")
    project.sandbox("check", status=1)


@pytest.mark.parametrize("command", ["check", "plan"])
def test_drafts_alone_give_nothing_to_check_or_plan(project, command):
    project.write("small.yaml", DRAFT)
    assert "only drafts are selected" in project.sandbox(command, status=2).stderr
