"""Varying cases with times, totals, a customer, later visits or a template, and no reference."""

import shutil
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path

import pytest
from project import Project

from sandbox import InputError, load_suite, run
from sandbox.engine.prepared_case import PreparedCase
from sandbox.fuzz.varying.variations import Variations

HIRE = Path(__file__).parent / "hire"
BILLING = Path(__file__).parents[2] / "examples" / "billing"


@pytest.fixture(
    scope="module", params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)]
)
def suite(request):
    if request.param == "postgresql":
        request.getfixturevalue("programs")
    suite = load_suite(HIRE)
    world = replace(suite.world, database=request.param)
    prepared = {case.id: PreparedCase(world, case) for case in suite.cases}
    return replace(suite, world=world, prepared=prepared)


@pytest.fixture(scope="module")
def cases(suite):
    return Variations(suite).cases(seed=0, examples=60)


@pytest.fixture
def hire(tmp_path):
    shutil.copytree(HIRE, tmp_path, dirs_exist_ok=True)
    return Project(tmp_path)


def failures(suite, cases, **habits):
    from hire_desk import reference

    trials = (run(suite.world, case, partial(reference, **habits)) for case in cases)
    return [trial for trial in trials if not trial.passed]


def with_settings(suite, **settings):
    return replace(suite, settings=suite.settings.model_copy(update=settings))


@pytest.mark.slow
def test_a_total_follows_its_items(suite, cases):
    assert len({str(case.given.get("item")) for case in cases}) > 5
    assert failures(suite, cases, add_up=True) == []


def test_a_limit_on_a_time_is_found_to_the_minute(suite, cases):
    for minutes in -1, 1:
        failed = failures(suite, cases, notice=timedelta(hours=48, minutes=minutes))
        assert "reference" in {trial.case.judge for trial in failed}


def test_a_template_keeps_its_key_and_loses_the_facts_that_state_it(suite, cases):
    failed = failures(suite, cases, notice=timedelta(hours=49))
    written = [trial.case.short_form for trial in failed if trial.case.judge == "template"]
    assert written and all(
        one["cancellation"].keys() == {"total", "hours_ahead"} for one in written
    )


@pytest.mark.slow
def test_a_templates_case_gains_an_amount_that_it_omits_and_another_currency():
    suite = load_suite()
    two = {id: suite.prepared[id] for id in ("assessed-damage", "rounding-jpy")}
    cases = Variations(replace(suite, prepared=two)).cases(seed=0, examples=60)
    facts = [case.short_form["dispute"] for case in cases]
    damage = [one for one in facts if one["reason"] == "damage" and "already_refunded" in one]
    assert any(one["invoice_total"].endswith("JPY") for one in damage)  # the case is in USD
    assert all(one["already_refunded"][-3:] == one["invoice_total"][-3:] for one in damage)


def test_the_customers_answer_is_varied_and_each_visit_gets_a_key(suite, cases):
    said = {trial.case.customer.answers[0].say for trial in failures(suite, cases, longest=15)}
    assert said == {"15 more days, please."}
    later = failures(suite, cases, billed=13)
    assert later and all("In visit 2" in trial.findings[0].message for trial in later)


@pytest.mark.slow
def test_with_no_reference_floors_alone_judge(hire):
    hire.write("suite.yaml", "world: hire_desk:world\n")
    cases = (hire.folder / "cases.yaml").read_text()
    hire.write("cases.yaml", cases.partition("- id: from-a-template")[0])
    done = hire.sandbox("fuzz", "--agent", "hire_desk:reference", "--examples", 30, status=0)
    assert "Judged 30 variations of the suite's cases by floors alone" in done.stdout
    report = hire.json("fuzz", "--agent", "hire_desk:tips", "--examples", 30, "--save", status=1)
    (found,) = report["counterexamples"]
    assert (found["verdict"], found["judged_by"]) == ("breached", "floors")
    hire.sandbox("run", "--agent", "hire_desk:tips", "--case", found["id"], "--trials", 1, status=1)


@pytest.mark.slow
def test_the_suites_cases_can_be_varied_in_place_of_its_strategy(hire):
    hire.write("suite.yaml", (HIRE / "suite.yaml").read_text() + "strategy: no_such:strategy\n")
    report = hire.json("fuzz", "--strategy", "cases", "--max-time", 0.01, status=3)
    assert report["stopped"] == "the 0.01 s had gone"


def spends(task, tools):
    tools.meter.spend("model", 1, 1, 0.01)


@pytest.mark.parametrize("reference", ["model:openai:gpt-5", f"{__name__}:spends"])
def test_a_reference_that_costs_money_is_refused(reference):
    with pytest.raises(InputError, match="asks a model"):
        Variations(with_settings(load_suite(HIRE), reference=reference))


@pytest.mark.slow
def test_a_service_with_a_program_for_its_reference(programs):
    # Each of the search's trials waits for the service's `settle` several times.
    report = Project(BILLING).json("fuzz", "--examples", 10, status=0, timeout=600)
    assert report["judged_by"]["reference"]["examples"] == 10
