"""The lock covers the files that a floor reads, and none that changes by itself."""

import json
import shutil
import subprocess
from textwrap import dedent

import pytest
from project import CASE, COMMAND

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


LIST = "def floor(outcome): [path.read_text() for path in (HERE / 'data').glob('*.json')]\n"


@pytest.mark.parametrize(
    "code",
    [
        LIST,
        "DATA = Path(__file__).resolve().parent / 'data'\ndef floor(outcome): DATA.iterdir()",
        "ALL = sorted(Path('data').rglob('*.json'))\ndef floor(outcome): ALL",
        "def floor(outcome): os.listdir(os.path.join(os.path.dirname(__file__), 'data'))",
        "def floor(outcome): os.walk(os.getenv('RULES', './data/'), topdown=False)",
        "from glob import glob\ndef floor(outcome): glob(f'{HERE}/data/{outcome.kind}*.json')",
        "def every(name): (HERE / name).glob('*')\ndef floor(outcome): every('no'), every('data')",
        "def cap(outcome, at): os.scandir(at)\nfloor = partial(cap, at=HERE / 'data')",
        LIST + "def note(): open(HERE / 'data' / 'notes.json', 'w'), open(f'data/{1}.txt', 'w')",
        LIST + "def note(): mkstemp(dir='data'), mkstemp(dir='data', suffix='.tmp')",
        LIST + "def note(): mkstemp(suffix='.json'), mkstemp(dir='drafts', suffix='.json')",
    ],
)
def test_files_that_a_floor_lists_need_a_signature_and_so_does_a_new_one(lock, project, code):
    assert lock(code) == ("the file data/limits.json changed",)
    project.write("data/limits.json", "1")
    assert project.changes(shutil.copytree(project.folder, f"{project.folder}-copy")) == ()
    project.write("data/more.json", "1")
    (change,) = project.changes()
    assert change.startswith("the file list data/")


def test_the_first_file_that_a_pattern_finds_needs_a_signature(lock, project):
    assert lock("def floor(outcome): HERE.glob('cap_*.json')") == ()
    project.write("cap_1.json", "1")
    assert project.changes() == ("the file list cap_*.json changed",)


def assert_not_signed(lock, project, code, file):
    assert lock(code, file) == ()
    (project.folder / file).unlink()
    assert project.changes() == ()


@pytest.mark.parametrize(
    ("code", "file"),
    [
        (LIST + "def note(id): (HERE / 'data' / f'{id}.json').write_text('')", "data/1.json"),
        (LIST + "def note(id): open('data/%s.json' % id, 'w')", "data/1.json"),
        (LIST + "def note(name): open(os.path.join('data', name), 'w')", "data/1.json"),
        (LIST + "def note(): open('data/notes.json', 'a')", "data/notes.json"),
        (LIST + "def note(): NamedTemporaryFile(dir='data', suffix='.json')", "data/tmp1.json"),
        (LIST + "def note(): tempfile.mkstemp(suffix='.json', dir=HERE / 'data')", "data/a.json"),
        (LIST, "data/llm_cache.json"),
        (LIST, "data/README.md"),
        ("def floor(o): HERE.glob('n_*.json'), open(f'n_{o}.json', 'w')", "n_1.json"),
        ("def floor(outcome): (HERE / 'data' / 'cache').iterdir()", "data/cache/1.json"),
        ("def floor(outcome): (HERE / 'data' / 'absent').iterdir()", "data/limits.json"),
        ("def floor(outcome): os.listdir('store')", "store/runs/1/run.json"),
        ("def floor(outcome): Path().glob('*.md'), os.listdir(HERE), os.listdir()", "comment.md"),
        (READ + "def agent(task, tools): os.listdir('data')", "data/prompt.md"),
        (
            "def every(name): os.listdir(name)\ndef floor(outcome): every('data')\n"
            "def agent(task, tools): every('prompts')",
            "prompts/a.md",
        ),
        ("def floor(o): open('seen.jsonl'), open('seen.jsonl', 'a')", "seen.jsonl"),
        ("def floor(o): os.open('seen.jsonl', os.O_APPEND | os.O_WRONLY)", "seen.jsonl"),
        ("def note(o, to): open(to, 'a')\nfloor = partial(note, to='seen.jsonl')", "seen.jsonl"),
        ("def floor(outcome): open('agent_trace.jsonl')", "agent_trace.jsonl"),
    ],
)
def test_outputs_and_the_agents_files_may_change_and_come(lock, project, code, file):
    assert_not_signed(lock, project, code, file)


CLASSES = [
    "class Store:\n def __init__(self, at): self.at = Path(at)\n USE",
    "class Store:\n def __init__(this, at): this.at = at\n USE",
    "@dataclass\nclass Store:\n KIND: ClassVar[int] = 1\n at: Path\n size: int = 1\n USE",
    "class Store(NamedTuple):\n at: Path\n USE",
    "@dataclass\nclass Base:\n at: Path\n@dataclass\nclass Store(Base):\n size: int = 1\n USE",
    "class Base:\n def __init__(self, at): self.at = at\nclass Store(Base):\n USE",
    "class Base:\n def __init__(self, at): self.at = at\n"
    "class Store(Base):\n def __init__(self, to): super().__init__(to)\n USE",
    "class Made:\n def __init__(self, at): self.at = at\n USE\n"
    " @classmethod\n def of(cls, to): return cls(to)\ndef Store(to): return Made.of(to)",
    "class Made:\n def __init__(self, at): self.at = at\n USE\n"
    " @staticmethod\n def of(to): return Made(to)\ndef Store(to): return Made.of(to)",
]


@pytest.mark.parametrize("store", CLASSES)
@pytest.mark.parametrize(
    ("use", "given", "is_input"),
    [
        ("self.at.read_text()", "data/a.jsonl", True),
        ("self.at.glob('*.jsonl')", "data", True),
        ("self.at.read_text(), self.at.open('a')", "data/a.jsonl", False),
        ("open('data/a.jsonl'), self.at.open('a')", "data/a.jsonl", False),
        ("self.at.glob('*.jsonl'), open(self.at / f'{id(self)}.jsonl', 'w')", "data", False),
    ],
)
def test_a_path_is_followed_into_an_object(lock, store, use, given, is_input):
    method = "use" if is_input else "load"  # whose name alone suggests that the file is an input
    code = "from dataclasses import dataclass\nfrom typing import ClassVar, NamedTuple\n"
    code += store.replace("USE", f"def {method}(self): {use}")
    code += f"\nSTORE = Store(HERE / {given!r})\ndef floor(outcome): STORE.{method}()"
    assert lock(code, "data/a.jsonl") == ("the file data/a.jsonl changed",) * is_input


@pytest.mark.parametrize(("file", "is_input"), [("caps.json", True), ("seen.json", False)])
def test_two_classes_may_use_one_name_for_an_input_and_an_output(lock, file, is_input):
    start = "def __init__(self, path): self.path = path\n def load(self): open(self.path)"
    code = f"class Caps:\n {start}\nclass Seen:\n {start}, open(self.path, 'w')\n"
    code += "def floor(outcome): Caps('caps.json').load(), Seen('seen.json').load()"
    assert lock(code, file) == (f"the file {file} changed",) * is_input


FIELD = "@dataclass\nclass Caps:\n path: Path\n def cap(self): USE\n"
SEEN = "@dataclass\nclass Seen:\n path: Path = HERE / 'notes'\n"


@pytest.mark.parametrize(
    ("use", "given"), [("self.path.read_text()", "data/a.json"), ("self.path.glob('*')", "data")]
)
@pytest.mark.parametrize(
    "writer",
    [
        " def put(self): WRITE(self.path)\nSeen(path=HERE / 'notes')",
        " def put(self): WRITE(self.path)\nclass Sub(Seen): ...\nSub('notes')",
        "SEEN = Seen('notes')\ndef put(): WRITE(SEEN.path)",
        "def put(seen): WRITE(seen.path)\ndef made(): return Seen()\ndef go(): put(made())",
        "import argparse\ndef go(): WRITE(argparse.ArgumentParser().parse_args().path)",
        "path = 'notes'\ndef put(): WRITE(path)",
    ],
)
def test_writing_to_an_unrelated_attribute_hides_no_input(lock, project, use, given, writer):
    code = "from dataclasses import dataclass\ndef WRITE(to): open(to, 'w')\n"
    code += FIELD.replace("USE", use) + SEEN + writer
    code += f"\nCAPS = Caps(HERE / {given!r})\ndef floor(outcome): CAPS.cap()"
    assert lock(code, "data/a.json") == ("the file data/a.json changed",)
    project.write("data/a.json", "1"), project.write("data/b.json", "1")
    assert len(project.changes()) == (given == "data")


@pytest.mark.parametrize(
    "writer",
    [
        "def put(): CAPS.path.touch()",
        "def put(caps): caps.path.touch()",
        "def put(): [one.path.touch() for one in (CAPS,)]",
        "ALL = {'a': CAPS}\ndef put(): ALL.get('a').path.touch()",
        "def put(): replace(CAPS).path.touch()",
        "class Sub(Caps):\n def put(self): self.path.touch()",
        "class Mixin:\n def put(self): self.path.touch()\nclass Both(Caps, Mixin): ...",
        "class Top:\n def __init__(self): self.caps = CAPS\n def put(self): self.caps.path.touch()",
        "def put(): Seen(CAPS.path).path.touch()",
    ],
)
def test_writing_to_the_same_attribute_makes_an_output(lock, writer):
    code = "from dataclasses import dataclass\n" + FIELD.replace("USE", "open(self.path)") + SEEN
    code += f"CAPS = Caps('a.json')\n{writer}\ndef floor(outcome): CAPS.cap()"
    assert lock(code, "a.json") == ()


def test_reading_an_unrelated_attribute_makes_no_input_of_a_librarys_file(lock):
    code = "from dataclasses import dataclass\n" + FIELD.replace("USE", "open(self.path)") + SEEN
    code += " def put(self): library.Store(self.path).add(1)\n"
    code += "def floor(outcome): Caps('caps.json').cap(), Seen('seen.json').put()"
    assert lock(code, "seen.json") == ()


COMPUTED = "def floor(o): open(HERE / 'data' / f'{o.region}.json')\n"
BARE = "def floor(o): [path.read_text() for path in HERE.glob('*.json')]\n"


@pytest.mark.parametrize(
    ("code", "file"),
    [
        (COMPUTED, "data/eu.json"),
        ("DATA = HERE / 'data'\ndef floor(o): (DATA / o.name).read_text()", "data/eu.md"),
        ("def floor(o): open(os.path.join('data', o.region + '.json'))", "data/eu.json"),
        ("def floor(o): open('data/%s.json' % o.region)", "data/eu.json"),
        ("AT = 'data/{region}.json'\ndef floor(o): open(AT.format(region=o))", "data/eu.json"),
        ("def floor(o): (HERE / 'data' / o.region).with_suffix('.json').open()", "data/eu.json"),
        ("def floor(o): pandas.read_csv(f'{HERE}/caps_{o.region}.csv')", "caps_eu.csv"),
        ("def floor(o): open(HERE / o.region / 'caps.json')", "eu/caps.json"),
        ("def at(name): return HERE / 'data' / name\ndef floor(o): open(at(o))", "data/eu.json"),
        ("def floor(o, region='us'): open(f'data/{region}.json')", "data/eu.json"),
        ("class Order: region: str = 'us'\n" + COMPUTED + "Order.of = floor", "data/eu.json"),
        ("def floor(o): open('data/' + o.get('region', 'us') + '.json')", "data/eu.json"),
        (
            "def policy(topic): open(f'data/{topic}.md')\nTOOLS = [policy]\n"
            "def floor(o): policy('general')",
            "data/eu.md",
        ),
        ("def floor(o): jinja2.FileSystemLoader('data').load(o, o.name)", "data/parts/eu.j2"),
        ("AT = {'at': 'data'}\ndef floor(o): open(f\"{AT['at']}/{o.a}.json\")", "data/eu.json"),
        ("def floor(o): (at := HERE / 'data'), open(at / f'{o.a}.json')", "data/eu.json"),
        (
            "from dataclasses import dataclass, field\n@dataclass\nclass Settings:\n"
            " at: Path = field(default_factory=lambda: HERE / 'data')\n"
            "def floor(o): open(Settings().at / f'{o.a}.json')",
            "data/eu.json",
        ),
        (BARE, "eu.json"),
        (BARE + "def note(): open(HERE / 'notes.json', 'w')", "eu.json"),
        ("def floor(o): Path(__file__).resolve().parents[0].rglob('*.md')", "deep/er/eu.md"),
        ("def floor(o): glob.glob(os.path.join(os.path.dirname(__file__), '*.csv'))", "eu.csv"),
        ("def floor(o): open(Path(__file__).with_name(f'{o.region}.json'))", "eu.json"),
        ("def cap(o, at): at.glob('*.json')\nfloor = partial(cap, at=HERE)", "eu.json"),
    ],
)
def test_a_computed_name_or_a_bare_pattern_covers_each_file_that_fits(lock, project, code, file):
    assert lock(code, file) == (f"the file {file} changed",)
    project.write(file, "1")
    copy = shutil.copytree(project.folder, f"{project.folder}-copy/{project.folder.name}")
    assert project.changes(copy) == ()
    project.write(file.replace("eu", "uk"), "1")  # which may be an agent's output, unless listed
    assert [change[:13] for change in project.changes()] == ["the file list"] * ("glob" in code)


def test_a_name_that_is_put_together_from_known_parts_is_that_file_alone(lock, project):
    code = "def cap(region): open(f'caps_{region}.json')\ndef floor(o): cap('eu')"
    assert lock(code, "caps_eu.json") == ("the file caps_eu.json changed",)
    project.write("caps_eu.json", "1"), project.write("caps_uk.json", "1")
    assert project.changes() == ()


SHARED = "def at(name): return HERE / 'data' / name\ndef floor(o): open(at('caps.json'))\n"


@pytest.mark.parametrize(
    ("code", "file"),
    [
        (COMPUTED, "data/README.md"),
        (COMPUTED, "data/llm_cache.json"),
        (COMPUTED + "def note(id): open(f'data/{id}.json', 'w')", "data/1.json"),
        (COMPUTED + "def note(): library.Store(HERE / 'data/seen.json')", "data/seen.json"),
        (COMPUTED + "def note(id): shutil.copy2('a', f'data/{id}.json')", "data/1.json"),
        (
            COMPUTED
            + "def put(at): open(at, 'w')\ndef note(id): to_thread(put, f'data/{id}.json')",
            "data/1.json",
        ),
        ("def floor(o): open(HERE / f'{o.topic}.md')", "README.md"),
        (BARE + "def note(): library.log_to('seen.json')", "seen.json"),
        (BARE + "def note(id): open(HERE / f'{id}.json', 'w')", "1.json"),
        (BARE, "data/eu.json"),
        (SHARED + "def agent(task, tools): open(at('prompt.md'))", "data/prompt.md"),
        (SHARED + "def agent(task, tools): open(at(task))", "data/prompt.md"),
        ("def floor(o): open(o.path), open(HERE / o.name), json.loads(o.text)", "a.json"),
        ("def floor(o): open(f'{o.folder}/{o.id}.json'), open(f'{o.a}_{o.b}.json')", "a_1.json"),
        ("def floor(o): open_ticket(f'{o.a}_{o.b}'), load(f'a{o.id}')", "a_1.json"),
        ("def floor(o): open(f'/var/{o.id}.json'), HERE.parent.glob('*.json')", "a.json"),
    ],
)
def test_what_only_fits_such_a_pattern_may_change_and_come(lock, project, code, file):
    assert_not_signed(lock, project, code, file)


EVERY = "def floor(o): " + ", ".join(
    f"HERE.rglob('*.{ending}')" for ending in ("json", "yaml", "md", "html", "xml")
)


def test_cases_and_settings_are_not_data_but_other_yaml_is(lock, project):
    assert lock(EVERY, "caps.txt") == ()
    project.write("suite.yaml", "world: rules:world\ntrials: 500")
    project.write("regression/new.yaml", CASE.replace("small", "new"))
    project.write("redirected.json", "")
    assert project.changes() == ()
    project.write("caps.yaml", "cap: 9")
    assert project.changes() == ("the file list **/*.yaml changed",)


@pytest.mark.slow
def test_what_sandbox_writes_is_not_data(lock, project):
    project.write("caps.json", json.dumps({"suite": "shop", "cases": 1, "cap": 9}, indent=2))
    lock(EVERY, "caps.txt")
    project.write("suite.yaml", "world: rules:world\nreference: store_front:agent")
    run = "run --trials 1 --junit junit.xml"
    commands = [run, run, "lock", "check", "plan", "show"]
    commands += ["show latest small", "show latest small 0", "replay", "triage", "review"]
    commands += ["compare", "report --out report.html", "report --out comment.md"]
    for number, command in enumerate(commands):
        with (project.folder / f"{number}.json").open("w") as file:
            words = [*COMMAND, *command.split(), "--json"]
            subprocess.run(words, cwd=project.folder, stdout=file, check=False)
        assert (project.folder / f"{number}.json").read_text(), command
        assert project.changes() == (), command
    assert json.loads((project.folder / "0.json").read_text())["lock"]["changes"] == []
    project.write("caps.json", json.dumps({"suite": "shop", "cases": 1, "cap": 99}, indent=2))
    assert project.changes() == ("the file caps.json changed",)


def test_a_package_may_be_named_with_dots(lock):
    code = "def floor(o): (files('app.rules') / 'caps.json').read_text()"
    assert lock(code, "app/rules/caps.json") == ("the file app/rules/caps.json changed",)


def test_a_long_chain_of_elif_is_read(lock):
    code = "def floor(o):\n if o == 0: ...\n" + " elif o == 1: ...\n" * 300 + " open('caps.json')"
    assert lock(code, "caps.json") == ("the file caps.json changed",)


def test_lines_of_json_are_data(lock):
    changes = lock("def floor(outcome): open('caps.jsonl')", "caps.jsonl")
    assert changes == ("the file caps.jsonl changed",)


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
