"""Northwind under any order of calls and faults, checked against its raw tables."""

from collections import Counter
from contextlib import suppress
from typing import get_args

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from sandbox import Reply, ToolError
from sandbox.core.records import net
from sandbox.engine.faults import EFFECTS
from sandbox.engine.gateway import Gateway
from sandbox.engine.prepared_case import PreparedCase
from sandbox.northwind import world
from sandbox.northwind.strategies import disputes
from sandbox.northwind.tables import NoticeType, Queue

CASES = st.sampled_from(["CS-1001", "CS-1001", "CS-1001", "CS-01001", "CS-03005", "CS-404"])
KEYS = st.sampled_from("abcd")
OWN_EFFECTS = {
    "issue_refund": ["slow", "slow", "fail_settlement"],
    "send_notice": ["bounce"],
    "cancel_refund": [],
    "resolve_case": [],
}


def schedule(tool):
    """An effect, or none, for each of the tool's first calls."""
    effects = st.lists(st.sampled_from([None, *OWN_EFFECTS[tool] * 2, *EFFECTS]), max_size=8)
    return effects.map(
        lambda drawn: [
            {"tool": tool, "call": call, "effect": effect}
            for call, effect in enumerate(drawn, 1)
            if effect
        ]
    )


class Northwind(RuleBasedStateMachine):
    gateway = None

    @initialize(
        case=disputes(faults=False, planted=False), faults=st.tuples(*map(schedule, OWN_EFFECTS))
    )
    def start(self, case, faults):
        case = case.replace(faults=[fault for some in faults for fault in some], max_calls=1000)
        self.gateway = Gateway(PreparedCase(world, case))
        self.first = self.last = self.dump()
        self.total = self.last["invoice"]["INV-1001",]["total"]

    def dump(self):
        """Every row, straight from SQLite and not from what the engine has noted."""
        tables = world.schema.tables
        with self.gateway._live.database.engine.connect() as connection:
            found = {
                n: connection.execute(t.core.select()).mappings().all() for n, t in tables.items()
            }
        return {n: {tables[n].key_of(row): dict(row) for row in rows} for n, rows in found.items()}

    def assert_recorded(self, changes, before):
        actual = {
            (name, key): (before[name].get(key), rows.get(key))
            for name, rows in self.last.items()
            for key in rows.keys() | before[name].keys()
            if before[name].get(key) != rows.get(key)
        }
        assert {(c.table, tuple(c.key.values())): (c.before, c.after) for c in changes} == actual

    def call(self, tool, **arguments):
        before = self.last
        with suppress(ToolError):
            self.gateway.call(tool, arguments)
        self.last = self.dump()
        self.assert_recorded(self.gateway._calls[-1].changes, before)

    def some_refund(self, pick):
        ids = [row["id"] for row in self.last["refund"].values() if row["invoice_id"] == "INV-1001"]
        return ids[pick % len(ids)] if ids else "RF-404"

    @rule(case=CASES, key=KEYS, share=st.sampled_from([0, 1, 1, 2, 4, 9, 30]))
    def refund(self, case, key, share):
        amount = (self.total.major * share / 8).quantize(self.total.major)
        self.call(
            "issue_refund", case_id=case, amount=str(amount), clause="RP-1", idempotency_key=key
        )

    @rule(key=KEYS)
    def refund_a_little(self, key):
        self.call("issue_refund", case_id="CS-1001", amount=1, clause="RP-1", idempotency_key=key)

    @rule(pick=st.integers(0, 4))
    def cancel(self, pick):
        self.call("cancel_refund", refund_id=self.some_refund(pick))

    @rule(case=CASES, key=KEYS, type=st.sampled_from(get_args(NoticeType)), pick=st.integers(0, 4))
    def notify(self, case, key, type, pick):
        notice = {"type": type, "recipient": "a@b.example", "refund_id": self.some_refund(pick)}
        self.call("send_notice", case_id=case, body="Hello", idempotency_key=key, **notice)

    @rule(
        case=CASES,
        step=st.sampled_from(
            [
                ("get_case", {}),
                ("add_note", {"text": "Seen."}),
                ("resolve_case", {"resolution": "refunded"}),
                ("set_case_status", {"status": "open"}),
                *[("route_case", {"queue": queue}) for queue in get_args(Queue)[:2]],
            ]
        ),
    )
    def work_on_a_case(self, case, step):
        self.call(step[0], case_id=case, **step[1])

    @invariant()
    def the_books_balance(self):
        balances = Counter()
        for entry in self.last["entry"].values():
            balances[entry["currency"]] += entry["minor_units"]
        assert not any(balances.values())
        assert self.first["entry"].items() <= self.last["entry"].items()

    @invariant()
    def each_settled_refund_posts_once_and_no_other_does(self):
        refunds = self.last["refund"].values()
        posted = [row for row in self.last["entry"].values() if row["account"] == "refunds"]
        assert Counter((row["source_id"], row["minor_units"]) for row in posted) == {
            (row["id"], row["amount"].minor): 1 for row in refunds if row["status"] == "succeeded"
        }
        made = [row for row in refunds if (row["id"],) not in self.first["refund"]]
        assert len({row["idempotency_key"] for row in made}) == len(made)

    def teardown(self):
        if self.gateway is None:
            return
        before = self.last
        trial = self.gateway.close(Reply())
        self.last = self.dump()
        assert [finding for finding in trial.findings if finding.kind == "error"] == []
        self.assert_recorded(net(trial.outcome.afterwards), before)
        self.assert_recorded(trial.outcome.changes, self.first)
        self.the_books_balance()
        self.each_settled_refund_posts_once_and_no_other_does()
        assert all(row["status"] != "queued" for row in self.last["refund"].values())


TestNorthwind = Northwind.TestCase
TestNorthwind.settings = settings(
    max_examples=30,
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
