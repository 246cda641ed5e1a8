"""`sandbox review`."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from sandbox.cli import options
from sandbox.cli.output import print_json, print_lines, user_code
from sandbox.errors import InputError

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
    from sandbox.review import output, queue
    from sandbox.review.session import ReviewSession
    from sandbox.review.summary import ReviewSummary
    from sandbox.store.runs import Store

    serving = not (summary or as_json or label or promote)
    if (cause or note) and not label:
        raise InputError("--cause and --note go with --label")
    if new_id and not promote:
        raise InputError("--id goes with --promote")
    if (cases or kinds or random or port) and not serving:
        raise InputError("--case, --kind, --random and --port are for the page")
    if promote and (label or summary):
        raise InputError("--promote does not go with --label or --summary")
    run = Store(store).find(run_name)
    if promote:
        from sandbox.review import promotion

        case, trial, key = promote
        with closing(ReviewSession(run, by)) as session, user_code():
            made = promotion.promote(session, session.find(case, trial), key, new_id or "", suite)
        print_json(made) if as_json else print_lines(output.promotion_lines(made))
        return
    if label:
        case, trial, verdict = label
        with closing(ReviewSession(run, by)) as session:
            session.label(session.find(case, trial), verdict, cause, note or "")
    elif serving:
        from sandbox.review.pages import serve

        order = queue.at_random if random else queue.worst_first
        with closing(ReviewSession(run, by)) as session:
            chosen = order(session.summary, queue.reviewable(session.summary, cases, kinds))
            serve(session, chosen, suite, port or 0, click.echo)
    review = ReviewSummary(run.summary())
    if as_json:
        print_json(output.review_document(run.id, review))
    else:
        print_lines(output.review_lines(review))
