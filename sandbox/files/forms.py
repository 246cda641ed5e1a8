"""Strict pydantic models for what users write, with errors in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from sandbox.errors import InputError, unknown

T = TypeVar("T")


def listed(value: Any) -> list[Any]:
    """One item stands for a list of it, and nothing for an empty one."""
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


Many = Annotated[tuple[T, ...], BeforeValidator(listed)]
"""A list, which may be written as its only item."""


class Form(BaseModel):
    """Refuses unknown keys by name, and reads a key with nothing after it as left out."""

    model_config = ConfigDict(extra="forbid", frozen=True, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        spelt = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data:
            if key not in spelt and key not in cls.model_fields:
                raise InputError(unknown("key", key, spelt), key)
        return {key: value for key, value in data.items() if value is not None}


def plainly(error: ValidationError) -> InputError:
    """The first thing that pydantic found wrong, as an InputError with its location."""
    first = error.errors(include_url=False)[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(cause.message, *first["loc"], *cause.location, source=cause.source)
    if isinstance(cause, ValidationError):
        inner = plainly(cause)
        return InputError(inner.message, *first["loc"], *inner.location)
    given = first["input"]
    if cause is not None:
        message = str(cause)
    elif first["type"].startswith("missing"):
        message = "is missing"
    elif first["type"] in ("model_type", "dict_type", "model_attributes_type"):
        message = f"should be keys with values, not {given!r:.80}"
    else:
        message = f"{first['msg'].removeprefix('Input ')}, not {given!r:.80}"
    return InputError(message, *first["loc"])


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise plainly(error) from None
