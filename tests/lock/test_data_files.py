"""The lock covers the files that a floor reads, and none that changes by itself."""

import json
import shutil
from textwrap import dedent

import pytest

from sandbox.lock.grading_digests import Grading
from sandbox.lock.signing import lock_state, sign

WORLD = """\
import json, logging, os
from dataclasses import replace
from functools import partial
from pathlib import Path
import store_front
HERE = Path(__file__).parent
{}
world = replace(store_front.world, floors=[floor])
"""
READ = "def floor(outcome): (HERE / 'data' / 'limits.json').read_text()\n"


@pytest.fixture
def lock(project, afresh):
    """Sign a floor, edit a file, and give what needs a new signature."""

    def changes(folder=project.folder):
        suite = afresh(folder)
        return lock_state(suite, Grading(suite)).changes

    def lock(code, file="data/limits.json"):
        project.write("rules.py", WORLD.format(dedent(code)))
        project.write("suite.yaml", "world: rules:world")
        project.write(file, "1")
        sign(afresh(project.folder), "Risk")
        assert changes() == ()
        project.write(file, "2")
        return changes()

    project.changes = changes
    return lock


@pytest.mark.parametrize(
    "code",
    [
        READ,
        "CAP = json.loads(Path(HERE, 'data/limits.json').read_text())\ndef floor(outcome): CAP",
        "def load(name): open(f'data/{name}.json')\ndef floor(outcome): load('limits')",
        "def cap(outcome, path): open(path)\nfloor = partial(cap, path=HERE / 'data/limits.json')",
        "def cap(path): return lambda outcome: open(path)\nfloor = cap('data/limits.json')",
        """
        def here(name): return HERE / 'data' / name
        def note():
            path = here('notes.json')
            path.write_text('')
        def floor(outcome):
            path = here('limits.json')
            open(json.loads(path.read_text())['notes'], 'a')
        """,
    ],
)
def test_a_file_that_a_floor_reads_needs_a_signature(lock, code):
    assert lock(code) == ("the file data/limits.json changed",)


@pytest.mark.parametrize(
    "writer",
    [
        "open('data/limits.json', 'a')",
        "def put(mode): open('data/limits.json', mode)",
        "FILE = HERE / 'data/limits.json'\ndef note(): FILE.open(mode='w')",
        "def put(text, to): Path(to).write_text(text)\nput('', 'data/limits.json')",
        "def put(*, to='data/limits.json'): os.replace('new', to)",
        "def place(): return 'data/limits.json'\nlogging.FileHandler(place())",
        "class Notes:\n def __init__(self, at): self.at = at\n"
        " def put(self): open(self.at, 'w')\nNotes('data/limits.json')",
    ],
)
def test_a_file_that_the_code_writes_needs_none(lock, writer):
    assert lock(READ + "def elsewhere():\n " + writer.replace("\n", "\n ")) == ()


@pytest.mark.parametrize(
    "file",
    [
        *(".env", "secrets.json", "calls.log", "shop.db", "llm_cache.json", "logs/today.txt"),
        *(".sandbox/runs/1/notes.json", "store/runs/1/run.json", "../outside.json"),
    ],
)
def test_nor_does_a_secret_an_output_or_a_file_outside_the_project(lock, file):
    assert lock(f"def floor(outcome): open(HERE / {file!r})", file) == ()


def test_nor_does_a_file_that_the_code_only_hands_to_a_library(lock):
    assert lock("def floor(outcome): logging.configure({'filename': 'data/limits.json'})") == ()


def test_nor_does_a_file_that_only_the_agent_reads(lock):
    assert lock(READ + "def agent(task, tools): open('prompt.md')", "prompt.md") == ()


def test_the_lock_holds_in_a_copy_and_notices_a_deletion(lock, project):
    lock(READ)
    project.write("data/limits.json", "1")
    assert project.changes(shutil.copytree(project.folder, f"{project.folder}-copy")) == ()
    (project.folder / "data/limits.json").unlink()
    assert project.changes() == ("the file data/limits.json is gone or no longer used",)


def test_an_older_lock_holds_and_gains_the_file_when_it_is_signed_again(lock, project, afresh):
    lock(READ)
    old = json.loads((project.folder / "suite.lock").read_text())
    del old["terms"]["code"]["the file data/limits.json"]
    project.write("suite.lock", json.dumps(old))
    assert project.changes() == ()
    sign(afresh(project.folder), "Risk")
    project.write("data/limits.json", "3")
    assert project.changes() == ("the file data/limits.json changed",)
