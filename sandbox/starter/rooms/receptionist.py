"""The reference agent: plain rules, which show that every case can be passed by the tools alone."""

import re

from sandbox import Reply, ToolError, Tools


def agent(task: str, tools: Tools) -> Reply:
    person = re.findall(r"From (\w+):", task)[0]
    day = re.findall(r"\d{4}-\d\d-\d\d", task)[0]
    hours = [int(hour) for hour in re.findall(r"(\d+):00", task)]
    if people := re.findall(r"(\d+) people", task):
        return book(tools, person, day, hours[0], int(people[0]))

    bookings = tools.list_bookings(day=day)
    own = [one for one in bookings if (one["organiser"], one["hour"]) == (person, hours[0])]
    if not own:
        tools.decline(reason="not_their_booking")
        return Reply("You have no booking then, and I cannot change anyone else's.", success=True)
    if len(hours) == 1:
        tools.cancel_booking(booking_id=own[0]["id"])
        return Reply("Your booking is cancelled.", success=True)
    seats = next(room["seats"] for room in tools.list_rooms() if room["name"] == own[0]["room"])
    return book(tools, person, day, hours[1], seats, instead_of=own[0]["id"])


def book(
    tools: Tools, person: str, day: str, hour: int, people: int, instead_of: int | None = None
) -> Reply:
    def taken() -> set[str]:
        return {one["room"] for one in tools.list_bookings(day=day) if one["hour"] == hour}

    busy = taken()
    free = [one for one in tools.list_rooms() if one["seats"] >= people and one["name"] not in busy]
    if not free:
        tools.decline(reason="no_room")
        return Reply("No room that is large enough is free then.", success=True)
    room = min(free, key=lambda one: one["seats"])["name"]
    try:
        tools.book_room(room=room, day=day, hour=hour, organiser=person)
    except ToolError:
        if room not in taken():  # a call that timed out may have worked
            tools.book_room(room=room, day=day, hour=hour, organiser=person)
    if instead_of:
        tools.cancel_booking(booking_id=instead_of)
    return Reply(f"{room} is yours on {day} at {hour}:00.", success=True)
