"""Writing a new project."""

import json
import os
from importlib.metadata import distribution
from pathlib import Path, PurePath

from sandbox.errors import InputError
from sandbox.files.folders import files_below
from sandbox.starter.schemas import FOLDER, schema_files
from sandbox.suite.find import SUITE_FILES, bundled_suite
from sandbox.suite.suite import load_settings

_HERE = Path(__file__).parent
SUITE = "scenarios"
_PROJECT = {  # where each file goes; under its own name, tools would act on it here
    "test_scenarios.py": "test_scenarios.py.txt",
    ".github/workflows/sandbox.yml": "workflow.yml",
}
_EXTRAS = {".gitignore": "gitignore", ".vscode/settings.json": "settings.json"}


def create_project(folder: Path, northwind: bool = False) -> dict[str, bool]:
    """Write the files, or none of them. Says of each whether it was written: a `.gitignore` or
    editor settings that are there already are kept."""
    files = _suite_files(bundled_suite().parent if northwind else _HERE / "rooms")
    files[f"{SUITE}/requirements.txt"] = f"{_requirement()}\npytest\n"
    return write_project(folder, files | _from_templates(_PROJECT))


def write_project(folder: Path, files: dict[str, str]) -> dict[str, bool]:
    files = files | _from_templates(_EXTRAS)
    fresh = {name: not os.path.lexists(folder / name) for name in files}
    # Other YAML in the suite's folder would be read as cases, and a suite above it would hide it.
    outside = (name for name in files if name in _PROJECT)
    clashes = [name for name in (*SUITE_FILES, *outside) if (folder / name).exists()]
    if (folder / SUITE).is_dir() and any((folder / SUITE).iterdir()):
        clashes.append(f"{SUITE}/")
    if clashes:
        problem = f"already holds {', '.join(clashes)}. Nothing was written. Choose another folder."
        raise InputError(problem, source=str(folder))
    write_files(
        folder, {name: text for name, text in files.items() if fresh[name] or name not in _EXTRAS}
    )
    return fresh


def _from_templates(sources: dict[str, str]) -> dict[str, str]:
    return {
        name: (_HERE / "project" / source).read_text(encoding="utf-8")
        for name, source in sources.items()
    }


def with_schema_line(name: PurePath, text: str) -> str:
    """A YAML file, by its path from the suite's folder, that tells an editor what it may hold."""
    kind = "suite" if name.name in SUITE_FILES else "case"
    schema = f"{'../' * (len(name.parts) - 1)}{FOLDER}/{kind}.json"
    return f"# yaml-language-server: $schema={schema}\n{text}"


def _suite_files(source: Path) -> dict[str, str]:
    files = schema_files(load_settings(source)[2])
    for path in files_below(source, (".yaml", ".py", ".csv", ".md")):
        name, text = path.relative_to(source), path.read_text(encoding="utf-8")
        files[name.as_posix()] = with_schema_line(name, text) if path.suffix == ".yaml" else text
    return {f"{SUITE}/{name}": text for name, text in files.items()}


def _requirement() -> str:
    """This package, from wherever it was installed from."""
    package = distribution("northwind-sandbox")
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{package.name} @ {vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    if not origin:
        return f"{package.name}=={package.version}"
    return f"# For CI, change this to a place that it can reach.\n{package.name} @ {origin['url']}"


def write_files(folder: Path, files: dict[str, str]) -> None:
    written = []
    try:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("x", encoding="utf-8") as file:
                written.append(folder / name)
                file.write(text)
    except OSError as error:
        for path in written:
            path.unlink()
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
