"""LangChain, and any LangGraph graph whose state has `messages`."""

from asyncio import wrap_future
from collections.abc import Callable, Iterator
from contextvars import ContextVar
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
from langsmith import tracing_context
from pydantic_core import from_json

from sandbox.agents.frameworks.common import Prices, Turn, adapted
from sandbox.agents.frameworks.observer import Observer, Scope, enter, on_watch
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
        config = merge_configs(own, {"callbacks": [_listener.get()], "configurable": thread})
        history: list[Any] = []

        async def turn(message: str) -> Any:
            new: list[Any] = [HumanMessage(message)]
            for _ in range(_MOST_RESTARTS):
                with tracing_context(enabled=False):
                    state = await graph.ainvoke({"messages": history + new}, config, **options)
                if not getattr(graph, "checkpointer", None):
                    history[:] = state["messages"]
                last = state["messages"][-1]
                if state.get("__interrupt__") or getattr(graph, "interrupt_before_nodes", None):
                    held = _held_back(graph, last)
                    observer.scope.asked = [c for c in observer.scope.asked if c not in held]
                if not (broken := getattr(last, "invalid_tool_calls", None)):
                    break
                # The graph takes broken JSON for a last word, so it starts again with the errors.
                new = [ToolMessage(_BROKEN, tool_call_id=c["id"], status="error") for c in broken]
            else:
                raise endings.GARBLED.saying(f"{_MOST_RESTARTS} times in a row").as_error()
            said = str(last.text) or _refusal(last) if isinstance(last, AIMessage) else ""
            return state.get("structured_response") or said

        return turn

    return adapted(start, ModelRefusalError, prices)


def _held_back(graph: Runnable[Any, Any], last: BaseMessage) -> list[tuple[str, Any]]:
    """The calls that await approval in a paused graph. Only those that a ToolNode would make are
    known not to have run, since a hand-written node may act before it asks."""
    nodes = (node.data for node in graph.get_graph().nodes.values())
    names = {name for node in nodes if isinstance(node, ToolNode) for name in node.tools_by_name}
    return [(c["name"], c["args"]) for c in getattr(last, "tool_calls", ()) if c["name"] in names]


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

    return Relayed(
        name=spec["name"],
        description=spec["description"],
        args_schema=spec["parameters"],
        handle_tool_error=True,
        tags=[_WORLD_TOOL],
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
        # Runs whose calls are made through the framework or not at all. A hand-written node may
        # call a plain function instead.
        self._watched: set[UUID] = set()

    def on_chain_start(self, serialized: Any, inputs: Any, *, run_id: UUID, **more: Any) -> None:
        made_by = (more.get("metadata") or {}).get("ls_integration")
        if made_by == "langchain_create_agent" and more.get("name") == "model":
            self._watched.add(run_id)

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
        for call in message.tool_calls:
            if call["name"] not in offered | ours:
                self._observer.call_world(call["name"], call["args"])
            elif run_id not in self._watched:
                self._observer.scope.asked.append((call["name"], call["args"]))
        for broken in message.invalid_tool_calls:
            if broken["name"] not in offered - ours:
                self._observer.call_world(broken["name"] or "", _refusable(broken["args"] or ""))
            else:
                self._observer.instant_call(broken["name"] or "", broken["args"], error=_NOT_JSON)

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any
    ) -> None:
        # Another framework's tool may be only this one in its own shape, and is on record.
        is_seen = not more.get("parent_run_id") and self._observer.scope.tool == serialized["name"]
        if not (is_seen or _WORLD_TOOL in (more.get("tags") or ())):
            arguments = input_str if more.get("inputs") is None else more["inputs"]
            own = self._observer.own_call_began(serialized["name"], arguments)
            self._own_calls[run_id] = own
            enter(own)
            own.recorded.result()

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if call := self._own_calls.pop(run_id, None):
            result = output.content if isinstance(output, ToolMessage) else output
            failed = isinstance(output, ToolMessage) and output.status == "error"
            self._observer.own_call_ended(call, *((None, str(result)) if failed else (result,)))

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if call := self._own_calls.pop(run_id, None):
            asked = isinstance(error, GraphInterrupt) and ToolError(ASKED_APPROVAL, str(error))
            self._observer.own_call_ended(call, error=asked or str(error))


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
