"""The values that each name in some Python code may be given, found without running it."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeGuard

Name = tuple[ast.AST | None, str]  # with the function that it is local to
Scope = dict[str, ast.AST]  # the function of each local name
Calls = dict[str, list[tuple[ast.Call, Scope]]]  # by the name that is called
Expression = tuple[ast.AST, Scope]
Values = dict[Name, list[Expression]]  # all that each name is given


def strings(trees: Iterable[ast.AST]) -> set[str]:
    nodes = (node for tree in trees for node in ast.walk(tree))
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def calls_and_values(trees: Iterable[ast.AST]) -> tuple[Calls, Values]:
    nodes = [pair for tree in trees for pair in _scoped(tree, {})]
    calls: Calls = defaultdict(list)
    for node, scope in nodes:
        if isinstance(node, ast.Call):
            for call in node, *_implied_calls(node, scope.get("__class__")):
                calls[last_name(call.func)].append((call, scope))
    classes = {node.name: node for node, _ in nodes if isinstance(node, ast.ClassDef)}
    values: Values = defaultdict(list)
    for node, scope in nodes:
        for name, value, where in _bindings(node, scope, calls, classes):
            values[name].append((value, where))
            if isinstance(name[0], ast.ClassDef):  # for code outside that class
                values[None, name[1]].append((value, where))
    return calls, values


def _implied_calls(call: ast.Call, within: ast.AST | None) -> list[ast.Call]:
    match call.func, within:
        case called, _ if last_name(called) == "partial" and call.args:
            return [ast.Call(call.args[0], call.args[1:], call.keywords)]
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
            yield from ((name_of(name, scope), value, scope) for name in names)
        case ast.AnnAssign(target, value=ast.expr() as value) | ast.For(target, value):
            yield name_of(target, scope), value, scope
        case ast.keyword(str(field), value):  # perhaps of a dataclass
            yield (None, field), value, scope
        case ast.FunctionDef(name, given) | ast.AsyncFunctionDef(name, given):
            places = _places(node, is_in_class=node in getattr(scope.get("__class__"), "body", ()))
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


def name_of(node: ast.AST, scope: Scope) -> Name:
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
