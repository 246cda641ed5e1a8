"""Putting untrusted text before a model, and taking nothing but a well-formed answer back."""

import json
import re
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from sandbox.core.agent import Meter
from sandbox.core.model_spec import ModelSpec
from sandbox.core.secrets import hide_keys, redact
from sandbox.errors import Outage
from sandbox.files.forms import plainly
from sandbox.files.json_text import parse_json
from sandbox.models.client import Model

MOST_CHARACTERS = 500_000
_OUTPUT_TOKENS = 4096
_BRACKETS = {ord(c): f"\\u{ord(c):04x}" for c in "<\uff1c\ufe64"}  # and its look-alikes
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)

Answer = TypeVar("Answer")


def connected(spec: ModelSpec) -> Model:
    """Raises InputError if it could not be asked. Its answers have a length limit."""
    hide_keys(spec)
    settings = {"max_tokens": _OUTPUT_TOKENS} | spec.settings
    return Model(spec.model_copy(update={"settings": settings}))


def block(name: str, value: Any) -> str:
    """JSON on one line with every `<` escaped, so nothing in it can close a block or open one."""
    data = json.dumps(to_jsonable_python(value), ensure_ascii=False).translate(_BRACKETS)
    return f"<{name}>\n{redact(data.encode(errors='backslashreplace')).decode()}\n</{name}>"


def ask(model: Model, system: str, text: str, form: TypeAdapter[Answer], meter: Meter) -> Answer:
    """Raises Outage for anything else. An answer is not looked for in prose, which may quote."""
    if len(text) > MOST_CHARACTERS:
        raise Outage(f"{len(text):,} characters is over the limit of {MOST_CHARACTERS:,}")
    said = model.say(system, text, meter, role="judge").strip()
    fenced = _FENCED.fullmatch(said)
    try:
        return form.validate_python(parse_json(fenced[1] if fenced else said))
    except ValidationError as error:
        problem = str(plainly(error))
    except (ValueError, RecursionError):
        problem = "not JSON"
    raise Outage(f"its answer is not in the form asked for ({problem}): {said[:200]!r}")
