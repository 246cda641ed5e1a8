import os
from contextlib import ExitStack
from pathlib import Path

import pytest
import shop
from fake_provider import FakeProvider

from sandbox import run
from sandbox.agents.model import ModelAgent
from sandbox.core.model_spec import PROVIDERS
from sandbox.suite.settings import ModelAgentSpec


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    """No key of the developer's is used, and no test can fall back on a public address."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_")):
            monkeypatch.delenv(name)
    with FakeProvider() as stray:
        for provider in PROVIDERS.values():
            monkeypatch.setenv(provider.url_env, stray.url)
        yield
    assert not stray.requests


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda script=("Done.",): stack.enter_context(FakeProvider(script))


@pytest.fixture
def trial_of():
    """One trial of the built-in agent in the shop."""

    def trial(model, case=None, timeout=None, **spec):
        agent = ModelAgent(ModelAgentSpec(model=model, **spec), Path())
        return run(shop.world, case or shop.case(), agent, timeout=timeout)

    return trial
