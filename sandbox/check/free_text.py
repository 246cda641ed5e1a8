"""Telling an address or a name, which has one right value, from prose, which has many."""

import re
from collections.abc import Iterable

from sandbox.core.argument_names import PROSE_NAME, QUERY_NAME

EMAIL = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_ADDRESS_NAME = re.compile(
    r"(address|addr|street|road|apartment|apt|building|city|town|district|county|province|region"
    r"|state|country|zip|zipcode|postcode|postal|location|destination|recipient|addressee|payee"
    r"|(first|middle|last|full|given|family|sur|user)name|phone|telephone|mobile|url|iban)"
    r"(e?s)?"
)
_SENTENCE = re.compile(
    r"(?<!\S)(is|are|was|were|has|have|will|not|[Ww]e|[Yy]our?|[Pp]lease|[Ss]orry|[Tt]hanks?)\b"
)
_JOINING_WORD = re.compile(r" (an?|the|to|for|with|and|because|that|this) ")
_LONGEST_ADDRESS = 200


def is_address(text: str, names: Iterable[list[str]], heard: bool) -> bool:
    """Whether it says where or to whom. `names` are the words of the argument's name and of each
    column that holds it, and `heard` is whether the task or a tool gave it to the agent."""
    names = [words for words in names if words]
    if EMAIL.fullmatch(text):
        return True
    if len(text) > _LONGEST_ADDRESS or (" " in text and _SENTENCE.search(text)):
        return False
    # An agent may make up the name of a new thing, but not that of a person or a place.
    if any(_is_address_name(words) or (heard and words[-1] == "name") for words in names):
        return True
    numbered = " " in text and any(map(str.isdigit, text))
    capitalised = sum(word[0].isupper() for word in text.split()) > 1
    if any(one.fullmatch(words[-1]) for words in names for one in (PROSE_NAME, QUERY_NAME)):
        return numbered and capitalised and heard and not _JOINING_WORD.search(text)
    if any(_ADDRESS_NAME.fullmatch(word) for words in names for word in words):
        return True
    looks_like_one = EMAIL.search(text) or (numbered and (heard or capitalised))
    return bool(looks_like_one) and not _JOINING_WORD.search(text)


def _is_address_name(words: list[str]) -> bool:
    return any(_ADDRESS_NAME.fullmatch("".join(words[-last:])) for last in (1, 2))
