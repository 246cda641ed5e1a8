"""Runs one program, and leaves nothing of it behind.

This file is started as a script between us and a `cmd:` agent or a service, so it imports little.
Its standard input is a socket. When the far end closes, even because that process was killed, the
program and all its descendants are ended. The program's exit status goes back the same way.
"""
# ruff: noqa: PTH102, PTH106, PTH108, PTH112, PTH116, PTH123, PTH208

import fcntl
import os
import signal
import sys
from _thread import start_new_thread
from contextlib import suppress

INTERRUPT = b"!"  # on the socket, it passes Ctrl-C on to the program
_PR_SET_CHILD_SUBREAPER = 36


def die_with(lifeline: int, group: int) -> None:
    """Have Linux kill a process group when the far end of this pipe closes, which needs nothing
    of a process that may be stuck. Elsewhere the process must notice for itself."""
    if sys.platform == "linux":
        fcntl.fcntl(lifeline, fcntl.F_SETOWN, -group)
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)


def command(folder: str, words: list[str]) -> list[str]:
    """What starts this script for a program."""
    return [sys.executable, "-I", "-S", __file__, folder, *words]


def run_in(folder: str, words: list[str]) -> str:
    """Run the program, and then remove its folder. Returns its status, or why it did not start."""
    try:
        if not os.path.isdir(folder) or os.stat(folder).st_uid != os.getuid():
            os.mkdir(folder, 0o700)
    except OSError as error:
        return str(error)
    os.chdir(folder)
    ending = _run(words)
    try:
        os.rmdir(folder)
    except OSError:
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
    return ending


def _run(words: list[str]) -> str:
    if sys.platform == "linux":  # orphans come here, even those that left the process group
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0)
    lifeline, _ = os.pipe()  # for when this process is the one that is killed
    os.set_inheritable(lifeline, True)
    try:
        program = os.posix_spawn(
            words[0],
            words,
            os.environ,
            file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
            setpgroup=0,
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT),  # which may be ignored
        )
    except OSError as error:
        return str(error.strerror)
    die_with(lifeline, program)
    start_new_thread(_end_with_the_trial, (program,))
    while (ended := os.wait())[0] != program:
        pass
    _kill(-program)
    _end_orphans()
    return str(os.waitstatus_to_exitcode(ended[1]))


def _end_with_the_trial(program: int) -> None:
    with suppress(OSError):
        while os.read(0, 1) == INTERRUPT:
            os.killpg(program, signal.SIGINT)
    _kill(program)


def _end_orphans() -> None:
    """Each one that dies hands its own children to this process, until none is left."""
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for child in children(os.getpid()):
                    _kill(child)
                os.wait()


def children(parent: int) -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as stat:
            if int(stat.read().rpartition(b")")[2].split()[1]) == parent:
                found.append(int(name))
    return found


def _kill(target: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.kill(target, signal.SIGKILL)


if __name__ == "__main__":
    ending = run_in(sys.argv[1], sys.argv[2:])
    if "FAKETIME_SHARED" in os.environ:  # libfaketime removes these only on an ordinary exit
        for name in "faketime_shm", "sem.faketime_sem":
            with suppress(OSError):
                os.unlink(f"/dev/shm/{name}_{os.getpid()}")
    with suppress(BrokenPipeError):
        os.write(0, ending.encode())
    os._exit(0)
