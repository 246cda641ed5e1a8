"""Real inbound requests as draft cases."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, NamedTuple, TypeVar

from sandbox.core.phrases import normalised
from sandbox.errors import InputError, trying_to, unknown
from sandbox.files.committed import replace_file
from sandbox.files.document import MAX_BYTES, Document
from sandbox.files.tables import TextTable, folded
from sandbox.imports.columns import read_columns
from sandbox.imports.masking import fingerprint, impersonal, without_stand_ins
from sandbox.imports.references import LACKING, FixtureRecords
from sandbox.suite.saving import as_yaml, copy_suite, saving_folder, write_new
from sandbox.suite.suite import Suite, case_files, load_settings, load_suite

T = TypeVar("T")
Draft = dict[str, Any]

MAX_DRAFTS = 10_000
MAX_CHARACTERS = 200_000
USUAL_NAMES = {
    "text": ("request", "message", "body", "text", "task", "prompt", "content", "description"),
    "id": ("id", "request_id", "ticket_id", "ticket", "message_id"),
    "subject": ("subject",),
}
_FIELD = re.compile(r"\{([^{}]+)\}")
_DRAFTS_A_FILE = 500


class _Request(NamedTuple):
    id: str
    text: str


@dataclass
class RequestImport:
    """What became of each row of a file."""

    rows: int
    columns: list[str]  # that the tasks were made from
    empty_lines: list[int]
    not_sampled: int = 0
    already_there: list[str] = field(default_factory=list)
    revived: list[str] = field(default_factory=list)  # of those, as their records have come
    drafts: list[Draft] = field(default_factory=list)
    replaced: dict[str, int] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    copied_to: Path | None = None  # where the bundled suite was copied, to take the drafts

    @property
    def not_runnable(self) -> dict[str, str]:
        return {one["id"]: one["not_runnable"] for one in self.drafts if "not_runnable" in one}


def open_suite(path: Path | None, seed: int = 0) -> Suite:
    """A suite, even one that has no case yet."""
    bare = Suite(*load_settings(path), seed, {}, {})
    return load_suite(path, seed) if case_files(bare) else bare


def sampled(items: Sequence[T], size: int | None, seed: int) -> list[T]:
    """A random choice, in the order of the file."""
    if size is None or size >= len(items):
        return list(items)
    return [items[index] for index in sorted(Random(seed).sample(range(len(items)), size))]


def import_requests(
    path: Path,
    suite: Path | None,
    *,
    columns: Mapping[str, str | None],
    task: str | None,
    sheet: str | None,
    sample: int | None,
    seed: int,
    needs: Sequence[str],
    keep_contacts: bool,
) -> RequestImport:
    """Write a draft of each request that the suite does not have yet. `task` is a template."""
    every, done = _read_requests(path, columns, task, sheet)
    chosen = sampled(every, sample, seed)
    done.not_sampled = len(every) - len(chosen)
    loaded = open_suite(suite)
    _make_drafts(chosen, loaded, FixtureRecords(loaded, needs, keep_contacts), done)
    folder = saving_folder(loaded, named=suite is not None)
    with trying_to(f"write in {folder}"):
        if copy_suite(loaded, folder):
            done.copied_to = folder
    _make_runnable([loaded.sources[id] for id in done.revived])
    done.files = write_drafts(done.drafts, folder / "drafts", path.stem)
    return done


def _read_requests(
    path: Path, named: Mapping[str, str | None], template: str | None, sheet: str | None
) -> tuple[list[_Request], RequestImport]:
    asked = _FIELD.findall(template or "")
    table, columns = read_columns(path, sheet, USUAL_NAMES, named, asked)
    if template is None:
        used = _text_columns(table, columns, with_subject=named.get("text") is None)
    else:
        used = _template_columns(table, asked)
    requests, empty = [], []
    for line, row in table:
        cells = [re.sub(r"\r\n?", "\n", row[name]) for name in used]
        if not normalised("".join(cells)):
            empty.append(line)
            continue
        text = "\n\n".join(filter(None, cells)) if template is None else _filled(template, cells)
        if len(text) > MAX_CHARACTERS:
            problem = f"the request is longer than the limit of {MAX_CHARACTERS:,} characters"
            raise InputError(problem, source=f"{path}:{line}")
        id = row[columns["id"]] if "id" in columns else ""
        requests.append(_Request(impersonal(id)[:150] or f"request-{fingerprint(text)}", text))
    if not requests:
        raise InputError(f"every row is empty under {used[0]!r}", source=str(path))
    return requests, RequestImport(len(table.rows), used, empty)


def _text_columns(table: TextTable, columns: dict[str, str], with_subject: bool) -> list[str]:
    if "text" not in columns:
        raise table.lacks("`request`, `message`, `body` or `text` column", "--text-column")
    if with_subject and "subject" in columns:
        return [columns["subject"], columns["text"]]
    return [columns["text"]]


def _template_columns(table: TextTable, asked: list[str]) -> list[str]:
    if not asked:
        raise InputError("--task should name a column in braces, as in 'Answer this: {message}'")
    present = {folded(name): name for name in table.columns}
    for name in asked:
        if folded(name) not in present:
            raise InputError(f"--task: {unknown('column', name, table.columns)}")
    return [present[folded(name)] for name in asked]


def _filled(template: str, cells: list[str]) -> str:
    rest = iter(cells)
    return _FIELD.sub(lambda _: next(rest), template)


def _make_drafts(
    requests: Sequence[_Request], suite: Suite, records: FixtureRecords, done: RequestImport
) -> None:
    if len(requests) > MAX_DRAFTS:
        problem = f"{len(requests):,} requests are over the limit of {MAX_DRAFTS:,} drafts"
        raise InputError(f"{problem}. Choose some with --sample.")
    taken: set[str] = set()
    tasks = records.mask.all([request.text for request in requests])
    for request, task in zip(requests, tasks, strict=True):
        for id in _ids(request.id):
            if id not in taken and (id not in suite.prepared or _alike(suite.case(id).task, task)):
                break
        taken.add(id)
        if id in suite.prepared:
            done.already_there.append(id)
            waited = (suite.case(id).not_runnable or "").startswith(LACKING)
            if waited and not records.why_not_runnable(suite.case(id).task):
                done.revived.append(id)
        else:
            done.drafts.append(draft(id, task, records.why_not_runnable(task)))
    done.replaced = dict(records.mask.counts)


def draft(id: str, task: str, not_runnable: str | None) -> Draft:
    why = {"not_runnable": not_runnable} if not_runnable else {}
    return {"id": id, "kind": "draft", "draft": True, **why, "task": task}


def _ids(id: str) -> Iterator[str]:
    yield id
    yield from (f"{id}-{number}" for number in range(2, 10 * MAX_DRAFTS))


def _alike(task: str, other: str) -> bool:
    """Another import may have numbered its stand-ins in another order."""
    return without_stand_ins(task) == without_stand_ins(other)


def write_drafts(drafts: Sequence[Draft], folder: Path, name: str) -> list[Path]:
    """In files small enough to be read back. No file that exists is touched."""
    pages: list[list[str]] = []
    size = 0
    for text in (as_yaml(one, rows_inline=False) for one in drafts):
        size += len(text.encode())
        if not pages or len(pages[-1]) == _DRAFTS_A_FILE or size > MAX_BYTES // 2:
            pages.append([])
            size = len(text.encode())
        pages[-1].append(text)
    with trying_to(f"write in {folder}"):
        return [write_new(folder, impersonal(name), "---\n".join(page)) for page in pages]


def _make_runnable(drafts: Sequence[Document]) -> None:
    """Take out each one's `not_runnable`, and leave every other byte of its file."""
    places: dict[Path, list[int]] = {}
    for one in drafts:
        places.setdefault(one.path, []).append(one.line_of(("not_runnable",)))
    for path, numbers in places.items():
        lines = path.read_bytes().splitlines(keepends=True)
        for number in sorted(numbers, reverse=True):
            if not (key := re.match(rb"( *)not_runnable:", lines[number - 1])):
                problem = "this draft can now be run. Delete its `not_runnable`."
                raise InputError(problem, source=f"{path}:{number}")
            del lines[number - 1]
            while lines[number - 1 :] and lines[number - 1].startswith(key[1] + b" "):
                del lines[number - 1]  # the reason was folded
        replace_file(path, b"".join(lines))
