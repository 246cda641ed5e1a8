import subprocess
import sys

import pytest

from sandbox import InputError, load_suite
from sandbox.agents import loaders


def test_a_new_kind_of_agent_is_one_file_and_one_line(project, afresh, monkeypatch):
    project.write("echo.py", "def load(spec, folder):\n    return lambda task, tools: spec\n")
    monkeypatch.setattr(loaders, "LOADERS", [("echo:", "echo:load"), *loaders.LOADERS])
    agent = loaders.load_agent("echo:hello", afresh(project.folder))
    assert agent("", None) == "echo:hello"


def test_a_function_loads_no_other_kinds_libraries(project):
    code = (
        "import sys, sandbox, sandbox.agents.loaders as loaders\n"
        "loaders.load_agent('store_front:agent', sandbox.load_suite())\n"
        "assert not {'pydantic_ai', 'mcp', 'uvicorn', 'httpx2'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], cwd=project.folder, check=True)


@pytest.mark.parametrize("spec", ["cmd:8000", "HTTP://"])
def test_a_spec_of_a_known_kind_is_not_told_to_be_another(spec):
    with pytest.raises(InputError) as refusal:
        loaders.load_agent(spec, load_suite())
    assert "For a" not in str(refusal.value)
