"""What a type says of the values inside it: the keys of an object, and the items of a list."""

import dataclasses
from collections.abc import Collection, Iterator, Mapping, Set
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import cached_property, lru_cache
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NewType,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

from pydantic import BaseModel, JsonValue, RootModel
from pydantic.fields import FieldInfo
from typing_extensions import is_typeddict

from sandbox.core.values import Reader, reader, type_of
from sandbox.errors import InputError, unknown

NO_DEFAULT: Any = object()
_SCALARS = Any, NoneType, str, bool, int, float, Decimal, date, datetime, time, timedelta


class Member(NamedTuple):
    """One key of an object."""

    name: str  # in Python
    kind: Any
    alias: str | None = None  # in JSON
    default: Any = NO_DEFAULT
    converted: bool = False  # a validator of its class may change what was sent


class Shape:
    """A type annotation, with its unions opened."""

    def __init__(self, annotation: Any) -> None:
        self._annotation = annotation
        self._kinds = list(_alternatives(annotation))
        self.untyped = Any in self._kinds

    @staticmethod
    def of(annotation: Any) -> "Shape":
        try:
            hash(annotation)
        except TypeError:
            return Shape(annotation)
        return _cached(annotation)

    @cached_property
    def read(self) -> Reader:
        return reader(FieldInfo.from_annotation(self._annotation))

    @cached_property
    def members(self) -> dict[str, Member]:
        """The declared keys, by name and by alias."""
        found: dict[str, Member] = {}
        for member in (member for kind in self._kinds for member in _members(kind)):
            if other := found.get(member.name):  # two models of a union both have it
                member = Member(member.name, _either([other.kind, member.kind]), member.alias)
            found[member.name] = found[member.alias or member.name] = member
        return found

    @cached_property
    def _other_keys(self) -> Any:
        """The type of the keys that are not declared, or None if there can be none."""
        kinds = [Any for kind in self._kinds if kind is Any or _takes_other_keys(kind)]
        kinds += [(get_args(kind) or [Any])[-1] for kind in self._kinds if _is_mapping(kind)]
        return _either(kinds) if kinds else None

    @property
    def has_keys(self) -> bool:
        return bool(self.members) or self._other_keys is not None

    def declares(self, key: Any) -> bool:
        """As a field, or as one of the few keys that a mapping can have."""
        kinds = (get_args(kind)[0] for kind in self._kinds if _is_mapping(kind) and get_args(kind))
        choices = (one for kind in kinds for one in Shape.of(kind).choices or ())
        return key in self.members or any(key == getattr(one, "value", one) for one in choices)

    def member(self, key: str) -> Member:
        if key in self.members:
            return self.members[key]
        if self._other_keys is None:
            shown = dict.fromkeys(one.alias or one.name for one in self.members.values())
            raise InputError(unknown("key", key, shown), key)
        return Member(key, self._other_keys)

    @cached_property
    def item(self) -> "Shape | None":
        """The type of a list's items, or None if it cannot be a list."""
        kinds = [Any] if self.untyped else []
        for kind in self._kinds:
            if _is(kind, Collection) and not _is(kind, Mapping | str | bytes):
                kinds += [one for one in get_args(kind) or [Any] if one is not ...]
        return Shape.of(_either(kinds)) if kinds else None

    def item_at(self, index: int) -> "Shape | None":
        """Like `item`, but a tuple has a type for each place."""
        tuples = (kind for kind in self._kinds if _is(kind, tuple))
        places = [get_args(kind) or tuple(get_type_hints(kind).values()) for kind in tuples]
        if len(places) == 1 and ... not in places[0] and index < len(places[0]):
            return Shape.of(places[0][index])
        return self.item

    @cached_property
    def bare(self) -> "Shape":
        """The types that JSON spells, without their constraints and validators."""
        kinds = [one for one in self._kinds if one in _SCALARS or _is_a_choice(one)]
        return Shape.of(_either(kinds or [str]))

    def allows(self, kind: type) -> bool:
        return self.untyped or any(_is(one, kind) for one in self._kinds)

    def takes(self, value: Any) -> bool:
        """Whether the value's class is one that it names, or a subclass."""
        return self.untyped or any(_is(type(value), one) for one in self._classes)

    @cached_property
    def _classes(self) -> list[type]:
        kinds = (get_origin(one) or one for one in self._kinds)
        return [one for one in kinds if isinstance(one, type) and not is_typeddict(one)]

    @property
    def unordered(self) -> bool:
        return not self.untyped and self.allows(Set)

    @property
    def choices(self) -> list[Any] | None:
        """Every value that it can have, if they are few."""
        found: list[Any] = []
        for kind in self._kinds:
            if get_origin(kind) is Literal:
                found += get_args(kind)
            elif kind is NoneType or kind is bool:
                found += [True, False] if kind is bool else [None]
            elif _is(kind, Enum):
                found += kind
            else:
                return None
        return found


_cached = lru_cache(maxsize=1024)(Shape)


def _alternatives(annotation: Any) -> Iterator[Any]:
    origin = get_origin(annotation)
    if annotation is object or annotation is JsonValue:
        yield Any
    elif origin is Annotated:
        yield from _alternatives(get_args(annotation)[0])
    elif origin in (Union, UnionType):
        for part in get_args(annotation):
            yield from _alternatives(part)
    elif isinstance(annotation, NewType):
        yield from _alternatives(annotation.__supertype__)
    elif hasattr(annotation, "__value__"):  # a `type` statement
        yield from _alternatives(annotation.__value__)
    elif _is(annotation, RootModel):
        yield from _alternatives(annotation.model_fields["root"].annotation)
    else:
        yield annotation


def _members(kind: Any) -> Iterator[Member]:
    if _is(kind, BaseModel):
        validators = kind.__pydantic_decorators__.field_validators.values()
        converted = {name for validator in validators for name in validator.info.fields}
        for name, field in kind.model_fields.items():
            fixed = not field.is_required() and not field.default_factory_takes_validated_data
            default = field.get_default(call_default_factory=True) if fixed else NO_DEFAULT
            alias = field.validation_alias if type(field.validation_alias) is str else field.alias
            yield Member(name, type_of(field), alias, default, bool(converted & {name, "*"}))
    elif is_typeddict(kind):
        yield from (Member(name, hint) for name, hint in get_type_hints(kind).items())
    elif isinstance(kind, type) and dataclasses.is_dataclass(kind):
        hints = get_type_hints(kind, include_extras=True)
        for one in dataclasses.fields(kind):
            default = NO_DEFAULT if one.default is dataclasses.MISSING else one.default
            if callable(one.default_factory):
                default = one.default_factory()
            yield Member(one.name, hints[one.name], None, default)


def _takes_other_keys(kind: Any) -> bool:
    """A model that keeps them, or that may read them in a way of its own."""
    if not _is(kind, BaseModel):
        return False
    validators = kind.__pydantic_decorators__.model_validators.values()
    aliases = (field.validation_alias for field in kind.model_fields.values())
    return (
        kind.model_config.get("extra") == "allow"
        or any(validator.info.mode != "after" for validator in validators)
        or any(alias is not None and type(alias) is not str for alias in aliases)
    )


def _is_a_choice(kind: Any) -> bool:
    return get_origin(kind) is Literal or _is(kind, Enum)


def _is_mapping(kind: Any) -> bool:
    return _is(kind, Mapping) and not is_typeddict(kind)


def _is(kind: Any, base: Any) -> bool:
    kind = get_origin(kind) or kind
    return isinstance(kind, type) and issubclass(kind, base)


def _either(kinds: list[Any]) -> Any:
    return Any if Any in kinds else Union[*kinds]
