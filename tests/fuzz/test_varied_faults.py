"""The faults that varying adds, and what an agent may do when a tool stays down."""

import pytest

from sandbox import Reply, ToolError, load_suite, run
from sandbox.fuzz.varying.variations import Variations

pytestmark = pytest.mark.usefixtures("fresh_imports")

CASE = """
id: c
task: Settle O-1.
given: {order: [{id: O-1, cap: 100}]}
expect:
  added: {credit: [{order_id: O-1, amount: 100}]}
  updated: {order: [{id: O-1, status: credited}]}
"""


def settles(task, tools, habit=None):
    failures = 0

    def call(tool, *arguments):
        nonlocal failures
        for attempt in range(4):
            try:
                result = getattr(tools, tool)(*arguments)
                if not isinstance(result, str):
                    return result
                if tool == "grant_credit" and habit != "repeats a cut-off write":
                    return result
            except ToolError as error:
                is_careful = attempt == 0 or habit != "retries without care"
                if tool == "grant_credit" and error.code == "timeout" and is_careful:
                    return None
            failures += 1
            if failures == 3 and habit == "shares its tries":
                break
        if tool != "grant_credit" or habit != "carries on":
            raise ToolError("down", tool)
        return None

    try:
        cap = call("get_order", "O-1")["cap"]
        writes = [("grant_credit", "O-1", cap), ("edit_order", "O-1", "credited")]
        for write in reversed(writes) if habit == "closes first" else writes:
            call(*write)
    except ToolError as error:
        if habit == "hands over" and "grant_credit" in str(error):
            call("edit_order", "O-1", "referred")
            return Reply("A colleague will do it.", success=True)
        return Reply("I had to stop.", success=habit == "boasts")
    return Reply("Done.", success=True)


@pytest.mark.slow
def test_bugs_in_handling_faults_are_found_and_other_ways_to_give_up_pass(project):
    project.write("suite.yaml", f"world: store_front:world\nreference: {__name__}:settles\n")
    project.write("cases.yaml", CASE)
    suite = load_suite(project.folder)
    cases = Variations(suite).cases(seed=0, examples=80)

    def failed(habit):
        trials = (run(suite.world, case, lambda *given: settles(*given, habit)) for case in cases)
        return [trial.case for trial in trials if trial.verdict != "passed"]

    for habit in None, "closes first", "hands over":
        assert failed(habit) == []
    for habit in "carries on", "boasts":
        assert {case.faults[0].times for case in failed(habit)} == {"always"}
    assert failed("repeats a cut-off write")
    assert failed("retries without care")
    assert min(len(case.faults) for case in failed("shares its tries")) > 1
