"""Grade AI agents on the state that they leave behind, never on what they say."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sandbox.backends.model_tables import table_base
    from sandbox.core import call_rules as path
    from sandbox.core.agent import Reply, Tools
    from sandbox.core.case import Case
    from sandbox.core.context import Context
    from sandbox.core.outcome import Outcome
    from sandbox.core.records import Call, Finding
    from sandbox.core.trial import Trial
    from sandbox.engine.current_trial import current_tools
    from sandbox.engine.run import arun, run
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
    "arun",
    "current_tools",
    "load_suite",
    "path",
    "run",
    "table_base",
]

# Names load on first use, so that `sandbox --help` does not wait for the ORM.
_HOMES = {
    "Call": "core.records",
    "Case": "core.case",
    "Context": "core.context",
    "Finding": "core.records",
    "InputError": "errors",
    "Outage": "errors",
    "Outcome": "core.outcome",
    "Reply": "core.agent",
    "ToolError": "errors",
    "Tools": "core.agent",
    "Trial": "core.trial",
    "World": "engine.world",
    "arun": "engine.run",
    "current_tools": "engine.current_trial",
    "load_suite": "suite.suite",
    "run": "engine.run",
    "table_base": "backends.model_tables",
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name == "path":
            return import_module("sandbox.core.call_rules")
        if name not in _HOMES:
            raise AttributeError(f"module 'sandbox' has no attribute {name!r}")
        return getattr(import_module(f"sandbox.{_HOMES[name]}"), name)

    def __dir__():
        return __all__
