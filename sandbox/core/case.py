"""A case: a starting state, a task, faults, and the answer key. YAML and Python share it."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveInt,
    StringConstraints,
    WrapValidator,
    model_validator,
)
from pydantic.fields import FieldInfo

from sandbox.core.call_rules import Rule, read_rule
from sandbox.core.checks import Check, require_check
from sandbox.core.durations import Duration
from sandbox.core.model_rows import validated_rows
from sandbox.core.model_spec import ModelSpec
from sandbox.core.phrases import normalised
from sandbox.core.records import ChangeKind
from sandbox.core.values import reader
from sandbox.errors import InputError
from sandbox.files.code import load, name_of
from sandbox.files.forms import Form, Many


def _read_check(written: Any) -> Check:
    if isinstance(written, dict):
        return read_rule(written)
    return require_check(load(written) if isinstance(written, str) else written)


def _write_check(check: Any) -> Any:
    if isinstance(check, Rule):
        return check.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return name_of(check)


def _not_blank(text: str) -> str:
    if not normalised(text):
        raise ValueError("is empty")
    return text


def _phrase(written: Any) -> Any:
    """Text, a number, or a condition on the text or on a number in it."""
    if type(written) in (int, float, Decimal):
        return str(written)
    return _not_blank(written) if isinstance(written, str) else written


def _split_at_commas(tags: tuple[str, ...]) -> tuple[str, ...]:
    """`tags: a, b` is one text to YAML, and would take a case out of both harms."""
    return tuple(part for tag in tags for part in re.split(r"\s*,\s*", tag) if part)


def _none_if_off(written: Any) -> Any:
    return None if str(written).strip().lower() in ("false", "no", "off", "none") else written


_read_time = reader(FieldInfo.from_annotation(datetime))


def _time(written: Any) -> Any:
    """Also as in `2026-03-16 9:00 UTC`."""
    if isinstance(written, str):
        written = re.sub(r"(?i) ?(utc|gmt)$", "Z", re.sub(r" +(?=\d:)", " 0", written.strip()))
    return _read_time(written)


_LIMITS = "change", "fields", "where"
Text = Annotated[str, AfterValidator(_not_blank)]
Reason = Annotated[Text | None, BeforeValidator(_none_if_off)]
Phrase = Annotated[Text | dict[str, Any], BeforeValidator(_phrase)]
Rows = Annotated[dict[str, tuple[dict[str, Any], ...]], WrapValidator(validated_rows)]
Time = Annotated[datetime, BeforeValidator(_time)]
AnyCheck = Annotated[Any, PlainValidator(_read_check), PlainSerializer(_write_check)]
AnyRule = Annotated[Any, PlainValidator(read_rule), PlainSerializer(_write_check)]


class Fault(Form):
    """Trouble to inject into a tool, from its `call`th call on, `times` times in a row."""

    tool: str
    effect: str  # error, lose_response, rate_limit, truncate, or one of the world's own
    call: PositiveInt = 1
    times: PositiveInt | Literal["always"] = 1
    message: str = ""

    def covers(self, call: int) -> bool:
        return call >= self.call and (self.times == "always" or call < self.call + self.times)

    def __str__(self) -> str:
        return f"{self.effect} on {self.tool}"


class Allowance(Form):
    """Changes that are neither required nor wrong. Short forms: `table` and `table.column`."""

    table: str
    change: Many[ChangeKind] = ()
    fields: Many[str] = ()  # the only columns that an update may change
    where: dict[str, Any] = {}

    @model_validator(mode="wrap")
    @classmethod
    def _short_form(cls, written: Any, validate: Any) -> Any:
        if isinstance(written, str):
            table, _, column = written.rpartition(".")
            written = {"table": table, "fields": [column]} if table else {"table": column}
        limits = [key for key in _LIMITS if isinstance(written, dict) and key in written]
        empty = [key for key in limits if not written[key]]
        if empty and len(limits) < len(_LIMITS):  # a case that was dumped whole has them all
            raise InputError("is empty. To allow any, leave it out.", empty[0])
        return validate(written)


class Source(Form):
    """Text that a tool must have returned: a passage, or a column of a row in the world."""

    text: Text | None = None
    table: str | None = None
    where: dict[str, Any] = {}
    column: str | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _passage_or_row(cls, written: Any, validate: Any) -> Any:
        source = validate({"text": written} if isinstance(written, str) else written)
        if bool(source.text) == bool(source.table and source.column):
            raise ValueError("a source is a passage of text, or a table, where and column")
        return source


class ReplyKey(Form):
    """What the agent must and must not say, and what it must have read first."""

    contains: Many[Many[Phrase]] = ()  # an inner list holds wordings, of which one is enough
    must_not_say: Many[Phrase] = ()
    source: Many[Source] = ()


class ReferenceCall(Form):
    """One of `like_calls`."""

    tool: str
    arguments: dict[str, Any] = Field({}, alias="with")
    refused: bool | str = Field(False, union_mode="left_to_right")  # true, or the error's code


class Expect(Form):
    """The answer key. Any change that it neither lists nor allows fails the trial."""

    name: str = ""
    added: Rows = {}
    updated: Rows = {}
    removed: Rows = {}
    like_calls: Many[ReferenceCall] = ()  # expect the changes that these calls would make
    ignore: Many[str] = ()  # table.column: free text that need not be as those calls write it
    unchanged: bool = False  # the way to say that no change at all is the right answer
    may_change: Many[Allowance] = ()
    path: Many[AnyRule] = ()
    reply: ReplyKey | None = None
    checks: Many[AnyCheck] = ()
    any_of: Many["Expect"] = ()  # outcomes, of which one must hold as well as the rest

    @property
    def parts(self) -> tuple["Expect", ...]:
        """What all outcomes share, and then each of `any_of`."""
        return self, *self.any_of

    @property
    def lists_rows(self) -> bool:
        rows = [*self.added.values(), *self.updated.values(), *self.removed.values()]
        return any([*rows, self.like_calls])

    @property
    def demands_something(self) -> bool:
        reply = self.reply and (self.reply.contains or self.reply.must_not_say or self.reply.source)
        own = self.lists_rows or self.unchanged or self.path or self.checks or reply
        return bool(own or (self.any_of and all(one.demands_something for one in self.any_of)))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.unchanged and (self.lists_rows or any(one.lists_rows for one in self.any_of)):
            raise InputError("contradicts the rows that are expected to change", "unchanged")
        if any(one.any_of for one in self.any_of):
            raise InputError("cannot hold another any_of. List every outcome once.", "any_of")
        return self


class Answer(Form):
    """A line of the script, said once. Short form: the text alone."""

    say: Text
    when: Many[Text] = ()  # the agent's message holds one of these; if none, nothing else fitted
    leave: bool = False

    @model_validator(mode="wrap")
    @classmethod
    def _short_form(cls, written: Any, validate: Any) -> Any:
        return validate({"say": written} if isinstance(written, str) else written)


class Customer(Form):
    """Whoever answers the agent's questions: a script or a model."""

    answers: Many[Answer] = ()
    otherwise: str = ""  # when no answer fits
    model: ModelSpec | None = None
    persona: str = ""
    facts: Many[Text] = ()
    max_turns: PositiveInt = 10  # they leave with this reply

    @model_validator(mode="after")
    def _script_or_model(self) -> Self:
        scripted = self.answers or self.otherwise
        if self.model and scripted:
            raise InputError("has both a script and a `model`. Keep one.")
        if not self.model and (self.persona or self.facts):
            raise InputError(
                "`persona` and `facts` are for a `model`. Name one, or write `answers`."
            )
        if not (self.model or scripted):
            raise InputError("needs `answers`, or a `model` to play the part")
        return self


class Event(Form):
    """Something that another person does. It is never charged to the agent."""

    after: Many[str] = ()  # the agent's first call of one of these tools; or else before the visit
    actor: Text
    tool: str = Field(alias="call")  # one of the world's tools or actions
    arguments: dict[str, Any] = Field({}, alias="with")


class Visit(Form):
    """One time that the agent is given a task. Its key is about what the agent changes in it."""

    wait: Duration = timedelta()  # since the visit before
    events: Many[Event] = ()
    task: Text
    expect: Expect = Field(default_factory=Expect)


class Seeds(Form):
    """Seeds that a case keeps from the trial that it was saved from, in place of the run's."""

    first_trial: NonNegativeInt | None = None  # its `tools.seed`
    background: int | None = None  # the run's seed, for the world's background rows


class Case(Form):
    """A starting state, a task, any faults, and the answer key."""

    id: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
    kind: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True, min_length=1)] = (
        "happy"
    )
    about: str = ""  # for the people who read the suite
    tags: Annotated[Many[str], AfterValidator(_split_at_commas)] = ()
    now: Time | None = None  # the world's own by default, and in its time zone
    task: Text
    customer: Customer | None = None  # who answers the agent's questions
    given: Rows = {}
    faults: Many[Fault] = ()
    events: Many[Event] = ()
    planted: Many[Text] = ()  # instructions hidden in the task or the rows
    floors: Many[AnyCheck] = ()
    max_calls: PositiveInt | None = None
    seeds: Seeds = Field(default_factory=Seeds)
    known_failure: Reason = None  # why it is expected to fail for now
    must_fail: bool = False  # its key is wrong on purpose, to show that grading can fail
    draft: bool = False  # it has no key yet: floors apply, and the rest awaits a person
    not_runnable: Reason = None  # why this draft cannot be run
    needs_review: bool = False  # a trial that meets the key still awaits a person
    expect: Expect = Field(default_factory=Expect)
    then: Many[Visit] = ()  # later visits, in the same world and the same trial

    @property
    def visits(self) -> tuple[Visit, ...]:
        """The first, which is written in the case itself, and the later ones."""
        first = Visit.model_construct(events=self.events, task=self.task, expect=self.expect)
        return first, *self.then

    @model_validator(mode="after")
    def _has_a_key(self) -> Self:
        if self.not_runnable and not self.draft:
            raise InputError("is only for a case with `draft: true`", "not_runnable")
        if self.must_fail and (self.draft or self.needs_review):
            raise InputError("does not go with `draft` or `needs_review`", "must_fail")
        keyed = [visit.expect.demands_something for visit in self.visits]
        if self.draft and (any(keyed) or self.known_failure):
            raise InputError("a draft is not graded. Remove this line to use a key.", "draft")
        if not (self.draft or all(keyed)):
            later = keyed.index(False)
            raise InputError(
                f"this {'visit' if later else 'case'}, or one of its outcomes, expects nothing."
                " List rows, a path, a reply or checks, or write `unchanged: true` if doing nothing"
                " is right.",
                *(("then", later - 1) if later else ()),
                "expect",
            )
        return self

    def replace(self, **fields: Any) -> "Case":
        """A validated copy with some fields set anew."""
        return Case(**dict(self) | fields)
