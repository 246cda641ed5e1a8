"""A service's HTTP operations as tools: from a call to a request, and from a request to a call."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from pydantic_core import to_json

from sandbox.core.http import FORM, JSON, Request, body_value, form_pairs, form_value, media_type
from sandbox.errors import ToolError
from sandbox.files.document import Plain, settle_types
from sandbox.services.json_schema import Schema, merged

WHOLE_BODY = "body"  # the argument for a body that is no object
HOW = "$request"  # the argument that says how a request was sent, if it was not as described
_PARAMETER = re.compile(r"\{([^{}]+)\}")
_IDEMPOTENCY = re.compile(r"(x-)?idempotency[-_]?(key|token)", re.IGNORECASE)


@dataclass(frozen=True)
class Operation:
    """One method on one path. `places` says where each argument goes: path, query or header. Any
    other is a field of the body."""

    name: str
    method: str
    path: str
    description: str = ""
    schema: Schema = field(default_factory=dict)
    places: Mapping[str, str] = field(default_factory=dict)
    media_type: str = JSON  # or empty if it takes no body
    whole_body: bool = False  # the body is the one argument `body`

    @classmethod
    def undescribed(cls, method: str, path: str, template: bool = False) -> "Operation":
        places = dict.fromkeys(_PARAMETER.findall(path) if template else (), "path")
        properties = {name: {} for name in places}  # type: ignore[var-annotated]
        schema = {"type": "object", "properties": properties, "additionalProperties": True}
        kind = JSON if method in ("POST", "PUT", "PATCH") else ""
        return cls(f"{method} {path}", method, path, "", schema, places, kind)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        """Servers differ in what they take for the same path, and a rule must miss none."""
        literals = _PARAMETER.split(self.path.rstrip("/"))[::2]
        parts = (re.escape(part).replace("/", "/+") for part in literals)
        return re.compile("([^/]+?)".join(parts) + "/*", re.IGNORECASE)

    def in_path(self, path: str) -> dict[str, str] | None:
        """The arguments in a path, if it is this operation's."""
        found = self._pattern.fullmatch("/".join(_decoded(part) for part in path.split("/")))
        names = _PARAMETER.findall(self.path)
        return found and dict(zip(names, map(unquote, found.groups()), strict=True))

    def arguments(self, request: Request) -> dict[str, Any]:
        """All that a request says, as one object. Where a name is sent twice, the place that the
        service reads it from counts."""
        path, _, text = request.target.partition("?")
        query, body = form_value(parse_qsl(text, keep_blank_values=True)), body_value(request)
        whole = body is not None and (self.whole_body or not isinstance(body, dict))
        fields = {WHOLE_BODY: body} if whole else body or {}
        if media_type(request) != JSON:
            fields = self._typed(fields)
        declared = {name.lower(): name for name, place in self.places.items() if place == "header"}
        headers = {
            declared.get(name.lower(), name.title()): value
            for name, value in request.headers
            if name.lower() in declared or _IDEMPOTENCY.fullmatch(name)
        }
        own = {name: value for name, value in query.items() if self._place(name) == "query"}
        sent = self._typed(query) | fields | self._typed(headers | own | (self.in_path(path) or {}))
        how: dict[str, Any] = {}
        if elsewhere := [name for name in query if name not in own and name not in fields]:
            how["query"] = elsewhere
        if request.body and (media_type(request) != self.media_type or whole != self.whole_body):
            how |= {"type": media_type(request)} | ({"whole": True} if whole else {})
        return sent | {HOW: how} if how else sent

    def request(self, arguments: Mapping[str, Any], headers: Mapping[str, str]) -> Request:
        """Raises ToolError if the arguments cannot be written as a request."""
        how = arguments[HOW] if isinstance(arguments.get(HOW), dict) else {}
        kind = str(how.get("type", self.media_type))
        placed: dict[str, dict[str, Any]] = {"path": {}, "query": {}, "header": {}, "body": {}}
        for name, value in arguments.items():
            if name != HOW:
                moved = isinstance(how.get("query"), list) and name in how["query"]
                placed["query" if moved else self._place(name, kind)][name] = value
        target = self.path
        if "path" in self.places.values():
            target = _PARAMETER.sub(lambda found: _segment(placed["path"], found[1]), target)
        if query := _pairs(placed["query"]):
            target += f"?{urlencode(query)}"
        sent = [*headers.items(), *_pairs(placed["header"])]
        for _, value in sent:
            _require_header_text(value)
        if not kind:
            return Request(self.method, target, sent)
        whole = self.whole_body or how.get("whole")
        kind, body = _encoded(kind, placed["body"].get(WHOLE_BODY) if whole else placed["body"])
        return Request(self.method, target, [*sent, ("Content-Type", kind)], body)

    def _place(self, name: str, kind: str | None = None) -> str:
        if name in self.places:
            return self.places[name]
        if _IDEMPOTENCY.fullmatch(name) and "-" in name and name not in self.schema["properties"]:
            return "header"
        return "body" if (self.media_type if kind is None else kind) else "query"

    def _typed(self, texts: dict[str, Any]) -> dict[str, Any]:
        """A form has only text, and a list of one item looks like that item."""
        for name, value in texts.items():
            schema = merged(self.schema["properties"].get(name))
            if schema.get("type") == "array" and isinstance(value, str):
                texts[name] = [value]
            elif schema.get("type") in ("integer", "number", "boolean") and isinstance(value, str):
                texts[name] = settle_types(Plain(value))
        return texts


def find(operations: Sequence[Operation], method: str, path: str) -> Operation | None:
    """A path that is spelt out wins over one with parameters, as OpenAPI has it."""
    fitting = (one for one in operations if one.method == method and one.in_path(path) is not None)
    return min(fitting, key=lambda one: one.path.count("{"), default=None)


def fits_in_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _require_header_text(text: str) -> None:
    if not fits_in_a_header(text):
        raise ToolError("invalid_arguments", "A header can hold only printable ASCII.")


def _decoded(segment: str) -> str:
    """With `%72` as `r`, but with a slash inside it still escaped."""
    return unquote(segment).replace("%", "%25").replace("/", "%2F")


def _segment(values: Mapping[str, Any], name: str) -> str:
    text = ",".join(value for _, value in form_pairs(name, values.get(name)))
    if not text.strip("."):
        raise ToolError("invalid_arguments", f"{name}: Field required.")
    return quote(text, safe="")


def _pairs(values: Mapping[str, Any]) -> list[tuple[str, str]]:
    return [pair for name, value in values.items() for pair in form_pairs(name, value)]


def _encoded(kind: str, body: Any) -> tuple[str, bytes]:
    if isinstance(body, dict) and kind in (FORM, "multipart/form-data"):
        return FORM, urlencode(_pairs(body)).encode()
    _require_header_text(kind)
    return kind, body.encode() if isinstance(body, str) and "json" not in kind else to_json(body)
