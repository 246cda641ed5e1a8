"""Loading a suite, and refusing one that could not be graded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from sandbox.core.case import Case
from sandbox.core.phrases import normalised
from sandbox.engine.fixtures import read_fixtures
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.world import World
from sandbox.errors import MOST_ERRORS, InputError, collected, raise_together, unknown, within
from sandbox.evidence.criteria import KINDS, Criteria
from sandbox.files.code import load, search_in
from sandbox.files.document import Document
from sandbox.files.folders import files_below, fixture_files
from sandbox.files.forms import plain_errors
from sandbox.files.yaml_text import read_documents
from sandbox.suite.cases import (
    case_documents,
    is_a_case_in_json,
    is_for_another_program,
    names_a_world,
    parts_of,
    read_case,
)
from sandbox.suite.find import SUITE_FILES, find_suite
from sandbox.suite.harms import check_harms
from sandbox.suite.rubrics import check_rubrics
from sandbox.suite.settings import Settings

UNREAD = Path("drafts", "unread")  # imported drafts wait here, ignored by Git, until they are read


@dataclass(frozen=True, eq=False, repr=False)
class Suite:
    """A loaded suite: its settings, its world, and each case ready to run."""

    file: Document  # suite.yaml
    settings: Settings
    world: World
    seed: int
    prepared: dict[str, PreparedCase]  # by case id
    sources: dict[str, Document]  # where each case is written

    @property
    def folder(self) -> Path:
        return self.file.path.parent

    @property
    def name(self) -> str:
        return self.settings.name or self.world.name

    @property
    def cases(self) -> list[Case]:
        return [prepared.case for prepared in self.prepared.values()]

    @property
    def criteria(self) -> Criteria:
        return Criteria(**{name: getattr(self.settings, name) for name in Criteria.model_fields})

    def case(self, id: str) -> Case:
        if id not in self.prepared:
            raise InputError(unknown("case", id, self.prepared))
        return self.prepared[id].case

    def is_unread(self, id: str) -> bool:
        return id in self.sources and self.sources[id].path.is_relative_to(self.folder / UNREAD)

    def require_read(self, id: str) -> None:
        """Before a case's text is copied to where Git would take it."""
        if self.is_unread(id):
            path = self.sources[id].path
            raise InputError(
                f"the draft {id} is unread, and may hold personal data. Read {path}, take out"
                f" what is personal, and move it to {self.folder / UNREAD.parent}."
            )

    def select(self, ids: Iterable[str] = (), kinds: Iterable[str] = ()) -> list[Case]:
        """The cases with one of these ids and one of these kinds. No filter means all."""
        named = {self.case(id).id for id in ids}
        present = dict.fromkeys(case.kind for case in self.cases)
        wanted = [kind.strip().lower() for kind in kinds]
        for kind in wanted:
            if kind not in present:
                raise InputError(f"no case is of the {unknown('kind', kind, present)}")
        cases = [case for case in self.cases if not named or case.id in named]
        cases = [case for case in cases if not wanted or case.kind in wanted]
        if not cases:
            raise InputError("no case has both one of these ids and one of these kinds")
        return cases

    def __repr__(self) -> str:
        return f"<Suite {self.name}: {len(self.prepared)} cases>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process reads the files for itself."""
        return load_suite, (self.file.path.resolve(), self.seed)


def load_suite(path: str | Path | None = None, seed: int = 0) -> Suite:
    """Read a suite and check every case against its world. Raises one InputError that holds
    every error found, each with its file and line.

    With no path: ./suite.yaml, then ./scenarios/suite.yaml, then the bundled Northwind suite.
    """
    errors: list[InputError] = []
    with collected(errors):
        file, settings, world = _read_settings(path, errors)
        suite = Suite(file, settings, world, seed, {}, {})
        with collected(errors), file.blamed():
            check_harms(settings, world)
        if (cases := _read_cases(suite, errors)) is not None:
            with file.blamed():
                _check_against_cases(suite, cases)
    raise_together(errors)
    return suite


def load_settings(path: str | Path | None = None) -> tuple[Document, Settings, World]:
    """A suite.yaml and its world, whatever state its cases are in."""
    errors: list[InputError] = []
    with collected(errors):
        loaded = _read_settings(path, errors)
    raise_together(errors)
    return loaded


def _read_settings(
    path: str | Path | None, errors: list[InputError]
) -> tuple[Document, Settings, World]:
    """A wrong key is added to `errors` and left out, unless the world depends on it."""
    file = settings_document(find_suite(path))
    search_in(Path())
    search_in(file.path.parent)
    written = dict(file.value)
    while True:
        try:
            with file.blamed(), plain_errors():
                settings = Settings.model_validate(written)
            break
        except InputError as error:
            wrong = {one.location[0] if one.location else "world" for one in error.each}
            if wrong & {"world", "fixtures"} or not wrong <= written.keys():
                raise
            errors += error.each
            written = {key: value for key, value in written.items() if key not in wrong}
    with file.blamed():
        return file, settings, _world(settings, file.path.parent)


def settings_document(path: Path) -> Document:
    documents = read_documents(path)
    value = documents[0].value if len(documents) == 1 else None
    if not isinstance(value, dict) or "task" in value or "id" in value:
        problem = "is not a suite.yaml, which names a `world`. Give the suite's folder instead."
        raise InputError(problem, source=f"{path}:1")
    return documents[0]


def _world(settings: Settings, folder: Path) -> World:
    with within("world"):
        if isinstance(settings.world, str):
            world = load(settings.world, folder)
        else:
            from sandbox.services.world import service_world

            world = service_world(settings.world, folder, settings.timeout)
        if not isinstance(world, World):
            raise InputError(f"{settings.world} is a {type(world).__name__}, not a World")
    for index, name in enumerate(settings.fixtures):
        if not (folder / name).exists():
            raise InputError(f"{folder / name} does not exist", "fixtures", index)
    if more := [folder / name for name in settings.fixtures]:
        return replace(world, fixtures=[*world.listed_fixtures, *more])
    return world


def case_files(suite: Suite) -> list[Path]:
    skipped = [path.resolve() for path in (suite.file.path, *suite.world.fixture_paths)]
    files = [
        path
        for path in files_below(suite.folder, (".yaml", ".yml", ".json", ".jsonl"))
        if not any(path.resolve().is_relative_to(other) for other in skipped)
    ]
    # A folder with a suite.yaml of its own is another suite.
    settings = (path for path in files if path.name.lower() in SUITE_FILES)
    others = {
        one.parent
        for one in settings
        if names_a_world(one) or is_for_another_program(one, suite.world)
    }
    own = [path for path in files if (others - {suite.folder}).isdisjoint(path.parents)]
    for path in filter(is_a_case_in_json, own):
        problem = "holds a case, and only YAML files are read. End its name in .yaml, or hide it."
        raise InputError(problem, source=f"{path}:1")
    in_yaml = (path for path in own if path.suffix.lower() in (".yaml", ".yml"))
    return [path for path in in_yaml if not is_for_another_program(path, suite.world)]


def _read_cases(suite: Suite, errors: list[InputError]) -> list[Case] | None:
    """Adds each sound case to the suite. Returns every case, or None if some were not read."""
    world_builds = _world_builds(suite, errors)
    cases: list[Case] = []
    all_read = True
    for path in case_files(suite):
        documents: list[Document] = []
        before = len(cases)
        with collected(errors):
            documents += case_documents(path)
        for document in documents:
            if len({error.line for error in errors}) > MOST_ERRORS:
                return None
            with collected(errors), document.blamed():
                cases.append(case := read_case(document.value, suite.world))
                _add_case(suite, case, document, world_builds)
        all_read &= 0 < len(documents) == len(cases) - before
    return cases if all_read else None


def _world_builds(suite: Suite, errors: list[InputError]) -> bool:
    """Found out first, or the world's error would be reported as one of every case."""
    world, written = suite.world, suite.file.part("world")
    with collected(errors), written.blamed():
        PreparedCase(world, Case(id="none", task="None.", draft=True), suite.seed)
        return True
    with collected(errors), written.blamed():
        for file in (file for path in world.fixture_paths for file in fixture_files(path)):
            with collected(errors), written.blamed():
                read_fixtures([file], world.schema)
    return False


def _add_case(suite: Suite, case: Case, document: Document, world_builds: bool) -> None:
    errors: list[InputError] = []
    # A kind may be any word, but `happy.` is a slip that would take a case out of its mark.
    kinds = [*KINDS, *suite.settings.marks]
    if case.kind not in kinds and normalised(case.kind).strip(".,;") in kinds:
        errors.append(InputError(unknown("kind", case.kind, kinds), "kind"))
    if (first := suite.sources.setdefault(case.id, document)) is not document:
        place = f"{first.path}:{first.line_of(('id',))}"
        errors.append(InputError(f"the case id {case.id!r} is repeated from {place}", "id"))
    if not case.draft:  # it would count in rates and the lock, though no other checkout has it
        with collected(errors):
            suite.require_read(case.id)
    prepare = partial(
        PreparedCase, suite.world, seed=suite.seed, max_calls=suite.settings.max_calls
    )
    try:
        if world_builds:
            suite.prepared[case.id] = prepare(case)
    except InputError as error:
        errors.append(error)
        for part in parts_of(case):
            with collected(errors):
                prepare(part)
    raise_together(sorted(errors, key=lambda error: document.line_of(error.location)))


def _check_against_cases(suite: Suite, cases: list[Case]) -> None:
    """What suite.yaml says about the cases."""
    if not cases:
        raise InputError(f"this suite has no cases. Put them in .yaml files below {suite.folder}/.")
    kinds = [*KINDS, *(case.kind for case in cases)]
    unmarked = (kind for kind in suite.settings.marks if kind not in kinds)
    errors = [InputError(unknown("kind", kind, kinds), "marks", kind) for kind in unmarked]
    with collected(errors):
        check_rubrics(suite.settings.rubrics, cases)
    raise_together(errors)
