"""Digests that tell whether what a run depended on has changed."""

import json
import os
import sys
import sysconfig
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

from sandbox.core.case import Case
from sandbox.core.values import storable
from sandbox.files.folders import fixture_files
from sandbox.suite.suite import Suite

FILE = "the file "  # begins the name of the digest of a data file that grading reads
FILE_LIST = f"{FILE}list "  # and of the names of those that a pattern finds
FLOOR = "the floor "  # and of a floor with all that it uses


def digest(value: Any) -> str:
    """The order of keys does not count."""
    if not isinstance(value, bytes):
        value = json.dumps(storable(value), sort_keys=True).encode()
    return sha256(value).hexdigest()[:16]


def case_digest(case: Case) -> str:
    return digest(case.model_dump(exclude_defaults=True, exclude={"about"}))


def file_digests(paths: Iterable[Path], folder: Path) -> dict[str, str]:
    """By path from the folder. Line endings do not count."""
    return {
        Path(os.path.relpath(path, folder)).as_posix(): digest(
            path.read_bytes().replace(b"\r\n", b"\n")
        )
        for path in paths
    }


def suite_digests(suite: Suite) -> dict[str, str]:
    """The settings and fixtures. Cases have digests of their own."""
    settings = digest(suite.settings.model_dump(mode="json"))
    return {suite.file.path.name: settings} | fixture_file_digests(suite)


def fixture_file_digests(suite: Suite) -> dict[str, str]:
    files = (file for path in suite.world.fixture_paths for file in fixture_files(path))
    return file_digests(files, suite.folder)


def is_installed(file: str) -> bool:
    """Part of Python, of this package or of another, and so not the user's own."""
    return file.startswith(_installed_folders()) or "site-packages" in file


@cache
def _installed_folders() -> tuple[str, ...]:
    places = ("stdlib", "platstdlib", "purelib", "platlib", "scripts")
    return *map(sysconfig.get_path, places), str(Path(__file__).parents[1]) + os.sep


def code_digests(suite: Suite, agent: Any) -> dict[str, str]:
    """Every imported module that is the user's own, and the agent's even if it is installed.

    Our wrappers for models, commands, services and frameworks count only by this package's version.
    """
    home = getattr(agent, "__module__", None) or ""
    if home.startswith(("sandbox.agents.", "sandbox.runner.")):
        home = ""
    files = {
        file
        for name, module in list(sys.modules.items())
        if isinstance(file := getattr(module, "__dict__", {}).get("__file__"), str)
        and name not in ("__main__", "__mp_main__")
        and file.endswith(".py")
        and (name == home or not is_installed(file))
    }
    return file_digests((path for path in map(Path, sorted(files)) if path.is_file()), suite.folder)


def without_new_files(old: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    """An older release recorded none, and code that names a new file has itself changed."""
    return {name: value for name, value in new.items() if name in old or not name.startswith(FILE)}


def differences(old: dict[str, str], new: dict[str, str]) -> list[str]:
    changed = [f"{name} changed" for name in old if name in new and old[name] != new[name]]
    added = [f"{name} is new" for name in new if name not in old]
    return changed + added + [f"{name} is gone" for name in old if name not in new]
