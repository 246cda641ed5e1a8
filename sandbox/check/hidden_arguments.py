"""Arguments that a tool salts or encrypts. What it stores is new on each run and is never compared,
so only a rule or a check can tell a wrong one."""

from collections.abc import Collection, Iterator

from sandbox.check.arguments import Arguments, is_stored, reworded
from sandbox.check.script import Role, Script, Step, Steps, name_at, places, with_value
from sandbox.core.argument_names import RETRY_KEY
from sandbox.core.records import Change
from sandbox.core.schema import Schema
from sandbox.core.values import jsonable, show
from sandbox.grading.generated_ids import Column
from sandbox.grading.generated_values import RANDOM_UUID, TIME

_SHORTEST = 16  # of a digest or a ciphertext


def scrambled_columns(schema: Schema, one: Change, rerun: Change) -> Iterator[Column]:
    """Where two runs of the same call left other text, which is neither an id nor a time."""
    table = schema[one.table]
    for name, column in table.columns.items():
        if name in table.key or column.foreign_keys or one.row[name] == rerun.row[name]:
            continue
        ours, theirs = (dict(places([jsonable(change.row[name])])) for change in (one, rerun))
        texts = (v for place, v in ours.items() if isinstance(v, str) and v != theirs.get(place))
        if any(map(_looks_scrambled, texts)):
            yield table.name, name


def _looks_scrambled(text: str) -> bool:
    id_or_time = RANDOM_UUID.fullmatch(text) or TIME.fullmatch(text)
    return len(text) >= _SHORTEST and " " not in text and not id_or_time


def hidden_arguments(
    steps: Steps, arguments: Arguments, scrambled: Collection[Column]
) -> Iterator[tuple[Script, str]]:
    """A wrong value for each argument that may be in such a column, and the flaw if it passes."""
    for step in steps if scrambled else ():
        if not (columns := _written(step, scrambled)):
            continue
        for place, value in places(step.arguments):
            name, kind = name_at(place), arguments.kind_of(step, place, value)
            if kind == "empty" or isinstance(value, bool) or RETRY_KEY.search(name):
                continue
            role: Role = "probe" if kind in ("own", "quotation") else "mutant"
            if role == "mutant":
                wrong = [other for _, other in arguments.wrong_values(step, place, value)]
            else:
                wrong = [] if step.origin and is_stored(value, step.origin) else [reworded(value)]
            for other in wrong[:1]:
                what = f"{step.name}: {name} {show(value, 40)} -> {show(other, 40)}"
                script = Script(role, "hidden", what, with_value(steps, step, place, other))
                problem = (
                    f"a wrong `{name}` of {step.tool} passes. It shows in no column, unless in"
                    f" {columns}, which is new on each run. Demand it with a `called` rule."
                )
                yield script, problem


def _written(step: Step, scrambled: Collection[Column]) -> str:
    changes = step.origin.changes if step.origin else ()
    cells = {(one.table, name) for one in changes for name in one.fields or one.after or ()}
    return " or ".join(f"`{table}.{name}`" for table, name in sorted(cells & set(scrambled)))
