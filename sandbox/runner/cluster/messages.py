"""What passes between the client and a host, pickled. The client answers every message."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sandbox.core.records import RUNNING
from sandbox.evidence.results import AttemptKey, Incident, Result
from sandbox.models.rate_limits import RateLimit
from sandbox.runner.cluster.bundle import Bundle
from sandbox.runner.jobs import Job

HEARTBEAT = b""  # from either side: nothing to say yet
END = b"end"  # from the client


@dataclass(frozen=True)
class Started:
    """Dask has started the task on this worker, perhaps not for the first time."""

    worker: str


@dataclass(frozen=True)
class Crashed:
    """The host has died or hung, on a worker that is well."""

    why: str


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
    rate_limit: RateLimit  # from the command line
    concurrency: int  # of the whole cluster


@dataclass(frozen=True)
class Orders:
    """The answer to a report. Unless it is the last, it says that the report has been stored."""

    jobs: list[Job]
    stopped: str | None = None  # why no more trials are to start
    certain_to_fail: bool = False
    last: bool = False  # end the trials under way, and report once more


@dataclass
class Report:
    """What has happened since the last one. A host's first says that it is ready, or why not."""

    results: list[tuple[Result, bytes]] = field(default_factory=list)  # each with its details
    # Of the attempts under way: the attempt, its writer, and the step's kind and payload.
    steps: list[tuple[AttemptKey, str, str, Any]] = field(default_factory=list)
    incidents: list[Incident] = field(default_factory=list)
    pending: list[Job] = field(default_factory=list)  # every job in hand, its own retries too
    busy: bool = False
    stopped: str | None = None
    last: bool = False

    @property
    def held(self) -> list[AttemptKey]:
        """The attempts that are kept waiting until this report is stored."""
        return [key for key, _, kind, payload in self.steps if must_be_stored(kind, payload)]


def must_be_stored(kind: str, payload: Any) -> bool:
    """Whether a step says that a floor or rule is broken, while the agent goes on. The start of
    an own tool's call may break one, which is known only when that call ends."""
    if kind == "answer":
        call = payload["call"]
        return bool(call.get("own") and call["error"] and call["error"]["code"] == RUNNING)
    if kind != "finding":
        return kind == "breach"
    return payload["kind"] not in ("error", "agent") or payload["subject"] == "max_calls"
