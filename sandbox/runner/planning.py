"""The manifest of a run that has yet to start."""

import os
import platform
import sqlite3
from importlib.metadata import version

from sandbox.core.secrets import concealed, keep_public
from sandbox.engine.request import request_of
from sandbox.errors import InputError
from sandbox.evidence.manifest import PLAIN_AGENT, REFERENCE, Manifest, PlannedCase
from sandbox.lock.grading_digests import Grading
from sandbox.lock.signing import lock_state
from sandbox.runner.agent_digest import agent_digests
from sandbox.runner.jobs import Request
from sandbox.store.runs import new_run_id
from sandbox.suite.digests import digest, fixture_file_digests
from sandbox.suite.rubric_plans import planned_rubrics
from sandbox.suite.suite import Suite

MAX_TRIALS = 10_000_000


def manifest_for(request: Request, suite: Suite, must_fail: bool = True) -> Manifest:
    """Must-fail cases get one trial each, whatever the filter, unless `must_fail` is false."""
    settings = suite.settings
    trials = request.trials or settings.trials
    chosen = [case for case in suite.select(request.cases, request.kinds) if not case.must_fail]
    if not chosen:
        raise InputError("only must-fail cases are selected. They run beside any other case.")
    if not (selected := {case.id for case in chosen if not case.not_runnable}):
        raise InputError(f"no selected draft is runnable. {chosen[0].id}: {chosen[0].not_runnable}")
    planned = dict.fromkeys(selected, trials)
    if must_fail:
        planned |= {case.id: 1 for case in suite.cases if case.must_fail}
    grading, fixtures = Grading(suite), fixture_file_digests(suite)
    if trials * len(selected) > MAX_TRIALS:
        raise InputError(f"{trials * len(selected):,} trials is over the limit of {MAX_TRIALS:,}")
    agent = request.agent or REFERENCE
    if agent in settings.agents or (":" in agent and PLAIN_AGENT.fullmatch(agent)):
        keep_public([agent])  # a resume loads it by this name
    identity, agent_files = agent_digests(agent, suite)
    packages = "northwind-sandbox", "sqlmodel", "sqlalchemy", "pydantic", "faker"
    return Manifest(
        **new_run_id(),
        suite=suite.name,
        suite_path=str(suite.file.path.resolve()),
        suite_relative_path=os.path.relpath(suite.file.path.resolve()),
        suite_trials=settings.trials,
        suite_timeout=settings.timeout,
        agent=concealed(agent),
        agent_version=request.agent_version,
        agent_digest=identity,
        agent_is_default=request.agent is None,
        seed=suite.seed,
        trials=trials,
        # Someone at a breakpoint should not be timed out unless they ask to be.
        timeout=request.timeout or (None if request.workers == 0 else settings.timeout),
        cases=tuple(
            PlannedCase(
                id=case.id,
                kind=case.kind,
                trials=planned.get(case.id, 0),
                about=case.about,
                request=request_of(suite.prepared[case.id]) if case.id in planned else "",
                tags=case.tags,
                known_failure=case.known_failure,
                must_fail=case.must_fail,
                draft=case.draft,
                not_runnable=case.not_runnable,
                needs_review=case.needs_review,
                digest=digest(grading.cases[case.id]),
            )
            for case in suite.cases
        ),
        tools=tuple(suite.world.toolbox),
        tables=tuple(suite.world.schema.tables),
        descriptions=suite.world.described,
        criteria=suite.criteria,
        lock=lock_state(suite, grading),
        grading=grading.world | grading.code | {"the fixtures": digest(sorted(fixtures.values()))},
        digests=agent_files | grading.floors(),
        versions={"python": platform.python_version(), "sqlite": sqlite3.sqlite_version}
        | {package: version(package) for package in packages},
    ).judged_by(planned_rubrics(settings.rubrics, suite.folder, suite.cases))
