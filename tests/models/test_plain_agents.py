"""A plain function that lets a provider SDK's error escape gets the verdict that adapters give."""

import socket
from dataclasses import replace

import anthropic
import openai
import pytest
import shop
from fake_provider import FakeProvider, Raw
from pydantic_ai.exceptions import ModelHTTPError, UsageLimitExceeded

from sandbox import Context, ToolError, run

HELLO = [{"role": "user", "content": [{"type": "text", "text": "Hello"}]}]


def ask_openai(url):
    with openai.OpenAI(base_url=f"{url}/v1", api_key="x", max_retries=0) as client:
        client.chat.completions.create(model="m", messages=HELLO)


def ask_anthropic(url):
    with anthropic.Anthropic(base_url=url, api_key="x", max_retries=0) as client:
        client.messages.create(model="m", messages=HELLO, max_tokens=9)


@pytest.mark.parametrize("ask", [ask_openai, ask_anthropic])
def test_each_error_is_read_by_the_table(ask):
    def agent(task, tools):
        tools.get_order("O-1")
        ask(f"http://127.0.0.1:{port}")

    for status, said, verdict in [
        (429, "slow down", "errored"),
        (503, "overloaded", "errored"),
        (400, "prompt is too long", "failed"),
    ]:
        with FakeProvider([Raw(status, {"error": {"message": said}})]) as server:
            port = server.server_port
            trial = run(shop.world, shop.case(), agent)
        assert trial.verdict == verdict and said in trial.findings[0].message
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        assert run(shop.world, shop.case(), agent).verdict == "errored"


def caused(error, cause):
    error.__cause__ = cause
    return error


class APIError(Exception):
    status_code = 503


DOWN = ModelHTTPError(503, "m")


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (DOWN, "errored"),
        (caused(RuntimeError("gave up"), DOWN), "errored"),
        (ExceptionGroup("tasks", [DOWN, ModelHTTPError(429, "m")]), "errored"),
        (ExceptionGroup("tasks", [DOWN, KeyError()]), "failed"),
        (UsageLimitExceeded("too many requests"), "failed"),
        (APIError(), "failed"),
        (ConnectionError(), "failed"),
    ],
)
def test_only_a_providers_error_is_an_outage(error, verdict):
    def agent(task, tools):
        raise error

    assert run(shop.world, shop.case(), agent).verdict == verdict


def test_a_refusal_by_the_worlds_tool_is_no_outage_whatever_caused_it():
    def summarise(ctx: Context):
        raise ToolError("unavailable", "Try again.") from DOWN

    world = replace(shop.world, tools=[summarise])
    assert run(world, shop.case(), lambda task, tools: tools.summarise()).verdict == "failed"
