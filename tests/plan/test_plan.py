"""What `sandbox plan` says of a run that is yet to be made."""

import pytest


def test_a_plan_says_what_is_out_of_reach_and_runs_nothing(project):
    project.write("suite.yaml", "world: store_front:world\noverall: {lower_bound: 90%}")
    text = project.sandbox("plan", status=0).stdout
    assert "OUT OF REACH" in text and "299 clean trials (--trials 299)" in text
    plan = project.json("plan", "--rate", "90%", "--breach-rate", "0", status=0)
    assert plan["breach_bound"]["on_these_cases"] == pytest.approx(0.139, abs=1e-3)
    assert [need["cases"] for need in plan["needs"]] == [None, None]
    assert "such as 0.9" in project.sandbox("plan", "--rate", "95", status=2).stderr
    assert not (project.folder / ".sandbox").exists()
