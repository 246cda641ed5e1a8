"""Digests of the definitions that some code uses, and of no others.

An agent often shares a file with its world, so whole files would be too coarse. Syntax trees leave
out comments and layout, and read the same on every version of Python.
"""

import ast
import symtable
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import MappingProxyType
from typing import Any

from sandbox.lock import patches
from sandbox.lock.data_files import Inputs, inputs_of
from sandbox.lock.file_use import FileUse
from sandbox.lock.value_flow import ValueFlow
from sandbox.suite.digests import digest, is_installed
from sandbox.suite.suite import Suite

Target = tuple[str, tuple[str, ...]]  # a module, and a chain of attributes in it
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_AS_A_SCRIPT = {"__name__ == '__main__'", "'__main__' == __name__"}


class _Module:
    """A source file's imports, and the top-level statements that touch each name."""

    def __init__(self, name: str, path: Path) -> None:
        self.package = name if path.stem == "__init__" else name.rpartition(".")[0]
        self.path, self.folder = path, path.resolve().parent
        depth = len(self.package.split(".")) if self.package else 0
        self.root = self.folder.joinpath(*[".."] * depth).resolve()
        self.imports: defaultdict[str, list[Target]] = defaultdict(list)
        self.statements: defaultdict[str, list[ast.stmt]] = defaultdict(list)
        self.body = list(_run_on_import(ast.parse(path.read_bytes()).body))
        for statement in self.body:
            for node in _outside_functions(statement):
                for alias, target in self.imported(node):
                    self.imports[alias].append(target)
            for touched in set(_touched(statement)):
                self.statements[touched].append(statement)
        outside = (node for statement in self.body for node in _outside_functions(statement))
        self.aliases = dict(patches.aliases(outside))
        for statement in self.body:
            for changed in _changed_within(statement) & self.statements.keys():
                if statement not in self.statements[changed]:
                    self.statements[changed].append(statement)

    def imported(self, node: ast.AST) -> Iterator[tuple[str, Target]]:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                yield alias.asname or top, (alias.name if alias.asname else top, ())
        elif isinstance(node, ast.ImportFrom) and (self.package or not node.level):
            home = resolve_name("." * node.level + (node.module or ""), self.package)
            for alias in node.names:
                yield alias.asname or alias.name, (home, (alias.name,))

    def patched(self, statement: ast.stmt, module: str) -> Iterator[Target]:
        """What one of its statements changes in place, in this module or another."""
        if not (chains := set(patches.changed(statement))):
            return
        local = dict(pair for node in ast.walk(statement) for pair in self.imported(node))
        aliases = dict(patches.aliases(ast.walk(statement)))
        for chain in (patches.expanded(chain, aliases) for chain in chains):
            if chain[0] in local:
                home, start = local[chain[0]]
                yield home, start + chain[1:]
            elif chain[0] == patches.THIS_MODULE:
                yield module, chain[1:]
            elif self._binds(chain[0]) and chain[0] in _global_names(statement):
                yield module, chain

    def _binds(self, name: str) -> bool:
        return name in self.statements or name in self.imports or "*" in self.imports


class CodeDigests:
    """Follows names through the user's own modules, and through the packages that are named."""

    def __init__(
        self, packages: set[str], file_of: Callable[[str], str | None] | None = None
    ) -> None:
        self.digests: dict[str, str] = {}
        self._file_of = file_of or _file_of
        self._packages = tuple(f"{package}." for package in packages)
        self._modules: dict[str, _Module | None] = {}
        self._flows: dict[tuple[str, ...], ValueFlow] = {}
        self._resolved: dict[Target, list[str]] = {}
        self._seen: set[tuple[str, str]] = set()
        self._waiting: list[tuple[str, str]] = []
        self._used: dict[str, set[str]] = {}  # what each definition uses
        # By module and name, or "" for any name: each statement elsewhere that changes it.
        self._patches: defaultdict[tuple[str, str], set[tuple[str, ast.stmt]]] = defaultdict(set)

    @property
    def roots(self) -> set[Path]:
        """The folders that the modules are imported from."""
        return {one.root for one in self._modules.values() if one}

    def find_patches(self, modules: Iterable[str]) -> None:
        """In these modules and all that they import. Call it before `add`."""
        waiting, seen = list(modules), set()
        while waiting:
            module = waiting.pop()
            if module in seen or module not in sys.modules or not (source := self._module(module)):
                continue
            seen.add(module)
            waiting.append(module.rpartition(".")[0])
            for statement in source.body:
                for node in _outside_functions(statement):
                    if isinstance(node, ast.Import):
                        waiting += [alias.name for alias in node.names]
                    for _, (home, chain) in source.imported(node):
                        waiting += [home, ".".join([home, *chain])]
                for target in source.patched(statement, module):
                    for owner in self._owners(target, set()):
                        self._patches[owner].add((module, statement))

    def _owners(self, target: Target, seen: set[Target]) -> Iterator[tuple[str, str]]:
        """Where a name is defined, behind any imports and aliases."""
        module, chain = target
        if target in seen or module not in sys.modules:
            return
        seen.add(target)
        if chain and f"{module}.{chain[0]}" in sys.modules:
            yield from self._owners((f"{module}.{chain[0]}", chain[1:]), seen)
        if not (source := self._module(module)):
            return
        for names in {chain, patches.expanded(chain, source.aliases)}:
            first, *rest = [name for name in names if name != patches.THIS_MODULE] or [""]
            yield module, first
            for home, start in source.imports.get(first, ()):
                yield from self._owners((home, (*start, *rest)), seen)
            for home, _ in source.imports.get("*", ()) if first else ():
                yield from self._owners((home, (first, *rest)), seen)

    def add(self, module: str, name: str, line: int = 0) -> set[str]:
        """A top-level name; or, for a function that has none, the statement around its line.
        Returns the keys in `digests` of all that it leads to."""
        if (source := self._module(module)) is None:
            return set()
        names = [name]
        if name not in source.statements:
            around = [one for one in source.body if one.lineno <= line <= (one.end_lineno or 0)]
            names = [touched for one in around for touched in _touched(one)]
        waiting = {meaning for one in names for meaning in self._resolve((module, (one,)))}
        while self._waiting:
            module, name = self._waiting.pop()
            self.digests[f"{module}:{name}"] = self._digest(module, name)
        reached = set[str]()
        while waiting := (waiting & self.digests.keys()) - reached:
            reached |= waiting
            waiting = {used for key in waiting for used in self._used[key]}
        return reached

    def files(
        self,
        suite: Suite,
        folders: Iterable[Path] = (),
        held: Collection[str] = (),
        only: set[str] | None = None,
    ) -> Inputs:
        """The data files that the code so far names, holds or lists; or `only` these keys' code."""
        code, homes = set[ast.stmt](), set[Path]()
        for module, name in (one for one in self._seen if only is None or ":".join(one) in only):
            code.update(self._source(module).statements[name])
            code.update(statement for _, statement in self._patches[module, name])
            homes.update([self._source(module).folder, self._source(module).root])
        return inputs_of(FileUse(self._flow, code, held), [suite.folder, *folders, *homes], suite)

    def _flow(self) -> ValueFlow:
        """What any of these modules writes is an output, even if some code only reads it."""
        names = tuple(sorted(filter(self._modules.get, self._modules)))
        if names not in self._flows:
            self._flows[names] = ValueFlow({m.path: m.body for m in map(self._source, names)})
        return self._flows[names]

    def without_names(self, module: str, name: str) -> list[Any]:
        """All the code that a name leads to, with numbers for its own names and without aliases,
        so that it reads the same after it is renamed or moved. For a new instance only."""
        self._resolve((module, (name,)))
        found, foreign = list[tuple[str, list[ast.stmt]]](), set[str]()
        while self._waiting:
            module, name = self._waiting.pop(0)
            statements = self._source(module).statements[name]
            foreign |= {meaning for meaning in self._uses(module, statements) if ":" not in meaning}
            match statements:
                case [ast.Assign(targets=[ast.Name()], value=ast.Name())] if not found:
                    continue
            found.append((name, statements))
        numbers = {name: number for number, (name, _) in enumerate(found)}
        code = [dump(statements, numbers) for _, statements in found]
        return [code, sorted(foreign)] if code or foreign else []

    def _digest(self, module: str, name: str) -> str:
        """What its names stand for counts too: a new `def all` changes a check elsewhere."""
        statements = self._source(module).statements[name]
        patched = sorted(
            (dump(statement), sorted(self._uses(home, [statement])))
            for home, statement in self._patches[module, name] | self._patches[module, ""]
            if statement not in statements
        )
        uses = self._uses(module, statements)
        self._used[f"{module}:{name}"] = uses.union(*(used for _, used in patched))
        return digest([dump(statements), sorted(uses), *map(list, patched)])

    def _source(self, module: str) -> _Module:
        source = self._modules[module]
        assert source
        return source

    def _uses(self, module: str, statements: list[ast.stmt]) -> set[str]:
        source = self._source(module)
        meanings = set()
        for statement in statements:
            nodes, free = list(ast.walk(statement)), _global_names(statement)
            local = dict(pair for node in nodes for pair in source.imported(node))
            for first, *rest in _chains(nodes):
                if first in local:
                    home, chain = local[first]
                    meanings.update(self._resolve((home, (*chain, *rest))))
                elif first in free:
                    meanings.update(self._resolve((module, (first, *rest))))
        return meanings

    def _resolve(self, target: Target) -> list[str]:
        if target not in self._resolved:
            self._resolved[target] = []  # imports may go round in a circle
            self._resolved[target] = list(self._meanings(*target))
        return self._resolved[target]

    def _meanings(self, module: str, chain: tuple[str, ...]) -> Iterator[str]:
        source = self._module(module)
        if source is None:
            if chain and self._module(f"{module}.{chain[0]}"):  # as in a folder with no __init__
                yield from self._resolve((f"{module}.{chain[0]}", chain[1:]))
            else:
                yield ".".join([module, *chain[:1]])
            return
        if not chain:  # the module itself is handed around, so any of it may be used
            for name in list(source.statements):
                yield from self._resolve((module, (name,)))
            return
        name, rest = chain[0], chain[1:]
        for home, start in source.imports.get(name, ()):
            yield from self._resolve((home, start + rest))
        if name in source.statements:
            yield f"{module}:{name}"
            if (module, name) not in self._seen:
                self._seen.add((module, name))
                self._waiting.append((module, name))
        elif source.package == module and self._module(f"{module}.{name}"):
            yield from self._resolve((f"{module}.{name}", rest))
        for home, _ in source.imports.get("*", ()):  # it may replace what the module defines
            yield from self._resolve((home, chain))

    def _module(self, name: str) -> _Module | None:
        if name not in self._modules:
            self._modules[name] = None
            file = self._file_of(name)
            named = f"{name}.".startswith(self._packages)
            if file and file.endswith(".py") and (named or not is_installed(file)):
                self._modules[name] = _Module(name, Path(file))
        return self._modules[name]


@contextmanager
def reading_deep_code() -> Iterator[None]:
    """Each `elif` lies inside the last, so a long chain is deeper than Python's usual limit."""
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, 8_000))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def package_of(module: str) -> str:
    """A world's own package is followed even if it is installed, but never this engine."""
    parts = module.split(".")
    return ".".join(parts[: 2 if parts[0] == "sandbox" else 1])


def _file_of(name: str) -> str | None:
    if name in sys.modules:
        return getattr(sys.modules[name], "__dict__", {}).get("__file__")
    parent = name.rpartition(".")[0]
    above = _file_of(parent) if parent and parent not in sys.modules else None
    if above and is_installed(above):  # looking inside would import it
        return None
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return None
    return spec.origin if spec else None


def _run_on_import(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.If) and ast.unparse(statement.test) in _AS_A_SCRIPT:
            yield from statement.orelse
        else:
            yield statement


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if not isinstance(node, (*_DEFINITIONS, ast.Lambda, ast.comprehension)):
        for child in ast.iter_child_nodes(node):
            yield from _outside_functions(child)


def _touched(statement: ast.stmt) -> Iterator[str]:
    """The names that a top-level statement binds, or may change in place."""
    for node in _outside_functions(statement):
        if isinstance(node, _DEFINITIONS):
            yield node.name
            yield from (
                n for one in ast.walk(node) if isinstance(one, ast.Global) for n in one.names
            )
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del):
            yield from _root(node)
        elif isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            receiver = [call.func] if isinstance(call.func, ast.Attribute) else []
            yield from (name for part in [*receiver, *call.args[:1]] for name in _root(part))


def _changed_within(statement: ast.stmt) -> set[str]:
    """The globals that it changes in place, at any depth: in a function, or in an expression."""
    names = {
        name
        for node in ast.walk(statement)
        if isinstance(node, ast.Attribute | ast.Subscript)
        and (not isinstance(node.ctx, ast.Load) or getattr(node, "attr", "") in patches.IN_PLACE)
        for name in _root(node)
    }
    return names and names & _global_names(statement)


def _root(node: ast.AST) -> list[str]:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return [node.id] if isinstance(node, ast.Name) else []


def _global_names(statement: ast.stmt) -> set[str]:
    """A local variable that shares its name with the agent does not bring the agent in."""
    tables = [symtable.symtable(ast.unparse(statement), "<lock>", "exec")]
    # Python 3.14 no longer lists the names in a local variable's annotation.
    hints = (node.annotation for node in ast.walk(statement) if isinstance(node, ast.AnnAssign))
    names = {node.id for hint in hints for node in ast.walk(hint) if isinstance(node, ast.Name)}
    for table in tables:
        tables += table.get_children()
        own_scope = isinstance(table, symtable.Function)
        names |= {
            symbol.get_name()
            for symbol in table.get_symbols()
            if symbol.is_referenced() and (symbol.is_global() or not own_scope)
        }
    return names


def _chains(nodes: list[ast.AST]) -> Iterator[list[str]]:
    """Each name with the attributes that are read from it, as in `rules.limits.CAP`."""
    inner = {node.value for node in nodes if isinstance(node, ast.Attribute)}
    for node in nodes:
        if node not in inner:
            attributes = []
            while isinstance(node, ast.Attribute):
                attributes.append(node.attr)
                node = node.value
            if isinstance(node, ast.Name):
                yield [node.id, *reversed(attributes)]


def dump(node: Any, renamed: Mapping[str, int] = MappingProxyType({})) -> str:
    """A tree as text, without docstrings or the empty fields that newer Pythons add."""
    if isinstance(node, list):
        return f"[{','.join(dump(item, renamed) for item in node if not _is_docstring(item))}]"
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        parts = [part for part in node.values if getattr(part, "value", None) != ""]
        return "f" + dump(parts, renamed)
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = (
        f"{name}={dump(renamed.get(value, value) if name in ('id', 'name') else value, renamed)}"
        for name, value in ast.iter_fields(node)
        if value not in (None, [])
    )
    return f"{type(node).__name__}({','.join(fields)})"


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
