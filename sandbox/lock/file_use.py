"""What some Python code says of files: which it only reads, which it writes, and which it lists."""

import ast
import builtins
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import chain

from sandbox.lock.path_patterns import LISTS, TEMPLATES, PathPatterns, Pattern
from sandbox.lock.value_flow import Expression, Name, ValueFlow, last_name, passed_to, strings

_WRITES_ITS_OWNER = {"write_text", "write_bytes", "touch", "unlink"}
_WRITES_ITS_ARGUMENT = re.compile(
    r"to_(csv|json|html|xml|markdown)|savetxt|write_(csv|jsonl?)|basicConfig|\w*FileHandler|TinyDB"
)
_WRITES_ITS_SECOND = re.compile(r"os\.(replace|rename)|shutil\.(move|copy2?|copyfile)")
_READS = re.compile(r"(^|_)(read|load|open)|^(parse|get_template|from_file)$")
_WRITING_MODE = re.compile(r"[rbt]?[wax+][bt+]*")


class FileUse:
    """What some `code` does with files. `flow` is that of all the modules around it, and is asked
    for only if it is needed. `held` are the strings that the code is known to be given."""

    def __init__(
        self, flow: Callable[[], ValueFlow], code: Collection[ast.AST], held: Collection[str]
    ) -> None:
        self._flow, self._held = flow, held
        self._nodes = {node for part in code for node in ast.walk(part)}
        self.strings = strings(code).union(held)

    def not_inputs(self) -> set[str]:
        """What is written, and what is not seen to be read: a library may write that."""
        return self._unread(self.strings).union(*self.writes)

    @cached_property
    def handed_on(self) -> set[str]:
        """The names that calls are given and are not seen to read: a library may write those."""
        given = self._unread(*self._made_of([chain(*self._paths(_library_arguments))]))
        return {text.rpartition("/")[2] for text in given}

    @cached_property
    def writes(self) -> list[set[str]]:
        """For each call that writes a file, the strings that its path may be made of."""
        return list(filter(None, self._made_of(self._paths(_written_paths))))

    def listed(self) -> set[Pattern]:
        return self._patterns(lambda call: [call] if last_name(call.func) in LISTS else [])

    def opened(self) -> set[Pattern]:
        return self._patterns(lambda call: [] if _written_paths(call) else _read_paths(call))

    def _patterns(self, of: Callable[[ast.Call], list[ast.expr]]) -> set[Pattern]:
        if not any(isinstance(node, ast.Call) and of(node) for node in self._nodes):
            return set()
        steps = {step for text in self.strings for step in text.split("/")}
        patterns = PathPatterns(self._flow(), self._nodes, steps)
        paths = (path for path in chain(*self._paths(of)) if path[0] in self._nodes)
        return {one for path in paths for one in patterns.of(*path)}

    def _unread(self, texts: set[str]) -> set[str]:
        return {text for text in texts if text.rpartition("/")[2] not in self._read}

    @cached_property
    def _read(self) -> set[str]:
        (opened,) = self._made_of([chain(*self._paths(_read_paths))])
        return {text.rpartition("/")[2] for text in (*opened, *self._held)}

    def _paths(self, of: Callable[[ast.Call], list[ast.expr]]) -> list[list[Expression]]:
        """Those of each call."""
        every = (pair for some in self._flow().calls.values() for pair in some)
        return [[(path, scope) for path in of(call)] for call, scope in every]

    def _made_of(self, groups: Iterable[Iterable[Expression]]) -> Iterator[set[str]]:
        """The strings of each group, back through variables, attributes, arguments and results."""
        flow = self._flow()
        parts_of = cache(lambda name: _parts(flow.values.get(name, []), flow))
        for found, names in (_parts(group, flow) for group in groups):
            waiting = list(names)
            for texts, further in map(parts_of, waiting):
                found |= texts
                waiting += further - names
                names |= further
            yield found


def _parts(expressions: Iterable[Expression], flow: ValueFlow) -> tuple[set[str], set[Name]]:
    waiting, names = list(expressions), set[Name]()
    for node, scope in waiting:
        # An output may be named after what was read from a file, which is no output for that.
        if not (isinstance(node, ast.Call) and _READS.search(last_name(node.func))):
            waiting += [(child, scope) for child in ast.iter_child_nodes(node)]
            names.add(flow.narrowed(node, scope))
    found = strings(node for node, _ in waiting if isinstance(node, ast.Constant))
    return found, {name for name in names if name[1]}


def _library_arguments(call: ast.Call) -> list[ast.expr]:
    is_built_in = hasattr(builtins, last_name(call.func))
    return [] if is_built_in else passed_to(call)


def _read_paths(call: ast.Call) -> list[ast.expr]:
    if last_name(call.func) in TEMPLATES:
        return [call]
    if not _READS.search(last_name(call.func)):
        return []
    owner = filter(None, [getattr(call.func, "value", None)])
    return [*passed_to(call), *owner]


def _written_paths(call: ast.Call) -> list[ast.expr]:
    name, owner = last_name(call.func), getattr(call.func, "value", None)
    paths = [one.value for one in call.keywords if re.search("file|path", one.arg or "")]
    modes = [*call.args[:2], *(one.value for one in call.keywords if one.arg == "mode")]
    takes_a_path = isinstance(call.func, ast.Name) or last_name(owner) == "os"
    modes = modes[1:] if takes_a_path and call.args else modes
    is_computed = any(isinstance(mode, ast.Name | ast.Attribute | ast.BinOp) for mode in modes)
    may_write = (takes_a_path and is_computed) or any(map(_WRITING_MODE.fullmatch, strings(modes)))
    if name in ("open", "open_file") and may_write:
        return [*call.args[:1], *paths, *filter(None, [owner])]
    if name in ("NamedTemporaryFile", "mkstemp"):  # with no suffix it is not taken for data
        parts = [one.value for one in call.keywords if one.arg in ("dir", "suffix")]
        return parts if len(parts) == 2 else []
    if name in _WRITES_ITS_OWNER and owner:
        return [owner]
    moves = name in ("replace", "rename") and owner and len(call.args + call.keywords) == 1
    if moves or _WRITES_ITS_ARGUMENT.fullmatch(name):
        return [*call.args[:1], *paths]
    return call.args[1:2] if _WRITES_ITS_SECOND.fullmatch(f"{last_name(owner)}.{name}") else []
