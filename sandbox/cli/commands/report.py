"""`sandbox report`."""

from pathlib import Path

import click

from sandbox.cli import options
from sandbox.cli.output import print_json, print_lines, user_code, write_file
from sandbox.errors import InputError

_FORMS = {".html": "html", ".htm": "html", ".md": "markdown", ".markdown": "markdown"}


@click.command("report")
@options.run
@options.output_file("--out", required=True, help="The file to write: .html or .md.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["html", "markdown"], case_sensitive=False),
    help="[default: by the ending of --out]",
)
@options.baseline("Show before and after, against this run.")
@options.suite_option("The suite as it is now. [default: the one beside the run]")
@options.store
@options.as_json
def command(
    run_name: str,
    out: Path,
    form: str | None,
    baseline: str | None,
    suite: Path | None,
    store: Path,
    as_json: bool,
) -> None:
    """Write a run's evidence: may this agent ship?

    The HTML form is one file that works offline and prints. The Markdown form fits a pull-request
    comment. RUN is the latest by default. It exits 0 once the file is written, whatever it says.

    \b
    Examples:
      sandbox report latest --out evidence.html
      sandbox report latest --baseline latest~1 --out comment.md
    """
    from sandbox.gates.baseline import scorecard
    from sandbox.report.drift import drift
    from sandbox.report.output import ReportFile
    from sandbox.report.report import Report
    from sandbox.store.runs import Store

    if not (form := form or _FORMS.get(out.suffix.lower())):
        advice = "End it in .html or .md, or give --format. For a PDF, print the HTML."
        raise InputError(f"cannot tell which form {out.name} should take. {advice}")
    run = Store(store).find(run_name)
    earlier = None if baseline is None else Store(store).find(baseline)
    if earlier and earlier.id == run.id:
        raise InputError(f"run {run.id} cannot be its own baseline. Try --baseline latest~1.")
    with user_code():
        since = drift(run, suite)
    report = Report(run, Store(store), since, scorecard(earlier.summary()) if earlier else None)
    file = ReportFile(report, out, form)
    write_file(out, file.data)
    if as_json:
        print_json(file.document())
    else:
        print_lines(file.text())
