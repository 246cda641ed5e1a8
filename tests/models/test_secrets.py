import json
from base64 import b64encode
from functools import cache

import pytest

from sandbox.core import secrets
from sandbox.core.secrets import concealed, redact
from sandbox.core.values import show


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(secrets, "_masks", {})
    monkeypatch.setattr(secrets, "_read_environment", cache(secrets._read_environment.__wrapped__))


SURE = [
    "http://me:{}@127.0.0.1/task",
    "http://{}@127.0.0.1/task",
    "http://127.0.0.1/task?mode=a&api_key={}&b=2",
    "http://127.0.0.1/task?code={}",
    "cmd:bot --api-key {} --fast",
    "cmd:bot --password='{}'",
    "cmd:env OPENAI_API_KEY={} bot",
    "cmd:curl -H 'Authorization: Bearer {}'",
    'cmd:curl -H "x-api-key: {}"',
    "cmd:curl -u me:{} x",
    """cmd:bot --config '{{"api_key": "{}"}}'""",
]


@pytest.mark.parametrize("spec", [*SURE, "cmd:bot --token {}", "cmd:env HF_TOKEN={} bot"])
def test_a_key_is_masked_in_the_spec_and_from_then_on(spec):
    assert concealed(spec.format("a1b2c3d4e5")) == spec.format("[redacted]")
    assert redact(b"refused a1b2c3d4e5.") == b"refused [redacted]."
    assert concealed(spec.format("[redacted]")) == spec.format("[redacted]")


@pytest.mark.parametrize("spec", SURE)
def test_a_short_password_is_masked_without_harming_the_word(spec):
    assert concealed(spec.format("pass")) == spec.format("[redacted]")
    record = json.dumps({"verdict": "pass", "reply": "It will pass."}).encode()
    assert redact(record) == record


@pytest.mark.parametrize(
    "spec",
    [
        "cmd:bot --max-tokens 100 --max-token 100 --sort-key name --key-file keys/prod1.json",
        "cmd:python monkey agent_version_2.py",
        "cmd:bot --task-runner task-0123456789abcdefgh",
        "cmd:bot --api-key $OPENAI_API_KEY",
        "secret:agent",
        "agents.token:support_agent_v2",
        "model:ollama:qwen3:8b@http://127.0.0.1:11434/v1",
    ],
)
def test_what_is_no_key_stays_so_that_two_agents_are_not_taken_for_one(spec):
    assert concealed(spec) == spec


def test_a_key_is_known_by_its_shape_or_from_an_environment_that_has_grown(monkeypatch):
    assert concealed("cmd:bot sk-proj-0123456789abcdef") == "cmd:bot [redacted]"
    monkeypatch.setenv("PROXY_BASE_URL", "http://me:p%40ssw0rd99@127.0.0.1/v1")
    assert redact(b"p%40ssw0rd99 p@ssw0rd99") == b"[redacted] [redacted]"


def test_a_key_that_a_finding_cut_short_is_masked():
    secrets.keep_secret(key := "sk-proj-" + "a1B2" * 40)
    assert redact(show(f"key {key}").encode()).decode() == '"key [redacted]…'
    assert redact(json.dumps(show(key)).encode()) == json.dumps('"[redacted]…').encode()


def test_a_login_is_masked_as_a_header_carries_it_too():
    concealed("http://me:p%40ssw0rd99@127.0.0.1/task")
    assert redact(b"Basic " + b64encode(b"me:p@ssw0rd99")) == b"Basic [redacted]"
