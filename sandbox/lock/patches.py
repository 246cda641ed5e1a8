"""What a statement changes in place, seen through aliases, `setattr` and `globals()`."""

import ast
from collections.abc import Iterator, Mapping
from types import MappingProxyType

Chain = tuple[str, ...]  # a name and its attributes
THIS_MODULE = "globals()"  # a chain may start with it

# The methods by which a list, dict or set changes itself.
IN_PLACE = {
    name
    for changing, frozen in [(list, tuple), (dict, MappingProxyType), (set, frozenset)]
    for name in set(dir(changing)) - set(dir(frozen)) - {"copy", "fromkeys"}
}


def aliases(nodes: Iterator[ast.AST]) -> Iterator[tuple[str, Chain]]:
    for node in nodes:
        match node:
            case (
                ast.Assign(targets=[ast.Name(name)], value=value)
                | ast.AnnAssign(target=ast.Name(name), value=value)
            ) if value and (chain := _chain(value)) is not None:
                yield name, chain


def expanded(chain: Chain, known: Mapping[str, Chain]) -> Chain:
    seen = set()
    while chain and chain[0] in known and chain[0] not in seen:
        seen.add(chain[0])
        chain = known[chain[0]] + chain[1:]
    return chain


def changed(statement: ast.stmt) -> Iterator[Chain]:
    for node in ast.walk(statement):
        match node:
            case ast.Attribute(ctx=use) | ast.Subscript(ctx=use) if not isinstance(use, ast.Load):
                chain = _chain(node)
            case ast.Call(func=ast.Attribute(holder, method)) if method in IN_PLACE:
                chain = _chain(holder)
            case ast.Call(func=ast.Name("setattr" | "delattr"), args=[holder, attribute, *_]):
                chain = _attribute(holder, attribute)
            case _:
                continue
        if chain is not None:
            yield chain


def _chain(node: ast.AST) -> Chain | None:
    """An item stands for all of what holds it."""
    match node:
        case ast.Name(name):
            return (name,)
        case ast.Call(func=ast.Name("globals")):
            return (THIS_MODULE,)
        case ast.Subscript(ast.Attribute(attr="modules"), ast.Name("__name__")):
            return (THIS_MODULE,)
        case ast.Attribute(holder, "__dict__") | ast.Call(func=ast.Name("vars"), args=[holder]):
            return _chain(holder)
        case ast.Attribute(holder, name):
            return _attribute(holder, ast.Constant(name))
        case ast.Call(func=ast.Name("getattr"), args=[holder, attribute, *_]):
            return _attribute(holder, attribute)
        case ast.Subscript(holder, item):  # of a module's dict, it is an attribute
            return _attribute(holder, item)
    return None


def _attribute(holder: ast.AST, name: ast.AST) -> Chain | None:
    chain = _chain(holder)
    if chain is not None and isinstance(name, ast.Constant) and isinstance(name.value, str):
        return (*chain, name.value)
    return chain
