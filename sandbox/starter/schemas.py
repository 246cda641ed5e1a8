"""JSON Schemas for case files, fixtures and suite.yaml, made from the models that read them."""

import inspect
import json
from collections.abc import Callable, Iterable
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from sandbox.core.call_rules import RULES
from sandbox.core.case import Case
from sandbox.core.conditions import CONDITIONS
from sandbox.core.table import Table
from sandbox.core.tool import Tool
from sandbox.core.values import type_of
from sandbox.engine.customer import TALK
from sandbox.engine.faults import EFFECTS
from sandbox.engine.world import World
from sandbox.evidence.criteria import KINDS
from sandbox.suite.settings import Settings

FOLDER = ".schemas"  # beside suite.yaml; hidden, so that it is never taken for cases or fixtures
Json = dict[str, Any]

_DRAFT = "http://json-schema.org/draft-07/schema#"  # the newest that YAML editors all know
_SCALAR = {"type": ["string", "number", "boolean"]}
_NULL = {"type": "null"}


def schema_files(world: World) -> dict[str, str]:
    """The text of each schema, by its path from the suite's folder."""
    schemas = {"case": case_schema, "fixtures": fixtures_schema, "suite": suite_schema}
    return {
        f"{FOLDER}/{name}.json": json.dumps(make(world), indent=1) + "\n"
        for name, make in schemas.items()
    }


def suite_schema(world: World) -> Json:
    builder = _Builder(world)
    return builder.document(builder.of(Settings))


def fixtures_schema(world: World) -> Json:
    builder = _Builder(world)
    rows = [{"type": "array", "items": builder.row(table)} for table in builder.tables]
    return builder.document({"anyOf": [builder.by_table(builder.row), *rows]})


def case_schema(world: World) -> Json:
    builder = _Builder(world)
    case = builder.of(Case)
    builder.definitions["Rule"] = {"anyOf": [builder.of(rule) for rule in RULES.values()]}
    builder.name_the_world()
    return builder.document(_many(case))


def _ref(name: str) -> Json:
    return {"$ref": f"#/definitions/{name}"}


def _many(item: Json) -> Json:
    return {"anyOf": [item, {"type": "array", "items": item}, _NULL]}


def _object(properties: Json, **more: Any) -> Json:
    return {"type": "object", "properties": properties, "additionalProperties": False, **more}


def _names(names: Iterable[str]) -> Json:
    return {"enum": list(names)}


class _AsWritten(GenerateJsonSchema):
    """What may be written, which is more than what the models hold: `007` is good text, one item
    stands for a list, and a key with nothing after it is left out."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def str_schema(self, schema: Any) -> Json:
        return super().str_schema(schema) | _SCALAR

    def bool_schema(self, schema: Any) -> Json:
        return {"enum": [True, False, "yes", "no"]}

    def datetime_schema(self, schema: Any) -> Json:
        return {"type": "string"}  # a format would demand a T and a time zone

    def default_schema(self, schema: Any) -> Json:
        return {"anyOf": [self.generate_inner(schema["schema"]), _NULL]}

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Json:
        return {}

    def model_schema(self, schema: Any) -> Json:
        return super().model_schema(schema) | {"title": schema["cls"].__name__}

    def function_before_schema(self, schema: Any) -> Json:
        inner = self.generate_inner(schema["schema"])
        if _function(schema) == "listed":
            return _many(inner["items"])
        return inner if _function(schema) == "_known_keys" else self._short_form(inner)

    def function_wrap_schema(self, schema: Any) -> Json:
        return self._short_form(self.generate_inner(schema["schema"]))

    def function_plain_schema(self, schema: Any) -> Json:
        rules = {"read_rule": _ref("Rule"), "_read_check": {"anyOf": [_ref("Rule"), _SCALAR]}}
        return {"x-rule": json.dumps(rules.get(_function(schema), {}))}

    def _short_form(self, inner: Json) -> Json:
        return {"anyOf": [inner, dict(_SCALAR), dict(_NULL)]}


def _function(schema: Any) -> str:
    return str(getattr(schema["function"]["function"], "__name__", ""))


class _Builder:
    def __init__(self, world: World) -> None:
        self.world = world
        self.tables = list(world.schema.tables.values())
        self.definitions: Json = {}

    def document(self, root: Json) -> Json:
        return {"$schema": _DRAFT, "allOf": [root], "definitions": self.definitions}

    def of(self, kind: Any, space: str = "") -> Json:
        """The schema of a type. A world's own types get a `space`, since it may have a `Case`."""
        held = TypeAdapter(list[kind]).core_schema  # in a list, a model always has a definition
        return dict(self._generate(held, space)["items"])

    def _generate(self, held: core_schema.CoreSchema, space: str) -> Json:
        def unpack(part: Json) -> Json:  # pydantic refuses a $ref that it has not made itself
            return {**json.loads(part.pop("x-rule", "{}")), **part}

        made = _AsWritten(ref_template=f"#/definitions/{space}{{model}}").generate(held)
        schema: Json = json.loads(json.dumps(made), object_hook=unpack)
        self.definitions |= {space + name: one for name, one in schema.pop("$defs", {}).items()}
        return schema

    def _define(self, name: str, schema: Json) -> Json:
        self.definitions[name] = schema
        return _ref(name)

    def row(self, table: Table) -> Json:
        if (name := f"row.{table.name}") not in self.definitions:
            required = [column for column in table.columns if table.is_required(column)]
            columns = {n: self.of(type_of(field), "world.") for n, field in table.fields.items()}
            self._define(name, _object(columns, required=required))
        return _ref(name)

    def _given(self, table: Table) -> Json:
        """A whole row, or the key of a fixture's row and some other columns."""
        row = self.row(table)
        whole = self.definitions[f"row.{table.name}"]
        either = [{"required": whole["required"]}, {"required": list(table.key)}]
        return _object(whole["properties"], anyOf=either) if table.key else row

    def _pattern(self, table: Table) -> Json:
        self.row(table)
        columns = self.definitions[f"row.{table.name}"]["properties"]
        return self._define(f"pattern.{table.name}", self._conditions(columns))

    def _conditions(self, values: Json) -> Json:
        condition = self._define("condition", _object({word: {} for word in CONDITIONS}))
        return _object({name: {"anyOf": [value, condition]} for name, value in values.items()})

    def by_table(self, row: Callable[[Table], Json]) -> Json:
        tables = {table.name: _many(row(table)) for table in self.tables}
        return _object(tables) | {"type": ["object", "null"]}

    def _arguments(self, tool: Tool) -> Json:
        return {name: self.of(hint, "world.") for name, hint in tool.parameters.items()}

    def _template(self, template: Any) -> Json:
        held: Any = TypeAdapter(inspect.unwrap(template)).core_schema
        return self._generate(held, "world.") | {"description": inspect.getdoc(template) or ""}

    def _keys(self, model: str) -> Json:
        """The part of a model's definition that has its keys, beside any short form."""
        found: Json = self.definitions[model]
        return found if "properties" in found else found["anyOf"][0]

    def _depends(self, model: str, key: str, other: str, choices: dict[str, Json]) -> None:
        """`key` names a table or a tool, which decides what `other` may hold."""
        keys = self._keys(model)
        keys["properties"][key] = _names(choices)
        keys["allOf"] = [
            {
                "if": {"properties": {key: {"const": name}}, "required": [key]},
                "then": {"properties": {other: {"anyOf": [schema, _NULL]}}},
            }
            for name, schema in choices.items()
        ]

    def name_the_world(self) -> None:
        """Narrow each key that holds the name of a table, column, tool or argument."""
        world = self.world
        columns = [f"{table.name}.{name}" for table in self.tables for name in table.columns]
        patterns = {table.name: self._pattern(table) for table in self.tables}
        arguments = {name: self._arguments(tool) for name, tool in world.toolbox.items()}
        arguments[TALK.name] = self._arguments(TALK)
        tools = _names(arguments)
        expected = self._define("rows", self.by_table(self._pattern))
        narrowed = {
            "Case": {
                "given": self.by_table(self._given),
                "kind": {"anyOf": [_names(KINDS), _SCALAR]},
                **{template.__name__: self._template(template) for template in world.templates},
            },
            "Expect": {
                **dict.fromkeys(["added", "updated", "removed"], expected),
                "ignore": _many(_names(columns)),
            },
            "Fault": {"tool": tools, "effect": _names([*EFFECTS, *world.faults])},
            "Before": {"then": tools},
            "Recovered": {"recovered": tools, "by": _many(tools)},
            "Uses": {"argument": _names(f"{t}.{a}" for t in arguments for a in arguments[t])},
        }
        for model, properties in narrowed.items():
            self._keys(model)["properties"] |= properties
        if world.templates:
            self._keys("Case")["required"] = ["id"]
        for model in "Allowance", "Source":
            self._depends(model, "table", "where", patterns)
        short = _names([*patterns, *columns])
        self.definitions["Allowance"] = {"anyOf": [self._keys("Allowance"), short]}
        exact = {name: _object(values) for name, values in arguments.items()}
        self._depends("ReferenceCall", "tool", "with", exact)
        loose = {
            name: self._define(f"with.{name}", self._conditions(values))
            for name, values in arguments.items()
        }
        for model, key in (
            ("Called", "called"),
            ("NeverCalled", "never_called"),
            ("Before", "first"),
        ):
            self._depends(model, key, "with", loose)
