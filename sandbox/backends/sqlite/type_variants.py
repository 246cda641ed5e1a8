"""The type that a column has in PostgreSQL, which `with_variant` or a decorator may choose."""

from typing import Any

import sqlalchemy as sa
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.types import TypeEngine

from sandbox.core.column_types import stored_type

# Within each group, SQLite can hold the values of one type in a column of another.
_ALIKE = (sa.String, sa.Uuid), (sa.Numeric, sa.Float), sa.Integer, sa.DateTime


class _Postgres(DefaultDialect):
    """Enough to choose a type's variant. The real dialect is slow to import."""

    name = "postgresql"
    server_version_info = (14,)


POSTGRES = _Postgres()


def postgres_type(kind: TypeEngine[Any]) -> TypeEngine[Any]:
    return stored_type(kind.dialect_impl(POSTGRES))


def followed_type(kind: TypeEngine[Any]) -> TypeEngine[Any]:
    """PostgreSQL's, unless the values are stored in another form here, such as cents."""
    own, there = stored_type(kind), postgres_type(kind)
    alike = any(isinstance(own, group) and isinstance(there, group) for group in _ALIKE)
    spelt_otherwise = isinstance(own, sa.Enum) and getattr(there, "enums", own.enums) != own.enums
    return there if alike and not spelt_otherwise else own
