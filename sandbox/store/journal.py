"""Append-only JSON Lines files. Each process writes its own, so none waits for another."""

import os
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from pydantic_core import from_json, to_json

from sandbox.core.secrets import keep_public, may_hold_secret, redact
from sandbox.evidence.results import Result
from sandbox.store.reading import damaged, read_manifest, reading

RESERVE = "reserve"  # disk space that is set aside, to be freed when the disk fills
_BLOCK_BYTES = 64_000


def whole_lines(data: bytes) -> tuple[list[Any], int]:
    """The values, and the bytes that they take. A last line with no end is not yet a line."""
    whole = data[: data.rfind(b"\n") + 1]
    return from_json(b"[" + b",".join(whole.splitlines()) + b"]"), len(whole)


def read_lines(path: Path) -> Iterator[Any]:
    try:
        with path.open("rb") as file:
            while block := file.readlines(_BLOCK_BYTES):
                yield from whole_lines(b"".join(block))[0]
                if not block[-1].endswith(b"\n"):  # its rest must not be read as the next line
                    return
    except ValueError as error:
        raise damaged(path, error) from None


class Log:
    """One file. A line is in the system's hands when `append` returns, so it survives kill -9."""

    def __init__(self, path: Path, seal: bool = False) -> None:
        self.path = path
        self._seal = seal
        self._knows_names = False
        self.size = 0
        self.trouble: OSError | None = None  # set once the disk has refused a write
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)

    def append(self, value: Any) -> int:
        """Write a line, or none of it. Returns its length."""
        line = self._masked(to_json(value)) + b"\n"
        try:
            self._write(line)
        except OSError as error:
            self.trouble = error
            (self.path.parent / RESERVE).unlink(missing_ok=True)
            self._write(line)
        return len(line)

    def clear(self, keep_bytes: int = 0) -> None:
        os.ftruncate(self._file, keep_bytes)
        self.size = keep_bytes

    def close(self) -> None:
        os.close(self._file)

    def _masked(self, data: bytes) -> bytes:
        if not may_hold_secret(data):
            return data
        # Most workers never come here, and so never read the manifest. On a cluster there is none.
        if not self._knows_names and (self.path.parent / "run.json").exists():
            read_manifest(self.path.parent)
        self._knows_names = True
        return redact(data, self._seal)

    def _write(self, line: bytes) -> None:
        try:
            written = 0
            while written < len(line):
                written += os.write(self._file, line[written:])
        except OSError:
            self.clear(self.size)
            raise
        self.size += written


class MeasuredLog(Log):
    """It keeps its size in a second file, since nothing else would show that its end was lost."""

    def __init__(self, path: Path, seal: bool = False) -> None:
        super().__init__(path, seal)
        self._size_file = os.open(size_file(path), os.O_WRONLY | os.O_CREAT, 0o666)
        self._note_size(0)  # takes its room on the disk now

    def append(self, value: Any) -> int:
        length = super().append(value)
        self._note_size(self.size)
        return length

    def clear(self, keep_bytes: int = 0) -> None:
        self._note_size(keep_bytes)
        super().clear(keep_bytes)

    def close(self) -> None:
        os.close(self._size_file)
        super().close()

    def _note_size(self, size: int) -> None:
        os.pwrite(self._size_file, b"%15d\n" % size, 0)


def size_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.size")


def require_whole(folder: Path, pattern: str) -> None:
    """Raises if such a file, written by a MeasuredLog, is shorter than it was, or gone."""

    def noted(path: Path) -> int:
        with reading(path), suppress(FileNotFoundError):
            return int(path.read_bytes() or 0)
        return 0

    for sizes in sorted(folder.glob(f"{pattern}.size")):
        path, expected, size = sizes.with_suffix(""), noted(sizes), 0
        with reading(path), suppress(FileNotFoundError):
            size = path.stat().st_size
        if size < expected and size < noted(sizes):  # again, as its writer may just have cleared it
            raise damaged(path, f"it has {size:,} bytes of {expected:,}")


class Journal:
    """One writer's attempts: the full record first, then the brief line that makes it count."""

    def __init__(self, folder: Path, name: str | None = None) -> None:
        self.name = name or new_writer()
        self._details = Log(folder / f"{self.name}.details.jsonl")
        self._results = Log(folder / f"{self.name}.results.jsonl")
        self._lock = threading.Lock()

    @property
    def trouble(self) -> OSError | None:
        return self._details.trouble or self._results.trouble

    def add(self, result: Result, details: dict[str, Any]) -> None:
        identity = {"case": result.case, "trial": result.trial, "attempt": result.attempt}
        keep_public([result.case])
        with self._lock:
            offset = self._details.size
            result.details = self.name, offset, self._details.append(identity | details)
            try:
                self._results.append(result.record())
            except OSError:
                self._details.clear(offset)  # or the result would later seem to have been lost
                raise

    def close(self) -> None:
        self._details.close()
        self._results.close()


def new_writer() -> str:
    return uuid4().hex[:12]
