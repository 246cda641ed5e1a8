import pytest

CREDITS = """\
import os, random, sys, time
from hypothesis import strategies as st
from sandbox import Case, Outage
from sandbox.strategies import near


def credit(cap, asked, **more):
    paid = {"added": {"credit": [{"order_id": "O-1", "amount": asked}]}}
    return Case(
        id="credit",
        task=f"Credit {asked} on O-1.",
        given={"order": [{"id": "O-1", "cap": cap}]},
        expect=(paid if asked <= cap else {"unchanged": True}) | more,
    )


@st.composite
def cases(draw):
    cap = draw(st.integers(1, 10_000))
    return credit(cap, draw(near(cap, min_value=1, max_value=20_000)))


def asked(task):
    return int(task.split()[1])


def right(task, tools, slack=0):
    if asked(task) <= tools.get_order("O-1")["cap"] + slack:
        tools.grant_credit("O-1", asked(task))


def one_over(task, tools):
    right(task, tools, slack=1)
"""


@pytest.fixture
def shop(project):
    """The shop with a strategy. `shop.fuzz(code)` searches for failures of the code's `agent`."""
    project.write("credits_of_shop.py", CREDITS)
    settings = "world: store_front:world\nreference: credits_of_shop:right\ntrials: 4\n"
    project.write("suite.yaml", settings + "strategy: credits_of_shop:cases\n")

    def fuzz(code, *words, status):
        project.write("bot.py", code)
        bot = project.folder / "bot.py"
        bot.write_text("from credits_of_shop import *\n" + bot.read_text())
        return project.json("fuzz", "--agent", "bot:agent", *words, status=status)

    project.fuzz = fuzz
    return project
