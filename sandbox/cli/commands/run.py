"""`sandbox run`."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from sandbox.cli import options
from sandbox.cli.output import finish, report_run, user_code
from sandbox.cli.progress import Bar


@click.command("run")
@options.suite
@options.agent
@click.option("--trials", type=click.IntRange(1), metavar="N", help="For each case. [default: 20]")
@options.seed
@options.cases
@options.kinds
@click.option(
    "--workers",
    type=click.IntRange(0, 256),
    metavar="N",
    help="Processes. 0 stays in this one, for a debugger. [default: one a core, up to 8]",
)
@click.option(
    "--concurrency",
    type=click.IntRange(1, 10_000),
    default=16,
    metavar="N",
    help="Trials in flight, in all. [default: 16]",
)
@options.timeout
@click.option(
    "--max-cost",
    type=options.Positive(),
    metavar="USD",
    help="Start no more trials once the run has cost this much.",
)
@click.option("--dask", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")
@click.option("--resume", is_flag=True, help="Complete the latest matching run; retry its errors.")
@options.store
@options.as_json
@options.junit
def command(
    store: Path, as_json: bool, junit: Path | None, max_cost: float | None, **request: Any
) -> None:
    """Put an agent through a suite, and judge the run.

    SUITE is a folder or its suite.yaml. Without it: ./suite.yaml, then ./scenarios, then the
    bundled Northwind suite.

    \b
    Examples:
      sandbox run
      sandbox run --agent narrator --kind happy
      sandbox run my-suite --agent bot.py:answer --trials 50 --junit out.xml
    """
    from sandbox.reports.text import inert
    from sandbox.runner.jobs import Progress, Request
    from sandbox.runner.suite_run import run_suite
    from sandbox.store.runs import Store

    def draw(now: Progress) -> None:
        bad = (
            f", {n:,} {verdict}" for verdict, n in now.verdicts.items() if n and verdict != "passed"
        )
        bar.update(now.verdicts.total(), now.total, "".join(bad))

    progress = Progress(on_change=draw, max_cost_usd=max_cost)
    with user_code(), closing(Bar()) as bar:
        stored = run_suite(Request(**request), Store(store), progress)
    status = report_run(stored, as_json, junit)
    if progress.stopped:
        advice = "Its finished trials are kept; add --resume to go on."
        click.echo(f"The run stopped because {inert(progress.stopped)}. {advice}", err=True)
    finish(status)
