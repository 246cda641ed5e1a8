"""LangChain, and any LangGraph graph whose state has `messages`."""

from asyncio import wrap_future
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import wraps
from itertools import takewhile
from typing import Any
from uuid import UUID, uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.runnables import Runnable
from langchain_core.runnables.config import merge_configs
from langchain_core.tools import BaseTool, ToolException
from langchain_core.tracers.context import register_configure_hook
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command
from langsmith import tracing_context
from pydantic_core import from_json

from sandbox.agents.frameworks.common import Prices, Turn, adapted
from sandbox.agents.frameworks.observer import Observer, Scope, current_observer, enter, on_watch
from sandbox.agents.relay import ToolAnswer, refusal
from sandbox.core.agent import Agent
from sandbox.core.messages import Message, assistant_message
from sandbox.core.messages import message as stored_message
from sandbox.core.records import ASKED_APPROVAL
from sandbox.errors import ToolError
from sandbox.models import endings
from sandbox.models.answers import Answer, Tokens

_NOT_JSON = "The arguments must be one JSON object."
_BROKEN = refusal("invalid_arguments", _NOT_JSON).text
_MOST_RESTARTS = 50
_WORLD_TOOL = "sandbox:world"  # a tag
# The nodes of `create_agent` that answer a call with no tool: a structured output, and a person.
_ANSWERING_NODES = "model", "HumanInTheLoopMiddleware.after_model"
_REASON_KEYS = "finish_reason", "stop_reason", "stopReason", "done_reason"
_ROLES = {"human": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_CACHE_KEYS = (
    "cache_read",
    "cache_creation",
    "ephemeral_5m_input_tokens",
    "ephemeral_1h_input_tokens",
)


def adapt(
    build: Callable[[list[BaseTool]], Runnable[Any, Any]],
    *,
    prices: Prices | None = None,
    **options: Any,
) -> Agent:
    """`build` makes the graph from a trial's tools. The options go to its `ainvoke`."""
    own = options.pop("config", None)

    def start(observer: Observer) -> Turn:
        observer.taken_tools.clear()
        graph = build([_tool(observer, spec) for spec in observer.relay.specs])
        # A checkpointer must not carry one trial's conversation into the next.
        thread = {"thread_id": str(uuid4())}
        listener = _listener.get()
        config = merge_configs(own, {"callbacks": [listener], "configurable": thread})
        history: list[Any] = []

        async def turn(message: str) -> Any:
            new: list[Any] = [HumanMessage(message)]
            for _ in range(_MOST_RESTARTS):
                with tracing_context(enabled=False):
                    state = await graph.ainvoke({"messages": history + new}, config, **options)
                if not getattr(graph, "checkpointer", None):
                    history[:] = state["messages"]
                last = state["messages"][-1]
                paused = state.get("__interrupt__") or await _has_next_step(graph, config)
                held, listener.refused = listener.refused, []
                waiting, listener.paused_at = listener.paused_at, []
                if paused or getattr(graph, "interrupt_before_nodes", None):
                    waiting.append(last)
                calls = (call for one in waiting for call in getattr(one, "tool_calls", ()))
                held += {repr(call): (call["name"], call["args"]) for call in calls}.values()
                _hold_back(graph, held, observer.scope)
                if not (broken := getattr(last, "invalid_tool_calls", None)):
                    break
                # The graph takes broken JSON for a last word, so it starts again with the errors.
                new = [ToolMessage(_BROKEN, tool_call_id=c["id"], status="error") for c in broken]
            else:
                raise endings.GARBLED.saying(f"{_MOST_RESTARTS} times in a row").as_error()
            if waiting and not isinstance(last, AIMessage):
                last = waiting[0]
            said = str(last.text) or _refusal(last) if isinstance(last, AIMessage) else ""
            if isinstance(last, ToolMessage) and not paused:  # as after `return_direct`
                results = takewhile(lambda one: one.type == "tool", state["messages"][::-1])
                said = "\n\n".join(reversed([str(one.text) for one in results]))
            return state.get("structured_response") or said

        return turn

    return adapted(start, ModelRefusalError, prices)


async def _has_next_step(graph: Any, config: Any) -> bool:
    """A breakpoint leaves no sign in the state that is returned."""
    stops = any(getattr(graph, f"interrupt_{when}_nodes", None) for when in ("before", "after"))
    return bool(stops and graph.checkpointer and (await graph.aget_state(config)).next)


def _hold_back(graph: Any, calls: list[tuple[str, Any]], scope: Scope) -> None:
    """Of calls that await approval or got an error, only those that a ToolNode would make are
    known not to have run, since a hand-written node may have acted first."""
    if calls := [call for call in calls if call in scope.asked]:
        whole = graph.get_graph(xray=True) if isinstance(graph, Pregel) else graph.get_graph()
        nodes = (_unwrapped(node.data) for node in whole.nodes.values())
        names = {name for one in nodes if isinstance(one, ToolNode) for name in one.tools_by_name}
        for call in calls:
            if call[0] in names and call in scope.asked:
                scope.asked.remove(call)


def _unwrapped(node: Any) -> Any:
    """Without what `with_fallbacks`, `with_retry` and `with_config` put around it."""
    inner = getattr(node, "runnable", None) or getattr(node, "bound", None)
    return _unwrapped(inner) if inner else node


def _tool(observer: Observer, spec: dict[str, Any]) -> BaseTool:
    def result(answer: ToolAnswer) -> str:
        if answer.is_error:
            raise ToolException(answer.text)
        return answer.text

    class Relayed(BaseTool):
        """StructuredTool would keep an argument named `config` for itself."""

        @property
        def tool_call_schema(self) -> Any:
            observer.taken_tools.add(spec["name"])  # a model is about to be offered it
            return super().tool_call_schema

        def _run(self, /, **arguments: Any) -> str:
            return result(observer.call_world(spec["name"], arguments).result())

        async def _arun(self, /, **arguments: Any) -> str:
            return result(await wrap_future(observer.call_world(spec["name"], arguments)))

    observer.world_functions += Relayed._run, Relayed._arun
    return Relayed(
        name=spec["name"],
        description=spec["description"],
        args_schema=spec["parameters"],
        handle_tool_error=True,
    )


class _Listener(BaseCallbackHandler):
    """Reports answers, own tools' calls, and the calls that the framework would refuse unseen.
    Sub-agents inherit it."""

    raise_error = True
    run_inline = True  # in the task that goes on to run the tool

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._offered: dict[UUID, set[str]] = {}
        self._own_calls: dict[UUID, Scope] = {}
        # By id, the calls that have neither reached a tool nor been answered.
        self._open: dict[tuple[Scope, str | None], tuple[str, Any]] = {}
        self._reached: set[tuple[Scope, str | None]] = set()  # and those that have reached one
        self._last: dict[UUID, BaseMessage] = {}  # in the state of each graph or node
        # The last message of each subgraph that has paused, which the graph's state does not hold.
        self.paused_at: list[AIMessage] = []
        self.refused: list[tuple[str, Any]] = []  # the main graph's that got an error instead
        # Runs whose calls are made through the framework or not at all. A hand-written node may
        # call a plain function instead.
        self._watched: set[UUID] = set()

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **more: Any) -> None:
        made_by = (more.get("metadata") or {}).get("ls_integration")
        if made_by == "langchain_create_agent" and more.get("name") in _ANSWERING_NODES:
            self._watched.add(run_id)
        if given := _messages(inputs):
            self._last[run_id] = given[-1]

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        last = self._last.pop(run_id, None)
        is_a_pause = isinstance(error, GraphInterrupt) and not self._observer.scope.parent
        if is_a_pause and isinstance(last, AIMessage):
            self.paused_at.append(last)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **more: Any) -> None:
        """Whatever gives a call a result in its tool's place may have done the tool's work."""
        scope = self._observer.scope
        self._last.pop(run_id, None)
        is_a_node = any(tag.startswith("graph:step:") for tag in more.get("tags") or ())
        if (added := _messages(outputs)) and is_a_node:
            self._last[more["parent_run_id"]] = added[-1]
        for answer in reversed([one for one in added if isinstance(one, ToolMessage)]):
            call = self._open.pop((scope, answer.tool_call_id), None)
            if not call or run_id in self._watched:
                continue
            if answer.status != "error":
                scope.answered.append(call)
                if call in scope.asked:
                    scope.asked.remove(call)
            elif not scope.parent:
                self.refused.append(call)

    def on_chat_model_start(
        self, serialized: Any, messages: Any, *, run_id: UUID, **more: Any
    ) -> None:
        self._offered[run_id] = set(_names(more["invocation_params"].get("tools")))
        is_structured = "ls_structured_output_format" in (more.get("options") or {})
        if is_structured or more.get("parent_run_id") in self._watched:
            self._watched.add(run_id)
        # The path of nodes to this one, each as NAME:ID. A subgraph is an agent of its own.
        nodes = (more.get("metadata") or {}).get("langgraph_checkpoint_ns", "").split("|")
        self._observer.enter_agent(tuple(node.partition(":")[0] for node in nodes[:-1]))
        self._observer.model_asked(list(map(_sent, messages[0])))

    def on_llm_error(self, error: BaseException, **_: Any) -> None:
        # If an answer did come, the error is in what the model wrote, such as a wrong structure.
        if isinstance(error, Exception) and not self._observer.scope.unreported:
            self._observer.model_failed(error)

    def on_llm_end(self, response: Any, *, run_id: UUID, **_: Any) -> None:
        offered, ours = self._offered.pop(run_id, set()), self._observer.world_tools
        message = getattr(response.generations[0][0], "message", None)
        if not isinstance(message, AIMessage):
            return
        self._observer.model_answered(_answer(message), _said(message))
        blocks: list[Any] = message.content_blocks
        results = {block.get("tool_call_id"): block for block in blocks}
        for block in blocks:
            if block["type"] == "server_tool_call":
                done = results.get(block["id"], {})
                error = "It failed." if done.get("status") == "error" else None
                self._observer.instant_call(block["name"], block["args"], done.get("output"), error)
        scope = self._observer.scope
        for call in message.tool_calls:
            if call["name"] not in offered | ours:
                self._observer.call_world(call["name"], call["args"])
                continue
            self._open[scope, call["id"]] = call["name"], call["args"]
            if run_id not in self._watched:
                scope.asked.append((call["name"], call["args"]))
        for broken in message.invalid_tool_calls:
            scope.matched[broken["name"] or ""] += 1
            if broken["name"] not in offered - ours:
                self._observer.call_world(broken["name"] or "", _refusable(broken["args"] or ""))
            else:
                self._observer.instant_call(broken["name"] or "", broken["args"], error=_NOT_JSON)

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any
    ) -> None:
        scope, name, id = self._observer.scope, serialized["name"], more.get("tool_call_id")
        if call := self._open.pop((scope, id), None):
            self._reached.add((scope, id))
            if call in scope.asked:
                scope.asked.remove(call)
        scope.matched[name] += (scope, id) in self._reached  # a retry stands for no other call
        if _WORLD_TOOL in (more.get("tags") or ()):
            scope.made[name] += name not in self._observer.world_tools  # it was renamed
        # Another framework's tool may be only this one in its own shape, and is on record.
        elif more.get("parent_run_id") or scope.tool != name:
            arguments = input_str if more.get("inputs") is None else more["inputs"]
            own = self._observer.own_call_began(name, arguments, id=id)
            self._own_calls[run_id] = own
            enter(own)
            own.recorded.result()

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if call := self._own_calls.pop(run_id, None):
            for answer in (one for one in _messages(output) if isinstance(one, ToolMessage)):
                is_its_own = answer is output or answer.tool_call_id == call.id
                if is_its_own and answer.status == "error":
                    call.failure = str(answer.content)
            result = output.content if isinstance(output, ToolMessage) else output
            self._observer.own_call_ended(call, result)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if call := self._own_calls.pop(run_id, None):
            asked = isinstance(error, GraphInterrupt) and ToolError(ASKED_APPROVAL, str(error))
            self._observer.own_call_ended(call, error=asked or str(error))


def _messages(output: Any) -> list[BaseMessage]:
    """Those in what a tool, a node or a graph is given or returns."""
    if isinstance(output, Command):
        return _messages(output.update)
    if isinstance(output, dict):
        output = [one for one in output.values() if isinstance(one, list | BaseMessage)]
    if isinstance(output, list | tuple):
        return [found for one in output for found in _messages(one)]
    return [output] if isinstance(output, BaseMessage) else []


@dataclass
class _Handler:
    """In place of a tool's error handler, since a tool that is given only a call's arguments
    returns the handler's text as it would a result."""

    own: Any

    def __call__(self, error: Exception) -> Any:
        if observer := current_observer():
            observer.scope.failure = ""
        if self.own is not True:
            return self.own(error) if callable(self.own) else self.own
        if isinstance(error, ToolException):  # what LangChain would say
            return error.args[0] if error.args else "Tool execution error"
        return "Tool input validation error"


def _listen_to_every_tool() -> None:
    """Callbacks are not given the tool, so it is looked at here as it starts."""
    base: Any = BaseTool

    def watched(start: Any) -> Any:
        @wraps(start)
        def run(tool: Any, /, *arguments: Any, **options: Any) -> Any:
            if not (observer := current_observer()):
                return start(tool, *arguments, **options)
            functions = (getattr(one, "__func__", None) for one in (tool._run, tool._arun))
            if all(one in observer.world_functions for one in functions):
                options["tags"] = [*(options.get("tags") or ()), _WORLD_TOOL]
            else:
                for name in "handle_tool_error", "handle_validation_error":
                    if (own := getattr(tool, name)) and not isinstance(own, _Handler):
                        setattr(tool, name, _Handler(own))
            return start(tool, *arguments, **options)

        return run

    base.run, base.arun = watched(base.run), watched(base.arun)


_listen_to_every_tool()
# LangChain gives this to every run, so a sub-agent of another framework's agent is watched too.
_listener: ContextVar[Any] = ContextVar("langchain_listener", default=None)
register_configure_hook(_listener, inheritable=True)
on_watch.append(lambda observer: _listener.set(_Listener(observer)))


def _answer(message: AIMessage) -> Answer:
    about = message.response_metadata
    text = endings.without_reasoning(str(message.text))
    has_calls = bool(message.tool_calls or message.invalid_tool_calls)
    reason = next(filter(None, map(about.get, _REASON_KEYS)), None)
    return Answer(
        endings.of_reason(reason, empty=not (text.strip() or has_calls)),
        text,
        has_calls=has_calls,
        model=about.get("model_name", ""),
        tokens=_tokens(message.usage_metadata) if message.usage_metadata else None,
    )


def _sent(one: BaseMessage) -> Message:
    role = getattr(one, "role", None) or _ROLES.get(one.type, one.type)
    return stored_message(role, str(one.text), tool_call_id=getattr(one, "tool_call_id", None))


def _said(message: AIMessage) -> Message:
    blocks: list[Any] = message.content_blocks
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    return assistant_message(
        str(message.text) or _refusal(message),
        [(call["id"], call["name"], call["args"]) for call in calls],
        reasoning="\n\n".join(filter(None, (block.get("reasoning") for block in blocks))),
    )


def _tokens(usage: Any) -> Tokens:
    cache = usage.get("input_token_details") or {}
    read, write, for_minutes, for_an_hour = (cache.get(name) or 0 for name in _CACHE_KEYS)
    write = write or for_minutes + for_an_hour
    return Tokens(usage["input_tokens"], usage["output_tokens"], read, write, for_an_hour)


def _refusal(message: AIMessage) -> str:
    blocks: list[Any] = message.content_blocks
    return "".join(block.get("refusal") or "" for block in blocks)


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
