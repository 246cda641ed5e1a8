"""Pydantic AI."""

from asyncio import wrap_future
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial, wraps
from inspect import isroutine
from typing import Any

import pydantic_ai
from pydantic_ai import ModelResponse, NativeToolCallPart, Tool, UsageLimits
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    FallbackExceptionGroup,
    ModelAPIError,
    ToolFailed,
    UnexpectedModelBehavior,
)
from pydantic_ai.messages import INVALID_JSON_KEY
from pydantic_ai.toolsets import FunctionToolset, PrefixedToolset, RenamedToolset, WrapperToolset
from pydantic_core import from_json

from sandbox.agents.frameworks.common import Prices, Turn, adapted
from sandbox.agents.frameworks.observer import Observer, Scope, current_observer, enter
from sandbox.core.agent import Agent
from sandbox.core.background import current_work
from sandbox.core.messages import Message, message
from sandbox.core.records import ASKED_APPROVAL, DEFERRED
from sandbox.errors import ToolError
from sandbox.models.responses import answer_of, message_of

_SENT = "as sent to sandbox"  # no parameter can have this name
_DEFERRED = ToolError(DEFERRED, "It was left to another system.")
# The model's call that is on its way to a tool, and the names of the tools that it has reached.
_under_way: ContextVar[tuple[Any, list[str]] | None] = ContextVar("pydantic_call", default=None)


def adapt(
    build: Callable[[list[Tool[Any]]], AbstractAgent[Any, Any]],
    *,
    prices: Prices | None = None,
    **options: Any,
) -> Agent:
    """`build` makes the agent from a trial's tools. The options go to its `run`."""
    options.setdefault("usage_limits", UsageLimits(request_limit=None))  # the case has a limit

    def start(observer: Observer) -> Turn:
        agent = build([_tool(observer, spec) for spec in observer.relay.specs])
        given = dict(options)

        async def turn(text: str) -> Any:
            result = await agent.run(text, **given)
            given["message_history"] = result.all_messages()
            return result.output

        return turn

    return adapted(start, UnexpectedModelBehavior, prices)


def _tool(observer: Observer, spec: dict[str, Any]) -> Tool[Any]:
    async def invoke(**arguments: Any) -> str:
        sent = arguments.get(_SENT, arguments)
        text, is_error = await wrap_future(observer.call_world(spec["name"], sent))
        if is_error:
            raise ToolFailed(text)
        return text

    observer.world_functions.append(invoke)
    name, description, schema = spec["name"], spec["description"], spec["parameters"]
    return Tool.from_schema(
        invoke, name, description, schema, sequential=True, strict=False, metadata={_SENT: True}
    )


@dataclass
class _Listener(AbstractCapability[Any]):
    """Reports answers, output functions, and the calls that the framework would refuse unseen."""

    observer: Observer
    output_type: Any  # the run's

    async def wrap_run(self, ctx: Any, *, handler: Any) -> Any:
        with self.observer.running(id(ctx.agent)):
            return await handler()

    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        self.observer.model_asked(list(_sent(request_context.messages)))
        return request_context

    async def after_model_request(
        self, ctx: Any, *, request_context: Any, response: ModelResponse
    ) -> ModelResponse:
        self.observer.model_answered(answer_of(response), message_of(response))
        results = {call.tool_call_id: done.content for call, done in response.native_tool_calls}
        for part in response.parts:
            if isinstance(part, NativeToolCallPart) and not part.tool_kind:
                result = results.get(part.tool_call_id)
                error = result.get("error") if isinstance(result, dict) else None
                error = str(error) if error else None
                self.observer.instant_call(part.tool_name, part.args, result, error)
        asked = request_context.model_request_parameters
        known = {tool.name for tool in (*asked.function_tools, *asked.output_tools)}
        known |= self.observer.world_tools  # one that was withheld must not run
        external = {t.name for t in asked.function_tools if t.kind == "external" and _is_own(t)}
        for call in response.tool_calls:
            if call.tool_name in external:
                self.observer.instant_call(call.tool_name, call.args, error=_DEFERRED)
            elif call.tool_name not in known:
                await wrap_future(self.observer.call_world(call.tool_name, call.args))
        return response

    async def on_model_request_error(
        self, ctx: Any, *, request_context: Any, error: Exception
    ) -> ModelResponse:
        last = error.exceptions[-1] if isinstance(error, FallbackExceptionGroup) else error
        if isinstance(last, ModelAPIError):
            self.observer.model_failed(last)
        raise error

    async def before_tool_validate(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        is_broken = INVALID_JSON_KEY in call.args_as_dict()
        return {_SENT: args} if is_broken and _SENT in (tool_def.metadata or ()) else args

    async def on_tool_validate_error(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, error: Exception
    ) -> Any:
        if _is_own(tool_def):
            self.observer.instant_call(call.tool_name, call.args, error=str(error))
        raise error

    async def wrap_output_process(
        self, ctx: Any, *, output_context: Any, output: Any, handler: Any
    ) -> Any:
        """An output function is a tool, but no budget counts it, since it gives the reply."""
        call, name = output_context.tool_call, output_context.function_name
        if not (output_context.has_function and (call or output_context.object_def)):
            return await handler(output)
        if call and not call.tool_name.startswith("final_result"):  # the user named it
            name = call.tool_name
        elif not (call or name):
            name = _chosen(self.output_type, output_context.object_def, ctx.messages[-1])
            if not name:
                return await handler(output)
        arguments = call.args if call else output
        own = self.observer.own_call_began(name or "output", arguments, counted=False)
        return await _run(own, partial(handler, output))


def _chosen(output_type: Any, union: Any, answer: Any) -> str | None:
    """The function that an answer in text chose from a union, or None if it chose a plain type.
    Hooks are not told which, and a function may go by the name of its argument's type."""
    text, kind = getattr(answer, "text", None) or "", "output"
    with suppress(LookupError, TypeError, ValueError):  # then no rule can pass by its name
        kind = from_json(text[text.find("{") : text.rfind("}") + 1])["result"]["kind"]
        members = union.json_schema["properties"]["result"]["anyOf"]
        kinds = [one["properties"]["kind"]["const"] for one in members]
        chosen = dict(zip(kinds, getattr(output_type, "outputs", output_type), strict=True))[kind]
        if isroutine(chosen):
            return chosen.__name__
        if getattr(chosen, "__name__", None) == kind:
            return None
    return kind


@dataclass
class _Calls(AbstractCapability[Any]):
    """Follows each call through the agent's hooks and wrapper toolsets. One of those that raises
    has held it back, but one that answers may have done the tool's work."""

    observer: Observer

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    async def wrap_tool_execute(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        toolsets = [ctx.tool_manager.tools[call.tool_name].toolset]  # a wrapper may add tools
        ctx.tool_manager.toolset.apply(toolsets.append)
        for one in toolsets:
            if not isinstance(one, PrefixedToolset | RenamedToolset):
                kind: Any = FunctionToolset if isinstance(one, FunctionToolset) else type(one)
                _watch(kind)
        scope, reached = self.observer.scope, list[str]()
        token = _under_way.set((call, reached))
        try:
            result = await handler(args)
        except CallDeferred as error:
            if not reached and _is_own(tool_def) and _ending(error) is _DEFERRED:
                self.observer.instant_call(call.tool_name, call.args, error=_DEFERRED)
            raise
        finally:
            _under_way.reset(token)
            scope.matched.update(reached)
        if not (reached or tool_def.tool_kind):
            scope.answered.append((call.tool_name, call.args))
        return result


@cache
def _watch(kind: Any) -> None:
    """Only the toolset that has a tool knows if it ran, and how it ended. Its class is patched,
    since putting another toolset in its place would copy the agent's wrappers."""
    original = kind.call_tool

    @wraps(original)
    async def call_tool(self: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        run = partial(original, self, name, tool_args, ctx, tool)
        observer, under_way = current_observer(), _under_way.get()
        passes_on = isinstance(self, WrapperToolset) and tool.toolset is not self
        if passes_on or not (observer and under_way) or tool.tool_def.tool_kind:
            return await run()
        call, reached = under_way
        reached.append(call.tool_name)
        token = _under_way.set(None)  # any further toolset is a part of this tool
        try:
            schema = getattr(getattr(tool, "call_func", None), "__self__", None)
            function = getattr(schema, "function", None)
            if function in observer.world_functions and not _is_own(tool.tool_def):
                return await run()
            own = observer.own_call_began(call.tool_name, call.args, id=call.tool_call_id)
            return await _run(own, run, function)
        finally:
            _under_way.reset(token)

    kind.call_tool = call_tool


async def _run(own: Scope, run: Callable[[], Awaitable[Any]], function: Any = None) -> Any:
    enter(own)
    try:
        await wrap_future(own.recorded)
        result = await run()
    except BaseException as error:  # a wrapper's own timeout cancels it
        own.observer.own_call_ended(own, error=_ending(error))
        if function and (work := current_work()):
            work.add_abandoned(function)  # a timeout cannot stop its thread
        raise
    own.observer.own_call_ended(own, result)
    return result


def _ending(error: BaseException) -> str | ToolError:
    if isinstance(error, CallDeferred) and error.kind != "question":
        return _DEFERRED
    if isinstance(error, ApprovalRequired | CallDeferred):
        return ToolError(ASKED_APPROVAL, "The tool stopped to ask.")
    return str(error) if isinstance(error, Exception) else "It did not return."


def _is_own(tool: Any) -> bool:
    """Only the framework's plumbing, such as its tool search, has a kind."""
    return not (_SENT in (tool.metadata or ()) or tool.tool_kind)


def _sent(history: list[Any]) -> Iterator[Message]:
    """The prompt, and the last request."""
    parts = (part for one in history for part in one.parts)
    yield from (message("system", p.content) for p in parts if p.part_kind == "system-prompt")
    yield message("system", getattr(history[-1], "instructions", None) or "")
    for part in history[-1].parts:
        if part.part_kind in ("user-prompt", "tool-return", "retry-prompt"):
            id = part.tool_call_id if getattr(part, "tool_name", None) else None
            yield message("tool" if id else "user", part.content, tool_call_id=id)


def _listen_to_every_run() -> None:
    """A sub-agent inherits no capability, so each run within a trial is given ours here."""
    original: Any = pydantic_ai.Agent.iter

    @wraps(original)
    def watched(agent: Any, /, *arguments: Any, **options: Any) -> Any:
        if observer := current_observer():
            listener = _Listener(observer, options.get("output_type") or agent.output_type)
            own = options.get("capabilities") or ()
            options["capabilities"] = [_Calls(observer), *own, listener]
        return original(agent, *arguments, **options)

    pydantic_ai.Agent.iter = watched  # type: ignore[method-assign, assignment]


_listen_to_every_run()
