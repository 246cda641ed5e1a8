"""Grade AI agents on the state that they leave behind, never on what they say."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sandbox.engine import path
    from sandbox.engine.agent import Reply, Tools
    from sandbox.engine.case import Case
    from sandbox.engine.context import Context
    from sandbox.engine.outcome import Outcome
    from sandbox.engine.records import Call
    from sandbox.engine.run import run
    from sandbox.engine.table import table_base
    from sandbox.engine.trial import Finding, Trial
    from sandbox.engine.world import World
    from sandbox.errors import InputError, Outage, ToolError
    from sandbox.suite.suite import load_suite

__all__ = [
    "Call",
    "Case",
    "Context",
    "Finding",
    "InputError",
    "Outage",
    "Outcome",
    "Reply",
    "ToolError",
    "Tools",
    "Trial",
    "World",
    "load_suite",
    "path",
    "run",
    "table_base",
]

# Names load on first use, so that `sandbox --help` does not wait for the ORM.
_HOMES = {
    "Call": "engine.records",
    "Case": "engine.case",
    "Context": "engine.context",
    "Finding": "engine.trial",
    "InputError": "errors",
    "Outage": "errors",
    "Outcome": "engine.outcome",
    "Reply": "engine.agent",
    "ToolError": "errors",
    "Tools": "engine.agent",
    "Trial": "engine.trial",
    "World": "engine.world",
    "load_suite": "suite.suite",
    "run": "engine.run",
    "table_base": "engine.table",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "path":
            return import_module("sandbox.engine.path")
        if name not in _HOMES:
            raise AttributeError(f"module 'sandbox' has no attribute {name!r}")
        return getattr(import_module(f"sandbox.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
