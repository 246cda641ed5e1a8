"""`sandbox schema`."""

from pathlib import Path

import click

from sandbox.cli import options
from sandbox.cli.output import print_lines, user_code
from sandbox.errors import InputError, trying_to


@click.command("schema")
@options.suite
def command(suite: Path | None) -> None:
    """Write JSON Schemas, so that your editor completes cases.

    They name your world's tables, columns and tools, and go in .schemas/ beside suite.yaml. Run
    this again when the world changes.

    \b
    Example:
      sandbox schema scenarios
    """
    from sandbox.output.text import inert
    from sandbox.starter.schemas import schema_files
    from sandbox.suite.find import bundled_suite
    from sandbox.suite.suite import load_settings

    with user_code():
        file, _, world = load_settings(suite)
    if suite is None and file.path == bundled_suite():
        raise InputError("there is no suite.yaml here or in ./scenarios. `sandbox init` makes one.")
    for name, text in schema_files(world).items():
        path = file.path.parent / name
        with trying_to(f"write {path}"):
            path.parent.mkdir(exist_ok=True)
            path.write_text(text, encoding="utf-8")
        print_lines([f"Wrote {inert(path)}"])
