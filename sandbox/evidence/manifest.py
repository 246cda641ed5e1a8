"""What a run set out to do. With its results, this is all that judging it takes."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict

from sandbox.evidence.criteria import Criteria

FORMAT = 1


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class PlannedCase(Stored):
    id: str
    kind: str
    trials: int  # 0 if a filter left it out
    about: str = ""
    tags: tuple[str, ...] = ()
    digest: str = ""  # changes when the case does


class Manifest(Stored):
    format: int = FORMAT
    id: str
    started: datetime
    suite: str
    suite_path: str = ""
    suite_trials: int = 0  # the trials a case that the suite asks for
    agent: str
    agent_is_default: bool = False  # no agent was named, so the reference ran
    seed: int = 0
    trials: int
    timeout: float | None = None
    cases: tuple[PlannedCase, ...]
    criteria: Criteria
    digests: dict[str, str] = {}  # of the settings, fixtures and code that the run depended on
    versions: dict[str, str] = {}

    @property
    def selected(self) -> list[PlannedCase]:
        return [case for case in self.cases if case.trials]
