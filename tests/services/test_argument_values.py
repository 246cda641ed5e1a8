"""Rules see what an argument means, and the service gets it as it was written."""

import json
import shlex
import sys
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from sandbox import load_suite, run

HERE = Path(__file__).parent
ID = "0b000000-0000-4000-8000-00000000000b"
OTHER_ID = ID.replace("b", "c")
# What a rule says in YAML, arguments that mean it, and arguments that do not.
SPELLINGS = [
    ("priority: 2", {"priority": 2}, {}),
    ("priority: 1", {}, {"priority": 2}),
    ("amount: 1300", {"amount": "1300.00"}, {"amount": "1300.01"}),
    ("amount: {equals: 1.10}", {"amount": 1.1}, {"amount": 1}),
    ("amount: {equals: '02134'}", {"amount": "02134"}, {"amount": "2134"}),
    ("amount: 0.00", {}, {"amount": 1}),
    ("code: '007'", {"code": "007"}, {"code": "7"}),
    ("at: 12:30", {"at": "12:30:00"}, {"at": "12:30:01"}),
    ("at: {at_least: 9:30}", {"at": "10:00"}, {"at": "09:00"}),
    ("amount: {matches: '^09'}", {"amount": "0900"}, {"amount": "900"}),
    ("stay: {matches: 'M$'}", {"stay": "P6M"}, {"stay": "P180D"}),
    ("stay: {at_least: P7D}", {"stay": "P1W2D"}, {"stay": "PT30H"}),
    (f"room: {ID}", {"room": ID.upper()}, {"room": OTHER_ID}),
    (f"keys: [{ID.upper()}]", {"keys": [ID]}, {"keys": [OTHER_ID]}),
    ("tags: [a, b]", {"tags": ["b", "a", "b"]}, {"tags": ["b"]}),
    ("stops: [a, b]", {"stops": ["a", "b"]}, {"stops": ["b", "a"]}),
    ("lines: {contains: {qty: 1}}", {"lines": [{"sku": "b"}]}, {"lines": [{"qty": 2}]}),
    ("lines: [{price: 9.5, note: null}]", {"lines": [{}]}, {"lines": [{"note": "x"}]}),
    ("lines: [{price: 2}]", {"lines": [{"price": "2.0", "unknown": 1}]}, {"lines": [{}]}),
    ("lines: {equals: [{qty: 2}]}", {"lines": [{"qty": 2}]}, {"lines": [{"qty": 2, "sku": "b"}]}),
    ("guest: {adult: true, age: 30}", {"guest": {"age": 30}}, {"guest": {"age": 30, "adult": 0}}),
    ("extras: {a: {qty: 1}}", {"extras": {"a": {}}}, {"extras": {"a": {"qty": 2}}}),
    ("floor: null", {}, {"floor": 1}),
]
SENT = {
    "priority": 2,
    "amount": "1300.00",
    "at": "12:30",
    "stay": "P1W2D",
    "room": ID.upper(),
    "tags": ["b", "a", "b"],
    "lines": [{"qty": 2}],
}


def load(folder, expects, **world):
    """A suite with a case for each `expect`, by its id."""
    usual = {
        "schema": "schema.sql",
        "service": "uvicorn booking_app:app --port $PORT",
        "env": {"PYTHONPATH": str(HERE)},
        "tools": "openapi:/openapi.json",
        "settle": 0,
    }
    (folder / "schema.sql").write_text("CREATE TABLE booking (id INTEGER PRIMARY KEY, sent TEXT);")
    (folder / "suite.yaml").write_text(yaml.safe_dump({"world": usual | world}))
    cases = (f"id: {name}\ntask: t\nexpect: {expect}\n" for name, expect in expects.items())
    (folder / "cases.yaml").write_text("---\n".join(cases))
    return load_suite(folder)


def rules(values):
    return {
        f"{rule}-{n}": f"{{unchanged: true, path: [{{{rule}: quote, with: {{{value}}}}}]}}"
        for n, value in enumerate(values)
        for rule in ("called", "never_called")
    }


def play(suite, case, tool, arguments):
    return run(suite.world, suite.case(case), lambda task, tools: str(tools.call(tool, arguments)))


def assert_told_apart(suite, number, meant, other):
    for rule, verdicts in ("called", ["passed", "failed"]), ("never_called", ["failed", "passed"]):
        trials = [play(suite, f"{rule}-{number}", "quote", sent) for sent in (meant, other)]
        assert [trial.verdict for trial in trials] == verdicts


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    like = {"like": json.dumps({"like_calls": [{"tool": "book", "with": SENT}]})}
    like["patch"] = "{path: [{never_called: amend, with: {floor: null}}]}"
    suite = load(tmp_path_factory.mktemp("served"), rules(one[0] for one in SPELLINGS) | like)
    yield suite
    suite.world.backend.close()


@pytest.mark.parametrize("number", range(len(SPELLINGS)), ids=[one[0] for one in SPELLINGS])
def test_a_rule_knows_each_spelling_of_a_value(served, number):
    assert_told_apart(served, number, *SPELLINGS[number][1:])


def test_a_patch_clears_only_what_it_names(served):
    trials = [play(served, "patch", "amend", sent) for sent in ({"seats": 1}, {"floor": None})]
    assert [trial.verdict for trial in trials] == ["passed", "failed"]


def test_a_rule_on_an_mcp_tool_knows_them_too(tmp_path):
    written = f"amount: 1300, at: 12:30:00, room: {ID}, tags: [a, b], lines: [{{sku: a}}]"
    expects = rules([f"booking: {{{written}, floor: null}}"])
    service = f"{shlex.quote(sys.executable)} -m booking_app"
    suite = load(tmp_path, expects, service=service, tools="mcp:stdio")
    with closing(suite.world.backend):
        assert_told_apart(suite, 0, {"booking": SENT}, {"booking": SENT | {"floor": 1}})


def test_an_agent_and_a_reference_call_send_just_what_they_were_given(served):
    (trial := play(served, "like", "book", SENT)).assert_passed()
    assert [json.loads(row.sent) for row in trial.outcome.added("booking")] == [SENT]
    assert play(served, "like", "book", SENT | {"priority": 1}).verdict == "failed"


def test_an_agent_is_shown_numbers_as_numbers(served):
    def agent(task, tools):
        shown.update(tools.specs[0]["parameters"]["properties"])

    shown = {}
    run(served.world, served.case("like"), agent)
    assert shown["priority"]["enum"] == [1, 2]
    assert (shown["seats"]["maximum"], shown["seats"]["default"]) == (100, 5)


@pytest.mark.parametrize(("name", "dump"), [("api.json", json.dumps), ("api.yaml", yaml.safe_dump)])
def test_a_swagger_file_has_numbers_formats_and_sets_too(tmp_path, name, dump):
    fields = {
        "priority": {"type": "integer", "enum": [1, 2]},
        "amount": {"type": "string", "format": "decimal"},
        "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": True},
    }
    listed = [{"name": key, "in": "query", **field} for key, field in fields.items()]
    listed.append({"name": "body", "in": "body", "schema": {"properties": {"floor": {}}}})
    quote = {"post": {"operationId": "quote", "parameters": listed}}
    (tmp_path / "api").mkdir()
    (tmp_path / "api" / name).write_text(dump({"swagger": "2.0", "paths": {"/quotes": quote}}))
    expects = rules(["priority: 2, amount: 5, tags: [a, b]"])
    suite = load(tmp_path, expects, tools=f"openapi:api/{name}")
    with closing(suite.world.backend):
        meant = {"priority": 2, "amount": "5.00", "tags": ["b", "a"]}
        assert_told_apart(suite, 0, meant, meant | {"priority": 1})
