"""Usage: in_inspect.py TRIALS. No model is called, and the display and live logging are off."""

import json
import sys
from typing import Any

import billing
import peer_world
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageAssistant, execute_tools
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import solver
from inspect_ai.tool import ToolCall, ToolDef, ToolParam, ToolParams


def as_tool(function):
    async def execute(**kwargs):
        return json.dumps(peer_world.call(function.__name__, kwargs))

    execute.__annotations__["kwargs"] = Any
    kinds = {str: "string", int: "integer"}
    typed = function.__annotations__.items()
    properties = {name: ToolParam(type=kinds[kind], description=name) for name, kind in typed}
    parameters = ToolParams(properties=properties, required=list(properties))
    return ToolDef(execute, function.__name__, function.__doc__, parameters)


TOOLS = {function.__name__: as_tool(function) for function in billing.TOOLS}


@solver
def scripted():
    async def solve(state, generate):
        steps, result = billing.script(state.input_text), None
        while call := billing.advance(steps, result):
            request = ToolCall(id=str(len(state.messages)), function=call[0], arguments=call[1])
            state.messages.append(ChatMessageAssistant(content="", tool_calls=[request]))
            answers, _ = await execute_tools(state.messages, [TOOLS[call[0]]])
            state.messages += answers
            result = json.loads(answers[0].text)
        return state

    return solve


@scorer(metrics=[accuracy()])
def ledger():
    async def score(state, target):
        return Score(value=peer_world.grade_and_reset(state.input_text))

    return score


trials = int(sys.argv[1])
samples = [Sample(input=f"T{n}") for n in range(billing.CASES)]
task = Task(dataset=samples, solver=scripted(), scorer=ledger(), epochs=trials // len(samples))
[log] = eval(task, model=None, max_samples=1, display="none", log_realtime=False, log_buffer=1000)
assert log.results.completed_samples == trials, log.error
assert log.results.scores[0].metrics["accuracy"].value == 1
