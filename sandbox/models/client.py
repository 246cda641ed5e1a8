"""One request to a model, with bounded back-off, its tokens and its cost."""

import asyncio
import re
import threading
import time
from collections.abc import Coroutine, Sequence
from concurrent.futures import wait
from typing import TYPE_CHECKING, Any, cast

from sandbox.core.agent import Meter
from sandbox.core.model_spec import ModelSpec
from sandbox.errors import InputError, Outage
from sandbox.models.backoff import Backoff
from sandbox.processes import once_a_process

if TYPE_CHECKING:
    from pydantic_ai import ModelMessage, ModelResponse

_INSTALL = "Install it with: pip install 'northwind-sandbox[models]'"
_TIMEOUT_SECONDS = 300.0  # for one request, and again for all its retries
_POLL_SECONDS = 0.2  # a thread can be stopped at its timeout only while it runs Python code
# Groq, llama.cpp and Ollama answer a model's broken tool call with an HTTP error.
_GARBLED = re.compile("tool_use_failed|pars(e|ing) tool call", re.IGNORECASE)
# How OpenRouter, Mistral and DeepSeek end an answer that they could not finish, under HTTP 200.
_BROKEN_OFF = ("error", "insufficient_system_resource")


class Garbled(Outage):
    """The model answered, and its server could not read the tool call that it made."""


class TooLong(Outage):
    """The conversation no longer fits in the model's context."""


class Model:
    """A client for one language model. Raises InputError at once if the key, a setting or the
    `models` extra is missing or wrong.

    Model(ModelSpec.parse("openai:gpt-5-mini")).say("Be brief.", "Hello", meter, role="judge")
    """

    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self._key = spec.key()
        try:
            from sandbox.models.providers import connect

            self._client = connect(spec)
        except ImportError as error:
            raise InputError(f"{spec.model} needs the models extra. {_INSTALL}") from error

    @property
    def priced(self) -> bool:
        from pydantic_ai import ModelResponse

        client = self._client
        sample = ModelResponse(
            [], model_name=self.spec.name, provider_name=client.system, provider_url=client.base_url
        )
        return self._cost(sample) is not None

    def say(self, system: str, text: str, meter: Meter, role: str) -> str:
        """The answer to one message."""
        from pydantic_ai import ModelRequest

        asked = ModelRequest.user_text_prompt(text, instructions=system)
        return self.ask([asked], meter, role).text or ""

    def ask(
        self,
        messages: Sequence["ModelMessage"],
        meter: Meter,
        role: str,
        tools: Sequence[dict[str, Any]] = (),
    ) -> "ModelResponse":
        """The next message, with its use noted on the meter. Raises Outage if none can be had."""
        from pydantic_ai.exceptions import ModelAPIError

        backoff = Backoff(meter, self.spec.retries, deadline=time.monotonic() + _TIMEOUT_SECONDS)
        while True:
            try:
                with meter.awaiting():
                    response = _run_request(self._request(messages, tools))
                    self._bill(response, meter, role)
                    reason = (response.provider_details or {}).get("finish_reason")
                    if reason in _BROKEN_OFF:
                        raise ModelAPIError(self.spec.name, f"the answer broke off ({reason})")
                return response
            except ModelAPIError as error:
                if not (_is_temporary(error) and backoff.wait(error.retry_after)):
                    raise self._outage(error, backoff.tries) from None
            except Exception as error:  # whatever it is, the model did not do it
                raise self._outage(error, backoff.tries) from None

    def _bill(self, response: "ModelResponse", meter: Meter, role: str) -> None:
        usage, version = response.usage, response.model_name or self.spec.name
        cost = None if usage.unmeasured_requests else self._cost(response)
        meter.spend(version, usage.input_tokens, usage.output_tokens, cost, role)

    async def _request(
        self, messages: Sequence["ModelMessage"], tools: Sequence[dict[str, Any]]
    ) -> "ModelResponse":
        from pydantic_ai import ModelSettings, ToolDefinition
        from pydantic_ai.direct import model_request
        from pydantic_ai.models import ModelRequestParameters

        offered = [
            ToolDefinition(
                name=tool["name"],
                description=tool["description"],
                parameters_json_schema=tool["parameters"],
                strict=False,  # or the provider would mend the very mistakes that are under test
            )
            for tool in tools
        ]
        settings = {"request_timeout": _TIMEOUT_SECONDS} | self.spec.settings | {"max_retries": 0}
        return await model_request(
            self._client,
            messages,
            model_settings=cast(ModelSettings, settings),
            model_request_parameters=ModelRequestParameters(function_tools=offered),
            instrument=False,
        )

    def _cost(self, response: "ModelResponse") -> float | None:
        if price := self.spec.price:
            usage = response.usage
            return (usage.input_tokens * price.input + usage.output_tokens * price.output) / 1e6
        try:
            return float(response.cost().total_price)
        except (LookupError, ValueError):
            return None

    def _outage(self, error: Exception, tries: int) -> Outage:
        from pydantic_ai import exceptions

        said = str(error).replace(self._key, "[redacted]") if self._key else str(error)
        tried = f" in {tries} tries" if tries > 1 else ""
        message = f"{self.spec.model} gave no answer{tried}: {type(error).__name__}: {said[:2000]}"
        if isinstance(error, exceptions.ModelAuthenticationError) and not self._key:
            message += "\nNo key was sent. Name its environment variable with `key_env`."
        if isinstance(error, exceptions.ModelRequestTimeout):
            message += "\nIf the model is only slow, raise `request_timeout` in its settings."
        if isinstance(error, exceptions.ModelContextWindowExceededError):
            return TooLong(message)
        return Garbled(message) if _GARBLED.search(said) else Outage(message)


def _is_temporary(error: Exception) -> bool:
    from pydantic_ai import exceptions

    status = getattr(error, "status_code", 500)
    lasting = exceptions.ModelQuotaExceededError, exceptions.ModelRequestRejectedError
    if isinstance(error, lasting) or _GARBLED.search(str(error)):
        return False
    return status >= 500 or status in (408, 409, 429)


def _run_request(request: Coroutine[Any, Any, "ModelResponse"]) -> "ModelResponse":
    future = asyncio.run_coroutine_threadsafe(request, _loop())
    try:
        while not future.done():
            wait([future], _POLL_SECONDS)
        return future.result()
    finally:
        future.cancel()


@once_a_process
def _loop() -> asyncio.AbstractEventLoop:
    """Not the loop of async agents, which stands still while one of them waits for its customer."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="sandbox-models", daemon=True).start()
    return loop
