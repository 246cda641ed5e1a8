"""From what `--agent` says to a function of (task, tools)."""

from pathlib import Path

from sandbox.engine.agent import Agent
from sandbox.engine.run import require_agent
from sandbox.errors import InputError, unknown, within
from sandbox.files.code import load
from sandbox.suite.suite import Suite

REFERENCE = "reference"


def load_agent(spec: str, suite: Suite) -> Agent:
    """Raises InputError if the agent could not run, before any trial is paid for."""
    settings = suite.settings
    if spec in settings.agents:
        return _named(settings.agents[spec], suite, "agents", spec)
    if spec == REFERENCE:
        if settings.reference is None:
            raise InputError("the suite names no `reference` agent. Say which to run with --agent.")
        return _named(settings.agents.get(settings.reference, settings.reference), suite, REFERENCE)
    if ":" not in spec:
        names = [*settings.agents, *[REFERENCE] * bool(settings.reference)]
        hint = "Your own is written module:function or file.py:function."
        raise InputError(f"{unknown('agent', spec, names)} {hint}")
    return _build(spec, Path())


def _named(spec: str, suite: Suite, *location: str) -> Agent:
    with suite.file.blamed(), within(*location):
        return _build(spec, suite.folder)


def _build(spec: str, folder: Path) -> Agent:
    if spec.startswith("cmd:"):
        from sandbox.agents.command import command_agent

        return command_agent(spec.removeprefix("cmd:"), folder)
    if spec.lower().startswith(("http://", "https://")):
        from sandbox.agents.remote import remote_agent

        return remote_agent(spec)
    return require_agent(load(spec, folder))
