import shutil
from pathlib import Path

import pytest
import yaml

from sandbox import load_suite

HERE = Path(__file__).parent
TABLES = """
CREATE TABLE account (id TEXT PRIMARY KEY, balance INTEGER NOT NULL);
CREATE TABLE payment (
    id TEXT PRIMARY KEY, account TEXT REFERENCES account (id), cents INTEGER, request TEXT UNIQUE,
    made_at TEXT, status TEXT
);
CREATE TABLE fee (account TEXT, cents INTEGER);
INSERT INTO account VALUES ('A', 100), ('B', 100);
"""
DEBIT = "UPDATE account SET balance = balance - NEW.cents WHERE id = NEW.account;"
TRIGGER = {
    "sqlite": f"CREATE TRIGGER debit AFTER INSERT ON payment BEGIN {DEBIT} END;",
    "postgresql": f"""
        CREATE FUNCTION debit() RETURNS trigger LANGUAGE plpgsql
            AS $$ BEGIN {DEBIT} RETURN NEW; END $$;
        CREATE TRIGGER debit AFTER INSERT ON payment FOR EACH ROW EXECUTE FUNCTION debit();""",
}
PAID = {
    "added": {"payment": [{"account": "A", "cents": 30}]},
    "updated": {"account": [{"id": "A", "balance": 70}]},
}
CODE = '''
def no_overdraft(outcome):
    """No balance is below zero."""
    assert all(row.after.balance >= 0 for row in outcome.updated("account"))

def good(task, tools):
    tools.get_account(account="A")
    tools.pay(account="A", cents=30)

def greedy(task, tools):
    tools.pay(account="A", cents=500)

def confirming(task, tools):
    tools.confirm(payment=tools.pay(account="A", cents=30)["id"], code=7)
'''


class Wallet:
    """A project beside a service that imports nothing of ours."""

    paid, tables = PAID, TABLES

    def __init__(self, folder):
        self.folder, self._suites = folder, []
        for name in "wallet_app.py", "wallet_mcp.py":
            shutil.copy(HERE / name, folder)
        (folder / "wallet_checks.py").write_text(CODE)

    def write(self, mode="", case=None, suite=None, sql="", **world):
        usual = {
            "schema": "schema.sql",
            "service": "uvicorn wallet_app:app --port $PORT",
            "env": {"WALLET_DSN": "$DATABASE_URL", "MODE": mode},
            "tools": "openapi:/openapi.json",
            "floors": ["wallet_checks:no_overdraft"],
            "settle": 0,
        }
        if world.get("settle", 0) is None:  # left to its default
            del usual["settle"], world["settle"]
        settings = {"world": usual | world, "reference": "wallet_checks:good"} | (suite or {})
        (self.folder / "schema.sql").write_text(
            TABLES + TRIGGER[world.get("database", "sqlite")] + sql
        )
        (self.folder / "suite.yaml").write_text(yaml.safe_dump(settings))
        written = {"id": "pay", "task": "Pay 30 from A.", "expect": PAID} | (case or {})
        (self.folder / "pay.yaml").write_text(yaml.safe_dump(written))
        return self.folder

    def load(self, *arguments, **options):
        self._suites.append(load_suite(self.write(*arguments, **options)))
        return self._suites[-1]

    def close(self):
        for suite in self._suites:
            suite.world.backend.close()


@pytest.fixture
def wallet(tmp_path):
    yield (project := Wallet(tmp_path))
    project.close()


@pytest.fixture(scope="module")
def shared_wallet(tmp_path_factory):
    yield (project := Wallet(tmp_path_factory.mktemp("wallet")))
    project.close()
