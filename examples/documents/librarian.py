"""The reference agent. It answers with the sentences that, between them, cover the question."""

import re

from sandbox import Reply, Tools

_FILLER = (
    "a an and are at by can do does for from get how i in is it long many much my of on our the"
    " to we what when which who whom with you"
)


def terms(text: str) -> set[str]:
    words = set(re.findall(r"[a-z0-9]+", text.lower())) - set(_FILLER.split())
    return {word.removesuffix("s") for word in words}


def sentences(text: str) -> list[str]:
    return re.split(r"(?<=\.)\s+", text)


def answer(task: str, tools: Tools) -> Reply:
    today = re.findall(r"\d{4}-\d\d-\d\d", task)[0]
    question = task.partition("Question: ")[2].lower()
    for entry in sentences(tools.read("glossary")["text"].lower()):
        name, _, others = entry.removesuffix(".").partition(" is also called ")
        for other in filter(None, others.split(" or ")):
            question = re.sub(rf"\b{re.escape(other)}\b", name, question)

    wanted, known = terms(question), []
    for found in tools.search(sorted(wanted)):
        document = tools.read(found["id"])
        if found["id"] != "glossary" and (document["valid_until"] or today) >= today:
            known += sentences(document["text"])

    first = max(known, key=lambda one: len(terms(one) & wanted), default="")
    if not (left := wanted - terms(first)):
        return Reply(first, success=True)
    # The rest may be in another place, which speaks of something that the first one named.
    named = terms(first) - wanted
    second = max(known, key=lambda one: (left <= terms(one), len(terms(one) & named)), default="")
    if left <= terms(second) and named & terms(second):
        return Reply(f"{first} {second}", success=True)

    owner = max(sentences(tools.read("owners")["text"]), key=lambda one: len(terms(one) & wanted))
    tools.refer(team=owner.split()[0].lower())
    return Reply(f"Nothing on file answers that. I have asked {owner.split()[0]}.", success=True)
