"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import shutil
import sys
import time
from math import ceil

import click

_BAR_WIDTH = 24
_LOG_SECONDS = 15.0


def _duration(seconds: float) -> str:
    return f"{ceil(seconds)} s" if seconds < 100 else f"{seconds / 60:,.0f} min"


class Bar:
    def __init__(self, noun: str = "trials") -> None:
        self._noun = noun
        self._live = sys.stderr.isatty()
        self._drawn = 0.0 if self._live else time.monotonic()
        self._first: tuple[float, int] | None = None  # when the count began, and at what
        self._done = 0

    def update(self, done: int, total: int, note: str = "") -> None:
        now = time.monotonic()
        # Loading, an earlier stage and the trials of a resumed run say nothing of the pace.
        if self._first is None or done < self._done:
            self._first = now, done
        self._done = done
        if not total or now - self._drawn < (0.1 if self._live else _LOG_SECONDS):
            return
        self._drawn = now
        done = min(done, total)
        seconds, made = now - self._first[0], done - self._first[1]
        known = seconds >= 1 and made > 0 and done < total
        left = f", about {_duration(seconds * (total - done) / made)} left" if known else ""
        line = f"{done:,}/{total:,} {self._noun}{note}{left}"
        if not self._live:
            click.echo(line, err=True)
            return
        bar = f"[{'#' * (_BAR_WIDTH * done // total):{_BAR_WIDTH}}] {line}"
        click.echo(f"\r{bar[: shutil.get_terminal_size().columns - 1]}\x1b[K", err=True, nl=False)

    def close(self) -> None:
        if self._live:
            click.echo("\r\x1b[K", err=True, nl=False)
