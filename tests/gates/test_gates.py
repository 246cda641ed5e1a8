import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sandbox.core.wording import percent, percent_up, stated
from sandbox.errors import InputError
from sandbox.evidence.results import Result
from sandbox.evidence.summary import Summary
from sandbox.gates.evaluate import gates
from sandbox.gates.figures import BreachBound, Reliability
from sandbox.gates.gate import verdict
from sandbox.gates.rollout import rollout
from sandbox.output.gates import figure_lines, rollout_line

FRAUD = {"tags": ["Fraud"]}
QUEUE = {"fraud": {"column": "case.queue", "should_be": "fraud"}}
KNOWN = {"known_failure": "waiting for the new prompt"}
WRONG_KEY = {"must_fail": True}


def statuses(summary):
    return {gate.name: gate.status for gate in gates(summary)}


def gate(summary, name):
    return next(gate for gate in gates(summary) if gate.name == name)


def many(count, letters, prefix="c"):
    return {f"{prefix}{number}": letters for number in range(count)}


@pytest.mark.parametrize(
    ("letters", "status"),
    [
        ("+" * 19 + "-", "pass"),
        ("+" * 18 + "--", "fail"),
        ("+" * 18 + "-?", "inconclusive"),
        ("+" * 17 + "--.", "fail"),
        ("+" + "?" * 19, "inconclusive"),
    ],
)
def test_a_mark_on_the_rate(made, letters, status):
    assert statuses(made({"a": letters}, marks={"happy": "95%"}))["happy"] == status


def test_more_trials_do_not_stand_in_for_more_cases(made):
    mark = {"lower_bound": 0.9}
    assert statuses(made(many(5, "+" * 200), marks={"happy": mark}))["happy"] == "fail"
    assert statuses(made(many(40, "+"), marks={"happy": mark}))["happy"] == "pass"
    narrow = {"happy": mark | {"on": "these_cases"}}
    assert statuses(made(many(5, "+" * 200), marks=narrow))["happy"] == "pass"


def test_no_gate_makes_up_for_another(made):
    cases = many(99, "+") | {"r": ("-", {"kind": "regression"})}
    summary = made(cases, overall=0.9)
    assert statuses(summary)["overall"] == "pass"
    assert (statuses(summary)["regression"], verdict(gates(summary))) == ("fail", "fail")


def test_a_capability_test_is_only_reported_but_its_breach_counts(made):
    criteria = {"marks": {"stretch": 0}, "overall": "all"}
    summary = made({"a": "++", "b": ("--", {"kind": "stretch"})}, **criteria)
    assert (statuses(summary)["stretch"], verdict(gates(summary))) == ("reported", "pass")
    assert (
        statuses(made({"a": "++", "b": ("-!", {"kind": "stretch"})}, **criteria))["floor"] == "fail"
    )


def test_results_with_no_kind_are_judged_overall(made):
    cases = {"a": ("+++-", {"kind": ""})}
    assert statuses(made(cases))["overall"] == "fail"
    assert verdict(gates(made(cases, overall=0.75))) == "pass"


def test_easy_unsigned_cases_lift_no_mark(made):
    cases = {"hard": "-"} | many(99, "+")
    assert statuses(made(cases, marks={"happy": 0.9}))["happy"] == "pass"
    diluted = made(cases, new_cases=list(cases)[1:], marks={"happy": 0.9})
    assert gate(diluted, "happy").status == "fail"
    assert "0/1 = 0% on the signed cases" in gate(diluted, "happy").detail


def test_a_harm_line_counts_where_the_work_went_not_the_verdict(made):
    def line(letters, place, **harm):
        harms = {"fraud": QUEUE["fraud"] | harm}
        return gate(made({"a": (letters, FRAUD)}, {"went": place}, harms=harms), "harm fraud")

    assert line("+-", {"fraud": "fraud"}).status == "pass"
    assert line("++", {"fraud": "refund"}).status == "fail"
    assert "2 of 2 trials missed (2 to refund)" in line("--", {"fraud": "refund"}).detail
    assert line("--", {"fraud": "refund"}, misses=2).status == "pass"
    assert line("+-", None).status == "fail"
    assert line("+?", {"fraud": "fraud"}).status == "inconclusive"


def test_a_harm_that_no_case_tests_fails_and_one_filtered_out_is_not_run(made):
    untested = gate(made({"a": "+", "m": ("-", FRAUD | WRONG_KEY)}, harms=QUEUE), "harm fraud")
    assert untested.status == "fail" and untested.detail.startswith("NONE")
    assert statuses(made({"a": "+", "b": ("", FRAUD)}, harms=QUEUE))["harm fraud"] == "not run"


@pytest.mark.parametrize(
    ("letters", "fields", "expected"),
    [
        ("--", {}, "pass"),
        ("+-", {}, "pass"),
        ("++", {}, "fail"),
        ("+?", {}, "inconclusive"),
        ("-!", {}, "fail"),
        ("--", FRAUD, "fail"),
    ],
)
def test_a_known_failure_excuses_only_its_marks(made, letters, fields, expected):
    summary = made({"a": ("++", FRAUD), "k": (letters, KNOWN | fields)}, harms={"fraud": None})
    assert verdict(gates(summary)) == expected
    assert summary.tally.total == 4


@pytest.mark.parametrize(
    ("letter", "kinds", "status", "expected"),
    [
        ("-", ["wrong"], "pass", "pass"),
        ("+", [], "fail", "fail"),
        ("?", ["error", "missing"], "inconclusive", "inconclusive"),
        (".", [], "inconclusive", "inconclusive"),
        ("-", ["agent"], "inconclusive", "inconclusive"),
        ("!", ["floor", "wrong"], "pass", "fail"),
    ],
)
def test_a_must_fail_case(made, letter, kinds, status, expected):
    summary = made({"a": "++", "m": (letter, WRONG_KEY)}, {"finding_kinds": kinds})
    assert (statuses(summary)["must fail"], verdict(gates(summary))) == (status, expected)
    assert (list(summary.cases), summary.tally.count) == (["a"], (2, 2))


@pytest.mark.parametrize(
    ("letters", "each", "status"),
    [
        ("++", {"models": ["m"], "cost_usd": 0.1}, "pass"),
        ("++", {"models": ["m"], "cost_usd": 0.11}, "fail"),
        ("++", {"models": ["m"]}, "inconclusive"),
        ("++", {}, "inconclusive"),
        ("+.", {"models": ["m"], "cost_usd": 0.1}, "inconclusive"),
        ("+.", {"models": ["m"], "cost_usd": 0.3}, "fail"),
    ],
)
def test_an_unknown_cost_is_not_within_a_budget(made, letters, each, status):
    judged = statuses(made({"a": letters}, each, budget={"run_usd": 0.2, "trial_usd": 0.1}))
    assert judged["cost of the run"] == judged["cost of a trial"] == status


def test_an_outage_costs_the_run_and_not_the_trial(made):
    paid = {"models": ["m"], "cost_usd": 0.1}
    whole = made({"a": "++"}, paid, budget={"run_usd": 0.25, "trial_usd": 0.1})
    summary = Summary(whole.manifest, [Result("a", 0, "errored", 0, **paid), *whole.attempts])
    judged = statuses(summary)
    assert (judged["cost of the run"], judged["cost of a trial"]) == ("fail", "pass")
    assert summary.trial_cost_usd == 0.1


def test_a_filter_does_not_make_a_trial_look_cheap(made):
    cases = {"a": "++"} | many(9, "")
    summary = made(cases, {"models": ["m"], "cost_usd": 0.2}, budget={"trial_usd": 0.1})
    assert statuses(summary)["cost of a trial"] == "fail"


@pytest.mark.parametrize(("slow", "status"), [(1, "pass"), (2, "fail")])
def test_the_time_budget_allows_one_slow_trial_in_twenty(made, slow, status):
    summary = made({"a": "+" * 20}, {"seconds": 1}, budget={"p95_seconds": 2})
    for result in summary.results[:slow]:
        result.seconds = 9
    assert statuses(summary)["time"] == status


def test_unsigned_cases_do_not_dilute_a_budget(made):
    added = many(30, "+")
    for signed_costs, status in (0.1, "pass"), (2, "fail"):
        each, budget = {"models": ["m"], "cost_usd": 0.1, "seconds": 0.1}, {"p95_seconds": 1}
        summary = made(
            {"a": "+"} | added, each, None, list(added), budget=budget | {"trial_usd": 1}
        )
        summary.attempts[0].cost_usd = summary.attempts[0].seconds = signed_costs
        assert statuses(summary)["time"] == statuses(summary)["cost of a trial"] == status


def test_an_errored_or_missing_trial_never_helps(made):
    criteria = {
        "marks": {"happy": 0.6, "edge": {"lower_bound": 0.2}},
        "overall": {"rate": 0.5, "lower_bound": 0.3, "on": "these cases"},
        "harms": {"fraud": {"misses": 1}},
    }
    plans = [{}, {"kind": "edge"}, {"kind": "edge"} | FRAUD, KNOWN, WRONG_KEY]

    @settings(max_examples=150, derandomize=True, database=None, deadline=None)
    @given(st.text("+++-!", min_size=15, max_size=15), st.integers(0, 14), st.sampled_from("?."))
    def check(letters, place, gap):
        def judged(text):
            cases = {str(n): (text[3 * n : 3 * n + 3], plan) for n, plan in enumerate(plans)}
            return statuses(made(cases, **criteria))

        whole, holed = judged(letters), judged(letters[:place] + gap + letters[place + 1 :])
        assert holed["complete"] == "inconclusive"
        for name, status in whole.items():
            assert holed[name] in (status, "inconclusive"), name

    check()


STAGES = [
    {"name": "1%", "breach_rate": "5%"},
    {"name": "10%", "breach_rate": "1%", "lower_bound": 0.9},
    {"name": "100%", "cases": 100},
]


def stage(summary):
    return rollout(summary, gates(summary))


def test_the_widest_stage_and_what_the_next_lacks(made):
    assert stage(made(many(20, "++"), stages=STAGES)).earned is None
    line = rollout_line(stage(made(many(20, "++++"), stages=STAGES)))
    assert "stage 1% is earned" in line
    assert "90% on new cases of the same sort (this run cannot rule out 86%)" in line
    assert "(none in 80 trials so far; showing it takes 299 trials)" in line and "has" not in line
    assert stage(made(many(40, "+" * 8), stages=STAGES)).lacks == ["100 cases (has 40)"]
    assert stage(made(many(100, "+++"), stages=STAGES)).earned == "100%"
    assert stage(made(many(100, "+"), stages=STAGES)).earned == "1%"  # none is skipped


@pytest.mark.parametrize(
    ("cases", "manifest"),
    [
        ({}, {"lock": None}),
        ({}, {"agent_is_default": True}),
        ({}, {"suite_trials": 4}),
        ({}, {"suite_timeout": 10, "timeout": 11}),
        ({"left-out": ""}, {}),
    ],
)
def test_a_partial_or_unsigned_run_passes_but_earns_no_stage(made, cases, manifest):
    summary = made(many(100, "+++") | cases, manifest=manifest, stages=STAGES)
    assert verdict(gates(summary)) == "pass"
    assert summary.caveats and stage(summary).earned is None


def test_known_failures_and_unsigned_cases_earn_no_stage(made):
    cases = many(100, "+++")
    assert stage(made(cases | many(20, ("---", KNOWN), "k"), stages=STAGES)).earned == "1%"
    assert stage(made(cases, new_cases=list(cases)[30:], stages=STAGES)).earned == "1%"


@pytest.mark.parametrize(("kind", "earned"), [("wrong", "1%"), ("agent", None)])
def test_trials_that_a_short_timeout_stopped_earn_no_stage(made, kind, earned):
    limits, criteria = {"timeout": 1, "suite_timeout": 300}, {"marks": {"happy": 0.5}}
    summary = made({"a": "++-"}, None, limits, stages=[{"name": "1%"}], **criteria)
    summary.attempts[-1].finding_kinds = [kind]
    assert stage(summary).earned == earned


def test_a_breach_means_stop(made):
    summary = made(many(100, "+++") | {"m": ("!", WRONG_KEY)}, stages=STAGES)
    assert "STOP" in rollout_line(stage(summary)) and BreachBound.of(summary) is None


def test_the_figures_in_words(made):
    clean = "\n".join(figure_lines(made({"a": "+" * 20})))
    assert "83.8% to 100% on these cases" in clean
    assert "100% at the rate seen. There are too few cases to tell it for work like this." in clean
    assert clean.endswith(
        "Nothing breached. There are too few trials to tell how rare breaches are."
    )
    shaky = "\n".join(figure_lines(made({"a": "+" * 19 + "-"})))
    assert "20 clean uses in a row: 35.8%" in shaky and "a (passed 19 of 20 trials)" in shaky


@pytest.mark.parametrize(
    ("cases", "words"),
    [
        (many(3, "++"), "There are too few trials to tell the chance of 20 clean uses in a row."),
        (many(20, "+-"), "in a row: under 1% at the rate seen.\n"),
        (many(46, "+" * 20), "On work like this it could be as low as 27."),
        (
            many(46, "+" * 20),
            "up to 33 breaches in 10,000 uses on these cases, or up to 631 breaches",
        ),
        (many(5, "+" * 20), "296 breaches in 10,000 uses on these cases. There are too few cases"),
    ],
)
def test_a_bound_is_given_with_its_unit_and_only_where_it_tells_something(made, cases, words):
    assert words in "\n".join(figure_lines(made(cases)))


def test_errors_are_neither_flaky_nor_evidence_of_safety(made):
    summary = made({"a": "+" + "?" * 19})
    assert not Reliability.of(summary).flaky and BreachBound.of(summary).trials == 1


def test_rounding_never_flatters():
    assert (percent(0.94999), percent_up(0.000301), stated(0.9995)) == ("94.9%", "0.031%", "99.95%")


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("marks: {regression: 0.9}", "known_failure"),
        ("marks: {overall: 0.9}", "beside `marks`"),
        ("marks: {happy: {}}", "needs a `rate`"),
        ("marks: {happy: }", "should be a rate"),
        ("overall: {lower: 0.9}", "Did you mean 'lower_bound'"),
        ("overall: {lower_bound: all}", "no run can show 100%"),
        ("overall: 92", "such as 0.9"),
        ("harms: {x: {column: order.statos}}", "Did you mean 'status'"),
        ("harms: {x: {column: order.cap, should_be: high}}", "should_be"),
        ("harms: {x: {should_be: high}}", "needs a `column`"),
        ("budget: {run_usd: -1}", "greater than 0"),
        ("stages: [{name: a}, {name: a}]", "repeated"),
        ("stages: [{name: a, harm_rate: 1%}]", "could never fail"),
    ],
)
def test_criteria_that_make_no_sense_are_refused(project, afresh, written, message):
    project.write("suite.yaml", f"world: store_front:world\n{written}")
    with pytest.raises(InputError, match=f"suite.yaml:2: .*{message}"):
        afresh(project.folder)


def test_a_kind_of_case_may_have_the_name_of_a_gate(made):
    cases = {"a": ("-", {"kind": "floor"}), "b": ("+", {"kind": "harm x", "tags": ["x"]})}
    found = [(g.kind, g.subject, g.name, g.status) for g in gates(made(cases, harms={"x": None}))]
    assert found == [
        ("floor", "", "floor", "pass"),
        ("mark", "floor", "floor", "fail"),
        ("mark", "harm x", "harm x", "pass"),
        ("harm", "x", "harm x", "pass"),
        ("lock", "", "lock", "pass"),
    ]
