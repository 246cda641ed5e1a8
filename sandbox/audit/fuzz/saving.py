"""Counterexamples as case files."""

import re
import shutil
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from sandbox.audit.fuzz.bench import Bench
from sandbox.audit.fuzz.findings import Counterexample, Findings
from sandbox.engine.case import Case
from sandbox.engine.stage import Stage
from sandbox.engine.values import storable
from sandbox.engine.world import World
from sandbox.errors import InputError
from sandbox.store.secrets import redact
from sandbox.strategies import TemplatedCase
from sandbox.suite.cases import case_documents, read_case
from sandbox.suite.digests import case_digest
from sandbox.suite.find import bundled_suite
from sandbox.suite.suite import Suite

_PACKAGE = Path(__file__).resolve().parents[2]


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only double quotes keep every line break and control character as it is.
        style = None if data.isprintable() else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def ignore_aliases(self, data: Any) -> bool:
        return True


_Dumper.add_representer(str, _Dumper.represent_str)


def case_text(found: Counterexample, world: World) -> str:
    """A case file: a template's facts where they give this very case, or else all of it."""
    case = found.smallest.case
    about = (
        f"The fuzzer found an agent that {found.smallest.result.verdict} here ({found.symptom})."
    )
    head = {"id": case.id, "kind": case.kind, "about": about}
    if isinstance(case, TemplatedCase):
        short = head | storable(case.short_form)
        if _gives(short, case, world):
            return _yaml(short, rows_inline=False)
    whole = storable(case.model_dump(by_alias=True, exclude_defaults=True))
    return _yaml(head | whole | head, rows_inline=True)


def _gives(written: dict[str, Any], case: Case, world: World) -> bool:
    try:
        return case_digest(read_case(written, world)) == case_digest(case)
    except InputError:
        return False


def _yaml(written: dict[str, Any], rows_inline: bool) -> str:
    flow = None if rows_inline else False
    style: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 100}
    return redact(
        yaml.dump(written, None, _Dumper, default_flow_style=flow, **style).encode()
    ).decode()


def saving_folder(suite: Suite, named: bool) -> Path:
    """The suite's own folder. The bundled suite is never written to, so its copy's."""
    fell_back = not named and suite.file.path == bundled_suite()
    if not fell_back and not suite.folder.resolve().is_relative_to(_PACKAGE):
        return suite.folder
    if (copy := Path("scenarios")).exists() or copy.is_symlink():
        raise InputError(
            "--save would copy the bundled suite to ./scenarios, which already exists."
            " Name a suite of your own, or run this in another folder."
        )
    return copy


def save(findings: Findings, bench: Bench, folder: Path) -> None:
    """Write each counterexample that still fails after it has been read back from its file."""
    suite = bench.suite
    for found in findings.counterexamples:
        if earlier := suite.sources.get(found.smallest.case.id):
            found.saved, found.save_note = earlier.path, "it was there already"
            continue
        text = case_text(found, suite.world)
        try:
            found.save_note = _verify(text, found, bench)
            if folder != suite.folder and not findings.copied_to:
                shutil.copytree(suite.folder, folder, copy_function=shutil.copyfile)
                findings.copied_to = folder
            found.saved = _write_new(folder / "regression", _name(found), text)
        except (InputError, OSError) as error:
            found.save_note = str(error)


def _verify(text: str, found: Counterexample, bench: Bench) -> str:
    """Raises InputError if the file would not hold the failure. Returns a doubt, if any."""
    suite = bench.suite
    with TemporaryDirectory(prefix="sandbox-fuzz-") as folder:
        (draft := Path(folder, "draft.yaml")).write_bytes(text.encode())
        try:
            case = read_case(next(case_documents(draft)).value, suite.world)
            Stage(suite.world, case, suite.seed)
        except InputError as error:
            error.source = None
            raise InputError(f"as a file it cannot be read back: {error}") from None
    done = [] if bench.trouble else bench.run([(case, 0)])
    if not done:
        return "it was not run again"
    if done[0].symptom:
        return ""
    if found.certain and case_digest(case) != case_digest(found.smallest.case):
        raise InputError("as a file it is another case, which does not fail")
    return f"it {done[0].result.verdict} when it was run again"


def _name(found: Counterexample) -> str:
    words = re.findall("[a-z0-9]+", found.symptom.partition(",")[0].lower())
    return f"{found.smallest.case.id}-{'-'.join(words)[:60]}"


def _write_new(folder: Path, name: str, text: str) -> Path:
    folder.mkdir(exist_ok=True)
    names = (f"{name}{f'-{number}' if number > 1 else ''}.yaml" for number in count(1))
    taken = {path.name for path in folder.iterdir()}
    path = folder / next(name for name in names if name not in taken)
    with path.open("xb") as file:
        try:
            file.write(text.encode())
            file.flush()
        except OSError:
            path.unlink()  # half a file would stop the whole suite from loading
            raise
    return path
