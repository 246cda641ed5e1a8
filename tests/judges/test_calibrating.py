"""`sandbox calibrate`."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from fake_provider import Raw

from sandbox.evidence.annotations import Label
from sandbox.store.annotations import AnnotationLog

STORED = Path("calibrations/tone.json")


def test_both_error_rates_kappa_and_the_corrected_rate(court):
    _, good = court.labelled()
    # Three of the ten kind replies are labelled bad, and one rude reply good.
    flipped = [t for t in good if good[t]][:3] + [t for t in good if not good[t]][:1]
    rows = (f"small;{t};{'YES' if ok != (t in flipped) else 'no'}\r\n" for t, ok in good.items())
    court.project.write("labels.csv", ("Case;Trial;Label\r\n" + "".join(rows)).encode("utf-16"))
    report = court.calibrate(status=1)
    assert report["confusion"] == {"true_pass": 7, "false_pass": 3, "true_fail": 9, "false_fail": 1}
    assert report["false_pass"]["interval"] == pytest.approx([0.0889, 0.5323], abs=1e-4)
    assert report["false_fail"]["interval"] == pytest.approx([0.0224, 0.4709], abs=1e-4)
    assert report["kappa"] == pytest.approx(0.6)
    assert report["corrected"]["rate"] == pytest.approx(0.4)
    text = court("calibrate", "tone", "--labels", "labels.csv", status=1).stdout
    assert "False passes: 3/12 = 25%" in text and "it stays advice" in text
    assert len(court.provider.requests) == 20  # the run's own answers were used


def test_a_perfect_score_on_few_labels_does_not_meet_the_bar(court):
    court.labelled(8)
    report = court.calibrate(status=1)
    assert report["kappa"] == 1 and "may be as high as 49%" in report["outcome"]


def test_labels_from_review_count_once_for_each_transcript(court):
    run, good = court.labelled()
    with closing(AnnotationLog(run.folder)) as log:
        for trial, ok in good.items():
            for by in "first", "second":
                disputed = by == "second" and trial == 0
                log.add(Label("small", trial, 1, by, "pass" if ok != disputed else "rescued"))
    report = court.json("calibrate", "tone", status=0)
    assert (report["repeated"], report["disputed"]) == (19, 1)
    assert sum(report["confusion"].values()) == 19
    assert report["labelled_by"] == ["first", "second"]


def test_an_unfinished_calibration_replaces_nothing_and_can_go_on(court):
    court.calibrated()
    before = STORED.read_bytes()
    court.provider.script = [Raw(500)]
    assert court.calibrate("--fresh", status=3)["errored"] == 20
    court.provider.script = lambda request: court.fair(request, "judge-v2")
    court.calibrate("--fresh", "--concurrency", 1, "--max-cost", 5, status=3)
    assert STORED.read_bytes() == before
    court.provider.requests.clear()
    assert court.calibrate(status=0)["version"] == "judge-v2"
    assert len(court.provider.requests) == 15


def test_wrong_labels_are_refused_with_their_line(court):
    court.labelled(2)
    for text, message in {
        "case,trial,label\nsmall,0,maybe": "labels.csv:2: label: 'maybe' is not a label",
        "case,trial,label\nsmall,0,": "is not a label",
        "case,trial,label\nsmal,0,pass": "Did you mean 'small'?",
        "case,trial,label\nsmall,7,pass": "has no trial 7",
        "case,label\nsmall,pass": "has several trials",
        "case,trial,verdict\nsmall,0,pass": "has no column `label`",
        "case,trial,label\nsmall,0,pass": "1 good and 0 bad",
        "case,trial,label,rubric\nsmall,0,pass,tones": "Did you mean 'tone'?",
    }.items():
        court.project.write("labels.csv", text)
        assert message in court("calibrate", "tone", "--labels", "labels.csv", status=2).stderr


def test_a_damaged_calibration_is_not_taken_for_none(court):
    court.project.write(STORED, "<<<<<<< HEAD")
    assert "is damaged" in court("run", "--agent", "voices:kind", status=2).stderr


def test_a_judge_that_passes_everything_on_the_synthetic_set(court):
    shutil.copytree(Path(__file__).with_name("synthetic"), "synthetic")
    suite = Path("synthetic/suite.yaml")
    suite.write_text(suite.read_text().replace("http://127.0.0.1:8080", court.provider.url))
    court("import", "traces", "synthetic/traces.jsonl", status=3)
    words = "calibrate", "tone", "--suite", "synthetic", "--labels", "synthetic/labels.csv"
    report = court.json(*words, status=1)
    assert (report["false_pass"]["count"], report["kappa"], report["corrected"]) == (10, 0, None)


def test_labels_may_name_a_trace_by_the_address_that_its_file_had(court):
    replies = {"jo@mail.test": "Gladly.", "206-555-0177": "Go away."}
    traces = (
        {"id": id, "messages": [{"role": "assistant", "content": reply}]}
        for id, reply in replies.items()
    )
    court.project.write("t.jsonl", "\n".join(map(json.dumps, traces)))
    court.project.write("labels.csv", "case,label\njo@mail.test,pass\n206-555-0177,fail\n")
    court("import", "traces", "t.jsonl", status=3)
    assert "Kappa: 1.00" in court("calibrate", "tone", "--labels", "labels.csv", status=1).stdout
