"""What passes between the client and a host."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sandbox.evidence.results import Incident, Result
from sandbox.runner.cluster.bundle import Bundle
from sandbox.runner.jobs import Job


@dataclass(frozen=True)
class Setup:
    """What a host needs in order to start. Paths are the client's."""

    bundle: Bundle
    suite: Path
    seed: int
    agent: str
    timeout: float | None
    digests: dict[str, str]  # of files, as the client found them
    cases: dict[str, str]  # and of cases


@dataclass(frozen=True)
class Orders:
    jobs: list[Job] = field(default_factory=list)
    stopped: str | None = None  # why no more trials are to start
    last: bool = False  # end the trials under way, and report once more


@dataclass
class Report:
    """What has happened since the last one. A host's first says that it is ready, or why not."""

    results: list[tuple[Result, bytes]] = field(default_factory=list)  # each with its details
    steps: list[tuple[tuple[str, int], str, Any]] = field(default_factory=list)  # of open attempts
    incidents: list[Incident] = field(default_factory=list)
    owed: list[Job] = field(default_factory=list)  # every job in hand, its own retries too
    busy: bool = False
    stopped: str | None = None
