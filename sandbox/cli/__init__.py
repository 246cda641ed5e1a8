"""The `sandbox` command. Each subcommand imports what it uses only when it runs."""

from importlib import import_module
from pkgutil import iter_modules

import click

from sandbox.cli import commands
from sandbox.cli.output import Commands


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="northwind-sandbox")
def main() -> None:
    """Grade AI agents on the state that they leave behind, never on what they say.

    \b
    Example:
      sandbox run --agent narrator

    Exit status: 0 pass, 1 fail, 2 bad input, 3 inconclusive.
    """


for module in iter_modules(commands.__path__):
    main.add_command(import_module(f"{commands.__name__}.{module.name}").command)
