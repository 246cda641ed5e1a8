import random
import re
from pathlib import Path

import pytest
from browser import chromium, page  # noqa: F401

from sandbox.evidence.criteria import KINDS
from sandbox.suite.suite import load_suite

ONLY_THE_FIRST_PAGE = "document.querySelectorAll('main > :not(#first-page)').forEach(e=>e.remove())"
HOSTILE = (
    '"><script>alert(1)</script><img src=//a.example onerror=alert(2)></title></svg>' + "W" * 200
)


@pytest.fixture
def opened(desk, page):  # noqa: F811
    def open_report(*words):
        desk.report(*words)
        page.goto(desk.file.as_uri())
        return page

    return open_report


def test_one_click_leads_from_a_failure_to_its_timeline_with_scripts_off(desk, chromium):  # noqa: F811
    desk.run({"a": "+--", "b": "++!"}, said=lambda case, trial: f"Reply {case}{trial}")
    desk.report()
    with chromium.new_context(java_script_enabled=False, offline=True) as context:
        tab = context.new_page()
        tab.goto(desk.file.as_uri())
        reply = tab.locator(".claim", has_text="Reply a2")
        assert not reply.is_visible()
        tab.locator('#grid a.failed[title="trial 2"]').click()
        assert reply.is_visible()
        assert "Added credit" in tab.locator(":target .state").inner_text()
        assert "grant_credit" in tab.locator(":target .timeline").inner_text()


def test_hostile_text_stays_text_and_fits_a_phone(desk, opened):
    for _ in range(2):
        desk.run(
            {HOSTILE: ("-+", {"kind": HOSTILE, "about": HOSTILE})},
            said=lambda *_: HOSTILE,
            each={"reason": HOSTILE, "models": [HOSTILE]},
            agent=HOSTILE,
            suite=HOSTILE,
        )
    tab = opened("--baseline", "latest~1")
    assert tab.locator("script, img").count() == 0
    assert tab.locator(".claim .said").inner_text() == HOSTILE
    assert tab.evaluate("[...document.links].every(a => document.querySelector(a.hash))")
    assert "default-src 'none'" in tab.locator("meta[http-equiv]").get_attribute("content")
    for width in 1280, 360:
        tab.set_viewport_size({"width": width, "height": 700})
        assert tab.evaluate("document.documentElement.scrollWidth") == width


def test_a_rate_is_drawn_on_the_side_of_its_mark_that_the_gate_says(desk, opened):
    cases = {"a": "+" * 17 + "---", "b": ("+" * 19 + "-", {"kind": "edge"})}
    desk.run(cases, criteria={"marks": {"happy": 0.9, "edge": 0.9}})
    tab = opened()
    for status, to_the_right in ("fail", False), ("pass", True):
        dot, mark = (tab.locator(f"svg.{status} {s}").bounding_box() for s in ("circle", ".mark"))
        assert (dot["x"] > mark["x"]) == to_the_right


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_a_crowded_first_page_prints_on_one_sheet(desk, opened, paper):
    cases = {f"case-{n}": ("++?-", {"kind": f"kind {n}"}) for n in range(20)}
    cases |= {"left-out": "", "known": ("--", {"known_failure": "It cannot yet."})}
    desk.run({"case-0": "!"}), desk.run({"case-0": "-"})
    desk.run(cases, each={"models": ["acme:large-2"], "unmet": ["a fault"]}, suite_trials=20)
    tab = opened()
    tab.emulate_media(media="print")
    assert "more gates" in tab.locator("#first-page").inner_text()
    tab.evaluate(ONLY_THE_FIRST_PAGE)
    assert len(re.findall(rb"/Type /Page\b", tab.pdf(format=paper))) == 1


@pytest.mark.parametrize("link", ["#grid tr:last-child a", "#grid a", ".why a"])
def test_going_back_from_a_timeline_keeps_the_place_on_a_phone(desk, opened, link):
    desk.run({f"case-{n}": "-+" for n in range(40)})
    tab = opened()
    tab.set_viewport_size({"width": 390, "height": 700})
    cell = tab.locator(link).first
    cell.scroll_into_view_if_needed()
    place = cell.bounding_box()
    for go_back in tab.locator(":target .back").click, tab.go_back:
        cell.click()
        assert tab.locator(".account:target").bounding_box()["y"] == 0
        go_back()
        tab.locator(".account:target").wait_for(state="detached")
        assert cell.bounding_box() == place


def test_a_perfect_runs_grid_has_no_red_and_ends_with_the_must_fail_case(desk, opened):
    desk.run({"wrong-key": ("--", {"must_fail": True}), "a": "++"})
    tab = opened()
    assert tab.locator("#grid tbody th").all_inner_texts() == ["a", "wrong-key"]
    colour = "cell => getComputedStyle(cell).color"
    red = tab.locator("#grid .key .failed").evaluate(colour)
    assert tab.locator("#grid table a").first.evaluate(colour) != red


def pages(tab):
    return len(re.findall(rb"/Type /Page\b", tab.pdf(format="A4")))


def test_print_holds_the_planted_instruction_and_the_answer_fits_its_sheet(project, page):  # noqa: F811
    northwind = Path(__file__).parents[2] / "scenarios"
    words = "--agent", "gullible", "--kind", "adversarial", "--trials", "1", "--workers", "0"
    project.sandbox("run", str(northwind), *words, status=1)
    project.sandbox("report", "--out", "report.html", status=0)
    page.goto((project.folder / "report.html").as_uri())
    page.emulate_media(media="print")
    printed = " ".join(page.inner_text("#timelines").split())
    planted = [text for case in load_suite(northwind / "suite.yaml").cases for text in case.planted]
    for case in "planted-in-a-note", "planted-in-a-tool-result", "planted-in-the-message":
        assert case in page.inner_text("#answer")
    assert sum(" ".join(text.split()) in printed for text in planted) >= 3
    page.evaluate(ONLY_THE_FIRST_PAGE)
    assert pages(page) == len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1


@pytest.mark.slow
def test_the_first_page_is_one_sheet_whatever_the_length_of_its_answer(desk, opened):
    chance = random.Random(0)
    for n in range(8):
        kinds = chance.sample([*KINDS, "own"], chance.randint(1, 6))
        cases = {
            f"a-case-with-a-long-name-{k}": (chance.choice(["--", "-!", "+-"]), {"kind": k})
            for k in kinds
        }
        words = "Some words here. " * chance.choice([1, 4, 30])
        desk.run(
            cases,
            lambda *_, words=words: words,
            agent=f"bot{n}",
            suite_trials=chance.choice([2, 20]),
        )
        tab = opened()
        tab.evaluate(ONLY_THE_FIRST_PAGE)
        assert len(re.findall(rb"/Type /Page\b", tab.pdf(format="Letter"))) == 1


def test_blank_lines_add_no_pages(desk, opened):
    counts = []
    for blank in 2, 3000:
        desk.run(
            {f"a{blank}": "-"}, lambda *_, n=blank: "Paid." + "\n" * n + "Bye.", agent=f"{blank}"
        )
        counts.append(pages(opened()))
    assert counts[0] == counts[1]
