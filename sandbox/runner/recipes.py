"""What a command such as `npm start` or `make agent` goes on to run."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from sandbox.files.code import SCRIPT_SUFFIXES

_WORD = re.compile(r"[\w./:-]+")
# By its file, what runs a recipe. `make` must begin a command, since it is an English word too.
_RUNNERS = {
    "package.json": re.compile(r"\b(npm|yarn|pnpm|bun)\b"),
    "Makefile": re.compile(r"(?m)(^|[;&|(@/]|\bexec|\bthen|-\w*c|=\S*)\s*make\b"),
}
_MAKE_ENTRY = re.compile(r"(?m)^(?:export )?([\w./ -]+?) *([:?+]*=|:)((?:\\\n|\n+\t|.)*)")
_MAKE_VARIABLE = re.compile(r"\$[({](\w+)[)}]")
_MAKE_OVERRIDE = re.compile(r"(?<=\s)(\w+)=([\w./-]+)")
_BUILDS = re.compile(
    r"\b(tsc|tsup|swc|babel|esbuild|rollup|webpack)(?![\w./-])"
    r"|\b(run|yarn|pnpm|bun|make|next|nest|vite) +build\b"
)
_BUILT = re.compile(r"(^|/)(dist|build|out)/")


def recipes_run(line: str, folders: list[Path]) -> dict[Path, str]:
    """Each file of recipes that a shell's line uses, with the lines of it that are run."""
    found: dict[Path, str] = {}
    waiting = [(line, folder) for folder in folders]
    for text, folder in waiting:
        said = _WORD.findall(text)
        for name in (name for name, runner in _RUNNERS.items() if runner.search(text)):
            named = [folder / word for word in (".", *said)]  # as after --prefix, -C or cd
            files = [path / name for path in named] + [p for p in named if p.name == name]
            for file in (path.resolve() for path in files if os.path.isfile(path)):  # noqa: PTH113
                if file not in found:
                    found[file] = _lines_run(file, text)
                    waiting.append((found[file], file.parent))
    return found


def _lines_run(file: Path, line: str) -> str:
    """Only the recipes that are asked for, and all that these name: others may run the tests."""
    text, words = file.read_text(errors="replace"), _WORD.findall(line)
    recipes = _scripts(text) if file.suffix == ".json" else _targets(text, line)
    asked, lines = [word for word in words if word != "."], list[str]()
    for word in asked:
        for name in f"pre{word}", word, f"post{word}":
            lines.append(recipes.pop(name, ""))
            asked += _WORD.findall(lines[-1])
    return "\n".join(filter(None, lines))


def _scripts(text: str) -> dict[str, str]:
    with suppress(ValueError, AttributeError):  # the command itself will say what is wrong
        package = json.loads(text)
        # What npm runs if there is no `start`, and what `node .` does.
        scripts = {"start": "node server.js", ".": f"node {package.get('main', 'index.js')}"}
        scripts |= package.get("scripts", {}).items()
        return {name: str(line) for name, line in scripts.items()}
    return {}


def _targets(text: str, line: str) -> dict[str, str]:
    """With the variables. The word `make` stands for the first target if no other is asked for."""
    recipes, targets = dict[str, str](), list[str]()
    entries = _MAKE_ENTRY.findall(text)
    variables = {"CURDIR": ".", "PWD": "."}
    variables |= {name: value.split("#")[0].strip() for name, sign, value in entries if "=" in sign}
    variables |= dict(_MAKE_OVERRIDE.findall(line.partition("make")[2]))
    for names, sign, recipe in entries:
        for name in names.split():
            recipes[name] = f"{recipes.get(name, '')} {_expanded(recipe, variables)}"
            if sign == ":" and not name.startswith("."):
                targets.append(name)
    is_asked = set(targets) & set(_WORD.findall(_MAKE_OVERRIDE.sub("", line)))
    return recipes if is_asked else recipes | {"make": "".join(targets[:1])}


def _expanded(text: str, variables: dict[str, str]) -> str:
    def value(use: re.Match[str]) -> str:
        others = {name: one for name, one in variables.items() if name != use[1]}
        return _expanded(variables[use[1]], others) if use[1] in variables else use[0]

    return _MAKE_VARIABLE.sub(value, text)


def sources(scripts: list[Path], lines: str, start: Path, folder: Path) -> list[Path]:
    """What a recipe builds may be missing or stale until it has run, so its sources count."""
    if not _BUILDS.search(lines):
        return scripts
    kept = [path for path in scripts if not _BUILT.search(os.path.relpath(path, start))]
    found = sorted([*folder.glob("*.ts"), *folder.glob("src/**/*")])
    return kept + [path for path in found if path.name.endswith(SCRIPT_SUFFIXES)]
