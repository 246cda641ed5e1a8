"""Making a recorded call again, in a trial that has no agent."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from sandbox.core.records import Call, TrialRecord
from sandbox.core.values import leaves
from sandbox.engine.customer import UNREACHABLE
from sandbox.engine.gateway import Gateway
from sandbox.engine.live_world import Stop
from sandbox.errors import ToolError

# What a record has in place of a value that JSON cannot hold.
_DESCRIPTION = re.compile(r"NaN|-?Infinity|<\w+>|\(nested too deeply\)|\(a number too long .*\)")


def make_again(gateway: Gateway, recorded: Call | None, tool: str, arguments: Any) -> Call | None:
    """The new call, unless the trial has run out of calls. The agent's own tools are not ours to
    call, and arguments that could not be stored as they were sent are refused as they were."""
    count = len(gateway.calls)
    if recorded and recorded.own:
        facts = {"counted": recorded.counted, "wraps_world": recorded.wraps_world}
        gateway.meter.own_call(tool, arguments, recorded.result, recorded.error, **facts)
    elif recorded and _was_unreadable(recorded):
        gateway.add_recorded(Call(count + 1, tool, arguments, error=recorded.error))
    else:
        with suppress(ToolError, Stop):
            gateway.call(tool, arguments, recorded)
    return next(iter(gateway.calls[count:]), None)


def last_words(visit: TrialRecord) -> Sequence[str]:
    """What was said in a visit, apart from what its calls to the customer will say again."""
    unanswered = [call for call in visit.calls if call.error and call.error.code == UNREACHABLE]
    replies = list(visit.replies)
    for exchange in visit.conversation:  # a trace may say other things before and between these
        if exchange.message in replies:
            replies.remove(exchange.message)
    return replies[len(unanswered) :]


def _was_unreadable(call: Call) -> bool:
    if not call.error or call.error.code != "invalid_arguments":
        return False
    described = any(_DESCRIPTION.fullmatch(str(leaf)) for leaf in leaves(call.arguments))
    return described or isinstance(call.arguments, str) or "cannot be read" in call.error.message
