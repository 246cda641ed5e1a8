"""Options that mean the same in every command."""

from collections.abc import Callable
from math import isfinite
from pathlib import Path
from typing import Any

import click
from click.decorators import FC


class Positive(click.FloatRange):
    def __init__(self) -> None:
        super().__init__(min=0, min_open=True)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        return number if isfinite(number) else self.fail(f"{value} is not a number.", param, ctx)


def _not_empty(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    """An unset shell variable must not quietly select the default, which passes."""
    if text is not None and not text.strip():
        raise click.BadParameter("is empty")
    return text


def _writable(context: click.Context, option: click.Parameter, path: Path | None) -> Path | None:
    """Find out now, not after an hour of trials, that the file cannot be written."""
    if path is None:
        return None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not path.exists():
            path.touch()
            path.unlink()
    except OSError as error:
        raise click.BadParameter(f"cannot write {path}: {error.strerror}") from None
    return path.absolute()


def output_file(*names: str, help: str, required: bool = False) -> Callable[[FC], FC]:
    kind = click.Path(dir_okay=False, writable=True, path_type=Path)
    return click.option(*names, type=kind, callback=_writable, help=help, required=required)


suite = click.argument("suite", required=False, type=click.Path(exists=True, path_type=Path))
agent = click.option(
    "--agent",
    metavar="SPEC",
    callback=_not_empty,
    help="module:function, file.py:function, model:PROVIDER:NAME, cmd:COMMAND, an http(s) URL,"
    " or a name from the suite. [default: its reference]",
)
trials = click.option(
    "--trials", type=click.IntRange(1), metavar="N", help="For each case. [default: the suite's]"
)
seed = click.option(
    "--seed", type=click.IntRange(0, 2**63 - 1), metavar="N", help="Fixes all chance. [default: 0]"
)
cases = click.option(
    "--case", "cases", metavar="ID", multiple=True, help="Only this case. Repeatable."
)
kinds = click.option(
    "--kind", "kinds", metavar="KIND", multiple=True, help="Only this kind. Repeatable."
)
timeout = click.option(
    "--timeout", type=Positive(), metavar="SECONDS", help="For each trial. [default: 300]"
)
store = click.option(
    "--store",
    type=click.Path(file_okay=False, path_type=Path),
    default=".sandbox",
    envvar="SANDBOX_STORE",
    show_default=True,
    help="Where runs are kept.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON document.")
junit = output_file("--junit", help="Also write JUnit XML to this file.")
