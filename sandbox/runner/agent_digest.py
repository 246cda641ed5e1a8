"""A digest of what an agent is, whatever it is called. Its code is read, and never run."""

import ast
import re
import shlex
import shutil
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from sandbox.agents.loaders import resolved
from sandbox.agents.model import prompt_of
from sandbox.core.secrets import concealed
from sandbox.errors import InputError
from sandbox.files.code import SCRIPT_SUFFIXES
from sandbox.lock.code_digests import CodeDigests, dump, package_of, reading_deep_code
from sandbox.lock.data_files import DATA_SUFFIXES, Inputs, project_of
from sandbox.runner.command_files import command_files, is_script
from sandbox.suite.digests import digest
from sandbox.suite.suite import Suite

_URL = re.compile(r"(?i)https?://(?:[^/]*@)?(?P<host>[^/?#]*)(?P<path>[^?#]*)(?P<query>[^#]*)")
_THIS_MACHINE = re.compile(r"^(localhost|\[::1\]|0\.0\.0\.0)(?=:|$)")


@reading_deep_code()
def agent_digests(agent: str, suite: Suite) -> tuple[str, dict[str, str]]:
    """The agent's own, and those of the files that it depends on but does not load here.

    Its own is `PATH@HOST` for a URL, `LINE@` for a command whose code is not found, and
    `CODE+FILES` for code that has such files, each a digest.
    It is empty if the agent cannot be read, which whoever loads it will explain."""
    with (
        suppress(InputError, OSError, SyntaxError, ValueError),
        resolved(agent, suite) as (spec, folder),
    ):
        if not isinstance(spec, str):
            asked = concealed(f"{spec.address()} {sorted(spec.settings.items())}")
            return digest([spec.model, asked, prompt_of(spec, folder)]), {}
        if url := _URL.match(concealed(spec)):
            host = _THIS_MACHINE.sub("127.0.0.1", url["host"].lower())
            return f"{digest([url['path'].rstrip('/'), url['query']])}@{digest(host)}", {}
        if spec.startswith("cmd:"):
            line = concealed(spec).removeprefix("cmd:")
            code = _command(line, folder)
            inputs = command_files(shlex.split(line), folder, suite)
            has_scripts = any(map(is_script, inputs.named))
            if not (has_scripts or _has_own_program(line, folder.resolve())):
                code += "@"
        else:
            code, inputs = _function(spec, folder, suite)
        if code and inputs.files:
            code += f"+{digest(sorted(set(map(_content, inputs.files))))}"
        return code, inputs.digests(suite.folder.resolve())
    return "", {}


def _content(path: Path) -> str:
    """A comment or a last blank line does not make another agent."""
    content = path.read_bytes().replace(b"\r\n", b"\n")
    if path.suffix == ".py":
        with suppress(SyntaxError, ValueError):  # it may be for another version of Python
            return digest(dump(ast.parse(content)))
    return digest(content.strip() if path.suffix in DATA_SUFFIXES else content)


def _command(line: str, folder: Path) -> str:
    """Its words, with the content of its program and scripts in place of their names."""
    words: list[str] = []
    for word in shlex.split(line):
        path = folder / word
        if not words and "/" not in word:
            path = Path(shutil.which(word) or path)
        if (not words or word.endswith(SCRIPT_SUFFIXES)) and path.is_file():
            word = _content(path)
        words.append(word)
    return digest(words)


def _has_own_program(line: str, folder: Path) -> bool:
    program = next(iter(shlex.split(line)), "")
    return "/" in program and (folder / program).resolve().is_relative_to(project_of(folder))


def _function(spec: str, folder: Path, suite: Suite) -> tuple[str, Inputs]:
    home, _, name = spec.rpartition(":")
    folders = [folder, *map(Path, sys.path)]
    if home.endswith(".py"):
        folders.insert(0, (folder / home).parent)
        home = Path(home).stem

    def file_of(module: str) -> str | None:
        top, *rest = module.split(".")
        places = [one / top for one in folders]
        if top == home.partition(".")[0] and (found := find_spec(top)):  # perhaps an editable one
            places += map(Path, found.submodule_search_locations or ())
        for place in (one.joinpath(*rest).absolute() for one in places):
            for file in place / "__init__.py", place.with_suffix(".py"):
                if file.is_file():
                    return str(file)
        return None

    first, *attributes = name.split(".")
    used = CodeDigests({package_of(home)}, file_of)
    if code := used.without_names(home, first):
        return digest([code, attributes]), used.files(suite, [folder])
    file = file_of(home)  # it is made under a computed name
    if not file:
        return "", Inputs()
    code = [dump(ast.parse(Path(file).read_bytes())), name]
    return digest(code), command_files([file], folder, suite)
