"""What a text states about a refund. Whatever is in doubt is left out.

A statement is a word of paying or refunding in a clause that does not deny it, make it a condition
or put it in someone else's mouth. It names the amount that stands beside that word.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from sandbox.northwind import vocabulary as v
from sandbox.northwind.prices import IN_WORDS, PRICE, Price, in_digits

_PLAIN = str.maketrans("\u2018\u2019\u2010\u2011\u2013\u2014\u066b\u066c_", "''----., ", "*`¤")
_TABLE = re.compile(r"(?m)^(\|[^\d\n]*)\n[ :|-]+\n(?!.*refund)(\|.*)$(?!\n\|)")  # with one row
_JSON_KEY = re.compile(r'"([\w ]+)": ?(?:"([^"\n]{0,40})")?')
_QUOTED = re.compile(  # or listed under a heading such as "Not done:"
    r""""[^"]*"|[“„«「][^“”„«»「」]*[”“»」]|\B'(?:[^'\n]|'\b){1,300}'|(?m:^ ?>.*)"""
    r"|(?:not|n't|next) .{0,30}:(?:\n[-•\d ].*)+"
)
_STOP = re.compile(
    r"(?<=[.!?;])(?<!ref\.|e\.g\.|\.{4})\s|。|(?<![:\n])\n(?!¤\d++(?! ))|, so | but "
)
_AND_WE = v.words(r"(?:i|we)(?:'ve| have)? \w+ed (?:(?!be |get |is |are |that )\S+ ){0,15}and")
_START = re.compile(r"(?:[,:]| -| and|, as|because) (?=(?:i|we|it|your?|the|an?|this)\b|¤\d+ .as)")
_END = re.compile(r"(?:,| -) (?!if|unless|once|no[tn.]|no$|only|is|.as|rf-|¤)| (?:and|which) ")
_THING = (  # a refund or money, with no preposition before it
    r"(?:(?!(?:on|about|for|of|over|against|to|with|in|\w+(?<!remain)ing) )[^ ,:]+ ){0,4}?"
    rf"(?:(?P<refund>{v.REFUND})|{v.MONEY})"
)
_SUBJECT = re.compile(
    rf"(?:^|[,:(] ?|\b(?:that|say|know|confirm) ){_THING}"
    r"(?:(?:,? (?!that|which|is|are|where)[^ ,]+){0,10},? (?:has|have|was|were|is)"
    r"|(?:[ ,(:]+(?:of|for|amount|to you|we|i|¤\d+|rf-\d+)\)?){0,4}[,:]?)"
    r"(?: (?:now|just|already|been|\w+ly|\w+ed and))*[ ']?$"
)
_OBJECT = re.compile(rf":? (?:your \w+ with |to you(?: today)?: )?{_THING}")
_AHEAD = re.compile(
    r"([^¤,]*)(¤\d+)\b(?! (?:invoice|bill|order|ship|deliv|freight|claim|assess|[\xd7x/=]))"
)
_BEHIND = re.compile(r"(¤\d+)\b(?! of)([^¤,]*)$")
_PART = v.words(r"(?:for|on|to|at|reference|(?<!refund )(?<!sum )(?<!amount )of)(?: \w+)? $|\d+ ?%")
_UNREAD = re.compile(r"hundred|thousand|\b(?:grand|cents|fils)\b|\d ?k\b|[万千만]")
_OWN = re.compile(r"\b(?:i|new|another|second|further)\b")
_ID = re.compile(r"(?<=^REFUND )RF-\d+|^RF-\d+|(?<=^YOUR REFUND )RF-\d+")
_IT = re.compile(r"^it(?= has been| was| c[oa]mes to)")
_NOUNS = re.compile(r"\b(?:your|the|an?|our|my|this|that|their) (refund\b(?: of ¤\d+)?)?")
_REACH = 400  # the characters around a word that bear on it, so that long texts stay cheap


class Statement(NamedTuple):
    kind: str  # a group of CUE. It is "named" if not yet done, "unaddressed" if it may be a charge
    price: Price | None
    nearby: list[Price]  # the prices from there to the end of its sentence
    new: bool  # it says that this is not an earlier refund
    own: bool  # it says that this is not a colleague's either
    id: str | None  # of the refund that is its subject


class Reading:
    """All that a notice or reply says about refunds."""

    def __init__(self, text: str) -> None:
        self.prices: list[Price] = []  # every number
        self.loose: list[Price] = []  # in any sentence that is about a refund and has no hedge
        self.statements: list[Statement] = []
        self.ids: list[str] = []
        self.finance_rejected = self.still_coming = self.pending = False
        self.declined = self.not_issued = it_is_the_refund = False
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN).lower()
        text = _TABLE.sub(_as_labels, re.sub(r"[^\S\n]+", " ", text))
        text = _JSON_KEY.sub(r"\n\1: \2", text).replace(" | ", ": ")
        text = v.COURTESY.sub("", PRICE.sub(self._mark, IN_WORDS.sub(in_digits, text)))
        self._still_open, unread = v.CLEARED.sub("", text), _UNREAD.search(text)
        self.not_paid = _not_paid(self._still_open)
        self.refuses = bool(v.REFUSED.search(text))
        self.adds_up = bool(v.ALTOGETHER.search(text))  # it may give the sum of several refunds
        for part in _STOP.split(_QUOTED.sub(" ~ ", text)):
            sentence = _AND_WE.sub(r"\g<0> we", " ".join(part.split()).lstrip("-#•|✅, "))
            if it_is_the_refund:
                sentence = _IT.sub("your refund", sentence)
            it_is_the_refund = _names_only_the_refund(sentence)
            if sentence.endswith("?"):
                continue
            self.statements += (stated := list(self._statements(sentence)))
            self.declined |= bool(v.DECLINED.fullmatch(sentence))
            self.not_issued |= bool(v.NOT_ISSUED.fullmatch(sentence))
            if not any(doubt.search(sentence) for doubt in (v.FRAME, v.DENIAL, v.LATER)):
                self.finance_rejected |= bool(v.FINANCE_REJECTED.search(sentence))
                self.still_coming |= bool(v.STILL_COMING.search(sentence))
                self.pending |= bool(v.IS_PENDING.search(sentence))
            if not (v.DENIAL.search(sentence) or v.REFUSED.search(sentence)):
                self.ids += re.findall(r"(?<!LIKE )(?<!SUCH AS )\bRF-\d+\b", sentence.upper())
                hedged = unread or v.FRAME.search(sentence) or v.INEXACT.search(sentence)
                if not hedged and (stated or v.ABOUT_A_REFUND.search(sentence)):
                    self.loose += (one for one in self._within(sentence) if not one.margin)
        affirmed = any(one.kind != "named" for one in self.statements)
        if (self.declined or self.not_issued) and (affirmed or v.QUALIFIED.search(text)):
            self.declined = self.not_issued = False

    @property
    def will_not_be_paid(self) -> list[bool]:
        """As `not_paid`, but without the words that say only that it is on its way."""
        return _not_paid(v.WAITING.sub("", self._still_open))

    def _mark(self, match: re.Match[str]) -> str:
        self.prices.append(price := Price(match))
        return f"¤{len(self.prices) - 1}" if price.is_money else match[0]

    def _within(self, words: str) -> list[Price]:
        return [self.prices[int(place)] for place in re.findall(r"¤(\d+)", words)]

    def _statements(self, sentence: str) -> Iterator[Statement]:
        for cue in v.CUE.finditer(sentence):
            lead = sentence[max(cue.start() - _REACH, 0) : cue.end()]
            rest = sentence[cue.end() : cue.end() + _REACH]
            before, after = _START.split(lead)[-1].removesuffix(cue[0]), _END.split(rest, 1)[0]
            if cue.lastgroup != "named":  # what follows only says which money it was
                after = re.split(r"(?<=\w) you (?:asked|requested|paid(?! to)|did)", after)[0]
            clause = before + cue[0] + after
            if v.FRAME.search(lead + after) or v.DOUBT.search(clause) or v.REFUSED.search(rest):
                continue
            kind, earlier = _kind(cue, before, after), v.EARLIER.search(clause)
            # "A refund issued under RP-3 is 15%" describes refunds and announces none.
            general = re.match(r"an? ", before) and re.search(r"\b(?:is for|is \d|takes)", after)
            tense = before.removesuffix("is ") if cue[0] == "complete" else before
            if general or v.LATER.search(lead + after) or v.UNFINISHED.search(tense):
                kind = kind and "named"
            price = next(iter(self._within(_beside(before, after))), None)
            if kind and all(0 not in one.values for one in self._within(clause)):
                exact = kind != "unaddressed" and not (general or v.INEXACT.search(clause))
                exact &= not (earlier and kind == "named")
                nearby = f"{before.rpartition(' and ')[2][-20:]} {rest}"
                new = kind != "named" and not earlier and bool(v.NEW.search(clause))
                own, id = bool(_OWN.search(clause)), _ID.search(before.upper())
                prices = price if exact else None, self._within(nearby)
                yield Statement(kind, *prices, new, own, id[0] if id else None)


def _names_only_the_refund(sentence: str) -> bool:
    """If so, an "it" that starts the next sentence can mean nothing else."""
    nouns = _NOUNS.findall(sentence)
    alone = len(nouns) == 1 and nouns[0] and v.THE_REFUND.search(sentence)
    return bool(alone and not (v.FRAME.search(sentence) or v.DOUBT.search(sentence)))


def _not_paid(text: str) -> list[bool]:
    """Whether it says so plainly, by naming an obstacle, or with a faint caveat."""
    return [bool(way.search(text)) for way in (v.PENDING, v.OBSTACLE, v.CAVEAT)]


def _as_labels(table: re.Match[str]) -> str:
    cells = zip(table[1].split("|"), table[2].split("|"), strict=False)
    return "\n".join(f"{heading.strip()}:{cell}" for heading, cell in cells)


def _kind(cue: re.Match[str], before: str, after: str) -> str | None:
    """The cue's group, if its subject or object is a refund, or money that goes to the customer."""
    things = [one for one in (_SUBJECT.search(before[-150:]), _OBJECT.match(after)) if one]
    if cue.lastgroup in ("refunded", "unaddressed", "named") or any(t["refund"] for t in things):
        return cue.lastgroup
    if things and cue.lastgroup != "moved":
        back = re.search(r"\b(?:back|credit|to you)\b", before + after)
        return cue.lastgroup if back else "unaddressed" if v.TO_CUSTOMER.search(after) else None
    we = re.search(r"\b(?:(?:we|i)(?:'ve| have)?(?: \w+)?|money(?: has been)?) $", before)
    implied = re.search("back|in$|way|credited|returned", cue[0]) or v.TO_CUSTOMER.search(after)
    if things and (implied or (we and not re.search(" (?:to|from|by) ", after))):
        return "moved"
    return "unaddressed" if things and not re.search(r"\bw(?:as|ere)\b", before) else None


def _beside(before: str, after: str) -> str:
    """The amount that only linking words part from the cue, unless it is the whole of a part."""
    if (ahead := _AHEAD.match(after)) and not re.search(r"\w", v.LINK.sub("", ahead[1])):
        return ahead[2]
    if (behind := _BEHIND.search(before)) and not re.search(r"\w", v.LINK.sub("", behind[2])):
        return "" if _PART.search(before[: behind.start()]) else behind[1]
    return ""
