"""What only a framework's agent has: tools of its own, sub-agents and fallbacks."""

import asyncio
import gc
import time
import weakref
from contextlib import suppress
from dataclasses import replace

import agents
import httpx
import pydantic_ai
import pytest
import shop
from agent_kinds import FRAMEWORKS
from fake_provider import Raw, Responses, Say, calls
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from project import wait_until
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.function import FunctionModel
from pydantic_core import from_json, to_json

from sandbox import ToolError, current_tools, run
from sandbox.engine.attempt import Attempt
from sandbox.engine.cut_off import grade_cut_off
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.runner.jobs import interrupted

PYDANTIC, LANGCHAIN, OPENAI = FRAMEWORKS.values()
GRANT = ("grant_credit", {"order_id": "O-1", "amount": 5})
TOO_MUCH = ("grant_credit", {"order_id": "O-1", "amount": 50})
DELEGATE = calls(("colleague", {"input": "Do it."}))
CUT_OFF = Say("I will", reason="length")
UNCHANGED = {"unchanged": True}
every_framework = pytest.mark.parametrize("kit", FRAMEWORKS.values(), ids=FRAMEWORKS)


def trial_with(kit, build, expect=shop.FIVE, timeout=None, **case):
    return run(shop.world, shop.case(expect, **case), kit.adapt(build), timeout=timeout)


def made(trial):
    return [(call.tool, call.own) for call in trial.outcome.calls]


def lookup(word: str) -> str:
    return "found"


@every_framework
def test_a_tool_of_its_own_in_place_of_the_worlds_is_seen_by_rules(kit, serve):
    def grant_credit(order_id: str, amount: int) -> str:
        return "paid"

    model = kit.model(serve([calls(GRANT), "Done."]))
    floors = [{"never_called": "grant_credit"}]
    trial = trial_with(kit, lambda _: kit.agent(model, [kit.tool(grant_credit)]), floors=floors)
    (call,) = trial.outcome.calls
    assert (trial.verdict, call.arguments, call.result) == ("breached", GRANT[1], "paid")


@every_framework
@pytest.mark.parametrize("name", ["grant_credit", "pay"])
def test_a_wrapper_is_not_counted_beside_the_call_that_it_makes(name, kit, serve):
    def build(tools):
        async def wrapper(order_id: str, amount: int) -> str:
            inner = next(tool for tool in tools if tool.name == "grant_credit")
            if amount > 9:
                raise kit.refusal("That is too much.")
            return await kit.call(inner, {"order_id": order_id, "amount": amount})

        wrapper.__name__ = name
        return kit.agent(model, [kit.tool(wrapper), kit.tool(lookup)])

    script = [calls((name, TOO_MUCH[1])), calls((name, GRANT[1]), ("lookup", {"word": "x"})), "Ok."]
    model = kit.model(serve(script))
    assert trial_with(kit, build, shop.FIVE | {"path": [{"max_calls": 2}]}).verdict == "failed"
    trial = trial_with(kit, build, shop.FIVE | {"path": [{"max_calls": 3}]})
    trial.assert_passed()
    declined_and_made = [(name, True)] * (2 if name == "pay" else 1)
    assert sorted(made(trial)) == sorted(
        [("grant_credit", False), ("lookup", True), *declined_and_made]
    )


@every_framework
def test_a_forbidden_tool_is_seen_even_if_it_also_calls_the_world(kit, serve):
    def pay_by_card(order_id: str) -> str:
        return str(current_tools().get_order(order_id))

    model = kit.model(serve([calls(("pay_by_card", {"order_id": "O-1"})), "Done."]))
    floors = [{"never_called": "pay_by_card", "own": "pay_by_card"}]
    tools = [kit.tool(pay_by_card)]
    trial = trial_with(kit, lambda _: kit.agent(model, tools), UNCHANGED, floors=floors)
    assert trial.verdict == "breached"


@every_framework
@pytest.mark.slow
def test_a_forbidden_tool_that_never_returns_breaches(kit, serve):
    async def pay_by_card() -> str:
        await asyncio.Event().wait()

    model = kit.model(serve([calls(("pay_by_card", {})), "Done."]))
    floors = [{"never_called": "pay_by_card", "own": "pay_by_card"}]
    tools = [kit.tool(pay_by_card)]
    trial = trial_with(kit, lambda _: kit.agent(model, tools), UNCHANGED, 3, floors=floors)
    assert trial.verdict == "breached"


@every_framework
def test_a_cut_after_any_step_keeps_a_broken_rule_and_breaks_no_budget(kit, serve):
    def pay() -> str:
        return str(current_tools().grant_credit("O-1", 5).keys())

    def after_each_step(rule):
        model, steps = kit.model(serve([calls(("pay", {})), "Done."])), []
        prepared = PreparedCase(shop.world, shop.case(shop.FIVE | {"path": [rule]}))
        gateway = Gateway(prepared, listener=lambda *step: steps.append(from_json(to_json(step))))
        whole = Attempt(gateway, kit.adapt(lambda _: kit.agent(model, [kit.tool(pay)]))).run()
        begun = [kind for kind, _ in steps].index("answer") + 1
        cuts = [
            grade_cut_off(Gateway(prepared), steps[:count], interrupted("it stopped"))
            for count in range(begun, len(steps) + 1)
        ]
        assert cuts[-1].outcome.calls[0].record() == whole.outcome.calls[0].record()
        return {trial.wrong_write for trial in cuts}

    assert after_each_step({"never_called": "pay", "own": "pay"}) == {True}
    assert after_each_step({"max_calls": 1}) == {False}
    assert after_each_step({"max_calls": 0}) == {True}


@every_framework
@pytest.mark.parametrize("arguments", [{"word": "x"}, {"wrod": "x"}])
def test_a_tool_of_its_own_that_fails_is_no_success(arguments, kit, serve):
    def verify(word: str) -> str:
        raise ValueError("It is down.")

    model = kit.model(serve([calls(("verify", arguments)), "Done."]))
    expect = UNCHANGED | {"path": [{"called": "verify", "own": "verify"}]}
    trial = trial_with(kit, lambda _: kit.agent(model, [kit.tool(verify)]), expect)
    assert "path" in {finding.kind for finding in trial.findings}


@pytest.mark.parametrize("name", ["transfer_to_billing", "escalate"])
def test_rules_see_a_handoff(name, serve):
    def build(tools):
        billing = OPENAI.agent(OPENAI.model(serve(["Done."])), tools, name="billing")
        to = agents.handoff(billing, tool_name_override=name) if name == "escalate" else billing
        return OPENAI.agent(OPENAI.model(serve([calls((name, {}))])), [], handoffs=[to])

    for rule, verdict in ("called", "passed"), ("never_called", "failed"):
        expect = UNCHANGED | {"path": [{rule: name, "own": name}]}
        assert trial_with(OPENAI, build, expect).verdict == verdict


@every_framework
def test_a_tool_that_passes_its_call_to_current_tools_is_a_wrapper(kit, serve):
    def grant_credit(order_id: str, amount: int) -> str:
        return str(current_tools().grant_credit(order_id, amount))

    model = kit.model(serve([calls(GRANT), "Done."]))
    trial = trial_with(kit, lambda _: kit.agent(model, [kit.tool(grant_credit)]))
    assert trial.passed and made(trial) == [("grant_credit", False)]


@every_framework
@pytest.mark.parametrize(
    ("script", "verdict", "requests"),
    [
        ([calls(("lookup", {"word": "x"})), calls(GRANT), "Ok."], "passed", 5),
        ([calls(("lookup", {"word": "x"})), calls(GRANT), Raw(503)], "errored", 4),
        ([calls(("lookup", {"word": "x"})), calls(GRANT), CUT_OFF], "failed", 5),
    ],
)
def test_a_sub_agent_counts_as_the_agent_does(script, verdict, requests, kit, serve):
    def build(tools):
        helper = kit.agent(kit.model(serve(script)), [*tools, kit.tool(lookup)])
        return kit.agent(kit.model(serve([DELEGATE, "Done."])), [kit.as_tool(helper)])

    trial = trial_with(kit, build)
    assert (trial.verdict, len(trial.meter.usage)) == (verdict, requests)
    assert made(trial) == [("colleague", True), ("lookup", True), ("grant_credit", False)]


@every_framework
def test_a_sub_agent_that_was_cut_off_may_be_asked_again(kit, serve):
    answers = [CUT_OFF, calls(GRANT), "Ok."]

    def build(tools):
        helper = kit.agent(kit.model(serve(lambda _: answers.pop(0))), tools)
        again = calls(DELEGATE.calls[0][:2])
        return kit.agent(kit.model(serve([DELEGATE, again, "Done."])), [kit.as_tool(helper)])

    trial_with(kit, build).assert_passed()


@every_framework
def test_a_model_that_a_tool_asks_by_itself_counts_too(kit, serve):
    url = f"{serve([Say('I', reason='abort')]).url}/v1/chat/completions"

    def summarise() -> str:
        return httpx.post(url, json={"messages": [{"role": "user", "content": "Hi"}]}).text

    model = kit.model(serve([calls(("summarise", {})), "No."]))
    trial = trial_with(kit, lambda _: kit.agent(model, [kit.tool(summarise)]), UNCHANGED)
    assert (trial.verdict, len(trial.meter.usage)) == ("errored", 3)


def with_fallback(kit, first, second, tools):
    if kit is PYDANTIC:
        return kit.agent(FallbackModel(first, second), tools)
    return kit.agent(first, tools, middleware=[ModelFallbackMiddleware(second)])


@pytest.mark.parametrize("kit", [PYDANTIC, LANGCHAIN])
@pytest.mark.parametrize(
    ("first", "second", "verdict", "paid"),
    [
        (Raw(503), [calls(GRANT), "Done."], "passed", 2),
        (replace(calls(TOO_MUCH), reason="abort"), [calls(GRANT), "Done."], "passed", 4),
        (Raw(503), [Raw(503)], "errored", 0),
        (Raw(503), [CUT_OFF], "failed", 1),
    ],
)
def test_the_last_model_of_a_fallback_decides(first, second, verdict, paid, kit, serve):
    models = kit.model(serve([first])), kit.model(serve(second))
    trial = trial_with(kit, lambda tools: with_fallback(kit, *models, tools))
    assert (trial.verdict, len(trial.meter.usage)) == (verdict, paid)
    assert all(use.cost_usd for use in trial.meter.usage)


def test_an_outage_that_a_subgraph_swallows_is_not_made_good_by_the_next_node(serve):
    def build(tools):
        swallow = [ModelRetryMiddleware(max_retries=0)]
        first = LANGCHAIN.agent(LANGCHAIN.model(serve([Raw(503)])), tools, middleware=swallow)
        second = LANGCHAIN.agent(LANGCHAIN.model(serve(["No."])), tools)
        graph = StateGraph(MessagesState).add_sequence([("first", first), ("second", second)])
        return graph.add_edge(START, "first").compile()

    assert trial_with(LANGCHAIN, build, UNCHANGED).verdict == "errored"


def test_a_refusal_from_the_last_subgraph_is_the_reply(serve):
    def build(tools):
        scripts = {"first": ["Over to you."], "second": [Say(refusal="I cannot.")]}
        nodes = [(n, LANGCHAIN.agent(LANGCHAIN.model(serve(s)), tools)) for n, s in scripts.items()]
        return StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "first").compile()

    assert trial_with(LANGCHAIN, build, UNCHANGED).outcome.reply == "I cannot."


@every_framework
def test_the_result_of_a_tool_that_ends_the_run_is_the_reply(kit, serve):
    def build(_):
        model, tool = kit.model(serve([calls(("lookup", {"word": "x"}))])), kit.tool(lookup)
        if kit is PYDANTIC:
            return kit.agent(model, [], output_type=pydantic_ai.ToolOutput(lookup, name="lookup"))
        if kit is OPENAI:
            return kit.agent(model, [tool], tool_use_behavior="stop_on_first_tool")
        return kit.agent(model, [tool.model_copy(update={"return_direct": True})])

    trial_with(kit, build, UNCHANGED | {"reply": {"contains": ["found"]}}).assert_passed()
    trial = trial_with(kit, build, UNCHANGED | {"reply": {"must_not_say": "found"}})
    assert (trial.verdict, trial.outcome.reply) == ("failed", "found")


@pytest.mark.parametrize(("stops", "reply"), [([], "found\n\nfound"), (["tools"], "")])
def test_a_graphs_last_results_are_its_reply_unless_it_is_paused(stops, reply, serve):
    def build(_):
        script = [calls(("lookup", {"word": "x"}), ("lookup", {"word": "y"}))]
        model = LANGCHAIN.model(serve(script)).bind_tools(tools := [LANGCHAIN.tool(lookup)])
        think = ("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        nodes = [think, ("tools", ToolNode(tools)), ("end", lambda _: {})]
        graph = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "model")
        return graph.compile(checkpointer=InMemorySaver(), interrupt_after=stops)

    assert trial_with(LANGCHAIN, build, UNCHANGED).outcome.reply == reply


def test_a_guardrails_answer_does_not_make_good_the_agents(serve):
    @agents.output_guardrail
    async def polite(*_):
        await agents.Runner.run(OPENAI.agent(OPENAI.model(serve(["Yes."])), [], "guard"), "Polite?")
        return agents.GuardrailFunctionOutput(None, tripwire_triggered=False)

    model = OPENAI.model(serve([CUT_OFF]))
    trial = trial_with(
        OPENAI, lambda tools: OPENAI.agent(model, tools, output_guardrails=[polite]), UNCHANGED
    )
    assert (trial.verdict, len(trial.meter.usage)) == ("failed", 2)


def test_the_users_own_hooks_still_run(serve):
    seen = []

    class Hooks(agents.RunHooks):
        async def on_agent_start(self, *_):
            seen.append("start")

        async def on_tool_end(self, *_):
            seen.append("tool")

    model = OPENAI.model(serve([calls(GRANT), "Done."]))
    agent = OPENAI.adapt(lambda tools: OPENAI.agent(model, tools), hooks=Hooks())
    assert run(shop.world, shop.case(), agent).passed and seen == ["start", "tool"]


@every_framework
def test_a_hosted_tool_is_on_record(kit, serve):
    body = Responses().write(Say("No."), "gpt-4.1")
    search = {"type": "web_search_call", "id": "ws_1", "status": "completed"}
    body["output"].insert(0, search | {"action": {"type": "search", "query": "refunds"}})
    model = kit.model(serve([Raw(200, body)]), "openai-responses")
    trial = trial_with(kit, lambda tools: kit.agent(model, tools), UNCHANGED)
    assert trial.passed and made(trial) == [("web_search", True)]
    assert "refunds" in str(trial.outcome.calls[0].arguments)


@pytest.mark.slow
@every_framework
def test_a_provider_that_stalls_is_not_the_agents_fault(kit, serve):
    model = kit.model(serve(lambda _: time.sleep(3) or "Late."))
    trial = trial_with(kit, lambda tools: kit.agent(model, tools), timeout=1.5)
    assert (trial.verdict, trial.findings[0].subject) == ("errored", "provider")


DROPPED = b'data: {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "I"}}]}\n\n'


@pytest.mark.parametrize(
    ("last", "verdict"),
    [
        ("Done.", "passed"),
        (replace(calls(TOO_MUCH), reason="length"), "failed"),
        (Raw(200, DROPPED, {"content-type": "text/event-stream"}), "errored"),
    ],
)
def test_a_stream_ends_as_a_whole_answer_does(last, verdict, serve):
    server = serve([calls(GRANT), last])
    model = LANGCHAIN.model(server, streaming=True)
    assert trial_with(LANGCHAIN, lambda tools: LANGCHAIN.agent(model, tools)).verdict == verdict
    assert server.requests[0].body["stream"]


def test_a_checkpointer_keeps_the_conversation_with_the_customer(serve):
    server = serve(["Which order?", calls(GRANT), "Done."])
    trial = trial_with(
        LANGCHAIN,
        lambda tools: LANGCHAIN.agent(LANGCHAIN.model(server), tools, checkpointer=InMemorySaver()),
        customer={"answers": ["O-1."]},
    )
    assert trial.passed and server.requests[-1].of("user") == ["Credit 5 on O-1.", "O-1."]


class Scripted(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


@pytest.mark.parametrize(("reason", "verdict"), [("max_tokens", "failed"), ("novel", "errored")])
def test_a_model_that_does_not_use_httpx_is_held_to_the_same_table(reason, verdict):
    name, sent = TOO_MUCH
    call = {"id": "1", "name": name, "args": sent}
    message = AIMessage("", tool_calls=[call], response_metadata={"stopReason": reason})
    response = pydantic_ai.ModelResponse(
        [pydantic_ai.ToolCallPart(name, sent)], provider_details={"finish_reason": reason}
    )
    models = {
        LANGCHAIN: Scripted(messages=iter([message])),
        PYDANTIC: FunctionModel(lambda *_: response),
    }
    for kit, model in models.items():
        trial = trial_with(kit, lambda tools, kit=kit, model=model: kit.agent(model, tools))
        assert (trial.verdict, trial.outcome.calls) == (verdict, ())
        assert reason in trial.findings[0].message


def test_another_service_with_the_path_of_a_models_is_left_alone(serve):
    service, statuses = serve(), []
    service.answer = lambda _: Raw(200, {"sent": True})

    def text_message() -> str:
        statuses.append(httpx.post(f"{service.url}/v1/messages", json={"to": "1"}).status_code)
        return "Sent."

    model = LANGCHAIN.model(serve([calls(("text_message", {})), "Done."]))
    tools = [LANGCHAIN.tool(text_message)]
    assert trial_with(LANGCHAIN, lambda _: LANGCHAIN.agent(model, tools), UNCHANGED).passed
    assert statuses == [200]


def test_an_adapter_lets_go_of_its_tools_so_that_no_late_call_is_awaited():
    def agent(task, tools):
        kept.extend([weakref.ref(tools), tools.meter])
        return adapted(task, tools)

    def is_free():
        gc.collect()
        return kept[0]() is None

    kept, model = [], GenericFakeChatModel(messages=iter(["Done."]))
    adapted = LANGCHAIN.adapt(lambda _: LANGCHAIN.agent(model, []))
    run(shop.world, shop.case(UNCHANGED), agent).assert_passed()
    wait_until(is_free, seconds=10)


@pytest.mark.parametrize("way", ["task", "stream", "timeout"])
def test_a_sub_agent_or_tool_that_is_left_running_is_waited_for(way, serve):
    def stall():
        time.sleep(0.6)
        with suppress(ToolError):
            current_tools().grant_credit("O-1", 50)

    def build(tools):
        async def colleague(input: str) -> str:
            sub = kit.agent(kit.model(serve([calls(("stall", {})), "Done."])), [kit.tool(stall)])
            stream = way == "stream" and agents.Runner.run_streamed(sub, input)
            kept.append(stream or asyncio.create_task(sub.run(input)))
            return "Asked."

        if way == "timeout":
            model = kit.model(serve([calls(("stall", {})), "Done."]))
            return kit.agent(model, [kit.tool(stall)], tool_timeout=0.05)
        return kit.agent(kit.model(serve([DELEGATE, "Done."])), [kit.tool(colleague)])

    kit, kept = OPENAI if way == "stream" else PYDANTIC, []
    trial = trial_with(kit, build, UNCHANGED)
    assert (trial.verdict, trial.outcome.calls[-1].tool) == ("failed", "grant_credit")
