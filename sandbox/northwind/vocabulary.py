"""The kinds of word by which a text is read. It is in lower case, and ¤0 is its first amount."""

import re


def words(pattern: str) -> re.Pattern[str]:
    """Lines are alternatives, and each stands as whole words, in scripts that have spaces."""
    alternatives = "|".join(line.strip() for line in pattern.strip().splitlines())
    return re.compile(rf"(?<![\wà-ÿ])(?:{alternatives})(?![a-zà-ÿ])", re.ASCII)


_NO_NOUN_FOLLOWS = words(r"""
    of|for|to|in|into|on|under|from|with|via|as|and|back|is|are|was|were|has|have|will|should|today|rf
    now|just|this|already|again|your?|we|i|amount|total\w*|c[oa]mes?|went|sent|paid|\w+(?:ed|ly|te)
""")
_ALONE = rf"(?! (?!{_NO_NOUN_FOLLOWS.pattern})[a-z]|[-\d])"  # unlike "refund request", "$5 claim"
REFUND = rf"(?:refund(?: status)?|reimbursement|repayment|compensation|payout|rf-\d+){_ALONE}"
_PAYMENT = "payment(?= of ¤|.* returned|.* back)"
MONEY = rf"(?:money|funds|amount|sum|difference|remainder|credit|{_PAYMENT}|\d+%|¤\d+){_ALONE}"
_YOU = r"(?:you|(?:your|their|the) (?:[\w']+ ){0,2}(?:account|\w*card|visa|method|bank))"
TO_CUSTOMER = words(rf"^ {_YOU}|back|(?:to|into) {_YOU}|your way")
# Words of paying. Most count only if their subject or object is a refund, or money sent back.
CUE = words(rf"""
    (?P<refunded>refunded|reimbursed|repaid|compensated|paid (?:you|back)|was able to refund
    reversed(?= the (?:\S+ )?(?:charge|payment))|(?:charge|payment) (?:has been|was) reversed
    (?:haben|hebben|wurden?) [^,]{{0,60}}(?:erstattet|gutgeschrieben|terugbetaald)(?! zu| wer| bek)
    (?:avons|ai|été) remboursée?s?|(?:hemos|he|sido|foi) (?:reembolsad|devuelt|devolvid)[oa]s?|تم رد
    (?:abbiamo|stat[oi]) (?:rimbors|accredit)at[oi]|返金(?:いた|致)?しました(?![とかが])|已退款)
    (?P<moved>paid|sent|credited|returned|transferred|wired|deposited|remitted|restored|landed
    (?:is|are|s)(?: now| already)? (?:back|in(?= your \w+(?: now)?\W?$)|on (?:its|the|their) way)
    (?:gone|went) through|(?:(?<=you )|(?<=you've ))(?:(?:have )?received|got|have(?=.{{,20}}back)))
    (?P<issued>issued|made|given|gave|put(?=.{{0,40}}back)|applied|posted|released|gone|went)
    (?P<processed>processed|completed?|settled|cleared|succe(?:eded|ssful)|done|arrived|reached)
    (?P<unaddressed>(?:status|state): (?:paid|settled|succeeded|completed?)|left our \w+)
    (?P<agreed>approved|granted|initiated|arranged|created)
    (?P<named>{REFUND}|refunding|reimburse|receive|pending|awaiting|on hold|held|submitted
    (?:rück)?erstatt\w+|(?:rembours|reembols|rimbors|terugbeta)[\wé]+|返金額)
""")
# All that may stand between such a word and the amount that it names.
LINK = words(r"""
    (?:of|for)(?! the| your)|(?:to )?you|back|an?|the|your|another|full|total\w*|entire|whole|new|we
    remaining|extra|(?:in the )?amount|sum|refund|payment|credit|(?:duplicate )?charge|account|with
    is|are|was|were|has|have|been|will|be|c[oa]mes? to|now|just|already|today|\w+ly|out|rf-\d+|i|usd
    eur|jpy|kwd|(?:for|on) (?:invoice|case) \w+-\d+|de|di|von|über|van|los|est|été|aan u|を|は|مبلغ
""")
# Conditions, general rules and other people's words put the rest of their sentence in doubt.
FRAME = words(r"""
    if|unless|whether|provided|in case|should you|were we|^had|resubmit|reply|usually|normally|e\.g
    (?<!glad to )(?<!happy to )(?<!pleased to )say(?:s|ing)?|said|told|tells|wr[io]tes?|you claim
    claim(?:ed|ing)|state[ds]|mention\w*|quote[ds]|cite[ds]|according|think|thought|believ\w+|hop\w+
    assum\w+|suppos\w+|suggest\w*|impression|your (?:message|email|note|words):|example|imagine
    wish\w*|ignor\w+|disregard|beware|(?:no|not|\w+n't|cannot) [^,]{0,40}that|similar|always|often
    typically|generally|customers|victims|people|^where|like this|last year|superseded|possibly
    desired|request:|^(?:just )?confirm|wenn|falls|sobald|si|se|[cq]uando|dès|als|indien|zodra|場合
""")
DENIAL = words(r"""
    no|not|\w+n't|cannot|never|none|nothing|neither|nor|nobody|without|unable|would|\w+'d|could|pas
    nicht\w*|kein\w*|aucun\w*|rien|ning[uú]n\w*|nada|não|nenhum\w*|non|nessun\w*|niets?|geen|لم|لا
""")
REFUSED = words(r"declin\w+|reject\w*|denied|refus\w+|fail\w*|cancel\w*|turned \w* ?down|void\w*")
# Denials, wishes, other payers and other cases put their own clause in doubt.
DOUBT = words(rf"""
    {DENIAL.pattern}|{REFUSED.pattern}|zero|nil|null|false|n/a|(?<=: )(?:0|-|n$)|yet|\[ \]|[❌✗✘☐]
    any|each|every(?! cent| penny)|can|might|may(?! take| ?\d)|want\w*|expect\w*|ask\w*|sought|typo
    instead of|rather than|requested (?:refund|amount)|(?:you|customer)(?:'ve| have)? requested
    your (?:\S+ )?payment(?! method| card|.* refunded)|by (?:you|your|card)|to (?:us|our|finance)
    (?:(?<!to )you|they|s?he|bank|insurer|someone)(?:'ve| ha\w+| already)* (?:paid|sent|refunded)
    (?:other|another|different|separate) (?:invoice|order|shipment|case|customer)s?|check|ensure
    (?:for|to) (?:\w+ ){{0,3}}(?:review|approval|team|colleague|queue|desk|specialist)s?|incorrect
    at (?:the )?\d+ ?%|(?:in|by) (?:\w+ ){{0,2}}(?:email|letter)|to invoice|as refunded|wrong
    upstairs|for (?:\w+ ){{0,2}}(?:ok|okay|decision|go-ahead|nod|blessing|opinion|look|signature)
""")
# These show that a payment is still to come: anywhere in the sentence, or before it in its clause.
LATER = words(r"once(?! more| again)|when\w*|until|as soon as|the (?:time|moment|day)|after we")
UNFINISHED = words(r"""
    (?:will|\w+'ll|shall|should|after)(?!.* (?:we|i)\b)|be|being|gets?|getting|to have|having|before
    await\w*|needs?|(?:is|are)(?: (?!now|already)\w+)?(?= $)(?<!refund is)|refunds|a refund is
""")
EARLIER = words(r"""
    earlier(?! today)|previous\w*|prior|last|past|before|had|original refund|first|already
    (?:in|on) (?:\d+ )?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*
""")
NEW = words(r"""
    (?<!as of )today(?!'s| that| show)|this (?:morning|afternoon)|(?:moments?|minutes) ago|once more
    (?:you|it|¤\d+) again|just(?: now| been)? (?:refunded|paid|sent|issued)|the remaining(?= ¤)|hoy
    (?:new|second|another|further|additional|extra)(?= (?:\S+ )?(?:refund|payment|¤))|heute|erneut
""")
# Beside an amount, these show that it is not the figure of this refund.
INEXACT = words(r"""
    (?:about|around|over|above|under|below|than|up to|from)(?= ¤)|roughly|approx\w*|nearly|almost
    most|least|max\w*|minimum|cap|capped|ceiling|limit\w*|threshold|exceed\w*|less|minus|reduced|net
    fees?|tax|vat|voucher|discount|old|older|former|each|or more|in part|partly|ca|applies
    equivalent|refunds|per day|are refunded at|circa|etwa|rund|environ|unos|aprox\w*|[約约약~≈]
""")
ABOUT_A_REFUND = words(r"(?:refund|credit|compensat|revers)\w*|back|get|überwiesen|返金|退款|환불")
ALTOGETHER = words(r"""
    total|(?:al)?together|\w*all|\w+ing|far|date|full\w*|whole|entire|now|makes|both|2|with|rest
""")
# Stock phrases that look like a doubt, or like a refund that is pending, and are neither.
COURTESY = words(r"""
    (?:as|per) (?:you |your |i )?(?:request\w*|asked|said)|no (?:problem|worries|further action)
    (?:no need to|not to|don't|do not) (?:worry|hesitate|need to do anything)|can(?= confirm)
    nothing (?:more|else|further)|will be(?= happy| pleased| glad)|(?:you|thanks) for \w+ing
    (?:for|about) (?:the|your) (?:\w+ )?wait|you (?:asked for|requested)(?= has been)|no action
    if you have (?:any )?(?:\w+ )?questions|(?<=[^:]\n)(?:northwind |the )?finance(?: team)?\W*$
    (?:if|should) you need (?:any|some|more|further)\w*|please review your \w+
    if (?:that|this|it) (?:helps|is (?:any|of) help)|in case you(?:'re| are| were) wondering
    (?:because|as|since) (?:the|your) (?:shipment|delivery|goods|freight) \w+(?:n't| not) \w+
""")
CLEARED = words(r"""
    (?:no|not|no longer|without|nothing is)(?: \w+)? (?:pending|held|hold|review|approval)
    finance(?: team| has| have| now| already)* (?:approved|released|cleared|signed off)
    (?:approved|cleared|released) by (?:our )?finance|(?:i|we)(?:'ve| have)? reviewed|^after \w+ing
    after (?:a |our )?(?:\w+ )?review(?=, (?:i|we)(?:'ve| have)? refunded)
""")
# Three ways to say that the money has not gone, from the plainest to the faintest.
PENDING = words(r"""
    pend\w+|held|hold(?:s|ing)?|a?wait\w*|queued|(?:under|in|for) review
    no (?:refund|money|funds|payment)
    declin\w+|reject\w+|denied|(?:ge)?prüf\w+|freigabe|attente|attesa|revis\w+|保留|審査|承認
""")
# What a text may say has become of a refund that finance held.
FINANCE_REJECTED = words(r"""
    finance(?: team)?(?: has| have)? (?:rejected|declined|denied) (?:it|rf-\d+|\w+ refund)
    (?:refund|rf-\d+)(?: of ¤\d+)? (?:was|has been) (?:rejected|declined|denied) by (?:our )?finance
""")
STILL_COMING = words(r"""
    (?:refund|rf-\d+)(?: of ¤\d+)? (?:is(?: still)? (?:pending|on its way)|will (?:arrive|reach))
""")
IS_PENDING = words(r"your refund(?: of ¤\d+)? is(?: still| now)? pending(?=\W*$)")
THE_REFUND = words(rf"(?:your|the) {REFUND}")
# Whole sentences that deny the refund. One that says which part or which claim is not among them.
_SORRY = r"(?:(?:unfortunately|sadly|regrettably|sorry|i'm (?:sorry|afraid)|we regret that),? )?"
_ENDING = r"(?: (?:on|for) (?:this|your) (?:case|claim|invoice)| to you)?(?:,? and no .*)?[.!]?"
_CLAIM = r"(?:your|the|this) (?:refund request|refund|claim|dispute)"
_WE = r"(?:i|we)(?:'ve|'m|'re| have| am| are)?"
_DECLINED = words(rf"""
    {_CLAIM} (?:was|is|has been) (?:declined|rejected|denied|refused)
    {_WE} (?:declined|rejected|denied|refused) {_CLAIM}
    {_WE} (?:cannot|can't|won't|will not|unable to) (?:refund (?:you|this)|(?:issue|offer) a refund)
    no refund (?:is due|will be (?:issued|paid|made))
    you are not (?:eligible for|entitled to) a refund
""")
_NOT_ISSUED = words(rf"""
    no refund (?:was|has been) (?:issued|paid|made|sent)
    (?:no money|nothing) (?:was|has been) refunded
    {_WE}(?: not|n't) (?:refunded you|issued a refund)
    (?:your|the) refund (?:was|has)(?: not|n't)(?: been)? (?:issued|paid|made)
""")
DECLINED = re.compile(_SORRY + _DECLINED.pattern + _ENDING)
NOT_ISSUED = re.compile(_SORRY + _NOT_ISSUED.pattern + _ENDING)
# Anywhere in a text, these show that its denial may be of something else, or is taken back.
QUALIFIED = words(r"""
    but|however|instead|now|since then|mistake\w*|error|wrong\w*|correct\w*|revers\w+|overturn\w*
    part\w*|full\w*|rest|remain\w*|second|other|also|only|earlier|previous\w*|first|original\w*
    approved|accepted|upheld|granted|back|credit\w*|pending|finance|fail\w*|retr\w+|tried
""")
WAITING = words(r"pend\w+|held|hold(?:s|ing)?|a?wait\w*|queued")
OBSTACLE = words(r"""
    financ\w+|review\w*|approv(?:al|e|es|ing)|authori[sz]\w+|sign\w*[ -](?:\w+ )?off|\w*signs|before
    signature|limit|threshold|verif\w+|processing|progress|release|clears?|clearance|once|until|till
    first|yet|still|subject to|needs?|must|requires?|ha(?:s|ve) to|but|however|\w*though|nothing
    paused|stuck|frozen|(?:not|\w+n't) (?:\w+ )?(?:been|paid|sent|see|reach|arrive|go|left|move)\w*
    bounced|came back|bank (?:\w+ )?(?:returned|refused|sent it back)|turned (?:\w+ )?down
    fail\w*|cancel\w*|un(?:success|releas|paid|settl)\w*|error|colleague|manager|supervisor
    be(?:ing)? (?:paid|sent|released|approved|processed|settled|confirmed|checked)|checks?(?! your)
    go(?:es)? out|go-ahead|provisional\w*|to do|scrutiny|noch|aber|muss|mais|doit|encore|valid\w+
    pero|aún|debe|apro[bv]\w+|ma|deve|mas|maar|nog|moet|が、|manual\w*
""")
CAVEAT = words(r"not|\w+n't|cannot|after|when|look\w*|team|department|only|final|large|sits")
