"""How the tools find rows."""

from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import StringConstraints
from sqlmodel import SQLModel, bindparam, select

from sandbox import Context, ToolError

M = TypeVar("M", bound=SQLModel)
Key = Annotated[str, StringConstraints(min_length=1, max_length=255)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]


def require(ctx: Context, model: type[M], id: str) -> M:
    if (row := ctx.db.get(model, id)) is None:
        raise ToolError("not_found", f"There is no {model.__tablename__} {id!r:.60}.")
    return row


def having(ctx: Context, model: type[M], column: str, value: str) -> list[M]:
    return list(ctx.db.exec(_query(model, column), params={"value": value}))


@cache
def _query(model: Any, column: str) -> Any:
    return select(model).where(getattr(model, column) == bindparam("value"))


def replayed(ctx: Context, model: type[M], key: str, **arguments: Any) -> M | None:
    """The row that an earlier call made under this idempotency key."""
    for row in having(ctx, model, "idempotency_key", key):
        if any(getattr(row, name) != value for name, value in arguments.items()):
            raise ToolError("key_reused", "This idempotency key was used with other arguments.")
        return row
    return None


def fields(row: SQLModel) -> dict[str, Any]:
    return {name: getattr(row, name) for name in row.__pydantic_fields__}
