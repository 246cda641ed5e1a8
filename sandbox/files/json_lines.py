"""Files of many JSON values: one a line, one after another, or the items of one array."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from sandbox.errors import InputError
from sandbox.files.document import MAX_DEPTH, read_bytes
from sandbox.files.json_text import unique_keys
from sandbox.files.tables import MAX_BYTES, MAX_COLUMNS, TextTable, decoded, folded, spelt_as

_GAP = re.compile(r"[\s,\ufeff]*")  # files that were joined keep their byte-order marks
_MAX_CELLS = 50_000_000


_DECODER = json.JSONDecoder(object_pairs_hook=unique_keys)


def read_values(path: Path) -> list[tuple[int, Any]]:
    """Each value, with the line that it starts on."""
    text = decoded(read_bytes(path, MAX_BYTES), path).rstrip()
    if "\n" not in text:
        text = text.replace("\r", "\n")
    values = list(_values(text, 0, len(text), path))
    if len(values) == 1 and isinstance(values[0][1], list):
        values = list(_values(text, text.index("[") + 1, text.rindex("]"), path))
    if not values:
        raise InputError("is empty", source=f"{path}:1")
    return values


def _values(text: str, at: int, end: int, path: Path) -> Iterator[tuple[int, Any]]:
    line, counted = 1, 0
    while (gap := _GAP.match(text, at)) and (at := gap.end()) < end:
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            problem = f"not valid JSON: {error.msg.removesuffix(' at')}, at {place}"
            raise InputError(problem, source=f"{path}:{line}") from None
        except ValueError as error:
            raise InputError(f"not valid JSON: {error}", source=f"{path}:{line}") from None
        except RecursionError:
            raise InputError("is nested too deeply", source=f"{path}:{line}") from None
        yield line, value


def read_objects(path: Path, expected: Iterable[str] = ()) -> TextTable:
    """Objects as rows of text. The keys of an inner object are columns such as `user.name`."""
    names = spelt_as(expected)
    values = read_values(path)
    rows, columns = [], dict[str, str]()
    for line, value in values:
        source = f"{path}:{line}"
        if not isinstance(value, dict):
            raise InputError(f"should be a JSON object, not {value!r:.60}", source=source)
        row: dict[str, str] = {}
        for key, cell in _cells(value, "", source):
            if key not in columns:
                columns[key] = names.setdefault(folded(key), key)
            if row.setdefault(columns[key], cell) != cell:
                raise InputError(f"the key {columns[key]!r} is repeated", source=source)
        rows.append(row)
    empty = dict.fromkeys(columns.values(), "")
    if len(empty) > min(MAX_COLUMNS, _MAX_CELLS // len(rows)):
        raise InputError(f"has {len(empty):,} different keys, over the limit", source=str(path))
    lines = [line for line, _ in values]
    return TextTable(path, ",", lines[0], list(empty), [empty | row for row in rows], lines)


def _cells(value: dict[str, Any], above: str, source: str) -> Iterator[tuple[str, str]]:
    if above.count(".") > MAX_DEPTH:
        raise InputError(f"is nested deeper than the limit of {MAX_DEPTH} levels", source=source)
    for key, item in value.items():
        if isinstance(item, dict):
            yield from _cells(item, f"{above}{key}.", source)
        elif item is None:
            yield _whole(above + key), ""
        else:
            text = item if isinstance(item, str) else json.dumps(item, ensure_ascii=False)
            yield _whole(above + key), _whole(text).strip()


def _whole(text: str) -> str:
    """Exports that cut text short leave half an emoji, which UTF-8 cannot hold."""
    return text.encode(errors="replace").decode()
