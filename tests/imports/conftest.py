import json
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from project import CASE, Project

from sandbox.cli import main


class Here(Project):
    """The command in this process, which is a hundred times quicker to start."""

    def sandbox(self, *words, status=None):
        done = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert status in (None, done.exit_code), done.output
        return done

    def refusal(self, *words):
        said = self.sandbox(*words, status=2).stderr
        assert not list(self.folder.glob(".sandbox/runs/*/run.json"))
        return said

    def lines(self, name, *values):
        return self.write(name, "".join(json.dumps(value) + "\n" for value in values).encode())

    def stored(self):
        return "".join(path.read_text() for path in self.folder.glob(".sandbox/runs/*/*"))


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return Here(tmp_path)


@pytest.fixture
def shop(here):
    """A suite whose fixtures hold the orders O-7 and O-8."""
    name = f"shop_{here.folder.name}"
    shutil.copy(Path(__file__).parents[1] / "shop.py", here.folder / f"{name}.py")
    here.write("suite.yaml", f"world: {name}:world\nfixtures: [order.csv]\ntrials: 1\n")
    here.write("order.csv", "id,cap,status\nO-7,9,open\nO-8,9,pat@mail.test\n")
    here.write("small.yaml", CASE)
    return here


@pytest.fixture
def shared():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return folder
