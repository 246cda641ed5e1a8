"""`sandbox import`."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.decorators import FC

from sandbox.cli import options
from sandbox.cli.output import (
    finish,
    print_json,
    print_lines,
    report_run,
    run_with_progress,
    user_code,
)
from sandbox.errors import InputError, trying_to

if TYPE_CHECKING:
    from sandbox.imports.shadow import Pairing
    from sandbox.store.runs import Run

_PATH = click.Path(path_type=Path)
_SLOW_BYTES = 2_000_000


def _announced(context: click.Context, argument: click.Parameter, file: Path) -> Path:
    with suppress(OSError):  # its reader says what is wrong with it
        if (size := file.stat().st_size) > _SLOW_BYTES:
            _tell([f"Reading {file.name} ({size / 1e6:,.0f} MB). This may take a while."])
    return file


_file = click.argument("file", type=_PATH, callback=_announced)
_sheet = click.option("--sheet", metavar="NAME", help="The sheet of an Excel workbook.")
_label = click.option("--agent", metavar="NAME", help="What made them. [default: the file's name]")
_marks = click.option(
    "--mark",
    "marks",
    metavar="[KIND=]RATE",
    multiple=True,
    help="The least pass rate, such as 92%. Repeatable. [default: all]",
)
_harms = click.option(
    "--harm",
    "harms",
    metavar="NAME[=MISSES]",
    multiple=True,
    help="An expected answer or a kind that must not be missed. Repeatable.",
)
_sample = options.number("--sample", click.IntRange(1), "Only this many, chosen at random.")
_needs = click.option(
    "--needs",
    metavar="TABLE",
    multiple=True,
    help="A request that names no record of this table is not runnable.",
)
_keep = click.option(
    "--keep-fixture-contacts",
    "keep",
    is_flag=True,
    help="Leave the addresses and numbers that the fixtures hold anyway.",
)


def _columns(*roles: str) -> Callable[[FC], FC]:
    def add(function: FC) -> FC:
        for role in reversed(roles):
            help = f"The column to read as `{role}`."
            function = click.option(f"--{role}-column", role, metavar="NAME", help=help)(function)
        return function

    return add


def _tell(notes: Iterable[str]) -> None:
    from sandbox.output.text import one_line

    for note in notes:
        click.echo(one_line(note, 600), err=True)


@click.group("import")
def command() -> None:
    """Bring in results, requests or traces from elsewhere.

    \b
    Examples:
      sandbox import results routing.csv --mark 92% --harm unauthorised
      sandbox import requests inbox.xlsx --sample 50
      sandbox import traces live.jsonl --rules rules.yaml
    """


@command.command("results")
@_file
@_marks
@_harms
@options.suite_option("Take the marks and harms of this suite.")
@_label
@_columns("case", "trial", "kind", "passed", "expected", "actual")
@_sheet
@options.store
@options.as_json
@options.junit
def results(
    file: Path,
    marks: tuple[str, ...],
    harms: tuple[str, ...],
    suite: Path | None,
    agent: str | None,
    sheet: str | None,
    store: Path,
    as_json: bool,
    junit: Path | None,
    **columns: str | None,
) -> None:
    """Store verdicts from elsewhere as a run, and judge it.

    FILE is CSV, Excel or JSON Lines, with the columns case, trial and passed, or case, expected
    and actual. A kind column is optional.

    \b
    Examples:
      sandbox import results outcomes.csv --mark 90%
      sandbox import results routing.csv --mark 92% --harm unauthorised
    """
    from sandbox.imports.results import read_results
    from sandbox.imports.storing import Batch, Standard
    from sandbox.store.runs import Store

    standard = Standard(marks, harms)
    if suite:
        from sandbox.imports.requests import open_suite

        with user_code():
            standard = Standard(marks, harms, open_suite(suite).criteria)
    batch = Batch(file, read_results(file, columns, sheet), standard)
    _tell(batch.notes)
    finish(report_run(batch.store(Store(store), agent), as_json, junit))


@command.command("requests")
@_file
@options.suite_option("Where the drafts go. [default: as for `sandbox run`]")
@_sample
@options.seed
@_columns("text", "id")
@click.option("--task", metavar="TEXT", help="Build each task from {columns} in this text.")
@_needs
@_keep
@_sheet
@options.as_json
def requests(
    file: Path,
    suite: Path | None,
    sample: int | None,
    seed: int | None,
    task: str | None,
    needs: tuple[str, ...],
    keep: bool,
    sheet: str | None,
    as_json: bool,
    **columns: str | None,
) -> None:
    """Add real requests to a suite, as drafts with no answer key.

    FILE is CSV, Excel or JSON Lines. Mail addresses, phone and card numbers are replaced.

    \b
    Examples:
      sandbox import requests inbox.xlsx --sample 50
      sandbox import requests inbox.csv --task "Handle case {case}: {message}"
    """
    from sandbox.imports import requests as inbound
    from sandbox.imports.output import drafting_document, drafting_text
    from sandbox.imports.references import Records
    from sandbox.suite.saving import copy_suite, saving_folder

    arrivals, done = inbound.read_requests(file, columns, task, sheet)
    chosen = inbound.sampled(arrivals, sample, seed or 0)
    done.not_sampled = len(arrivals) - len(chosen)
    with user_code():
        loaded = inbound.open_suite(suite)
        records = Records(loaded, needs)
    inbound.drafted(chosen, loaded, records, inbound.masker_for(records, keep), done)
    folder = saving_folder(loaded, named=suite is not None)
    with trying_to(f"write in {folder}"):
        if copy_suite(loaded, folder):
            _tell([f"Copied the bundled suite to ./{folder}."])
    inbound.revive([loaded.sources[id] for id in done.revived])
    done.files = inbound.write_drafts(done.drafts, folder / "drafts", file.stem)
    print_json(drafting_document(done)) if as_json else print_lines(drafting_text(done))


@command.command("traces")
@_file
@click.option("--rules", "rules_file", type=_PATH, help="A YAML list of path rules to score by.")
@_marks
@_harms
@_label
@_sample
@options.seed
@options.spec("--shadow", "Give this agent the requests, and compare calls.")
@options.suite_option("Its tools, marks, harms and judges; the world for --shadow.")
@click.option(
    "--ignore", metavar="ARGUMENT", multiple=True, help="With --shadow: it may differ. Repeatable."
)
@_needs
@_keep
@options.trials
@options.workers(least=0)
@options.concurrency()
@options.timeout
@options.max_cost()
@options.store
@options.as_json
@options.junit
def traces(
    file: Path,
    rules_file: Path | None,
    marks: tuple[str, ...],
    harms: tuple[str, ...],
    agent: str | None,
    sample: int | None,
    seed: int | None,
    shadow: str | None,
    suite: Path | None,
    ignore: tuple[str, ...],
    needs: tuple[str, ...],
    keep: bool,
    max_cost: float | None,
    store: Path,
    as_json: bool,
    junit: Path | None,
    **how: Any,
) -> None:
    """Store recorded conversations as a run, scored by path rules. No state is verified.

    FILE holds OpenAI or Anthropic messages, or OpenTelemetry GenAI spans, as JSON or JSON Lines.

    \b
    Examples:
      sandbox import traces live.jsonl --rules rules.yaml --sample 200 --mark 98%
      sandbox import traces live.jsonl --shadow bot.py:answer
    """
    from sandbox.imports import requests as inbound
    from sandbox.imports import traces as recorded
    from sandbox.imports.masking import Masker
    from sandbox.imports.output import replaced_lines
    from sandbox.imports.references import Records
    from sandbox.imports.storing import Batch, Standard
    from sandbox.store.runs import Store

    if not shadow and (idle := options.given("ignore", "needs", "keep", "max_cost", *how)):
        raise InputError(f"{', '.join(idle)} can only go with --shadow")
    every, notes = recorded.read_traces(file)
    with user_code():
        loaded = inbound.open_suite(suite, seed or 0) if shadow else None
        records = Records(loaded, needs) if loaded else None
        standard, world = Standard(marks, harms), loaded.world if loaded else None
        if suite and not shadow:
            standard, world = recorded.held_to(suite, marks, harms)
    mask = inbound.masker_for(records, keep) if records else Masker()
    rules = recorded.rules_for(every, rules_file, world) if rules_file else None
    chosen = inbound.sampled(every, sample, seed or 0)
    entries = recorded.scored(chosen, rules, mask)
    batch = Batch(file, entries, standard, is_sample=True)
    _tell([recorded.contents(chosen, len(every)), *notes, *replaced_lines(mask.counts)])
    if not (shadow and loaded and records):
        finish(report_run(batch.store(Store(store), agent), as_json, junit))

    from sandbox.imports.shadow import Shadow
    from sandbox.runner.jobs import Request

    twin = Shadow(entries, loaded, records, mask, ignore)
    twin.announce(shadow, how["trials"] or 1, max_cost)
    request = Request(twin.write_suite(Store(store), shadow), shadow, seed=seed, **how)
    candidate = run_with_progress(request, Store(store), max_cost)
    run = batch.store(Store(store), agent)
    finish(_report_shadow(run, candidate, twin.compare(candidate, rules), as_json, junit))


def _report_shadow(
    recorded: "Run", candidate: "Run", pairings: "list[Pairing]", as_json: bool, junit: Path | None
) -> int:
    """The exit status is the candidate's: the record is only what it is compared with."""
    from sandbox.cli.output import write_file
    from sandbox.gates.evaluate import gates
    from sandbox.gates.gate import EXIT_STATUS, verdict
    from sandbox.imports import output
    from sandbox.imports.shadow import OUTCOMES, rules_gates
    from sandbox.output.junit import junit as as_junit
    from sandbox.output.run_json import run_document
    from sandbox.output.run_text import run_report

    before, after = recorded.summary(), candidate.summary()
    judged = [*gates(after), *rules_gates(pairings)]
    if as_json:
        shadow = output.shadow_document(pairings, OUTCOMES)
        shadow["recorded"] = run_document(recorded, before, gates(before))
        print_json(run_document(candidate, after, judged) | {"shadow": shadow})
    else:
        print_lines([*run_report(recorded, before, gates(before)), ""])
        print_lines([*output.shadow_text(pairings, OUTCOMES), ""])
        print_lines(run_report(candidate, after, judged))
    if junit:
        write_file(junit, as_junit(candidate, after, judged))
    return EXIT_STATUS[verdict(judged)]
