"""The strings in some Python code, and those of them that name no file that it only reads."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

_WRITES_ITS_OWNER = {"write_text", "write_bytes", "touch", "unlink"}
_WRITES_ITS_ARGUMENT = re.compile(
    r"to_(csv|json|html|xml|markdown)|savetxt|write_(csv|json)|basicConfig|\w*FileHandler|TinyDB"
)
_WRITES_ITS_SECOND = {"os.replace", "os.rename", "shutil.move", "shutil.copy", "shutil.copyfile"}
_READS = re.compile(r"(^|_)(read|load|open)|^(parse|get_template|from_file)$")
_WRITING_MODE = re.compile(r"[rbt]?[wax+][bt+]*")

_Name = tuple[ast.AST | None, str]  # with the function that it is local to
_Scope = dict[str, ast.AST]  # the function of each local name
_Calls = dict[str, list[tuple[ast.Call, _Scope]]]  # by the name that is called
_Values = dict[_Name, list[tuple[ast.AST, _Scope]]]  # all that each name is given


def strings(trees: Iterable[ast.AST]) -> set[str]:
    nodes = (node for tree in trees for node in ast.walk(tree))
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


def not_inputs(trees: Sequence[ast.AST], known: Iterable[str] = ()) -> set[str]:
    """What is written, and what is not seen or `known` to be read: a library may write that."""
    calls, values = _calls_and_values(trees)
    read = {text.rpartition("/")[2] for text in (*_given_to(_read_paths, calls, values), *known)}
    unread = {text for text in strings(trees) if text.rpartition("/")[2] not in read}
    return unread | _given_to(_written_paths, calls, values)


def _calls_and_values(trees: Iterable[ast.AST]) -> tuple[_Calls, _Values]:
    nodes = [pair for tree in trees for pair in _scoped(tree, {})]
    calls: _Calls = defaultdict(list)
    for node, scope in nodes:
        if isinstance(node, ast.Call):
            calls[_last_name(node.func)].append((node, scope))
    values: _Values = defaultdict(list)
    for node, scope in nodes:
        for name, value, where in _bindings(node, scope, calls):
            values[name].append((value, where))
    return calls, values


def _given_to(
    paths: Callable[[ast.Call], list[ast.expr]], calls: _Calls, values: _Values
) -> set[str]:
    """From each such path back through variables, attributes, arguments and results."""
    unfollowed = dict(values)
    waiting: list[tuple[ast.AST, _Scope]] = [
        (path, scope) for some in calls.values() for call, scope in some for path in paths(call)
    ]
    for node, scope in waiting:
        # An output may be named after what was read from a file, which is no output for that.
        if not (isinstance(node, ast.Call) and _READS.search(_last_name(node.func))):
            waiting += [(child, scope) for child in ast.iter_child_nodes(node)]
            waiting += unfollowed.pop(_name(node, scope), [])
    return strings(node for node, _ in waiting if isinstance(node, ast.Constant))


def _read_paths(call: ast.Call) -> list[ast.expr]:
    if not _READS.search(_last_name(call.func)):
        return []
    owner = filter(None, [getattr(call.func, "value", None)])
    return [*call.args, *(one.value for one in call.keywords), *owner]


def _written_paths(call: ast.Call) -> list[ast.expr]:
    name, owner = _last_name(call.func), getattr(call.func, "value", None)
    paths = [one.value for one in call.keywords if re.search("file|path", one.arg or "")]
    modes = [*call.args[:2], *(one.value for one in call.keywords if one.arg == "mode")]
    given = modes[1:] if isinstance(call.func, ast.Name) else []
    may_write = any(isinstance(mode, ast.Name | ast.Attribute) for mode in given)
    if name == "open" and (may_write or any(map(_WRITING_MODE.fullmatch, strings(modes)))):
        return [*call.args[:1], *paths, *filter(None, [owner])]
    if name in _WRITES_ITS_OWNER and owner:
        return [owner]
    moves = name in ("replace", "rename") and owner and len(call.args + call.keywords) == 1
    if moves or _WRITES_ITS_ARGUMENT.fullmatch(name):
        return [*call.args[:1], *paths]
    return call.args[1:2] if f"{_last_name(owner)}.{name}" in _WRITES_ITS_SECOND else []


def _bindings(
    node: ast.AST, scope: _Scope, calls: _Calls
) -> Iterator[tuple[_Name, ast.AST, _Scope]]:
    """Each name that the node gives a value to, with the value and the scope of that."""
    match node:
        case ast.Assign(targets, value):
            names = (part for one in targets for part in getattr(one, "elts", [one]))
            yield from ((_name(name, scope), value, scope) for name in names)
        case ast.AnnAssign(target, value=ast.expr() as value) | ast.For(target, value):
            yield _name(target, scope), value, scope
        case ast.keyword(str(field), value):  # perhaps of a dataclass
            yield (None, field), value, scope
        case ast.FunctionDef(name, given) | ast.AsyncFunctionDef(name, given):
            places = [one.arg for one in given.posonlyargs + given.args if one.arg != "self"]
            results = (one.value for one in ast.walk(node) if isinstance(one, ast.Return))
            unbound = scope | dict.fromkeys(places, given)  # other calls' arguments do not count
            yield from (((None, name), result, unbound) for result in results if result)
            defaults = [*zip(places[::-1], given.defaults[::-1], strict=False)]
            only_named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
            defaults += [(one.arg, default) for one, default in only_named if default]
            yield from (((node, place), default, scope) for place, default in defaults)
            called_as = _last_name(scope.get("__class__")) if name == "__init__" else name
            for call, where in calls.get(called_as, ()):
                passed = [*zip(places, call.args, strict=False)]
                passed += [(one.arg or "", one.value) for one in call.keywords]
                yield from (((node, place), argument, where) for place, argument in passed)


def _scoped(node: ast.AST, scope: _Scope) -> Iterator[tuple[ast.AST, _Scope]]:
    """A `path` that one function writes is not the `path` that another reads."""
    if isinstance(node, ast.ClassDef):
        scope = scope | {"__class__": node}
    elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        inner = list(ast.walk(node))
        own = {n.id for n in inner if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
        own |= {n.arg for n in inner if isinstance(n, ast.arg)}
        own -= {name for n in inner if isinstance(n, ast.Global) for name in n.names}
        scope = scope | dict.fromkeys(own, node)
    yield node, scope
    for child in ast.iter_child_nodes(node):
        yield from _scoped(child, scope)


def _name(node: ast.AST, scope: _Scope) -> _Name:
    """Attributes and globals go by their last name alone, so that imports need no following."""
    if isinstance(node, ast.Name):
        return scope.get(node.id), node.id
    if isinstance(node, ast.Attribute) and _last_name(node.value) != "os":  # as in os.path
        return None, node.attr
    return node, ""


def _last_name(node: ast.AST | None) -> str:
    return next((getattr(node, part) for part in ("id", "attr", "name") if hasattr(node, part)), "")
