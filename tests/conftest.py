import compileall
import shutil
from pathlib import Path

import pytest
from project import CASE, Project


def pytest_sessionstart():
    """Where Python writes no bytecode, each of hundreds of commands would compile anew."""
    compileall.compile_dir(Path(__file__).parents[1] / "sandbox", quiet=2)


@pytest.fixture
def project(tmp_path):
    """A folder with the shop world, its suite and one case."""
    shutil.copy(Path(__file__).with_name("shop.py"), tmp_path / "store_front.py")
    made = Project(tmp_path)
    made.write("suite.yaml", "world: store_front:world\nreference: store_front:agent\ntrials: 4\n")
    made.write("small.yaml", CASE)
    return made
