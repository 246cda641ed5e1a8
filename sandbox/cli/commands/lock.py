"""`sandbox lock`."""

from pathlib import Path

import click

from sandbox.cli import options
from sandbox.cli.output import finish, print_json, print_lines, user_code


@click.command("lock")
@options.suite
@click.option("--by", metavar="NAME", help="Sign the suite as it is now, in this name.")
@click.option("--reason", default="", metavar="TEXT", help="Why a signed suite has changed.")
@options.as_json
def command(suite: Path | None, by: str | None, reason: str, as_json: bool) -> None:
    """Sign a suite's cases, keys, checks, fixtures and marks.

    A run of a suite that has changed since fails, until it is signed again with a reason. This is
    a record, not authentication. Without --by, nothing is written: it shows the history and the
    changes, and exits 1 if the suite is unsigned or changed.

    \b
    Examples:
      sandbox lock --by "$(git config user.name)"
      sandbox lock --by "$(git config user.name)" --reason "The claim window is now 45 days"
      sandbox lock
    """
    from sandbox.errors import InputError
    from sandbox.gates.gate import EXIT_STATUS, decided
    from sandbox.lock.grading_digests import Grading
    from sandbox.lock.output import lock_text
    from sandbox.lock.signing import lock_state, sign
    from sandbox.suite.find import bundled_suite, find_suite
    from sandbox.suite.suite import load_suite

    if reason and by is None:
        raise InputError("--reason goes with --by NAME")
    path = find_suite(suite)
    if suite is None and path == bundled_suite():
        raise InputError(
            "there is no suite.yaml here or in ./scenarios."
            " Name the suite's folder, or make one with `sandbox init`."
        )
    with user_code():
        loaded = load_suite(path)
        state = lock_state(loaded, Grading(loaded)) if by is None else sign(loaded, by, reason)
    verdict = decided(state is None or state.changes)
    if as_json:
        print_json({"verdict": verdict, "suite": loaded.name, "lock": state})
    else:
        print_lines(lock_text(state))
    finish(EXIT_STATUS[verdict])
