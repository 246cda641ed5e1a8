"""Ending a run once it is certain to fail."""

import time

from sandbox.core.wording import some
from sandbox.engine.gateway import Gateway
from sandbox.engine.live_world import Stop
from sandbox.evidence.summary import Summary
from sandbox.gates.certainty import CUT_OFF_BETWEEN_REQUESTS, FAILED_BY_A_PASS, certain_failures
from sandbox.runner.jobs import Progress, interrupted
from sandbox.store.runs import Run

# Judging a run takes longer as it grows, so it gets a share of the time and not a turn after each
# trial. A pass decides a run only through a budget, a known failure or a must-fail case.
_SHARE_AFTER_A_MISS, _SHARE_AFTER_A_PASS = 0.1, 0.02
_HEAD_START_SECONDS = 2.0


class FailureWatch:
    """Holds the results of a run that is under way to its gates."""

    def __init__(self, run: Run, progress: Progress) -> None:
        self._run, self._progress = run, progress
        self._annotations = run.labels(), run.judgements()
        self._began = time.monotonic() - _HEAD_START_SECONDS
        self._spent = 0.0
        self.unconfirmed = False  # it fails unless a late call comes, so no trial should start
        self._attempts = self._misses = 0  # at the last check

    def check_if_due(self) -> None:
        progress = self._progress
        missed = len(progress.misses) > self._misses
        share = _SHARE_AFTER_A_MISS if missed else _SHARE_AFTER_A_PASS
        affordable = self._spent < share * (time.monotonic() - self._began)
        if progress.attempts > self._attempts and affordable:
            self.check()

    def check(self, idle: bool = False) -> None:
        """A run is `idle` if no trial is under way, and no late call is awaited."""
        run, progress, began = self._run, self._progress, time.thread_time()
        if progress.certain_to_fail:
            return
        self._attempts, self._misses = progress.attempts, len(progress.misses)
        failed = certain_failures(Summary(run.manifest, run.attempts(), (), *self._annotations))
        certain = [gate.name for gate in failed if idle or gate.kind not in FAILED_BY_A_PASS]
        self.unconfirmed = bool(failed and not certain)
        if certain:
            progress.certain_to_fail = True
            progress.stop(f"it is certain to fail ({some(certain)})")
        self._spent += time.thread_time() - began


def cut_off_at_next_call(gateway: Gateway) -> None:
    """End a trial between two requests to its model, so that all that it cost is on record.

    An agent that reports its cost only at the end, or never, is left to finish."""
    meter, earlier = gateway.meter, gateway.meter.on_call

    def state() -> tuple[str | None, int]:
        return gateway.task, sum(use.role != "customer" for use in meter.usage)

    task, requests = state()

    def on_call(name: str) -> str:
        nonlocal task, requests
        if gateway.task == task and state()[1] > requests and not gateway.returned:
            gateway.close(interrupted(CUT_OFF_BETWEEN_REQUESTS))
            raise Stop
        task, requests = state()
        return earlier(name) if earlier else name

    meter.on_call = on_call
