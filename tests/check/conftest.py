import json
import shutil
from pathlib import Path

import pytest
from project import Project


class Desk(Project):
    """A suite on the help desk. Each case comes with the calls that the reference makes on it."""

    def suite(self, cases, settings=""):
        shutil.copy(Path(__file__).with_name("desk.py"), self.folder)
        self.write("suite.yaml", f"world: desk:world\nreference: desk:agent\n{settings}")
        plans = {}
        for number, (id, written) in enumerate(cases.items()):
            case = {"id": id, "task": f"Plan {number}.", **written}
            plans[case["task"]] = case.pop("calls", []), case.pop("says", "Done.")
            self.write(f"{id}.yaml", json.dumps(case, indent=1))
        self.write("plans.json", json.dumps(plans))
        return self


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    return lambda *suite: Desk(tmp_path_factory.mktemp("desk")).suite(*suite)
