"""A model provider on loopback that speaks the OpenAI, Anthropic and Gemini wire formats.

    with FakeProvider([calls(("get_order", {"order_id": "O-1"})), "Done."]) as provider:
        ...  # point a client at provider.url + "/v1", or use provider.spec()

A script is a function of the `Request`, or a list with one item for each turn of a conversation
(the last repeats). An item is text, `calls(...)`, a `Say` or a `Raw`. As the real services do, it
answers 400 to a conversation whose calls and results do not pair up.
"""

import json
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from uuid import uuid4

INPUT_TOKENS, OUTPUT_TOKENS = 1000, 100


@dataclass
class Say:
    text: str = ""
    calls: tuple = ()  # (name, arguments, id); arguments that are text are sent as they stand
    model: str | None = None  # the version that answers; by default the name that was asked for


@dataclass
class Raw:
    """Any HTTP response, such as `Raw(429, headers={"retry-after": "0"})`."""

    status: int
    body: object = field(default_factory=lambda: {"error": {"message": "Try again later."}})
    headers: dict = field(default_factory=dict)


def calls(*made, text=""):
    """Each is (name, arguments) or (name, arguments, id)."""
    return Say(text, tuple((*call, f"call_{uuid4().hex[:8]}")[:3] for call in made))


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    model: str = ""
    system: str = ""
    tools: dict = field(default_factory=dict)  # name: JSON Schema
    # ("user", text), ("assistant", text), ("call", id, name) and ("result", id, text), in order
    events: list = field(default_factory=list)

    def of(self, kind):
        return [event[-1] for event in self.events if event[0] == kind]

    @property
    def turn(self):
        """How often the model has spoken in this conversation."""
        own = [event[0] in ("assistant", "call") for event in self.events]
        return sum(before and not now for before, now in pairwise(own))

    def problem(self):
        ids = [[event[1] for event in self.events if event[0] == k] for k in ("call", "result")]
        if len(set(ids[0])) < len(ids[0]):
            return "Tool call ids must be unique."
        if sorted(ids[0]) != sorted(ids[1]):
            return "Each tool call must be followed by its result."
        return None if self.events else "At least one message is required."


def _text(content):
    return "".join(p.get("text", "") for p in content) if isinstance(content, list) else content


def _json(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class Chat:
    """POST /v1/chat/completions, which Ollama and llama.cpp also serve."""

    def read(self, request, body):
        tools = (tool["function"] for tool in body.get("tools", ()))
        request.tools = {tool["name"]: tool["parameters"] for tool in tools}
        for message in body["messages"]:
            role, text = message["role"], _text(message.get("content"))
            if role in ("system", "developer"):
                request.system += text
            elif role == "tool":
                request.events.append(("result", message["tool_call_id"], text))
            elif text or not message["tool_calls"]:
                request.events.append((role, text))
            for call in message.get("tool_calls") or ():
                json.loads(call["function"]["arguments"])
                request.events.append(("call", call["id"], call["function"]["name"]))

    def write(self, say, model):
        message = {"role": "assistant", "content": say.text or None}
        if say.calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": _json(sent)}}
                for name, sent, id in say.calls
            ]
        reason = "tool_calls" if say.calls else "stop"
        usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS}
        return {
            "id": "chatcmpl-1",
            "object": "chat.completion",
            "created": 1767225600,
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": usage | {"total_tokens": sum(usage.values())},
        }


class Responses:
    """POST /v1/responses."""

    def read(self, request, body):
        request.system = body.get("instructions", "")
        request.tools = {tool["name"]: tool["parameters"] for tool in body.get("tools", ())}
        for item in body["input"]:
            if item.get("type") == "function_call":
                request.events.append(("call", item["call_id"], item["name"]))
            elif item.get("type") == "function_call_output":
                request.events.append(("result", item["call_id"], item["output"]))
            elif item["role"] in ("system", "developer"):
                request.system += _text(item["content"])
            else:
                request.events.append((item["role"], _text(item["content"])))

    def write(self, say, model):
        text = {"type": "output_text", "text": say.text, "annotations": []}
        message = {"type": "message", "id": "msg_1", "role": "assistant", "content": [text]}
        output = [message | {"status": "completed"}] * bool(say.text) + [
            {"type": "function_call", "call_id": id, "name": name, "arguments": _json(sent)}
            for name, sent, id in say.calls
        ]
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
        return {
            "id": f"resp_{uuid4().hex}",
            "object": "response",
            "created_at": 1767225600,
            "status": "completed",
            "model": model,
            "output": output,
            "usage": usage | {"total_tokens": sum(usage.values())},
        }


class Anthropic:
    """POST /v1/messages."""

    def read(self, request, body):
        assert body["max_tokens"] and request.headers["anthropic-version"]
        request.system = _text(body.get("system", ""))
        request.tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", ())}
        for message in body["messages"]:
            assert message["content"], "messages must have non-empty content"
            for block in message["content"]:
                if block["type"] == "tool_use":
                    request.events.append(("call", block["id"], block["name"]))
                elif block["type"] == "tool_result":
                    request.events.append(("result", block["tool_use_id"], _text(block["content"])))
                else:
                    assert block["text"].strip(), "text blocks must be non-empty"
                    request.events.append((message["role"], block["text"]))

    def write(self, say, model):
        content = [{"type": "text", "text": say.text}] * bool(say.text) + [
            {"type": "tool_use", "id": id, "name": name, "input": sent}
            for name, sent, id in say.calls
        ]
        return {
            "id": "msg_1",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": content,
            "stop_reason": "tool_use" if say.calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }

    def stream(self, message):
        yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
        for index, block in enumerate(message["content"]):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty = {"input": {}}
                delta = {"type": "input_json_delta", "partial_json": _json(block["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": OUTPUT_TOKENS}}
        yield {"type": "message_stop"}


class Gemini:
    """POST /v1beta/models/NAME:generateContent."""

    def read(self, request, body):
        request.model = request.path.partition("/models/")[2].partition(":")[0]
        request.system = _text(body.get("systemInstruction", {}).get("parts", []))
        for tool in (
            one for group in body.get("tools", ()) for one in group["functionDeclarations"]
        ):
            schema = tool.get("parametersJsonSchema") or tool["parameters_json_schema"]
            request.tools[tool["name"]] = schema
        for content in body["contents"]:
            assert content["parts"], "contents.parts must not be empty"
            for part in content["parts"]:
                if call := part.get("functionCall"):
                    request.events.append(("call", call["id"], call["name"]))
                elif result := part.get("functionResponse"):
                    request.events.append(("result", result["id"], _json(result["response"])))
                else:
                    role = {"model": "assistant", "user": "user"}[content["role"]]
                    request.events.append((role, part["text"]))

    def write(self, say, model):
        parts = [{"text": say.text}] * bool(say.text) + [
            {"functionCall": {"id": id, "name": name, "args": sent}} for name, sent, id in say.calls
        ]
        usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
            "usageMetadata": usage | {"totalTokenCount": sum(usage.values())},
            "modelVersion": model,
            "responseId": "1",
        }


FORMATS = {
    "/v1/chat/completions": Chat(),
    "/v1/responses": Responses(),
    "/v1/messages": Anthropic(),
    ":generateContent": Gemini(),
}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        raw = self.server.answer(Request(self.path, headers, body, body.get("model", "")))
        data = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
        with suppress(ConnectionError):  # the client gave up
            self.send_response(raw.status)
            sent = {"content-type": "application/json", "content-length": len(data)} | raw.headers
            for name, value in sent.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *_):
        pass


class FakeProvider(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, script=("Done.",)):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}"

    def spec(self, name="fake", provider="openai"):
        """The model as a suite names it. Put `model:` before it for --agent."""
        return f"{provider}:{name}@{self.url}" + "/v1" * (provider not in ("anthropic", "google"))

    def answer(self, request):
        path = request.path.partition("?")[0]
        wire = next((wire for end, wire in FORMATS.items() if path.endswith(end)), None)
        self.requests.append(request)
        if wire is None:
            return Raw(404, {"error": {"message": "Not found."}})
        try:
            wire.read(request, request.body)
            assert not (problem := request.problem()), problem
        except (AssertionError, KeyError, ValueError) as error:
            return Raw(400, {"error": {"type": "invalid_request_error", "message": repr(error)}})
        script = self.script
        item = script(request) if callable(script) else script[min(request.turn, len(script) - 1)]
        if isinstance(item, Raw):
            return item
        say = Say(item) if isinstance(item, str) else item
        body = wire.write(say, say.model or request.model)
        if request.body.get("stream"):
            events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in wire.stream(body))
            return Raw(200, "".join(events).encode(), {"content-type": "text/event-stream"})
        return Raw(200, body)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
