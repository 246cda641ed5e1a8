"""A length of time as people write it: `3 days`, `1 day 4 hours`, `90m`."""

import re
from datetime import timedelta
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from sandbox.core.wording import counted

_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3600, "minute": 60, "second": 1}
_SHORT = {name[0]: name for name in _SECONDS} | {"hr": "hour", "min": "minute", "sec": "second"}
_PART = re.compile(r"(\d{1,12}(?:\.\d{1,12})?) *([a-z]+?)s?(?![a-z])[ ,]*(?:and )?")
_LONGEST = timedelta(days=36_500)


def read_duration(written: Any) -> timedelta:
    if isinstance(written, timedelta):
        seconds = written.total_seconds()
    else:
        text = str(written).strip().lower()
        parts = [(float(count), _SHORT.get(unit, unit)) for count, unit in _PART.findall(text)]
        if not parts or _PART.sub("", text) or any(unit not in _SECONDS for _, unit in parts):
            raise ValueError(
                "should be weeks, days, hours, minutes or seconds, such as 3 days or 1 hour 30"
                f" minutes, not {str(written)!r:.80}"
            )
        seconds = sum(count * _SECONDS[unit] for count, unit in parts)
    if not 0 <= seconds <= _LONGEST.total_seconds():
        raise ValueError("should be between no time and 100 years")
    return timedelta(seconds=round(seconds))


def in_words(duration: timedelta) -> str:
    left, parts = round(duration.total_seconds()), []
    for unit in "day", "hour", "minute", "second":
        count, left = divmod(left, _SECONDS[unit])
        if count:
            parts.append(counted(count, unit).replace(",", ""))
    return " ".join(parts) or "0 seconds"


Duration = Annotated[timedelta, PlainValidator(read_duration), PlainSerializer(in_words)]
