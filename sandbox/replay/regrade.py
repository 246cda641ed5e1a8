"""Applying a stored run's calls to fresh worlds, with no agent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from sandbox.core.agent import Reply
from sandbox.core.records import Finding
from sandbox.core.secrets import redact
from sandbox.core.trial import Trial
from sandbox.core.values import show
from sandbox.engine.customer import UNREACHABLE
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.errors import InputError, unknown
from sandbox.evidence.results import Result
from sandbox.runner.recorder import retake
from sandbox.store.runs import Run
from sandbox.suite.suite import load_suite

_WORLD_OWNERS = ("tool ", "check ", "world ")  # errors that a replay finds again, or finds mended


@dataclass(frozen=True)
class Difference:
    case: str
    trial: int
    was: str
    now: str
    notes: list[str]


@dataclass
class Replay:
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
        details = run.details(result)
        trial = regrade(suite.prepared[result.case], result, details)
        # A trial that was cut off after a wrong write stands as failed, and would again.
        now = "failed" if trial.wrong_write and result.verdict == "failed" else trial.verdict
        notes = list(_notes(details, from_json(redact(to_json(trial.record())))))
        if notes or now != result.verdict:
            replay.differences.append(
                Difference(result.case, result.trial, result.verdict, now, notes)
            )
        replay.trials += 1
        tick(replay.trials, len(results))
    return replay


def regrade(prepared: PreparedCase, result: Result, details: dict[str, Any]) -> Trial:
    """The trial that these recorded calls and replies make today."""
    gateway = Gateway(prepared, result.trial)
    exchanges = details.get("conversation", [])
    steps = [("exchange", exchange) for exchange in exchanges]
    retake(gateway, steps + [("call", (c["tool"], c["arguments"])) for c in details["calls"]])
    # What was said to the customer has been said again by those calls.
    unanswered = (
        call["error"] and call["error"]["code"] == UNREACHABLE for call in details["calls"]
    )
    said = len(exchanges) + sum(map(bool, unanswered))
    retake(gateway, (("say", reply) for reply in details["replies"][said:]))
    for found in (Finding.from_record(finding) for finding in details["findings"]):
        outside = found.kind == "error" and not found.subject.startswith(_WORLD_OWNERS)
        if outside or found.kind == "agent":
            gateway.note(found)
    return gateway.close(Reply(success=result.claim))


def _notes(then: dict[str, Any], now: dict[str, Any]) -> Iterator[str]:
    for old, new in zip(then["calls"], now["calls"], strict=False):
        if moved := [part for part in ("error", "result", "changes") if old[part] != new[part]]:
            place, was, is_now = _parting(moved[0], old[moved[0]], new[moved[0]])
            call = f"call {old['number']} ({old['tool']})"
            yield f"{call}: {place} was {show(was)}, now {show(is_now)}"
            break  # the agent might have gone another way from here
    if then["afterwards"] != now["afterwards"]:
        place, was, is_now = _parting("afterwards", then["afterwards"], now["afterwards"])
        yield f"{place} was {show(was)}, now {show(is_now)}"
    old_findings, new_findings = (
        {(f["kind"], f["subject"]): f for f in one["findings"]} for one in (then, now)
    )
    yield from (
        f"new: {Finding.from_record(f)}"
        for key, f in new_findings.items()
        if key not in old_findings
    )
    yield from (
        f"gone: {Finding.from_record(f)}"
        for key, f in old_findings.items()
        if key not in new_findings
    )


def _parting(place: str, old: Any, new: Any) -> tuple[str, Any, Any]:
    """The innermost place at which two values first differ."""
    if isinstance(old, dict) and isinstance(new, dict) and old.keys() == new.keys():
        key = next(key for key in old if old[key] != new[key])
        return _parting(f"{place}.{key}", old[key], new[key])
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        index = next(index for index, item in enumerate(old) if item != new[index])
        return _parting(f"{place}[{index}]", old[index], new[index])
    return place, old, new
