from itertools import count

from sqlmodel import Field

from sandbox import Context, World, table_base

numbers = count()


class Note(table_base(), table=True):
    text: str = Field(primary_key=True)


def note(ctx: Context, text: str) -> None:
    """Keep a note."""
    ctx.db.add(Note(text=text))


world = World("desk", tables=[Note], tools=[note])


def moody(task, tools):
    tools.note("called")
    number = next(numbers)
    return f"{'Go away' if number % 2 else 'Gladly'}. ({number})"
