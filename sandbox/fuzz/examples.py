"""Drawing cases from a strategy: the same ones for the same seed, and with nothing left on disk."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis.configuration import set_hypothesis_home_dir, storage_directory
from hypothesis.errors import Unsatisfiable
from hypothesis.internal.conjecture import engine, providers
from hypothesis.internal.constants_ast import Constants
from hypothesis.strategies import SearchStrategy

from sandbox.core.case import Case
from sandbox.errors import InputError, within
from sandbox.files.code import crash_report, load
from sandbox.suite.digests import case_digest
from sandbox.suite.suite import Suite

_DRAWS_AN_EXAMPLE = 3  # Hypothesis also counts a case that it has drawn before


class Enough(BaseException):
    """Ends the drawing. Hypothesis would take any Exception for a failure to shrink."""


class _Wanted(Exception):
    pass


def load_strategy(suite: Suite) -> SearchStrategy[Case]:
    """What suite.yaml names: a strategy, or a function that returns one."""
    with suite.file.blamed():
        if (name := suite.settings.strategy) is None:
            raise InputError(
                "names no `strategy`, so there are no cases to generate. Add"
                " `strategy: module:name`, a Hypothesis strategy of cases."
            )
        with within("strategy"):
            found = load(name, suite.folder)
            try:
                strategy = found() if callable(found) else found
            except Exception as error:
                raise InputError(f"{name} raised {crash_report(error)}") from error
            if not isinstance(strategy, SearchStrategy):
                raise InputError(f"{name} is not a Hypothesis strategy: {strategy!r:.80}")
            return strategy


def draw_cases(
    strategy: SearchStrategy[Case], seed: int, examples: int, wanted: Callable[[Case], bool]
) -> None:
    """Show `wanted` one case after another until it raises Enough. Once it wants one, show it
    smaller ones. Until then, the same seed and count show the same cases."""

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=examples * _DRAWS_AN_EXAMPLE,
        database=None,
        deadline=None,
        phases=[Phase.generate, Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(strategy)
    def show(drawn: Any) -> None:
        try:
            case = _named(drawn)
            is_wanted = not case.not_runnable and wanted(case)
        except Exception as error:
            raise Enough(error) from None
        if is_wanted:
            raise _Wanted

    try:
        with _isolated(), suppress(_Wanted):
            show()
    except Enough as enough:
        for error in enough.args:
            raise error from None
    except Unsatisfiable:
        raise InputError("the strategy gives no case that passes its own filters") from None
    except Exception as error:
        # A wanted case that was not wanted again comes as a group. The caller has kept that case.
        causes = error.exceptions if isinstance(error, ExceptionGroup) else [error]
        for cause in causes:
            if not isinstance(cause, _Wanted):
                raise InputError(f"the strategy raised {crash_report(cause)}") from error


def _named(drawn: Any) -> Case:
    """The case as it would be saved. Its id, which seeds the agent, follows from its content."""
    if not isinstance(drawn, Case):
        raise InputError(f"the strategy should give a Case, not {drawn!r:.80}")
    if drawn.must_fail:
        raise InputError("the strategy gave a `must_fail` case, which a right agent would fail")
    case = drawn.model_copy(update={"id": "fuzz", "kind": "regression", "known_failure": None})
    return case.model_copy(update={"id": f"fuzz-{case_digest(case)[:12]}"})


@contextmanager
def _isolated() -> Iterator[None]:
    """Hypothesis has three habits that no setting turns off. It writes caches to ./.hypothesis.
    It mixes in literals from whatever source is imported, so any edit changes what a seed draws.
    And it follows each case with near copies, which would take two thirds of the trials.

    These names are private, and any release may move them. So pyproject.toml admits only the
    releases that the tests have been run on."""
    home = storage_directory(intent_to_write=False).path
    with (
        TemporaryDirectory(prefix="sandbox-hypothesis-") as folder,
        patch.multiple(providers, _get_local_constants=Constants, CONSTANTS_CACHE={}),
        patch.object(engine, "duplicate_span", lambda *_: None),
    ):
        set_hypothesis_home_dir(folder)
        try:
            yield
        finally:
            set_hypothesis_home_dir(home)
