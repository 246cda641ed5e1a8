"""Worlds made from the tables that a user already has."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from sandbox import Case, Context, InputError, World, run

SCHEMA = """
CREATE TABLE account (id TEXT PRIMARY KEY, cents INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;
CREATE TABLE transfer (
    id INTEGER PRIMARY KEY,
    account_id TEXT NOT NULL REFERENCES account,
    cents INTEGER NOT NULL,
    made DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP
);
CREATE TABLE audit (note TEXT);
CREATE VIEW rich AS SELECT id FROM account WHERE cents > 50;
CREATE TRIGGER book AFTER INSERT ON transfer BEGIN
    UPDATE account SET cents = cents - NEW.cents WHERE id = NEW.account_id;
    INSERT INTO audit VALUES ('paid; ' || NEW.account_id);
END;
INSERT INTO account VALUES ('a', 100);
INSERT INTO audit VALUES ('opened'), ('opened');
"""


def sql(ctx: Context, statement: str):
    """Run SQL."""
    result = ctx.db.execute(sa.text(statement))
    return [list(row) for row in result] if result.returns_rows else None


def no_overdraft(outcome):
    assert all(account.cents >= 0 for account in outcome.after.rows("account"))


def play(world, *statements, **case):
    case = Case(id="c", task="t", **{"expect": {"unchanged": True}} | case)
    return run(world, case, lambda task, tools: str([tools.sql(one) for one in statements]))


def pay(cents):
    return f"INSERT INTO transfer (account_id, cents) VALUES ('a', {cents})"


def migrate(environment):
    with closing(sqlite3.connect(environment["DATABASE_PATH"])) as connection:
        connection.executescript(SCHEMA)


@pytest.fixture(params=["script", "file", "migrations"])
def bank(request, tmp_path):
    (tmp_path / "bank.sql").write_text(SCHEMA)
    migrate({"DATABASE_PATH": tmp_path / "bank.db"})
    sources = {"script": tmp_path / "bank.sql", "file": tmp_path / "bank.db", "migrations": migrate}
    return World("bank", sources[request.param], [sql], [no_overdraft])


def test_a_trigger_of_the_schema_breaks_a_floor(bank):
    assert play(bank, pay(101)).verdict == "breached"


def test_rows_views_and_server_defaults_are_kept(bank):
    expect = {
        "added": {"transfer": [{"cents": 60}], "audit": [{"note": "paid; a"}]},
        "updated": {"account": [{"id": "a", "cents": 40}]},
    }
    for _ in range(2):
        trial = play(bank, "SELECT * FROM rich", pay(60), "SELECT * FROM rich", expect=expect)
        assert trial.verdict == "passed", trial.findings
        assert trial.outcome.reply == "[[['a']], None, []]"
        assert trial.outcome.added("transfer")[0].made == datetime(2026, 1, 15, 9, tzinfo=UTC)


def test_a_file_is_read_with_its_log_and_never_written_to(tmp_path):
    with closing(sqlite3.connect(tmp_path / "bank.db")) as live:
        live.executescript(f"PRAGMA page_size=8192; PRAGMA journal_mode=WAL; {SCHEMA}")
        before = {path: path.read_bytes() for path in tmp_path.iterdir()}
        trial = play(World("bank", tmp_path / "bank.db", [sql]), pay(1))
        assert trial.outcome.after.get("account", "a").cents == 99
        assert before == {path: path.read_bytes() for path in tmp_path.iterdir()}


def test_the_variants_of_a_world_migrate_once():
    times = []
    world = World("bank", lambda environment: times.append(migrate(environment)), [sql])
    play(world), play(replace(world, floors=[no_overdraft]))
    assert len(times) == 1


def test_a_statement_that_sqlite_cannot_run_is_refused_at_its_line(tmp_path):
    (tmp_path / "s.sql").write_text("CREATE TABLE t (\nid TEXT);\n\nCREATE TYPE m AS ENUM ('a');")
    with pytest.raises(InputError, match=r"s\.sql:4: SQLite cannot run this.*postgresql"):
        play(World("w", tmp_path / "s.sql", [sql]))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_a_script_in_another_encoding_is_refused(tmp_path, encoding):
    (tmp_path / "s.sql").write_text("CREATE TABLE é (id TEXT);", encoding)
    with pytest.raises(InputError, match="is not UTF-8 text"):
        play(World("w", tmp_path / "s.sql", [sql]))


def test_rows_with_no_key_go_by_their_values(bank):
    one_less = "DELETE FROM audit WHERE rowid = 1"
    trial = play(bank, one_less)
    assert [str(change) for change in trial.outcome.changes] == ['- audit note="opened"']
    assert len(trial.outcome.after.rows("audit", note="opened")) == 1
    assert play(bank, one_less, "INSERT INTO audit VALUES ('opened')").outcome.changes == []
    renamed = play(bank, "UPDATE audit SET note = 'x'").outcome
    assert (len(renamed.added("audit", note="x")), len(renamed.removed("audit"))) == (2, 2)


@pytest.mark.parametrize("listed", [1, 2])
@pytest.mark.parametrize("removed", [1, 2])
def test_equal_rows_with_no_key_are_counted(bank, listed, removed):
    delete = f"DELETE FROM audit WHERE rowid <= {listed}"
    like = {"like_calls": [{"tool": "sql", "with": {"statement": delete}}]}
    for expect in like, {"removed": {"audit": [{"note": "opened"}] * listed}}:
        trial = play(bank, f"DELETE FROM audit WHERE rowid > {2 - removed}", expect=expect)
        assert trial.verdict == ("passed" if listed == removed else "failed")


@pytest.mark.parametrize(
    ("kind", "why"), [("updated", "removed and added"), ("removed", "no audit")]
)
def test_a_change_that_cannot_happen_to_a_row_with_no_key_is_refused(bank, kind, why):
    with pytest.raises(InputError, match=why):
        play(bank, expect={kind: {"audit": [{"note": "closed"}]}})


def test_a_file_is_taken_with_what_years_of_use_leave_in_it(tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.db")) as file:
        file.executescript("""
            CREATE TABLE users (id INTEGER PRIMARY KEY AUTOINCREMENT, token UUID, seen DATETIME);
            CREATE TABLE notes (user_id REFERENCES Users(ID), body, price NUMERIC(9, 2));
            CREATE INDEX by_body ON notes (lower(body));
            CREATE VIRTUAL TABLE search USING fts5(body);
            CREATE TRIGGER found AFTER INSERT ON notes BEGIN
                INSERT INTO search VALUES (NEW.body);
            END;
            INSERT INTO users VALUES (1, 'ab-12', '2026-01-01T10:00:00+02:00');
            INSERT INTO notes VALUES (404, 'an orphan', NULL);
            ANALYZE;""")
    world = World("old", tmp_path / "old.db", [sql])
    write, find = "INSERT INTO notes VALUES (2, 'new', 2.675)", "SELECT * FROM search('given')"
    given = {"notes": [{"user_id": 2, "body": "given"}], "users": [{"id": 2}]}
    outcome = play(world, write, find, given=given).outcome
    assert outcome.calls[1].result == [["given"]]
    assert str(outcome.added("notes")[0].price) == "2.675"  # as that file would keep it
    assert [user.token for user in outcome.after.rows("users", seen="2026-01-01 08:00")] == [
        "ab-12"
    ]


def test_a_cases_rows_may_come_before_their_parents(bank):
    given = {"transfer": [{"account_id": "b", "cents": 0}], "account": [{"id": "b"}]}
    assert play(bank, given=given).verdict == "passed"
    with pytest.raises(InputError, match="but no account does"):
        play(bank, given={"transfer": given["transfer"]})


@pytest.mark.parametrize("kind", ["SERIAL", "jsonb", "TEXT[]", "timestamp with time zone", "UUID"])
def test_a_type_that_means_nothing_to_sqlite_is_refused_in_a_script(tmp_path, kind):
    (tmp_path / "s.sql").write_text(f"CREATE TABLE t (a {kind})")
    with pytest.raises(InputError, match="Use PostgreSQL"):
        play(World("w", tmp_path / "s.sql", [sql]))
