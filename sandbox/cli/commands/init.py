"""`sandbox init`."""

import shlex
from pathlib import Path

import click

from sandbox.cli.output import print_lines


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--northwind", is_flag=True, help="Start from a copy of the bundled Northwind suite.")
def command(folder: Path, northwind: bool) -> None:
    """Write a small project that passes at once, to make your own.

    It has a world of meeting rooms, cases of each kind, a reference agent, a pytest file, a CI
    job and JSON Schemas for your editor. No file is ever overwritten.

    \b
    Examples:
      sandbox init my-project
      sandbox init --northwind
    """
    from sandbox.output.text import inert
    from sandbox.starter.scaffold import create_project

    written = create_project(folder, northwind)
    kept = [f"Kept your {name}." for name, fresh in written.items() if not fresh]
    enter = [] if folder.samefile(".") else [f"  cd {shlex.quote(inert(folder))}"]
    done = f"Wrote {sum(written.values())} files to {inert(folder.absolute())}."
    print_lines([done, *kept, "Next:", *enter, "  sandbox run"])
