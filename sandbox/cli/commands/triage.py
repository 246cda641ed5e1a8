"""`sandbox triage`."""

from pathlib import Path

import click

from sandbox.cli import options
from sandbox.cli.output import print_json, print_lines


@click.command("triage")
@options.run
@options.number("--top", click.IntRange(1), "Clusters to show.", default=10)
@options.store
@options.as_json
def command(run_name: str, top: int, store: Path, as_json: bool) -> None:
    """Cluster a run's failures, and rank the clusters.

    A cluster's rank is its size times its severity.

    \b
    Examples:
      sandbox triage
      sandbox triage latest~1 --json
    """
    from sandbox.store.runs import Store
    from sandbox.triage.clusters import triage
    from sandbox.triage.output import triage_document, triage_text

    run = Store(store).find(run_name)
    summary = run.summary()
    found = triage(run, summary)
    if as_json:
        print_json(triage_document(run, summary, found))
    else:
        print_lines(triage_text(run, summary, found, top))
