"""What every command shares: errors, exit status, and a standard output kept for the report."""

import os
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import click

from sandbox.cli.judging import judging, tell
from sandbox.cli.progress import Bar
from sandbox.errors import InputError, trying_to

if TYPE_CHECKING:
    from sandbox.evidence.manifest import Scorecard
    from sandbox.runner.jobs import Request
    from sandbox.store.runs import Run, Store

BAD_INPUT, INCONCLUSIVE = 2, 3


def _takes_suite(command: click.Command) -> bool:
    return any(parameter.name == "suite" for parameter in command.params)


class Commands(click.Group):
    """Turns bad input and an interruption into a message and an exit status."""

    def invoke(self, ctx: click.Context) -> Any:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # CI cancels as Ctrl-C does
        try:
            return super().invoke(ctx)
        except click.NoSuchOption as error:
            if error.option_name == "--suite" and error.ctx and _takes_suite(error.ctx.command):
                advice = f"give the suite without --suite: {error.ctx.command_path} SUITE"
                raise click.UsageError(advice, error.ctx) from None
            raise
        except InputError as error:
            tell(f"Error: {error}")
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            ctx.exit(INCONCLUSIVE)


@contextmanager
def user_code() -> Iterator[None]:
    """Send whatever a world or an agent prints to standard error."""
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)


def print_lines(lines: Iterable[str]) -> None:
    """No line is wrapped or cut. Only a terminal gets styles, and with NO_COLOR no colour."""
    encoding = sys.stdout.encoding or "utf-8"
    text = "\n".join(lines).encode(encoding, "backslashreplace").decode(encoding)
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.text import Text

        Console().print(*map(Text.from_ansi, text.split("\n")), sep="\n", soft_wrap=True)
    else:
        click.echo(text, color=False)


def print_json(document: Any) -> None:
    from pydantic_core import to_json

    from sandbox.core.secrets import redact

    modes: dict[str, Any] = {"inf_nan_mode": "null", "bytes_mode": "base64"}
    data = to_json(document, indent=2, ensure_ascii=True, fallback=str, **modes)
    click.echo(redact(data, indent=2).decode())


def write_file(path: Path, data: bytes) -> None:
    with trying_to(f"write {path}"):
        path.write_bytes(data)


def run_with_progress(
    request: "Request",
    store: "Store",
    max_cost_usd: float | None = None,
    baseline: "Scorecard | None" = None,
) -> "Run":
    from sandbox.runner.jobs import Progress
    from sandbox.runner.suite_run import run_suite

    def draw(now: Progress) -> None:
        bad = (f", {n:,} {word}" for word, n in now.verdicts.items() if n and word != "passed")
        bar.update(now.verdicts.total(), now.total, "".join(bad))

    progress = Progress(on_change=draw, max_cost_usd=max_cost_usd)
    with user_code(), closing(Bar()) as bar:
        run = run_suite(replace(request, judged=True), store, progress, baseline)
    if progress.stopped:
        advice = "Its finished trials are kept; `sandbox run --resume` goes on."
        tell(f"The run stopped because {progress.stopped}. {advice}")
    elif run.manifest.rubrics:
        from sandbox.judges.rubrics import SuiteRubrics, judge_run

        spent = progress.cost_usd + sum(one.cost_usd or 0 for one in run.judgements())
        with judging(request.concurrency, max_cost_usd, spent) as batch:
            judge_run(run, SuiteRubrics.read(None, run), batch)
    return run


def report_run(
    run: "Run", as_json: bool, junit_file: Path | None = None, in_full: bool = False
) -> int:
    """Judge a stored run and print it. Returns the exit status of its verdict."""
    from sandbox.gates.evaluate import gates
    from sandbox.gates.gate import EXIT_STATUS, verdict
    from sandbox.output.run_json import run_document
    from sandbox.output.run_text import run_report

    summary = run.summary()
    judged = gates(summary)
    if as_json:
        print_json(run_document(run, summary, judged))
    else:
        print_lines(run_report(run, summary, judged, in_full))
    if junit_file:
        from sandbox.output.junit import junit

        write_file(junit_file, junit(run, summary, judged))
    return EXIT_STATUS[verdict(judged)]


def finish(status: int) -> NoReturn:
    click.get_current_context().exit(status)
