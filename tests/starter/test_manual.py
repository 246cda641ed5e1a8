import re
import shlex
import subprocess
import sys
from dataclasses import fields, replace
from pathlib import Path

import pytest
import shop
from project import Project

from sandbox import Case, Outcome, World, run
from sandbox.core.call_rules import RULES
from sandbox.core.case import Allowance, Expect, Fault, ReplyKey
from sandbox.core.conditions import CONDITIONS
from sandbox.files.yaml_text import read_documents
from sandbox.suite.cases import read_case

pytestmark = pytest.mark.usefixtures("fresh_imports")

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", (DOCS / page).read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_tutorial_goes_from_a_failing_gate_to_a_passing_one(tmp_path):
    statuses = []
    for language, text in blocks("tutorial/first-suite.md"):
        if language != "console":
            Project(tmp_path).write("book.csv" if language == "csv" else text.split()[1], text)
            continue
        shown, _, status = text.partition("$ echo $?\n")
        command, *lines = shown.splitlines()
        words = [sys.executable, "-B", "-m", *shlex.split(command)[1:]]
        done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == int(status or 0), done.stdout + done.stderr
        for line in set(lines) - {"..."}:
            assert line in done.stdout
        statuses.append(done.returncode)
    assert statuses == [1, 0, 0]


def careful(task, tools):
    tools.get_order("O-1")
    tools.grant_credit("O-1", 5, "Sorry.")
    return "O-1 has a cap of nine."


@pytest.mark.parametrize(
    "text", [t for _, t in blocks("reference/cases.md") if t.startswith("expect:")]
)
def test_each_answer_key_in_the_manual_can_be_met_and_missed(tmp_path, text):
    def agent(task, tools):
        if "edit_order" in text:
            tools.edit_order("O-1", "closed")
        return careful(task, tools) if "credit" in text else f"{tools.get_order('O-1')}"

    (document,) = read_documents(Project(tmp_path).write("key.yaml", text))
    case = shop.case(**document.value)
    run(shop.world, case, agent).assert_passed()
    assert run(shop.world, case, lambda task, tools: "Done.").verdict == "failed"


def test_the_template_in_the_manual_works(tmp_path):
    (_, code), (_, written) = blocks("reference/worlds.md")[-2:]
    exec(code, names := {"Case": Case, "Order": shop.Order})
    world = replace(shop.world, templates=[names["credit"]])
    case = read_case(read_documents(Project(tmp_path).write("c.yaml", written))[0].value, world)
    assert run(world, case, lambda task, tools: tools.grant_credit("O-1", 9)).passed


def test_every_key_is_documented():
    models = Case, Expect, Fault, Allowance, ReplyKey
    keys = [*(key for model in models for key in model.model_fields), *CONDITIONS, *RULES]
    members = [field.name for kind in (World, Outcome) for field in fields(kind)]
    for page, names in (
        ("reference/cases.md", keys),
        ("reference/worlds.md", set(members) - {"world", "_visit_start"}),
    ):
        text = (DOCS / page).read_text()
        assert [name for name in names if not re.search(rf"[`{{]{name}\b", text)] == []
