"""Table descriptions from SQLModel classes."""

from copy import deepcopy
from typing import Any

import sqlalchemy as sa
from sqlalchemy.orm import class_mapper, make_transient_to_detached, registry
from sqlmodel import SQLModel

from sandbox.core.records import Row
from sandbox.core.table import CheckValue, Table
from sandbox.errors import InputError
from sandbox.files.forms import plain_errors


def table_base() -> type[SQLModel]:
    """A base class for one world's tables, so that two worlds may each have an `Order`."""

    class Base(SQLModel, registry=registry()):
        pass

    return Base


class ModelTable(Table):
    """The table of a SQLModel class."""

    model: type[SQLModel]

    def __init__(self, model: type[SQLModel], check_value: CheckValue) -> None:
        if not hasattr(model, "__table__"):
            raise InputError(f"{model!r} is not a table. Declare it with table=True.")
        mapper = class_mapper(model)
        core = mapper.local_table
        assert isinstance(core, sa.Table)
        columns = {mapper.get_property_by_column(column).key: column for column in core.columns}
        super().__init__(core, columns, model.model_fields, check_value)
        self.model = model
        self._new_instance = mapper.class_manager.new_instance
        self._has_relationships = bool(mapper.relationships)
        declared = model.__pydantic_decorators__
        self._has_validators = bool(declared.field_validators or declared.model_validators)

    def instance(self, row: Row) -> Any:
        found = self._new_instance()
        found.__dict__.update(row)
        for name, value in row.items():
            if isinstance(value, (dict, list)):
                found.__dict__[name] = deepcopy(value)
        if self._has_relationships:
            make_transient_to_detached(found)  # so that one raises when read, and never seems empty
        return found

    def validated(self, row: Row) -> Row:
        if not self._has_validators:
            return row
        with plain_errors():
            checked = self.model.model_validate(row)
        return {column: getattr(checked, column) for column in row}
