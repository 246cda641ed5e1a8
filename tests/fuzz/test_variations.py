"""Fuzzing a suite that has no strategy."""

import shutil
from pathlib import Path

import pytest
import yaml
from project import Project

from sandbox import load_suite, run
from sandbox.fuzz.varying.variations import Variations

RETURNS = Path(__file__).parent / "returns"


@pytest.fixture(scope="module")
def suite():
    return load_suite(RETURNS)


@pytest.fixture(scope="module")
def agents(suite):
    import returns_agents

    return returns_agents


@pytest.fixture(scope="module")
def cases(suite):
    return Variations(suite).cases(seed=0, examples=120)


@pytest.fixture
def returns(tmp_path):
    shutil.copytree(RETURNS, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path)


def unnoticed(suite, cases, flawed):
    return [
        bug
        for bug, agent in flawed.items()
        if all(run(suite.world, case, agent).passed for case in cases)
    ]


@pytest.mark.slow
def test_a_right_agent_that_does_all_else_differently_passes_every_case(suite, cases, agents):
    for case in cases:
        run(suite.world, case, agents.reference).assert_passed()
        run(suite.world, case, agents.another).assert_passed()


def test_bugs_that_the_suite_misses_are_found(suite, cases, agents):
    own = [case for case in suite.cases if not case.must_fail]
    missed = {bug: agents.flawed[bug] for bug in unnoticed(suite, own, agents.flawed)}
    assert len(missed) >= 15
    assert unnoticed(suite, cases, missed) == []


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 6))
def test_any_seed_finds_every_bug_and_blames_no_right_agent(suite, agents, seed):
    cases = Variations(suite).cases(seed, 300)
    assert unnoticed(suite, cases, agents.flawed | {"none": agents.another}) == ["none"]


def test_tied_values_and_their_spellings_move_together(cases):
    rows = [
        (case, row)
        for case in cases
        for row in case.given.get("purchase", ())
        if row["id"] == "P-1"
    ]
    priced = [(case, row) for case, row in rows if "cents" in row]
    dated = [(case, row) for case, row in rows if "delivered_on" in row]
    assert priced and dated
    for case, row in priced:
        assert list(case.given["charge"]) == [{"id": 1, "charged": f"{row['cents'] / 100:.2f}"}]
        assert row["memo"] == f"Paid ${row['cents'] // 100:,}.{row['cents'] % 100:02} by card."
    for case, row in dated:
        assert case.task.endswith(f"came on {int(row['delivered_on'][8:])} " + month(row) + ".")
        assert row.get("ordered_on", "2026-03-01") <= row["delivered_on"]


def month(row):
    return {"01": "January", "02": "February", "03": "March"}[row["delivered_on"][5:7]]


@pytest.mark.slow
def test_a_seed_gives_the_same_cases_and_none_twice(suite, cases):
    assert len({str((case.task, case.given, case.faults)) for case in cases}) == 120
    variations = Variations(suite)
    variations.cases(seed=1, examples=5)  # an earlier draw changes nothing
    again = variations.cases(seed=0, examples=20)
    assert [case.id for case in again] == [case.id for case in cases[:20]]


@pytest.mark.slow
def test_a_failure_is_shrunk_and_saved_as_a_case_that_only_the_bug_fails(returns):
    words = "--agent", "returns_agents:half_even"
    report = returns.json(
        "fuzz", *words, "--examples", 30, "--repeats", 2, "--workers", 2, "--save", status=1
    )
    assert "may be the reference's" in report["judged_by"]["reference"]["meaning"]
    (found,) = report["counterexamples"]
    assert (found["symptom"], found["judged_by"]) == ("wrong: refund.cents", "reference")
    case = yaml.safe_load(found["case"])
    assert found["minimal"] and "faults" not in case
    returns.sandbox("run", "--case", case["id"], *words, status=1)
    returns.sandbox("run", "--case", case["id"], status=0)
