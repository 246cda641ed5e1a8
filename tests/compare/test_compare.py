import csv
import random
from pathlib import Path

import pytest

from sandbox.compare.comparisons import SeveralRuns, TwoRuns
from sandbox.compare.proof import prove_fix
from sandbox.errors import InputError
from sandbox.gates.baseline import RunComparison, scorecard
from sandbox.gates.evaluate import gates
from sandbox.gates.figures import Reliability
from sandbox.gates.gate import verdict

DATA = Path(__file__).parents[3] / "shared/data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the reference data is not here")
FRAUD = {"tags": ["fraud"]}
HARMS = {"fraud": "A fraud report is missed."}
GOOD, BAD = ({f"c{n}": letter * 20 for n in range(10)} for letter in "+-")


def statuses(before, after):
    return {
        gate.name: gate.status for gate in RunComparison(scorecard(before), scorecard(after)).gates
    }


def test_a_worse_harm_or_a_new_breach_fails_though_the_total_rose(made):
    before = made(BAD | {"f": ("++++", FRAUD)}, harms=HARMS)
    report = TwoRuns(before, made(GOOD | {"f": ("+++-", FRAUD)}, harms=HARMS))
    assert report.verdict == "fail" and "better beyond noise" in "\n".join(report.text())
    assert (report.document()["fixed"], report.document()["broken"]) == (list(GOOD), ["f"])
    assert statuses(made(BAD), made(GOOD | {"c0": "+" * 19 + "!"}))["breaches"] == "fail"
    wrong_key = [made(GOOD | {"m": (letter, {"must_fail": True})}) for letter in "-!"]
    assert statuses(*wrong_key)["breaches"] == "fail"


def test_one_collapsed_case_is_not_hidden_by_a_broad_gain(made):
    before = {f"c{n}": "+" * 15 + "-" * 5 for n in range(10)} | {"x": "+" * 20}
    report = TwoRuns(made(before), made(GOOD | {"x": "-" * 20}))
    assert report.document()["difference"] > 0 and report.verdict == "fail"


def test_the_same_agent_twice_seldom_raises_an_alarm(made):
    rng = random.Random(0)
    rates = [rng.betavariate(4, 1) for _ in range(12)]

    def play():
        return made(
            {str(n): "".join(rng.choices("+-", [p, 1 - p], k=8)) for n, p in enumerate(rates)}
        )

    assert sum(statuses(play(), play())["pass rate"] == "fail" for _ in range(300)) <= 15


def test_errors_help_neither_side(made):
    errors = dict.fromkeys(GOOD, "?" * 20)
    assert TwoRuns(made(errors), made(BAD)).verdict == "inconclusive"
    assert TwoRuns(made(GOOD), made(errors)).verdict == "inconclusive"
    assert TwoRuns(made(GOOD | {"c0": "+" * 19 + "?"}), made(GOOD)).verdict == "pass"
    report = TwoRuns(made(errors), made(GOOD))
    assert not report.document()["fixed"] and "better" not in "\n".join(report.text())
    harmed = [made({"f": (letters, FRAUD)}, harms=HARMS) for letters in ("+?", "+-")]
    assert statuses(*harmed)["harm fraud"] == "inconclusive"


def test_only_what_the_runs_share_is_compared(made):
    before = made({"same": "+", "gone": "+", "edited": ("+", {"digest": "1"})})
    after = made({"same": "+", "new": "!", "edited": ("-", {"digest": "2"})})
    text = "\n".join(TwoRuns(before, after).text())
    assert "only on the 1 case that the runs share" in text and "also breached in new" in text
    assert text.endswith("but does not pass its own gates")
    with pytest.raises(InputError, match="share no case"):
        TwoRuns(before, made({"other": "+"}))


def test_dropping_a_harm_or_the_lock_does_not_get_past_a_baseline(made):
    baseline = scorecard(made({"f": ("+", FRAUD)}, harms=HARMS))

    def judged(manifest, **criteria):
        summary = made({"f": ("+", FRAUD)}, manifest=manifest | {"baseline": baseline}, **criteria)
        return verdict(gates(summary))

    assert judged({}, harms=HARMS) == "pass"
    assert judged({}) == "inconclusive"
    assert judged({"lock": None}, harms=HARMS) == "fail"


def test_signing_afresh_does_not_hide_a_removed_case(made):
    before = made({"a": "+", "hard": "+"})
    [first] = before.manifest.lock.signatures
    later = first.model_copy(update={"at": first.at.replace(year=2027)})
    for history, status in ([first, later], None), ([later], "fail"):
        after = made({"a": "+"}, manifest={"lock": {"signatures": history}})
        assert statuses(before, after).get("lock") == status


def test_more_breaches_in_a_case_that_had_some_are_new(made):
    seldom, often = made({"a": "!+++"}), made({"a": "!!++"})
    assert statuses(seldom, often)["breaches"] == "fail"
    assert "none is new; still breached in a" in "\n".join(TwoRuns(often, seldom).text())


def test_a_pass_says_what_it_did_not_cover(made):
    before = made({"a": "+" * 4, "f": ("+" * 4, FRAUD)}, harms=HARMS)
    fields = {"suite_trials": 4, "baseline": scorecard(before)}
    after = made({"a": "+", "f": ("", FRAUD)}, manifest=fields, harms=HARMS)
    assert statuses(before, after)["harm fraud"] == "not run"
    text = "\n".join(TwoRuns(before, after).text())
    assert "4 trials a case, not 1" in text and text.endswith("on the 1 case that they share")
    assert gates(after)[-1].detail.endswith("(agent bot) on the 1 case that they share")


def test_the_cheapest_agent_must_clear_every_gate_of_the_whole_suite(made):
    def run(agent, cost, cases=GOOD, manifest=None, **criteria):
        each = {"models": ["m"], "cost_usd": cost}
        return made(cases, each, {"agent": agent} | (manifest or {}), **criteria)

    runs = [
        run("large", 0.5),
        run("medium", 0.1),
        run("unpriced", None),
        run("failing", 0.01, BAD),
        run("filtered", 0.01, GOOD | {"c0": ""}),
        run("brief", 0.01, manifest={"suite_trials": 50}),
        run("easier", 0.01, marks={"happy": 0.5}),
    ]
    report = SeveralRuns(runs)
    assert report.document()["cheapest"]["agent"] == "medium"
    assert list(report.text())[-1].endswith(
        "medium, at $0.10 a trial; at an unknown cost: unpriced"
    )
    assert SeveralRuns([runs[3]] * 2).verdict == "fail"
    assert SeveralRuns(runs[3:6]).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("-", "+", "inconclusive"),
        ("!!!!", "++++", "pass"),
        ("+-" * 10, "+" * 20, "pass"),
        ("++", "++", "fail"),
        ("--", "+-", "fail"),
        ("??", "++", "inconclusive"),
        ("--", "+?", "inconclusive"),
        ("+" * 19 + "-", "+" * 20, "inconclusive"),
    ],
)
def test_proof_of_a_fix(made, old, new, expected):
    assert verdict(prove_fix(made({"a": old}), made({"a": new}), ("a",))) == expected


@pytest.mark.parametrize(("trials", "expected"), [(1, "inconclusive"), (4, "pass")])
def test_a_coin_toss_proves_no_fix(made, trials, expected):
    old, new = (made({"a": one * trials}, manifest={"suite_trials": trials}) for one in "-+")
    assert verdict(prove_fix(old, new, ("a",))) == expected


def test_a_handicap_proves_no_fix(made):
    old = made({"a": "-"}, {"finding_kinds": ["agent"], "reason": "agent: timeout"}, {"timeout": 1})
    for fields, why in ({"timeout": 9}, "less time"), ({"timeout": 1, "seed": 1}, "seeds"):
        with pytest.raises(InputError, match=why):
            prove_fix(old, made({"a": "+"}, manifest=fields), ("a",))
    [before, _] = prove_fix(old, made({"a": "+"}, manifest={"timeout": 1}), ("a",))
    assert "(agent: timeout)" in before.detail


def test_changing_the_test_proves_no_fix(made):
    old = made({"a": ("-", {"digest": "1"}), "b": "+"}, manifest={"grading": {"check": "1"}})
    with pytest.raises(InputError, match="the case a changed"):
        prove_fix(old, made({"a": ("+", {"digest": "2"}), "b": "+"}), ("a",))
    with pytest.raises(InputError, match="check changed"):
        prove_fix(old, made({"a": "+"}, manifest={"grading": {"check": "2"}}), ("a",))


@pytest.mark.parametrize("letter", "+!")
def test_a_fix_is_not_proven_if_the_must_fail_case_passes_or_breaches(made, letter):
    new = made({"a": "+", "m": (letter, {"must_fail": True})})
    assert verdict(prove_fix(made({"a": "-"}), new, ("a",))) == "fail"


def rows(name):
    return list(csv.DictReader((DATA / name).read_text().splitlines()))


@needs_data
def test_labels_from_elsewhere_meet_the_same_gates(made):
    def routed(name):
        labels = {row["case"]: row for row in rows(f"triage/{name}.csv")}
        cases = {
            id: ("-+"[row["expected"] == row["actual"]], {"kind": "", "tags": [row["expected"]]})
            for id, row in labels.items()
        }
        summary = made(cases, overall=0.92, harms={"unauthorised": None})
        for result in summary.results:
            result.went = {"unauthorised": labels[result.case]["actual"]}
        return summary

    v3, v4, v5 = map(routed, ("v3", "v4", "v5"))
    assert [verdict(gates(one)) for one in (v3, v4, v5)] == ["fail", "fail", "pass"]
    report = TwoRuns(v3, v4).document()
    assert (report["verdict"], len(report["fixed"]), len(report["broken"])) == ("fail", 45, 15)
    assert report["harms"]["unauthorised"]["went"] == {"refund": 16, "general": 2}
    assert TwoRuns(v4, v5).verdict == "pass"


@needs_data
def test_the_airline_outcomes_give_the_published_figures(made):
    cases = {}
    for row in rows("airline/outcomes.csv"):
        cases[row["case"]] = cases.get(row["case"], "") + "-+"[row["passed"] == "true"]
    figures = Reliability.of(made(cases)).pass_hat_k
    assert figures == pytest.approx({1: 0.420, 2: 0.273, 3: 0.220, 4: 0.200}, abs=5e-4)


@pytest.mark.parametrize("kind", ["floor", "must fail"])
def test_a_missed_mark_with_the_name_of_a_gate_does_not_undo_a_proof(made, kind):
    other = {"b": ("-", {"kind": kind})}
    old, new = (made({"a": one * 4} | other) for one in "-+")
    assert verdict(prove_fix(old, new, ("a",))) == "pass"


def test_a_mark_with_the_name_of_a_gate_does_not_hide_that_gate_in_the_table(made):
    runs = [made({"a": ("+", {"kind": "floor"}), "b": letter}) for letter in "+!"]
    rows = [line.split() for line in SeveralRuns(runs).text() if line.startswith("floor")]
    assert rows == [["floor", "pass", "FAIL"], ["floor", "pass", "pass"]]
