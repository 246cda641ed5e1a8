"""From a model's spec to pydantic-ai's client for it. Only the one provider's library is loaded."""

import os
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, get_type_hints

from pydantic import TypeAdapter
from pydantic_ai.models import Model as Client
from pydantic_ai.settings import ModelSettings

from sandbox.core.model_spec import ModelSpec
from sandbox.errors import InputError, unknown, within
from sandbox.files.forms import plain_errors

_NO_KEY = "no-key"  # with None, the libraries would look in the environment for themselves


def connect(spec: ModelSpec) -> Client:
    """Raises InputError for a missing key or a wrong setting. Sends nothing."""
    place = spec.address(), spec.key() or _NO_KEY
    client, known = _client(spec.provider, spec.name, *place, os.getpid())
    with within("settings"):
        _check(spec.settings, known)
    return client


@lru_cache(maxsize=32)  # by process too, since connections must not be shared across a fork
def _client(provider: str, name: str, url: str, key: str, process: int) -> tuple[Client, type]:
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel, AnthropicModelSettings
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(base_url=url, api_key=key)
        return AnthropicModel(name, provider=anthropic), AnthropicModelSettings
    if provider == "google":
        from pydantic_ai.models.google import GoogleModel, GoogleModelSettings
        from pydantic_ai.providers.google import GoogleProvider

        google = GoogleProvider(base_url=url, api_key=key)
        return GoogleModel(name, provider=google), GoogleModelSettings

    from pydantic_ai.models import openai
    from pydantic_ai.models.ollama import OllamaModel
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    if provider == "ollama":
        ollama = OllamaProvider(base_url=url, api_key=key)
        return OllamaModel(name, provider=ollama), openai.OpenAIChatModelSettings
    host = OpenAIProvider(base_url=url, api_key=key)
    if provider == "openai":
        return openai.OpenAIChatModel(name, provider=host), openai.OpenAIChatModelSettings
    return openai.OpenAIResponsesModel(name, provider=host), openai.OpenAIResponsesModelSettings


def _check(settings: Mapping[str, Any], known: type) -> None:
    """pydantic-ai ignores a setting that it does not know, so a misspelt one would do nothing."""
    names = [name for name in known.__annotations__ if name != "max_retries"]
    for name, value in settings.items():
        if name not in names:
            raise InputError(unknown("setting", name, names), name)
        if (kind := get_type_hints(ModelSettings).get(name)) in (int, float, bool):
            with within(name), plain_errors():
                TypeAdapter(kind).validate_python(value, strict=True)
