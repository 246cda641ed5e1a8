"""What a run set out to do. With its results, this is all that judging it takes."""

import re
from collections.abc import Iterable
from datetime import datetime
from math import inf
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from sandbox.core.descriptions import Descriptions
from sandbox.evidence.calibration import PlannedRubric
from sandbox.evidence.criteria import Criteria

FORMAT = 2  # sandbox.store.format1 reads the one before
REFERENCE = "reference"  # the agent that a suite names as its own
SERVED = "an MCP client"  # the agent of a run that `sandbox serve` made
# A name or a function. Unlike a command or an address, it holds no key.
PLAIN_AGENT = re.compile(r"(?!cmd:|model:)[\w./-]+(:[\w.]+)?")


class Stored(BaseModel):
    """A part of a manifest or a lock, which never changes once it is made."""

    model_config = ConfigDict(frozen=True)


class PlannedCase(Stored):
    """A case of the suite, and how many trials of it the run is to make."""

    id: str
    kind: str
    trials: int  # 0 if a filter left it out
    about: str = ""
    request: str = ""  # the customer's own words; empty if the task says it all
    tags: tuple[str, ...] = ()
    known_failure: str | None = None
    must_fail: bool = False
    draft: bool = False
    not_runnable: str | None = None  # why this draft has no trials
    needs_review: bool = False
    gating_rubrics: dict[str, str] = {}  # that must judge each trial: the digest of each, by name
    digest: str = ""  # changes when what the case asks or expects does

    @property
    def rated(self) -> bool:
        """A must-fail case tests the grading and a draft has no key, so neither is in any rate."""
        return not (self.must_fail or self.draft)

    @property
    def terms(self) -> str:
        """What it asks and how it counts. Free text is left out, as it may be stored masked."""
        free = {"about", "request", "known_failure", "not_runnable", "trials", "gating_rubrics"}
        return f"{self.model_dump_json(exclude=free)} {bool(self.known_failure)}"


class Signature(Stored):
    """One signing of a suite."""

    by: str
    at: datetime
    reason: str = ""
    changes: tuple[str, ...] = ()  # since the signature before


class LockState(Stored):
    """A signed suite, as it stood when the run began."""

    signatures: tuple[Signature, ...]  # oldest first
    changes: tuple[str, ...] = ()  # that need a new signature
    new_cases: tuple[str, ...] = ()

    @property
    def signers(self) -> list[str]:
        """Those who agreed to the suite as it was last signed."""
        last_change = max((n for n, one in enumerate(self.signatures) if one.changes), default=0)
        return list(dict.fromkeys(one.by for one in self.signatures[last_change:]))


class CaseScore(Stored):
    """The counts of one case, in a scorecard."""

    kind: str
    digest: str
    rated: bool = True
    passed: int
    total: int
    breached: int = 0
    unsettled: int = 0  # errored, missing or pending
    pending: int = 0
    misses: dict[str, int] = {}  # for each harm that the case tests


class Scorecard(Stored):
    """All of a run that a comparison reads."""

    run: str
    suite: str
    agent: str
    signed: Signature | None  # the first in the lock's history
    shortfalls: tuple[str, ...] = ()
    incomplete: Annotated[bool, Field(exclude_if=lambda incomplete: not incomplete)] = False
    state_verified: bool = True
    grading: dict[str, str]
    cases: dict[str, CaseScore]
    left_out: tuple[str, ...] = ()  # the cases that a filter did not select


class Manifest(Stored):
    """The content of a run's `run.json`."""

    format: int = FORMAT
    id: str
    started: datetime
    suite: str
    suite_path: str = ""
    suite_relative_path: str = ""  # from the folder that the run was started in
    imported_from: str | None = None  # the file, if the trials ran elsewhere
    suite_trials: int = 0  # the trials a case that the suite asks for
    suite_timeout: float | None = None
    agent: str
    agent_version: str | None = None  # as the user named it
    agent_digest: str = ""  # of what the agent is, whatever it is called; empty if not known
    agent_is_default: bool = False  # no agent was named, so the reference ran
    seed: int = 0
    trials: int
    timeout: float | None = None
    cases: tuple[PlannedCase, ...]
    criteria: Criteria
    rubrics: tuple[PlannedRubric, ...] = ()
    lock: LockState | None = None  # None if nobody signed the suite
    baseline: Scorecard | None = None  # the run that this one may not be worse than
    grading: dict[str, str] = {}  # digests of the world and the checks, without the agent
    digests: dict[str, str] = {}  # of the settings, fixtures and code that the run depended on
    versions: dict[str, str] = {}
    tools: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    descriptions: Descriptions = Descriptions()  # how the world's rows read
    # It was certain to fail, so --fail-fast left trials unmade or unjudged. A resume clears it.
    stopped_early: Annotated[bool, Field(exclude_if=lambda stopped: not stopped)] = False

    def judged_by(self, plans: Iterable[PlannedRubric]) -> Self:
        """With these rubrics added, or in place of those with their names."""
        rubrics = tuple({plan.name: plan for plan in (*self.rubrics, *plans)}.values())
        gating = [(plan, set(plan.cases)) for plan in rubrics if plan.gating_version]

        def planned(case: PlannedCase) -> PlannedCase:
            digests = {plan.name: plan.digest for plan, ids in gating if case.id in ids}
            return case.model_copy(update={"gating_rubrics": digests}) if digests else case

        cases = tuple(map(planned, self.cases))
        return self.model_copy(update={"rubrics": rubrics, "cases": cases})

    @property
    def names(self) -> set[str]:
        """All that reading, comparing or resuming the run goes by, which must not be masked."""
        names = {self.id, self.suite, self.suite_path, self.suite_relative_path, self.agent_digest}
        names |= {self.started.isoformat(), self.agent_version or "", *self.tools, *self.tables}
        if PLAIN_AGENT.fullmatch(self.agent):
            names.add(self.agent)
        for digests in self.grading, self.digests, self.versions:
            names.update(digests, digests.values())
        for case in self.cases:
            names.update(case.tags, [case.id, case.kind, case.digest])
        for rubric in self.rubrics:
            names.update([rubric.name, rubric.digest, rubric.gating_version or ""])
        names.update(self.baseline.cases if self.baseline else ())
        return names | {one.by for one in (self.lock.signatures if self.lock else ())}

    @property
    def state_verified(self) -> bool:
        """Imported traces have a suite only if their calls were made again in its world."""
        return self.imported_from is None or bool(self.suite_path)

    @property
    def selected(self) -> list[PlannedCase]:
        return [case for case in self.cases if case.trials]

    @property
    def not_runnable(self) -> list[PlannedCase]:
        return [case for case in self.cases if case.not_runnable]

    @property
    def shortfalls(self) -> list[str]:
        """How the run asks less of the agent than the suite does."""
        ordinary, found = [case for case in self.cases if case.rated], []
        if (selected := sum(bool(case.trials) for case in ordinary)) < len(ordinary):
            few = f"only {selected} of {len(ordinary)} cases were selected"
            found.append(few if selected else "no case with an answer key was selected")
        if self.trials < self.suite_trials:
            found.append(f"the suite asks for {self.suite_trials} trials a case, not {self.trials}")
        if self.suite_timeout and (self.timeout or inf) > self.suite_timeout:
            found.append(f"trials were not held to the suite's {self.suite_timeout:g} s")
        return found
