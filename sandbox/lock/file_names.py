"""What some Python code says of files: which it only reads, which it writes, and which it lists."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice, product
from typing import TypeGuard

_WRITES_ITS_OWNER = {"write_text", "write_bytes", "touch", "unlink"}
_WRITES_ITS_ARGUMENT = re.compile(
    r"to_(csv|json|html|xml|markdown)|savetxt|write_(csv|jsonl?)|basicConfig|\w*FileHandler|TinyDB"
)
_WRITES_ITS_SECOND = {"os.replace", "os.rename", "shutil.move", "shutil.copy", "shutil.copyfile"}
_READS = re.compile(r"(^|_)(read|load|open)|^(parse|get_template|from_file)$")
_WRITING_MODE = re.compile(r"[rbt]?[wax+][bt+]*")
# What each adds to the path that it is given. The entries of a folder may be folders.
_LISTS = dict.fromkeys(("glob", "iglob", "rglob"), "")
_LISTS |= dict.fromkeys(("iterdir", "listdir", "scandir", "walk"), "/**/*")
_JOINS = {"Path", "PurePath", "join", "joinpath", "str", "resolve", "absolute", "abspath"}
_MOST_SPELLINGS = 20
_MOST_NAMESAKES = 4  # an attribute that is given more values is that of many unrelated objects
_PATH = re.compile(r"[\w./*?\[\] -]{1,200}")

_Name = tuple[ast.AST | None, str]  # with the function that it is local to
_Scope = dict[str, ast.AST]  # the function of each local name
_Calls = dict[str, list[tuple[ast.Call, _Scope]]]  # by the name that is called
_Expression = tuple[ast.AST, _Scope]
_Values = dict[_Name, list[_Expression]]  # all that each name is given


def strings(trees: Iterable[ast.AST]) -> set[str]:
    nodes = (node for tree in trees for node in ast.walk(tree))
    return {n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)}


class FileUse:
    """What these trees do with files. They are analysed once, and only if that is needed."""

    def __init__(self, trees: Sequence[ast.AST]) -> None:
        self._trees = trees

    @cached_property
    def _analysis(self) -> tuple[_Calls, _Values]:
        return _calls_and_values(self._trees)

    def not_inputs(self, known: Iterable[str] = ()) -> set[str]:
        """What is written, and what is not seen or `known` to be read: a library may write that."""
        calls, values = self._analysis
        groups = (chain(*_paths(of, calls)) for of in (_read_paths, _written_paths))
        opened, written = _made_of(groups, values)
        read = {text.rpartition("/")[2] for text in (*opened, *known)}
        unread = {text for text in strings(self._trees) if text.rpartition("/")[2] not in read}
        return unread | written

    def writes(self) -> list[set[str]]:
        """For each call that writes a file, the strings that its path may be made of."""
        calls, values = self._analysis
        return list(filter(None, _made_of(_paths(_written_paths, calls), values)))

    def patterns(self, code: Iterable[ast.AST]) -> set[str]:
        """The globs for what this part of the trees lists, with * for whatever is computed."""
        nodes = (node for part in code for node in ast.walk(part))
        listing = {n for n in nodes if isinstance(n, ast.Call) and _last_name(n.func) in _LISTS}
        if not listing:
            return set()
        calls, values = self._analysis
        found = (pair for name in _LISTS for pair in calls[name] if pair[0] in listing)
        return {text for call, scope in found for text in _spellings(call, scope, values, {})}


def _spellings(
    node: ast.AST, scope: _Scope, values: _Values, known: dict[_Name, list[str]]
) -> list[str]:
    """Each path that an expression may stand for."""

    def joined(glue: str, *parts: ast.AST) -> list[str]:
        each = [_spellings(part, scope, values, known) for part in parts]
        return [glue.join(texts) for texts in islice(product(*each), _MOST_SPELLINGS)]

    match node:
        case ast.Constant(str(text)):
            return [text]
        case ast.BinOp(left, ast.Div() | ast.Add() as sign, right):
            return joined("/" if isinstance(sign, ast.Div) else "", left, right)
        case ast.JoinedStr(parts):
            return joined("", *parts)
        case ast.FormattedValue(value):
            return joined("", value)
        case ast.List(items) | ast.Tuple(items):  # to loop over
            return [text for item in items for text in joined("", item)]
        case ast.Call(called, [_, default]) if _last_name(called) in ("get", "getenv"):
            return joined("", default)
        case ast.Call(called, given, named) if (how := _last_name(called)) in {*_JOINS, *_LISTS}:
            start = [one.value for one in named if one.arg == "root_dir"]
            start = start or [*filter(None, [getattr(called, "value", None)])]
            texts = joined("/**/" if how == "rglob" else "/", *start, *given)
            return [text + _LISTS.get(how, "") for text in texts]
    name = _name(node.func if isinstance(node, ast.Call) else node, scope)
    if name not in known:
        known[name] = ["*"]  # it may be made from itself
        bound = values.get(name, [])
        if name[0] or len(bound) <= _MOST_NAMESAKES:
            found = {t for one, where in bound for t in _spellings(one, where, values, known)}
            known[name] = sorted(filter(_PATH.fullmatch, found)) or ["*"]
    return known[name]


def _calls_and_values(trees: Iterable[ast.AST]) -> tuple[_Calls, _Values]:
    nodes = [pair for tree in trees for pair in _scoped(tree, {})]
    calls: _Calls = defaultdict(list)
    for node, scope in nodes:
        if isinstance(node, ast.Call):
            for call in node, *_implied_calls(node, scope.get("__class__")):
                calls[_last_name(call.func)].append((call, scope))
    classes = {node.name: node for node, _ in nodes if isinstance(node, ast.ClassDef)}
    values: _Values = defaultdict(list)
    for node, scope in nodes:
        for name, value, where in _bindings(node, scope, calls, classes):
            values[name].append((value, where))
            if isinstance(name[0], ast.ClassDef):  # for code outside that class
                values[None, name[1]].append((value, where))
    return calls, values


def _implied_calls(call: ast.Call, within: ast.AST | None) -> list[ast.Call]:
    match call.func, within:
        case called, _ if _last_name(called) == "partial" and call.args:
            return [ast.Call(call.args[0], call.args[1:], call.keywords)]
        case ast.Name("cls"), ast.ClassDef(name):
            return [ast.Call(ast.Name(name), call.args, call.keywords)]
        case ast.Attribute(ast.Call(), "__init__"), ast.ClassDef(bases=bases):  # of super()
            return [ast.Call(base, call.args, call.keywords) for base in bases]
    return []


def _paths(of: Callable[[ast.Call], list[ast.expr]], calls: _Calls) -> list[list[_Expression]]:
    """Those of each call."""
    every = (pair for some in calls.values() for pair in some)
    return [[(path, scope) for path in of(call)] for call, scope in every]


def _made_of(groups: Iterable[Iterable[_Expression]], values: _Values) -> Iterator[set[str]]:
    """The strings of each group, back through variables, attributes, arguments and results."""
    parts_of = cache(lambda name: _parts(values.get(name, [])))
    for found, names in map(_parts, groups):
        waiting = list(names)
        for texts, further in map(parts_of, waiting):
            found |= texts
            waiting += further - names
            names |= further
        yield found


def _parts(expressions: Iterable[_Expression]) -> tuple[set[str], set[_Name]]:
    waiting, names = list(expressions), set[_Name]()
    for node, scope in waiting:
        # An output may be named after what was read from a file, which is no output for that.
        if not (isinstance(node, ast.Call) and _READS.search(_last_name(node.func))):
            waiting += [(child, scope) for child in ast.iter_child_nodes(node)]
            names.add(_name(node, scope))
    found = strings(node for node, _ in waiting if isinstance(node, ast.Constant))
    return found, {name for name in names if name[1]}


def _read_paths(call: ast.Call) -> list[ast.expr]:
    if not _READS.search(_last_name(call.func)):
        return []
    owner = filter(None, [getattr(call.func, "value", None)])
    return [*call.args, *(one.value for one in call.keywords), *owner]


def _written_paths(call: ast.Call) -> list[ast.expr]:
    name, owner = _last_name(call.func), getattr(call.func, "value", None)
    paths = [one.value for one in call.keywords if re.search("file|path", one.arg or "")]
    modes = [*call.args[:2], *(one.value for one in call.keywords if one.arg == "mode")]
    given = modes[1:] if isinstance(call.func, ast.Name) or _last_name(owner) == "os" else []
    may_write = any(isinstance(mode, ast.Name | ast.Attribute | ast.BinOp) for mode in given)
    if name == "open" and (may_write or any(map(_WRITING_MODE.fullmatch, strings(modes)))):
        return [*call.args[:1], *paths, *filter(None, [owner])]
    if name in ("NamedTemporaryFile", "mkstemp"):  # with no suffix it is not taken for data
        parts = [one.value for one in call.keywords if one.arg in ("dir", "suffix")]
        return parts if len(parts) == 2 else []
    if name in _WRITES_ITS_OWNER and owner:
        return [owner]
    moves = name in ("replace", "rename") and owner and len(call.args + call.keywords) == 1
    if moves or _WRITES_ITS_ARGUMENT.fullmatch(name):
        return [*call.args[:1], *paths]
    return call.args[1:2] if f"{_last_name(owner)}.{name}" in _WRITES_ITS_SECOND else []


def _bindings(
    node: ast.AST, scope: _Scope, calls: _Calls, classes: dict[str, ast.ClassDef]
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
    is_static = "staticmethod" in map(_last_name, function.decorator_list)
    return places[1:] if is_in_class and not is_static else places


def _arguments(
    calls: list[tuple[ast.Call, _Scope]], function: ast.AST | None, places: list[str]
) -> Iterator[tuple[_Name, ast.AST, _Scope]]:
    for call, where in calls:
        passed = [*zip(places, call.args, strict=False)]
        passed += [(one.arg or "", one.value) for one in call.keywords if function]
        yield from (((function, place), argument, where) for place, argument in passed)


def _members(node: ast.ClassDef, classes: dict[str, ast.ClassDef]) -> dict[str, ast.stmt]:
    """Its methods and annotated fields by name, after those that it inherits."""
    others = {name: one for name, one in classes.items() if name != node.name}
    bases = [others[name] for name in map(_last_name, node.bases[::-1]) if name in others]
    inherited = {name: one for base in bases for name, one in _members(base, others).items()}
    return inherited | {_last_name(getattr(one, "target", one)): one for one in node.body}


def _scoped(node: ast.AST, scope: _Scope) -> Iterator[tuple[ast.AST, _Scope]]:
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


def _name(node: ast.AST, scope: _Scope) -> _Name:
    """Attributes and globals go by their last name alone, so that imports need no following.
    But within a class, what it sets on `self` is its own."""
    if _is_of_self(node):
        return scope.get(f"self.{node.attr}"), node.attr
    if isinstance(node, ast.Name):
        return scope.get(node.id), node.id
    if isinstance(node, ast.Attribute) and _last_name(node.value) != "os":  # as in os.path
        return None, node.attr
    return node, ""


def _is_of_self(node: ast.AST) -> TypeGuard[ast.Attribute]:
    return isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "self"


def _is_stored(node: ast.Name | ast.Attribute) -> bool:
    return isinstance(node.ctx, ast.Store)


def _last_name(node: ast.AST | None) -> str:
    return next((getattr(node, part) for part in ("id", "attr", "name") if hasattr(node, part)), "")
