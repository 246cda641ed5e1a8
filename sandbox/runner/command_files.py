"""The project's files that a command depends on: what its scripts import, and the data named."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path

from sandbox.files.code import SCRIPT_SUFFIXES
from sandbox.lock.data_files import Inputs, inputs_of
from sandbox.lock.file_use import FileUse
from sandbox.lock.value_flow import ValueFlow
from sandbox.runner.recipes import recipes_run, sources
from sandbox.suite.digests import is_installed
from sandbox.suite.suite import Suite

_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx")
_WORD = re.compile(r"[\w./-]+")
_IMPORT = re.compile(r"""\b(?:from|import|require)[\s(]*["'`](\.\.?(?:/[^"'`\n]*)?)["'`]""")
_QUOTED = re.compile(r"""(?<=["'`}])[\w./-]+(?=["'`$])""")
_FIRST_ARGUMENT = r"\w*\(((?:\([^()]*\)|[^,()])*)"
_WRITE = re.compile(r"(?:(?:write|append)\w*File|WriteStream|\bsave)" + _FIRST_ARGUMENT)
_READ = re.compile(r"(?:readFile|ReadStream)" + _FIRST_ARGUMENT)
_LIST = re.compile(r"(?:read|open)dir" + _FIRST_ARGUMENT)
_STRING_OR_NAME = re.compile(rf"({_QUOTED.pattern})|(\w+)")
_NO_PART_OF_A_PATH = re.compile(r"(?:require|readFile|readdir)" + _FIRST_ARGUMENT + r"|\bawait .*")
_ASSIGNED = re.compile(r"\b(const |let |var )?(\w+)(?:: *\w+)? *=(?![=>])(?=([^;\n]{0,300}))")
_NODE_OPTIONS = r"(?:(?:-r|--require|--import|--loader|--env-file) +\S+ +|(?:-\S+|run|watch) +)*+"
_NODE_SCRIPT = re.compile(rf"(?<![\w.])(?:node(?:mon)?|tsx|bun) +{_NODE_OPTIONS}[\"']?([\w./-]+)")
_INPUT_OPTION = re.compile(r"--?[\w-]*(prompt|system|instructions|config|policy|rules)(.file)?")


def command_files(words: list[str], folder: Path, suite: Suite) -> Inputs:
    named = [*words, *_WORD.findall(" ".join(words))]  # as in sh -c 'python agent.py'
    scripts = _run_by(" ".join(words), named, [folder])
    roots = [folder, folder / "src", *(script.parent for script in scripts)]
    trees: dict[Path, ast.AST] = {}
    texts, listed, written = set[str](), set[str](), list[set[str]]()
    for script in scripts:
        code, found = script.read_bytes(), list[Path]()
        text = code.decode(errors="replace")
        if script.suffix == ".py":
            with suppress(SyntaxError, ValueError):  # it may be for another version of Python
                trees[script] = ast.parse(code)
                found = _own(_python_imports(trees[script], script, [script.parent, *roots]))
        elif script.suffix in (*_JAVASCRIPT, "") and is_script(script):
            found = _own(_javascript_modules(_IMPORT.findall(text), script.parent))
            # Lines of JSON are most often a log, which a library may write.
            texts.update(name for name in _QUOTED.findall(text) if not name.endswith(".jsonl"))
            texts.update(*_javascript_paths(_READ, text))
            listed.update("/".join([*path, "**/*"]) for path in _javascript_paths(_LIST, text))
            written += map(set, _javascript_paths(_WRITE, text))
        elif script.suffix == ".sh":
            run = [word.lstrip("/") for word in _WORD.findall(text)]  # as in "$DIR"/a.py
            found = _run_by(text, run, roots)
        scripts += [path for path in found if path not in scripts]
    parts = [part for word in words for part in word.split("=", 1)]
    texts |= {value for option, value in pairwise(parts) if _INPUT_OPTION.fullmatch(option)}
    folders = [folder, suite.folder, *(script.parent for script in scripts)]
    flow = cache(lambda: ValueFlow({script: [tree] for script, tree in trees.items()}))
    data = inputs_of(FileUse(flow, trees.values(), texts), folders, suite, listed, written)
    return Inputs(scripts + data.named, data.listed)


def is_script(path: Path) -> bool:
    """Of the files that are found here. Node also runs one whose name has no ending."""
    return path.suffix in (*SCRIPT_SUFFIXES, "") and path.name != "Makefile"


def _run_by(line: str, words: list[str], folders: list[Path]) -> list[Path]:
    """The scripts among a line's words, and its recipes with their scripts."""
    found = [path for folder in folders for path in _sources(line, words, folder)]
    for file, run in recipes_run(line, folders).items():
        found += [file, *_sources(run, _WORD.findall(run), file.parent)]
    return _own(found)


def _sources(line: str, words: list[str], folder: Path) -> list[Path]:
    places = {folder}
    for name in (word for before, word in pairwise(words) if before == "cd"):
        places |= {(one / name).resolve() for one in places if os.path.isdir(one / name)}  # noqa: PTH112
    return [
        path
        for place in sorted(places)
        for path in sources(list(_scripts(line, words, place)), line, folder, place)
    ]


def _scripts(line: str, words: list[str], folder: Path) -> Iterator[Path]:
    yield from (folder / word for word in words if word.endswith(SCRIPT_SUFFIXES))
    yield from _javascript_modules(_NODE_SCRIPT.findall(line), folder)
    for option, module in pairwise(words):
        if option == "-m":
            yield from _modules(f"{module}.__main__", [folder, folder / "src"])


def _own(paths: Iterable[Path]) -> list[Path]:
    # Unlike Path.is_file, this takes a word that is too long to be a name.
    found = dict.fromkeys(path.resolve() for path in paths if os.path.isfile(path))  # noqa: PTH113
    return [path for path in found if not is_installed(str(path))]


def _python_imports(tree: ast.AST, script: Path, roots: list[Path]) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            home, level = getattr(node, "module", None) or "", getattr(node, "level", 0)
            for alias in node.names:
                starts = list(script.parents[level - 1 : level]) if level else roots
                yield from _modules(f"{home}.{alias.name}", starts)


def _modules(name: str, roots: list[Path]) -> Iterator[Path]:
    """Importing a module runs each package above it too."""
    for place in roots:
        for part in name.split("."):
            yield from (place / f"{part}.py", place / part / "__init__.py")
            place /= part


def _javascript_modules(names: list[str], folder: Path) -> Iterator[Path]:
    """A module may be named without its ending, or in TypeScript with that of the compiled file."""
    for name in names:
        stems = name, re.sub(r"\.[mc]?js$", "", name), f"{name}/index"
        yield from (folder / (stem + end) for stem in stems for end in ("", *_JAVASCRIPT))


def _javascript_paths(calls: re.Pattern[str], text: str) -> Iterator[list[str]]:
    """For each such call, the strings that its path is made of."""
    assigned = list(_ASSIGNED.finditer(text))
    for call in calls.finditer(text):
        values: dict[str, list[str]] = {}
        for one in assigned:
            if one[1] and one.start() < call.start():  # functions use the same names
                values[one[2]] = [one[3]]
            elif not (one[1] and one[2] in values):
                values.setdefault(one[2], []).append(one[3])
        yield list(_javascript_strings(call[1], values, depth=4))


def _javascript_strings(path: str, values: dict[str, list[str]], depth: int) -> Iterator[str]:
    for string, name in _STRING_OR_NAME.findall(_NO_PART_OF_A_PATH.sub("", path)):
        yield from filter(None, [string])
        for value in values.pop(name, []) if depth else ():
            yield from _javascript_strings(value, values, depth - 1)
