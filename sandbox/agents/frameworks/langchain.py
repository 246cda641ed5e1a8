"""LangChain, and any LangGraph graph whose state has `messages`."""

from collections.abc import Callable, Iterator
from json import JSONDecodeError
from typing import Any
from uuid import UUID, uuid4

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.exceptions import ModelAuthenticationError, ModelError, ModelRefusalError
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import BaseTool, ToolException
from langsmith import tracing_context
from pydantic_core import from_json

from sandbox.agents.frameworks.common import raise_if_down, relayed
from sandbox.agents.relay import Answer, Relay, refusal
from sandbox.core.agent import Agent

_BROKEN = refusal("invalid_arguments", "The arguments must be one JSON object.").text
_MOST_RESTARTS = 50


def adapt(build: Callable[[list[BaseTool]], Runnable[Any, Any]], **options: Any) -> Agent:
    """`build` makes the graph from a trial's tools. The options go to its `ainvoke`."""
    own = options.pop("config", None)

    async def work(task: str, relay: Relay) -> Any:
        graph = build([_tool(relay, spec) for spec in relay.specs])
        listener = _ModelListener(relay)
        # A checkpointer must not carry one trial's conversation into the next.
        fresh: Any = {"callbacks": [listener], "configurable": {"thread_id": str(uuid4())}}
        config = merge_configs(own, fresh)
        messages: list[Any] = [HumanMessage(task)]
        for _ in range(_MOST_RESTARTS):
            try:
                with tracing_context(enabled=False):
                    state = await graph.ainvoke({"messages": messages}, config, **options)
            except ModelError as error:
                if not isinstance(error, ModelRefusalError):
                    raise_if_down(error, ModelAuthenticationError)
                raise
            except ValueError as error:
                # What a chat model makes of an error, or a page that is not JSON, under HTTP 200.
                if error is listener.model_error and type(error) in (ValueError, JSONDecodeError):
                    raise_if_down(error)
                raise
            last = state["messages"][-1]
            if not (broken := getattr(last, "invalid_tool_calls", None)):
                break
            # The graph takes broken JSON for a last word, so it is started again with the errors.
            errors = [ToolMessage(_BROKEN, tool_call_id=c["id"], status="error") for c in broken]
            messages = [*state["messages"], *errors]
        said = str(last.text) if isinstance(last, AIMessage) else ""
        return state.get("structured_response") or said

    return relayed(work)


def _tool(relay: Relay, spec: dict[str, Any]) -> BaseTool:
    def result(answer: Answer) -> str:
        if answer.is_error:
            raise ToolException(answer.text)
        return answer.text

    class Relayed(BaseTool):
        """StructuredTool would keep an argument named `config` for itself."""

        def _run(self, /, **arguments: Any) -> str:
            return result(relay.submit(spec["name"], arguments).result())

        async def _arun(self, /, **arguments: Any) -> str:
            return result(await relay.call(spec["name"], arguments))

    return Relayed(
        name=spec["name"],
        description=spec["description"],
        args_schema=spec["parameters"],
        handle_tool_error=True,
    )


class _ModelListener(AsyncCallbackHandler):
    """Records model use, and the calls that the framework would refuse before any tool saw them."""

    raise_error = True

    def __init__(self, relay: Relay) -> None:
        self.model_error: BaseException | None = None
        self._relay = relay
        self._ours = {spec["name"] for spec in relay.specs}
        self._offered: dict[UUID, set[str]] = {}

    async def on_chat_model_start(self, *_: Any, run_id: UUID, **more: Any) -> None:
        self._offered[run_id] = set(_names(more["invocation_params"].get("tools")))

    async def on_llm_error(self, error: BaseException, **_: Any) -> None:
        self.model_error = error

    async def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        offered = self._offered.pop(run_id, set())
        message = getattr(response.generations[0][0], "message", None)
        if not isinstance(message, AIMessage):
            return
        usage: Any = message.usage_metadata or {}
        tokens = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
        self._relay.tools.meter.spend(
            message.response_metadata.get("model_name", "unknown"), *tokens
        )
        for call in message.tool_calls:
            if call["name"] not in offered | self._ours:
                await self._relay.call(call["name"], call["args"])
        for broken in message.invalid_tool_calls:
            if broken["name"] not in offered - self._ours:
                await self._relay.call(broken["name"] or "", _refusable(broken["args"] or ""))


def _refusable(sent: str) -> Any:
    """What LangChain refused must not run, even if the gateway's parser could read it."""
    try:
        return [sent] if isinstance(from_json(sent.strip() or "{}"), dict) else sent
    except ValueError:
        return sent


def _names(tools: Any) -> Iterator[str]:
    """The names in a provider's list of tools, which each nests in its own way."""
    if isinstance(tools, dict) and isinstance(tools.get("name"), str):
        yield tools["name"]
    elif isinstance(tools, dict | list):
        for inner in tools.values() if isinstance(tools, dict) else tools:
            yield from _names(inner)
