"""What the commands that ask a judge share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.decorators import FC

from sandbox.cli import options
from sandbox.cli.progress import Bar

if TYPE_CHECKING:
    from sandbox.review.judges.batch import Batch

rubric_suite = click.option(
    "--suite",
    type=click.Path(exists=True, path_type=Path),
    help="The suite that has the rubrics. [default: the run's]",
)


def batch_options(command: FC) -> FC:
    concurrency = click.option(
        "--concurrency",
        type=click.IntRange(1, 1000),
        default=16,
        metavar="N",
        help="Requests in flight. [default: 16]",
    )
    max_cost = click.option(
        "--max-cost",
        type=options.Positive(),
        metavar="USD",
        help="Ask no more once this command has cost this much.",
    )
    return concurrency(max_cost(command))


def tell(notice: str) -> None:
    from sandbox.reports.text import inert

    click.echo(inert(notice), err=True)


@contextmanager
def judging(concurrency: int, max_cost: float | None, spent: float = 0) -> Iterator["Batch"]:
    from sandbox.review.judges.batch import Batch

    with closing(Bar("judgements")) as bar:
        batch = Batch(concurrency, max_cost, spent, tell, bar.update)
        yield batch
    if batch.stopped:
        tell(f"Judging stopped because {batch.stopped}. The answers so far are kept.")
