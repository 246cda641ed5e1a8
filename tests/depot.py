"""A world with one of each awkward kind of column."""

from datetime import date, datetime
from decimal import Decimal
from enum import Enum
from typing import Any

from sqlmodel import JSON, Field, ForeignKeyConstraint

from sandbox import World, table_base

Table = table_base()


class Status(Enum):
    IN_STOCK = "in stock"
    SOLD = "sold"


class Bin(Table, table=True):
    aisle: str = Field(primary_key=True)
    shelf: int = Field(primary_key=True)


class StockItem(Table, table=True):
    __tablename__ = "stock_item"
    __table_args__ = (ForeignKeyConstraint(["aisle", "shelf"], ["bin.aisle", "bin.shelf"]),)
    code: str = Field(primary_key=True)
    part_of: str | None = Field(default=None, foreign_key="stock_item.code")
    aisle: str = "A"
    shelf: int = 1
    name: str = ""
    count: int = 0
    price: Decimal | None = Field(default=None, decimal_places=3, max_digits=12)
    status: Status = Status.IN_STOCK
    fragile: bool = False
    due: date | None = None
    seen: datetime | None = None
    extra: dict[str, Any] = Field(default_factory=dict, sa_type=JSON)
    sizes: list[int | str] = Field(default_factory=list, sa_type=JSON)


world = World("depot", [StockItem, Bin], [])
