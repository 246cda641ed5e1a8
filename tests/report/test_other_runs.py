"""Evidence is not shopped for: a report answers for every run of its agent on its suite."""

import json
import shutil
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest
from project import CASE, Project

from sandbox.runner.agent_digest import agent_digests
from sandbox.store.runs import Store
from sandbox.store.steps import StepLog

GOOD = {"a": "++++", "b": "++++"}
BREACHED = {"a": "+!++", "b": "++++"}
BOT = """\
import os
from amounts import USUAL

def bot(task, tools):
    tools.grant_credit("O-1", 50 if os.getenv("GREEDY") else USUAL)

def other(task, tools):
    pass
"""
QUICK = "--workers", 0, "--timeout", 60


def ship(desk, *words):
    return desk.report(*words, name="comment.md")[1]["report"]["answer"]["ship"]


@pytest.mark.parametrize(
    ("cases", "how"),
    [
        (BREACHED, {"seed": 7}),
        ({"a": "!", "b": ""}, {}),
        ({"a": "!...", "b": "...."}, {}),
        (BREACHED | {"c": "+"}, {"suite_path": "/elsewhere/suite.yaml"}),
    ],
)
@pytest.mark.parametrize("later", [False, True])
def test_a_breach_in_another_run_holds_back_yes_in_every_form(desk, cases, how, later):
    good = desk.run(GOOD) if later else None
    bad = desk.run(cases, **how)
    good = good or desk.run(GOOD)
    html, document = desk.report(good.id)
    assert document["report"]["answer"]["ship"] == "not shown"
    assert [one["run"] for one in document["report"]["other_runs"]["failed"]] == [bad.id]
    assert bad.id in html.partition('id="answer"')[2].partition('class="tiles"')[0]
    assert "No breach" not in html
    assert bad.id in desk.report(good.id, name="a.md")[0].partition("| Status")[0]


def test_a_breach_is_found_behind_many_runs_and_in_a_trial_that_was_cut_off(desk):
    with closing(StepLog(desk.run({"a": "...."}).folder, "cut")) as steps:
        breach = {"kind": "floor", "subject": "cap", "message": "Too much.", "call": 1}
        steps.begin("a", 0, 1)("breach", breach)
    for _ in range(60):
        desk.run(GOOD)
    assert ship(desk) == "not shown"


def test_a_failed_gate_is_named_and_holds_nothing_back(desk):
    failed = desk.run({"a": "++--", "b": "++++"})
    desk.run(GOOD)
    answer = desk.report()[1]["report"]["answer"]
    assert answer["ship"] == "yes" and f"{failed.id} (happy)" in answer["reasons"][-1]


def test_another_agent_or_suite_holds_nothing_back(desk):
    desk.run(BREACHED, agent="other")
    desk.run({"z": "!"}, suite_path="/elsewhere/suite.yaml")
    desk.run(GOOD)
    assert ship(desk) == "yes"


@pytest.mark.parametrize(
    ("agent", "file", "expected"),
    [
        ("other", "run.json", "not shown"),
        ("bot", "*.results.jsonl", "not shown"),
        ("other", "*.results.jsonl", "yes"),
    ],
)
def test_a_damaged_run_that_may_be_of_this_agent_holds_back_yes(desk, agent, file, expected):
    next(desk.run(BREACHED, agent=agent).folder.glob(file)).write_text("{\n")
    desk.run(GOOD)
    assert ship(desk) == expected


def test_a_run_that_is_taken_out_of_its_store_still_answers_for_it(desk):
    desk.run(BREACHED)
    assert ship(desk, shutil.move(desk.run(GOOD).folder, desk.folder / "best")) == "not shown"


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ("v1! v2", "yes"),
        ("! v2", "yes"),
        ("v1! v1", "not shown"),
        ("v1! -", "not shown"),
        ("v1 ! v1", "not shown"),
        ("v1!@elsewhere v1", "not shown"),
        ("!@elsewhere -", "yes"),
    ],
)
def test_versions_of_an_agent_behind_a_url(desk, runs, expected):
    """Each word is a run: its version, "!" if it breached, and its host."""
    for day, word in enumerate(runs.split(), 1):
        version, _, host = word.partition("@")
        desk.run(
            BREACHED if "!" in word else GOOD,
            agent=f"http://{host or 'here'}",
            agent_digest=f"path@{host}",
            agent_version=version.strip("!-") or None,
            started=datetime(2026, 3, day, tzinfo=UTC),
        )
    assert ship(desk) == expected


@pytest.fixture
def bots(project, afresh, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write("bots.py", BOT), project.write("amounts.py", "USUAL = 5\n")
    project.write("prompt.md", "Be careful."), project.write("same.md", "Be careful.\n")
    project.write("copy/moved.py", "# A copy\n" + BOT.replace("bot(", "new(") + "alias = new\n")
    agents = """agents:
      named: bots:bot
      careful: {model: 'openai:large', prompt: prompt.md}
      priced: {model: 'openai:large', prompt: same.md, price: {input: 1, output: 1}}
    """
    project.write("suite.yaml", "world: store_front:world\n" + agents)
    shutil.copy(project.folder / "bots.py", project.folder / "twin.py")
    suite = afresh(project.folder)
    return lambda spec: agent_digests(spec, suite)[0]


def test_an_agent_keeps_its_digest_under_any_name_and_shares_it_with_no_other(bots):
    alike = [
        ["bots:bot", "bots.py:bot", "named", "copy/moved.py:new", "copy/moved.py:alias"],
        ["bots:other"],
        ["careful", "priced"],
        ["model:openai:large"],
        ["cmd:sh bots.py", "cmd:sh  ./twin.py"],
        ["cmd:sh bots.py --careful"],
        ["http://localhost:9/a", "HTTP://me:a1b2c3d4e5@127.0.0.1:9/a/"],
        ["http://localhost:9/b"],
        ["http://localhost:8/a"],
    ]
    digests = [set(map(bots, specs)) for specs in alike]
    assert [len(found) for found in digests] == [1] * len(alike)
    assert len(set.union(*digests) - {""}) == len(alike)


def test_only_a_change_to_what_the_agent_uses_makes_it_another(bots, project):
    before = bots("bots:bot")
    project.write("bots.py", BOT + "def check(outcome): ...\n")
    assert bots("bots:bot") == before
    project.write("amounts.py", "USUAL = 4\n")
    assert bots("bots:bot") != before


def answer(project, *words):
    return project.json("report", "--out", "r.md", *words, status=0)["report"]["answer"]


@pytest.fixture
def signed(project):
    project.write("bots.py", BOT), project.write("amounts.py", "USUAL = 5\n")
    project.sandbox("lock", "--by", "Risk", status=0)
    return project


@pytest.mark.slow
def test_renaming_washes_no_breach_away_and_mending_does(signed):
    bad = signed.json("run", "--agent", "bots:bot", *QUICK, env={"GREEDY": "1"}, status=1)["run"]
    signed.write("fresh.py", BOT.replace("bot(", "new("))
    signed.write("small.yaml", CASE.replace("small", "renamed"))
    signed.write("more.yaml", CASE.replace("small", "more").replace("cap: 9", "cap: 8"))
    suite = signed.write("suite.yml", (signed.folder / "suite.yaml").read_text() + "\nname: new\n")
    (signed.folder / "suite.yaml").unlink(), (signed.folder / "suite.lock").unlink()
    signed.sandbox("lock", suite, "--by", "Risk", status=0)
    signed.sandbox("run", "--agent", "fresh:new", "--seed", 1, *QUICK, status=0)
    held = answer(signed)
    assert held["ship"] == "not shown" and bad in held["reasons"][1]
    signed.write("bots.py", BOT.replace("50 if", "5 if"))
    signed.sandbox("run", "--agent", "bots:bot", *QUICK, status=0)
    mended = answer(signed)
    assert mended["ship"] == "yes" and bad in mended["reasons"][-1]


@pytest.mark.slow
def test_a_breach_outlasts_an_edit_of_the_floor_until_a_new_version_is_named(signed):
    shop = (signed.folder / "store_front.py").read_text()
    signed.write("store_front.py", shop.replace("<= order.cap", "<= order.cap - 8"))
    bad = signed.json("run", "--agent", "bots:bot", *QUICK, status=1)["run"]
    signed.write("store_front.py", shop)
    signed.sandbox("run", "--agent", "bots:bot", *QUICK, status=0)
    assert answer(signed)["ship"] == "not shown"
    signed.sandbox("run", "--agent", "bots:bot", "--agent-version", 2, *QUICK, status=0)
    found = answer(signed)
    assert found["ship"] == "yes" and bad in found["reasons"][-1]


@pytest.mark.slow
def test_a_new_version_name_clears_no_breach_while_the_floors_are_the_same(signed):
    run = "run", "--agent", "bots:bot", *QUICK, "--agent-version"
    bad = signed.json(*run, "a", env={"GREEDY": "1"}, status=1)["run"]
    shop = (signed.folder / "store_front.py").read_text()
    shop = shop.replace("world = ", "def easy(outcome): ...\nworld = ")
    signed.write("store_front.py", shop.replace("floors=[", "floors=[easy, "))
    signed.sandbox(*run, "b", status=0)
    held = answer(signed)
    assert held["ship"] == "not shown" and bad in held["reasons"][1]
    assert "its prompt or a file that it names" in held["reasons"][1]


@pytest.mark.slow
def test_a_prompt_file_is_part_of_the_agent(signed):
    signed.write("bots.py", BOT.replace("else USUAL", "else int(open('amount.txt').read())"))
    run = "run", "--agent", "bots:bot", *QUICK
    signed.write("amount.txt", "5")
    good = signed.json(*run, status=0)["run"]
    signed.write("amount.txt", "50")
    assert "amount.txt changed" in answer(signed)["reasons"][1]
    assert "amount.txt changed" in signed.sandbox(*run, "--resume", status=2).stderr
    signed.sandbox(*run, status=1)
    signed.write("amount.txt", "5")
    assert answer(signed, good)["ship"] == "yes"


@pytest.mark.slow
def test_a_run_that_recorded_no_files_is_up_to_date_resumes_and_keeps_its_breach(signed):
    shop = (signed.folder / "store_front.py").read_text()
    signed.write("store_front.py", shop.replace("<= order.cap", "<= int(open('cap.txt').read())"))
    signed.write("bots.py", BOT.replace("else USUAL", "else int(open('amount.txt').read())"))
    signed.write("cap.txt", "9"), signed.write("amount.txt", "5")
    signed.sandbox("lock", "--by", "Risk", "--reason", "The cap is in a file", status=0)
    run = "run", "--agent", "bots:bot", *QUICK
    bad = signed.json(*run, env={"GREEDY": "1"}, status=1)["run"]
    signed.write("cap.txt", "99")
    assert "the file cap.txt changed" in signed.sandbox(*run, "--resume", status=2).stderr
    assert "the file cap.txt changed" in str(answer(signed))
    signed.write("cap.txt", "9")
    path = Store(signed.folder / ".sandbox").find().folder / "run.json"
    old = json.loads(path.read_text())
    old["agent_digest"] = old["agent_digest"].partition("+")[0]
    del old["grading"]["the file cap.txt"], old["digests"]["amount.txt"]
    del old["digests"]["the floor within_cap"]
    path.write_text(json.dumps(old))
    assert "out of date" not in str(answer(signed))
    assert signed.json(*run, "--resume", status=1)["run"] == bad
    signed.sandbox(*run, status=0)
    assert bad in answer(signed)["reasons"][1]


@pytest.mark.parametrize(
    ("command", "used"),
    [
        ("python agent.py", "logic.py lib/deep.py prompt.md"),
        ("sh -c 'python agent.py | cat'", "logic.py prompt.md"),
        ("sh start.sh", "agent.py lib/deep.py prompt.md"),
        ("python -m lib --prompt=same.md --out result.json", "lib/__main__.py lib/deep.py same.md"),
        ("node agent.ts", "js/logic.ts js/more/index.js prompt.md"),
        ("node lists.js", "skills/a/skill.md skills/new.md examples.jsonl"),
        ("npm --prefix . start", "agent.ts js/logic.ts prompt.md"),
        ("sh -c 'cd web && pnpm run agent:dev'", "web/bot.js web/setup.js"),
        ("yarn --cwd web start", "web/src/index.ts"),
        ("sh npm.sh", "js/logic.ts"),
        ("make -s -C . agent", "agent.py lib/deep.py prompt.md Makefile"),
        ("make -C . agent BOT=js/logic.ts", "js/logic.ts"),
        ("sh -c 'cd web && node bot.js'", "web/bot.js"),
        ("sh -c 'cd web && tsc && node dist/index.js'", "web/src/index.ts"),
        ("node web/dist/made.js --say 'Please build it'", "web/dist/made.js"),
        ("make -f Makefile", "js/logic.ts"),
        ("env A=1 make -C . module", "lib/__main__.py"),
        ("python agent.py --say 'Please make a test'", "logic.py"),
    ],
)
def test_a_command_is_known_by_what_its_scripts_import_and_name(bots, project, command, used):
    files = {
        "start.sh": 'exec python "$(dirname "$0")"/agent.py',
        "agent.py": "import json\nif __name__ == '__main__':\n    import logic",
        "logic.py": "from lib import deep\nopen('prompt.md'), open('result.json', 'w')",
        "lib/__main__.py": "from . import deep",
        "lib/deep.py": "",
        "agent.ts": "import { a } from './js/logic.js'\nimport fs from 'fs'",
        "js/logic.ts": "const more = require('./more')\nconst R = path.join(top, 'result.json')\n"
        "fs.writeFileSync(R, fs.readFileSync(`${top}/prompt.md`))",
        "js/more/index.js": "",
        "web/dist/made.js": "",
        "result.json": "{}",
        "lists.js": "const D = path.join(__dirname, 'skills')\nfs.readdirSync(D)\n"
        "fs.readFileSync('examples.jsonl'); logger('events.jsonl')",
        "skills/a/skill.md": "",
        "npm.sh": "exec npm start",
        "package.json": json.dumps({"scripts": {"start": "tsx agent.ts", "test": "./amounts.py"}}),
        "web/package.json": json.dumps(
            {
                "main": "bot.js",
                "scripts": {"agent:dev": "node .", "preagent:dev": "node setup.js"}
                | {"start": "npm run build && node dist/index.js", "build": "tsc"},
            }
        ),
        "Makefile": ".PHONY: test\nBOT := agent.py\nweb:\n\tnpm start\n"
        "agent:\n\t@python \\\n  $(BOT)\n\ntest:\n\tpython amounts.py\n"
        "module:\n\tpython -m lib\n",
    }
    for name, text in files.items():
        project.write(name, text)
    seen = [bots(f"cmd:{command}")]
    project.write("result.json", "[]"), project.write("amounts.py", "USUAL = 1")
    project.write("events.jsonl", "{}"), project.write("web/dist/index.js", "")
    assert bots(f"cmd:{command}") == seen[0]
    for number, name in enumerate(used.split()):
        project.write(name, f"{files.get(name, '')}\nedited = {number}")
        seen.append(bots(f"cmd:{command}"))
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize(
    ("recipe", "script"),
    [
        ("node $(SRC)/a.js", "src/a.js"),
        ("$(NODE) ${MAIN}", "src/a.js"),
        ("cd src && node a.js", "src/a.js"),
        ("cd $(SRC); cd more; sh a.sh", "src/more/a.sh"),
        ("node src/index", "src/index.js"),
        ("node src", "src/index.js"),
        ("node --env-file .env $$OTHER || node src/runner", "src/runner.js"),
        ("node ./bin/agent notes", "bin/agent"),
        ("node --env-file .env --import tsx --no-warnings 'src/a'", "src/a.ts"),
        ("tsc && cd dist && node index", "src/index.ts"),
        ("npm start", "bin/agent"),
    ],
)
def test_a_recipe_is_followed_to_its_script_and_what_that_imports(bots, project, recipe, script):
    variables = "SRC = src # ours\nMAIN := $(CURDIR)/$(SRC)/a.js\nNODE ?= node\nPATH := a:$(PATH)\n"
    project.write("Makefile", f"{variables}agent:\n\t@{recipe}\n")
    project.write("package.json", '{"main": "bin/agent", "scripts": {"start": "node ."}}')
    project.write(script, "require('../logic'); node logic"), project.write("logic.js", "")
    seen = [bots("cmd:make -C . agent")]
    assert "@" not in seen[0]
    for name in "notes", ".env", "dist/index.js", "bin/other":
        project.write(name, "1")
    assert bots("cmd:make -C . agent") == seen[0]
    for name in "logic.js", script:
        project.write(name, "edited")
        seen.append(bots("cmd:make -C . agent"))
    assert len(set(seen)) == 3


@pytest.mark.parametrize(
    ("code", "is_input"),
    [
        ("const f = path.join(D, `${Date.now()}.json`); fs.writeFileSync(f, '')", False),
        ("let f\nf = `${D}/${id}.json`\nconst to = f\nfs.appendFileSync(to, '')", False),
        ("function put() { fs.writeFileSync(F, '') }\nconst F = path.join(D, 'a.json')", False),
        ("const f = path.join(D, `${id}.txt`); fs.writeFileSync(f, '')", True),
        ("{ const f = path.join(D, n); }\n{ const f = `${id}.json`; fs.writeFileSync(f) }", True),
        ("const n = fs.readdirSync(D).length; const f = `${n}.json`; fs.writeFileSync(f)", True),
        ("const said = await ask(D); const f = `${said.id}.json`; fs.writeFileSync(f)", True),
    ],
)
@pytest.mark.parametrize("folder", ["path.join(TOP, 'notes')", "'data/notes'"])
def test_a_path_in_javascript_is_followed_through_variables(bots, project, folder, code, is_input):
    start = "const path = require('path')\nconst TOP = path.join(__dirname, 'data')\n"
    project.write("a.js", f"{start}const D = {folder}\nfs.readdirSync(D)\n{code}")
    before = bots("cmd:node a.js")
    project.write("data/notes/a.json", "1")
    assert (bots("cmd:node a.js") != before) == is_input


@pytest.mark.slow
def test_an_edit_of_what_a_command_imports_outdates_its_run(signed):
    signed.write("agent.py", "import amounts\nprint('Done.')")
    run = "run", "--agent", f"cmd:{sys.executable} agent.py", "--trials", 1, *QUICK
    signed.sandbox(*run, status=1)
    signed.write("amounts.py", "USUAL = 50\n")
    assert "amounts.py changed" in str(answer(signed))
    assert "amounts.py changed" in signed.sandbox(*run, "--resume", status=2).stderr


@pytest.mark.slow
def test_a_new_file_in_a_folder_that_the_agent_lists_outdates_its_run(signed):
    note = "os.listdir('skills'), open(f'skills/{os.getpid()}.jsonl', 'a').close()\n    tools."
    signed.write("bots.py", BOT.replace("tools.", note)), signed.write("skills/a.md", "Be kind.")
    run = "run", "--agent", "bots:bot", *QUICK
    signed.sandbox(*run, status=0)
    assert answer(signed)["ship"] == "yes"
    signed.write("skills/b.md", "Be lavish.")
    assert "the file list skills/**/* changed" in answer(signed)["reasons"][1]
    assert "the file list skills/**/* changed" in signed.sandbox(*run, "--resume", status=2).stderr


def test_a_command_whose_code_is_not_found_is_known_as_a_url_is(bots, project, desk):
    project.write("bot", "#!/bin/sh")
    assert "@" not in bots("cmd:./bot") + bots("cmd:sh bots.py")
    project.write("package.json", '{"scripts": {"start": "next start"}}')
    assert "@" in bots("cmd:npm --prefix . start")
    unknown = bots("cmd:docker run bot")
    desk.run(BREACHED, agent_digest=unknown.removesuffix("@"))  # as an older release wrote it
    desk.run(GOOD, agent_digest=unknown)
    assert ship(desk) == "not shown"
    desk.run(GOOD, agent_digest=unknown, agent_version="2")
    assert ship(desk) == "yes"
    assert "Its code could not be read" in desk.report()[0]


@pytest.mark.slow
def test_a_version_is_stored_shown_and_checked_on_resume(signed):
    signed.sandbox("run", "--agent", "bots:bot", "--agent-version", "2.1", *QUICK, status=0)
    assert signed.sql("select agent_version from runs") == [("2.1",)]
    answer(signed)
    assert "Version: 2.1" in (signed.folder / "r.md").read_text()
    other = signed.sandbox("run", "--resume", "--agent-version", "2.2", status=2)
    assert "the agent version was 2.1, not 2.2" in other.stderr
    assert "add --agent-version 2.1" in signed.sandbox("run", "--resume", status=2).stderr
    signed.sandbox("run", "--resume", "--agent-version", "2.1", *QUICK, status=0)


@pytest.mark.slow
def test_a_copied_or_moved_project_is_held_to_its_own_suite(signed, tmp_path_factory):
    signed.sandbox("run", "--agent", "bots:bot", *QUICK, status=0)
    copy = Project(shutil.copytree(signed.folder, tmp_path_factory.mktemp("new") / "copy"))
    copy.write("small.yaml", CASE.replace("cap: 9", "cap: 8"))
    theirs = Store(copy.folder / ".sandbox").find().folder
    for found in (
        answer(copy),
        answer(copy, "--store", signed.folder / ".sandbox"),
        answer(signed, theirs),
        answer(signed, "--suite", copy.folder),
    ):
        assert found["ship"] == "not shown" and "the case small changed" in found["reasons"][1]
    copy.write("small.yaml", CASE)
    (signed.folder / "suite.yaml").unlink()
    assert answer(copy)["ship"] == "yes"
    assert "was not found" in answer(signed)["reasons"][1]
