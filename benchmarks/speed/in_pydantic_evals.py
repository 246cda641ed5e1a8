"""Usage: in_pydantic_evals.py TRIALS. It records no calls and stores nothing."""

import sys

import billing
import peer_world
from pydantic_evals import Case, Dataset
from pydantic_evals.evaluators import EqualsExpected


async def task(ticket_id):  # async, which spares it a thread for each trial
    steps, result = billing.script(ticket_id), None
    while call := billing.advance(steps, result):
        result = peer_world.call(*call)
    return peer_world.grade_and_reset(ticket_id)


trials = int(sys.argv[1])
cases = [Case(name=f"T{n}", inputs=f"T{n}", expected_output=True) for n in range(billing.CASES)]
dataset = Dataset(name="billing", cases=cases, evaluators=[EqualsExpected()])
report = dataset.evaluate_sync(task, repeat=trials // len(cases), max_concurrency=1, progress=False)
assert sum(case.assertions["EqualsExpected"].value for case in report.cases) == trials
