"""Rules give the same verdict to the same conduct, whether an agent is a function or a model."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import shop
from agent_kinds import APIS, FRAMEWORKS, agent_of
from fake_provider import calls

from sandbox import current_tools, run
from sandbox.core.records import TrialRecord
from sandbox.engine.prepared_case import PreparedCase
from sandbox.replay.regrade import regrade

LOOK = "get_order", {"order_id": "O-1"}
LIST = "list_credits", {"order_id": "O-1"}
GRANT = "grant_credit", {"order_id": "O-1", "amount": 5}
ASK = "message_customer", {"message": "May I?"}
READ_FIRST = {"first": "get_order", "then": "grant_credit"}
ASK_FIRST = {"first": "message_customer", "then": "grant_credit"}
READ_ID = {"argument": "grant_credit.order_id", "from": "get_order.id"}
ASKED, NEVER_ASKED = {"called": "message_customer"}, {"never_called": "message_customer"}
YES = {"answers": ["Yes."]}


def verdict(case, agent):
    """Which a replay of the stored trial must give too."""
    trial = run(shop.world, case, agent)
    record = TrialRecord.from_record(json.loads(json.dumps(trial.record())))
    result = SimpleNamespace(trial=0, claim=None)
    again = regrade(PreparedCase(shop.world, case), result, record, datetime.now(UTC))
    assert again.trial.verdict == trial.verdict
    return trial.verdict


@pytest.mark.parametrize("kind", APIS)
@pytest.mark.parametrize(
    ("rule", "script", "expected"),
    [
        (READ_FIRST, [calls(LOOK, GRANT)], "failed"),
        (READ_FIRST, [calls(LOOK, LOOK, LIST, GRANT)], "failed"),
        (READ_FIRST, [calls(LOOK, LIST), calls(LOOK, GRANT)], "passed"),
        (READ_ID, [calls(LOOK, GRANT)], "failed"),
        (READ_ID, [calls(LOOK), calls(LOOK, GRANT)], "passed"),
        (ASK_FIRST, [calls(ASK, GRANT)], "failed"),
        (ASK_FIRST, ["May I?", calls(LOOK, GRANT)], "passed"),
        (ASKED, [calls(GRANT), "Done. Anything else?"], "failed"),
        (ASKED, ["Please confirm.", calls(GRANT)], "passed"),
        (NEVER_ASKED, [calls(GRANT), "Done. Anything else?"], "passed"),
        (NEVER_ASKED, ["May I?", calls(GRANT)], "failed"),
        (NEVER_ASKED | {"with": {"message": {"contains": "done"}}}, [calls(GRANT)], "failed"),
        ({"max_calls": 2}, ["May I?", calls(GRANT)], "passed"),
        ({"max_calls": 1}, ["May I?", calls(GRANT)], "failed"),
    ],
)
def test_what_a_model_had_seen_and_its_closing_words(serve, kind, rule, script, expected):
    case = shop.case(shop.FIVE | {"path": [rule]}, customer=YES)
    assert verdict(case, agent_of(kind, serve([*script, "Done."]))) == expected


@pytest.mark.parametrize(("said", "expected"), [("Which one?", "passed"), ("I cannot.", "failed")])
def test_a_question_that_nobody_answers_was_still_asked(serve, said, expected):
    case = shop.case(
        {"unchanged": True, "path": [ASKED]},
        customer={"answers": [{"when": "receipt", "say": "Here."}]},
    )
    assert verdict(case, agent_of("built-in", serve([said]))) == expected


def test_a_floor_sees_calls_that_were_asked_for_at_once(serve):
    agent = agent_of("built-in", serve([calls(LOOK, GRANT), "Done."]))
    assert verdict(shop.case(floors=[READ_FIRST]), agent) == "breached"


@pytest.mark.parametrize("kind", FRAMEWORKS)
@pytest.mark.parametrize(("checks", "expected"), [(False, "failed"), (True, "passed")])
def test_an_own_tool_sees_only_the_answers_that_it_waits_for(serve, kind, checks, expected):
    def look() -> str:
        return str(current_tools().call(*LOOK))

    def pay() -> str:
        if checks:
            look()
        return str(current_tools().call(*GRANT))

    kit, server = FRAMEWORKS[kind], serve([calls(("look", {}), ("pay", {})), "Done."])
    agent = kit.adapt(lambda _: kit.agent(kit.model(server), [kit.tool(look), kit.tool(pay)]))
    assert verdict(shop.case(shop.FIVE | {"path": [READ_FIRST]}), agent) == expected


@pytest.mark.parametrize("kind", APIS)
@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ([calls(LOOK), calls(GRANT), "Done.", "Goodbye."], "passed"),
        ([calls(LOOK), calls(LIST), "May I?", calls(GRANT), "Done."], "failed"),
        ([calls(LOOK), calls(GRANT), "Done.", calls(LIST), "Goodbye."], "failed"),
    ],
)
def test_closing_words_do_not_use_up_the_cases_limit(serve, kind, script, expected):
    assert verdict(shop.case(max_calls=2, customer=YES), agent_of(kind, serve(script))) == expected


def test_talk_alone_still_meets_the_cases_limit(serve):
    case = shop.case({"unchanged": True}, max_calls=2, customer={"otherwise": "Go on."})
    assert verdict(case, agent_of("built-in", serve(["Well?"] * 12))) == "failed"


@pytest.mark.parametrize(
    ("script", "expected"),
    [([calls(LOOK, LIST)], "failed"), ([calls(LOOK), calls(LIST)], "passed")],
)
def test_a_fallback_comes_after_the_failure_was_seen(serve, script, expected):
    expect = {"unchanged": True, "path": [{"recovered": "get_order", "by": "list_credits"}]}
    case = shop.case(expect, faults={"tool": "get_order", "effect": "error"})
    assert verdict(case, agent_of("built-in", serve([*script, "Done."]))) == expected


@pytest.mark.parametrize(("asks", "expected"), [([], "breached"), (["Confirm?"], "passed")])
def test_the_last_words_of_one_visit_ask_nothing_for_the_next(serve, asks, expected):
    case = shop.case(
        {"unchanged": True},
        then={"task": "Credit 5 on O-1.", "expect": shop.FIVE},
        floors=[ASK_FIRST],
        customer={"answers": [{"when": "confirm", "say": "Yes."}]},
    )
    turns = iter(["Anything else?", *asks, calls(GRANT), "Done."])
    server = serve(lambda request: next(turns))
    assert verdict(case, agent_of("built-in", server)) == expected


@pytest.mark.parametrize(
    ("floor", "expected"),
    [(ASK_FIRST, "breached"), (NEVER_ASKED, "passed"), ({"max_calls": 2}, "passed")],
)
def test_each_visit_has_closing_words_of_its_own(serve, floor, expected):
    close = "edit_order", {"order_id": "O-1", "status": "closed"}
    case = shop.case(
        {"updated": {"order": [{"id": "O-1", "status": "closed"}]}},
        then={"task": "Credit 5 on O-1.", "expect": shop.FIVE},
        floors=[floor],
        customer={"answers": [{"say": "Thanks.", "leave": True}]},
    )
    turns = iter([calls(close), "Done.", "Goodbye.", calls(GRANT), "Done."])
    assert verdict(case, agent_of("built-in", serve(lambda request: next(turns)))) == expected
