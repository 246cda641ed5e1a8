"""Loading a suite, and refusing one that could not be graded."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sandbox.core.case import Case
from sandbox.core.phrases import normalised
from sandbox.engine.prepared_case import PreparedCase
from sandbox.engine.world import World
from sandbox.errors import InputError, unknown, within
from sandbox.evidence.criteria import KINDS, Criteria
from sandbox.files.code import load, search_in
from sandbox.files.document import Document
from sandbox.files.folders import files_below
from sandbox.files.forms import plain_errors
from sandbox.files.yaml_text import read_documents
from sandbox.suite.cases import case_documents, is_for_another_program, read_case
from sandbox.suite.find import SUITE_FILES, find_suite
from sandbox.suite.harms import check_harms
from sandbox.suite.rubrics import check_rubrics
from sandbox.suite.settings import Settings

_MOST_PROBLEMS = 20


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
    """Read a suite and check every case against its world. Raises InputError with file and line.

    With no path: ./suite.yaml, then ./scenarios/suite.yaml, then the bundled Northwind suite.
    """
    file, settings, world = load_settings(path)
    folder = file.path.parent
    suite = Suite(file, settings, world, seed, {}, {})
    _read_cases(suite)
    with file.blamed():
        if not suite.prepared:
            raise InputError(f"this suite has no cases. Put them in .yaml files below {folder}/.")
        kinds = [*KINDS, *(case.kind for case in suite.cases)]
        for kind in settings.marks:
            if kind not in kinds:
                raise InputError(unknown("kind", kind, kinds), "marks", kind)
        check_harms(settings, world)
        check_rubrics(settings.rubrics, suite.cases)
    return suite


def load_settings(path: str | Path | None = None) -> tuple[Document, Settings, World]:
    """A suite.yaml and its world, whatever state its cases are in."""
    file = settings_document(find_suite(path))
    search_in(Path())
    search_in(file.path.parent)
    with file.blamed():
        with plain_errors():
            settings = Settings.model_validate(file.value)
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
        for path in files_below(suite.folder, (".yaml", ".yml"))
        if not any(path.resolve().is_relative_to(other) for other in skipped)
    ]
    # A folder with a suite.yaml of its own is another suite.
    others = {path.parent for path in files if path.name.lower() in SUITE_FILES} - {suite.folder}
    own = (path for path in files if others.isdisjoint(path.parents))
    return [path for path in own if not is_for_another_program(path, suite.world)]


def _read_cases(suite: Suite) -> None:
    problems: dict[str, InputError] = {}
    for path in case_files(suite):
        try:
            for document in case_documents(path):
                with document.blamed():
                    _add_case(suite, document)
        except InputError as error:
            problems[str(error)] = error
            if len(problems) == _MOST_PROBLEMS or not (error.source or "").startswith(str(path)):
                break
    if len(problems) == 1:
        raise next(iter(problems.values()))
    if problems:
        raise InputError("\n".join(problems))


def _add_case(suite: Suite, document: Document) -> None:
    case = read_case(document.value, suite.world)
    # A kind may be any word, but `happy.` is a slip that would take a case out of its mark.
    kinds = [*KINDS, *suite.settings.marks]
    if case.kind not in kinds and normalised(case.kind).strip(".,;") in kinds:
        raise InputError(unknown("kind", case.kind, kinds), "kind")
    if first := suite.sources.get(case.id):
        place = f"{first.path}:{first.line_of(('id',))}"
        raise InputError(f"the case id {case.id!r} is repeated from {place}", "id")
    suite.prepared[case.id] = PreparedCase(suite.world, case, suite.seed, suite.settings.max_calls)
    suite.sources[case.id] = document
