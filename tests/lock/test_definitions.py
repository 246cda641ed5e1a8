"""The lock covers a schema that is not retyped as classes, and the names of tools."""

import json
import sqlite3
from contextlib import closing

import pytest

from sandbox.lock.grading_digests import Grading
from sandbox.lock.signing import lock_state, sign

TRIGGER = "CREATE TRIGGER debit AFTER INSERT ON pay BEGIN UPDATE pay SET cents = 1; END;"
SCHEMA = f"CREATE TABLE pay (id INTEGER PRIMARY KEY, cents INTEGER); {TRIGGER}"
MODELS = """\
import uuid
import sqlalchemy as sa
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from sqlmodel import Field
from sandbox import table_base

class Base(DeclarativeBase): ...
class Pay(Base):
    __tablename__ = "pay"
    id: Mapped[int] = mapped_column(primary_key=True)
    cents: Mapped[int] = mapped_column(default=3)
class Typed(table_base(), table=True):
    __tablename__ = "pay"
    id: int = Field(primary_key=True)
    cents: int
meta = sa.MetaData()
sa.Table("pay", meta, sa.Column("cents", sa.Integer, sa.CheckConstraint("cents > 0"), default=4),
    sa.Column("id", sa.Uuid, default=uuid.uuid4),
    sa.Column("at", sa.DateTime, default=sa.func.now()))
"""
WORLD = """\
import sqlite3
from pathlib import Path
import sqlalchemy as sa
import models
from sandbox import World

HERE = Path(__file__).parent
def migrate(environment):
    sqlite3.connect(environment["DATABASE_PATH"]).executescript((HERE / "s.sql").read_text())
def pay(): "Pay."
for one in models.Base.metadata, models.meta, models.Typed.metadata:
    sa.event.listen(one, "after_create", sa.DDL((HERE / "trigger.txt").read_text()))
world = World("w", TABLES, {"pay-now": pay})
"""


@pytest.fixture
def signed(project, afresh):
    def signed(tables):
        project.write("suite.yaml", "world: bank:world")
        project.write("small.yaml", "{id: c, task: t, expect: {unchanged: true}}")
        project.write("bank.py", WORLD.replace("TABLES", tables))
        for name, text in ("models.py", MODELS), ("s.sql", SCHEMA), ("trigger.txt", TRIGGER):
            project.write(name, text)
        with closing(sqlite3.connect(project.folder / "s.db")) as file:
            file.executescript(SCHEMA)
        sign(afresh(project.folder), "Risk")
        assert changes() == ()
        return changes

    def changes():
        suite = afresh(project.folder)
        return lock_state(suite, Grading(suite)).changes

    return signed


@pytest.mark.parametrize(
    ("tables", "file", "old", "new", "said"),
    [
        ("HERE / 's.sql'", "s.sql", "= 1", "= 2", "the schema changed"),
        ("migrate", "s.sql", "= 1", "= 2", "the schema changed"),
        ("models.Base", "trigger.txt", "= 1", "= 2", "the triggers changed"),
        ("[models.Typed]", "trigger.txt", "= 1", "= 2", "the triggers changed"),
        ("models.Base", "models.py", "default=3", "default=9", "models:Pay changed"),
        ("models.meta", "models.py", "default=4", "default=9", "table pay changed"),
        ("models.meta", "models.py", "cents > 0", "cents > -9", "table pay changed"),
        ("models.meta", "bank.py", "pay-now", "pay-never", "tool pay-now is gone"),
        ("models.meta", "bank.py", "Pay.", "Pay 5.", "tool pay changed"),
    ],
)
def test_a_change_needs_a_signature(project, signed, tables, file, old, new, said):
    changes = signed(tables)
    project.write(file, (project.folder / file).read_text().replace(old, new))
    assert any(said in change for change in changes()), changes()


def test_a_write_to_a_sqlite_file_needs_a_signature(project, signed):
    changes = signed("HERE / 's.db'")
    with closing(sqlite3.connect(project.folder / "s.db")) as file:
        file.executescript("INSERT INTO pay VALUES (1, 1)")
    assert changes() == ("the definition of the schema changed",)


def test_a_lock_that_has_no_definitions_still_holds(project, signed):
    changes = signed("[models.Typed]")
    lock = json.loads((project.folder / "suite.lock").read_text())
    world = lock["terms"]["world"]
    lock["terms"]["world"] = {n: d for n, d in world.items() if not n.startswith("definition")}
    project.write("suite.lock", json.dumps(lock))
    assert lock["terms"]["world"] != world and changes() == ()
