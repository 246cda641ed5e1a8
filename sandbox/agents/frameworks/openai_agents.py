"""The OpenAI Agents SDK."""

from collections.abc import Callable
from dataclasses import replace
from inspect import isawaitable
from typing import Any

import agents
import openai
from agents.models import get_default_model

from sandbox.agents.frameworks.common import raise_if_down, relayed
from sandbox.agents.relay import Relay
from sandbox.core.agent import Agent


def adapt(build: Callable[[list[agents.Tool]], agents.Agent[Any]], **options: Any) -> Agent:
    """`build` makes the agent from a trial's tools. The options go to `Runner.run`."""
    config = options.pop("run_config", None) or agents.RunConfig()
    options.setdefault("max_turns", None)  # the case's limit on calls applies

    async def work(task: str, relay: Relay) -> Any:
        attempts: dict[str, str] = {}

        async def explain(problem: Any) -> Any:
            if problem.kind == "tool_not_found":
                return (await relay.call(problem.tool_name, attempts.get(problem.call_id))).text
            own = config.tool_error_formatter and config.tool_error_formatter(problem)
            return await own if isawaitable(own) else own

        class Hooks(agents.RunHooks[Any]):
            async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
                model = config.model or agent.model or get_default_model()
                name, usage = str(getattr(model, "model", model)), response.usage
                relay.tools.meter.spend(name, usage.input_tokens, usage.output_tokens)
                calls = (item for item in response.output if item.type == "function_call")
                attempts.update((call.call_id, call.arguments) for call in calls)

        watched = replace(
            config,
            tracing_disabled=True,
            tool_not_found_behavior="return_error_to_model",
            tool_error_formatter=explain,
        )
        agent = build([_tool(relay, spec) for spec in relay.specs])
        try:
            run = await agents.Runner.run(agent, task, run_config=watched, hooks=Hooks(), **options)
        except openai.APIError as error:
            raise_if_down(error)
            raise
        except agents.ModelBehaviorError as error:
            if "`response.failed`" in str(error):  # the provider's own error, under HTTP 200
                raise_if_down(error)
            raise
        return run.final_output

    return relayed(work)


def _tool(relay: Relay, spec: dict[str, Any]) -> agents.Tool:
    async def invoke(_: Any, arguments: str) -> str:
        return (await relay.call(spec["name"], arguments)).text

    return agents.FunctionTool(
        spec["name"], spec["description"], spec["parameters"], invoke, strict_json_schema=False
    )
