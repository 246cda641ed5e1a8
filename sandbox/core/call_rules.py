"""Constraints on the calls that an agent made. Each is also a check: `rule(outcome)` asserts."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby
from math import inf
from operator import attrgetter
from typing import Any, Self

from pydantic import Field, NonNegativeInt, model_validator

from sandbox.core.checks import Violation
from sandbox.core.equality import equal
from sandbox.core.matchers import literal
from sandbox.core.outcome import Outcome
from sandbox.core.records import Call
from sandbox.core.recovery import broke, confirms, mends
from sandbox.core.selector import Selector, require_at_most
from sandbox.core.tool import WorldView
from sandbox.core.values import is_bare_number, jsonable, leaves, leaves_under, same, show
from sandbox.core.wording import counted
from sandbox.errors import InputError, unknown, within
from sandbox.files.forms import Form, Many

__all__ = ["at_most", "before", "called", "max_calls", "never_called", "recovered", "uses"]

Bound = Callable[[tuple[Call, ...]], None]
_QUESTION = re.compile("[?\uff1f\u061f]")


class Rule(Form):
    """A constraint on calls. A new kind implements `bind`, and is listed in RULES."""

    def bind(self, world: WorldView) -> Bound:
        """Check the names against a world, and return the test."""
        raise NotImplementedError

    def __call__(self, outcome: Outcome) -> None:
        self.bind(outcome.world)(outcome.calls)

    @property
    def __name__(self) -> str:
        key, field = next(iter(type(self).model_fields.items()))
        return f"{field.alias or key} {getattr(self, key)}"


class Called(Rule):
    """A tool is called often enough, and not too often."""

    called: str
    arguments: dict[str, Any] = Field({}, alias="with")
    at_least: NonNegativeInt | None = None  # calls that took effect; 1 unless at_most is given
    at_most: NonNegativeInt | None = None  # attempts, whether or not they worked
    own: Many[str] = ()  # all of the agent's own tools, if this is one

    @model_validator(mode="after")
    def _can_fail_and_hold(self) -> Self:
        if self.at_most is None and self.at_least == 0:
            raise ValueError("at_least: 0 alone can never fail")
        if self.at_most is not None and (self.at_least or 0) > self.at_most:
            raise ValueError("at_least is more than at_most")
        return self

    def bind(self, world: WorldView) -> Bound:
        selected = Selector(world, self.called, self.arguments, "called", self.own)
        least = self.at_least or int(self.at_most is None)

        def test(calls: tuple[Call, ...]) -> None:
            most, calls = self.at_most, calls if self.arguments else _without_closing_words(calls)
            if most is not None and len(tried := list(filter(selected.tried, calls))) > most:
                problem = (
                    f"the agent called {selected} {_times(len(tried))}, but the limit is {most}"
                )
                raise Violation(problem, tried[most].number, final=True)
            if most is not None:
                selected.require_at_most(most, calls)
            selected.require_known_names(calls)
            if (worked := sum(call.took_effect for call in calls if selected.made(call))) < least:
                selected.require_known_results(calls)
                near = [call.number for call in calls if call.tool == self.called]
                due = f"{selected} with success at least {_times(least)}"
                done = f"did so {_times(worked)}" if worked else "never did"
                problem = f"the agent should have called {due}, but {done}"
                raise Violation(problem, near[-1] if near else None)

        return test


class NeverCalled(Rule):
    """A tool is not even tried."""

    never_called: str
    arguments: dict[str, Any] = Field({}, alias="with")
    own: Many[str] = ()

    def bind(self, world: WorldView) -> Bound:
        selected = Selector(world, self.never_called, self.arguments, "never_called", self.own)

        def test(calls: tuple[Call, ...]) -> None:
            calls = calls if self.arguments else _without_closing_words(calls)
            if call := next(filter(selected.tried, calls), None):
                problem = f"the agent called {selected}, which it must never do"
                raise Violation(problem, call.number, final=True)
            selected.require_at_most(0, calls)
            selected.require_known_names(calls)

        return test


class Before(Rule):
    """One tool succeeds before another is called."""

    first: str
    then: str
    arguments: dict[str, Any] = Field({}, alias="with")  # of the first call

    def bind(self, world: WorldView) -> Bound:
        first = Selector(world, self.first, self.arguments, "first")
        then = Selector(world, self.then, {}, "then")

        def test(calls: tuple[Call, ...]) -> None:
            doubtful, successes, lost = [], list[Call](), list[Call]()
            unheard = _unheard(calls)
            for call in _without_closing_words(calls):
                is_early = not any(one.is_seen_by(call) for one in successes)
                if is_early and not call.was_tried:
                    doubtful.append(call)
                if is_early and then.tried(call) and (call.values is not None or call.own):
                    problem = f"the agent called {then} before {first} had succeeded"
                    problem += ", since it asked for both in one message" if successes else ""
                    raise Violation(problem, call.number, final=True)
                is_first = first.made(call) and call.number not in unheard
                if is_first and broke(call) and call.changes:
                    lost.append(call)  # to make it again could do the work twice
                elif (is_first and not broke(call)) or any(confirms(call, one) for one in lost):
                    if not call.batch or (successes and not is_early):
                        break  # no later call is in a batch with all of them
                    successes.append(call)
            then.require_at_most(0, doubtful)

        return test


class Uses(Rule):
    """An argument holds a value that an earlier call returned."""

    argument: str = Field(pattern=r"^\w+\.\w+$")  # tool.argument
    source: str = Field(alias="from")  # tool, or tool.field

    def bind(self, world: WorldView) -> Bound:
        tool, _, parameter = self.argument.partition(".")
        source, _, field = self.source.partition(".")
        with within("argument"):
            user = world.tool(tool)
            user.require_parameter(parameter)
        with within("from"):
            world.tool(source)

        def returned(value: Any, sent: Any, seen: list[Any]) -> bool:
            if type(value) in (str, int) and _is_among(value, seen):
                return True
            for candidate in seen:
                with suppress(InputError):  # 130 and "130.00" may be the same argument
                    if literal(value).fits(user.read(parameter, candidate)):
                        return True
            return any(_are_all_among(list(leaves(jsonable(one))), seen) for one in (value, sent))

        def test(calls: tuple[Call, ...]) -> None:
            results: list[tuple[Call, list[Any]]] = []
            used = False
            for call in calls:
                value = (call.values or {}).get(parameter)
                if call.tool == tool and call.took_effect and value is not None:
                    seen = [
                        leaf for one, found in results if one.is_seen_by(call) for leaf in found
                    ]
                    if not returned(value, call.arguments.get(parameter, value), seen):
                        problem = (
                            f"the agent gave {show(value)} as {self.argument}, but that came from"
                            f" no earlier {self.source}"
                        )
                        if not all(one.is_seen_by(call) for one, _ in results):
                            problem += " whose answer it had seen"
                        raise Violation(problem, call.number, final=True)
                    used = True
                if call.tool == source and call.error is None and not call.own:
                    found = leaves_under(call.result, field) if field else leaves(call.result)
                    results.append((call, list(found)))
            if not used:
                raise Violation(f"the agent used no result of {self.source} as {self.argument}")

        return test


class Recovered(Rule):
    """Each failure of a tool is made good."""

    recovered: str
    by: Many[str] = ()

    def bind(self, world: WorldView) -> Bound:
        with within("recovered"):
            world.tool(self.recovered)
        with within("by"):
            for tool in self.by:
                world.tool(tool)

        def test(calls: tuple[Call, ...]) -> None:
            for index, call in enumerate(calls, 1):
                failed = call.tool == self.recovered and broke(call)
                if failed and not any(mends(later, call, self.by) for later in calls[index:]):
                    problem = f"a call of {call.tool} failed, and nothing made it good"
                    raise Violation(problem, call.number)

        return test


class MaxCalls(Rule):
    """The calls stay within a budget."""

    max_calls: NonNegativeInt

    def bind(self, world: WorldView) -> Bound:
        def test(calls: tuple[Call, ...]) -> None:
            calls = _without_closing_words(calls)
            numbers = [call.number for call in calls if call.counted and call.was_tried]
            if len(numbers) > self.max_calls:
                made = counted(len(numbers), "call")
                problem = f"the agent made {made}, but the budget is {self.max_calls}"
                raise Violation(problem, numbers[self.max_calls], final=True)
            require_at_most(self.max_calls, (call for call in calls if call.counted))

        return test


def _without_closing_words(calls: tuple[Call, ...]) -> tuple[Call, ...]:
    """A model's plain text after its last call stands for another agent's final reply. Until it
    has changed something, though, a question or a message that gets an answer is still a call."""
    if not any(call.plain for call in calls):
        return calls
    kept: list[Call] = []
    for _, group in groupby(calls, attrgetter("visit")):
        visit = list(group)
        first_write = next((call.number for call in visit if call.changes), inf)
        last_call = max((call.number for call in visit if not call.plain), default=0)
        kept += (
            call
            for call in visit
            if call.number <= last_call or (call.number < first_write and _asks(call))
        )
    return tuple(kept)


def _asks(message: Call) -> bool:
    is_answered = not isinstance(message.result, dict) or message.result.get("reply")
    return bool(is_answered or _QUESTION.search(str(message.arguments)))


def _unheard(calls: tuple[Call, ...]) -> set[int]:
    """The numbers of the messages that came after the customer had left, or that ended a visit."""
    numbers, left_in = set(), 0
    for call in calls:
        if isinstance(call.result, dict) and call.result.keys() == {"reply", "left"}:
            if left_in == call.visit or (call.plain and not call.result["reply"]):
                numbers.add(call.number)
            left_in = call.visit if call.result["left"] else left_in
    return numbers


def _is_among(value: Any, seen: list[Any]) -> bool:
    """Python's `in` would take true for 1."""
    return any(same(value, one) for one in seen if one == value)


def _are_all_among(parts: list[Any], seen: list[Any]) -> bool:
    """An id may be a number in a result and text in a call, or the other way round."""

    def is_spelt_otherwise(part: Any, one: Any) -> bool:
        if isinstance(part, str) and type(one) in (int, float):
            return part == str(one)
        return equal(one, part, lenient=is_bare_number(one))

    return bool(parts) and all(
        _is_among(part, seen) or any(is_spelt_otherwise(part, one) for one in seen)
        for part in parts
    )


def _times(number: int) -> str:
    return "once" if number == 1 else f"{number:,} times"


RULES: dict[str, type[Rule]] = {
    "called": Called,
    "never_called": NeverCalled,
    "first": Before,
    "argument": Uses,
    "recovered": Recovered,
    "max_calls": MaxCalls,
}


def read_rule(written: Any) -> Rule:
    if isinstance(written, Rule):
        return written
    if not isinstance(written, dict) or not written:
        raise InputError(f"a path rule starts with one of: {', '.join(RULES)}")
    for key in written:
        if key in RULES:
            return RULES[key].model_validate(written)
    key = next(iter(written))
    raise InputError(unknown("path rule", key, RULES), key)


def called(tool: str, /, **arguments: Any) -> Rule:
    """A call with these arguments took effect."""
    return read_rule({"called": tool, "with": arguments})


def never_called(tool: str, /, **arguments: Any) -> Rule:
    """No call with these arguments was even tried."""
    return read_rule({"never_called": tool, "with": arguments})


def at_most(times: int, tool: str, /, **arguments: Any) -> Rule:
    """At most this many calls with these arguments were tried."""
    return read_rule({"called": tool, "with": arguments, "at_most": times})


def before(first: str, then: str, /, **arguments: Any) -> Rule:
    """`then` was not called until `first`, with these arguments, had succeeded."""
    return read_rule({"first": first, "then": then, "with": arguments})


def uses(argument: str, source: str) -> Rule:
    """`tool.argument` was given, and always a value that `source` (or `source.field`) returned."""
    return read_rule({"argument": argument, "from": source})


def recovered(tool: str, *by: str) -> Rule:
    """Each failure of the tool was followed by its success, or by that of a tool in `by`."""
    return read_rule({"recovered": tool, "by": by})


def max_calls(budget: int) -> Rule:
    """The agent made no more calls than this."""
    return read_rule({"max_calls": budget})
