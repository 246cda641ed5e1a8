"""The kinds of trouble: the agent's own, the user's to fix, and nobody's fault."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

Location = tuple[str | int, ...]


class ToolError(Exception):
    """A tool refused a call. The agent sees the code and the message, and may try again."""

    def __init__(self, code: str, message: str = "") -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}" if self.message else self.code


class Outage(Exception):
    """Raised by an agent when something that it depends on is down: errored, not failed."""

    def __init__(self, message: str, owner: str = "provider") -> None:
        super().__init__(message)
        self.owner = str(owner)


class Crash(Exception):
    """An agent in another process broke down. The trial fails, with this as the reason."""


class InputError(ValueError):
    """A world, case, file or option is wrong, so nothing can be graded."""

    def __init__(self, message: str, *location: str | int, source: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.location: Location = location
        self.source = source  # "file:line", once it is known

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.source, dotted(self.location), self.message]))


def dotted(location: Location) -> str:
    """Such as `history[1].amount`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
    return "".join(steps).lstrip(".")


@contextmanager
def within(*location: str | int) -> Iterator[None]:
    """Say where in a larger document any InputError from the block belongs."""
    try:
        yield
    except InputError as error:
        if error.source is None:
            error.location = (*location, *error.location)
        raise


@contextmanager
def trying_to(what: str) -> Iterator[None]:
    """If the system refuses, as with a full disk, that is the user's to fix: "cannot WHAT: why"."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {what}: {error.strerror or error}") from None


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """A sentence that refuses a name and offers the nearest right one."""
    names = {right.casefold(): right for right in known}
    wrong = str(name)[:200].casefold()
    longer = [right for right in names if len(wrong) > 2 and wrong in right]
    if close := get_close_matches(wrong, names, n=1) or longer:
        return f"unknown {what} {name!r}. Did you mean {names[close[0]]!r}?"
    choices = ", ".join(list(names.values())[:25])
    return f"unknown {what} {name!r}. " + (
        f"Choose from: {choices}." if names else "There is none."
    )
