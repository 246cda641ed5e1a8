"""Models that meet recorded traces: as their judge, and as a shadow candidate."""

import json
import re

import pytest


def trace(court, reply):
    talk = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": reply}]
    return court.project.write("t.jsonl", json.dumps({"passed": True, "messages": talk}))


@pytest.mark.parametrize(("reply", "status", "world"), [("Go away.", 1, True), ("Yes.", 0, False)])
def test_traces_do_not_pass_before_the_suites_gating_judge_has_spoken(court, reply, status, world):
    court.calibrated()
    if not world:
        suite = court.project.folder / "suite.yaml"
        suite.write_text(re.sub(r"(world|trials): .*\n", "", suite.read_text()))
    court("import", "traces", trace(court, reply), "--suite", ".", status=3)
    court("judge", status=status)


def test_a_named_model_is_announced_and_priced_as_a_shadow_candidate(court):
    agents = f"agents: {{new: {{model: '{court.provider.spec('new')}'}}}}"
    court.project.write("suite.yaml", f"world: store_front:world\n{agents}\n")
    court.provider.script = ["Done."]
    words = "import", "traces", trace(court, "Yes."), "--shadow", "new", "--workers", 0
    assert "no known price" in court(*words, "--max-cost", 1, status=2).stderr
    assert not court.provider.requests
    said = court(*words, "--trials", 2, status=3).stderr
    assert said.count("Running 2 trials on openai:new, with no --max-cost.") == 1
