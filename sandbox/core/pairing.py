"""Pairing things with the places that they fit, so that as many as possible have one."""

from collections import deque
from collections.abc import Iterable, Sequence


def pair(
    options: Sequence[Sequence[int]], room: Sequence[int], order: Iterable[int]
) -> list[dict[int, None]]:
    """The things in each place. `options[thing]` are the places that it fits, and `room[place]` is
    how many a place holds. Things are taken in `order`, and none loses its place to a later."""
    held: list[dict[int, None]] = [{} for _ in room]
    closed: set[int] = set()  # places whose things can never be moved to make room
    for thing in order:
        _place(thing, options, room, held, closed)
    return held


def _place(
    start: int,
    options: Sequence[Sequence[int]],
    room: Sequence[int],
    held: list[dict[int, None]],
    closed: set[int],
) -> None:
    """Look for a chain of moves that ends in a place with room."""
    reached: dict[int, tuple[int, int | None]] = {}  # place -> (thing, the place that it leaves)
    queue: deque[tuple[Iterable[int], int | None]] = deque([([start], None)])
    while queue:
        things, leaving = queue.popleft()
        for thing in things:
            for place in options[thing]:
                if place in reached or place in closed:
                    continue
                reached[place] = thing, leaving
                if len(held[place]) < room[place]:
                    return _move(place, reached, held)
                queue.append((reversed(held[place]), place))
    closed.update(reached)
    return None


def _move(
    place: int | None, reached: dict[int, tuple[int, int | None]], held: list[dict[int, None]]
) -> None:
    while place is not None:
        thing, leaving = reached[place]
        held[place][thing] = None
        if leaving is not None:
            del held[leaving][thing]
        place = leaving
