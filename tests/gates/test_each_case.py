"""A case that always fails cannot hide in its kind's rate."""

import pytest

from sandbox.gates.evaluate import gates
from sandbox.gates.gate import verdict
from sandbox.lock.grading_digests import Grading
from sandbox.lock.signing import lock_state, sign
from sandbox.report.limits import limits

EASY = {f"easy-{number}": "+" * 20 for number in range(20)}
MARKS = {"happy": 0.5, "stretch": 0}


@pytest.mark.parametrize(
    ("hard", "bar", "expected"),
    [
        ("-" * 10, None, "fail"),
        ("-" * 9, None, "pass"),
        ("-" * 19 + "+", None, "pass"),
        ("-" * 19 + "?", None, "inconclusive"),
        ("-" * 19 + ".", None, "inconclusive"),
        (("-" * 20, {"known_failure": "not yet"}), None, "pass"),
        (("-" * 20, {"kind": "stretch"}), None, "pass"),
        (("-" * 20, {"must_fail": True}), None, "pass"),
        (("-" * 20, {"draft": True}), None, "pass"),
        ("-" * 20, 0, "pass"),
        ("-", "1%", "fail"),
        ("+" * 7 + "-" * 93, "7%", "pass"),
        ("+" * 6 + "-" * 94, "7%", "fail"),
        ("++--?", "50%", "inconclusive"),
        ("+---?", "50%", "fail"),
        ("+++-", "all", "fail"),
        (("+-", {"known_failure": "not yet"}), "all", "pass"),
    ],
)
def test_the_bar_for_each_case(made, hard, bar, expected):
    judged = gates(made(EASY | {"hard": hard}, marks=MARKS, each_case=bar))
    assert verdict(judged) == expected
    assert [gate.status for gate in judged if gate.kind == "each case"] == [expected] * (bar != 0)


def test_a_trial_that_awaits_a_judge_could_still_pass(made):
    unjudged = {"gating_rubrics": {"tone": "digest"}}
    summary = made(EASY | {"hard": ("-" * 19 + "+", unjudged)}, marks=MARKS)
    [gate] = (gate for gate in gates(summary) if gate.kind == "each case")
    assert (gate.status, gate.at_fault) == ("inconclusive", [])


def test_imported_results_are_held_to_it(project):
    rows = [f"{id},{id != 'hard'},happy" for id in ("a", "b", "hard") for _ in range(10)]
    project.write("results.csv", "\n".join(["case,passed,kind", *rows]))
    report = project.json("import", "results", "results.csv", "--mark", "happy=0.5", status=1)
    assert [gate["name"] for gate in report["gates"] if gate["holds"] is False] == ["each case"]


def test_a_plan_says_when_there_are_too_few_trials(project):
    assert "NO CASE is held" in project.sandbox("plan", "--trials", 9, status=0).stdout
    assert project.json("plan", "--trials", 10, status=0)["each_case"]["cases"] == 1


def test_only_a_lower_bar_needs_a_signature(project, afresh):
    def suite(bar):
        project.write("suite.yaml", f"world: store_front:world\n{bar}")
        return afresh(project.folder)

    rising = ["each_case: 0", "", "each_case: 1%", "each_case: all"]
    for signed in rising:
        (project.folder / "suite.lock").unlink(missing_ok=True)
        sign(suite(signed), "Risk")
        for bar in rising:
            changes = lock_state(now := suite(bar), Grading(now)).changes
            assert len(changes) == (rising.index(bar) < rising.index(signed)), (signed, bar)


@pytest.mark.parametrize("bar", [None, 0])
def test_the_report_says_when_no_case_is_held_to_a_bar(made, bar):
    said = " ".join(limits(made(EASY, marks=MARKS, each_case=bar)))
    assert ("`each_case` is 0" in said) == (bar == 0)
