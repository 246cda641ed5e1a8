"""The SQLModel session that tools are given."""

import sqlalchemy as sa
from sqlmodel import Session

from sandbox.engine.schema import Schema


class WorldSession(Session):
    def __init__(self, connection: sa.Connection, schema: Schema) -> None:
        super().__init__(connection, expire_on_commit=False)

    def forget(self) -> None:
        self.expunge_all()
