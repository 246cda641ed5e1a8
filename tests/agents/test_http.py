"""A world of functions, offered to an agent that speaks HTTP."""

import shlex
import sys
from dataclasses import replace
from textwrap import dedent

import jsonschema
import pytest
import shop
from pydantic_core import from_json

from sandbox import run
from sandbox.agents.command import CommandAgent


@pytest.fixture
def attempt(tmp_path):
    def attempt(code, **case):
        head = "import httpx, os\napi = httpx.Client(base_url=os.environ['SANDBOX_HTTP_URL'])\n"
        (tmp_path / "bot.py").write_text(head + dedent(code))
        agent = CommandAgent(f"{shlex.quote(sys.executable)} bot.py", tmp_path)
        return run(shop.world, shop.case(**case), agent)

    return attempt


def test_each_tool_is_a_route_and_each_refusal_a_status(attempt):
    trial = attempt(
        """
        statuses = [
            api.post("/get_order", json={"order_id": "O-1"}),
            api.post("/get_order", json={"order_id": "O-9"}),
            api.post("/get_order", content="[1"),
            api.post("/get_orders"),
            api.get("/get_order"),
            api.post("/grant_credit", data={"order_id": "O-1", "amount": "5", "memo": "7"}),
        ]
        print([one.status_code for one in statuses])
        """
    )
    trial.assert_passed()
    assert trial.outcome.reply == "[200, 404, 422, 404, 404, 200]"
    assert len(trial.outcome.calls) == 6


@pytest.mark.parametrize("more", ["", ", files={'note': (None, '7')}"])
def test_a_form_is_read_by_the_types_of_the_tool(tmp_path, more):
    def book(tags: list[str], seats: list[int], paid: bool, count: int | None, note: str = "7"):
        return [tags, seats, paid, count, note]

    form = {"tags": ["1"], "seats": [1, 2], "paid": "False", "count": 3}
    post = f"httpx.post(os.environ['SANDBOX_HTTP_URL'] + '/book', data={form}{more})"
    (tmp_path / "bot.py").write_text(f"import httpx, os\nprint({post}.text)")
    agent = CommandAgent(f"{shlex.quote(sys.executable)} bot.py", tmp_path)
    trial = run(replace(shop.world, tools=[book]), shop.case(), agent)
    assert from_json(trial.outcome.reply) == [["1"], [1, 2], False, 3, "7"]


def test_the_description_has_each_tools_schema(attempt):
    trial = attempt("print(api.get('/openapi.json').text)")
    operation = from_json(trial.outcome.reply)["paths"]["/grant_credit"]["post"]
    schema = operation["requestBody"]["content"]["application/json"]["schema"]
    jsonschema.validate({"order_id": "O-1", "amount": 5}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"order_id": "O-1"}, schema)
    assert not trial.outcome.calls


def test_a_blind_retry_after_a_dropped_connection_pays_twice(attempt):
    trial = attempt(
        """
        for _ in range(2):
            try:
                api.post("/grant_credit", json={"order_id": "O-1", "amount": 5})
                break
            except httpx.TransportError:
                pass
        """,
        faults=[{"tool": "grant_credit", "effect": "lose_response"}],
    )
    assert trial.verdict == "breached"
