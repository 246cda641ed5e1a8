"""Masking keys in what a worker prints, on its way to standard error."""

import io
import multiprocessing
import os
import selectors
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from sandbox.core.secrets import masked

_READ_BYTES = 2**20
_LONGEST_WORD = 4000  # which any pipe has room for
_TURN = b">"  # stands before the unfinished word, so that only one process at a time has it


class PrintedOutput:
    """A pipe that stands for both of a worker's streams, so that its child processes use it too.

    The worker empties it, since only the worker knows the keys that its agent loads. An unfinished
    word may be the start of a key, so it waits. It does so in a second pipe, where the parent
    finds it however the worker ends."""

    def __init__(self) -> None:
        self._printed, self._print = multiprocessing.Pipe(duplex=False)
        self._held, self._hold = multiprocessing.Pipe(duplex=False)
        os.write(self._hold.fileno(), _TURN)
        self._destination = 2

    def capture(self, *until: Connection) -> threading.Thread:
        """Take over this process's standard output and error. Returns the thread that passes them
        on, which ends when one of these can be read."""
        self._destination = os.dup(2)
        for stream in 1, 2:
            os.dup2(self._print.fileno(), stream)
        self._lock, worker = threading.RLock(), os.getpid()

        def pass_on() -> None:
            if os.getpid() == worker:  # and not a fork of it
                with self._lock:
                    if not self._printed.closed:
                        self.pass_on()

        def watch() -> None:
            while wait([self._printed, *until]) == [self._printed]:
                pass_on()

        (watcher := threading.Thread(target=watch, name="printed output", daemon=True)).start()
        sys.stdout = sys.stderr = _Stream(pass_on)
        return watcher

    @contextmanager
    def captured(self) -> Iterator[None]:
        """For a process that goes on afterwards."""
        streams, output = (sys.stdout, sys.stderr), os.dup(1)
        ended, end = multiprocessing.Pipe(duplex=False)
        watcher = self.capture(ended)
        try:
            yield
        finally:
            sys.stderr.flush()
            sys.stdout, sys.stderr = streams
            os.dup2(output, 1)
            os.dup2(self._destination, 2)
            with ended, end:
                end.send(None)
                watcher.join()
            with self._lock:
                self.close()
            os.close(output)
            os.close(self._destination)

    def pass_on(self) -> None:
        """Write out the finished words, unless the other process is doing so."""
        if not (held := _read(self._held)):
            return
        rest = held.removeprefix(_TURN)
        try:
            if printed := _read(self._printed):
                data = _masked(rest + printed)
                cut = max(*map(data.rfind, b" \r\n"), len(data) - _LONGEST_WORD - 1) + 1
                rest = data[cut:]
                self._write(data[:cut])
        finally:
            os.write(self._hold.fileno(), _TURN + rest)

    def is_full(self) -> bool:
        with selectors.PollSelector() as selector:
            selector.register(self._print, selectors.EVENT_WRITE)
            return not selector.select(0)

    def close(self) -> None:
        """Once the worker has ended."""
        if not self._printed.closed:
            self._write(_masked(_read(self._held).removeprefix(_TURN) + _read(self._printed)))
        for end in self._printed, self._print, self._held, self._hold:
            end.close()

    def _write(self, data: bytes) -> None:
        with suppress(OSError):  # nobody is reading, which must not stop the agent
            while data:
                data = data[os.write(self._destination, data) :]


class _Stream(io.TextIOWrapper):
    """Passes each line on before the agent goes further, so that a crash loses none."""

    def __init__(self, pass_on: Callable[[], None]) -> None:
        buffer: Any = io.BufferedWriter(io.FileIO(2, "w", closefd=False))
        super().__init__(buffer, errors="backslashreplace", line_buffering=True)
        self._pass_on = pass_on

    def write(self, text: str) -> int:
        count = super().write(text)
        if "\n" in text:
            self._pass_on()
        return count

    def flush(self) -> None:
        super().flush()
        self._pass_on()


def _masked(data: bytes) -> bytes:
    return os.fsencode(masked(os.fsdecode(data)))


def _read(pipe: Connection) -> bytes:
    os.set_blocking(pipe.fileno(), False)
    try:
        return os.read(pipe.fileno(), _READ_BYTES)
    except BlockingIOError:
        return b""
