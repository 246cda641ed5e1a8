from sqlmodel import Field

from sandbox import Context, Outcome, World, table_base

Table = table_base()


class Order(Table, table=True):
    id: str = Field(primary_key=True)
    status: str = "open"


class Credit(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    order_id: str
    amount: int


def get_order(ctx: Context, order_id: str) -> Order:
    """Look an order up."""
    return ctx.db.get(Order, order_id)


def close_order(ctx: Context, order_id: str) -> None:
    """Close an order. An unknown id is a bug of this tool."""
    ctx.db.get(Order, order_id).status = "closed"


def credit(ctx: Context, order_id: str, amount: int) -> None:
    """Credit an order."""
    ctx.db.add(Credit(order_id=order_id, amount=amount))


def within_cap(outcome: Outcome) -> None:
    """No credit is above 9."""
    assert all(one.amount <= 9 for one in outcome.added(Credit))


world = World(
    "shop",
    tables=[Order, Credit],
    tools=[get_order, close_order, credit],
    floors=[within_cap],
    fixtures=[Order(id="O-1")],
)
