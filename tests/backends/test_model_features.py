"""What applications commonly do with an ORM: defaults, versions, subclasses and relationships."""

import time
from uuid import UUID, uuid4

import pytest
import sqlalchemy as sa
from pydantic import ValidationError
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship
from sqlmodel import Field

from sandbox import Case, World, run, table_base


class Base(DeclarativeBase):
    pass


class Payment(Base):
    __tablename__ = "payment"
    id: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    __mapper_args__ = {"polymorphic_on": "kind", "polymorphic_identity": "payment"}
    files: Mapped[list["File"]] = relationship(back_populates="payment")


class Card(Payment):
    __tablename__ = "card"
    id: Mapped[int] = mapped_column(sa.ForeignKey("payment.id"), primary_key=True)
    last4: Mapped[str]
    __mapper_args__ = {"polymorphic_identity": "card"}


class File(Base):
    __tablename__ = "file"
    id: Mapped[int] = mapped_column(primary_key=True)
    path: Mapped[str]
    payment_id: Mapped[int | None] = mapped_column(sa.ForeignKey("payment.id"))
    payment: Mapped[Payment] = relationship(back_populates="files")
    writes: Mapped[int] = mapped_column(default=1)
    token: Mapped[UUID] = mapped_column(server_default=sa.text("gen_random_uuid()"))
    added = mapped_column(sa.DateTime(True), server_default=sa.text("now()"))
    __mapper_args__ = {"version_id_col": writes}


class Account(table_base(), table=True):
    id: int = Field(primary_key=True)
    key: UUID = Field(default_factory=uuid4)
    balance: int = 0
    frozen: bool = False


def trial_of(world, calls, **case):
    def agent(task, tools):
        for tool, *arguments in calls:
            getattr(tools, tool)(*arguments)

    return run(world, Case(id="c", task="t", **case), agent)


def test_a_base_class_has_the_changes_of_its_subclasses(database):
    def swap(db: Session):
        db.get(Card, 1).last4 = "9999"

    world = World("w", Base, [swap], fixtures=[Card(id=1, last4="1111")], database=database)
    ((before, after),) = trial_of(world, [("swap",)], expect={"unchanged": True}).outcome.updated(
        Payment
    )
    assert (before.last4, after.last4) == ("1111", "9999")


def test_a_version_may_count_any_number_of_writes_and_the_servers_defaults_work(database):
    def move(db: Session, path: str):
        db.get(File, 1).path = path

    world = World("w", Base, [move], fixtures=[File(id=1, path="a")], database=database)
    expect = {"like_calls": {"tool": "move", "with": {"path": "c"}}}
    (trial := trial_of(world, [("move", "b"), ("move", "c")], expect=expect)).assert_passed()
    assert trial.outcome.after.get(File, 1).added == world.now
    assert not trial_of(world, [("move", "b")], expect=expect).passed


@pytest.mark.parametrize(
    "path",
    ["{id.hex}_{name}", "{id}-{name}", "up/{name}-{id.hex}", "{ms}_{name}", "INV-{seconds}-{name}"],
)
def test_text_beside_a_random_part_or_a_time_is_compared(path):
    def attach(db: Session, name: str):
        now = time.time()
        text = path.format(id=uuid4(), name=name, ms=int(now * 1000), seconds=int(now))
        db.add(File(path=text, token=UUID(int=1)))

    def agent(name):
        def attach_later(task, tools):
            time.sleep(1.05 if "seconds" in path and name == "report.pdf" else 0.002)
            tools.attach(name)

        return attach_later

    world = World("w", Base, [attach])
    case = Case(
        id="c", task="t", expect={"like_calls": {"tool": "attach", "with": {"name": "report.pdf"}}}
    )
    found = [run(world, case, agent(name)).verdict for name in ("report.pdf", "secret.pdf")]
    assert found == ["passed", "failed"]


def test_a_link_that_is_only_a_relationship_is_refused():
    for rows in (
        [Payment(id=1, files=[File(id=1, path="a")])],
        [payment := Payment(id=1), File(id=1, path="a", payment=payment)],
    ):
        with pytest.raises(ValidationError, match=r"relationship Payment\.files is not followed"):
            Case(id="c", task="t", given=rows, expect={"unchanged": True})
    rows = [payment := Payment(id=1), File(id=1, path="a", payment=payment, payment_id=1)]
    assert len(Case(id="c", task="t", given=rows, expect={"unchanged": True}).given) == 2


def test_an_object_changes_and_demands_only_what_it_names():
    def pay(db: Session, amount: int):
        db.get(Account, 1).balance -= amount

    def open_account(db: Session, balance: int):
        db.add(Account(id=2, balance=balance))

    world = World("w", [Account], [pay, open_account], fixtures=[Account(id=1, balance=100)])
    case = {
        "given": [Account(id=1, frozen=True)],
        "expect": {"updated": [Account(id=1, balance=90)], "added": [Account(id=2)]},
    }
    trial_of(world, [("pay", 10), ("open_account", 0)], **case).assert_passed()
    assert not trial_of(world, [("pay", 10), ("open_account", 5)], **case).passed
