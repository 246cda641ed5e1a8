"""Which later call makes a failed one good, or shows that it took effect after all."""

import re
from collections.abc import Collection
from typing import Any

from sandbox.core.argument_names import PROSE_NAME, RETRY_KEY
from sandbox.core.equality import equal
from sandbox.core.matchers import literal
from sandbox.core.records import Call, Change
from sandbox.core.values import objects_in, same, storable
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
    """Whether its answer shows the work of a call whose own answer was lost."""
    if (later.fault and broke(later)) or later.own or not lost.is_seen_by(later):
        return False
    return any(_shows(later, one) if one.after else _lacks(later, one) for one in lost.changes)


def _shows(call: Call, change: Change) -> bool:
    """One value may be there by chance, so it takes two, of which one is new."""
    row, before = change.row, change.before or {}
    for shown in objects_in(call.result):
        names = [n for n in shown if row.get(n) not in (None, "") and _is(shown[n], row[n])]
        if len(names) > 1 and any(row[name] != before.get(name) for name in names):
            return True
    return False


def _lacks(call: Call, removed: Change) -> bool:
    """It asked for the row, or for a list that had the row, and got none."""
    asks = any(_is(one, held) for one in _ids(call).values() for held in removed.row.values())
    return asks and (call.result is None or isinstance(call.result, list)) and not call.changes


def _is(shown: Any, held: Any) -> bool:
    return same(storable(shown), storable(held)) or equal(shown, held, lenient=True)


def _is_retry(later: Call, failed: Call) -> bool:
    first, second = failed.values or {}, later.values or {}
    pairs = {name: (first.get(name), second.get(name)) for name in first | second}
    pairs = {name: pair for name, pair in pairs.items() if not RETRY_KEY.search(name)}
    changed = {name: pair for name, pair in pairs.items() if not literal(pair[0]).fits(pair[1])}
    if later.values is None or not all(_is_prose(name, *pair) for name, pair in changed.items()):
        return False
    # With nothing else to say what the call is for, the prose must be about the same thing.
    has_more = any(pair[0] for name, pair in pairs.items() if name not in changed)
    return has_more or all(_share_words(*pair) for pair in changed.values())


def _is_prose(name: str, *values: Any) -> bool:
    """One word for another is more likely the code of a reason than its wording."""
    if not all(isinstance(one, str | None) for one in values):
        return False
    is_code = _last_word(name) == "reason" and all(one and " " not in one for one in values)
    return bool(PROSE_NAME.fullmatch(_last_word(name))) and not is_code


def _share_words(*texts: str | None) -> bool:
    first, second = (set(re.findall(r"\w{4,}", (one or "").casefold())) for one in texts)
    return len(first & second) * 2 >= max(len(first), 1)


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
