import time

import pytest

from sandbox.core.agent import Meter
from sandbox.models.backoff import Backoff


@pytest.fixture
def slept(monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    return waits


def test_waits_double_up_to_half_a_minute_until_the_retries_are_spent(slept):
    backoff = Backoff(Meter(), retries=7)
    assert [backoff.wait(None) for _ in range(8)] == [True] * 7 + [False]
    for seconds, usual in zip(slept, [1, 2, 4, 8, 16, 32, 32], strict=True):
        assert seconds == pytest.approx(usual, rel=0.25)


def test_the_servers_own_wait_is_kept_within_the_bounds(slept):
    backoff = Backoff(Meter(), retries=7, longest_wait=30)
    assert backoff.wait(0) and backoff.wait(7) and backoff.wait(86400)
    assert not Backoff(Meter(), retries=7, deadline=time.monotonic() + 300).wait(301)
    assert slept == [0, 7, 30]
