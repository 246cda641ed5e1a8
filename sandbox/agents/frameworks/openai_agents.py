"""The OpenAI Agents SDK."""

from asyncio import wrap_future
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial, wraps
from inspect import isawaitable
from typing import Any
from weakref import WeakKeyDictionary

import agents
import openai
from agents.exceptions import ModelRefusalError, ModelTimeoutError
from agents.mcp import MCPToolCustomDataContext, MCPUtil
from agents.models import get_default_model
from agents.tool import default_tool_timeout_error_message
from agents.tracing import get_trace_provider

from sandbox.agents.frameworks.common import Prices, Turn, adapted
from sandbox.agents.frameworks.observer import Observer, Scope, current_observer, enter
from sandbox.core import messages
from sandbox.core.agent import Agent
from sandbox.models import endings
from sandbox.models.answers import Answer, Tokens

# Hooks run in tasks of their own. The span is all that they share with the tool that is running.
_own_calls: WeakKeyDictionary[Any, Scope] = WeakKeyDictionary()
_SERVER_HISTORY = "session", "conversation_id"


def adapt(
    build: Callable[[list[agents.Tool]], agents.Agent[Any]],
    *,
    prices: Prices | None = None,
    **options: Any,
) -> Agent:
    """`build` makes the agent from a trial's tools. The options go to `Runner.run`."""
    options.setdefault("max_turns", None)  # the case's limit on calls applies

    def start(observer: Observer) -> Turn:
        agent = build([_tool(observer, spec) for spec in observer.relay.specs])
        history: list[Any] = []

        async def turn(message: str) -> Any:
            nonlocal agent, history
            asked: Any = [*history, {"role": "user", "content": message}] if history else message
            run = await agents.Runner.run(agent, asked, **options)
            agent = run.last_agent
            if not any(map(options.get, _SERVER_HISTORY)):
                history = run.to_input_list()
            return run.final_output

        return turn

    return adapted(start, ModelRefusalError, prices)


class _WorldTool(agents.FunctionTool):
    """One of the trial's tools, as against the agent's own."""


def _tool(observer: Observer, spec: dict[str, Any]) -> agents.Tool:
    async def invoke(_: Any, arguments: str) -> str:
        return (await wrap_future(observer.call_world(spec["name"], arguments))).text

    observer.world_functions.append(invoke)
    return _WorldTool(
        spec["name"], spec["description"], spec["parameters"], invoke, strict_json_schema=False
    )


def _running_call() -> Scope | None:
    span = agents.get_current_span()
    return _own_calls.get(span) if span else None


def _follow_spans(observer: Observer) -> None:
    """A span that a tool opens hides that of its call, so the call is entered just before."""
    observer.running_call = _running_call
    provider: Any = get_trace_provider()
    if not isinstance(provider.create_span, partial):
        provider.create_span = partial(_create_span, provider.create_span)


def _create_span(create: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    if observer := current_observer():
        enter(observer.scope)
    return create(*arguments, **options)


def _note_failure(cause: str = "") -> None:
    """The SDK is about to pass it on as a result."""
    if call := _running_call():
        call.failure = cause or call.failure or ""


def _watch_for_failure(tool: agents.FunctionTool) -> None:
    """A tool's own handler turns a failure into a result, and only the span is told of it."""
    span: Any = agents.get_current_span()
    span.set_error = lambda _: _note_failure()
    if (on_timeout := tool.timeout_error_function) and not isinstance(on_timeout, _Timeout):
        tool.timeout_error_function = _Timeout(on_timeout)


@dataclass
class _Timeout:
    """In place of a tool's `timeout_error_function`, since a timeout leaves no other sign."""

    own: Callable[[Any, Exception], Any]

    def __call__(self, context: Any, error: Exception) -> Any:
        _note_failure()
        return self.own(context, error)


@dataclass
class _McpResult:
    """In place of a server's `custom_data_extractor`, since nothing else is told of `isError`."""

    own: Callable[[MCPToolCustomDataContext], Any] | None

    def __call__(self, result: MCPToolCustomDataContext) -> Any:
        if result.is_error:
            _note_failure()
        return self.own(result) if self.own else None


def _says_timed_out(tool: agents.FunctionTool, result: Any) -> bool:
    if not (tool.timeout_seconds and isinstance(result, str)):
        return False
    name, seconds = tool.name, tool.timeout_seconds
    return result == default_tool_timeout_error_message(tool_name=name, timeout_seconds=seconds)


class _Hooks(agents.RunHooks[Any]):
    """Reports one run's answers and own tools' calls, and passes every event on to `own`."""

    def __init__(self, observer: Observer, own: Any, config: agents.RunConfig) -> None:
        self._observer, self._own, self._config = observer, own or agents.RunHooks(), config
        self._arguments: dict[str, str] = {}
        self._asked: list[Any] = []  # the function calls of the last answer
        for event in "on_agent_start", "on_agent_end":
            setattr(self, event, getattr(self._own, event))

    async def on_llm_start(self, context: Any, agent: Any, prompt: Any, items: Any) -> None:
        self._observer.model_asked([messages.message("system", prompt or ""), *map(_sent, items)])
        await self._own.on_llm_start(context, agent, prompt, items)

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        model, usage = self._config.model or agent.model or get_default_model(), response.usage
        calls = [item for item in response.output if item.type.endswith("_call")]
        text = "".join(agents.ItemHelpers.extract_last_text(item) or "" for item in response.output)
        cut_off = any(getattr(item, "status", None) == "incomplete" for item in response.output)
        empty = not (calls or endings.without_reasoning(text).strip())
        cache = usage.input_tokens_details
        cached = cache.cached_tokens or 0, cache.cache_write_tokens or 0
        tokens = Tokens(usage.input_tokens, usage.output_tokens, *cached)
        answer = Answer(
            endings.CUT_OFF if cut_off else endings.of_reason(None, empty),
            has_calls=bool(calls),
            model=str(getattr(model, "model", model)),
            tokens=tokens if any(tokens) else None,
        )
        self._observer.model_answered(answer, _said(response.output))
        self._asked = [call for call in calls if call.type == "function_call"]
        for call in calls:
            if call.type == "function_call":
                self._arguments[call.call_id] = call.arguments
            elif call.type != "tool_search_call":
                told = call.model_dump(exclude={"id", "type", "status"}, exclude_none=True)
                name = told.pop("name", None) or call.type.removesuffix("_call")
                result, error = told.pop("output", None), told.pop("error", None)
                error = str(error) if error else None
                self._observer.instant_call(name, told.get("arguments", told), result, error)
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        handoffs = (one for one in from_agent.handoffs if isinstance(one, agents.Handoff))
        names = {one.tool_name for one in handoffs if one.agent_name == to_agent.name}
        names.add(agents.Handoff.default_tool_name(to_agent))
        if call := next((call for call in self._asked if call.name in names), None):
            self._observer.instant_call(call.name, call.arguments, to_agent.name)
        await self._own.on_handoff(context=context, from_agent=from_agent, to_agent=to_agent)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        ours = self._observer.world_functions
        is_worlds = isinstance(tool, _WorldTool) and tool.on_invoke_tool in ours
        if isinstance(tool, agents.FunctionTool) and not is_worlds:
            call = self._observer.own_call_began(tool.name, context.tool_arguments)
            _own_calls[agents.get_current_span()] = call
            _watch_for_failure(tool)
            await wrap_future(call.recorded)
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        if isinstance(tool, agents.FunctionTool) and (call := _running_call()):
            if _says_timed_out(tool, result):
                _note_failure()
            self._observer.own_call_ended(call, result)
        await self._own.on_tool_end(context, agent, tool, result)

    async def explain(self, problem: Any) -> Any:
        """An unknown tool is put on record, and the model is told of it. A failure is noted."""
        if problem.kind == "tool_not_found" and problem.tool_name not in self._observer.world_tools:
            sent = self._arguments.get(problem.call_id)
            return (await wrap_future(self._observer.call_world(problem.tool_name, sent))).text
        if problem.kind == "tool_exception":
            _note_failure(str(problem.error) or problem.default_message)
        own = self._config.tool_error_formatter and self._config.tool_error_formatter(problem)
        return await own if isawaitable(own) else own


def _sent(item: Any) -> messages.Message:
    if (item.get("type") or "").endswith("_output"):
        return messages.message("tool", item.get("output"), tool_call_id=item.get("call_id"))
    role = item.get("role", "assistant")  # calls and reasoning have none
    return messages.message("system" if role == "developer" else role, item.get("content"))


def _said(output: list[Any]) -> messages.Message:
    parts = [part for item in output if item.type == "message" for part in item.content]
    thoughts = [item.content or item.summary for item in output if item.type == "reasoning"]
    return messages.assistant_message(
        "".join((part.refusal if part.type == "refusal" else part.text) or "" for part in parts),
        [(one.call_id, one.name, one.arguments) for one in output if one.type == "function_call"],
        reasoning="\n\n".join(part.text for thought in thoughts for part in thought),
    )


@contextmanager
def _watched(arguments: tuple[Any, ...], options: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """One run's options, with our hooks if it is within a trial."""
    if not (observer := current_observer()):
        yield options
        return
    _follow_spans(observer)
    config = options.get("run_config") or {}
    config = agents.RunConfig(**config) if isinstance(config, dict) else config
    hooks = _Hooks(observer, options.get("hooks"), config)
    config = replace(
        config,
        tracing_disabled=True,
        tool_not_found_behavior="return_error_to_model",
        tool_error_formatter=hooks.explain,
    )
    with observer.running((arguments[0] if arguments else options["starting_agent"]).name):
        try:
            yield options | {"hooks": hooks, "run_config": config}
        except (openai.APIError, ModelTimeoutError) as error:
            observer.model_failed(error)
            raise


def _listen_to_every_run() -> None:
    """A sub-agent inherits no hooks, so each run within a trial is given ours here."""
    runner: Any = agents.Runner
    original = runner.run

    @wraps(original)
    async def run(*arguments: Any, **options: Any) -> Any:
        with _watched(arguments, options) as watched:
            return await original(*arguments, **watched)

    def not_awaited(start: Any) -> Any:
        @wraps(start)
        def run(*arguments: Any, **options: Any) -> Any:
            with _watched(arguments, options) as watched:
                return start(*arguments, **watched)

        return staticmethod(run)

    runner.run = staticmethod(run)
    runner.run_sync, runner.run_streamed = map(not_awaited, (runner.run_sync, runner.run_streamed))


def _listen_to_mcp_servers() -> None:
    """A server's tool does not say which server it is of, so each is met as it is called."""
    original = MCPUtil.invoke_mcp_tool

    @wraps(original)
    async def invoke(server: Any, *arguments: Any, **options: Any) -> Any:
        own = getattr(server, "custom_data_extractor", None)
        if current_observer() and not isinstance(own, _McpResult):
            server.custom_data_extractor = _McpResult(own)
        return await original(server, *arguments, **options)

    MCPUtil.invoke_mcp_tool = staticmethod(invoke)  # type: ignore[method-assign]


_listen_to_every_run()
_listen_to_mcp_servers()
