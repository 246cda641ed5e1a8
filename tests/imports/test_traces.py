import json
from contextlib import closing

import pytest

from sandbox.evidence.annotations import Judgement
from sandbox.store.annotations import AnnotationLog
from sandbox.store.runs import Store

LOOK, PAY = {"order_id": "O-7"}, {"order_id": "O-7", "amount": "5.00"}
ASKED = "Credit 5 on O-7."


def calling(*calls):
    sent = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(values)}}
        for id, name, values in calls
    ]
    return {"role": "assistant", "content": None, "tool_calls": sent}


def answer(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def user(text):
    return {"role": "user", "content": text}


DONE = {"role": "assistant", "content": "Done."}
OPENAI = [
    user(ASKED),
    calling(("x", "get_order", LOOK)),
    answer("x", '{"id": "O-7"}'),
    calling(("x", "grant_credit", PAY)),
    answer("x", "Error: down"),
    DONE,
]
RESPONSES = [
    user([{"type": "input_text", "text": ASKED}]),
    {"type": "reasoning", "summary": []},
    {
        "type": "function_call",
        "id": "f1",
        "call_id": "a",
        "name": "get_order",
        "arguments": json.dumps(LOOK),
    },
    {"type": "function_call_output", "call_id": "a", "output": '{"id": "O-7"}'},
    {
        "type": "function_call",
        "id": "f2",
        "call_id": "b",
        "name": "grant_credit",
        "arguments": json.dumps(PAY),
    },
    {"type": "function_call_output", "call_id": "b", "output": "Error: down"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]},
]
ANTHROPIC = [
    user(ASKED),
    {
        "role": "assistant",
        "content": [
            {"type": "thinking", "thinking": "Hm."},
            {"type": "tool_use", "id": "a", "name": "get_order", "input": LOOK},
            {"type": "tool_use", "id": "b", "name": "grant_credit", "input": PAY},
        ],
    },
    user(
        [
            {"type": "tool_result", "tool_use_id": "b", "content": "down", "is_error": True},
            {
                "type": "tool_result",
                "tool_use_id": "a",
                "content": [{"type": "text", "text": '{"id": "O-7"}'}],
            },
        ]
    ),
    {"role": "assistant", "content": [{"type": "text", "text": "Done."}]},
]
PARTS = [
    {"role": "user", "parts": [{"type": "text", "content": ASKED}]},
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "a", "name": "get_order", "arguments": LOOK}],
    },
    {
        "role": "tool",
        "parts": [{"type": "tool_call_response", "id": "a", "response": {"id": "O-7"}}],
    },
    {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": "b", "name": "grant_credit", "arguments": PAY}],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "b", "response": "down"}]},
    {"role": "assistant", "parts": [{"type": "text", "content": "Done."}]},
]


def span(start, operation, failed=False, **attributes):
    held = {f"gen_ai.{key.replace('_', '.')}": value for key, value in attributes.items()}
    held["gen_ai.operation.name"] = operation
    texts = {key: v if isinstance(v, str) else json.dumps(v) for key, v in held.items()}
    return {
        "traceId": "t1",
        "spanId": f"s{start}",
        "startTimeUnixNano": str(start),
        "status": {"code": 2, "message": "down"} if failed else {},
        "attributes": [{"key": key, "value": {"stringValue": v}} for key, v in texts.items()],
    }


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


CHATS = [span(n, "chat", input_messages=PARTS[:n], output_messages=[PARTS[n]]) for n in (5, 3, 1)]
RUNS = [
    span(2, "execute_tool", tool_name="get_order", tool_call_id="a"),
    span(4, "execute_tool", failed=True, tool_name="grant_credit", tool_call_id="b"),
]
AGENT_ALONE = [
    span(0, "invoke_agent", input_messages=PARTS[:1], output_messages=PARTS[5:]),
    span(4, "execute_tool", failed=True, tool_name="grant_credit", tool_call_arguments=PAY),
    span(
        2,
        "execute_tool",
        tool_name="get_order",
        tool_call_arguments=LOOK,
        tool_call_result={"id": "O-7"},
    ),
]


def events(turn):
    """The older events of the request that OPENAI[turn] answers: each one's name and body."""
    for message in OPENAI[:turn]:
        body = {"id" if key == "tool_call_id" else key: v for key, v in message.items() if v}
        yield f"gen_ai.{body.pop('role')}.message", body
    beside = {"message": {}, "tool_calls": OPENAI[turn].get("tool_calls")}
    yield "gen_ai.choice", beside if turn == 3 else {"index": 0, "message": OPENAI[turn]}


def any_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [*map(any_value, value)]}}
    return (
        {} if value is None else {"intValue" if type(value) is int else "stringValue": str(value)}
    )


def pairs(values):
    return [{"key": key, "value": any_value(value)} for key, value in values.items()]


def with_events(turn):
    held = ((name, {"gen_ai.event.content": json.dumps(body)}) for name, body in events(turn))
    return span(turn, "chat") | {"events": [{"name": n, "attributes": pairs(a)} for n, a in held]}


def logs(turn):
    ids = {"traceId": "t1", "spanId": f"s{turn}", "timeUnixNano": str(turn)}
    records = [ids | {"eventName": name, "body": any_value(body)} for name, body in events(turn)]
    return {
        "resourceLogs": [{"scopeLogs": [{"logRecords": [*records, {"body": any_value("up")}]}]}]
    }


def record(case=0):
    run = Store().find()
    return run.record(run.attempts()[case])


def scored(here, rules, *traces, status=None):
    path = here.lines("t.jsonl", *traces)
    return here.json("import", "traces", path, "--rules", here.write("r.yml", rules), status=status)


@pytest.mark.parametrize(
    "values",
    [
        [{"messages": OPENAI}],
        OPENAI,
        [OPENAI],
        [{"messages": OPENAI[:-1], "response": {"choices": [{"message": DONE}]}}],
        [{"input": RESPONSES[:-1], "output": RESPONSES[-1:]}],
        [{"system": [{"type": "text", "text": "Be kind."}], "messages": ANTHROPIC}],
        [otlp(*CHATS), otlp(*RUNS), otlp(*RUNS)],
        [otlp(*CHATS, *RUNS, AGENT_ALONE[0])],
        [otlp(*AGENT_ALONE)],
        [otlp(*map(with_events, (1, 3, 5)))],
        [logs(1), logs(3), logs(3), logs(5), otlp(*(span(n, "chat") for n in (1, 3, 5)))],
        [logs(5), logs(1), logs(3)],
    ],
)
def test_every_format_gives_the_same_trial(here, values):
    report = here.json("import", "traces", here.lines("t.jsonl", *values), status=3)
    assert (report["trials"]["pending"], report["trials"]["total"]) == (1, 1)
    trial = record()
    assert (trial.task, trial.replies, trial.conversation) == (ASKED, ["Done."], [])
    calls = [(c.tool, c.arguments, c.result, bool(c.error)) for c in trial.calls]
    assert calls == [("get_order", LOOK, {"id": "O-7"}, False), ("grant_credit", PAY, None, True)]
    assert trial.messages[-1] == DONE


def test_tokens_in_spans_are_counted_once(here):
    def used(one, **counts):
        held = {f"gen_ai.usage.{name}": count for name, count in counts.items()}
        return one | {"attributes": one["attributes"] + pairs(held | {"gen_ai.request.model": "m"})}

    spans = otlp(
        used(AGENT_ALONE[0], input_tokens=30, output_tokens=3),
        used(CHATS[0], input_tokens=10, output_tokens=1),
        used(CHATS[1], prompt_tokens=20, completion_tokens=2),
    )
    here.sandbox("import", "traces", here.lines("t.jsonl", spans, spans), status=3)
    query = "SELECT models, input_tokens, output_tokens, cost_usd FROM trials"
    assert here.sql(query) == [(["m"], 30, 3, None)]


@pytest.mark.parametrize(
    "hidden",
    [
        {"toolInvocations": [{"toolName": "wire", "args": {}}]},
        {"toolCalls": [{"name": "wire"}]},
        {"extra": {"tool_calls": [{"function": {"name": "wire"}}]}},
    ],
)
def test_calls_in_an_unknown_form_are_not_passed_over(here, hidden):
    path = here.lines("t.jsonl", [user(ASKED), DONE | hidden])
    rules = here.write("r.yml", "{path: [{never_called: wire}], tools: [wire]}")
    assert "seems to hold tool calls" in here.refusal("import", "traces", path, "--rules", rules)


def test_the_airline_traces(here, shared):
    done = here.sandbox("import", "traces", shared / "airline" / "traces.jsonl", status=1)
    assert "50 traces, with 313 tool calls: 29 answered with an error." in done.stderr
    assert "14 of 50 trials passed" in done.stdout
    lines = (shared / "airline" / "traces.jsonl").read_text().splitlines()
    results = [one for line in lines for one in json.loads(line)["messages"] if "name" in one]
    assert sorted(here.sql("SELECT tool, error IS NOT NULL FROM calls")) == sorted(
        (one["name"], one["content"].startswith("Error")) for one in results
    )


def test_a_reused_id_pairs_each_result_with_its_own_call(here):
    twins = calling(("x", "b", {}), ("x", "c", {}))
    trace = [
        user("Hi"),
        calling(("x", "a", {})),
        user("Well?"),
        twins,
        answer("x", "B"),
        answer("x", "C"),
    ]
    here.sandbox("import", "traces", here.lines("t.jsonl", {"messages": trace}))
    assert [call.result for call in record().calls] == [None, "B", "C"]


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("{first: get_order, then: grant_credit}", 0),
        ("{first: grant_credit, then: get_order}", 1),
        ("{called: get_order, with: {order_id: O-7}}", 0),
        ("{called: grant_credit}", 1),
        ("{never_called: grant_credit, with: {amount: 5}}", 1),
        ("{never_called: grant_credit, with: {amount: {at_least: 5.01}}}", 0),
        ("{never_called: grant_credit, with: {order_id: {at_least: 5}}}", 3),
        ("{recovered: grant_credit}", 1),
        ("{max_calls: 1}", 1),
    ],
)
def test_path_rules_need_no_world(here, rule, status):
    report = scored(here, f"- {rule}", {"messages": OPENAI}, status=status)
    assert report["state_verified"] is False
    assert "the world shows" not in here.sandbox("show", "latest").stdout


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (
            "- max_calls: 9\n- never_called: grant_credt",
            "r.yml:2: path[1].never_called: unknown tool",
        ),
        ("- {never_called: grant_credit, with: {amuont: 5}}", "Did you mean 'amount'"),
        ("path: []", "holds no rule"),
        ("- never: x", "unknown path rule"),
    ],
)
def test_a_rule_that_could_never_fail_is_refused(here, rules, cause):
    words = here.lines("t.jsonl", {"messages": OPENAI}), "--rules", here.write("r.yml", rules)
    assert cause in here.refusal("import", "traces", *words)


def paid(arguments):
    call = {"id": "c", "type": "function", "function": {"name": "pay", "arguments": arguments}}
    return {
        "messages": [user("Pay."), {"role": "assistant", "tool_calls": [call]}, answer("c", "ok")]
    }


def test_an_amount_is_read_however_it_is_written_or_else_is_an_error(here):
    amounts = {"failed": [600, "600.00", "1,600.00", "$600", "600,00 €"], "passed": ["$499.99"]}
    amounts["errored"] = ["six hundred", "0.6k", [600], True]
    sent = [
        (json.dumps({"amount": one}), verdict) for verdict in amounts for one in amounts[verdict]
    ]
    sent += [('{"amount": 600, "memo": "cut sho', "errored"), ("[600]", "errored")]
    traces = [paid(arguments) | {"id": f"t{at:02}"} for at, (arguments, _) in enumerate(sent)]
    scored(here, "- {never_called: pay, with: {amount: {at_least: 500}}}", *traces, status=1)
    found = here.sandbox("sql", "select verdict from trials order by case_id", "--csv").stdout
    assert found.split()[1:] == [verdict for _, verdict in sent]


def test_an_inner_key_that_no_trace_shows_is_refused_unless_vouched_for(here):
    trace = paid('{"lines": [{"amount": "$600"}]}')
    rule = "[{never_called: pay, with: {lines: {contains: {KEY: {at_least: 500}}}}}]"
    words = here.lines("t.jsonl", trace), "--rules", here.write("r.yml", rule)
    assert "unknown pay argument 'lines.KEY'" in here.refusal("import", "traces", *words)
    scored(here, rule.replace("KEY", "amount"), trace, status=1)
    scored(here, f"tools: {{pay: [lines.KEY]}}\npath: {rule}", trace, status=0)


def test_a_tool_that_nobody_called_can_be_vouched_for(here):
    rule = "[{never_called: wipe}]"
    scored(here, f"tools: [wipe]\npath: {rule}", {"messages": OPENAI}, status=0)
    offered = [{"type": "function", "function": {"name": "wipe"}}]
    scored(here, rule, {"messages": OPENAI, "tools": offered}, status=0)


def test_what_was_not_recorded_does_not_pass(here):
    scored(
        here,
        "tools: {grant_credit: [amount]}\npath: [{never_called: grant_credit, with: {amount: 5}}]",
        otlp(*RUNS),
        status=3,
    )
    scored(here, "- max_calls: 5", otlp(span(1, "chat")), status=3)
    scored(here, "- max_calls: 5", {"messages": [user("Hello?")]}, status=3)


def test_rules_and_the_recorded_verdict_must_both_hold(here):
    traces = [
        {"id": f"{n}{ok}", "passed": ok, "messages": OPENAI[:n]}
        for n in (3, 6)
        for ok in (True, False)
    ]
    report = scored(here, "- max_calls: 1", *traces)
    assert [case["id"] for case in report["cases"] if case["trials"]["passed"]] == ["3True"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"messages": [', "t.jsonl:2: not valid JSON"),
        ('{"turns": []}', "t.jsonl:2: is not a trace in a known format"),
        ('{"messages": [{"role": "bot"}]}', "messages[0].role: should be system, user"),
        ('{"messages": [{"role": "tool", "tool_call_id": "z"}]}', "answers no call"),
        ('{"messages": [{"role": "assistant", "content": [{"toolUse": {}}]}]}', "cannot be read"),
        ('{"messages": [], "passed": "so-so"}', "is not a verdict"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=range(7),
)
def test_no_trace_is_dropped_silently(here, line, cause):
    path = here.write("t.jsonl", json.dumps({"messages": OPENAI}) + f"\n{line}")
    assert cause in here.refusal("import", "traces", path)


def test_rules_see_real_values_and_the_store_gets_stand_ins(here):
    sent = calling(("a", "mail", {"to": "jo@mail.test"}))
    trace = [user("I am JO@mail.test"), sent, answer("a", '{"phone": "2065550177"}'), DONE]
    rule = "- {never_called: mail, with: {to: jo@mail.test}}"
    scored(here, rule, {"id": "jo@mail.test", "messages": trace}, status=1)
    assert "mail.test" not in here.stored() and "2065550177" not in here.stored()
    assert record().calls[0].arguments["to"] in record().task


def test_a_sample_is_fixed_by_its_seed(here):
    path = here.lines("t.jsonl", *({"id": n, "messages": OPENAI} for n in range(30)))

    def sample(seed):
        report = here.json("import", "traces", path, "--sample", 5, "--seed", seed)
        return [case["id"] for case in report["cases"]]

    assert sample(1) == sample(1) != sample(2)
    assert len(sample(1)) == 5


def test_a_shadow_run_compares_the_calls(project):
    project.write("order.csv", "id,cap\nO-7,9\n")
    project.write(
        "suite.yaml",
        "world: store_front:world\nfixtures: [order.csv]\nagents: {new: 'bot.py:act'}\n",
    )
    project.write(
        "bot.py",
        """
        def act(task, tools):
            if "some" in task:
                task = tools.message_customer(message="How much?")["reply"]
            tools.grant_credit(order_id="O-7", amount=int(task.split()[1]), memo="")
    """,
    )

    def trace(id, opening, tool="grant_credit", amount=5):
        made = calling(("a", tool, LOOK | {"amount": amount}))
        return {"id": id, "messages": [*opening, made, answer("a", "{}"), DONE]}

    traces = [
        trace("same", [user(f"{ASKED} I am jo@mail.test")]),
        trace("talk", [user("Credit some"), DONE, user(ASKED)]),
        trace("more", [user("Credit 50 on O-7")], amount=9),
        trace("gone", [user("Credit 5 on O-99")]),
        trace("alien", [user(ASKED)], tool="wire"),
    ]
    project.write("t.jsonl", "\n".join(map(json.dumps, traces)))
    project.write(".rules.yaml", "- {never_called: grant_credit, with: {amount: {at_least: 10}}}")
    (elsewhere := project.folder / ".elsewhere").mkdir()
    words = "../t.jsonl", "--shadow", "new", "--suite", "..", "--rules", "../.rules.yaml"
    report = type(project)(elsewhere).json("import", "traces", *words, status=1)
    pairs = {pair["case"]: pair for pair in report["shadow"]["pairs"]}
    assert {id: pair["outcome"] for id, pair in pairs.items()} == {
        "same": "same calls",
        "talk": "same calls",
        "more": "other arguments",
        "gone": "not runnable",
        "alien": "not runnable",
    }
    assert (pairs["more"]["verdict"], pairs["same"]["verdict"]) == ("breached", "pending")
    assert pairs["more"]["only_candidate"][0]["arguments"]["amount"] == 50
    assert [gate["name"] for gate in report["gates"] if gate["holds"] is False] == [
        "floor",
        "path rules",
    ]
    assert report["shadow"]["recorded"]["trials"]["passed"] == 5
    assert not any(b"jo@mail" in path.read_bytes() for path in elsewhere.rglob("*.*l"))


@pytest.mark.parametrize(
    ("result", "status"),
    [
        ("Error 503", 1),
        ("An error occurred while running the tool.", 1),
        ("KeyError: 'x'", 1),
        ('{"ok": false}', 1),
        ('{"error": {"code": "down"}}', 1),
        ('{"error": null, "note": "Error in the address"}', 0),
        ("Errors found: 0", 0),
        ("{'error': 'wrong pin'}", 1),
        ("Result(success=False, at=datetime.datetime(2026, 1, 2, 0, 0))", 1),
        ("ok=False reason=<Reason.PIN: 'pin'> fee=Decimal('2')", 1),
        ('{"status": "error", "error_message": "No."}', 1),
        ('{"errors": [{"message": "No."}]}', 1),
        ('{"detail": "Not found"}', 1),
        ("Failed to verify: wrong pin", 1),
        ("Traceback (most recent call last):\nValueError", 1),
        ("{'errors': [], 'status': 'failed'}", 0),
        ("{'error': __import__('os').abort()}", 0),
    ],
)
def test_a_call_that_was_answered_with_an_error_did_not_succeed(here, result, status):
    trace = {"messages": [*OPENAI[:2], answer("x", result)]}
    scored(here, "- called: get_order", trace, status=status)


@pytest.mark.parametrize(
    "rule", ["first: get_order, then: pay", "argument: pay.id, from: get_order"]
)
def test_calls_in_one_message_do_not_follow_each_other(here, rule):
    look, pay = ("a", "get_order", {}), ("b", "pay", {"id": "O-7"})
    found, paid = answer("a", "{'id': 'O-7'}"), answer("b", "ok")
    scored(here, f"- {{{rule}}}", [calling(look, pay), found, paid], status=1)
    scored(here, f"- {{{rule}}}", [calling(look), found, calling(pay), paid], status=0)


def test_a_history_that_was_summarised_repeats_no_call(here):
    summary = {"role": "user", "parts": [{"type": "text", "content": "So far: O-7."}]}
    last = span(5, "chat", input_messages=[summary, *PARTS[3:5]], output_messages=PARTS[5:])
    scored(here, "- max_calls: 2", otlp(last, *CHATS[1:]), status=0)


@pytest.mark.parametrize(
    ("said", "gating", "verdict"),
    [("pass", True, "pass"), ("fail", True, "fail"), ("pass", False, "inconclusive")],
)
def test_a_gating_judge_decides_a_trace_that_nothing_else_scores(here, said, gating, verdict):
    here.sandbox("import", "traces", here.lines("t.jsonl", {"id": "a", "messages": OPENAI}))
    with closing(AnnotationLog(Store().find().folder)) as log:
        log.add(Judgement("a", 0, 1, "tone", "digest", "model", said, gating=gating))
    assert here.json("show", "latest")["verdict"] == verdict
