"""The project's files that a command depends on: what its scripts import, and the data named."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from sandbox.files.code import SCRIPT_SUFFIXES
from sandbox.lock.data_files import Inputs, data_files, listed_files
from sandbox.lock.file_names import not_inputs, patterns, strings, writes
from sandbox.runner.recipes import RUNNERS, recipe_paths
from sandbox.suite.digests import is_installed

_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx")
_WORD = re.compile(r"[\w./-]+")
_IMPORT = re.compile(r"""\b(?:from|import|require)[\s(]*["'`](\.\.?(?:/[^"'`\n]*)?)["'`]""")
_QUOTED = re.compile(r"""(?<=["'`}])[\w./-]+(?=["'`$])""")
_FIRST_ARGUMENT = r"\w*\(((?:\([^()]*\)|[^,()])*)"
_WRITE = re.compile(r"(?:(?:write|append)\w*File|WriteStream|\bsave)" + _FIRST_ARGUMENT)
_READ = re.compile(r"(?:readFile|ReadStream)" + _FIRST_ARGUMENT)
_LIST = re.compile(r"(?:read|open)dir" + _FIRST_ARGUMENT)
_INPUT_OPTION = re.compile(r"--?[\w-]*(prompt|system|instructions|config|policy|rules)(.file)?")


def command_files(words: list[str], folder: Path, suite_folder: Path) -> Inputs:
    named = [*words, *_WORD.findall(" ".join(words))]  # as in sh -c 'python agent.py'
    scripts = _run_by(" ".join(words), [folder / word for word in named], [folder])
    roots = [folder, folder / "src", *(script.parent for script in scripts)]
    trees, texts, listed, written = list[ast.AST](), set[str](), set[str](), list[set[str]]()
    for script in scripts:
        code, found = script.read_bytes(), list[Path]()
        text = code.decode(errors="replace")
        if script.suffix == ".py":
            with suppress(SyntaxError, ValueError):  # it may be for another version of Python
                trees.append(ast.parse(code))
                found = _own(_python_imports(trees[-1], script, [script.parent, *roots]))
        elif script.suffix in _JAVASCRIPT:
            found = _own(_javascript_imports(text, script))
            # Lines of JSON are most often a log, which a library may write.
            texts.update(name for name in _QUOTED.findall(text) if not name.endswith(".jsonl"))
            texts.update(*_javascript_paths(_READ, text))
            listed.update("/".join([*path, "**/*"]) for path in _javascript_paths(_LIST, text))
            written += map(set, _javascript_paths(_WRITE, text))
        elif script.suffix == ".sh":
            run = [word.lstrip("/") for word in _WORD.findall(text)]  # as in "$DIR"/a.py
            found = _run_by(text, [root / word for root in roots for word in run], roots)
        scripts += [path for path in found if path not in scripts]
    parts = [part for word in words for part in word.split("=", 1)]
    texts |= {value for option, value in pairwise(parts) if _INPUT_OPTION.fullmatch(option)}
    folders = [folder, suite_folder, *(script.parent for script in scripts)]
    data = data_files(
        texts | strings(trees), folders, lambda: not_inputs(trees, texts).union(*written)
    )
    listed |= patterns(trees, trees)
    return Inputs(scripts + data, listed_files(listed, folders, lambda: written + writes(trees)))


def _run_by(line: str, paths: list[Path], folders: list[Path]) -> list[Path]:
    """The scripts among a line's paths, and its recipes with their scripts."""
    paths = paths + (recipes := recipe_paths(line, folders))
    files = [path for path in recipes if path.name in RUNNERS]
    for option, module in pairwise(paths):
        if option.name == "-m":
            files += _modules(f"{module.name}.__main__", [option.parent, option.parent / "src"])
    return _own([*(path for path in paths if path.name.endswith(SCRIPT_SUFFIXES)), *files])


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


def _javascript_imports(text: str, script: Path) -> Iterator[Path]:
    """TypeScript names a module without its ending, or with that of the compiled file."""
    for name in _IMPORT.findall(text):
        stems = name, re.sub(r"\.[mc]?js$", "", name), f"{name}/index"
        yield from (script.parent / (stem + end) for stem in stems for end in ("", *_JAVASCRIPT))


def _javascript_paths(calls: re.Pattern[str], text: str) -> Iterator[list[str]]:
    """For each such call, the strings of the variables in its path, and then its own."""
    for path in calls.findall(text):
        given = (rf"\b{name}\b(?:: *\w+)? *=([^;\n]*)" for name in re.findall(r"\w+", path))
        values = [value for one in given for value in re.findall(one, text)]
        yield [part for value in (*values, path) for part in _QUOTED.findall(value)]
