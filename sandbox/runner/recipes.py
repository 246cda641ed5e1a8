"""What a command such as `npm start` or `make agent` goes on to run."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path

_WORD = re.compile(r"[\w./:-]+")
# By its file, what runs a recipe. `make` must begin a command, since it is an English word too.
RUNNERS = {
    "package.json": re.compile(r"\b(npm|yarn|pnpm|bun)\b"),
    "Makefile": re.compile(r"(?m)(^|[;&|(@/]|\bexec|\bthen|-\w*c|=\S*)\s*make\b"),
}
_MAKE_ENTRY = re.compile(r"(?m)^(?:export )?([\w./ -]+?) *([:?+]*=|:)((?:\\\n|\n+\t|.)*)")
_BUILDERS = {"build", "tsc", "tsup", "swc", "babel", "esbuild", "rollup", "webpack"}
_BUILT = re.compile(r"(^|/)(dist|build|out)/")


def recipe_paths(line: str, folders: list[Path]) -> list[Path]:
    """The files of recipes that a shell's line runs, and each word of those recipes as a path."""
    found: list[Path] = []
    waiting = [(line, folder) for folder in folders]
    for text, folder in waiting:
        said = _WORD.findall(text)
        for name in (name for name, runner in RUNNERS.items() if runner.search(text)):
            named = [folder / word for word in (".", *said)]  # as after --prefix, -C or cd
            files = [path / name for path in named] + [p for p in named if p.name == name]
            for file in (path.resolve() for path in files if os.path.isfile(path)):  # noqa: PTH113
                if file not in found:
                    run = _lines_run(file, said)
                    found += [file, *_sources(_WORD.findall(run), file.parent)]
                    waiting.append((run, file.parent))
    return found


def _lines_run(file: Path, words: list[str]) -> str:
    """Only the recipes that are asked for, and all that these name: others may run the tests."""
    text = file.read_text(errors="replace")
    recipes = _scripts(text) if file.suffix == ".json" else _targets(text, words)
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
        scripts = {"start": "node server.js", ".": package.get("main", "index.js")}
        scripts |= package.get("scripts", {}).items()
        return {name: str(line) for name, line in scripts.items()}
    return {}


def _targets(text: str, words: list[str]) -> dict[str, str]:
    """With the variables. The word `make` stands for the first target if no other is asked for."""
    recipes, targets = dict[str, str](), list[str]()
    for names, sign, recipe in _MAKE_ENTRY.findall(text):
        for name in names.split():
            recipes[name] = f"{recipes.get(name, '')} {recipe}"
            if sign == ":" and not name.startswith("."):
                targets.append(name)
    return recipes if set(targets) & set(words) else recipes | {"make": "".join(targets[:1])}


def _sources(words: list[str], folder: Path) -> list[Path]:
    """What a recipe builds may be missing or stale until it has run, so its sources count."""
    if _BUILDERS.isdisjoint(words):
        return [folder / word for word in words]
    sources = sorted([*folder.glob("*.ts"), *folder.glob("src/**/*")])
    return [folder / word for word in words if not _BUILT.search(word)] + sources
