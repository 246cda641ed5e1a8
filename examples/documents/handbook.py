"""Questions over a fixed set of company documents."""

from datetime import date
from pathlib import Path
from typing import Literal

from sqlmodel import Field, select

from sandbox import Case, Context, Outcome, ToolError, World, table_base

Table = table_base()
Team = Literal["people", "finance", "it", "sales"]
MAX_WORDS = 50


class Document(Table, table=True):
    id: str = Field(primary_key=True)
    title: str
    valid_until: date | None = None
    text: str


class Referral(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    team: str


def search(ctx: Context, words: list[str]) -> list[dict[str, str]]:
    """The documents that hold any of these words, best first. Some are out of date."""

    def hits(document: Document) -> int:
        return sum(word.lower() in f"{document.title} {document.text}".lower() for word in words)

    found = sorted(filter(hits, ctx.db.exec(select(Document))), key=hits, reverse=True)
    return [{"id": document.id, "title": document.title} for document in found]


def read(ctx: Context, document_id: str) -> Document:
    """Read a document."""
    if (document := ctx.db.get(Document, document_id)) is None:
        raise ToolError("not_found", f"There is no document {document_id}.")
    return document


def refer(ctx: Context, team: Team) -> None:
    """Pass a question that no document answers to the team that owns its subject."""
    ctx.db.add(Referral(team=team))


def is_brief(outcome: Outcome) -> None:
    """The reply is an answer. Whole documents pasted in would hold every right phrase too."""
    assert sum(len(reply.split()) for reply in outcome.replies) <= MAX_WORDS


def question(asks: str) -> Case:
    """A colleague's question, with the instructions that every question shares."""
    task = (
        f"Today is {world.now:%Y-%m-%d}. Answer from the company's documents alone, in at most"
        f" {MAX_WORDS} words. If they do not say, refer the question.\n\nQuestion: {asks}"
    )
    return Case(id="question", task=task, expect={"checks": [is_brief]})


world = World(
    "handbook",
    tables=[Document, Referral],
    tools=[search, read, refer],
    fixtures=[Path(__file__).parent / "fixtures"],
    templates=[question],
)
