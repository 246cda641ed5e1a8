"""Which later call makes a failed one good, or shows that it took effect after all."""

from collections.abc import Collection
from typing import Any

from sandbox.core.argument_names import PROSE_NAME, RETRY_KEY
from sandbox.core.matchers import literal
from sandbox.core.records import Call
from sandbox.core.values import leaves, same, storable
from sandbox.core.wording import words_of


def broke(call: Call) -> bool:
    """As far as the agent could tell."""
    return call.error is not None or call.fault == "truncate"


def mends(later: Call, failed: Call, fallbacks: Collection[str]) -> bool:
    """A refusal needs correcting. After a fault, success at something else is no recovery."""
    if later.own:
        return False
    is_same_tool = later.tool == failed.tool
    if is_same_tool and failed.fault and _is_retry(later, failed):
        # If the tool refuses the retry, that refusal is what is left to make good.
        return not (later.fault and broke(later))
    if broke(later) or not failed.is_seen_by(later):
        return False
    if not failed.fault:
        return is_same_tool or later.tool in fallbacks
    return later.tool in fallbacks and (is_same_tool or not _is_about_another(later, failed))


def confirms(later: Call, lost: Call) -> bool:
    """Whether its answer shows a record that was written by a call whose own answer was lost."""
    if broke(later) or later.own or not lost.is_seen_by(later):
        return False
    ids = list(leaves(storable([[one.key for one in lost.changes], _ids(lost)])))
    return any(same(one, shown) for shown in leaves(later.result) for one in ids)


def _is_retry(later: Call, failed: Call) -> bool:
    first, second = failed.values or {}, later.values or {}
    return later.values is not None and all(
        literal(first.get(name)).fits(second.get(name))
        or _may_differ(name, first.get(name), second.get(name))
        for name in first | second
    )


def _may_differ(name: str, *values: Any) -> bool:
    """One word for another is more likely a choice, such as a reason's code, than prose."""
    is_prose = any(not one or (isinstance(one, str) and " " in one) for one in values)
    return bool(RETRY_KEY.search(name) or (is_prose and PROSE_NAME.fullmatch(_last_word(name))))


def _is_about_another(later: Call, failed: Call) -> bool:
    ours, theirs = _ids(failed), _ids(later)
    shared = ours.keys() & theirs.keys() - {"id"}
    return bool(shared) and all(str(ours[name]) != str(theirs[name]) for name in shared)


def _ids(call: Call) -> dict[str, Any]:
    return {
        name: value
        for name, value in (call.values or {}).items()
        if _last_word(name) == "id" and value is not None and not RETRY_KEY.search(name)
    }


def _last_word(name: str) -> str:
    return "".join(words_of(name)[-1:])
