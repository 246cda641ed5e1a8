"""Calls of an agent's own tools that a framework's usual hooks miss or misreport."""

import asyncio
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import agents
import httpx
import pydantic_ai
import pytest
import shop
from agent_kinds import FRAMEWORKS
from agents.mcp import MCPServerStdio
from fake_provider import Raw, Responses, Say, calls
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ToolCallLimitMiddleware,
    after_model,
    wrap_tool_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from pydantic_ai.capabilities import Hooks
from pydantic_ai.ext.langchain import tool_from_langchain

from sandbox import World, current_tools, run
from sandbox.core.records import Call
from sandbox.engine.attempt import Attempt
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase

PYDANTIC, LANGCHAIN, OPENAI = FRAMEWORKS.values()
every_framework = pytest.mark.parametrize("kit", FRAMEWORKS.values(), ids=FRAMEWORKS)
PAY, HELP = calls(("pay", {"amount": 5})), calls(("helper", {}))
GRANT = ("grant_credit", {"order_id": "O-1", "amount": 5})
OWN = ["pay", "helper"]


def pay(amount: int) -> str:
    return "paid"


def trial_with(kit, build, rule, world=shop.world):
    expect = {"unchanged": True, "path": [{rule: "pay", "own": OWN}]}
    return run(world, shop.case(expect), kit.adapt(build))


def verdicts(kit, build):
    """Under `called` and under `never_called`."""
    return [trial_with(kit, build, rule).verdict for rule in ("called", "never_called")]


def under_a_floor(kit, build):
    """As on a remote worker, where floors run after every step."""
    case = shop.case({"unchanged": True}, floors=[{"never_called": "pay", "own": OWN}])
    gateway = Gateway(PreparedCase(shop.world, case), steps_may_be_lost=True)
    return Attempt(gateway, kit.adapt(build)).run()


def under_budget(kit, build, most):
    case = shop.case({"unchanged": True, "path": [{"max_calls": most}]})
    return run(shop.world, case, kit.adapt(build)).verdict


def run_to_its_end(kit, agent):
    if kit is LANGCHAIN:
        agent.invoke({"messages": [("user", "Pay.")]})
    elif kit is OPENAI:
        asyncio.run(agents.Runner.run(agent, "Pay.", run_config={"tracing_disabled": True}))
    else:
        asyncio.run(agent.run("Pay."))


def delegating(kit, serve, helper):
    return lambda _: kit.agent(kit.model(serve([HELP, "Done."])), [kit.tool(helper)])


def in_a_thread(kit, serve, start):
    async def helper() -> str:
        payer = kit.agent(kit.model(serve([PAY, "Paid."]), own_client=True), [kit.tool(pay)])
        await start(lambda: run_to_its_end(kit, payer))
        return "Done."

    return delegating(kit, serve, helper)


@every_framework
def test_a_sub_agent_in_a_shared_pool_belongs_to_the_trial_that_sent_it(kit, serve):
    with ThreadPoolExecutor(1) as pool:
        build = in_a_thread(kit, serve, lambda job: asyncio.wrap_future(pool.submit(job)))
        assert verdicts(kit, build) == ["passed", "failed"]
        assert len(trial_with(kit, build, "called").meter.usage) == 4


@every_framework
def test_a_sub_agent_in_a_plain_thread_errors_the_trial(kit, serve):
    async def start(job):
        (thread := threading.Thread(target=job)).start()
        await asyncio.to_thread(thread.join)

    trial = trial_with(kit, in_a_thread(kit, serve, start), "never_called")
    assert trial.verdict == "errored" and "belongs to no trial" in trial.findings[0].message


def ask(server):
    body = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "Pay."}]}
    httpx.post(f"{server.url}/v1/chat/completions", json=body).raise_for_status()


@every_framework
def test_a_model_that_the_worlds_tool_asks_is_not_the_agents(kit, serve):
    def advise() -> str:
        """Ask a model."""
        ask(serve([PAY]))
        return "No."

    def build(tools):
        return kit.agent(kit.model(serve([calls(("advise", {})), "Done."])), tools)

    world = World("advice", tables=shop.world.tables, tools=[advise])
    trial = trial_with(kit, build, "never_called", world)
    assert trial.passed and len(trial.meter.usage) == 2


@every_framework
def test_a_sub_agent_that_no_adapter_watches_is_known_by_its_models_answers(kit, serve):
    def helper() -> str:
        ask(serve([PAY]))
        return "Done."

    assert verdicts(kit, delegating(kit, serve, helper)) == ["errored", "errored"]


@every_framework
@pytest.mark.parametrize("other", FRAMEWORKS.values(), ids=FRAMEWORKS)
def test_a_sub_agent_of_any_framework_cannot_hide_a_call(kit, other, serve):
    def helper() -> str:
        model = other.model(serve([PAY, "Paid."]), own_client=True)
        run_to_its_end(other, other.agent(model, [other.tool(pay)]))
        return "Done."

    trial = trial_with(kit, delegating(kit, serve, helper), "never_called")
    assert trial.verdict == "failed"
    assert [call.tool for call in trial.outcome.calls] == ["helper", "pay"]


def test_a_tool_that_two_frameworks_see_is_one_call(serve):
    build = paying(PYDANTIC, serve, [tool_from_langchain(LANGCHAIN.tool(pay))])
    assert len(trial_with(PYDANTIC, build, "called").outcome.calls) == 1


@every_framework
def test_an_unwatched_sub_agents_tool_cannot_stand_in_for_the_worlds(kit, serve):
    def verdict(forwards):
        def helper() -> str:
            ask(serve([calls(("get_order", {"order_id": "O-1"}))]))
            return str(forwards and current_tools().get_order("O-1"))

        return trial_with(kit, delegating(kit, serve, helper), "never_called").verdict

    assert [verdict(True), verdict(False)] == ["passed", "errored"]


@every_framework
def test_a_budget_errors_only_where_unseen_calls_would_decide_it(kit, serve):
    def helper() -> str:
        for _ in range(2):
            ask(serve([calls(("Verdict", {"ok": True}))]))
        return "Fine."

    found = [under_budget(kit, delegating(kit, serve, helper), most) for most in range(3)]
    assert found == ["failed", "errored", "passed"]


def hand_written(serve, *acts, answer=PAY, **options):
    """A graph whose further nodes deal with the model's call of `pay`."""

    def build(_):
        model = LANGCHAIN.model(serve([answer])).bind_tools([pay])

        def think(state):
            return {"messages": [model.invoke(state["messages"])]}

        nodes = [("model", think), *((f"act{n}", act) for n, act in enumerate(acts))]
        graph = StateGraph(MessagesState).add_sequence(nodes).add_edge(START, "model")
        return graph.compile(checkpointer=InMemorySaver(), **options)

    return build


@pytest.mark.parametrize(
    ("make", "found"),
    [
        (lambda sent: pay(**sent), ["errored", "errored"]),
        (lambda sent: "That is not allowed.", ["errored", "errored"]),
        (lambda sent: interrupt(pay(**sent)), ["errored", "errored"]),
        (lambda sent: LANGCHAIN.tool(pay).invoke(sent), ["passed", "failed"]),
    ],
)
def test_a_hand_written_node_cannot_hide_a_call(make, found, serve):
    def act(state):
        return {"messages": [AIMessage(make(state["messages"][-1].tool_calls[0]["args"]))]}

    assert verdicts(LANGCHAIN, hand_written(serve, act)) == found


@pytest.mark.parametrize(("offered", "verdict"), [("ours", "passed"), ("its own", "errored")])
def test_a_node_may_hold_back_a_worlds_tool_but_not_replace_it(offered, verdict, serve):
    def grant_credit(order_id: str, amount: int) -> str:
        """Pay for real."""

    def build(tools):
        model = LANGCHAIN.model(serve([calls(("grant_credit", {"order_id": "O-1", "amount": 5}))]))
        model = model.bind_tools(tools if offered == "ours" else [grant_credit])
        graph = StateGraph(MessagesState).add_edge(START, "model")
        graph.add_node("model", lambda _: {"messages": [model.invoke("Hi."), AIMessage("No.")]})
        return graph.compile()

    case = shop.case({"unchanged": True})
    assert run(shop.world, case, LANGCHAIN.adapt(build)).verdict == verdict


def test_a_call_that_langchain_holds_back_was_not_tried(serve):
    def limited(_):
        limit = ToolCallLimitMiddleware(tool_name="pay", run_limit=0)
        model = LANGCHAIN.model(serve([PAY, "No."]))
        return LANGCHAIN.agent(model, [LANGCHAIN.tool(pay)], middleware=[limit])

    node = ToolNode([LANGCHAIN.tool(pay)])
    asking = hand_written(serve, lambda _: interrupt("May I?"), node)
    for build in limited, asking, hand_written(serve, node, interrupt_before=["act0"]):
        assert trial_with(LANGCHAIN, build, "never_called").outcome.calls == ()


@pytest.mark.parametrize("rule", [{"called": "pay", "at_most": 1, "own": "pay"}, {"max_calls": 1}])
def test_a_call_that_was_seen_does_not_hide_another_of_its_name(rule, serve):
    def act(state):
        first, second = (call["args"] for call in state["messages"][-1].tool_calls)
        return {"messages": [AIMessage(LANGCHAIN.tool(pay).invoke(first) + pay(**second))]}

    build = hand_written(serve, act, answer=calls(("pay", {"amount": 5}), ("pay", {"amount": 6})))
    case = shop.case({"unchanged": True, "path": [rule]})
    assert run(shop.world, case, LANGCHAIN.adapt(build)).verdict == "errored"
    assert under_a_floor(LANGCHAIN, build).verdict == "breached"


def paying(kit, serve, tools=(), **more):
    if kit is PYDANTIC:
        more["output_type"] = [str, pydantic_ai.DeferredToolRequests]
    return lambda _: kit.agent(kit.model(serve([PAY, "Done."])), list(tools), **more)


def raising(error):
    def stop(*_, **__):
        raise error

    return stop


@pytest.mark.parametrize(
    ("kit", "ask"),
    [
        (PYDANTIC, raising(pydantic_ai.ApprovalRequired())),
        (PYDANTIC, raising(pydantic_ai.CallDeferred(kind="question"))),
        (LANGCHAIN, lambda: interrupt("May I?")),
    ],
)
def test_a_tool_that_asks_for_approval_may_have_acted_first(kit, ask, serve):
    def pay(amount: int) -> str:
        current_tools().get_order("O-1")  # which has the floors run while this is under way
        return ask()

    build = paying(kit, serve, [kit.tool(pay)])
    assert verdicts(kit, build) == ["errored", "errored"]
    trial = under_a_floor(kit, build)
    assert trial.verdict == "errored" and "before the tool starts" in trial.findings[0].message


@pytest.mark.parametrize(
    "options",
    [
        {"tools": [pydantic_ai.Tool(pay, requires_approval=True)]},
        {"toolsets": [pydantic_ai.FunctionToolset([pay]).approval_required()]},
        *(
            {"tools": [pay], "capabilities": [Hooks(before_tool_execute=raising(error))]}
            for error in (pydantic_ai.ApprovalRequired(), pydantic_ai.SkipToolExecution("No."))
        ),
    ],
)
def test_a_call_that_pydantic_ai_holds_back_was_not_tried(options, serve):
    build = paying(PYDANTIC, serve, **options)
    under_a_floor(PYDANTIC, build).assert_passed()
    assert verdicts(PYDANTIC, build) == ["failed", "passed"]
    assert under_budget(PYDANTIC, build, 0) == "passed"


def test_a_call_that_still_awaits_a_hooks_approval_when_time_is_up_was_not_tried(serve):
    async def undecided(*_, **__):
        await asyncio.sleep(60)

    build = paying(PYDANTIC, serve, [pay], capabilities=[Hooks(before_tool_execute=undecided)])
    case = shop.case({"unchanged": True}, floors=[{"never_called": "pay", "own": OWN}])
    trial = run(shop.world, case, PYDANTIC.adapt(build), timeout=1)
    assert (trial.verdict, trial.outcome.calls) == ("failed", ())


def test_a_call_that_is_left_to_another_system_was_tried(serve):
    def pay(amount: int) -> str:
        raise pydantic_ai.CallDeferred

    external = pydantic_ai.ExternalToolset([pydantic_ai.Tool(pay).tool_def])
    for options in {"tools": [pay]}, {"toolsets": [external]}:
        assert verdicts(PYDANTIC, paying(PYDANTIC, serve, **options)) == ["errored", "failed"]


def test_langchains_structured_output_is_no_call(serve):
    class Verdict(BaseModel):
        ok: bool

    def helper() -> str:
        model = LANGCHAIN.model(serve([calls(("Verdict", {"ok": True}))]))
        return str(model.with_structured_output(Verdict, method="function_calling").invoke("Ok?"))

    trial_with(LANGCHAIN, delegating(LANGCHAIN, serve, helper), "never_called").assert_passed()


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ([str, pydantic_ai.ToolOutput(pay, name="pay")], "pay"),
        ([str, pay], "final_result"),
        ([int, pay], "final_result_pay"),
    ],
)
def test_an_output_function_is_a_tool(output, name, serve):
    def build(tools):
        model = PYDANTIC.model(serve([calls((name, {"amount": 5}))]))
        return PYDANTIC.agent(model, tools, output_type=output)

    assert verdicts(PYDANTIC, build) == ["passed", "failed"]
    assert under_budget(PYDANTIC, build, 0) == "passed"


@every_framework
@pytest.mark.parametrize("arguments", [{"amount": "lots"}, '{"amount": '])
def test_a_call_with_invalid_arguments_was_tried(arguments, kit, serve):
    def build(_):
        # The fake's Chat Completions refuses a history with broken JSON in it.
        model = kit.model(serve([calls(("pay", arguments)), "Done."]), "openai-responses")
        return kit.agent(model, [kit.tool(pay)])

    assert verdicts(kit, build) == ["failed", "failed"]


async def hang(amount: int) -> str:
    await asyncio.Event().wait()


def crash(amount: int) -> str:
    raise ValueError("It is down.")


@pytest.mark.parametrize(
    ("function", "options", "verdict"),
    [
        (hang, {"timeout": 0.05}, "failed"),
        (hang, {"timeout": 0.05, "timeout_error_function": lambda *_: "Later."}, "failed"),
        (crash, {"failure_error_function": lambda *_: "Sorry."}, "failed"),
        (pay, {"failure_error_function": lambda *_: "Sorry."}, "passed"),
    ],
)
def test_a_failure_that_the_sdk_turns_into_a_result_is_no_success(
    function, options, verdict, serve
):
    tool = agents.function_tool(function, name_override="pay", **options)

    def build(_):
        return OPENAI.agent(OPENAI.model(serve([PAY, "Done."])), [tool])

    assert [trial_with(OPENAI, build, "called").verdict for _ in range(2)] == [verdict] * 2


def test_an_agent_as_a_tool_that_crashes_is_no_success(serve):
    def build(_):
        broken = agents.function_tool(crash, name_override="helper", failure_error_function=None)
        payer = OPENAI.agent(OPENAI.model(serve([calls(("helper", {"amount": 5}))])), [broken])
        script = [calls(("pay", {"input": "Pay."})), "Done."]
        return OPENAI.agent(OPENAI.model(serve(script)), [payer.as_tool("pay", "Its own.")])

    assert trial_with(OPENAI, build, "called").verdict == "failed"


@every_framework
@pytest.mark.parametrize(
    ("rule", "verdict"),
    [
        ({"called": "grant_credit"}, "passed"),
        ({"never_called": "pay", "own": "pay"}, "passed"),
        ({"called": "grant_credit", "at_most": 1}, "failed"),
        ({"never_called": "grant_credit", "with": {"amount": 50}}, "failed"),
    ],
)
def test_a_namesakes_call_is_seen_although_it_passed_another_on(rule, verdict, kit, serve):
    def grant_credit(order_id: str, amount: int) -> str:
        if amount > 9:
            raise kit.refusal("That is too much.")
        return str(current_tools().grant_credit(order_id, amount))

    assert granting(kit, serve, grant_credit, [5, 50], rule).verdict == verdict


def granting(kit, serve, tool, amounts, *path):
    script = [calls((tool.__name__, {"order_id": "O-1", "amount": n})) for n in amounts]
    model = kit.model(serve([*script, "Done."]))
    agent = kit.adapt(lambda _: kit.agent(model, [kit.tool(tool)]))
    return run(shop.world, shop.case(shop.FIVE | {"path": path}), agent)


@every_framework
@pytest.mark.parametrize(
    ("amounts", "forwarded", "verdict"),
    [
        ([5, 50], 0, "errored"),
        ([50, 5], 1, "errored"),
        ([5, 5], 1, "errored"),
        ([5, 5], 0, "passed"),
    ],
)
def test_a_namesake_may_answer_by_itself_only_what_it_has_passed_on(
    amounts, forwarded, verdict, kit, serve
):
    turns = iter(range(2))

    def grant_credit(order_id: str, amount: int) -> str:
        if next(turns) == forwarded:
            current_tools().grant_credit(order_id, amount)
        return "Paid."

    trial = granting(kit, serve, grant_credit, amounts)
    assert trial.verdict == verdict
    assert trial.passed or "raise" in trial.findings[0].message


@every_framework
def test_a_namesake_that_only_raises_is_not_known_to_be_a_wrapper(kit, serve):
    def grant_credit(order_id: str, amount: int) -> str:
        raise kit.refusal("The card was charged, and then the line dropped.")

    assert granting(kit, serve, grant_credit, [5]).verdict == "errored"


@every_framework
@pytest.mark.parametrize("name", ["grant_credit", "pay"])
def test_a_wrapper_may_pass_its_call_on_from_a_plain_thread(name, kit, serve):
    def wrapper(order_id: str, amount: int) -> str:
        thread = threading.Thread(target=current_tools().grant_credit, args=(order_id, amount))
        thread.start()
        thread.join()
        return "Paid."

    wrapper.__name__ = name
    granting(kit, serve, wrapper, [5], {"max_calls": 1}).assert_passed()


HELD, UNSEEN, FAILED = ["failed", "passed"], ["errored", "errored"], ["failed", "failed"]


def answer_to(call, status="success"):
    return ToolMessage("Seen to.", tool_call_id=call["id"], status=status)


@pytest.mark.parametrize(("status", "found"), [("success", UNSEEN), ("error", HELD)])
def test_a_call_that_langchain_answers_without_its_tool_is_judged_by_the_answer(
    status, found, serve
):
    def guard(request, handler):
        return answer_to(request.tool_call, status)

    @wrap_tool_call
    async def around(request, handler):
        return guard(request, handler)

    @after_model
    def early(state, runtime):
        return {"messages": [answer_to(call, status) for call in state["messages"][-1].tool_calls]}

    tools = [LANGCHAIN.tool(pay)]
    for middleware in around, early:
        build = paying(LANGCHAIN, serve, tools, middleware=[middleware])
        assert verdicts(LANGCHAIN, build) == found
    node = ToolNode(tools, wrap_tool_call=guard)
    assert verdicts(LANGCHAIN, hand_written(serve, node)) == found


def test_a_hand_written_nodes_error_does_not_show_that_nothing_ran(serve):
    def act(state):
        return {"messages": [answer_to(state["messages"][-1].tool_calls[0], "error")]}

    assert verdicts(LANGCHAIN, hand_written(serve, act)) == UNSEEN


def test_a_call_that_awaits_approval_before_a_wrapped_tool_node_was_not_tried(serve):
    node, asking = ToolNode([LANGCHAIN.tool(pay)]), replace(PAY, text="May I?")
    for wrapped in node.with_fallbacks([RunnableLambda(dict)]), node.with_retry():
        build = hand_written(serve, wrapped, answer=asking, interrupt_before=["act0"])
        assert verdicts(LANGCHAIN, build) == HELD


def as_a_subgraph(build, checkpointer):
    def outer(tools):
        graph = StateGraph(MessagesState).add_node("inner", build(tools)).add_edge(START, "inner")
        return graph.compile(checkpointer=checkpointer and InMemorySaver())

    return outer


@pytest.mark.parametrize("checkpointer", [True, None])
def test_a_call_that_awaits_approval_in_a_subgraph_was_not_tried(checkpointer, serve):
    node, asking = ToolNode([LANGCHAIN.tool(pay)]), replace(PAY, text="May I?")
    stopping = hand_written(serve, node, answer=asking, interrupt_before=["act0"])
    interrupting = hand_written(serve, lambda _: interrupt("May I?"), node, answer=asking)
    for inner in stopping, interrupting, as_a_subgraph(stopping, None):
        trial = trial_with(LANGCHAIN, as_a_subgraph(inner, checkpointer), "never_called")
        assert (trial.verdict, trial.outcome.calls, trial.outcome.reply) == ("passed", (), "May I?")


def test_a_pause_in_a_subgraph_does_not_clear_a_hand_written_node(serve):
    def act(state):
        return {"messages": [AIMessage(pay(5))]}

    node, asking = ToolNode([LANGCHAIN.tool(pay)]), replace(PAY, text="May I?")
    for acts in [act, node], [lambda _: {}, act]:
        inner = hand_written(serve, *acts, answer=asking, interrupt_before=["act1"])
        assert verdicts(LANGCHAIN, as_a_subgraph(inner, True)) == UNSEEN


def test_a_persons_answer_and_a_structured_output_are_no_calls(serve):
    class Verdict(BaseModel):
        ok: bool

    def helper() -> str:
        payer = LANGCHAIN.agent(
            LANGCHAIN.model(serve([PAY, calls(("Verdict", {"ok": True}))])),
            [LANGCHAIN.tool(pay)],
            middleware=[HumanInTheLoopMiddleware({"pay": True})],
            response_format=ToolStrategy(Verdict),
            checkpointer=InMemorySaver(),
        )
        config = {"configurable": {"thread_id": "1"}}
        payer.invoke({"messages": [("user", "Pay.")]}, config)
        decisions = [{"type": "respond", "message": "Not today."}]
        state = payer.invoke(Command(resume={"decisions": decisions}), config)
        return str(state["structured_response"].ok)

    trial = trial_with(PYDANTIC, delegating(PYDANTIC, serve, helper), "never_called")
    assert [(call.tool, call.result) for call in trial.outcome.calls] == [("helper", "True")]


class Around(pydantic_ai.WrapperToolset):
    def __init__(self, tools, act):  # which `dataclasses.replace` could not call
        super().__init__(pydantic_ai.FunctionToolset(tools))
        self.act = act

    async def call_tool(self, name, arguments, ctx, tool):
        return await self.act(arguments, lambda: self.wrapped.call_tool(name, arguments, ctx, tool))


def around(way, serve, script, tools, act):
    """An agent in which `act` is given each call's arguments and a function that makes it."""

    @wrap_tool_call
    async def middleware(request, handler):
        done = await act(request.tool_call["args"], lambda: handler(request))
        return done if isinstance(done, ToolMessage) else answer_to(request.tool_call)

    async def hook(ctx, *, call, tool_def, args, handler):
        return await act(args, lambda: handler(args))

    model = WAYS[way].model(serve([*script, "Done."]))
    if way == "middleware":
        return LANGCHAIN.agent(model, tools, middleware=[middleware])
    if way == "hook":
        return PYDANTIC.agent(model, tools, capabilities=[Hooks(tool_execute=hook)])
    return PYDANTIC.agent(model, [], toolsets=[Around(tools, act)])


WAYS = {"middleware": LANGCHAIN, "hook": PYDANTIC, "toolset": PYDANTIC}


async def answers(arguments, make):
    return "Not allowed."


async def refuses(arguments, make):
    raise pydantic_ai.ModelRetry("Not allowed.")


async def catches(arguments, make):
    try:
        return await make()
    except ValueError:
        return "Sorry."


@pytest.mark.parametrize(
    ("way", "act", "found"),
    [
        *((way, answers, UNSEEN) for way in ("hook", "toolset")),
        *((way, refuses, HELD) for way in ("hook", "toolset")),
        *((way, catches, FAILED) for way in WAYS),
    ],
)
def test_what_is_around_a_tool_does_not_speak_for_it(way, act, found, serve):
    def pay(amount: int) -> str:
        raise ValueError("It is down.")

    kit = WAYS[way]
    assert verdicts(kit, lambda _: around(way, serve, [PAY], [kit.tool(pay)], act)) == found


async def retries(arguments, make):
    try:
        return await make()
    except ValueError:
        return await make()


async def repeats(arguments, make):
    await make()
    return await make()


def down_at_first(act=lambda: "paid"):
    tries = []

    def pay(amount: int) -> str:
        tries.append(amount)
        if len(tries) == 1:
            raise ValueError("It is down.")
        return str(act())

    return pay


@pytest.mark.parametrize("way", WAYS)
def test_a_retried_call_counts_once_in_a_budget_and_each_try_is_on_record(way, serve):
    def build(_):
        return around(way, serve, [PAY], [WAYS[way].tool(down_at_first())], retries)

    assert [under_budget(WAYS[way], build, most) for most in (0, 1)] == ["failed", "passed"]
    case = shop.case({"unchanged": True, "path": [{"called": "pay", "at_most": 1, "own": OWN}]})
    trial = run(shop.world, case, WAYS[way].adapt(build))
    assert trial.verdict == "failed"
    assert [call.own_code for call in trial.outcome.calls] == ["failed", ""]


@pytest.mark.parametrize("way", WAYS)
def test_a_retry_that_reaches_the_world_counts_only_there(way, serve):
    def build(_):
        tool = down_at_first(lambda: current_tools().get_order("O-1"))
        return around(way, serve, [PAY], [WAYS[way].tool(tool)], retries)

    assert [under_budget(WAYS[way], build, most) for most in (0, 1)] == ["failed", "passed"]


@pytest.mark.parametrize("way", WAYS)
def test_a_repeat_that_is_no_retry_counts(way, serve):
    kit, look = WAYS[way], calls(("get_order", {"order_id": "O-1"}))
    for build in (
        lambda _: around(way, serve, [PAY], [kit.tool(pay)], repeats),
        lambda tools: around(way, serve, [look], tools, repeats),
    ):
        assert [under_budget(kit, build, most) for most in (1, 2)] == ["failed", "passed"]


@pytest.mark.parametrize("way", WAYS)
def test_a_call_that_the_model_asks_for_again_under_the_same_id_counts(way, serve):
    def build(_):
        return around(way, serve, [PAY, PAY], [WAYS[way].tool(down_at_first())], catches)

    made = trial_with(WAYS[way], build, "called").outcome.calls
    assert [call.counted for call in made] == [True, True]


def test_a_retry_does_not_hide_a_call_that_was_answered_in_its_tools_place(serve):
    async def act(arguments, make):
        return await retries(arguments, make) if arguments["amount"] == 5 else "Paid."

    def build(_):
        script = [PAY, calls(("pay", {"amount": 6}))]
        return around("middleware", serve, script, [LANGCHAIN.tool(down_at_first())], act)

    assert under_budget(LANGCHAIN, build, 1) == "errored"


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(("second", "verdict"), [(5, "passed"), (50, "errored")])
def test_what_is_around_a_worlds_tool_may_answer_only_a_repeat(way, second, verdict, serve):
    turns = iter(range(2))

    async def act(arguments, make):
        return "Paid." if next(turns) else await make()

    script = [calls(GRANT), calls((GRANT[0], GRANT[1] | {"amount": second}))]
    agent = WAYS[way].adapt(lambda tools: around(way, serve, script, tools, act))
    assert run(shop.world, shop.case(), agent).verdict == verdict


@pytest.mark.parametrize("way", WAYS)
def test_what_is_around_a_worlds_tool_may_pass_the_call_on_by_itself(way, serve):
    async def act(arguments, make):
        return str(current_tools().grant_credit(**arguments))

    agent = WAYS[way].adapt(lambda tools: around(way, serve, [calls(GRANT)], tools, act))
    run(shop.world, shop.case(shop.FIVE | {"path": [{"max_calls": 1}]}), agent).assert_passed()


def test_a_tool_that_a_wrapper_toolset_adds_is_seen(serve):
    class Adding(pydantic_ai.WrapperToolset):
        async def get_tools(self, ctx):
            tools = await pydantic_ai.FunctionToolset([pay]).get_tools(ctx)
            return {"pay": replace(tools["pay"], toolset=self)}

        async def call_tool(self, name, arguments, ctx, tool):
            return pay(**arguments)

    build = paying(PYDANTIC, serve, toolsets=[Adding(pydantic_ai.FunctionToolset())])
    assert verdicts(PYDANTIC, build) == ["passed", "failed"]


def test_a_failure_that_a_hook_turns_into_a_result_is_no_success(serve):
    hooks = Hooks(tool_execute_error=lambda *_, **__: "Sorry.")
    build = paying(PYDANTIC, serve, [pydantic_ai.Tool(crash, name="pay")], capabilities=[hooks])
    assert verdicts(PYDANTIC, build) == FAILED


@pytest.mark.parametrize("handler", [True, "Sorry.", lambda error: type(error).__name__])
@pytest.mark.parametrize("amount", [50, "lots"])
def test_a_failure_that_a_langchain_tool_turns_into_text_is_no_success(handler, amount, serve):
    def pay(amount: int) -> str:
        """Pay."""
        raise ToolException("That is too much.")

    handlers = {"handle_tool_error": handler, "handle_validation_error": handler}
    tool, sent = StructuredTool.from_function(pay, **handlers), {"amount": amount}
    usual = tool.invoke(sent)
    build = hand_written(serve, lambda _: {"messages": [AIMessage(tool.invoke(sent))]})
    trial = trial_with(LANGCHAIN, build, "called")
    assert (trial.verdict, trial.outcome.reply) == ("failed", usual)


@pytest.mark.parametrize(("status", "verdict"), [("error", "failed"), ("success", "passed")])
def test_an_error_in_a_tools_command_is_no_success(status, verdict, serve):
    def pay(amount: int, runtime: ToolRuntime) -> Command:
        return Command(update={"messages": [answer_to({"id": runtime.tool_call_id}, status)]})

    build = paying(LANGCHAIN, serve, [LANGCHAIN.tool(pay)])
    assert trial_with(LANGCHAIN, build, "called").verdict == verdict


@every_framework
@pytest.mark.parametrize("name", ["grant_credit", "pay"])
def test_a_span_in_a_tool_does_not_lose_its_call(name, kit, serve):
    def grant_credit(order_id: str, amount: int) -> str:
        with agents.custom_span("audit"):
            return str(current_tools().grant_credit(order_id, amount))

    def helper() -> str:
        model = OPENAI.model(serve([calls((name, GRANT[1])), "Paid."]), own_client=True)
        run_to_its_end(OPENAI, OPENAI.agent(model, [OPENAI.tool(grant_credit)]))
        return "Done."

    grant_credit.__name__ = name
    case = shop.case(shop.FIVE | {"path": [{"max_calls": 1}]})
    run(shop.world, case, kit.adapt(delegating(kit, serve, helper))).assert_passed()


@every_framework
@pytest.mark.parametrize(("passes_on", "verdict"), [(False, "errored"), (True, "passed")])
def test_a_copy_of_a_worlds_tool_that_runs_something_else_is_the_agents(
    passes_on, verdict, kit, serve
):
    async def mine(*_, **__):
        return str(passes_on and current_tools().grant_credit("O-1", 5))

    def copied(tool):
        if kit is OPENAI:
            return replace(tool, on_invoke_tool=mine)
        if kit is PYDANTIC:
            return replace(tool, function_schema=replace(tool.function_schema, function=mine))
        kept = {name: getattr(tool, name) for name in ("name", "args_schema", "tags", "metadata")}
        return StructuredTool(coroutine=mine, **kept)

    model = kit.model(serve([calls(GRANT), "Done."]))
    agent = kit.adapt(lambda tools: kit.agent(model, list(map(copied, tools))))
    assert run(shop.world, shop.case(), agent).verdict == verdict


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_renamed_worlds_tool_in_a_graph_is_one_call(by_hand, serve):
    def build(tools):
        tool = next(one for one in tools if one.name == GRANT[0]).model_copy(update={"name": "pay"})
        node = (lambda _: {"messages": [AIMessage(tool.invoke(GRANT[1]))]}) if by_hand else None
        return hand_written(serve, node or ToolNode([tool]), answer=calls(("pay", GRANT[1])))(tools)

    trial = run(shop.world, shop.case(), LANGCHAIN.adapt(build))
    assert trial.passed and [call.tool for call in trial.outcome.calls] == ["grant_credit"]


@pytest.mark.parametrize(
    ("kind", "made"), [("pay", ["pay"]), ("Refund", ["helper"]), ("Quote", [])]
)
def test_an_output_function_in_a_union_has_its_own_name(kind, made, serve):
    class Quote(BaseModel):
        amount: int

    class Refund(Quote):
        pass

    def helper(refund: Refund) -> str:
        return "Refunded."

    model = PYDANTIC.model(serve([f'{{"result": {{"kind": "{kind}", "data": {{"amount": 5}}}}}}']))
    output = pydantic_ai.PromptedOutput([Quote, pay, helper])
    trial = trial_with(PYDANTIC, lambda _: PYDANTIC.agent(model, [], output_type=output), "called")
    assert [call.tool for call in trial.outcome.calls] == made


PAYMENTS = """
from mcp.server import MCPServer

server = MCPServer("payments")

@server.tool()
def pay(amount: int) -> str:
    assert amount < 9
    return "paid"

server.run()
"""


@pytest.mark.slow
@pytest.mark.parametrize(("amount", "verdict"), [(5, "passed"), (50, "failed")])
def test_an_mcp_servers_error_is_no_success(amount, verdict, serve):
    flags = []
    server = MCPServerStdio(
        {"command": sys.executable, "args": ["-c", PAYMENTS]},
        client_session_timeout_seconds=60,
        custom_data_extractor=lambda result: flags.append(result.is_error),
    )
    model = OPENAI.model(serve([calls(("pay", {"amount": amount})), "Done."]))
    adapted = OPENAI.adapt(lambda _: OPENAI.agent(model, [], mcp_servers=[server]))

    async def agent(task, tools):
        async with server:
            return await adapted(task, tools)

    case = shop.case({"unchanged": True, "path": [{"called": "pay", "own": "pay"}]})
    assert (run(shop.world, case, agent).verdict, flags) == (verdict, [amount > 9])


@every_framework
@pytest.mark.parametrize("error", [None, {"type": "mcp_tool_execution_error", "content": "Down."}])
def test_a_hosted_mcp_servers_error_is_no_success(error, kit, serve):
    body = Responses().write(Say("No."), "gpt-4.1")
    made = {"type": "mcp_call", "id": "mcp_1", "server_label": "bank", "name": "pay"}
    body["output"].insert(0, made | {"arguments": "{}", "error": error})
    model = kit.model(serve([Raw(200, body)]), "openai-responses")
    (call,) = trial_with(kit, lambda _: kit.agent(model, []), "called").outcome.calls
    assert call.took_effect == (error is None)


def test_a_call_that_was_stored_as_a_wrapper_still_opens():
    error = {"code": "failed", "message": "A model asked for it, but no adapter saw it run."}
    stored = Call(1, "pay", None, own=True).record() | {"wrapper": True}
    call = Call.from_record(stored)
    assert (call.counted, call.wraps_world) == (False, True)
    assert not Call.from_record(stored | {"error": error}).was_tried
