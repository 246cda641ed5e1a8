"""A trial's tools as an HTTP API: a service's own routes, or else `POST /TOOL`."""

from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote

from pydantic_core import from_json, to_json

from sandbox.core.agent import Tools, routes_of
from sandbox.core.http import (
    FORM,
    JSON,
    Forwarded,
    Request,
    Response,
    body_value,
    forwarded,
    media_type,
)
from sandbox.engine.customer import TALK
from sandbox.engine.faults import TRUNCATED
from sandbox.errors import ToolError
from sandbox.services.json_schema import merged, resolved

# By the code of a ToolError. Any other is 400.
_STATUS = {
    "not_found": 404,
    "unknown_tool": 404,
    "constraint": 409,
    "trial_over": 410,
    "invalid_arguments": 422,
    "rate_limited": 429,
    "internal_error": 500,
    "unavailable": 503,
}


class Dropped(Exception):
    """The connection is to be closed, after the first half of this response if there is one."""

    def __init__(self, response: Response | None = None) -> None:
        self.response = response


def answer(tools: Tools, specs: list[dict[str, Any]], request: Request) -> Response | Dropped:
    """Make the call that a request stands for. Faults come as HTTP would bring them."""
    routes, path = routes_of(tools), unquote(request.target.partition("?")[0]).strip("/")
    passing, routed = Forwarded(request), path != TALK.name
    if routes and routed:
        name, arguments = routes.call_for(request)
    elif (request.method, path) == ("GET", "openapi.json"):
        return _json(200, _description(specs))
    else:
        name = path if request.method == "POST" else f"{request.method} /{path}"
        arguments = _arguments(request, name, specs)
    token = forwarded.set(passing if routed else None)  # or an event's call would send it
    try:
        result = tools.call(name, arguments)
    except ToolError as error:
        if error.code == "timeout":
            return Dropped()
        if passing.response and error.code.startswith("http_"):
            return passing.response
        return refusal(error.code, error.message)
    finally:
        forwarded.reset(token)
    response = passing.response or _json(200, result)
    return Dropped(response) if isinstance(result, str) and result.endswith(TRUNCATED) else response


def refusal(code: str, message: str) -> Response:
    response = _json(_STATUS.get(code, 400), {"error": code, "message": message})
    if response.status == 429:
        response.headers.append(("Retry-After", "1"))
    return response


def _json(status: int, value: Any) -> Response:
    return Response(status, [("Content-Type", JSON)], to_json(value))


def _arguments(request: Request, name: str, specs: list[dict[str, Any]]) -> Any:
    """A form has only text, so each field is read as JSON unless the tool takes text there."""
    sent = body_value(request)
    is_form = media_type(request) in (FORM, "multipart/form-data")
    if is_form and isinstance(sent, dict) and b"{" not in request.body[:1]:
        schema: dict[str, Any] = next((s["parameters"] for s in specs if s["name"] == name), {})
        sent = _from_form(sent, resolved(schema, schema))
    if sent is None:
        return {}
    return sent if isinstance(sent, dict) else [sent]


def _from_form(value: Any, schema: Any) -> Any:
    schema = merged(schema)
    if isinstance(value, dict):
        parts, other = schema.get("properties", {}), schema.get("additionalProperties")
        return {key: _from_form(part, parts.get(key, other)) for key, part in value.items()}
    if isinstance(value, list):
        return [_from_form(item, schema.get("items")) for item in value]
    is_list = schema.get("type") == "array"
    if is_list and not str(value).startswith("["):  # a list of one is sent as that item
        return _from_form([value], schema)
    if isinstance(value, str) and (
        is_list or b'"string"' not in to_json(schema.get("type", schema))
    ):
        with suppress(ValueError):
            return from_json(value.lower() if value in ("True", "False") else value)
    return value


def _description(specs: list[dict[str, Any]]) -> dict[str, Any]:
    paths: dict[str, Any] = {}
    shared: dict[str, Any] = {}
    for number, spec in enumerate(specs):
        # Each tool's definitions move to the top, under names of their own.
        place = f"#/components/schemas/tool{number}."
        schema = from_json(to_json(spec["parameters"]).replace(b'"#/$defs/', f'"{place}'.encode()))
        shared |= {f"tool{number}.{key}": part for key, part in schema.pop("$defs", {}).items()}
        paths[f"/{quote(spec['name'])}"] = {
            "post": {
                "operationId": spec["name"],
                "description": spec["description"],
                "requestBody": {"content": {JSON: {"schema": schema}}},
                "responses": {
                    "200": {"description": "The tool's result."},
                    "4XX": {"description": "A refusal, with `error` and `message`."},
                },
            }
        }
    info = {"title": "Tools", "version": "1"}
    return {"openapi": "3.1.0", "info": info, "paths": paths, "components": {"schemas": shared}}
