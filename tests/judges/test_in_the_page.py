"""A real judge, and `sandbox review`."""

import pytest
from browser import chromium, page  # noqa: F401
from reviewing import at, served

from sandbox.store.runs import Store

# ruff: noqa: F811


@pytest.mark.slow
def test_the_opinion_is_shown_once_the_trial_is_labelled(court, page):
    court.calibrated()
    court.project.write("suite.yaml", "world: store_front:world\ntrials: 2\n")
    court.run("rude", status=0)
    court.rubric()
    court("judge", status=1)
    with served(run := Store().find()) as server:
        for address in "", "run", at(run, path="case"), at(run):
            page.goto(server.url + address)
            assert "I read it." not in page.content()
            assert page.locator(".badge.bad, .cell.failed").count() == 0
        assert "hidden until you label" in page.inner_text("#standing")
        page.keyboard.press("p")
        page.keyboard.press("Control+s")
        page.locator("#annotations", has_text="polite: fail. I read it.").wait_for()
        assert "judge-v1, gating" in page.inner_text("#annotations")
        assert "failed" in page.inner_text("#standing .badge")
        page.goto(f"{server.url}run")
        assert page.locator(".cell").all_inner_texts() == ["✗0", "?1"]


def test_a_removed_label_calibrates_no_judge(court):
    _, good = court.labelled(4)
    for trial, ok in good.items():
        court(
            "review", "--by", "Ana", "--label", "small", trial, "pass" if ok else "fail", status=0
        )
    for trial in (trial for trial, ok in good.items() if not ok):
        court("review", "--by", "Ana", "--label", "small", trial, "none", status=0)
    assert "0 bad" in court("calibrate", "tone", status=2).output
