"""Progress on standard error: a bar in a terminal, and an occasional line in a log."""

import shutil
import sys
import time

import click

_BAR_WIDTH = 24
_LOG_SECONDS = 15.0


class Bar:
    def __init__(self, noun: str = "trials") -> None:
        self._noun = noun
        self._live = sys.stderr.isatty()
        self._began = time.monotonic()
        self._drawn = 0.0 if self._live else self._began

    def update(self, done: int, total: int, note: str = "") -> None:
        now = time.monotonic()
        if not total or now - self._drawn < (0.1 if self._live else _LOG_SECONDS):
            return
        self._drawn = now
        done = min(done, total)
        left = f", about {(now - self._began) * (total - done) / done:,.0f} s left" if done else ""
        line = f"{done:,}/{total:,} {self._noun}{note}{left}"
        if not self._live:
            click.echo(line, err=True)
            return
        bar = f"[{'#' * (_BAR_WIDTH * done // total):{_BAR_WIDTH}}] {line}"
        click.echo(f"\r{bar[: shutil.get_terminal_size().columns - 1]}\x1b[K", err=True, nl=False)

    def close(self) -> None:
        if self._live:
            click.echo("\r\x1b[K", err=True, nl=False)
