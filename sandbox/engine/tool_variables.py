"""Noticing that a variable which a world's tools can reach has changed."""

import dis
import gc
import itertools
import sys
import sysconfig
from collections.abc import Collection, Iterator
from functools import lru_cache, partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from sandbox.engine.world import World

_MOST_OBJECTS = 5000
_PLAIN = str, bytes, int, float, type(None)
_HOLDERS = Collection, CellType, MethodType, partial, SimpleNamespace, staticmethod, classmethod
_LAZY = "sqlalchemy", "pydantic"  # whose objects fill themselves in as they are used
_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def variables_digest(world: World) -> int:
    """It says only where to look closer: a harmless cache changes it too."""
    found: list[Any] = []
    for value in reachable(world):
        if isinstance(value, _PLAIN):
            found.append(value)
        elif isinstance(value, itertools.count):
            found.append(repr(value))
        elif isinstance(value, dict | set | list):
            found.append(len(value))
    return hash(repr(found))


def reachable(world: World) -> Iterator[Any]:
    """The globals, closures and attributes that the tools' own code names."""
    tools = [*world.tools, *world.actions, world.afterwards]
    functions = (tool.func if isinstance(tool, partial) else tool for tool in tools)
    packages = {_module_of(function).partition(".")[0] for function in functions}

    def is_own(value: Any) -> bool:
        name = _module_of(value)
        package, file = name.partition(".")[0], getattr(sys.modules.get(name), "__file__", None)
        local = bool(file) and not str(file).startswith(_INSTALLED)
        return package != "sandbox" and (local or package in packages - sys.stdlib_module_names)

    queue, seen = [(tool, ()) for tool in tools], set()
    for value, names in itertools.islice(queue, _MOST_OBJECTS):  # it grows on the way
        if isinstance(value, _PLAIN):
            yield value
        elif (key := (id(value), isinstance(value, ModuleType) and names)) not in seen:
            seen.add(key)
            yield value
            inside = _inside(value, names, is_own(value))
            queue += itertools.islice(inside, max(_MOST_OBJECTS - len(queue), 0))


def _inside(value: Any, names: tuple[str, ...], own: bool) -> Iterator[Any]:
    """What a value holds, each with the names that the code which reached it uses."""
    held: list[Any] = []
    if isinstance(value, FunctionType):
        names = names_read(value.__code__) if own else ()
        held = [value.__globals__.get(name) for name in names]
        cells = zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
        held += [cell for name, cell in cells if name in names or not own]
        held += [value.__defaults__, value.__kwdefaults__, vars(value)]
    elif isinstance(value, ModuleType):
        held = [vars(value).get(name) for name in names if own]
    elif isinstance(value, type):
        members = list(vars(value).items()) if own else []  # libraries keep caches in dunders
        held = [item for name, item in members if not name.endswith("__") or name == "__call__"]
        held += value.__bases__
    elif own or (isinstance(value, _HOLDERS) and not _module_of(value).startswith(_LAZY)):
        held = gc.get_referents(value)
    return ((item, names) for item in held)


@lru_cache(maxsize=4096)
def names_read(code: CodeType) -> tuple[str, ...]:
    """Those that the code reads. A log that it only adds to cannot change what it does."""
    used = {*code.co_names, *code.co_freevars}
    names = [
        one.argval
        for one, following in itertools.pairwise(dis.get_instructions(code))
        if isinstance(one.argval, str) and one.argval in used
        if following.argval not in ("append", "extend", "add")
    ]
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return tuple(dict.fromkeys(itertools.chain(names, *map(names_read, inner))))


def _module_of(value: Any) -> str:
    if isinstance(value, ModuleType):
        return value.__name__
    cached = hasattr(type(value), "cache_info")
    named = cached or isinstance(value, FunctionType | MethodType | type)
    return str((value if named else type(value)).__module__)
