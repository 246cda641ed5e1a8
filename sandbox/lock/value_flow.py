"""The values that each name in some Python code may be given, found without running it."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeGuard

Name = tuple[ast.AST | None, str]  # with the function that it is local to
Scope = dict[str, ast.AST]  # the function of each local name
Calls = dict[str, list[tuple[ast.Call, Scope]]]  # by the name that is called
Expression = tuple[ast.AST, Scope]
Modules = Mapping[Path, Sequence[ast.AST]]  # the statements of each file
_CALLS_ITS_ARGUMENT = {"partial": 0, "to_thread": 0, "submit": 0, "run_in_executor": 1}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def strings(trees: Iterable[ast.AST]) -> set[str]:
    nodes = (node for tree in trees for node in ast.walk(tree))
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def passed_to(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(one.value for one in call.keywords)]


class ValueFlow:
    """The calls in some modules, and all that each name in them is given."""

    def __init__(self, modules: Modules) -> None:
        files = ((ast.Constant(str(file.resolve())), body) for file, body in modules.items())
        nodes = [
            p for file, body in files for one in body for p in _scoped(one, {"__file__": file})
        ]
        self.calls: Calls = defaultdict(list)
        for node, scope in nodes:
            if isinstance(node, ast.Call):
                for call in node, *_implied_calls(node, scope.get("__class__")):
                    self.calls[last_name(call.func)].append((call, scope))
        self._classes = {node.name: node for node, _ in nodes if isinstance(node, ast.ClassDef)}
        self._functions = {n.args: n for n, _ in nodes if isinstance(n, _FUNCTIONS)}
        self._variables = {n.id for n, _ in nodes if isinstance(n, ast.Name) and _is_stored(n)}
        self._variables |= {node.arg for node, _ in nodes if isinstance(node, ast.arg)}
        called = {call.func for some in self.calls.values() for call, _ in some}
        named = (n for n, _ in nodes if isinstance(n, ast.Name | ast.Attribute) and n not in called)
        self._handed_around = set(map(last_name, named))  # as a tool is, to its world
        self._lineages = [_lineage(one, self._classes) for one in self._classes.values()]
        self._narrowed: dict[tuple[str, frozenset[str]], Name] = {}
        self.values: dict[Name, list[Expression]] = defaultdict(list)
        self._holders: dict[ast.AST, str] = {}  # the class whose object is given each value
        for node, scope in nodes:
            within = scope.get("__class__")
            for name, value, where in _bindings(node, scope, self.calls, self._classes):
                self.values[name].append((value, where))
                if isinstance(name[0], ast.ClassDef):  # for code outside that class
                    self.values[None, name[1]].append((value, where))
                is_a_field = isinstance(node, ast.Assign | ast.AnnAssign) and node in _body(within)
                if is_a_field or isinstance(name[0], ast.ClassDef):
                    self._holders[value] = last_name(within)
        for class_name in self._classes:
            for call, _ in self.calls[class_name]:
                self._holders |= dict.fromkeys(passed_to(call), class_name)
        self._held_names = {
            name
            for (owner, name), values in self.values.items()
            if not owner and any(value in self._holders for value, _ in values)
        }

    def given(self, name: Name) -> list[Expression]:
        """Like `values`, but in a function's result a parameter has the arguments of all calls."""
        function = self._functions.get(name[0]) if isinstance(name[0], ast.arguments) else name[0]
        return self.values.get((function, name[1]), [])

    def narrowed(self, node: ast.AST, scope: Scope) -> Name:
        """Its name, but without what objects of unrelated classes hold under that name."""
        name = _name_of(node, scope)
        if name[0] or name[1] not in self._held_names:
            return name
        classes: set[str] | None = {last_name(scope.get("__class__"))}
        if isinstance(node, ast.Attribute):
            classes = self._classes_of(node.value, scope)
        if classes is None:
            return name
        if (key := (name[1], frozenset(classes))) not in self._narrowed:
            self._narrowed[key] = own = node, name[1]
            others = self._classes.keys() - self._family(classes)
            self.values[own] = [
                v for v in self.values[name] if self._holders.get(v[0]) not in others
            ]
        return self._narrowed[key]

    def may_be_anything(self, node: ast.AST, scope: Scope) -> bool:
        """As a tool's argument and a row's column may, whatever their defaults are."""
        if isinstance(node, ast.Attribute):
            return self._classes_of(node.value, scope) is None
        function, name = _name_of(node, scope)
        if not isinstance(function, _FUNCTIONS) or function.name == "__init__":
            return False
        is_a_parameter = any(getattr(one, "arg", "") == name for one in ast.walk(function.args))
        is_open = function.name in self._handed_around or not self.calls.get(function.name)
        return is_a_parameter and is_open

    def _classes_of(self, node: ast.AST, scope: Scope) -> set[str] | None:
        """Those here that an object may be of, or None if it comes from code that is not seen."""
        found, seen, waiting = set[str](), set[Name](), [(node, scope)]
        for node, scope in waiting:
            name = _name_of(node.func if isinstance(node, ast.Call) else node, scope)
            if name[1] in ("self", "cls") and "__class__" in scope:
                found.add(last_name(scope["__class__"]))
            elif name[1] in self._classes:
                found.add(name[1])
            elif given := self.given(name):
                waiting += [] if name in seen else given
                seen.add(name)
            elif isinstance(node, ast.Name) and node.id in self._variables:
                return None
            else:
                waiting += [(child, scope) for child in ast.iter_child_nodes(node)]
        return found

    def _family(self, names: set[str]) -> set[str]:
        """These classes, those that inherit from them, and all that any of those inherits from."""
        return {name for line in self._lineages if names & line for name in line}


def _implied_calls(call: ast.Call, within: ast.AST | None) -> list[ast.Call]:
    match call.func, within:
        case called, _ if (at := _CALLS_ITS_ARGUMENT.get(last_name(called), -1)) >= 0:
            given = call.args[at:]
            return [ast.Call(given[0], given[1:], call.keywords)] if given else []
        case called, _ if last_name(called) == "Thread":
            named = {one.arg: one.value for one in call.keywords}
            given = getattr(named.get("args"), "elts", [])
            return [ast.Call(named["target"], given, [])] if "target" in named else []
        case ast.Name("cls"), ast.ClassDef(name):
            return [ast.Call(ast.Name(name), call.args, call.keywords)]
        case ast.Attribute(ast.Call(), "__init__"), ast.ClassDef(bases=bases):  # of super()
            return [ast.Call(base, call.args, call.keywords) for base in bases]
    return []


def _bindings(
    node: ast.AST, scope: Scope, calls: Calls, classes: dict[str, ast.ClassDef]
) -> Iterator[tuple[Name, ast.AST, Scope]]:
    """Each name that the node gives a value to, with the value and the scope of that."""
    match node:
        case ast.Assign(targets, value):
            names = (part for one in targets for part in getattr(one, "elts", [one]))
            yield from ((_name_of(name, scope), value, scope) for name in names)
        case ast.AnnAssign(target, value=ast.expr() as value) | ast.For(target, value):
            yield _name_of(target, scope), value, scope
        case ast.NamedExpr(target, value):
            yield _name_of(target, scope), value, scope
        case ast.Dict(keys, values):
            texts = (getattr(key, "value", None) for key in keys)
            pairs = zip(texts, values, strict=True)
            yield from (((None, f"[{key}]"), one, scope) for key, one in pairs if type(key) is str)
        case ast.keyword(str(field), value):  # perhaps of a dataclass
            yield (None, field), value, scope
        case ast.FunctionDef(name, given) | ast.AsyncFunctionDef(name, given):
            places = _places(node, is_in_class=node in _body(scope.get("__class__")))
            results = (one.value for one in ast.walk(node) if isinstance(one, ast.Return))
            unbound = scope | dict.fromkeys(places, given)  # other calls' arguments do not count
            yield from (((None, name), result, unbound) for result in results if result)
            defaults = [*zip(places[::-1], given.defaults[::-1], strict=False)]
            only_named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
            defaults += [(one.arg, default) for one, default in only_named if default]
            yield from (((node, place), default, scope) for place, default in defaults)
            if name != "__init__":
                yield from _arguments(calls.get(name, []), node, places)
        case ast.ClassDef(name):
            members = _members(node, classes)
            if isinstance(init := members.get("__init__"), ast.FunctionDef):
                yield from _arguments(calls.get(name, []), init, _places(init, is_in_class=True))
            else:  # a dataclass or the like
                hints = {k: ast.dump(v) for k, v in members.items() if isinstance(v, ast.AnnAssign)}
                fields = [field for field, hint in hints.items() if "ClassVar" not in hint]
                yield from _arguments(calls.get(name, []), None, fields)


def _places(function: ast.FunctionDef | ast.AsyncFunctionDef, is_in_class: bool) -> list[str]:
    """The parameters that a call fills. A method's first is not one, whatever it is called."""
    places = [one.arg for one in function.args.posonlyargs + function.args.args]
    is_static = "staticmethod" in map(last_name, function.decorator_list)
    return places[1:] if is_in_class and not is_static else places


def _arguments(
    calls: list[tuple[ast.Call, Scope]], function: ast.AST | None, places: list[str]
) -> Iterator[tuple[Name, ast.AST, Scope]]:
    for call, where in calls:
        passed = [*zip(places, call.args, strict=False)]
        passed += [(one.arg or "", one.value) for one in call.keywords if function]
        yield from (((function, place), argument, where) for place, argument in passed)


def _members(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> dict[str, ast.stmt]:
    """Its methods and annotated fields by name, after those that it inherits."""
    others = {name: one for name, one in classes.items() if name != node.name}
    bases = [others[name] for name in map(last_name, node.bases[::-1]) if name in others]
    inherited = {name: one for base in bases for name, one in _members(base, others).items()}
    return inherited | {last_name(getattr(one, "target", one)): one for one in node.body}


def _lineage(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> set[str]:
    found = [node]
    for one in found:
        bases = (base.value if isinstance(base, ast.Subscript) else base for base in one.bases)
        found += {classes[name] for name in map(last_name, bases) if name in classes} - set(found)
    return {one.name for one in found}


def _body(node: ast.AST | None) -> list[ast.stmt]:
    return getattr(node, "body", [])


def _scoped(node: ast.AST, scope: Scope) -> Iterator[tuple[ast.AST, Scope]]:
    """A `path` that one function writes is not the `path` that another reads."""
    if isinstance(node, ast.ClassDef):
        own = {f"self.{n.attr}" for n in ast.walk(node) if _is_of_self(n) and _is_stored(n)}
        scope = scope | dict.fromkeys(["__class__", *own], node)
    elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        inner = list(ast.walk(node))
        own = {n.id for n in inner if isinstance(n, ast.Name) and _is_stored(n)}
        own |= {n.arg for n in inner if isinstance(n, ast.arg)}
        own -= {name for n in inner if isinstance(n, ast.Global) for name in n.names}
        scope = scope | dict.fromkeys(own, node)
    yield node, scope
    for child in ast.iter_child_nodes(node):
        yield from _scoped(child, scope)


def _name_of(node: ast.AST, scope: Scope) -> Name:
    """Attributes and globals go by their last name alone, so that imports need no following.
    But within a class, what it sets on `self` is its own."""
    if _is_of_self(node):
        return scope.get(f"self.{node.attr}"), node.attr
    if isinstance(node, ast.Name):
        return scope.get(node.id), node.id
    if isinstance(node, ast.Attribute) and last_name(node.value) != "os":  # as in os.path
        return None, node.attr
    return node, ""


def _is_of_self(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self"


def _is_stored(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def last_name(node: ast.AST | None) -> str:
    return next((getattr(node, part) for part in ("id", "attr", "name") if hasattr(node, part)), "")
