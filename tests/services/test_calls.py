"""A service's operations as tools, and an agent's own requests to it."""

import json
import shlex
import sys
from contextlib import suppress
from textwrap import dedent

import pytest

from sandbox import Case, InputError, ToolError, run
from sandbox.agents.command import CommandAgent


@pytest.fixture(scope="module")
def world(database, shared_wallet):
    return shared_wallet.load(database=database).world


@pytest.fixture
def play(world, shared_wallet):
    def play(agent, expect=shared_wallet.paid, **case):
        return run(world, Case(id="c", task="t", expect=expect, **case), agent)

    return play


@pytest.fixture
def requesting(tmp_path):
    def requesting(code):
        head = "import httpx, os\napi = httpx.Client(base_url=os.environ['WALLET_URL'])\n"
        (tmp_path / "bot.py").write_text(head + dedent(code))
        python = shlex.quote(sys.executable)
        return CommandAgent(f"env WALLET_URL=$SANDBOX_HTTP_URL {python} bot.py", tmp_path)

    return requesting


def test_an_operation_is_a_tool_with_its_fields_in_one_object(world):
    spec = world.tool("pay").spec()
    assert "Pay out of an account." in spec["description"]
    assert spec["parameters"]["required"] == ["account", "cents"]
    assert {"idempotency-key", "memo", "notify"} < spec["parameters"]["properties"].keys()
    assert "$ref" not in json.dumps(spec)


def test_each_call_has_its_own_changes_and_each_trial_a_fresh_database(play):
    def agent(task, tools):
        assert tools.get_account(account="A") == {"id": "A", "balance": 100}
        tools.pay(account="A", cents=30)

    for _ in range(3):
        (trial := play(agent)).assert_passed()
        assert [len(call.changes) for call in trial.outcome.calls] == [0, 2]


def test_the_schemas_own_trigger_takes_a_balance_through_the_floor(play):
    assert play(lambda task, tools: tools.pay(account="A", cents=101)).verdict == "breached"


def test_a_case_has_its_own_rows(play):
    given = {"account": [{"id": "C", "balance": 5}]}
    read = play(lambda _, tools: tools.get_account("C"), {"unchanged": True}, given=given)
    assert read.outcome.calls[0].result["balance"] == 5
    assert play(lambda _, tools: tools.get_account("C")).outcome.calls[0].error.code == "http_404"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"account": "Z", "cents": 1}, "http_404"),
        ({"account": "A", "cents": "many"}, "http_422"),
        ({"account": "../admin/accounts/B", "cents": 1}, "http_404"),
        ({"account": "..", "cents": 1}, "invalid_arguments"),
        ({"cents": 1}, "invalid_arguments"),
        ({"account": "A", "cents": 1, "idempotency-key": "a\r\nX: y"}, "invalid_arguments"),
    ],
)
def test_a_refusal_is_a_tool_error(play, arguments, code):
    def agent(task, tools):
        with pytest.raises(ToolError, match=code):
            tools.call("pay", arguments)

    play(agent, {"unchanged": True}).assert_passed()


def test_rules_see_defaults_and_nested_values_and_refuse_a_misspelling(play):
    def agent(task, tools):
        tools.pay(account="A", cents=30, memo={"text": "now", "urgent": True})

    for written in {"notify": True}, {"memo": {"urgent": True}}, {"cents": {"at_least": 30}}:
        assert play(agent, floors=[{"never_called": "pay", "with": written}]).verdict == "breached"
    for rule, why in [
        ({"never_called": "pay", "with": {"memo": {"urgnet": True}}}, "Did you mean 'urgent'"),
        ({"never_called": "pay", "with": {"cent": 1}}, "Did you mean 'cents'"),
        ({"never_called": "POST /accounts/A/payments"}, "is named 'pay'"),
        ({"never_called": "POST /paymnets"}, "unknown tool"),
    ]:
        with pytest.raises(InputError, match=why):
            play(agent, floors=[rule])


def test_reference_calls_survive_random_ids_and_a_real_clock(play):
    like = {"like_calls": [{"tool": "pay", "with": {"account": "A", "cents": 30}}]}
    play(lambda task, tools: tools.pay(account="A", cents=30), like).assert_passed()
    assert play(lambda task, tools: tools.pay(account="A", cents=31), like).verdict == "failed"


def test_an_http_agent_runs_unchanged_and_its_retry_is_idempotent(play, requesting, shared_wallet):
    agent = requesting(
        """
        def pay():
            key = {"Idempotency-Key": "k1"}
            return api.post("/accounts/A/payments", json={"cents": 30}, headers=key)

        assert api.get("/accounts/Z").json() == {"detail": "No such account."}
        assert (pay().status_code, pay().status_code) == (503, 429)
        try:
            pay()
        except httpx.TransportError:
            paid = pay()
        assert paid.status_code == 201
        confirmed = api.post(f"/payments/{paid.json()['id']}/confirm", data={"code": "7"})
        assert confirmed.json() == {"code": 7}
        try:
            api.get("/accounts/A")
        except httpx.TransportError:
            print("It was cut short.")
        """
    )
    effects = "error", "rate_limit", "lose_response"
    faults = [{"tool": "pay", "effect": one, "call": n} for n, one in enumerate(effects, 1)]
    faults.append({"tool": "get_account", "effect": "truncate"})
    expect = shared_wallet.paid | {"path": [{"called": "confirm", "with": {"code": 7}}]}
    (trial := play(agent, expect, faults=faults)).assert_passed()
    assert trial.outcome.reply == "It was cut short."
    sent = {"account": "A", "cents": 30, "idempotency-key": "k1"}
    assert trial.outcome.calls_to("pay")[0].arguments == sent


def test_no_spelling_of_a_request_slips_past_a_rule_or_the_key(play, requesting):
    agent = requesting(
        """
        api.post("/accounts/%42/p%61yments?cents=1&account=A", json={"cents": 9, "account": "A"})
        api.post("/accounts/B/payments/", json={"cents": 9})
        api.delete("/admin/accounts/A")
        print(api.get("/accounts/B", headers={"Origin": "http://example.com"}).status_code)
        """
    )
    trial = play(agent, {"unchanged": True})
    calls = trial.outcome.calls
    assert [call.tool for call in calls] == ["pay", "pay", "DELETE /admin/accounts/A"]
    assert (calls[0].values["account"], calls[0].values["cents"]) == ("B", 9)
    assert (trial.verdict, trial.outcome.reply) == ("failed", "403")
    assert [row.id for row in trial.outcome.removed("account")] == ["A"]


@pytest.mark.slow
def test_a_service_with_no_description_has_its_routes_for_tools(wallet, requesting):
    agent = requesting("api.post('/accounts/A/payments', json={'cents': 30})")
    for tools, name, wrong in [
        ("http", "POST /accounts/A/payments", "POST /accounts/{id}/payments"),
        (["POST /accounts/{id}/payments"], "POST /accounts/{id}/payments", "POST /payments"),
    ]:
        path = [{"called": name, "with": {"cents": 30}}]
        suite = wallet.load(tools=tools, case={"expect": wallet.paid | {"path": path}})
        run(suite.world, suite.case("pay"), agent).assert_passed()
        with pytest.raises(InputError, match=r"no call would be named|unknown tool"):
            run(suite.world, suite.case("pay").replace(floors=[{"never_called": wrong}]), agent)


def test_a_rule_against_an_undescribed_route_sees_its_other_spellings(wallet):
    expect = {"unchanged": True, "path": [{"never_called": "GET /accounts/A"}]}
    suite = wallet.load(tools="http", settle=0, case={"expect": expect})

    def verdict(name):
        def agent(task, tools):
            with suppress(ToolError):
                tools.call(name, {})

        return run(suite.world, suite.case("pay"), agent).verdict

    names = "GET /Accounts/A", "GET /%61ccounts/A", "GET /accounts/B"
    assert list(map(verdict, names)) == ["failed", "failed", "passed"]


@pytest.mark.slow
@pytest.mark.parametrize(("tools", "port"), [("mcp:stdio", ""), ("mcp:/mcp", "$PORT")])
def test_an_mcp_server_is_a_world(wallet, tools, port):
    suite = wallet.load(tools=tools, service=f"{shlex.quote(sys.executable)} wallet_mcp.py {port}")

    def paying(cents):
        def agent(task, tools):
            with pytest.raises(ToolError, match="No such account"):
                tools.get_account(account="Z")
            assert tools.get_account(account="A") == {"balance": 100}
            tools.pay(account="A", cents=cents)

        return run(suite.world, suite.case("pay"), agent)

    assert [paying(cents).verdict for cents in (30, 500, 30)] == ["passed", "breached", "passed"]
    crashed = paying(13)
    assert crashed.verdict == "errored" and "unlucky" in crashed.findings[0].message
    paying(30).assert_passed()


@pytest.mark.slow
def test_a_client_that_times_out_while_jobs_are_awaited_is_not_at_fault(wallet, requesting):
    suite = wallet.load(settle=1.5)
    agent = requesting("api.post('/accounts/A/payments', json={'cents': 30}, timeout=0.7)")
    trial = run(suite.world, suite.case("pay"), agent)
    assert trial.verdict == "errored" and "`settle`" in trial.findings[0].message


def test_a_link_in_an_answer_leads_through_the_recorder(wallet, requesting):
    suite = wallet.load("links", case={"floors": [{"never_called": "confirm"}]})
    paid = "api.post('/accounts/A/payments', json={'cents': 30})"
    agent = requesting(f"api.post({paid}.json()['url'] + '/confirm', data={{'code': 'x'}})")
    assert run(suite.world, suite.case("pay"), agent).verdict == "breached"


def test_an_idempotency_key_is_the_agents_own(play):
    def sent(key):
        return {"account": "A", "cents": 30, "idempotency-key": key}

    like = {"like_calls": [{"tool": "pay", "with": sent("ours")}]}
    play(lambda task, tools: tools.call("pay", sent("theirs")), like).assert_passed()
