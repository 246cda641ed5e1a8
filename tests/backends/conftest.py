"""A test that takes `database` is part of the conformance suite, and runs on every back end."""

import os
from importlib.util import find_spec

import pytest

from sandbox import InputError


@pytest.fixture(scope="session")
def programs():
    """The folder of PostgreSQL's programs. Without them a test skips, but in CI it fails."""
    from sandbox.backends.postgres.throwaway import find_programs

    missing = pytest.fail if os.getenv("SANDBOX_REQUIRE_POSTGRES") else pytest.skip
    if not find_spec("psycopg"):
        missing("PostgreSQL is not tested: psycopg is not installed")
    try:
        return find_programs()
    except InputError:
        missing("PostgreSQL is not tested: its server programs are not installed")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    if request.param == "postgresql":
        request.getfixturevalue("programs")
    return request.param


def pytest_terminal_summary(terminalreporter):
    """pytest shows the reason for a skip only when it is asked to."""
    reasons = {str(report.longrepr[2]) for report in terminalreporter.stats.get("skipped", ())}
    for reason in reasons:
        if "PostgreSQL is not tested" in reason:
            terminalreporter.write_line(reason.removeprefix("Skipped: "), yellow=True)
