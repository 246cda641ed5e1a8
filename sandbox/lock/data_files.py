"""The project's own data files that some code names, such as a prompt or a table of limits.

A file that changes by itself would fail the lock of a good suite, so one in doubt is left out.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from sandbox.suite.digests import is_installed

DATA_SUFFIXES = (
    *(".txt", ".md", ".prompt", ".j2", ".jinja", ".jinja2", ".html", ".xml", ".sql"),
    *(".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".csv", ".tsv"),
)
_MOST_BYTES = 20_000_000
# By how the name of the file, or of a folder that it is in, ends.
_LEFT_OUT = re.compile(
    r"(?i)^\.|^(pyproject\.toml|package\.json|node_modules)$|(^|[_.-])"
    r"(logs?|cache|out|outputs?|tmp|secrets?|credentials?|tokens?|api.?keys?|service.?account)"
    r"(\.\w+)?$"
)


def data_files(
    strings: set[str], folders: Iterable[Path], written: Callable[[], set[str]]
) -> list[Path]:
    """Those that the strings lead to from the folders, or from above them in their project.
    `written` gives the strings that may name outputs, and is asked only if a file is found."""
    names = _file_names(strings)
    steps = {step for text in strings if "\n" not in text for step in text.split("/")}
    found = {
        path
        for folder in (set(folders) if names else ())
        for path in _reached(folder.resolve(), steps | names)
        if path.name in names
    }
    if found:
        outputs = {Path(text).name for text in written()}
        names = _file_names({text for text in strings if Path(text).name not in outputs})
    return sorted(path for path in found if path.name in names)


def project_of(folder: Path) -> Path:
    """Its repository, or else its package's or Node's project, or else the folder itself."""
    above = [up for up in (folder, *folder.parents) if not Path.home().is_relative_to(up)]
    marks = ".git", "pyproject.toml", "package.json"
    return next((up for mark in marks for up in above if (up / mark).exists()), folder)


def _file_names(strings: set[str]) -> set[str]:
    """A bare ending, as in f"{name}.md", may go with any of the other strings."""
    names = {text.rpartition("/")[2] for text in strings}
    names |= {name + ending for ending in names.intersection(DATA_SUFFIXES) for name in names}
    return {name for name in names if name.lower().endswith(DATA_SUFFIXES)}


def _reached(start: Path, steps: set[str]) -> Iterator[Path]:
    """The parts of a path may be far apart in the code, so any named folder is looked into."""
    project = project_of(start)
    folders = [up for up in (start, *start.parents) if up.is_relative_to(project)]
    for folder in folders:
        with suppress(OSError):  # what cannot be read here cannot be read by the code either
            for path in [path for path in folder.iterdir() if path.name in steps]:
                real = path.resolve()
                if _LEFT_OUT.search(path.name) or is_installed(str(real)):
                    continue
                if not (real.is_relative_to(project) and os.access(real, os.R_OK)):
                    continue
                if real.is_dir() and real not in folders and not (real / "run.json").exists():
                    folders.append(real)
                elif real.is_file() and real.stat().st_size <= _MOST_BYTES:
                    yield path
