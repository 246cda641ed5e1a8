"""References to the user's code: `module:name` and `file.py:name`."""

import os
import re
import sys
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import CodeType, FrameType, ModuleType
from typing import Any

from sandbox.errors import InputError, unknown

SCRIPT_SUFFIXES = (
    *(".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx"),
    *(".sh", ".rb", ".go", ".php", ".pl", ".lua", ".java", ".jar"),
)
_STANDARD_LIBRARY = str(Path(traceback.__file__).parent)
_PACKAGE = str(Path(__file__).parents[1]) + os.sep
# Those that stand between a user's agent, tool or check and whatever it raised.
_OWN_PACKAGES = [
    str(Path(__file__).parents[1] / name) + os.sep
    for name in ("backends", "core", "engine", "files", "grading", "services", "tools")
]
_INSTALLED = re.compile("(site|dist)-packages")


def search_in(folder: Path) -> None:
    """Let modules be found in this folder, before any that are installed."""
    entry = str(folder.resolve())
    if entry not in sys.path:
        sys.path.insert(0, entry)


def load(reference: str, folder: Path = Path()) -> Any:
    """The object that a reference names. A file is looked for in `folder`."""
    home, _, name = reference.rpartition(":")
    if not home or not name:
        raise InputError(f"{reference!r} should be written module:name or file.py:name")
    file = folder / (home if home.endswith(".py") else f"{home}.py")
    found: Any = (
        _import_file(file)
        if home.endswith(".py") or (folder != Path() and file.is_file())
        else _import(home)
    )
    for step in name.split("."):
        if not hasattr(found, step):
            public = [known for known in dir(found) if not known.startswith("_")]
            raise InputError(f"in {home}: {unknown('name', step, public)}")
        found = getattr(found, step)
    return found


def name_of(function: Any) -> str:
    """The reference that would load this function."""
    named = function if hasattr(function, "__qualname__") else type(function)
    return f"{named.__module__}:{named.__qualname__}"


def crash_report(error: BaseException) -> str:
    """An exception and the line of the user's code that it came from."""
    text = ""
    with suppress(Exception):  # its __str__ is the user's code too
        text = str(error)
    return f"{type(error).__name__}: {text[:2000]}".removesuffix(": ") + crash_place(error)


def crash_place(error: BaseException) -> str:
    """As " (file.py:12)", or empty if no frame is the user's."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<frozen", *_OWN_PACKAGES, _STANDARD_LIBRARY))
    ]
    own = [frame for frame in frames if not _INSTALLED.search(frame.filename)] or frames
    return f" ({Path(own[-1].filename).name}:{own[-1].lineno})" if own else ""


def is_users(code: CodeType) -> bool:
    """As against Python's, an installed library's or ours."""
    file, others = code.co_filename, ("<frozen", _PACKAGE, _STANDARD_LIBRARY)
    return not (file.startswith(others) or _INSTALLED.search(file))


def is_ours(code: CodeType) -> bool:
    return code.co_filename.startswith(_PACKAGE)


def users_line(frame: FrameType | None) -> tuple[str, int] | None:
    """Its file and line, or those of its first caller outside Python's own library, if that code
    is the user's."""
    while frame and _is_pythons(frame.f_code.co_filename):
        frame = frame.f_back
    return (frame.f_code.co_filename, frame.f_lineno) if frame and is_users(frame.f_code) else None


def _is_pythons(file: str) -> bool:
    return file.startswith(_STANDARD_LIBRARY) and not _INSTALLED.search(file)


def _import(name: str) -> ModuleType:
    try:
        return import_module(name)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"cannot import {name}: {crash_report(error)}") from error


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    # Under its own name, so that it is the very module that its neighbours import.
    search_in(path.parent)
    module = _import(path.stem)
    if Path(module.__file__ or "").resolve() != path.resolve():
        raise InputError(f"{path} has the same name as {module.__file__ or module}. Rename it.")
    return module
