"""The loopback provider is only as good as its likeness to the real ones."""

import pytest
from anthropic.types import ErrorResponse, Message
from fake_provider import UNPAIRED, Anthropic, Chat, Gemini, Raw, Request, Responses, calls
from google.genai.types import GenerateContentResponse
from openai.types import ErrorObject
from openai.types.chat import ChatCompletion
from openai.types.responses import Response


@pytest.mark.parametrize(
    ("wire", "official"),
    [
        (Chat, ChatCompletion),
        (Responses, Response),
        (Anthropic, Message),
        (Gemini, GenerateContentResponse),
    ],
)
def test_its_answers_have_the_types_of_the_providers_sdk(wire, official):
    answer = official.model_validate(wire().write(calls(("look", {}), text="Hello."), "m"))
    assert all(part in answer.model_dump_json() for part in ("Hello.", "look"))


@pytest.mark.parametrize("status", [400, 401, 429, 500, 529])
def test_so_do_its_errors(status):
    theirs = ErrorResponse.model_validate(Anthropic().error(Raw(status), "No.").body).error
    others = ErrorObject.model_validate(Chat().error(Raw(status), "No.").body["error"])
    assert theirs.message == others.message == "No."


@pytest.mark.parametrize(
    ("events", "problem"),
    [
        ("call:1 call:2 result:2 result:1 user:", None),
        ("call:1", UNPAIRED),
        ("result:1 call:1", UNPAIRED),
        ("call:1 user: result:1", UNPAIRED),
        ("call:1 call:2 result:1 call:3 result:2 result:3", UNPAIRED),
    ],
)
def test_results_must_come_right_after_their_calls(events, problem):
    request = Request("", {}, {}, events=[tuple(event.split(":")) for event in events.split()])
    assert request.problem() == problem
