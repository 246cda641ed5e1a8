"""The project's own data files that some code names, such as a prompt or a table of limits.

A file that changes by itself would fail the lock of a good suite, so one in doubt is left out.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.lock.file_use import FileUse
from sandbox.lock.own_files import is_own_file
from sandbox.lock.path_patterns import PATH, Pattern
from sandbox.suite.digests import FILE_LIST, digest, file_digests, is_installed
from sandbox.suite.suite import Suite

DATA_SUFFIXES = (
    *(".txt", ".md", ".prompt", ".j2", ".jinja", ".jinja2", ".html", ".xml", ".sql"),
    *(".json", ".jsonl", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".csv", ".tsv"),
)
_MOST_BYTES = 20_000_000
_MOST_LISTED = 1_000
# By how the name of the file, or of a folder that it is in, ends.
_LEFT_OUT = re.compile(
    r"(?i)^\.|^(pyproject\.toml|package\.json|node_modules)$|(^|[_.-])"
    r"(logs?|cache|out|outputs?|tmp|secrets?|credentials?|tokens?|api.?keys?|service.?account)"
    r"(\.\w+)?$|traces?\.jsonl$"
)
# The steps of a pattern before its first name, which is a folder's or more than a file's ending.
_UNNAMED_START = re.compile(r"^(?:[*.]*/)*")
_NAMED = re.compile(r"[^.]*\w|.*\..*\.")
_PROJECT_FILE = re.compile(
    r"(?i)(readme|changelog|contributing|license|requirements|(docker-)?compose|coverage|"
    r"package-lock|tsconfig)\b"
)
_STARS_IN_A_NAME = re.compile(r"(?<=[^/])\*\*+|\*\*+(?=[^/])")  # which `glob` refuses
_FIXED_END = re.compile(r"(?:.*(?:%\d*\w|[/}*]))?(.*\.\w+)")  # of a name that may be a template


@dataclass
class Inputs:
    """Files that some code depends on, and by each of its patterns those that it finds."""

    named: list[Path] = field(default_factory=list)
    listed: dict[str, list[Path]] = field(default_factory=dict)

    @property
    def files(self) -> list[Path]:
        few = (found for found in self.listed.values() if len(found) <= _MOST_LISTED)
        return self.named + [path for found in few for path in found]

    def digests(self, folder: Path, prefix: str = "") -> dict[str, str]:
        """A list's own digest shows a file that is new."""
        each = {prefix + name: one for name, one in file_digests(self.files, folder).items()}
        names = {text: sorted(path.name for path in found) for text, found in self.listed.items()}
        return each | {FILE_LIST + text: digest(found) for text, found in names.items()}


@dataclass
class _Output:
    """What is known of a path that is written: words among its steps, and how it may end."""

    words: set[str]
    ends: tuple[str, ...]

    @classmethod
    def of(cls, strings: set[str]) -> "_Output":
        ends = tuple(found[1] for found in map(_FIXED_END.fullmatch, strings) if found)
        return cls({word for text in strings for word in text.split("/")}, ends)

    def may_be(self, steps: list[Path]) -> bool:
        """The steps are a file and then its folders."""
        name, *folders = (step.name for step in steps)
        is_there = not folders or not self.words.isdisjoint([name, *folders])
        return is_there and (name.endswith(self.ends) if self.ends else bool(folders))


def inputs_of(
    use: FileUse,
    folders: list[Path],
    suite: Suite,
    listed: Iterable[str] = (),
    written: Sequence[set[str]] = (),
) -> Inputs:
    """`listed` and `written` are of code that is not Python."""
    found = Inputs(_named_files(use.strings, folders, lambda: use.not_inputs().union(*written)))
    lists = use.listed() | set(map(Pattern, listed))
    opened = set(filter(_may_be_data, use.opened()))
    starts = {up for folder in folders for up in _up_from(folder.resolve())}
    # A list that names something is sure. Any other search may also find outputs.
    sure = {pair for one in lists for pair in _searches(Pattern(one.text), starts)}
    listings = sure.union(*(_searches(one, starts) for one in lists))
    if not (searches := listings.union(*(_searches(one, starts) for one in opened))):
        return found
    outputs = [_Output.of(strings) for strings in (*written, *use.writes)]
    for search in sorted(searches):
        paths = list(_matches(*search, outputs))
        if search not in sure:
            paths = [p for p in paths if not (is_own_file(p, suite) or p.name in use.handed_on)]
        if search in listings:
            found.listed[search[0]] = sorted({*found.listed.get(search[0], ()), *paths})
        elif len(paths) <= _MOST_LISTED:  # a new file that fits may be anybody's
            found.named += [path for path in paths if not _PROJECT_FILE.match(path.name)]
    return found


def _named_files(
    strings: set[str], folders: Iterable[Path], written: Callable[[], set[str]]
) -> list[Path]:
    """Those that the strings lead to from the folders, or from above them in their project.
    `written` gives the strings that may name outputs, and is asked only if a file is found."""
    names = _file_names(strings)
    steps = {step for text in strings if "\n" not in text for step in text.split("/")}
    steps |= {part for step in steps for part in step.split(".")}  # as in files("app.prompts")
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


def _may_be_data(opened: Pattern) -> bool:
    """Calls with names such as `load` and `open_ticket` are also given much that is no path."""
    text, is_data = opened.text, opened.text.endswith(DATA_SUFFIXES)
    is_named = re.search(r"[^\W_]", text.rpartition(".")[0] if is_data else text.rpartition("/")[0])
    return bool(PATH.fullmatch(text) and (is_named or (is_data and opened.start)))


def _searches(pattern: Pattern, starts: set[Path]) -> set[tuple[str, Path]]:
    """Each glob with the folder that it is tried in. With no start it must name something, since
    *.json may be in any folder at all. With one it may instead have the ending of a data file."""
    text = os.path.normpath(f"./{pattern.text}" if pattern.start else pattern.text)
    named = _UNNAMED_START.sub("", text)
    is_named = _NAMED.match(named.partition("/")[0])
    if not pattern.start:
        return {(named, start) for start in starts if is_named}
    whole = Path(os.path.normpath(f"{pattern.start}/{text}"))
    above = max(starts.intersection(whole.parents), default=None)
    is_enough = is_named or text.endswith(DATA_SUFFIXES)
    return {(whole.relative_to(above).as_posix(), above)} if above and is_enough else set()


def _matches(pattern: str, start: Path, outputs: list[_Output]) -> Iterator[Path]:
    project = project_of(start)
    found: list[Path] = []
    with suppress(OSError):  # the code cannot list it either
        found += start.glob(_STARS_IN_A_NAME.sub("*", pattern))
    for path in found:
        if path.name.lower().endswith(DATA_SUFFIXES) and _is_a_small_file(path):
            steps = [up for up in (path, *path.parents) if start in up.parents]
            is_output = any(output.may_be(steps) for output in outputs)
            if not is_output and all(_may_hold_inputs(step, project) for step in steps):
                yield path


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
    folders = _up_from(start)
    for folder in folders:
        with suppress(OSError):  # what cannot be read here cannot be read by the code either
            for path in [path for path in folder.iterdir() if path.name in steps]:
                if not _may_hold_inputs(path, project):
                    continue
                if path.is_dir() and path.resolve() not in folders:
                    folders.append(path.resolve())
                elif _is_a_small_file(path):
                    yield path


def _up_from(start: Path) -> list[Path]:
    project = project_of(start)
    return [up for up in (start, *start.parents) if up.is_relative_to(project)]


def _may_hold_inputs(path: Path, project: Path) -> bool:
    real = path.resolve()
    if _LEFT_OUT.search(path.name) or is_installed(str(real)) or not os.access(real, os.R_OK):
        return False
    return real.is_relative_to(project) and not (real / "run.json").exists()


def _is_a_small_file(path: Path) -> bool:
    return path.is_file() and path.stat().st_size <= _MOST_BYTES
