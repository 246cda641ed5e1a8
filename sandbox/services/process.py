"""A user's command, run on one database in a process that nothing can leave behind."""

import atexit
import os
import re
import shlex
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from secrets import token_hex

from rich.text import Text

from sandbox import process_reaper
from sandbox.core.secrets import masked
from sandbox.processes import free_port, how_it_ended, inherited_environment
from sandbox.scratch import new_folder_name, scratch_folder, start_in

START_SECONDS = 60.0
_LOG_CHARACTERS = 1500
_OWN_PROGRAMS = str(Path(sys.executable).parent)
_SILENT = "It logged nothing."
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|(\w+))")
# Services that start together only slow each other, and then miss the limit.
_starting = threading.Semaphore(os.cpu_count() or 1)


class ServiceError(Exception):
    """The service did not start, crashed, hung or answered 5xx. It is never the agent's fault."""


class Process:
    """A shell line that runs in `folder`. With `on_stdio`, `self.stdio` is its input and output."""

    def __init__(
        self,
        line: str,
        folder: Path,
        given: Mapping[str, str],
        env: Mapping[str, str],
        on_stdio: bool = False,
    ) -> None:
        self.port = free_port()
        self.host = "127.0.0.1"
        given = {**given, "PORT": str(self.port)}
        plain = {name: value for name, value in given.items() if shlex.quote(value) == value}
        known = inherited_environment() | given
        environment = known | {name: expanded(value, known) for name, value in env.items()}
        # Last, so that it finds what is installed beside us only if the user has no other.
        environment["PATH"] = os.pathsep.join([*os.get_exec_path(environment), _OWN_PROGRAMS])
        script = f"cd {shlex.quote(str(folder.absolute()))} || exit\n{expanded(line, plain)}"
        self._log = scratch_folder() / f"{token_hex(8)}.log"
        self.stdio: socket.socket | None
        self.stdio, theirs = socket.socketpair() if on_stdio else (None, None)
        with self._log.open("ab") as log:
            self._reaper, self._lifeline = start_in(
                new_folder_name(),
                ["/bin/sh", "-c", f"exec <&1\n{script}" if on_stdio else script],
                env=environment,
                stdout=theirs or log,
                stderr=log,
            )
        if theirs:
            theirs.close()
        self._owner = os.getpid()
        self._ending: str | None = None
        atexit.register(self.stop)

    @property
    def alive(self) -> bool:
        return self._reaper.poll() is None

    def descendants(self) -> list[int]:
        """The ids of its processes, on Linux."""
        found = process_reaper.children(self._reaper.pid)
        for pid in found:
            found += process_reaper.children(pid)
        return found

    def wait(self, seconds: float) -> int | None:
        """Its exit status, or None if it is still running or was ended from outside."""
        with suppress(subprocess.TimeoutExpired):
            self._reaper.wait(seconds)
            if self._ending is None:
                self._ending = self._lifeline.recv(1000).decode()
        return int(self._ending) if self._ending and self._ending.lstrip("-").isdigit() else None

    def listens(self) -> bool:
        for host in "127.0.0.1", "::1":  # `localhost` may be either
            with suppress(OSError), socket.create_connection((host, self.port), timeout=1):
                self.host = host
                return True
        return False

    def error(self, problem: str) -> ServiceError:
        """With how the process ended, if it has, and the end of its log."""
        status = self.wait(0.2)  # which also lets it finish writing a traceback
        with self._log.open("rb") as log:
            log.seek(max(0, self._log.stat().st_size - 8 * _LOG_CHARACTERS))
            plain = Text.from_ansi(log.read().decode(errors="replace")).plain  # without colours
        tail = masked(plain).strip()[-_LOG_CHARACTERS:]
        ended = "" if status is None else f" It {how_it_ended(status)}."
        return ServiceError(f"{problem}.{ended} " + (f"Its log ends:\n{tail}" if tail else _SILENT))

    def interrupt(self) -> None:
        """Ask it to end, as Ctrl-C and the end of its input do."""
        with suppress(OSError):
            self._lifeline.send(process_reaper.INTERRUPT)
            if self.stdio:
                self.stdio.shutdown(socket.SHUT_WR)

    def stop(self) -> None:
        atexit.unregister(self.stop)
        if os.getpid() != self._owner:
            return
        for end in filter(None, [self._lifeline, self.stdio]):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)  # which reaches it even if a fork has a copy
        self._reaper.wait()
        self._lifeline.close()
        self._ending = self._ending or ""
        self._log.unlink(missing_ok=True)


def start_service(
    line: str, folder: Path, given: Mapping[str, str], env: Mapping[str, str], on_stdio: bool
) -> Process:
    """Returns once it listens on its port. Raises ServiceError."""
    with _starting:
        process = Process(line, folder, given, env, on_stdio)
        deadline = time.monotonic() + START_SECONDS
        while not (on_stdio or process.listens()):
            if not process.alive or time.monotonic() > deadline:
                waited = f" within {START_SECONDS:g} s" if process.alive else ""
                error = process.error(f"the service did not listen on $PORT{waited}")
                process.stop()
                raise error
            time.sleep(0.01)
    return process


def expanded(text: str, values: Mapping[str, str]) -> str:
    """With `$NAME` and `${NAME}` replaced, where the name is known."""
    return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], found[0]), text)
