"""Digests of all that decides a trial's verdict: the world, its code, and each case's parts."""

import inspect
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, replace
from functools import cache, cached_property, partial
from pathlib import Path, PurePath
from typing import Any

from sandbox.core.case import Case
from sandbox.core.values import storable
from sandbox.engine.world import World
from sandbox.files.forms import Form
from sandbox.lock.code_digests import CodeDigests, package_of, reading_deep_code
from sandbox.lock.data_files import project_of
from sandbox.lock.definitions import definitions
from sandbox.suite.digests import FILE, FLOOR, digest, is_installed
from sandbox.suite.suite import Suite

# These say how a case is counted, and not what it asks and expects.
_LABELS = {"id", "kind", "about", "tags", "known_failure", "must_fail"}
# Fixtures have digests of their own, and what a template makes is in the cases. How rows
# read decides no verdict.
_NOT_IN_THE_WORLD = {"name", "fixtures", "templates", "descriptions", "request"}
_EACH_BY_NAME = {"tools", "actions", "floors", "invariants", "tables"}


class Grading:
    """A suite's digests. They are the same in any folder, on any machine and for any seed."""

    def __init__(self, suite: Suite) -> None:
        self._roots: set[tuple[str, str, int]] = set()
        self._held: set[str] = set()  # the strings and paths that code holds on to
        self._suite = suite
        self._folder, self._floors = suite.folder.resolve(), suite.world.floors
        named = suite.settings.world
        self._modules = {named.rpartition(":")[0]} if isinstance(named, str) else set()
        self._describing: dict[int, Any] = {}  # the values under way, by id, to notice a cycle
        self._in_code = False  # whether one of those is code
        self.cases = {case.id: self._case(case) for case in suite.cases}
        self.world = dict(self._world(suite.world))
        self.definitions = {n: digest(self._describe(one)) for n, one in definitions(suite.world)}
        # Stored runs of a world of SQLModel classes and functions have no digests of these.
        if not (
            all(map(_is_sqlmodel, suite.world.tables)) and all(map(callable, suite.world.tools))
        ):
            self.world |= self.definitions

    @cached_property
    @reading_deep_code()
    def code(self) -> dict[str, str]:
        """With the data files that it names."""
        return dict(sorted(self._used.digests.items())) | self._files()

    @reading_deep_code()
    def floors(self) -> dict[str, str]:
        """Each floor with all that it uses, which tells whether a breach would still be one."""
        found, used = defaultdict[str, list[Any]](list), self._used
        every = self._roots, self._held
        for floor in self._floors:
            self._roots, self._held = set(), set()
            described = self._describe(floor)
            keys = {key for root in self._roots for key in used.add(*root)}
            code = {key: used.digests[key] for key in keys}
            found[FLOOR + _called(floor)].append([described, code, self._files(keys)])
        self._roots, self._held = every
        return {name: digest(parts) for name, parts in found.items()}

    def _files(self, only: set[str] | None = None) -> dict[str, str]:
        """A file of another project lies elsewhere on each machine, so it has no name to sign."""
        found = self._used.files(self._suite, held=self._held, only=only)
        for paths in found.named, *found.listed.values():
            paths[:] = [path for path in paths if self._is_near(path.parent)]
        return found.digests(self._folder, FILE)

    def _is_near(self, folder: Path) -> bool:
        common = Path(os.path.commonpath([folder, self._folder]))
        return common.is_relative_to(project_of(self._folder)) or common in self._used.roots

    @cached_property
    def _used(self) -> CodeDigests:
        used = CodeDigests(set(map(package_of, self._modules)) - sys.stdlib_module_names)
        named = (PurePath(name).stem if name.endswith(".py") else name for name in self._modules)
        used.find_patches([*named, *(module for module, _, _ in self._roots)])
        for root in sorted(self._roots):
            used.add(*root)
        return used

    def _case(self, case: Case) -> dict[str, str]:
        parts = self._describe(case).items()
        return {name: digest(part) for name, part in parts if name not in _LABELS}

    def _world(self, world: World) -> Iterator[tuple[str, str]]:
        parts: defaultdict[str, list[Any]] = defaultdict(list)
        for name in (field.name for field in fields(world) if field.name not in _NOT_IN_THE_WORLD):
            value = getattr(world, name)
            if name == "tables":  # what is not code is among the definitions
                value = list(filter(callable, value))
            if name in _EACH_BY_NAME:
                for one in value:
                    # Only a tool's docstring is more than a comment: the agent reads it.
                    words = (inspect.getdoc(one) or "").split() if name == "tools" else []
                    key = f"{name.removesuffix('s')} {_called(one)}"
                    parts[key].append([self._describe(one), words])
            elif value and (name, value) != ("database", "sqlite"):
                parts[f"world's `{name}`"].append(self._describe(value))
        return ((name, digest(part)) for name, part in parts.items())

    def _describe(self, value: Any) -> Any:
        """A value as data. Code becomes its name and the values that it holds on to."""
        if self._in_code and isinstance(value, str | PurePath):
            self._held.add(str(value))
        if value is None or isinstance(value, str | int | float):
            return value
        if id(value) in self._describing:
            return "itself"
        if callable(value) and not isinstance(value, Form):
            if not self._in_code:  # named by the world or a case
                self._modules.add(getattr(value, "__module__", None) or "")
            describe = self._describe_code
        else:
            describe = self._describe_data
        self._describing[id(value)], was_in_code = value, self._in_code
        self._in_code = was_in_code or callable(value)
        described = describe(value)
        self._in_code = was_in_code
        del self._describing[id(value)]
        return described

    def _describe_data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): self._describe(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(digest(self._describe(item)) for item in value)
        if isinstance(value, Form):
            defaults = _defaults(type(value))
            return {name: self._describe(item) for name, item in value if item != defaults[name]}
        if isinstance(value, PurePath):
            return value.name
        if isinstance(value, Iterator):  # to read it would be to use it up
            return type(value).__name__
        plain = storable(value)
        if plain == f"<{type(value).__name__}>" and _is_own(type(value)):
            return self._describe_object(value)
        return plain

    def _describe_code(self, value: Any) -> Any:
        if isinstance(value, partial):
            return self._describe([value.func, value.args, value.keywords])
        if inspect.ismethod(value):
            return self._describe([value.__func__, value.__self__])
        if inspect.isclass(value):
            self._roots.add((value.__module__, value.__qualname__.partition(".")[0], 0))
            return f"{value.__module__}:{value.__qualname__}"
        if hasattr(value, "__wrapped__") and not _is_own(value):  # by a library's decorator
            return self._describe(value.__wrapped__)
        if not inspect.isfunction(value):
            return getattr(value, "__qualname__", None) or self._describe_object(value)
        # A decorator may lend it another function's name, so ask where its code is.
        module, name = value.__globals__.get("__name__", ""), value.__code__.co_qualname
        self._roots.add((module, name.partition(".")[0], value.__code__.co_firstlineno))
        held = [value.__defaults__, value.__kwdefaults__]
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # nothing was put in it
                held.append(cell.cell_contents)
        return [f"{module}:{name}", self._describe(held)]

    def _describe_object(self, holder: Any) -> Any:
        return self._describe([type(holder), getattr(holder, "__dict__", None)])


def fixture_digests(world: World) -> dict[str, str]:
    """By table, and of the rows as they are read, so that a file's layout does not count."""
    tables: defaultdict[str, list[str]] = defaultdict(list)
    for seed in replace(world, background=None).seeds(0):
        for table, rows in seed.tables.items():
            tables[table].append(digest(rows))
    return {f"fixture data of {table}": digest(parts) for table, parts in tables.items()}


@cache
def _defaults(form: type[Form]) -> dict[str, Any]:
    """Left out, so that a new version's new keys change no digest."""
    return {
        name: field.get_default(call_default_factory=True)
        for name, field in form.model_fields.items()
    }


def _called(code: Any) -> str:
    return getattr(getattr(code, "func", code), "__name__", type(code).__name__)


def _is_sqlmodel(entry: Any) -> bool:
    return hasattr(entry, "__table__") and hasattr(entry, "model_fields")


def _is_own(code: Any) -> bool:
    if inspect.isfunction(code):
        return not is_installed(code.__code__.co_filename)
    home = sys.modules.get((code if inspect.isclass(code) else type(code)).__module__)
    file = getattr(home, "__file__", None)
    return file is not None and not is_installed(file)
