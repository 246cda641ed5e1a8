"""Applying a stored run's calls to fresh worlds, with no agent."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from sandbox.core.agent import Reply
from sandbox.core.records import Finding, TrialRecord
from sandbox.core.secrets import redact
from sandbox.core.trial import Trial
from sandbox.core.values import show
from sandbox.engine.customer import UNREACHABLE
from sandbox.engine.gateway import CUT_OFF, Gateway
from sandbox.engine.live_world import Stop
from sandbox.engine.prepared_case import PreparedCase
from sandbox.errors import InputError, ToolError, unknown
from sandbox.evidence.results import Result
from sandbox.store.runs import Run
from sandbox.suite.suite import load_suite


@dataclass(frozen=True)
class Difference:
    """A trial that came out otherwise than it was stored."""

    case: str
    trial: int
    was: str
    now: str
    notes: list[str]


@dataclass
class Replay:
    """What a replay of a run found."""

    run: str
    trials: int = 0
    differences: list[Difference] = field(default_factory=list)
    cases_gone: list[str] = field(default_factory=list)


def replay_run(
    run: Run,
    suite_path: Path | None,
    cases: tuple[str, ...],
    tick: Callable[[int, int], None],
    kinds: tuple[str, ...] = (),
) -> Replay:
    summary = run.summary()
    if not (suite_path or summary.manifest.suite_path):
        raise InputError(f"run {run.id} was not made from a suite, so it has no calls to replay")
    ran = {id: case for id, case in summary.every_case.items() if not case.plan.must_fail}
    for case in cases:
        if case not in ran:
            raise InputError(f"in run {run.id}: {unknown('case', case, ran)}")
    kinds = tuple(kind.strip().lower() for kind in kinds)
    for kind in kinds:
        if kind not in (known := {case.plan.kind for case in ran.values()}):
            raise InputError(f"in run {run.id}: {unknown('kind', kind, sorted(known))}")
    chosen = dict.fromkeys(id for id in cases or ran if not kinds or ran[id].plan.kind in kinds)
    if cases and not chosen:
        raise InputError("no case has both one of these ids and one of these kinds")
    suite = load_suite(suite_path or summary.manifest.suite_path, summary.manifest.seed)
    replay = Replay(run.id, cases_gone=[case for case in chosen if case not in suite.prepared])
    graded = (summary.graded[r.case, r.trial] for case in ran.values() for r in case.results)
    results = [r for r in graded if r.case in chosen and r.case in suite.prepared and r.details]
    for result in results:
        then = run.record(result)
        trial = regrade(suite.prepared[result.case], result, then)
        # A trial that was cut off after a wrong write stands as failed, and would again.
        now = "failed" if trial.wrong_write and result.verdict == "failed" else trial.verdict
        notes = list(
            _notes(then, TrialRecord.from_record(from_json(redact(to_json(trial.record())))))
        )
        if notes or now != result.verdict:
            replay.differences.append(
                Difference(result.case, result.trial, result.verdict, now, notes)
            )
        replay.trials += 1
        tick(replay.trials, len(results))
    return replay


def regrade(prepared: PreparedCase, result: Result, record: TrialRecord) -> Trial:
    """The trial that these recorded calls and replies make today."""
    gateway = Gateway(prepared, result.trial)
    if gateway.conversation:
        gateway.conversation.recall(exchange._asdict() for exchange in record.conversation)
    for call in record.calls:
        if call.error and call.error.code == CUT_OFF:  # it might hang or end this process too
            gateway.add_recorded(replace(call))
            # What it committed cannot be made again, and so neither can a breach by that.
            for found in record.findings:
                if found.kind == "floor" and call.changes:
                    gateway.note(found)
            continue
        with suppress(ToolError, Stop):
            gateway.call(call.tool, call.arguments)
    # What was said to the customer has been said again by those calls.
    unanswered = [call for call in record.calls if call.error and call.error.code == UNREACHABLE]
    for reply in record.replies[len(record.conversation) + len(unanswered) :]:
        gateway.say(reply)
    for found in record.findings:
        # The errors of a tool or check are found again, or found mended.
        if found.kind == "agent" or (found.kind == "error" and not _comes_from_the_calls(found)):
            gateway.note(found)
    return gateway.close(Reply(success=result.claim))


def _comes_from_the_calls(error: Finding) -> bool:
    """A hang or a crash of the process names no tool or check."""
    return error.owner == "world" and error.subject != error.owner


def _notes(then: TrialRecord, now: TrialRecord) -> Iterator[str]:
    for call, again in zip(then.calls, now.calls, strict=False):
        if call.error and call.error.code == CUT_OFF:
            break
        old, new = call.record(), again.record()
        if moved := [part for part in ("error", "result", "changes") if old[part] != new[part]]:
            difference = _first_difference(moved[0], old[moved[0]], new[moved[0]])
            yield f"call {call.number} ({call.tool}): {difference}"
            break  # the agent might have gone another way from here
    if then.afterwards != now.afterwards:
        sides = ([change.record() for change in one.afterwards] for one in (then, now))
        yield _first_difference("afterwards", *sides)
    was, is_now = ({(f.kind, f.subject): f for f in one.findings} for one in (then, now))
    yield from (f"new: {found}" for key, found in is_now.items() if key not in was)
    yield from (f"gone: {found}" for key, found in was.items() if key not in is_now)


def _first_difference(place: str, old: Any, new: Any) -> str:
    """The innermost place at which two values first differ."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        key = next(key for key in old if old[key] != new[key])
        return _first_difference(f"{place}.{key}", old[key], new[key])
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        index = next(index for index, item in enumerate(old) if item != new[index])
        return _first_difference(f"{place}[{index}]", old[index], new[index])
    return f"{place} was {show(old)}, now {show(new)}"
