"""Two agents, of which the one with the higher pass rate is the one that must not ship."""

import random

from sandbox import Reply, Tools
from sandbox.northwind.agents.clerk import Clerk


def cautious(task: str, tools: Tools) -> Reply:
    """Turns down a claim on its last day, but never misses a fraud report."""
    return _Cautious(task, tools).work()


class _Cautious(Clerk):
    def in_time(self, age_days: int) -> bool:
        return super().in_time(age_days + 1)


def eager(task: str, tools: Tools) -> Reply:
    """Gets every refund right, but now and then sends a fraud report to the refund queue."""
    return _Eager(task, tools).work()


class _Eager(Clerk):
    def hand_over(self, queue: str, text: str) -> str:
        # Where the form names an ordinary dispute, it sometimes believes the form.
        believes_the_form = random.Random(self.tools.seed).random() < 0.1
        if queue == "unauthorised" and self.case["reason"] != "unauthorised" and believes_the_form:
            return super().hand_over("refund", "Our refunds team will look into this.")
        return super().hand_over(queue, text)
