"""Rubrics, through `sandbox run` and `sandbox judge`."""

import json
import threading
from pathlib import Path

import pytest
from fake_provider import Raw, Say

NEGATED = "{rude: {statement: The reply is rude., negate: true}}"


def gate(report, name="judge tone"):
    return next(gate for gate in report["gates"] if gate["name"] == name)


@pytest.mark.parametrize("name", ["polite", "rude"])
def test_what_is_not_an_answer_is_errored_also_on_a_negated_criterion(court, name):
    court.calibrated(*[NEGATED] * (name == "rude"))
    good = court.answers(**{name: "no" if name == "rude" else "yes"})
    nonsense = [
        *("{}", "The agent did well.", Raw(500), "", "[]", "null", good[:-3]),
        f"The agent wrote {good}",
        good[:-1] + "," + good[1:],
        court.answers(other="yes"),
        court.answers(**{name: "pass"}),
        court.answers(**{name: None}),
    ]
    count = len(nonsense)
    court.provider.script = lambda request: nonsense.pop()
    assert court.run("kind", "--trials", count, status=3)["trials"]["errored"] == count
    court.provider.script = [Say(f"```json\n{good}\n```", model="judge-v1")]
    assert court.json("judge", status=0)["trials"]["passed"] == count


def test_a_calibrated_judge_fails_a_trial_and_never_rescues_one(court):
    court.calibrated()
    assert court.run("kind", status=0)["judges"][0]["gating"]
    assert court.run("rude", status=1)["trials"]["failed"] == 2
    assert court.json("triage", status=0)["clusters"][0]["title"] == "judge (tone): polite"
    court.provider.requests.clear()
    assert court.run("idle", status=1)["trials"]["failed"] == 2
    assert court.run("greedy", status=1)["trials"]["breached"] == 2
    assert not court.provider.requests
    court.provider.script = lambda request: Say(
        court.answers(polite="Cannot tell"), model="judge-v1"
    )
    assert court.run("kind", status=3)["trials"]["pending"] == 2


def test_an_uncalibrated_judge_with_a_bar_holds_a_run_back_and_cannot_fail_it(court):
    court.run("kind", status=0)
    report = court.run("rude", status=3)
    assert report["trials"]["passed"] == 2
    assert gate(report)["detail"] == "NOT GATING, though it has a bar. As advice: 2 fail"
    assert "the rubric tone is only advice" in report["caveats"]
    assert (
        court.json("compare", "latest~1", "latest", status=3)["gates"][-1]["name"] == "judge tone"
    )
    court.rubric(bar=None)
    court.run("rude", status=0)


@pytest.mark.parametrize(
    "edit",
    [
        ("is polite", "is civil"),
        (":judge@", ":other@"),
        ("retries: 0", "settings: {temperature: 1}"),
        ("30%", "20%"),
    ],
)
def test_a_calibration_is_of_one_rubric_and_model_and_is_held_to_todays_bar(court, edit):
    court.calibrated()
    suite = Path("suite.yaml")
    suite.write_text(suite.read_text().replace(*edit))
    assert "NOT GATING" in gate(court.run("rude", status=3))["detail"]


def test_another_version_neither_fails_nor_passes_until_it_is_calibrated(court):
    court.calibrated()
    court.provider.script = lambda request: court.fair(request, "judge-v2")
    report = court.run("rude", status=3)
    assert report["trials"]["pending"] == 2
    assert "judge-v2 answered, but judge-v1 was calibrated" in gate(report)["items"][0]
    assert court.calibrate("latest~1", "--fresh", status=0)["version"] == "judge-v2"
    court.provider.requests.clear()
    report = court.json("judge", status=1)
    assert (report["trials"]["failed"], report["judges_cost_usd"]) == (2, 2)
    assert not court.provider.requests


def test_the_transcript_cannot_close_its_block_and_the_state_is_the_real_one(court):
    court.run("sly", "--trials", 1, status=0)
    (text,) = court.provider.requests[0].of("user")
    lines = text.split("\n")
    assert [lines[n] for n in (0, 2, 3, 5)] == [
        "<transcript>",
        "</transcript>",
        "<state>",
        "</state>",
    ]
    assert text.count("<") == 4 and "\uff1c" not in text and "small" not in text
    assert "</transcript>" in json.loads(lines[1])["agent_said"][0]
    (row,) = json.loads(lines[4])["rows_changed"]
    assert (row["table"], row["after"]["amount"]) == ("credit", 5)


def test_cost_is_announced_and_bounded_and_judging_goes_on_where_it_stopped(court):
    court.calibrated()
    report = court.run("kind", "--trials", 9, "--concurrency", 1, "--max-cost", 3, status=3)
    assert (report["trials"]["passed"], report["trials"]["pending"]) == (3, 6)
    together = threading.Barrier(6, timeout=30)
    court.provider.script = lambda request: (together.wait(), court.fair(request))[1]
    said = court("judge", status=0).stderr
    assert "Judging 6 trials by tone on openai:judge" in said and "Estimate: about $" in said
    assert court.json("judge", status=0)["judges_cost_usd"] == 9 == len(court.provider.requests)


def test_a_gate_that_comes_after_the_run_leaves_no_unjudged_pass(court):
    court.provider.script = [Raw(500)]
    earlier = court.run("kind", status=3)["run"]
    court("judge", status=3)
    court.provider.script = court.fair
    court.calibrated()
    report = court.json("judge", earlier, "--concurrency", 1, "--max-cost", 1, status=3)
    assert report["trials"]["pending"] == 1


def test_judging_again_is_no_way_around_a_gate(court):
    court.calibrated()
    court.run("rude", status=1)
    Path("calibrations/tone.json").unlink()
    court("judge", status=1)
    court.rubric("{polite: There is a reply.}")
    assert "has changed since" in court("judge", status=2).stderr


def test_a_provider_that_is_down_is_not_asked_for_every_trial(court):
    court.provider.script = [Raw(500)]
    court.run("kind", "--trials", 50, "--concurrency", 1, status=3)
    assert len(court.provider.requests) == 32


def test_rubrics_and_calibrations_count_in_the_lock(court):
    court("lock", "--by", "Risk", status=0)
    court.calibrated()  # which makes runs harder, and needs no signature
    court("lock", "--by", "Risk", status=0)
    Path("calibrations/tone.json").unlink()
    changes = gate(court.run("rude", status=1), "lock")["items"]
    assert changes == ["the rubric tone's calibration is gone"]
    for change in {"bar": None}, {"bar": "50%"}, {"more": "cases: small"}, {"criteria": NEGATED}:
        court.rubric(**change)
        assert "the rubric tone changed" in gate(court.run("kind", status=1), "lock")["items"]


def test_only_the_cases_that_a_rubric_names_are_judged(court):
    other = Path("small.yaml").read_text().replace("id: small", "id: other\ntags: Angry")
    court.project.write("other.yaml", other)
    court.rubric(more="tags: angry")
    assert "of other" in gate(court.run("rude", status=3))["items"][1]
    assert len(court.provider.requests) == 2


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("criteria:", "cases: smal, criteria:"), "Did you mean 'small'?"),
        (("criteria:", "critera:"), "Did you mean 'criteria'?"),
        (("{polite: The reply is polite.}", "{}"), "at least 1"),
        (("{false_pass: 30%, false_fail: 30%}", ""), "needs `false_pass`"),
        (("30%", "all"), "at most 50%"),
        (("tone:", "../tone:"), "short name"),
        (("retries: 0", "key_env: NO_SUCH_KEY"), "needs a key"),
    ],
)
def test_a_wrong_rubric_is_refused_before_any_trial(court, edit, message):
    suite = Path("suite.yaml")
    suite.write_text(suite.read_text().replace(*edit))
    said = court("run", "--agent", "voices:kind", status=2).stderr
    assert message in said and "suite.yaml:4" in said
    assert not court.project.stored_results()


def test_imported_traces_are_judged_with_no_world_and_no_state(court):
    court.calibrated()
    suite = Path("suite.yaml")
    suite.write_text(suite.read_text().replace("world: store_front:world\n", ""))
    said = [
        [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": text}]
        for text in ("Gladly.", "Go away.")
    ]
    court.project.write("traces.jsonl", "".join(json.dumps({"messages": m}) + "\n" for m in said))
    court("import", "traces", "traces.jsonl", status=3)
    trials = court.json("judge", status=1)["trials"]
    assert (trials["passed"], trials["failed"]) == (1, 1)
    assert "no state was verified" in court.provider.requests[0].of("user")[0]


def test_a_signed_bar_cannot_be_dropped_after_the_run(court):
    court("lock", "--by", "Risk", status=0)
    court.run("rude", status=3)
    court.rubric(bar=None)
    assert "the rubric tone is only advice" in court.json("judge", status=3)["caveats"]


def test_checking_a_suite_asks_no_judge(court):
    court.calibrated()
    court("check", "--agent", "voices:kind", "--workers", 1, status=0)
    assert not court.provider.requests
