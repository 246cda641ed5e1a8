"""Reading the operations of an OpenAPI 3 or Swagger 2 description."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from sandbox.core.http import FORM, JSON
from sandbox.errors import InputError, within
from sandbox.services.json_schema import Schema, merged, resolved, target
from sandbox.services.operations import WHOLE_BODY, Operation
from sandbox.services.settings import METHODS

# Credentials are the suite's to give, under `headers`, and must not be put on record.
_NO_ARGUMENTS = {"authorization", "cookie", "content-type", "accept", "x-api-key"}
# Swagger 2 has these on the parameter itself.
_SCHEMA_KEYS = "type", "format", "items", "uniqueItems", "enum", "default"


def read_operations(document: Any) -> list[Operation]:
    paths = document.get("paths") if isinstance(document, dict) else None
    if not (isinstance(paths, dict) and paths):
        raise InputError("is no OpenAPI description: it lists no `paths`")
    try:
        return [one for path, item in paths.items() for one in _at(str(path), item, document)]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"is no valid OpenAPI description ({error!r})") from None


def _at(path: str, item: Any, document: Any) -> Iterator[Operation]:
    if not path.startswith("/"):  # an extension
        return
    item = target(item["$ref"], document) if "$ref" in item else item
    for method in METHODS:
        if (written := item.get(method.lower())) is not None:
            with within("paths", path, method.lower()):
                yield _operation(method, path, item, written, document)


def _operation(method: str, path: str, item: Any, written: Any, document: Any) -> Operation:
    listed = resolved([*item.get("parameters", ()), *written.get("parameters", ())], document)
    properties: dict[str, Schema] = {}
    places, required = {}, []
    kind, body = _body(resolved(written.get("requestBody"), document))
    for one in {(one["in"], one["name"]): one for one in listed}.values():
        name, place = str(one["name"]), one["in"]
        if place == "body":
            kind, body = JSON, merged(one.get("schema"))
        elif place != "cookie" and not (place == "header" and name.lower() in _NO_ARGUMENTS):
            own = {key: one[key] for key in _SCHEMA_KEYS if key in one}
            told = {"description": one["description"]} if "description" in one else {}
            properties[name] = one.get("schema", own) | told
            required += [name] if one.get("required") else []
            if place == "formData":
                kind = FORM
            else:
                places[name] = place
    fields = body.get("properties", {})
    whole = bool(body) and not (fields and places.keys().isdisjoint(fields))
    if whole:
        properties[WHOLE_BODY] = body
    else:
        properties |= fields
        required += body.get("required", ())
    schema: Schema = {"type": "object", "properties": properties}
    if required:
        schema["required"] = list(dict.fromkeys(required))
    if not whole and body.get("additionalProperties"):
        schema["additionalProperties"] = True
    path = _base_path(written, item, document) + path
    name = str(written.get("operationId") or f"{method} {path}")
    words = dict.fromkeys(
        str(written[key]) for key in ("summary", "description") if written.get(key)
    )
    return Operation(name, method, path, "\n".join(words), schema, places, kind, whole)


def _body(written: Any) -> tuple[str, Schema]:
    """The media type to send, and its schema."""
    content = (written or {}).get("content") or {}
    kind = min(content, key=lambda kind: ("json" not in kind, kind != FORM), default="")
    schema = merged((content[kind] or {}).get("schema")) or {"description": kind} if kind else {}
    return JSON if "*" in kind else kind, schema


def _base_path(*holders: Any) -> str:
    for holder in holders:
        for server in holder.get("servers") or ():
            url = str(server["url"])
            for name, variable in server.get("variables", {}).items():
                url = url.replace(f"{{{name}}}", str(variable["default"]))
            return urlsplit(url).path.rstrip("/.")
    return str(holders[-1].get("basePath", "")).rstrip("/")
