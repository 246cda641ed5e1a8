"""Case files."""

import inspect
import re
from collections.abc import Callable, Iterator
from functools import cache
from json import JSONDecoder
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from pydantic_core import ArgsKwargs

from sandbox.core.case import Case, Expect
from sandbox.engine.world import World
from sandbox.errors import InputError, trying_to, within
from sandbox.files.code import crash_report
from sandbox.files.document import Document
from sandbox.files.forms import Form, listed, plain_errors, require_known_keys
from sandbox.files.yaml_text import read_documents

_KEY = re.compile(r"""(?:(^(?:- +)?\{? ?)|[ \t{,])["']?([\w-]+)["']? *:""", re.MULTILINE)
_LOOKED_AT = 1_000_000
# The keys of `expect` that can be checked apart from the rest.
_STAND_ALONE = "added", "may_change", "path", "checks"
_READ_THE_START = "updated", "removed", "reply"


def is_for_another_program(path: Path, world: World) -> bool:
    """As docker-compose.yml is. The text is only searched, since such a file may not parse, and
    since a case with a slip in it must be refused and not skipped."""
    text = _start_of(path).lower()
    found = [] if "\0" in text else list(_KEY.finditer(text))  # as in UTF-16
    keys, top = {one[2] for one in found}, {one[2] for one in found if one[1] is not None}
    telling = {"task", "expect", *(template.__name__.lower() for template in world.templates)}
    if top & {"openapi", "swagger"}:
        return True
    like_a_case = top & {"id", "given", *telling} or len(keys & {"id", *telling}) > 1
    return bool(keys) and not like_a_case


def is_a_case_in_json(path: Path) -> bool:
    """Or a list or lines of them. It would be skipped, and the run would pass without it."""
    if not (path.suffix.lower().startswith(".json") and path.is_file()):
        return False
    try:
        first, _ = JSONDecoder().raw_decode(_start_of(path).lstrip("[ \t\r\n"))
    except (ValueError, RecursionError):
        return False
    return isinstance(first, dict) and first.keys() >= {"id", "task", "expect"}


def names_a_world(path: Path) -> bool:
    """As a suite's settings do, and a file of cases does not."""
    return any(one[2] == "world" for one in _KEY.finditer(_start_of(path).replace("\0", "")))


def _start_of(path: Path) -> str:
    with trying_to(f"read {path}"), path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(_LOOKED_AT)


def case_documents(path: Path) -> Iterator[Document]:
    """Each case of a file, which holds one, a list, or several documents."""
    documents = read_documents(path)
    if not documents:
        raise InputError("holds no case. Delete the file, or hide it.", source=f"{path}:1")
    for document in documents:
        if isinstance(document.value, list):
            yield from map(document.part, range(len(document.value)))
        else:
            yield document


def read_case(written: Any, world: World) -> Case:
    """A case as written. A key named after one of the world's templates stands for the case
    that this function builds, and the other keys add to that."""
    if not isinstance(written, dict):
        raise InputError(f"a case should be keys with values, not {written!r:.60}")
    templates = {template.__name__: template for template in world.templates}
    require_known_keys(written, [*Case.model_fields, *templates])
    fields = {key: value for key, value in written.items() if key not in templates}
    if "id" not in fields:
        raise InputError("is missing", "id")
    for name in (name for name in written if name in templates):
        with within(name):
            built = _expand(templates[name], written[name] or {})
        if built.now and fields.get("now"):
            raise InputError(
                f"these facts set the time, and the key of `{name}` rests on it", "now"
            )
        later = [*built.then, *listed(fields.get("then"))]  # visits are in order of time
        fields = _merged(fields, built) | {"then": later}
    with plain_errors():
        return Case.model_validate(fields)


def parts_of(case: Case) -> Iterator[Case]:
    """The case cut into parts that each load alone if they are right, so that an error in one
    hides none in another."""
    blank = Case(id=case.id, task=case.task, now=case.now, expect=Expect(unchanged=True))
    for key in "given", "faults", "floors":
        yield blank.model_copy(update={key: getattr(case, key)})
    start = {"given": case.given, "events": case.events}
    yield blank.model_copy(update=start | {"then": case.then})
    for keys, fields in ((_STAND_ALONE, {}), (_READ_THE_START, start)):
        for key in keys:
            if written := getattr(case.expect, key):
                expect = blank.expect.model_copy(update={key: written})
                yield blank.model_copy(update=fields | {"expect": expect})


def _expand(template: Callable[..., Case], facts: Any) -> Case:
    if not isinstance(facts, dict):
        raise InputError(f"should be keys with values, not {facts!r:.60}")
    parameters = inspect.signature(template).parameters
    if all(one.kind is not one.VAR_KEYWORD for one in parameters.values()):
        require_known_keys(facts, parameters)
    given = {key: value for key, value in facts.items() if value is not None}
    try:
        with plain_errors():
            return _typed(template).validate_python(ArgsKwargs((), given))
    except InputError:
        raise
    except ValueError as error:
        raise InputError(str(error)) from error
    except Exception as error:
        raise InputError(crash_report(error)) from error


@cache
def _typed(template: Any) -> TypeAdapter[Case]:
    return TypeAdapter(template)


def _merged(written: Any, built: Any) -> Any:
    """Lists are joined, the written items first so that errors keep their lines."""
    if isinstance(built, Form):
        built = dict(built)
    if written is None:
        return built
    if isinstance(built, dict) and isinstance(written, dict):
        return built | {key: _merged(value, built.get(key)) for key, value in written.items()}
    if isinstance(built, tuple):
        return [*listed(written), *built]
    return written
