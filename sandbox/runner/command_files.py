"""The project's files that a command depends on: what its scripts import, and the data named."""

import ast
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from sandbox.files.code import SCRIPT_SUFFIXES
from sandbox.lock.data_files import data_files
from sandbox.lock.file_names import not_inputs, strings
from sandbox.suite.digests import is_installed

_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx")
_WORD = re.compile(r"[\w./-]+")
_IMPORT = re.compile(r"""\b(?:from|import|require)[\s(]*["'`](\.\.?(?:/[^"'`\n]*)?)["'`]""")
_QUOTED = re.compile(r"""(?<=["'`}])[\w./-]+(?=["'`$])""")
_WRITE = re.compile(r"(?:(?:write|append)\w*File|WriteStream|\bsave)\w*\(((?:\([^()]*\)|[^,()])*)")
_INPUT_OPTION = re.compile(r"--?[\w-]*(prompt|system|instructions|config|policy|rules)(.file)?")


def command_files(words: list[str], folder: Path, suite_folder: Path) -> list[Path]:
    named = [*words, *_WORD.findall(" ".join(words))]  # as in sh -c 'python agent.py'
    scripts = _own(folder / word for word in named if word.endswith(SCRIPT_SUFFIXES))
    roots = [folder, folder / "src", *(script.parent for script in scripts)]
    for option, word in pairwise(named):
        if option == "-m":
            scripts += _own(_modules(f"{word}.__main__", roots))
    trees, texts, outputs = list[ast.AST](), set[str](), set[str]()
    for script in scripts:
        code, found = script.read_bytes(), list[Path]()
        text = code.decode(errors="replace")
        if script.suffix == ".py":
            with suppress(SyntaxError, ValueError):  # it may be for another version of Python
                trees.append(ast.parse(code))
                found = _own(_python_imports(trees[-1], script, [script.parent, *roots]))
        elif script.suffix in _JAVASCRIPT:
            found = _own(_javascript_imports(text, script))
            texts.update(_QUOTED.findall(text))
            outputs.update(_javascript_outputs(text))
        elif script.suffix == ".sh":
            run = [word for word in _WORD.findall(text) if word.endswith(SCRIPT_SUFFIXES)]
            found = _own(root / word.lstrip("/") for root in roots for word in run)  # "$DIR"/a.py
        scripts += [path for path in found if path not in scripts]
    parts = [part for word in words for part in word.split("=", 1)]
    texts |= {value for option, value in pairwise(parts) if _INPUT_OPTION.fullmatch(option)}
    folders = [folder, suite_folder, *(script.parent for script in scripts)]
    data = data_files(texts | strings(trees), folders, lambda: outputs | not_inputs(trees, texts))
    return scripts + data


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


def _javascript_outputs(text: str) -> Iterator[str]:
    for target in _WRITE.findall(text):
        yield from _QUOTED.findall(target)
        for name in re.findall(r"\w+", target):
            for value in re.findall(rf"\b{name}\b(?:: *\w+)? *=([^;\n]*)", text):
                yield from _QUOTED.findall(value)
