"""Looking for a phrase, a number or an item inside a value."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from pydantic import SecretStr

from sandbox.core.equality import Incomparable, order
from sandbox.core.matchers import Matcher, items_of, keys_of
from sandbox.core.phrases import may_say, normalised, numbers_in, says
from sandbox.core.readings import doubtful_readings
from sandbox.core.values import leaves, storable
from sandbox.files.document import settle_types

_LABEL = re.compile(r"[^\W\d][\w:+-]*")
_MAIL = re.compile(r"[^\s@]+@[^\s@]+")


def any_holds(test: Callable[[Any], bool], values: Iterable[Any]) -> bool:
    """One that passes settles it, even if another cannot be told."""
    unsure = False
    for value in values:
        try:
            if test(value):
                return True
        except Incomparable:
            unsure = True
    if unsure:
        raise Incomparable
    return False


def has_text(phrase: str, value: Any) -> bool:
    """Part of a label or a mail address in a list is in doubt, as approved is in not_approved."""

    def is_in_item(item: Any) -> bool:
        if not has_text(phrase, item):
            return False
        is_a_name = isinstance(item, str) and (_LABEL.fullmatch(item) or _is_mail(item, phrase))
        if is_a_name and normalised(item) != normalised(phrase):
            raise Incomparable
        return True

    if is_range(value):
        return is_in_range(settle_types(phrase), value)
    if (items := items_of(value)) is not None:
        return any_holds(is_in_item, items)
    if (keys := keys_of(value)) is not None:
        return any_holds(partial(has_text, phrase), [*keys, *keys.values()])
    return any_holds(partial(_has_phrase, phrase), texts_of(value))


def _is_mail(*texts: str) -> bool:
    return all(map(_MAIL.fullmatch, texts))


def is_range(value: Any) -> bool:
    """SQLAlchemy's, whose module is slow to import."""
    return hasattr(value, "lower_inc") and hasattr(value, "upper_inc")


def is_in_range(point: Any, span: Any) -> bool:
    start = -1 if span.lower is None else order(span.lower, point)
    end = 1 if span.upper is None else order(span.upper, point)
    is_after = start < 0 or (start == 0 and span.lower_inc)
    return bool(not span.isempty and is_after and (end > 0 or (end == 0 and span.upper_inc)))


def _has_phrase(phrase: str, text: str) -> bool:
    """A doubtful reading neither meets a demand nor clears a ban."""
    if says(text, phrase):
        return True
    if may_say(text, phrase):
        raise Incomparable
    return False


def has_number(wanted: Matcher, text: str) -> bool:
    if any(map(wanted.holds, numbers_in(text))):
        return True
    if any(wanted.holds(number) for one in doubtful_readings(text) for number in numbers_in(one)):
        raise Incomparable
    return False


def texts_of(value: Any) -> list[str]:
    """The value as Python prints it, and each text inside as the agent sent it: printing gives an
    enum's name for its value, and escapes a line break inside a list."""
    value = value.get_secret_value() if isinstance(value, SecretStr) else value
    inside = [leaf for leaf in leaves(storable(value)) if isinstance(leaf, str)]
    return [] if value is None else list(dict.fromkeys([str(value), *inside]))
