"""JSON Schemas, as services describe their arguments with them."""

import re
from contextlib import suppress
from datetime import time, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, Union
from urllib.parse import unquote
from uuid import UUID

from pydantic import Field, GetPydanticSchema, create_model
from typing_extensions import TypedDict

from sandbox.core.shapes import Shape
from sandbox.errors import InputError

Schema = dict[str, Any]
_MOST_DEPTH = 4  # of references inside references, which a large description has no end of
_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": int | float,
    "boolean": bool,
    "null": None,
}
_MORE_THAN_A_NUMBER = re.compile(r"\+|0\d|P[^T]*[YM]")  # a phone, a postcode, or months
_FORMATS: dict[str, type] = {"decimal": Decimal, "time": time, "duration": timedelta}
_FORMATS |= {f"uuid{version}": UUID for version in ("", *"1345678")}


def resolved(node: Any, document: Any, within: tuple[str, ...] = ()) -> Any:
    """With each `$ref` replaced. One that leads back to itself, or too deep, allows anything."""
    if isinstance(node, list):
        return [resolved(item, document, within) for item in node]
    if not isinstance(node, dict):
        return node
    if isinstance(reference := node.get("$ref"), str):
        if reference in within or sum("schemas/" in one for one in within) >= _MOST_DEPTH:
            return {}
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return resolved(target(reference, document) | beside, document, (*within, reference))
    return {key: resolved(value, document, within) for key, value in node.items()}


def target(reference: str, document: Any) -> Schema:
    found: Any = document if reference.startswith("#") else None
    for step in reference.split("/")[1:]:
        key = unquote(step).replace("~1", "/").replace("~0", "~")
        found = found.get(key) if isinstance(found, dict) else None
    if not isinstance(found, dict):
        raise InputError(f"{reference} leads nowhere. A description must be one file.")
    return found


def merged(schema: Any) -> Schema:
    """With its `allOf` folded in, and without the null that an optional value may be."""
    if not isinstance(schema, dict):
        return {}
    options = [one for one in schema.get("anyOf", ()) if one != {"type": "null"}]
    whole = {key: value for key, value in schema.items() if key != "allOf"}
    parts = schema.get("allOf", [])
    if len(options) == 1:
        parts = [*parts, *options]
        del whole["anyOf"]
    for part in map(merged, parts):
        properties = part.get("properties", {}) | whole.get("properties", {})
        required = [*part.get("required", ()), *whole.get("required", ())]
        whole = part | whole | ({"properties": properties} if properties else {})
        whole |= {"required": required} if required else {}
    return whole


def python_type(schema: Any) -> Any:
    """What a case may write for such a value. It is lenient: the service has the last word. Text
    of any format is `str`, so that a reference call keeps its spelling."""
    schema = merged(schema)
    if options := schema.get("anyOf") or schema.get("oneOf"):
        kinds = [python_type(one) for one in options]
    elif (choices := schema.get("enum")) and all(isinstance(one, str | None) for one in choices):
        kinds = [Literal[tuple(choices)]]
    else:
        named = schema.get("type", "object" if "properties" in schema else "any")
        kinds = [_named(name, schema) for name in (named if isinstance(named, list) else [named])]
    return Any if Any in kinds else Union[*kinds, None]


def _named(name: str, schema: Schema) -> Any:
    if name == "array":
        item: Any = python_type(schema.get("items"))
        return _compared_as(set[item], list[item]) if schema.get("uniqueItems") else list[item]
    if name != "object":
        return _TYPES.get(name, Any)
    if not schema.get("properties"):
        value: Any = python_type(schema.get("additionalProperties"))
        return dict[str, value]
    keys = {key: python_type(part) for key, part in schema["properties"].items()}
    usual = defaults(schema)
    # With a prefix, since a key may be one of pydantic's names.
    fields: Any = {f"p_{key}": (keys[key], Field(usual.get(key, ...), alias=key)) for key in keys}
    if schema.get("additionalProperties"):
        model = create_model("Object", __config__={"extra": "allow"}, **fields)
        return _compared_as(model, dict[str, Any])
    closed = TypedDict("Object", keys, total=False)  # type: ignore[misc]
    return _compared_as(create_model("Object", **fields), closed)


def _compared_as(kind: Any, plain: Any) -> Any:
    """Rules learn from `kind` what a left-out key holds, and whether order counts. A value is
    still read as `plain`, so that it stays a dict or a list, whose items need no hash."""
    return Annotated[kind, GetPydanticSchema(lambda _, handler: handler.generate_schema(plain))]


def defaults(schema: Schema) -> dict[str, Any]:
    """What each optional key of an object holds if it is left out. FastAPI does not write a
    default of null, so that is what no default means."""
    required = schema.get("required")  # which some descriptions give as true
    return {
        key: typed(merged(part).get("default"), part)
        for key, part in schema.get("properties", {}).items()
        if "default" in merged(part) or not (isinstance(required, list) and key in required)
    }


def typed(value: Any, schema: Any) -> Any:
    """A value as rules see it, with "1300.00" as the number and "12:30" as the time. A part that
    does not fit stays as it is, and hides nothing beside it."""
    schema = merged(schema)
    options = schema.get("anyOf") or schema.get("oneOf") or ()
    for option in options:
        value = typed(value, option)
    if isinstance(value, dict):
        parts, other = schema.get("properties") or {}, schema.get("additionalProperties")
        return {key: typed(part, parts.get(key, other)) for key, part in value.items()}
    if isinstance(value, list):
        items = [typed(item, schema.get("items")) for item in value]
        once = {repr(item): item for item in items}
        return list(once.values()) if schema.get("uniqueItems") else items
    names = [merged(option).get("type") for option in options]
    # A number or text is how pydantic describes a Decimal.
    kind = (
        Decimal
        if "number" in names and "string" in names
        else _FORMATS.get(schema.get("format", ""))
    )
    if isinstance(value, str) and _MORE_THAN_A_NUMBER.match(value) and kind in (Decimal, timedelta):
        return value
    with suppress(InputError):
        return Shape.of(kind).read(value) if kind else value
    return value
