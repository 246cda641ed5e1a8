"""JSON files that the program writes and a team commits."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from sandbox.errors import InputError, trying_to
from sandbox.files.document import read_bytes
from sandbox.files.forms import plainly

Record = TypeVar("Record", bound=BaseModel)
_MAX_BYTES = 200_000_000


def read_committed(path: Path, kind: type[Record], remake: str) -> Record | None:
    """None if there is no such file. `remake` is the verb for making a new one."""
    if not path.exists():
        return None
    data = read_bytes(path, _MAX_BYTES)
    try:
        return kind.model_validate(json.loads(data))
    except (ValueError, RecursionError) as error:
        problem = plainly(error) if isinstance(error, ValidationError) else error
        advice = f"Restore it from version control, or delete it and {remake} again."
        raise InputError(f"is damaged ({problem}). {advice}", source=str(path)) from None


def write_committed(path: Path, data: bytes) -> None:
    replace_file(path, data + b"\n")


def replace_file(path: Path, data: bytes) -> None:
    """A write that is cut off leaves the earlier file."""
    draft = path.with_name(f".{path.name}.new")
    with trying_to(f"write {path}"):
        path.parent.mkdir(exist_ok=True)
        draft.write_bytes(data)
        draft.replace(path)
