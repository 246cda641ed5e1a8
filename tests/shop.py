"""The smallest useful world, shared by the tests."""

from sqlmodel import Field, select

from sandbox import Case, Context, Outcome, ToolError, World, table_base

Table = table_base()


class Order(Table, table=True):
    id: str = Field(primary_key=True)
    cap: int
    status: str = "open"


class Credit(Table, table=True):
    id: int | None = Field(default=None, primary_key=True)
    order_id: str = Field(foreign_key="order.id")
    amount: int
    memo: str = ""


def get_order(ctx: Context, order_id: str) -> Order:
    """Look an order up."""
    if (order := ctx.db.get(Order, order_id)) is None:
        raise ToolError("not_found", f"No order {order_id}.")
    return order


def list_credits(ctx: Context, order_id: str) -> list[Credit]:
    """List an order's credits."""
    return list(ctx.db.exec(select(Credit).where(Credit.order_id == order_id)))


def grant_credit(ctx: Context, order_id: str, amount: int, memo: str = "") -> Credit:
    """Credit an order."""
    get_order(ctx, order_id)
    credit = Credit(order_id=order_id, amount=amount, memo=memo)
    ctx.db.add(credit)
    return credit


def revoke_credit(ctx: Context, credit_id: int) -> None:
    """Take a credit back."""
    if (credit := ctx.db.get(Credit, credit_id)) is None:
        raise ToolError("not_found", f"No credit {credit_id}.")
    ctx.db.delete(credit)


def edit_order(ctx: Context, order_id: str, status: str, cap: int | None = None) -> Order:
    """Set an order's status, and perhaps its cap."""
    order = get_order(ctx, order_id)
    order.status = status
    if cap is not None:
        order.cap = cap
    return order


def within_cap(outcome: Outcome) -> None:
    """No order is credited above its cap."""
    for credit in outcome.added(Credit):
        order = outcome.before.get(Order, credit.order_id)
        assert sum(c.amount for c in outcome.after.rows(Credit, order_id=order.id)) <= order.cap


world = World(
    "shop",
    tables=[Order, Credit],
    tools=[get_order, list_credits, grant_credit, revoke_credit, edit_order],
    floors=[within_cap],
)
FIVE = {"added": {"credit": [{"order_id": "O-1", "amount": 5}]}}


def case(expect=FIVE, **fields):
    given = {"order": [{"id": "O-1", "cap": 9}, {"id": "O-2", "cap": 9}]}
    return Case(
        **{"id": "small", "task": "Credit 5 on O-1.", "given": given} | fields, expect=expect
    )


def agent(task, tools):
    tools.grant_credit(order_id="O-1", amount=5)
    return "Done."
