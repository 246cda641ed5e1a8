"""What some Python code says of files: which it only reads, which it writes, and which it lists."""

import ast
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain, islice, product

from sandbox.lock.value_flow import (
    Calls,
    Expression,
    Name,
    Scope,
    Values,
    calls_and_values,
    last_name,
    name_of,
    strings,
)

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


class FileUse:
    """What these trees do with files. They are analysed once, and only if that is needed."""

    def __init__(self, trees: Sequence[ast.AST]) -> None:
        self._trees = trees

    @cached_property
    def _analysis(self) -> tuple[Calls, Values]:
        return calls_and_values(self._trees)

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
        listing = {n for n in nodes if isinstance(n, ast.Call) and last_name(n.func) in _LISTS}
        if not listing:
            return set()
        calls, values = self._analysis
        found = (pair for name in _LISTS for pair in calls[name] if pair[0] in listing)
        return {text for call, scope in found for text in _spellings(call, scope, values, {})}


def _spellings(
    node: ast.AST, scope: Scope, values: Values, known: dict[Name, list[str]]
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
        case ast.Call(called, [_, default]) if last_name(called) in ("get", "getenv"):
            return joined("", default)
        case ast.Call(called, given, named) if (how := last_name(called)) in {*_JOINS, *_LISTS}:
            start = [one.value for one in named if one.arg == "root_dir"]
            start = start or [*filter(None, [getattr(called, "value", None)])]
            texts = joined("/**/" if how == "rglob" else "/", *start, *given)
            return [text + _LISTS.get(how, "") for text in texts]
    name = name_of(node.func if isinstance(node, ast.Call) else node, scope)
    if name not in known:
        known[name] = ["*"]  # it may be made from itself
        bound = values.get(name, [])
        if name[0] or len(bound) <= _MOST_NAMESAKES:
            found = {t for one, where in bound for t in _spellings(one, where, values, known)}
            known[name] = sorted(filter(_PATH.fullmatch, found)) or ["*"]
    return known[name]


def _paths(of: Callable[[ast.Call], list[ast.expr]], calls: Calls) -> list[list[Expression]]:
    """Those of each call."""
    every = (pair for some in calls.values() for pair in some)
    return [[(path, scope) for path in of(call)] for call, scope in every]


def _made_of(groups: Iterable[Iterable[Expression]], values: Values) -> Iterator[set[str]]:
    """The strings of each group, back through variables, attributes, arguments and results."""
    parts_of = cache(lambda name: _parts(values.get(name, [])))
    for found, names in map(_parts, groups):
        waiting = list(names)
        for texts, further in map(parts_of, waiting):
            found |= texts
            waiting += further - names
            names |= further
        yield found


def _parts(expressions: Iterable[Expression]) -> tuple[set[str], set[Name]]:
    waiting, names = list(expressions), set[Name]()
    for node, scope in waiting:
        # An output may be named after what was read from a file, which is no output for that.
        if not (isinstance(node, ast.Call) and _READS.search(last_name(node.func))):
            waiting += [(child, scope) for child in ast.iter_child_nodes(node)]
            names.add(name_of(node, scope))
    found = strings(node for node, _ in waiting if isinstance(node, ast.Constant))
    return found, {name for name in names if name[1]}


def _read_paths(call: ast.Call) -> list[ast.expr]:
    if not _READS.search(last_name(call.func)):
        return []
    owner = filter(None, [getattr(call.func, "value", None)])
    return [*call.args, *(one.value for one in call.keywords), *owner]


def _written_paths(call: ast.Call) -> list[ast.expr]:
    name, owner = last_name(call.func), getattr(call.func, "value", None)
    paths = [one.value for one in call.keywords if re.search("file|path", one.arg or "")]
    modes = [*call.args[:2], *(one.value for one in call.keywords if one.arg == "mode")]
    given = modes[1:] if isinstance(call.func, ast.Name) or last_name(owner) == "os" else []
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
    return call.args[1:2] if f"{last_name(owner)}.{name}" in _WRITES_ITS_SECOND else []
