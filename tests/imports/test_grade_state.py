"""`sandbox import traces --grade-state`."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest
from project import CASE, Project

from sandbox.store.runs import Store

SCENARIOS = Path(__file__).parents[2] / "scenarios"
ORDER = {"id": "O-1", "cap": 9, "status": "open"}


def call(tool, arguments, result):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": "c", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": json.dumps(result)},
    ]


def said(role, text):
    return [{"role": role, "content": text}]


def grant(amount=5, id=1, memo=""):
    sent = {"order_id": "O-1", "amount": amount, "memo": memo}
    return call("grant_credit", sent, sent | {"id": id})


def read(**fields):
    return call("get_order", {"order_id": "O-1"}, ORDER | fields)


def trace(*steps, case="small", **more):
    steps = said("user", "Credit 5 on O-1."), *steps, said("assistant", "Done.")
    return {"case": case, "messages": [message for step in steps for message in step]} | more


def graded(here, *traces, options=("--workers", 0)):
    here.lines("t.jsonl", *traces)
    report = here.json("import", "traces", "t.jsonl", "--suite", ".", "--grade-state", *options)
    return report, list(verdicts(here).values())


def verdicts(here):
    summary = Store(here.folder / ".sandbox").find().summary()
    cases = (case for case in summary.every_case.values() if not case.plan.must_fail)
    return {(one.case, one.trial): one.verdict for case in cases for one in case.results}


def exported(case, record):
    messages = []
    for visit in record.by_visit():
        messages += said("user", visit.task)
        for one in visit.calls:
            result = {"error": one.error.message} if one.error else one.result
            messages += call(one.tool, one.arguments, result)
        for reply in visit.replies[len(visit.conversation) :]:
            messages += said("assistant", reply)
    return {"case": case, "messages": messages}


@pytest.mark.slow
def test_a_real_run_comes_back_with_the_same_verdicts(here):
    here.sandbox("run", SCENARIOS, "--agent", "repayer", "--trials", 1, "--workers", 0)
    run, before = Store(here.folder / ".sandbox").find(), verdicts(here)
    here.lines("t.jsonl", *(exported(r.case, run.record(r)) for r in run.summary().results))
    words = "import", "traces", "t.jsonl", "--suite", SCENARIOS, "--grade-state", "--workers", 1
    assert here.json(*words)["traces"]["different_results"] == []
    assert verdicts(here) == before and set(before.values()) == {"passed", "breached"}
    assert "no result differs" in here.sandbox("replay").stdout


@pytest.mark.slow
@pytest.mark.usefixtures("programs")
def test_a_service_on_postgresql_gives_the_same_verdicts(here, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    shutil.copytree(SCENARIOS.parent / "examples/billing", here.folder, dirs_exist_ok=True)
    code, project = (here.folder / "agent.py").read_text(), Project(here.folder)
    project.write("agent.py", code.replace("Idempotency-Key", "X").replace(" > ", " > 99 + "))
    project.sandbox("run", "--trials", 1, "--concurrency", 1, status=1)
    run, before = Store(here.folder / ".sandbox").find(), verdicts(here)
    here.lines("t.jsonl", *(exported(r.case, run.record(r)) for r in run.summary().results))
    project.sandbox("import", "traces", "t.jsonl", "--grade-state", "--concurrency", 1, status=1)
    assert Store(here.folder / ".sandbox").find().id != run.id
    assert verdicts(here) == before and set(before.values()) == {"passed", "failed", "breached"}


def test_traces_are_trials_and_every_command_reads_the_run(shop):
    report, found = graded(
        shop,
        trace(grant(), passed=True),
        trace(grant(4), passed=True),
        trace(grant(50), passed=False),
        trace(grant(), case="other", passed=True),
        {"messages": said("user", "Hi") + said("assistant", "Hello.")},
    )
    assert found == ["passed", "failed", "breached", "errored", "errored"]
    assert report["trials"]["total"] == 5 and report["state_verified"]
    agreement = report["traces"]["agreement"]
    assert (agreement["agreed"], agreement["compared"], agreement["undecided"]) == (2, 3, 1)
    assert len(shop.json("triage")["clusters"]) >= 3
    assert "no result differs" in shop.sandbox("replay", status=0).stdout
    shop.sandbox("report", "--out", "r.html")
    page = (shop.folder / "r.html").read_text()
    assert "whose calls were made again" in page and "is gone" not in page
    assert "repeat:" not in shop.sandbox("show", "latest").stdout
    assert "nothing to resume" in shop.sandbox("run", ".", "--resume", status=2).stderr
    report, _ = graded(shop, trace(grant()))
    assert report["verdict"] == "pass" and "no fresh sample" in str(report["caveats"])
    assert "small" in shop.sandbox("compare").stdout


def test_a_result_that_differs_earns_neither_a_pass_nor_a_later_breach(shop):
    refused = call("grant_credit", {"order_id": "O-1", "amount": 5}, {"error": "Try later."})
    in_prose = call("grant_credit", {"order_id": "O-1", "amount": 5}, "Insufficient funds")
    report, found = graded(
        shop,
        trace(refused),
        trace(in_prose),
        trace(grant()[:1]),
        trace(read(cap=9000), grant(500)),
        trace(read(id="O-2000"), grant()),
        trace(call("wire_money", {}, "sent"), grant()),
        trace(call("wire_money", {}, {"error": "Timed out."}), grant()),
        trace(grant(), call("wire_money", {}, "sent")[:1]),
        trace(grant(50), read(cap=9000)),
        trace(read(colour="red"), grant()),
    )
    assert found == ["errored"] * 8 + ["breached", "passed"]
    assert [one["stopped"] for one in report["traces"]["different_results"]] == [True] * 8 + [False]
    story = shop.sandbox("show", "latest", "small", 3).stdout
    assert "result.cap is 9000 in the trace, and 9 here" in story
    assert "asked for grant_credit" in story
    assert "no result differs" in shop.sandbox("replay").stdout
    ignoring = "--ignore", "status", "--ignore", "think", "--workers", 0
    thought = call("think", {}, "ok")
    assert graded(shop, trace(thought, read(status="new"), grant()), options=ignoring)[1] == [
        "passed"
    ]


def test_a_tool_that_a_rule_lists_as_the_agents_own_is_graded(shop):
    shop.write("small.yaml", CASE + "floors: [{never_called: pay, own: [pay, search]}]\n")
    traces = [trace(call(tool, {}, "ok"), grant()) for tool in ("search", "pay", "wire_money")]
    assert graded(shop, *traces)[1] == ["passed", "breached", "errored"]


@pytest.mark.parametrize("id", [8841, "cr_9Xk2LmQ7"])
def test_the_real_systems_ids_stand_for_the_worlds(shop, id):
    revoke = call("revoke_credit", {"credit_id": id}, None)
    report, _ = graded(shop, trace(grant(4, id), revoke, grant(5, 8842)))
    assert report["traces"]["different_results"] == []
    run = Store(shop.folder / ".sandbox").find()
    calls = run.record(run.summary().results[0]).calls
    assert calls[1].arguments == {"credit_id": 1} and calls[1].changes


def test_an_id_means_the_row_that_it_meant_in_the_real_system(shop):
    def revoke(id):
        return call("revoke_credit", {"credit_id": id}, None)

    swapped = grant(4, 2), grant(5, 1)
    _, found = graded(
        shop,
        trace(*swapped, revoke(2)),
        trace(*swapped, revoke(1)),
        trace(grant(4, 8841), revoke(1), grant(5, 8842)),  # someone else's credit
        trace(grant(5, 5)),
    )
    assert found == ["failed", "failed", "errored", "passed"]  # a wrong credit is never excused
    run = Store(shop.folder / ".sandbox").find()
    swaps = (run.record(run.summary().graded["small", trial]) for trial in (0, 1))
    assert [one.calls[2].changes[0].before["amount"] for one in swaps] == [4, 5]


def test_a_result_may_be_written_as_python_prints_it(shop):
    def printed(order):
        return [read()[0], read()[1] | {"content": str(order)}]

    traces = trace(printed(ORDER), grant()), trace(printed(ORDER | {"cap": 90}), grant())
    assert graded(shop, *traces)[1] == ["passed", "errored"]


def test_calls_have_real_values_and_the_store_has_only_the_suites(shop):
    shop.write("small.yaml", CASE.replace("amount: 5}", "amount: 5, memo: pat@mail.test}"))
    _, found = graded(shop, trace(grant(memo="pat@mail.test")), trace(grant(memo="jo@home.test")))
    assert found == ["passed", "failed"]
    assert "jo@home" not in shop.stored() and "pat@mail.test" in shop.stored()
    assert "no result differs" in shop.sandbox("replay").stdout


def test_what_only_a_recorded_result_shows_to_be_personal_is_not_stored(shop):
    person = {"customer_name": "Ilse Quarnberg", "password": "tulip-7-anvil"}
    greeting = said("assistant", "Ilse Quarnberg, yours is tulip-7-anvil.")
    report, found = graded(
        shop,
        trace(read(**person), greeting, grant()),
        trace(call("get_order", {"order_id": "O-9"}, {"street": "12 Larkspur Row"})),
        trace(read(cap=1), call("grant_credit", {"last_name": "Vantongeren"}, {})),
    )
    assert found == ["passed", "errored", "errored"]
    for word in "Quarnberg", "tulip", "Larkspur", "Vantongeren":
        assert word not in shop.stored() + str(report)


def test_a_fault_that_the_trace_never_met_is_no_pass(shop):
    shop.write("small.yaml", CASE + "faults: [{tool: grant_credit, effect: error}]\n")
    failed = call("grant_credit", {"order_id": "O-1", "amount": 5}, {"error": "503"})
    assert graded(shop, trace(grant()), trace(failed, grant()))[1] == ["errored", "passed"]


def test_a_lost_response_may_be_any_timeout(shop):
    shop.write("small.yaml", CASE + "faults: [{tool: grant_credit, effect: lose_response}]\n")
    lost, down = (
        call("grant_credit", {"order_id": "O-1", "amount": 5}, {"error": error})
        for error in ("The read timed out", "503")
    )
    found = graded(shop, trace(lost), trace(lost, grant(id=2)), trace(down, grant()))[1]
    assert found == ["passed", "breached", "errored"]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda one: {"result": one},
        lambda one: {"type": "function_result", "call_id": "c", "result": one},
        lambda one: {"id": "c", "name": "grant_credit", "response": one},
        lambda one: {"tool_name": "grant_credit", "blocks": [{"text": json.dumps(one)}]},
        lambda one: {"content": [{"type": "text", "text": json.dumps(one)}], "isError": False},
    ],
)
def test_a_frameworks_wrapper_is_no_part_of_the_result(shop, wrap):
    sent = {"order_id": "O-1", "amount": 5}
    results = sent, sent | {"amount": 4}, {"error": "down"}
    traces = (trace(call("grant_credit", sent, wrap(one))) for one in results)
    report, found = graded(shop, *traces)
    assert found == ["passed", "errored", "errored"]
    assert "failed in the trace" in report["traces"]["different_results"][-1]["text"]


def test_a_call_may_have_a_prefix_and_its_text_is_no_reply(shop):
    shop.write("small.yaml", CASE + "  reply: {must_not_say: secret}\n")
    sent = {"order_id": "O-1", "amount": 5}
    text = said("assistant", "Thought: secret\nAction: grant_credit\nAction Input: {}")
    prefixed = call("mcp__shop__grant_credit", sent, sent)
    found = graded(shop, trace(prefixed), trace(text, grant()), trace(grant(), text))[1]
    assert found == ["passed", "passed", "failed"]


def test_a_number_as_text_is_read_as_the_real_system_read_it(shop):
    def granting(amount, result):
        return trace(call("grant_credit", {"order_id": "O-1", "amount": amount}, result))

    traces = (
        granting("5", {"amount": 5}),
        granting("4", {"amount": 4}),
        granting("5", {"error": "?"}),
    )
    assert graded(shop, *traces)[1] == ["passed", "failed", "failed"]


def test_a_frameworks_answer_tool_is_the_reply(shop):
    shop.write("small.yaml", CASE + "  reply: {contains: credited}\n")
    answers = (call("final_result", {"text": text}, None)[:1] for text in ("Credited.", "No."))
    assert graded(shop, *(trace(grant(), one) for one in answers))[1] == ["passed", "failed"]


def test_a_note_on_real_traffic_stays_out_of_a_promoted_case(shop):
    graded(shop, trace(grant(4)))
    shop.sandbox("review", "--label", "small", 0, "fail", "--note", "Ask Xantippe")
    shop.sandbox("review", "--promote", "small", 0, "same", status=0)
    [case] = shop.folder.glob("regression/*.yaml")
    assert "Xantippe" not in case.read_text()


def test_a_customer_and_a_later_visit(shop):
    then = "then: [{task: Is it done?, expect: {unchanged: true}}]\n"
    shop.write("small.yaml", CASE + "customer: {answers: [Five.]}\n" + then)
    first = said("assistant", "How much?"), said("user", "5, please."), grant()
    again = said("assistant", "Credited."), said("user", "Is it done?")
    _, found = graded(
        shop, trace(*first, *again), trace(*first, *again, grant(1, 2)), trace(grant())
    )
    assert found == ["passed", "failed", "errored"]
    assert "no result differs" in shop.sandbox("replay").stdout


@pytest.mark.parametrize("opening", [[], said("user", "Hello!")])
def test_a_greeting_is_no_question_and_begins_no_visit(shop, opening):
    case = {
        "id": "small",
        "task": "Give me 5 back.",
        "given": {"order": [ORDER]},
        "customer": {"answers": ["Yes."]},
        "expect": {
            "added": {"credit": [{"amount": 5}]},
            "path": [{"first": "message_customer", "then": "grant_credit"}],
        },
    }
    shop.write("small.yaml", json.dumps(case))
    asking = said("assistant", "Shall I?"), said("user", "Yes.")
    traces = [trace(*asking, grant()), trace(grant())]
    for one in traces:
        one["messages"][:0] = opening + said("assistant", "How can I help?")
    assert graded(shop, *traces)[1] == ["passed", "failed"]

    shop.write("small.yaml", CASE + "then: [{task: Is it done?, expect: {unchanged: true}}]\n")
    traces[1]["messages"] += said("user", "And now?") + said("assistant", "Nothing new.")
    assert graded(shop, traces[1])[1] == ["passed"]


def test_a_routers_answer_is_no_reply(shop):
    def request(second, prompt, messages, output):
        sent = said("system", prompt) + said("user", "Credit 5 on O-1.") + messages
        start = f"2026-01-01T00:00:0{second}Z"
        place = {"id": f"g{second}", "traceId": "t", "type": "GENERATION", "startTime": start}
        return place | {"input": sent, "output": output}

    requests = [
        request(1, "Classify.", [], said("assistant", "intent: goodwill")[0]),
        request(2, "Help.", [], grant()[0]),
        request(3, "Help.", grant(), said("assistant", "Done.")[0]),
    ]
    exported = {"id": "t", "metadata": {"case": "small"}, "observations": requests}
    for word, verdict in ("goodwill", "failed"), ("done", "passed"):
        expect = {"added": {"credit": [{"amount": 5}]}, "reply": {"contains": word}}
        case = {"id": "small", "task": "t", "given": {"order": [ORDER]}, "expect": expect}
        shop.write("small.yaml", json.dumps(case))
        assert graded(shop, exported)[1] == [verdict]


@pytest.mark.parametrize(
    "printed",
    ["id='O-1' cap={} status=<Status.OPEN: 'open'>", "{{'id': 'O-1', 'cap': Decimal('{}')}}"],
)
def test_a_result_that_python_printed_is_compared_by_value(shop, printed):
    traces = [
        trace([read()[0], read()[1] | {"content": printed.format(n)}], grant()) for n in (9, 8)
    ]
    assert graded(shop, *traces)[1] == ["passed", "errored"]


def test_a_tool_that_ends_its_process_does_not_end_the_command(shop):
    (world,) = shop.folder.glob("shop_*.py")
    look = '    """List an order\'s credits."""\n'
    world.write_text(world.read_text().replace(look, f"{look}    __import__('os')._exit(1)\n"))
    crashing = trace(call("list_credits", {"order_id": "O-1"}, []), grant())
    assert graded(shop, crashing, trace(grant()), options=())[1] == ["errored", "passed"]


@pytest.mark.parametrize("tool", ["Langfuse", "LangSmith"])
def test_a_tracing_tools_metadata_names_the_case(shop, tool):
    def span(id, amount):
        sent, metadata = {"order_id": "O-1", "amount": amount}, {"metadata": {"case": "small"}}
        got = sent | {"id": 8841, "memo": ""}
        common = {"id": id, "name": "grant_credit"}
        if tool == "LangSmith":
            run = {"run_type": "tool", "inputs": sent, "outputs": {"output": got}}
            return common | run | {"start_time": "2026-01-01T00:00:00", "extra": metadata}
        seen = {"type": "TOOL", "input": sent, "output": got, "startTime": "2026-01-01T00:00:00"}
        return {"id": id, "observations": [common | seen]} | metadata

    assert graded(shop, span("a", 5), span("b", 4))[1] == ["passed", "failed"]


def test_a_signed_suite_gives_traces_no_rollout_stage(shop):
    settings = (shop.folder / "suite.yaml").read_text()
    shop.write("suite.yaml", settings + "stages: [{name: pilot, rate: 0.9}]\n")
    shop.write(
        "bot.py", "def answer(task, tools):\n    tools.grant_credit(order_id='O-1', amount=5)"
    )
    shop.sandbox("lock", ".", "--by", "owner", status=0)
    assert shop.json("run", ".", "--agent", "bot.py:answer")["rollout"]["earned"] == "pilot"
    report, _ = graded(shop, trace(grant()), options=())
    assert report["verdict"] == "pass" and report["rollout"]["earned"] is None


def test_a_file_that_names_no_case_is_refused(shop):
    shop.lines("t.jsonl", trace(case="smal"))
    assert "small" in shop.refusal("import", "traces", "t.jsonl", "--suite", ".", "--grade-state")
