"""Real inbound requests as draft cases."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any, TypeVar

from sandbox.core.patterns import normalised
from sandbox.errors import InputError, trying_to, unknown
from sandbox.files.committed import replace_file
from sandbox.files.document import MAX_BYTES, Document
from sandbox.files.tables import TextTable, folded
from sandbox.imports.columns import Columns, lacking, read_rows
from sandbox.imports.masking import Masker, fingerprint, impersonal, stand_ins_in
from sandbox.imports.references import LACKING, Records
from sandbox.suite.saving import as_yaml, write_new
from sandbox.suite.suite import Suite, case_files, load_settings, load_suite

T = TypeVar("T")
Draft = dict[str, Any]

DRAFT = "draft"
MAX_DRAFTS = 10_000
MAX_CHARACTERS = 200_000
USUAL_NAMES = {
    "text": ("request", "message", "body", "text", "task", "prompt", "content", "description"),
    "id": ("id", "request_id", "ticket_id", "ticket", "message_id"),
    "subject": ("subject",),
}
_FIELD = re.compile(r"\{([^{}]+)\}")
_DRAFTS_A_FILE = 500


@dataclass(frozen=True)
class Arrival:
    line: int
    id: str
    text: str


@dataclass
class Drafting:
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


def masker_for(records: Records, keep_contacts: bool) -> Masker:
    return Masker(records.holds if keep_contacts else records.is_key)


def read_requests(
    path: Path, named: Mapping[str, str | None], template: str | None, sheet: str | None
) -> tuple[list[Arrival], Drafting]:
    wanted = Columns(USUAL_NAMES, named)
    asked = _FIELD.findall(template or "")
    known = {folded(name): name for name in [*asked, *wanted.names]}
    table = read_rows(path, known.values(), sheet)
    columns = wanted.found_in(table)
    if template is None:
        used = _text_columns(table, columns, with_subject=named.get("text") is None)
    else:
        used = [known[folded(name)] for name in asked]
        _require_columns(table, used)
    arrivals, empty = [], []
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
        arrivals.append(Arrival(line, impersonal(id)[:150] or f"request-{fingerprint(text)}", text))
    if not arrivals:
        raise InputError(f"every row is empty under {used[0]!r}", source=str(path))
    return arrivals, Drafting(len(table.rows), used, empty)


def _text_columns(table: TextTable, columns: dict[str, str], with_subject: bool) -> list[str]:
    if "text" not in columns:
        raise lacking(table, "`request`, `message`, `body` or `text` column", "--text-column")
    return [columns[role] for role in ("subject", "text")[not with_subject :] if role in columns]


def _require_columns(table: TextTable, used: list[str]) -> None:
    if not used:
        raise InputError("--task should name a column in braces, as in 'Answer this: {message}'")
    for name in used:
        if name not in table.columns:
            raise InputError(f"--task: {unknown('column', name, table.columns)}")


def _filled(template: str, cells: list[str]) -> str:
    rest = iter(cells)
    return _FIELD.sub(lambda _: next(rest), template)


def drafted(
    arrivals: Sequence[Arrival], suite: Suite, records: Records, mask: Masker, done: Drafting
) -> None:
    """Make a draft of each request that the suite does not have yet."""
    if len(arrivals) > MAX_DRAFTS:
        problem = f"{len(arrivals):,} requests are over the limit of {MAX_DRAFTS:,} drafts"
        raise InputError(f"{problem}. Choose some with --sample.")
    taken: set[str] = set()
    for arrival, task in zip(arrivals, mask.all([one.text for one in arrivals]), strict=True):
        for id in _ids(arrival.id):
            if id not in taken and (id not in suite.prepared or _alike(suite.case(id).task, task)):
                break
        taken.add(id)
        if id in suite.prepared:
            done.already_there.append(id)
            waited = (suite.case(id).not_runnable or "").startswith(LACKING)
            if waited and not records.obstacle(suite.case(id).task, mask):
                done.revived.append(id)
        else:
            done.drafts.append(draft(id, task, records.obstacle(task, mask)))
    done.replaced = dict(mask.counts)


def draft(id: str, task: str, obstacle: str | None) -> Draft:
    why = {"not_runnable": obstacle} if obstacle else {}
    return {"id": id, "kind": DRAFT, "draft": True, **why, "task": task}


def _ids(id: str) -> Iterator[str]:
    yield id
    yield from (f"{id}-{number}" for number in range(2, 10 * MAX_DRAFTS))


def _alike(task: str, other: str) -> bool:
    """Another import may have numbered its stand-ins in another order."""

    def bare(text: str) -> str:
        for stand_in in stand_ins_in(text):
            text = text.replace(stand_in, "")
        return text

    return bare(task) == bare(other)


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


def revive(drafts: Sequence[Document]) -> None:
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
