"""Shorter runs of benchmarks/simulations.py."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from sandbox.evidence.stats import on_work_like_this

sim = SimpleNamespace(**runpy.run_path(Path(__file__).parents[3] / "benchmarks/simulations.py"))


@pytest.mark.parametrize("cell", sim.MAIN_CELLS, ids=str)
def test_both_intervals_hold_the_truth(cell):
    assert sim.sample_coverage(on_work_like_this, *cell, runs=1500)[0] >= 0.93
    assert sim.fixed_coverage(*cell, runs=1000)[0] >= 0.93


def test_the_simulation_catches_intervals_that_are_too_narrow():
    for method in (sim.pooled, sim.student_t):
        assert sim.sample_coverage(method, "5% hopeless, others 98%", 20, 20, runs=300)[0] < 0.8


def test_work_like_this_is_narrower_than_one_observation_a_case():
    cell = "Beta(9, 1)", 50, 20, 100
    width = sim.sample_coverage(on_work_like_this, *cell)[1]
    assert width < 0.6 * sim.sample_coverage(sim.wilson_on_cases, *cell)[1]


@pytest.mark.parametrize(("trials", "after_trials"), [(1, 1), (4, 4), (20, 1), (sim.UNEQUAL, 4)])
def test_false_alarms_stay_below_five_percent(trials, after_trials):
    alarms, held = sim.comparisons("Beta(9, 1)", 30, trials, sim.unchanged, 1000, after_trials)
    assert alarms <= 0.05
    assert held >= 0.93


def test_one_lost_case_of_45_is_seen_among_noisy_ones():
    assert sim.comparisons("Beta(0.4, 0.6)", 45, 20, sim.one_case_lost, runs=100)[0] == 1


@pytest.mark.parametrize("labels", [40, 400])
@pytest.mark.parametrize("truth", [0.5, 0.95])
def test_the_corrected_interval_holds_the_truth(truth, labels):
    assert sim.judge_coverage(truth, 0.3, 0.1, labels, judged=200, runs=1000)[0] >= 0.93
