"""What the same agent did on the same suite in other runs, so that nobody can pick the best."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from sandbox.errors import InputError
from sandbox.evidence.manifest import Manifest
from sandbox.evidence.summary import Summary
from sandbox.files.code import SCRIPT_SUFFIXES
from sandbox.gates.evaluate import gates
from sandbox.store.runs import Run, Store
from sandbox.suite.digests import FLOOR


@dataclass(frozen=True)
class FailedRun:
    """Another run that failed a gate."""

    run: str
    failed_gates: list[str]
    breaches: int


@dataclass(frozen=True)
class OtherRuns:
    """Each list has the newest first."""

    count: int = 0  # of this agent on this suite
    failed: list[FailedRun] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)  # and perhaps of this agent
    other_versions: list[FailedRun] = field(default_factory=list)  # that breached

    @property
    def breached(self) -> list[FailedRun]:
        return [one for one in self.failed if one.breaches]


def other_runs(run: Run, store: Store) -> OtherRuns:
    """From the store, and from beside the run, which may have been named by its folder."""
    mine, unreadable = run.manifest, list[str]()
    stores = {one.folder.resolve(): one for one in (store, Store(run.folder.parent.parent))}
    of_the_suite = [
        other
        for one in stores.values()
        for other, theirs in one.readable(
            lambda other: (other, other.manifest), lambda other, _: unreadable.append(other.id)
        )
        if other.folder != run.folder and _same_suite(mine, theirs)
    ]
    versions = _Versions(mine, (other.manifest for other in of_the_suite))
    seen, failed, other_versions = set[str](), list[FailedRun](), list[FailedRun]()
    for other in of_the_suite:
        theirs = other.manifest
        same = versions.may_be_mine(theirs) or _only_renamed(mine, theirs)
        try:
            alike = _same_code(run, other)
            same = same and alike
            if not (alike or theirs.agent == mine.agent):
                continue
            found = _failure(other.summary())
        except InputError:
            if same:
                unreadable.append(other.id)
            continue
        if same:
            seen.add(theirs.id)
        if found and same and found not in failed:  # two stores may hold a copy each
            failed.append(found)
        elif found and found.breaches and not same and found not in other_versions:
            other_versions.append(found)
    return OtherRuns(len(seen - {mine.id}), failed, unreadable, other_versions)


class _Versions:
    """A run that names no version is of any version that had been named before it."""

    def __init__(self, mine: Manifest, others: Iterable[Manifest]) -> None:
        self._version = mine.agent_version
        named = (one for one in (mine, *others) if one.agent_version == self._version)
        self._since = min(one.started for one in named)

    def may_be_mine(self, theirs: Manifest) -> bool:
        if self._version is None:
            return True
        if theirs.agent_version is None:
            return theirs.started > self._since
        return theirs.agent_version == self._version


def _only_renamed(mine: Manifest, theirs: Manifest) -> bool:
    """A version's name is for what we cannot read, or for a floor that was wrong. A run that
    recorded no floors cannot show that they are the same."""
    floors = {name: value for name, value in theirs.digests.items() if name.startswith(FLOOR)}
    return is_readable(mine) and bool(floors) and floors.items() <= mine.digests.items()


def is_readable(manifest: Manifest) -> bool:
    """Whether the agent is known by its content, and not by an address or a name."""
    return bool(manifest.agent_digest) and "@" not in manifest.agent_digest


def _same_suite(mine: Manifest, theirs: Manifest) -> bool:
    """A case's digest leaves out its id, so no renaming parts two suites that share a case."""
    if mine.suite_path and mine.suite_path == theirs.suite_path:
        return True
    digests, ids = {case.digest for case in mine.cases} - {""}, {case.id for case in mine.cases}
    named_alike = mine.suite == theirs.suite
    return any(case.digest in digests or (named_alike and case.id in ids) for case in theirs.cases)


def _same_code(run: Run, other: Run) -> bool:
    mine, theirs = run.manifest, other.manifest
    if mine.agent_digest and theirs.agent_digest:
        is_named_alike = mine.agent_version and mine.agent_version == theirs.agent_version
        if is_named_alike and not (is_readable(mine) or is_readable(theirs)):  # on any host
            return mine.agent_digest.partition("@")[0] == theirs.agent_digest.partition("@")[0]
        if not ("+" in mine.agent_digest and "+" in theirs.agent_digest):  # it may predate files
            return _without_files(mine) == _without_files(theirs)
        return mine.agent_digest == theirs.agent_digest
    # Runs of format 1, imported runs and those of `sandbox serve` have only a name and files.
    if mine.agent != theirs.agent:
        return False
    now, then = mine.digests | run.imports(), theirs.digests | other.imports()
    code = (name for name in now if name.endswith(SCRIPT_SUFFIXES) or name.startswith("the "))
    return all(then.get(name, now[name]) == now[name] for name in code)


def _without_files(manifest: Manifest) -> str:
    return manifest.agent_digest.partition("+")[0].removesuffix("@")


def _failure(summary: Summary) -> FailedRun | None:
    if not (failed := [gate.name for gate in gates(summary) if gate.status == "fail"]):
        return None
    return FailedRun(summary.manifest.id, failed, summary.breaches)
