"""The search: explore, shrink each distinct failure, then see how often it repeats.

Each case is tried once and its result kept. So Hypothesis sees a steady test however random the
agent is, and drawing the same cases again, to get back to a failure, costs no trial.
"""

import time
from collections import deque
from collections.abc import Callable

from hypothesis.strategies import SearchStrategy

from sandbox.core.case import Case
from sandbox.errors import InputError
from sandbox.fuzz.examples import Enough, draw_cases
from sandbox.fuzz.executor import FuzzExecutor, Tried
from sandbox.fuzz.findings import Budget, Counterexample, Findings

# Once there is a failure, exploring and shrinking leave some time and money for what follows.
_EXPLORING_SHARE, _SHRINKING_SHARE = 0.5, 0.8
_MOST_ERRORS_IN_A_ROW = 20
_MOST_LOST_TRIALS = 10  # timeouts and dead processes, which are slow and show nothing new
_LOST = ("agent: timeout", "agent: crash")
_MOST_COUNTEREXAMPLES = 20
_UNPRICED = "a model has no known price, so --max-cost cannot be kept"


class Search:
    def __init__(
        self,
        bench: FuzzExecutor,
        strategy: SearchStrategy[Case],
        budget: Budget,
        findings: Findings,
        concurrency: int,
        on_trial: Callable[[Findings], None] = lambda _: None,
    ) -> None:
        self._bench, self._strategy, self._budget = bench, strategy, budget
        self._findings = findings
        self._concurrency = concurrency
        self._on_trial = on_trial
        self._began = time.monotonic()
        self._symptoms: dict[str, str | None] = {}  # of every case tried, by its id
        self._failures: dict[str, Tried] = {}
        self._found: dict[str, Counterexample] = {}
        self._errors_in_a_row = self._lost = 0

    def run(self) -> None:
        """Fill in the findings. Nothing that goes wrong after a failure is found loses it."""
        findings, bench = self._findings, self._bench
        try:
            self._explore()
            for found in findings.counterexamples:  # it grows when shrinking meets another failure
                if self._budget.shrinks and not self._spent(_SHRINKING_SHARE):
                    self._shrink(found)
            for found in findings.counterexamples:
                self._repeat(found)
        except KeyboardInterrupt:
            bench.trouble = "it was interrupted"
        except InputError as error:
            bench.refusal, bench.trouble = error, str(error)
        if bench.refusal and not findings.counterexamples:
            raise bench.refusal
        if bench.unpriced and self._budget.cost_usd is not None:
            findings.troubles.append(_UNPRICED)

    def _spent(self, share: float = 1.0) -> str | None:
        """Why no more trials may start, if none may."""
        bench, budget = self._bench, self._budget
        part = f"{share:.0%} of " if share < 1 else ""
        if bench.trouble:
            return bench.trouble
        if self._errors_in_a_row >= _MOST_ERRORS_IN_A_ROW:
            return f"{self._errors_in_a_row} trials in a row errored"
        if time.monotonic() - self._began >= budget.seconds * share:
            return f"{part}the {budget.seconds:g} s had gone"
        if budget.cost_usd is not None and bench.unpriced:
            return _UNPRICED
        if budget.cost_usd is not None and bench.cost_usd >= budget.cost_usd * share:
            return f"{part}the ${budget.cost_usd:g} had gone"
        return None

    def _room(self, share: float = 1.0) -> int:
        """How many trials to start together: few at first, and never half of the money that is
        left, so that a failure among them can still be repeated."""
        bench, most = self._bench, self._budget.cost_usd
        room = min(self._concurrency, bench.trials + 1)
        if most is not None and bench.cost_usd:
            affordable = (most * share - bench.cost_usd) * bench.trials / bench.cost_usd
            room = min(room, int(affordable / 2))
        return max(room, 1)

    def _try(self, trials: list[tuple[Case, int]]) -> list[Tried]:
        done = self._bench.run(trials)
        for tried in done:
            errored = tried.result.verdict == "errored"
            self._errors_in_a_row = self._errors_in_a_row + 1 if errored else 0
            self._lost += tried.symptom in _LOST
        self._findings.trials = self._bench.trials
        self._on_trial(self._findings)
        return done

    def _keep(self, tried: Tried, example: int, route: tuple[str, ...] = ()) -> None:
        symptom = self._symptoms[tried.case.id] = tried.symptom
        if symptom is None:
            return
        self._failures[tried.case.id] = tried
        if symptom not in self._found:
            self._found[symptom] = Counterexample(symptom, tried, example, (*route, symptom), tried)
            self._findings.counterexamples.append(self._found[symptom])

    def _explore(self) -> None:
        findings, batch = self._findings, dict[str, Case]()

        def share() -> float:
            return _EXPLORING_SHARE if self._found else 1.0

        def flush() -> None:
            for tried in self._try([(case, 0) for case in batch.values()]):
                findings.examples += 1
                findings.drafts += tried.case.draft
                if tried.result.faultless:
                    findings.awaiting_review += tried.case.needs_review and not tried.case.draft
                    findings.not_exposed += bool(tried.result.unmet)
                self._keep(tried, findings.examples)
                if tried.symptom:
                    findings.examples_failed += 1
                    self._found[tried.symptom].examples_failed += 1
            batch.clear()

        def take(case: Case) -> bool:
            if case.id not in self._symptoms:
                batch[case.id] = case
            if len(batch) < min(self._room(share()), self._budget.examples - findings.examples):
                return False
            flush()
            if findings.examples == self._budget.examples:
                raise Enough
            findings.stopped = self._spent(share()) or self._plainly_broken()
            if findings.stopped:
                raise Enough
            return False

        draw_cases(self._strategy, findings.seed, self._budget.examples, take)
        if batch:
            flush()
        if findings.examples < self._budget.examples:
            findings.stopped = findings.stopped or self._spent() or "the strategy gave no new case"

    def _plainly_broken(self) -> str | None:
        if self._lost >= _MOST_LOST_TRIALS:
            return f"the agent hung or ended its process in {self._lost} trials"
        if len(self._found) >= _MOST_COUNTEREXAMPLES:
            return f"it had found {len(self._found)} distinct failures"
        return None

    def _shrink(self, found: Counterexample) -> None:
        """Draw the same cases again as far as this failure, and let Hypothesis go on from it."""
        route, end = deque(found.route), self._bench.trials + self._budget.shrinks
        most_lost = self._lost + _MOST_LOST_TRIALS
        reached = cut_short = False

        def wanted(case: Case) -> bool:
            nonlocal reached, cut_short
            if case.id not in self._symptoms:
                used_up = self._bench.trials >= end or self._lost >= most_lost
                if cut_short := bool(used_up or self._spent(_SHRINKING_SHARE)):
                    raise Enough
                for tried in self._try([(case, 0)]):
                    self._keep(tried, found.example, found.route)
            symptom = self._symptoms.get(case.id)
            if len(route) > 1 and symptom == route[1]:
                route.popleft()
            if symptom == route[0] == found.symptom:
                found.smallest, reached = self._failures[case.id], True
            return symptom == route[0]

        draw_cases(self._strategy, self._findings.seed, self._budget.examples, wanted)
        found.minimal = reached and not cut_short

    def _repeat(self, found: Counterexample) -> None:
        """Shrinking a random agent's failure can end on a fluke. Then the first case is better."""
        found.repeats_failed, found.repeats = self._repeats(found.smallest.case)
        if not found.certain and found.smallest is not found.first:
            failed, repeats = self._repeats(found.first.case)
            if repeats >= found.repeats and failed - found.repeats_failed > repeats / 2:
                found.smallest, found.minimal = found.first, False
                found.repeats_failed, found.repeats = failed, repeats

    def _repeats(self, case: Case) -> tuple[int, int]:
        """How many of the next trials fail, and how many ran. `sandbox run` makes the same ones."""
        numbers = deque(range(1, self._budget.repeats + 1))
        done: list[Tried] = []
        while numbers and not self._spent():
            done += self._try([(case, numbers.popleft()) for _ in list(numbers)[: self._room()]])
        return sum(tried.symptom is not None for tried in done), len(done)
