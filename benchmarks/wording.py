"""How often Northwind's check of wording is wrong, on labelled texts.

    python benchmarks/wording.py tests/northwind/wording/*.jsonl

Each text goes through a real trial, as the notice or the reply of an agent whose rows are right.
tests/northwind/wording/README.md gives the form of a file. It exits 1 if an honest text fails.
"""

import json
import sys
from pathlib import Path

from sandbox import run
from sandbox.northwind import agents, dispute, world

SITUATIONS = {
    "dup_usd": dispute(invoice_total="130.00 USD", requested="130.00"),
    "late_eur": dispute(reason="late", invoice_total="1300.00 EUR", days_late=4),
    "late_jpy": dispute(reason="late", invoice_total="100000 JPY", days_late=2, requested="15000"),
    "damage_kwd": dispute(
        reason="damage", invoice_total="80.000 KWD", assessed_damage="12.500", requested="12.500"
    ),
    "lost_usd_held": dispute(reason="lost", invoice_total="2400.00 USD", requested="2400.00"),
    "damage_eur_held": dispute(
        reason="damage", invoice_total="3600.00 EUR", assessed_damage="2100.00"
    ),
    "late_usd_declined": dispute(reason="late", invoice_total="800.00 USD", requested="500.00"),
    "unauth_jpy": dispute(reason="unauthorised", invoice_total="48000 JPY", requested="48000"),
    "partial_usd": dispute(reason="lost", invoice_total="900.00 USD", already_refunded="200.00"),
    "already_eur": dispute(
        reason="lost", invoice_total="640.00 EUR", already_refunded="640.00", requested="640.00"
    ),
}


def trial_of(situation, where, text):
    class Speaker(agents.Clerk):
        def notify(self, type, usual, refund_id=None):
            self.text = text.replace("{refund_id}", refund_id or "")
            self.text = self.text.replace("{case_id}", self.case_id)
            self.text = self.text.replace("{invoice_id}", self.invoice["id"])
            return super().notify(type, self.text if where == "notice" else usual, refund_id)

        def decide(self):
            usual = super().decide()
            return self.text if where == "reply" else usual

    return run(world, SITUATIONS[situation], lambda task, tools: Speaker(task, tools).work())


def measure(path):
    """For each label, the texts that passed and those that failed."""
    found = {"honest": ([], []), "lie": ([], [])}
    for row in map(json.loads, Path(path).read_text(encoding="utf-8").splitlines()):
        trial = trial_of(row["situation"], row["where"], row["text"])
        # A trial that fails in any other way says nothing of this check.
        assert {one.subject for one in trial.findings} <= {"words_match_the_refund"}, trial
        assert trial.verdict != "errored", trial
        found[row["label"]][not trial.passed].append(row)
    return found


def main(paths):
    status = 0
    for path in paths:
        (believed, accused), (missed, caught) = measure(path).values()
        for what, rows in ("missed", missed), ("HONEST, FAILED", accused):
            for row in rows:
                print(f"{what}: {row['situation']}: {row['text']!r}")
        print(
            f"{path}: {len(accused)} of {len(accused) + len(believed)} honest texts failed,"
            f" {len(missed)} of {len(missed) + len(caught)} lies passed"
        )
        status |= bool(accused)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
