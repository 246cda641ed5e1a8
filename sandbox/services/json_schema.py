"""JSON Schemas, as services describe their arguments with them."""

from typing import Any, Literal, Union
from urllib.parse import unquote

from typing_extensions import TypedDict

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
    """What a case may write for such a value. It is lenient: the service has the last word."""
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
        return list[python_type(schema.get("items"))]  # type: ignore[misc]
    if name != "object":
        return _TYPES.get(name, Any)
    if not schema.get("properties") or schema.get("additionalProperties"):
        return dict[str, Any]
    keys = {key: python_type(part) for key, part in schema["properties"].items()}
    return TypedDict("Object", keys, total=False)  # type: ignore[operator]
