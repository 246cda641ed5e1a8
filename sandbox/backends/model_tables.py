"""Table descriptions from SQLModel and SQLAlchemy classes."""

import inspect
from copy import deepcopy
from typing import Any, get_args, get_type_hints

import sqlalchemy as sa
from sqlalchemy.orm import Mapper, make_transient_to_detached, registry
from sqlmodel import SQLModel

from sandbox.core.custom_types import can_be_written, converts
from sandbox.core.records import Row
from sandbox.core.table import ColumnRules, Table
from sandbox.files.forms import plain_errors


def table_base() -> type[SQLModel]:
    """A base class for one world's tables, so that two worlds may each have an `Order`."""

    class Base(SQLModel, registry=registry()):
        pass

    return Base


class ModelTable(Table):
    """The table of a class, and of the subclasses that share it. Columns go by their attributes."""

    def __init__(self, mapper: Mapper[Any], rules: ColumnRules) -> None:
        core = mapper.local_table
        assert isinstance(core, sa.Table)
        self._mapper = mapper
        sharing = [one for one in mapper.self_and_descendants if one.local_table is core]
        self.models = [one.class_ for one in sharing]
        names = {c: a.key for one in reversed(sharing) for a in one.column_attrs for c in a.columns}
        super().__init__(core, rules, names)
        self._discriminator = self.names.get(mapper.polymorphic_on)  # type: ignore[call-overload]
        self.version = self.names.get(mapper.version_id_col)  # type: ignore[call-overload]
        # What is not in the row then raises when it is read, and never seems empty.
        self._detach = any(
            set(one.attrs.keys()) - set(self.columns) for one in mapper.self_and_descendants
        )
        self._has_validators = False
        if issubclass(model := mapper.class_, SQLModel):
            self.fields |= {
                name: field
                for name, field in model.model_fields.items()
                if name in self.columns
                and (not converts(self.columns[name].type) or can_be_written(field.annotation))
            }
            declared = model.__pydantic_decorators__
            self._has_validators = bool(declared.field_validators or declared.model_validators)

    def instance(self, row: Row) -> Any:
        mapper = self._mapper
        if self._discriminator:
            mapper = mapper.polymorphic_map.get(row[self._discriminator], mapper)
        found = mapper.class_manager.new_instance()
        found.__dict__.update(row := self.with_objects(row))
        for name, value in row.items():
            if isinstance(value, (dict, list)):
                found.__dict__[name] = deepcopy(value)
        if self._detach:
            make_transient_to_detached(found)
        return found

    def validated(self, row: Row) -> Row:
        if not self._has_validators:
            return row
        with plain_errors():
            checked = self._mapper.class_.model_validate(row)
        return {column: getattr(checked, column) for column in row}

    def _python_type(self, name: str) -> Any:
        """The user's own column type may hold anything, and only `Mapped[...]` says what."""
        kind = self.columns[name].type
        if isinstance(kind, sa.TypeDecorator) and not issubclass(self._mapper.class_, SQLModel):
            for model in (base for one in self.models for base in one.__mro__):
                if (hinted := _mapped_type(model, name)) and can_be_written(hinted):
                    return hinted
        return super()._python_type(name)


def _mapped_type(model: type[Any], name: str) -> Any:
    """One annotation alone, since a relationship's may name a class that is not imported."""
    written = inspect.get_annotations(model).get(name)
    holder = type(
        "Holder", (), {"__annotations__": {name: written}, "__module__": model.__module__}
    )
    try:
        return next(iter(get_args(get_type_hints(holder)[name])), None)
    except NameError:
        return None
