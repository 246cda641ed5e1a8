"""Pydantic AI."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_ai import ModelResponse, Tool, UsageLimits
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import (
    ModelAPIError,
    ModelAuthenticationError,
    ModelQuotaExceededError,
    ToolFailed,
)
from pydantic_ai.messages import INVALID_JSON_KEY

from sandbox.agents.frameworks.common import raise_if_down, relayed
from sandbox.agents.relay import Relay
from sandbox.core.agent import Agent

_SENT = "as sent to sandbox"  # no parameter can have this name


def adapt(build: Callable[[list[Tool[Any]]], AbstractAgent[Any, Any]], **options: Any) -> Agent:
    """`build` makes the agent from a trial's tools. The options go to its `run`."""
    own = options.pop("capabilities", ())
    options.setdefault("usage_limits", UsageLimits(request_limit=None))  # the case has a limit

    async def work(task: str, relay: Relay) -> Any:
        agent = build([_tool(relay, spec) for spec in relay.specs])
        capabilities = [*own, _ModelListener(relay)]
        try:
            return (await agent.run(task, capabilities=capabilities, **options)).output
        except ModelAPIError as error:
            raise_if_down(error, ModelAuthenticationError, ModelQuotaExceededError)
            raise

    return relayed(work)


def _tool(relay: Relay, spec: dict[str, Any]) -> Tool[Any]:
    async def invoke(**arguments: Any) -> str:
        text, is_error = await relay.call(spec["name"], arguments.get(_SENT, arguments))
        if is_error:
            raise ToolFailed(text)
        return text

    name, description, schema = spec["name"], spec["description"], spec["parameters"]
    return Tool.from_schema(
        invoke, name, description, schema, sequential=True, strict=False, metadata={_SENT: True}
    )


@dataclass
class _ModelListener(AbstractCapability[Any]):
    """Records model use, and the calls that the framework would refuse before any tool saw them."""

    relay: Relay

    async def after_model_request(
        self, ctx: Any, *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        cost, usage = None, response.usage
        with suppress(LookupError, ValueError):
            cost = None if usage.unmeasured_requests else float(response.cost().total_price)
        model = response.model_name or "unknown"
        self.relay.tools.meter.spend(model, usage.input_tokens, usage.output_tokens, cost)
        asked = request_context.model_request_parameters
        known = {tool.name for tool in (*asked.function_tools, *asked.output_tools)}
        known |= {spec["name"] for spec in self.relay.specs}  # one that was withheld must not run
        for call in response.tool_calls:
            if call.tool_name not in known:
                await self.relay.call(call.tool_name, call.args)
        return response

    async def before_tool_validate(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        is_broken = INVALID_JSON_KEY in call.args_as_dict()
        return {_SENT: args} if is_broken and _SENT in (tool_def.metadata or ()) else args
