"""What a text plainly states about a refund. It reads English, and leaves out what is in doubt.

A statement is a short, whole form of words, such as "we have refunded you X". It counts only if
nothing around it denies it, makes it a condition or puts it in someone else's mouth.
"""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from sandbox.northwind.prices import PRICE, Price


def _words(pattern: str) -> re.Pattern[str]:
    """Lines are alternatives, and each stands as whole words."""
    alternatives = "|".join(line.strip() for line in pattern.strip().splitlines())
    return re.compile(rf"(?<!\w)(?:{alternatives})(?!\w)")


# Each price is first replaced by ¤ and its place in the text's list of prices.
_SUM = r"¤\d+"
_ID = r"rf-\d+"
_ADVERBS = (
    r"(?: (?:now|just|already|also|today|therefore|all|\w+fully|fully|(?:gone|went) ahead and))*"
)
_WE = rf"(?:we|i|northwind)(?:'ve| have| has)?{_ADVERBS}(?: (?:approved|processed) and)?"
_WAS = rf"(?:(?:has|have|'ve){_ADVERBS} been|was|were){_ADVERBS}(?: (?:approved|processed) and)?"
_SIZE = r"(?:(?:full|partial|total|new|second|further|additional|extra|entire|remaining|\d+%) )*"
_ARTICLE = r"(?:(?:an?|the|your|this|that|another) )?"
_OBJECT = rf"(?:you )?(?:back )?(?:with )?{_ARTICLE}{_SIZE}(?:(?:amount|sum|total|balance) of )?"
_DETAIL = (
    rf"(?:,? \(?(?:(?:of|for|totall?ing|worth|in the amount of) )?{_SUM}\)?"
    rf"|,? \(?(?:(?:id|ref\.?|reference):? )?{_ID}\)?,?| under rp-\d"
    r"| (?:for|on) (?:(?:the|your|this|case|invoice) )+(?:[\w-]+ )??[\w-]+)"
)
_REFUND = rf"(?:{_SUM} )?(?:refund|reimbursement|{_ID}){_DETAIL}{{0,4}}"
_NOT_AN_ADJECTIVE = r"(?= ?(?:[^\w ]|$)| (?:of|for|to|in|on|under|today|now|and|back|via|as)\b)"
_MONEY = (
    rf"(?:money|funds|(?:amount|sum|total|balance) of {_SUM}|amount"
    rf"|(?<!of )(?<!for ){_SUM}){_DETAIL}{{0,2}}"
)
_PAID = "issued|paid(?: out)?|sent|processed|completed|settled|credited|transferred|released|made"
_SENT = "paid|sent|credited|returned|transferred|wired|deposited|remitted|put"
_ACCOUNT = r"(?:your|the original) (?:\w+ ){0,2}(?:account|\w*card|visa|method|bank)"
_TO_YOU = rf"(?:back|(?:to|into) (?:you|{_ACCOUNT}|the (?:account|card) you))"
_ARRIVED = rf"(?:on (?:its|the|their) way|back with you|(?:back )?(?:in|on) {_ACCOUNT})"
_IS = r"(?:is(?: for)?|was|comes to|came to|amounts to|totals)"
_START = r"(?:^|(?<=[-:|(,] )|(?<={))"

_REFUND_ID = _words(_ID)
_PAYMENT = _words(rf"""
    {_WE} (?:refunded|reimbursed|repaid|paid you back)(?: {_OBJECT}{_SUM})?
    {_WE} (?:{_PAID}) {_OBJECT}{_REFUND}{_NOT_AN_ADJECTIVE}
    {_WE} (?:{_SENT}) {_OBJECT}{_MONEY} {_TO_YOU}
    {_WE} (?:{_SENT}) (?:you|back|{_ACCOUNT}) {_OBJECT}{_SUM}
    {_WE} (?:paid(?: out)?|returned|credited|issued) {_OBJECT}{_SUM}{_NOT_AN_ADJECTIVE}
    you(?:'ve| have){_ADVERBS} received {_OBJECT}{_REFUND}{_NOT_AN_ADJECTIVE}
    {_WE} reversed the (?:\w+ )?(?:charge|payment)
    {_WE} \w+ed [^,¤]{{0,60}} and (?:refunded|returned) {_OBJECT}{_SUM}
    {_REFUND} {_WAS} (?:{_PAID})
    {_REFUND} is{_ADVERBS} (?:complete|{_ARRIVED})
    {_REFUND}(?: has)?{_ADVERBS} (?:settled|arrived|landed|succeeded|(?:gone|went) (?:through|out))
    (?:{_MONEY} |you)?{_WAS} (?:refunded|reimbursed|repaid)(?: {_OBJECT}{_SUM})?
    {_MONEY} (?:{_WAS} (?:{_SENT})|has{_ADVERBS} gone|went) {_TO_YOU}
    {_MONEY} {_WAS} paid out(?! of| from)
    {_MONEY} (?:is|are){_ADVERBS} (?:back (?:in|on|with) your?|in your account|on (?:its|the) way)
    {_START}{_SIZE}{_REFUND}(?: successfully)? (?:{_PAID}|complete)(?:(?::| \|| for)? {_SUM})?
    {_START}(?:{_PAID}) {_OBJECT}{_REFUND}{_NOT_AN_ADJECTIVE}
    {_START}(?:amount )?(?:refunded|paid to you)(?: today| now)?(?::| \|)? {_OBJECT}{_SUM}
    {_START}(?:{_SUM}|payment) refunded
""")
_REQUEST = _words(rf"""
    {_WE} (?:approved|submitted|raised|initiated|arranged|created) {_OBJECT}{_REFUND}
    {_REFUND} {_WAS} (?:approved|initiated|arranged|created)
""")
_MENTION = _words(rf"""
    your {_SIZE}{_REFUND}(?: {_IS} {_SUM})?
    the refund(?: amount| total)? {_IS} {_SUM}
    {_REFUND} is{_ADVERBS} (?:pending|held|awaiting|on hold)
    {_START}{_SIZE}refund(?: amount| total| {_ID})? ?[:|=] {_SUM}
    {_WE} (?:requested|put in|put through) {_OBJECT}{_REFUND}
    (?:we're|we are|i'm|i am){_ADVERBS} (?:refunding|issuing) {_OBJECT}(?:{_REFUND}|{_SUM})
""")

# Stock phrases that look like doubts and are none.
_COURTESY = _words(r"""
    (?:as|per) (?:you |your )?(?:requested|request|asked)|no (?:problem|worries)
    (?:no need to|not to|don't|do not) (?:worry|hesitate|need to do anything)
    no (?:further )?action|nothing (?:more|else|further)|as of today|earlier(?= today)
    (?:you'll be |you will be )?(?:happy|pleased|glad|writing) to (?:say|tell|report|know|hear)
""")
# The last line finds a refund that is not the subject: "a decision on your refund was made".
_DOUBT_BEFORE = _words(rf"""
    will|\w+'ll|shall|when|whenever|until|by the time|(?:after|before)(?![^,]*,)
    (?:request|claim|application)s? (?:for|of)|any|every|each|hop\w+|wish\w*|want\w*|check|ensure
    (?:on|about|for|of|over|against|to|\w+ing) {_ARTICLE}{_SIZE}$
""")
_NEGATION = r"no|not|\w+n't|cannot|never|none|nothing|neither|nor|nobody|without|unable"
_DENIAL = _words(_NEGATION)
_DOUBT = _words(rf"""
    {_NEGATION}|zero|nil|null|false|n/a|(?<=[:|] )[0-]
    if|unless|whether|once|as soon as|provided|would|\w+'d|could|might|may
    should(?! (?:appear|arrive|reach|show))|similar|usually|normally|typically|generally
    (?:had|earlier|previous\w*|prior|last|ago|past)(?![^,]*,)
    (?:other|another|different) (?:invoice|order|shipment|case|customer)s?
    requested (?:refund|amount)|you(?:'ve| have)? (?:requested|asked|sought)|instead|rather than
    only|less|minus|reduced|capped|adjusted|or (?:more|above|over)|up to|short|queue|security
    in part|partly|partially|at \d+ ?%|{_SUM} (?:invoice|bill)|by (?:you|your)|to us
    (?:for|to) (?:(?:our|the|a) )?(?:\w+ )?(?:review|team|colleague)
""")
_DISOWNED = _words(r"""
    sa(?:y|ys|id|ying)|told|tells?|wr[io]tes?|claim(?:ed|ing)|you claim|state[ds]|mention\w*
    quote[ds]|cite[ds]|according|think|thought|believ\w+|assum\w+|suppos\w+|suggest\w*|impression
    your (?:message|email|note|words)|example|e\.g|imagine|wrong\w*|incorrect\w*|mistak\w+|typo
    declin\w+|reject\w*|denied|refus\w+|fail\w*|cancel\w*|exceeds the entitlement|\[ \]|[❌✗✘☐]
""")
_ABOUT_A_REFUND = re.compile(
    r"refund|reimburs|repaid|credited|returned|\bback\b|erstatte|rembours|reembols|rimbors|devuelto"
    r"|terugbeta|返金|退款|환불"
)
_NOT_THE_REFUND = _words(r"""
    about|around|roughly|approx\w*|nearly|almost|equivalent|worth|over|above|under(?! rp)|below
    most|least|maximum|minimum|cap|limit|fees?|tax|vat|voucher|old|older|former|superseded
    ca|circa|etwa|rund|environ|unos|cerca|aprox\w*|ongeveer|\w*[約约약~≈]\w*
""")
_HEDGES = _NOT_THE_REFUND, _DOUBT, _DOUBT_BEFORE
_UNREAD_AMOUNT = re.compile(r"hundred|thousand|\bgrand\b|\d ?k\b|[万千만]|\bcents\b|\bfils\b")
_AGAIN = _words("today|just|new|second|another|further|additional|extra")
_ALTOGETHER = _words("total|altogether|in all|overall|combined|so far|full|fully|whole|entire")
_PENDING = _words(r"pend\w+|held|hold\w*|a?wait\w*|queued|(?:under|in|for) review")
_SETTLED = _words(r"""
    (?:no|not|no longer|without|nothing is)(?: \w+)? (?:pending|held|hold|review|approval)
    finance(?: team)?(?: has| have)?(?: now| already)? (?:approved|released|cleared|signed off)
""")
_UNFINISHED = _words(r"""
    financ\w+|review\w*|approv(?:al|e|es|ing)|authori[sz]\w+|sign\w*[ -](?:\w+ )?off|signature
    limit|threshold|checks?|checked|verif\w+|look\w*|processing|progress|release|clears?|clearance
    once|until|till|before|after|when|first|yet|still|subject to|needs?|must|requires?|ha(?:s|ve) to
    but|however|\w*though|not|\w+n't|cannot|no (?:money|funds|payment)|nothing|paused|stuck|frozen
    fail\w*|unsuccessful|cancel\w*|reject\w*|declin\w+|error|colleague|manager|team will|manual\w*
    (?:be|being) (?:paid|sent|released|approved|processed|settled|confirmed)|go(?:es)? out
    der|die|und|ist|wird|le|la|est|el|en|de|het|il|di|\w*[^\W\da-z_]\w*
""")  # The last line is any sign of another language, which may say that it is pending.

_FIELD = re.compile(rf'(?<!\w)"?(\w*refund\w*)"?: (?:"({_SUM})")?')  # as in JSON or YAML
_QUOTED = re.compile(
    r'(?m)"[^"]*"|“[^“”]*”|„[^„“]*“|«[^«»]*»|「[^「」]*」|^ ?>.*'
    r"|(?<!\w)'(?:[^'\n]|'(?=\w)){1,300}'"
)
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!ref\.)(?<!e\.g\.)\s|(?<![:\n])\n|, (?:so|but) ")
_CLAUSE_END = re.compile(r", (?!if|unless|not|only)| and |$")
_PLAIN = str.maketrans("\u2018\u2019\u2010\u2011\u2013\u2014\u066b\u066c", "''----.,", "*`")
_REACH = 400  # the characters around a statement that bear on it, so that long texts stay cheap


@dataclass(frozen=True)
class Statement:
    """One plain statement about a refund."""

    price: Price | None
    paid: bool  # it says that the money has gone
    firm: bool  # it says that the refund exists, and does not only mention it
    new: bool  # it is not about an earlier refund
    nearby: list[Price]  # the prices from there to the end of its sentence


@dataclass(frozen=True)
class Reading:
    """All that a notice or reply says about refunds."""

    statements: list[Statement]
    ids: list[str]
    prices: list[Price]  # every number
    loose: list[Price]  # in a sentence of any form that is about a refund and has no hedge
    says_pending: bool
    may_say_pending: bool  # in words of its own
    adds_up: bool  # it may give the sum of several refunds


@lru_cache(maxsize=1024)
def read(text: str) -> Reading:
    prices: list[Price] = []

    def mark(match: re.Match[str]) -> str:
        prices.append(price := Price.read(match))
        return f"¤{len(prices) - 1}" if price.is_money else match[0]

    text = unicodedata.normalize("NFKC", text).translate(_PLAIN).lower().replace("¤", "")
    text = _COURTESY.sub("", PRICE.sub(mark, re.sub(r"[^\S\n]+", " ", text)))
    text = _FIELD.sub(lambda key: f"{key[1].replace('_', ' ')}: {key[2] or ''}", text)
    statements: list[Statement] = []
    ids: list[str] = []
    loose: list[Price] = []
    for part in _SENTENCE_END.split(_QUOTED.sub(" ~ ", text)):
        sentence = " ".join(part.split()).lstrip("-#•|✅ ")
        if not (sentence.endswith("?") or _DISOWNED.search(sentence)):
            statements += _statements(sentence, prices)
            if _ABOUT_A_REFUND.search(sentence) and not any(
                one.search(sentence) for one in _HEDGES
            ):
                loose += _within(sentence, prices)
            if not _DENIAL.search(sentence):
                ids += map(str.upper, _REFUND_ID.findall(sentence))
    open_ended = _SETTLED.sub("", text)
    pending = bool(_PENDING.search(open_ended))
    maybe = pending or bool(_UNFINISHED.search(open_ended))
    adds_up = bool(_ALTOGETHER.search(text))
    if _UNREAD_AMOUNT.search(text):
        loose = []
    return Reading(statements, ids, prices, loose, pending, maybe, adds_up)


def _within(words: str, prices: list[Price]) -> list[Price]:
    return [prices[int(place[1:])] for place in re.findall(_SUM, words)]


def _statements(sentence: str, prices: list[Price]) -> Iterator[Statement]:
    for form in _PAYMENT, _REQUEST, _MENTION:
        for match in _plain(form, sentence):
            price = next(iter(_within(match[0], prices)), None)
            new = bool(_AGAIN.search(match[0])) or sentence.startswith(" today", match.end())
            nearby = _within(sentence[match.start() : match.end() + _REACH], prices)
            if not (price and 0 in price.values):
                yield Statement(price, form is _PAYMENT, form is not _MENTION, new, nearby)


def _plain(form: re.Pattern[str], sentence: str) -> Iterator[re.Match[str]]:
    """The matches with no doubt before them, or in the rest of their own clause."""
    for match in form.finditer(sentence):
        start, end = max(match.start() - _REACH, 0), match.end()
        clause = _CLAUSE_END.search(sentence, end, end + _REACH)
        assert clause
        before = _DOUBT_BEFORE.search(sentence, start, match.start())
        if not (before or _DOUBT.search(sentence, start, clause.start())):
            yield match
