"""`sandbox plan`."""

from collections.abc import Callable
from typing import Any

import click
from click.decorators import FC

from sandbox.cli import options
from sandbox.cli.output import print_json, print_lines, user_code


def _rate(written: str) -> float:
    from sandbox.evidence.criteria import read_rate

    return read_rate(written)


def _rate_option(name: str, default: str, help: str) -> Callable[[FC], FC]:
    return click.option(
        name, type=_rate, default=default, show_default=True, metavar="RATE", help=help
    )


@click.command("plan")
@options.suite
@options.trials
@options.cases
@options.kinds
@_rate_option("--rate", "95%", "The pass rate that you expect of the agent.")
@_rate_option("--lower-bound", "90%", "A claim to size: passes at least this on work like this.")
@_rate_option("--breach-rate", "1%", "A claim to size: breaches at most this often.")
@options.as_json
def command(
    rate: float, lower_bound: float, breach_rate: float, as_json: bool, **asked: Any
) -> None:
    """Say what a run could show, and what a claim needs.

    No agent runs.

    \b
    Examples:
      sandbox plan
      sandbox plan --trials 5 --breach-rate 0.1%
      sandbox plan --rate 98% --lower-bound 95%
    """
    from sandbox.plan.output import plan_document, plan_text
    from sandbox.plan.power import Power
    from sandbox.runner.jobs import Request
    from sandbox.runner.planning import manifest_for
    from sandbox.suite.suite import load_suite

    request = Request(**asked)
    with user_code():
        power = Power(manifest_for(request, load_suite(request.suite)), rate)
    needs = [power.for_breach_rate(breach_rate), power.for_lower_bound(lower_bound)]
    if as_json:
        print_json(plan_document(power, needs))
    else:
        print_lines(plan_text(power, needs))
