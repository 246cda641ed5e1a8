"""Whether the suite and the agent's code are still what a run tested."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from sandbox.agents.loaders import resolved
from sandbox.agents.model import PROMPT_DIGEST, prompt_of
from sandbox.errors import InputError
from sandbox.evidence.manifest import LockState, Manifest
from sandbox.runner.agent_digest import agent_digests
from sandbox.runner.jobs import Request
from sandbox.runner.planning import manifest_for
from sandbox.store.runs import Run
from sandbox.suite.digests import (
    FILE_LIST,
    differences,
    digest,
    file_digests,
    suite_digests,
    without_new_files,
)
from sandbox.suite.find import find_suite
from sandbox.suite.suite import Suite, load_suite


@dataclass(frozen=True)
class Drift:
    """What has changed in the suite and the agent's code since a run."""

    checked: bool  # false if the suite was not found
    changes: list[str] = field(default_factory=list)


def drift(run: Run, named: Path | None = None) -> Drift:
    """Loads the suite, and so imports its world. The agent's files are only read."""
    then, path = run.manifest, find_suite(named) if named else _suite_beside(run)
    if not (then.state_verified and path.is_file()):
        return Drift(checked=False)
    code, was = _files(run), Path(then.suite_path)
    # A file outside the suite's folder, such as an installed agent, may not have moved with it.
    found = _present([name for name in code if name.startswith("..")], was.parent)
    changes = differences(code, found | _present(code, path.parent))
    try:
        suite = load_suite(path, then.seed)
        now = manifest_for(Request(), suite)
    except InputError:
        return Drift(True, ["the suite no longer loads", *changes])
    if then.digests.get(was.name) not in (None, suite_digests(suite)[path.name]):
        changes.append(f"{path.name} changed")
    changes += _prompt_changes(then, suite) + _list_changes(then, suite)
    changes += differences(_cases(then), _cases(now))
    changes += differences(then.grading, without_new_files(then.grading, now.grading))
    # A run may also have been judged by rubrics that the suite never had.
    judged = _rubrics(then)
    changes += [f"{name} changed" for name, new in _rubrics(now).items() if judged.get(name) != new]
    if _signatures(then.lock) != _signatures(now.lock)[: len(_signatures(then.lock))]:
        changes.append("a signature was removed")
    return Drift(True, changes)


def _suite_beside(run: Run) -> Path:
    """In a project that was copied or moved, that is its own suite, and not the original."""
    original = Path(run.manifest.suite_path)
    # Format 1 did not record the relative path.
    guesses = [Path(*original.parts[-2:]), Path(original.name)]
    known = run.manifest.suite_relative_path
    for project in run.folder.parent.parent.parent, Path.cwd():  # the first holds the store
        if not (original.is_file() and original.is_relative_to(project)):
            for relative in [Path(known)] if known else guesses:
                if (project / relative).is_file():
                    return (project / relative).resolve()
    return original


def _present(names: Iterable[str], folder: Path) -> dict[str, str]:
    return file_digests(filter(Path.is_file, (folder / name for name in names)), folder)


def _files(run: Run) -> dict[str, str]:
    """The code, scripts and fixtures that the run depended on. Other digests are named in words."""
    digests = run.manifest.digests | run.imports()
    digests.pop(Path(run.manifest.suite_path).name, None)
    return {name: value for name, value in digests.items() if not name.startswith("the ")}


def _prompt_changes(then: Manifest, suite: Suite) -> list[str]:
    if not (was := then.digests.get(PROMPT_DIGEST)):
        return []
    with suppress(InputError), resolved(then.agent, suite) as (spec, folder):
        if not isinstance(spec, str) and digest(prompt_of(spec, folder)) == was:
            return []
    return [f"{PROMPT_DIGEST} changed"]


def _list_changes(then: Manifest, suite: Suite) -> list[str]:
    """Only the agent's code tells which files in a folder are its inputs."""
    lists = {name: value for name, value in then.digests.items() if name.startswith(FILE_LIST)}
    now = agent_digests(then.agent, suite)[1] if lists else {}
    return [f"{name} changed" for name, value in lists.items() if now.get(name, value) != value]


def _cases(manifest: Manifest) -> dict[str, str]:
    """A case with no digest was never in the suite: only an imported trace named it."""
    cases = (case for case in manifest.cases if case.digest and not case.draft)
    return {f"the case {case.id}": case.terms for case in cases}


def _rubrics(manifest: Manifest) -> dict[str, object]:
    gating = (plan for plan in manifest.rubrics if plan.bar)
    return {f"the rubric {plan.name}": (plan.digest, plan.gating_version) for plan in gating}


def _signatures(lock: LockState | None) -> list[object]:
    return [(one.by, one.at) for one in lock.signatures] if lock else []
