"""`sandbox review`."""

from contextlib import closing, suppress
from getpass import getuser
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sandbox.cli import options
from sandbox.cli.output import print_json, print_lines, user_code
from sandbox.errors import InputError

if TYPE_CHECKING:
    from sandbox.evidence.results import Result
    from sandbox.review.session import ReviewSession

_VERDICTS = click.Choice(["pass", "fail", "rescued"], case_sensitive=False)
_CAUSES = click.Choice(["data", "context", "governance", "tool", "model", "case"], False)


@click.command("review")
@options.run
@click.option("--by", metavar="NAME", help="Who is reviewing. [default: your login name]")
@options.cases
@options.kinds
@click.option("--random", is_flag=True, help="Not worst first, so that any part is a fair sample.")
@options.number("--port", click.IntRange(1024, 65535), "For the page. [default: a free one]")
@click.option("--summary", is_flag=True, help="Print autonomy and disagreements; serve no page.")
@click.option(
    "--label",
    type=(str, click.IntRange(0), _VERDICTS),
    metavar="CASE TRIAL VERDICT",
    help="Label one trial pass, fail or rescued; serve no page.",
)
@click.option("--cause", type=_CAUSES, help="With --label: the root cause.")
@click.option("--note", metavar="TEXT", help="With --label.")
@click.option(
    "--promote",
    type=(str, click.IntRange(0), click.Path(path_type=Path)),
    metavar="CASE TRIAL KEY_FILE",
    help="Save a failed or rescued trial as a regression case with this answer key; serve no page.",
)
@click.option("--id", "new_id", metavar="ID", help="With --promote: the new case's id.")
@options.suite_option("Where new cases go, if the run's suite has moved.")
@options.store
@click.option("--json", "as_json", is_flag=True, help="Print one JSON document; serve no page.")
def command(
    run_name: str,
    by: str | None,
    cases: tuple[str, ...],
    kinds: tuple[str, ...],
    random: bool,
    port: int | None,
    summary: bool,
    label: tuple[str, int, Any] | None,
    cause: Any,
    note: str | None,
    promote: tuple[str, int, Path] | None,
    new_id: str | None,
    suite: Path | None,
    store: Path,
    as_json: bool,
) -> None:
    """Label a run's trials one at a time, in your browser.

    Only this machine can open the page. Breaches, near misses and disagreements with a judge come
    first. Each label is saved at once.

    \b
    Examples:
      sandbox review --by "$(git config user.name)"
      sandbox review --summary
      sandbox review --label lost-shipment 3 rescued --cause context
      sandbox review --promote lost-shipment 3 key.yaml
    """
    from sandbox.review import output as report
    from sandbox.review import queue
    from sandbox.review.session import ReviewSession
    from sandbox.review.standing import Standing
    from sandbox.store.runs import Store

    serving = not (summary or as_json or label or promote)
    for given, allowed, problem in [
        (cause or note, label, "--cause and --note go with --label"),
        (new_id, promote, "--id goes with --promote"),
        (
            cases or kinds or random or port,
            serving,
            "--case, --kind, --random and --port are for the page",
        ),
        (promote, not (label or summary), "--promote does not go with --label or --summary"),
    ]:
        if given and not allowed:
            raise InputError(problem)
    run = Store(store).find(run_name)
    if serving or label or promote:
        with closing(ReviewSession(run, _login() if by is None else by)) as desk:
            if promote:
                return _promote(desk, promote, new_id or "", suite, as_json)
            if label:
                desk.label(desk.find(*label[:2]), label[2], cause, note or "")
            else:
                order = queue.at_random if random else queue.worst_first
                chosen = queue.reviewable(desk.summary, cases, kinds)
                _serve(desk, order(desk.summary, chosen), suite, port or 0)
    standing = Standing(run.summary())
    if as_json:
        print_json(report.standing_document(run.id, standing))
    else:
        print_lines(report.standing_lines(standing))
    return None


def _login() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getuser()
    return ""


def _serve(desk: "ReviewSession", queue: list["Result"], suite: Path | None, port: int) -> None:
    from sandbox.core.wording import counted
    from sandbox.output.text import one_line
    from sandbox.review.pages import ReviewPages
    from sandbox.review.server import Loopback

    if not queue:
        raise InputError(
            f"run {desk.run.id} has no such trial to review. Errored ones are left out."
        )
    with Loopback(ReviewPages(desk, queue, suite), port) as server, suppress(KeyboardInterrupt):
        click.echo(
            f"{counted(len(queue), 'trial')} of run {desk.run.id}, for {one_line(desk.by)}."
            f" Open this address; Ctrl-C ends.\n\n  {server.url}\n"
        )
        server.serve_forever()


def _promote(
    desk: "ReviewSession", asked: tuple[str, int, Path], id: str, suite: Path | None, as_json: bool
) -> None:
    from sandbox.review.output import promotion_lines
    from sandbox.review.promotion import promote

    case, trial, key = asked
    with user_code():
        made = promote(desk, desk.find(case, trial), key, id, suite)
    print_json(made) if as_json else print_lines(promotion_lines(made))
