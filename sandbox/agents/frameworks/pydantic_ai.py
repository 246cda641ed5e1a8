"""Pydantic AI."""

from asyncio import wrap_future
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, field
from functools import partial, wraps
from traceback import walk_tb
from typing import Any

import pydantic_ai
from pydantic_ai import ModelResponse, NativeToolCallPart, Tool, UsageLimits
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import (
    ApprovalRequired,
    CallDeferred,
    FallbackExceptionGroup,
    ModelAPIError,
    ToolFailed,
    UnexpectedModelBehavior,
)
from pydantic_ai.messages import INVALID_JSON_KEY
from pydantic_ai.toolsets import ApprovalRequiredToolset

from sandbox.agents.frameworks.common import Prices, Turn, adapted
from sandbox.agents.frameworks.observer import Observer, Scope, current_observer, enter
from sandbox.core.agent import Agent
from sandbox.core.messages import Message, message
from sandbox.core.records import ASKED_APPROVAL, DEFERRED, HELD_BACK
from sandbox.errors import ToolError
from sandbox.models.responses import answer_of, message_of

_SENT = "as sent to sandbox"  # no parameter can have this name
_DEFERRED = ToolError(DEFERRED, "It was left to another system.")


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

    name, description, schema = spec["name"], spec["description"], spec["parameters"]
    return Tool.from_schema(
        invoke, name, description, schema, sequential=True, strict=False, metadata={_SENT: True}
    )


@dataclass
class _Listener(AbstractCapability[Any]):
    """Reports answers, own tools' calls, and the calls that the framework would refuse unseen."""

    observer: Observer
    started: dict[int, Scope] = field(default_factory=dict)  # own tools' calls, by identity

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

    async def wrap_tool_execute(
        self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any
    ) -> Any:
        return await self._run(call, partial(handler, args))

    async def before_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        """The agent's own hooks come first, and have let the call through."""
        if _is_own(tool_def):
            await self._begin(call, self.observer.own_call_began(call.tool_name, call.args))
        return args

    async def wrap_output_process(
        self, ctx: Any, *, output_context: Any, output: Any, handler: Any
    ) -> Any:
        """An output function is a tool, but no budget counts it, since it gives the reply."""
        call, name = output_context.tool_call, output_context.function_name or "output"
        if not (output_context.has_function and (call or output_context.object_def)):
            return await handler(output)
        if call and not call.tool_name.startswith("final_result"):  # the user named it
            name = call.tool_name
        own = self.observer.own_call_began(name, call.args if call else output, counted=False)
        await self._begin(output_context, own)
        return await self._run(output_context, partial(handler, output))

    async def _begin(self, call: object, own: Scope) -> None:
        self.started[id(call)] = own
        enter(own)
        await wrap_future(own.recorded)

    async def _run(self, call: object, run: Callable[[], Awaitable[Any]]) -> Any:
        try:
            result = await run()
        except Exception as error:
            if own := self.started.pop(id(call), None):
                self.observer.own_call_ended(own, error=_ending(error))
            raise
        if own := self.started.pop(id(call), None):
            self.observer.own_call_ended(own, result)
        return result


def _ending(error: Exception) -> str | ToolError:
    """A toolset's approval step raises what a tool may, so only the place tells them apart."""
    *_, (frame, _) = walk_tb(error.__traceback__)
    is_toolsets = frame.f_code is ApprovalRequiredToolset.call_tool.__code__
    if is_toolsets and isinstance(error, ApprovalRequired):
        return ToolError(HELD_BACK, "It was held back before the tool started.")
    if isinstance(error, CallDeferred) and error.kind != "question":
        return _DEFERRED
    if isinstance(error, ApprovalRequired | CallDeferred):
        return ToolError(ASKED_APPROVAL, "The tool stopped to ask.")
    return str(error)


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
    def watched(*arguments: Any, **options: Any) -> Any:
        if observer := current_observer():
            options["capabilities"] = [*(options.get("capabilities") or ()), _Listener(observer)]
        return original(*arguments, **options)

    pydantic_ai.Agent.iter = watched  # type: ignore[method-assign]


_listen_to_every_run()
