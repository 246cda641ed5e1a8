"""The paths that an expression in some Python code may stand for, with * for what is computed."""

import ast
import re
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from sandbox.lock.value_flow import Name, Scope, ValueFlow, last_name, strings

# What each adds to the path that it is given. The entries of a folder may be folders.
LISTS = dict.fromkeys(("glob", "iglob", "rglob"), "")
LISTS |= dict.fromkeys(("iterdir", "listdir", "scandir", "walk"), "/**/*")
# Jinja's. A template may include any other.
TEMPLATES = dict.fromkeys(("FileSystemLoader", "PackageLoader"), "/**/*")
_JOINS = {"Path", "PurePath", "join", "joinpath", "str"}
_JOINS |= {"resolve", "absolute", "abspath", "realpath", "expanduser"}
_ENDINGS = dict.fromkeys(_JOINS, "") | LISTS | TEMPLATES
_MOST_SPELLINGS = 20
_MOST_NAMESAKES = 4  # an attribute that is given more values is that of many unrelated objects
PATH = re.compile(r"[\w./*?\[\] -]{0,200}")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%(\(\w+\))?\d*[sd]")


class Pattern(NamedTuple):
    """A glob. It has a `start` if the code begins it at its own `__file__`."""

    text: str
    start: str = ""

    def parent(self) -> "Pattern":
        if self.start and not self.text:
            return Pattern("", str(Path(self.start).parent))
        return Pattern(self.text.rpartition("/")[0], self.start) if self.start else _UNKNOWN


_UNKNOWN = Pattern("*")


class PathPatterns:
    """As the nodes of `code` use them. `steps` are those of the paths that it names or holds."""

    def __init__(self, flow: ValueFlow, code: set[ast.AST], steps: set[str]) -> None:
        self._flow, self._code, self._steps = flow, code, steps
        self._known: dict[Name, list[Pattern]] = {}

    def of(self, node: ast.AST, scope: Scope) -> list[Pattern]:
        def joined(glue: str, *parts: ast.AST) -> list[Pattern]:
            each = product(*(self.of(part, scope) for part in parts))
            return [_joined(glue, some) for some in islice(each, _MOST_SPELLINGS)]

        match node:
            case ast.Constant(str(text)):
                return [Pattern(_PLACEHOLDER.sub("*", text))]
            case ast.Name("__file__"):
                return [Pattern("", *strings([scope["__file__"]]))]
            case ast.BinOp(left, ast.Div() | ast.Add() as sign, right):
                return joined("/" if isinstance(sign, ast.Div) else "", left, right)
            case ast.JoinedStr(parts):
                return joined("", *parts)
            case (
                ast.FormattedValue(value)
                | ast.BinOp(value, ast.Mod())
                | ast.Call(ast.Attribute(value, "format"))
                | ast.NamedExpr(_, value)
                | ast.Lambda(_, value)
            ):
                return joined("", value)
            case ast.Call(called, given, named) if last_name(called) in ("Field", "field"):
                defaults = [one.value for one in named if "default" in (one.arg or "")]
                return joined("", *defaults or given[:1]) if defaults or given else [_UNKNOWN]
            case ast.Subscript(_, ast.Constant(str(key))):  # as of settings
                return [*self._named((None, f"[{key}]")), _UNKNOWN]
            case ast.List(items) | ast.Tuple(items) | ast.BoolOp(_, items):
                return [one for item in items for one in joined("", item)]
            case ast.IfExp(_, first, second):
                return joined("", first) + joined("", second)
            case ast.Attribute(value, "parent") | ast.Call(ast.Attribute(_, "dirname"), [value]):
                return [one.parent() for one in joined("", value)]
            case ast.Subscript(ast.Attribute(value, "parents"), ast.Constant(int(levels))):
                for _ in range(levels + 1):
                    value = ast.Attribute(value, "parent")
                return joined("", value)
            case ast.Call(ast.Attribute(value, "with_name"), [last]):
                return joined("/", ast.Attribute(value, "parent"), last)
            case ast.Call(ast.Attribute(value, "with_suffix"), [ending]):
                return joined("", value, ending)
            case ast.Call(called, [_, default]) if last_name(called) in ("get", "getenv"):
                is_a_setting = "env" in ast.unparse(called)
                return joined("", default) + ([] if is_a_setting else [_UNKNOWN])
            case ast.Call(called, given, named) if (how := last_name(called)) in _ENDINGS:
                start = [one.value for one in named if one.arg == "root_dir"]
                start = start or [*filter(None, [getattr(called, "value", None)])]
                found = joined("/**/" if how == "rglob" else "/", *start, *given)
                return [Pattern(one.text + _ENDINGS[how], one.start) for one in found]
        node = node.func if isinstance(node, ast.Call) else node
        known = self._named(self._flow.narrowed(node, scope))
        return [*known, _UNKNOWN] if self._flow.may_be_anything(node, scope) else known

    def _named(self, name: Name) -> list[Pattern]:
        if name not in self._known:
            self._known[name] = [_UNKNOWN]  # it may be made from itself
            self._known[name] = sorted(set(self._given(name))) or [_UNKNOWN]
        return self._known[name]

    def _given(self, name: Name) -> Iterator[Pattern]:
        bound = self._flow.given(name)
        is_local = isinstance(name[0], ast.stmt | ast.arguments)
        for value, scope in bound if is_local or len(bound) <= _MOST_NAMESAKES else ():
            for one in self.of(value, scope):
                # A function may be given another path by code that is not used here.
                is_used = value in self._code or self._is_held(one)
                if is_used and PATH.fullmatch(one.text):
                    yield one

    def _is_held(self, pattern: Pattern) -> bool:
        steps = pattern.text.strip("/").split("/") if pattern.text else [Path(pattern.start).name]
        return self._steps.issuperset(step for step in steps if step != "*") and steps != ["*"]


def _joined(glue: str, parts: tuple[Pattern, ...]) -> Pattern:
    """As in a path, a part that is absolute replaces those before it."""
    first = max((place for place, part in enumerate(parts) if part.start), default=0)
    return Pattern(
        glue.join(part.text for part in parts[first:]), parts[first].start if parts else ""
    )
