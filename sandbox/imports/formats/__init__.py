"""The formats of recorded conversations. Each has a module with `recognises` and `read`."""

from dataclasses import replace
from pathlib import Path

from sandbox.core.values import storable
from sandbox.errors import InputError
from sandbox.files.json_lines import read_values
from sandbox.imports.formats import chat, inspect_ai, langfuse, langsmith, otel, tau, tau2
from sandbox.imports.formats.export import Export, Trace
from sandbox.imports.ids import impersonal

_CHAT = "chat messages (OpenAI, Anthropic, Gemini, LangChain or Vercel)"
# Chat messages come last, because the other formats have keys such as `input` too.
_FORMATS = {
    "Langfuse": (langfuse.recognises, langfuse.read),
    "LangSmith runs": (langsmith.recognises, langsmith.read),
    "OpenTelemetry GenAI or OpenInference spans": (otel.recognises, otel.read),
    "Inspect logs": (inspect_ai.recognises, inspect_ai.read),
    "tau-bench results": (tau.recognises, tau.read),
    "tau2-bench results": (tau2.recognises, tau2.read),
    _CHAT: (chat.recognises, chat.read),
}


def read_traces(path: Path) -> tuple[list[Trace], int]:
    """The traces, unmasked, and the number of spans that are in none of them."""
    values = inspect_ai.unpacked(path) if path.suffix.lower() == ".eval" else read_values(path)
    for index, (line, value) in enumerate(values):
        values[index] = line, storable(value)
    name = _format_of(path, *values[0])
    for line, value in values[1:]:
        if (other := _format_of(path, line, value)) != name:
            problem = f"holds {other}, but the file begins with {name}. Import them separately."
            raise InputError(problem, source=f"{path}:{line}")
    export = Export(path, name, values)
    if not (traces := _FORMATS[name][1](export)):
        raise InputError(f"is read as {name}, but records no conversation", source=str(path))
    for trace in traces:
        trace.conversation.number_batches()
    return [replace(one, case=impersonal(one.case)) for one in traces], export.spans_left_out


def _format_of(path: Path, line: int, value: object) -> str:
    fields = {"messages": value} if isinstance(value, list) else value
    if isinstance(fields, dict):
        if "messages" in fields and not tau2.recognises(fields):
            return _CHAT  # its other keys are the user's own, whatever they are called
        for name, (recognises, _) in _FORMATS.items():
            if recognises(fields):
                return name
    found = f"Its keys are {list(value)!r:.200}" if isinstance(value, dict) else "It is no object"
    problem = f"is not a trace in a known format. {found}. The formats are: {'; '.join(_FORMATS)}."
    raise InputError(problem, source=f"{path}:{line}")
