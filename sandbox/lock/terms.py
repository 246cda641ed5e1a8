"""What signers agree to, and how a suite has changed since."""

from collections.abc import Iterator
from math import inf, ulp

from sandbox.evidence.criteria import Criteria, Mark
from sandbox.evidence.manifest import Stored
from sandbox.gates.each_case import bar_in_words
from sandbox.lock.definitions import DEFINITION
from sandbox.lock.grading_digests import Grading, fixture_digests
from sandbox.suite.digests import FILE, differences, digest
from sandbox.suite.rubric_plans import rubric_terms
from sandbox.suite.suite import Suite

# The world and the fixtures count by what they hold. The others play no part in a verdict.
_FREE_SETTINGS = {"name", "reference", "agents", "strategy", "world", "fixtures"}
_LIMITS = ("trials", "max_calls", "timeout")
_PARTS = {"expect": "answer key", "given": "starting rows"}


class CaseTerms(Stored):
    """How a case is counted, and a digest of each part of what it asks and expects."""

    kind: str
    harms: tuple[str, ...] = ()
    known_failure: bool = False
    must_fail: bool = False
    parts: dict[str, str]


class Terms(Stored):
    """All that a signature covers. The world and its code are kept as digests, by name."""

    criteria: Criteria
    limits: dict[str, float]
    world: dict[str, str]
    code: dict[str, str]
    cases: dict[str, CaseTerms]

    @classmethod
    def of(cls, suite: Suite, grading: Grading) -> "Terms":
        settings, criteria = suite.settings, suite.criteria
        covered = {*_FREE_SETTINGS, *_LIMITS, *Criteria.model_fields, "rubrics"}
        others = settings.model_dump(mode="json", exclude=covered, exclude_defaults=True)
        if not isinstance(settings.world, str):
            others["settle"] = settings.world.settle
        return cls(
            criteria=criteria,
            limits={name: getattr(settings, name) for name in _LIMITS},
            world=grading.world
            | grading.definitions
            | fixture_digests(suite.world)
            | rubric_terms(suite)
            | {f"setting `{name}`": digest(value) for name, value in others.items()},
            code=grading.code,
            cases={
                case.id: CaseTerms(
                    kind=case.kind,
                    harms=tuple(criteria.harms_of(case.tags)),
                    known_failure=bool(case.known_failure),
                    must_fail=case.must_fail,
                    parts=grading.cases[case.id],
                )
                for case in sorted(suite.cases, key=lambda case: case.id)
                if not case.draft  # it has no key to agree to, and can only make a run harder
            },
        )


def changes_to_sign(signed: Terms, now: Terms) -> Iterator[str]:
    """Every change that needs a new signature. What can only make a run harder needs none."""
    yield from _marks(signed, now.criteria)
    yield from _each_case(signed.criteria, now.criteria)
    yield from _harms(signed.criteria, now.criteria)
    for name, was in signed.criteria.budget:
        if ((limit := getattr(now.criteria.budget, name)) or inf) > (was or inf):
            yield f"the budget {name} was raised from {was:g} to {limit or 'no limit'}"
    if signed.criteria.stages != now.criteria.stages:
        yield "the rollout stages changed"
    for name, was in signed.limits.items():
        # A trial that is stopped sooner only fails, where it might have gone on to breach.
        if now.limits[name] < was or (now.limits[name] > was and name != "trials"):
            yield f"`{name}` went from {was:g} to {now.limits[name]:g}"
    for id, case in signed.cases.items():
        yield from _case(id, case, now.cases.get(id), signed.criteria)
    free: tuple[str, ...] = "floor ", "rubric "  # a new one is only stricter
    if not any(name.startswith(DEFINITION) for name in signed.world):
        free += (DEFINITION,)  # it was signed with a release that did not record them
    world = {n: d for n, d in now.world.items() if n in signed.world or not n.startswith(free)}
    yield from (f"the {change}" for change in differences(signed.world, world))
    # New code matters only if something signed uses it, and then that has changed too.
    for name, was in signed.code.items():
        if name.startswith(FILE):
            if now.code.get(name) != was:
                yield f"{name} {'changed' if name in now.code else 'is gone or no longer used'}"
        elif now.code.get(name, was) != was:
            yield f"the code of {name} changed"


def _marks(signed: Terms, now: Criteria) -> Iterator[str]:
    old = signed.criteria
    kinds = dict.fromkeys([*old.marks, *(case.kind for case in signed.cases.values())])
    marks = {f"the mark for {kind}": (old.mark(kind), now.mark(kind)) for kind in kinds}
    marks["the overall mark"] = old.overall or Mark(), now.overall or Mark()
    for name, (was, mark) in marks.items():
        if mark.is_below(was):
            yield f"{name} was lowered from {was} to {mark}"
    if old.overall or old.stages:  # which easy cases could then lift
        for kind in kinds:
            if now.mark(kind).demands_something and not old.mark(kind).demands_something:
                yield f"{kind} is no longer a capability test, so its cases count overall"


def _each_case(old: Criteria, now: Criteria) -> Iterator[str]:
    # The default asks for one pass, which is more than a rate of 0 and no more than any other.
    was, bar = (ulp(0) if one.each_case is None else one.each_case for one in (old, now))
    if bar < was:
        yield f"`each_case` was lowered from {bar_in_words(old)} to {bar_in_words(now)}"


def _harms(old: Criteria, now: Criteria) -> Iterator[str]:
    for name, was in old.harms.items():
        if (harm := now.harms.get(name)) is None:
            yield f"the harm {name} was removed"
            continue
        if harm.misses > was.misses:
            yield f"the misses allowed for the harm {name} went from {was.misses} to {harm.misses}"
        if (harm.column, harm.should_be) != (was.column, was.should_be):
            yield f"what counts as a miss of the harm {name} changed"


def _case(id: str, was: CaseTerms, now: CaseTerms | None, signed: Criteria) -> Iterator[str]:
    if now is None:
        yield f"the case {id} was removed"
        return
    if now.kind != was.kind:
        yield f"the case {id} moved from {was.kind} to {now.kind}"
    if now.known_failure and not was.known_failure:
        yield f"the case {id} was marked as a known failure"
    if now.must_fail != was.must_fail:
        yield f"the case {id} is {'now' if now.must_fail else 'no longer'} a must-fail case"
    for harm in signed.harms:  # more cases for a harm would narrow the bound that a stage rests on
        if (tests := harm in now.harms) != (harm in was.harms):
            yield f"the case {id} {'now' if tests else 'no longer'} tests the harm {harm}"
    for part in was.parts | now.parts:
        if was.parts.get(part) != now.parts.get(part):
            yield f"the {_PARTS.get(part, f'`{part}`')} of the case {id} changed"
