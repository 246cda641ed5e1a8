"""Generated cases on the runner's workers, so that no agent can hang or end a search."""

import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from sandbox.core.case import Case
from sandbox.engine.prepared_case import PreparedCase
from sandbox.errors import InputError
from sandbox.evidence.results import Result, standing
from sandbox.runner.jobs import Job, Plan, Progress
from sandbox.runner.pool import Pool
from sandbox.store.journal import whole_lines
from sandbox.store.runs import Run
from sandbox.suite.suite import Suite

_CRASH = re.compile(r"the agent raised (\w+).*?( \([^()]+:\d+\))?", re.DOTALL)


@dataclass(frozen=True)
class Tried:
    """One trial of a generated case."""

    case: Case
    result: Result
    details: dict[str, Any]

    @property
    def symptom(self) -> str | None:
        """What tells one failure from another, whatever the amounts. None unless the agent
        failed or breached."""
        if self.result.verdict not in ("failed", "breached"):
            return None
        reason = self.result.reason
        message: str = next((found["message"] for found in self.details["findings"]), "")
        if reason.startswith("wrong:"):
            return f"{reason}.{message.split()[0]}"  # the first column that differs
        if reason == "agent: crash" and (crash := _CRASH.fullmatch(message)):
            return f"{reason}, {crash[1]}{crash[2] or ''}"
        return reason


class FuzzExecutor:
    """Runs one agent, and keeps count of what that costs. Nothing reaches the user's store."""

    def __init__(self, suite: Suite, pool: Pool, folder: Path) -> None:
        self.suite = suite
        self.trials = 0
        self.cost_usd = 0.0  # of the models that have a price
        self.unpriced = False
        self.errored = 0
        self.first_error: Tried | None = None
        self.trouble: str | None = None  # why no more trials can run
        self.refusal: InputError | None = None  # set if that is the user's to fix
        self.on_paid: Callable[[], None] = lambda: None  # before a model plays a customer
        self._pool = pool
        self._run = Run(folder)
        self._tickets = count()
        self._read = Counter[Path]()  # bytes of each journal

    def run(self, trials: Sequence[tuple[Case, int]]) -> list[Tried]:
        """Each case under its trial number, all at once. After trouble, some may be missing."""
        if any(case.customer and case.customer.model for case, _ in trials):
            self.on_paid()
        jobs = {Job(self._post(case), number): case for case, number in trials}
        progress = Progress()
        try:
            self._pool.execute(self._run, list(jobs), progress)
            self.trouble = progress.stopped
        except KeyboardInterrupt:
            self.trouble = "it was interrupted"
        except OSError as error:
            self.trouble = f"the system refused: {error}"
        breaches = self._abandon() if self.trouble else []
        self.cost_usd += progress.cost_usd
        results = standing([*self._collect(), *breaches])
        for job in jobs:
            (self._run.folder / f"{job.case}.case").unlink()
        done = [
            Tried(case, result, self._run.details(result))
            for job, case in jobs.items()
            if (result := results.get((job.case, job.trial)))
        ]
        for tried in done:
            self._count(tried)
        if progress.stopped:
            self._validate(trials)
        return done

    @property
    def incidents(self) -> list[str]:
        """Crashes that no one case could be blamed for."""
        return [one.message for one in self._run.incidents() if not one.pinned]

    def _post(self, case: Case) -> str:
        try:
            data = pickle.dumps(case)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            advice = "Define its checks and floors at the top level of a module"
            raise InputError(f"a generated case cannot be sent ({error}). {advice}.") from None
        ticket = str(next(self._tickets))
        (self._run.folder / f"{ticket}.case").write_bytes(data)
        return ticket

    def _abandon(self) -> list[Result]:
        """End the trials under way. A floor that one of them has broken stays broken."""
        self._pool.close()
        cut_off = self._run.unfinished(self._run.attempts())
        return [breach for attempt in cut_off if (breach := attempt.breach())]

    def _collect(self) -> Iterator[Result]:
        """Only what is new in the journals, so that a batch costs the same late as early."""
        for path in self._run.folder.glob("*.results.jsonl"):
            with path.open("rb") as journal:
                journal.seek(self._read[path])
                lines, length = whole_lines(journal.read())
            self._read[path] += length
            yield from map(Result.from_record, lines)

    def _count(self, tried: Tried) -> None:
        self.trials += 1
        self.unpriced |= bool(tried.result.models) and tried.result.cost_usd is None
        if tried.result.verdict == "errored":
            self.errored += 1
            self.first_error = self.first_error or tried

    def _validate(self, trials: Sequence[tuple[Case, int]]) -> None:
        """A worker gives up on a case that does not fit the world, which is the user's to fix."""
        for case, _ in trials:
            try:
                PreparedCase(self.suite.world, case, self.suite.seed)
            except InputError as error:
                self.refusal = InputError(f"the strategy gave an invalid case: {error}")
                self.trouble = str(self.refusal)
                return


@contextmanager
def open_executor(
    suite: Suite, agent: str, timeout: float, concurrency: int
) -> Iterator[FuzzExecutor]:
    """Raises InputError if the agent cannot be loaded."""
    with TemporaryDirectory(prefix="sandbox-fuzz-") as name:
        folder = Path(name)
        plan = Plan(_with_posted_cases(suite, folder), agent, timeout)
        with closing(Pool(plan, 1, concurrency)) as pool:
            pool.start()
            yield FuzzExecutor(suite, pool, folder)


class _Posted(dict[str, PreparedCase]):
    """A worker's view of the cases that the bench leaves in its folder."""

    def __init__(self, suite: Suite, folder: Path) -> None:
        self.suite, self.folder = suite, folder

    def __missing__(self, ticket: str) -> PreparedCase:
        return _prepared(self.suite, self.folder / f"{ticket}.case")


@lru_cache(maxsize=32)  # a trial asks for its stage more than once
def _prepared(suite: Suite, path: Path) -> PreparedCase:
    case = pickle.loads(path.read_bytes())
    return PreparedCase(suite.world, case, suite.seed, suite.settings.max_calls)


class _OpenSuite(Suite):
    prepared: _Posted

    def __reduce__(self) -> tuple[Any, ...]:
        return _with_posted_cases, (self.prepared.suite, self.prepared.folder)


def _with_posted_cases(suite: Suite, folder: Path) -> Suite:
    return _OpenSuite(**vars(replace(suite, prepared=_Posted(suite, folder))))
