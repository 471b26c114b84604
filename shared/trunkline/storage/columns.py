"""Column types that hold our values whole, and a dataclass as a row of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass
from enum import Enum
from itertools import compress
from operator import attrgetter, is_not, itemgetter
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Generic,
    Literal,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import sqlalchemy as sa
from google.protobuf.message import Message
from pydantic import TypeAdapter

_EMPTY: dict[type, str] = {str: '""', tuple: "[]", dict: "{}"}
"""Half of a row's values are empty, and these cost far less than a serializer."""


class Whole(sa.TypeDecorator[Any]):
    """A column that holds a whole value. None is NULL, and is given to neither function."""

    dump: Callable[[Any], Any]
    load: Callable[[Any], Any]

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else self.dump(value)

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return None if value is None else self.load(value)


class AsJson(Whole):
    """A SQLAlchemy column type that stores any type that pydantic knows, as JSON text."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind
        adapter: TypeAdapter[Any] = TypeAdapter(kind)
        write = adapter.serializer.to_json
        self.dump = lambda value: (not value and _EMPTY.get(type(value))) or write(value).decode()
        self.load = adapter.validator.validate_json


class AsProto(Whole):
    """A protobuf message, in its binary form."""

    impl = sa.LargeBinary
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__()
        self.kind = kind
        self.dump, self.load = kind.SerializeToString, kind.FromString


T = TypeVar("T")
Row = dict[str, Any]
"""By column, as the database's driver has it."""
AnyText = Annotated[str, AsJson(str)]
"""Text from outside, which may hold a NUL."""
Nanoseconds = Annotated[int, sa.BigInteger()]

_PLAIN = {str: sa.Text(), int: sa.Integer(), float: sa.Double(), bool: sa.Boolean()}


@dataclass(frozen=True)
class Flags:
    """An annotation for a value that is stored as several booleans."""

    names: tuple[str, ...]
    dump: Callable[[Any], Sequence[bool]]
    load: Callable[[Row], Any]


class Mapper(Generic[T]):
    """A dataclass as a row: a column for each field, and for each field of a nested dataclass."""

    def __init__(self, kind: type[T], renamed: Mapping[str, str] = {}) -> None:
        """`renamed` has the name in the database, for a field that has another."""
        self.columns: list[sa.Column[Any]] = []
        self._renamed = renamed
        self._paths: list[str] = []
        self._editable: list[int] = []
        """The positions of the columns whose values can be changed in place."""
        self._dumpers: dict[str, Callable[[Any], Any]] = {}
        self.load: Callable[[Row], T] = self._map(kind, "")
        self.names = [column.key for column in self.columns]
        self._values = attrgetter(*self._paths)

    def dump(self, value: T, since: Sequence[object] = ()) -> Row:
        """Given an earlier `snapshot`, it leaves out the columns that cannot have changed since."""
        columns = zip(self.names, values := self._values(value), strict=True)
        row = dict(compress(columns, map(is_not, values, since)) if since else columns)
        for name in self._dumpers.keys() & row.keys():
            if row[name] is not None:
                row[name] = self._dumpers[name](row[name])
        return row

    def snapshot(self, value: T) -> list[object]:
        values: list[object] = list(self._values(value))
        for position in self._editable:
            values[position] = ...  # which no later value is
        return values

    def _map(self, kind: Any, path: str) -> Callable[[Row], Any]:
        hints = get_type_hints(kind, include_extras=True)
        stored = [each.name for each in fields(kind) if each.compare]
        loaders = {name: self._map_field(name, hints[name], path + name) for name in stored}
        return lambda row: kind(**{name: load(row) for name, load in loaders.items()})

    def _map_field(self, name: str, hint: Any, path: str) -> Callable[[Row], Any]:
        if is_dataclass(hint):
            return self._map(hint, f"{path}.")
        nullable = type(None) in get_args(hint)
        how = _stored_as(get_args(hint)[0] if nullable else hint)
        if isinstance(how, Flags):
            for position, flag in enumerate(how.names):
                self.columns.append(sa.Column(flag, sa.Boolean, nullable=False))
                self._paths.append(path)
                self._dumpers[flag] = _nth(position, how.dump)
            return how.load
        if not _is_immutable(hint):
            self._editable.append(len(self.columns))
        in_database = self._renamed.get(name, name)
        self.columns.append(sa.Column(in_database, how, key=name, nullable=nullable))
        self._paths.append(path)
        if isinstance(how, Whole):
            self._dumpers[name] = how.dump
        if load := how.load if isinstance(how, Whole) else hint is bool and bool:
            return lambda row: None if row[name] is None else load(row[name])
        return itemgetter(name)


def as_it_is(column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """For a query whose rows go to `Mapper.load`."""
    return sa.type_coerce(column, column.type.impl) if isinstance(column.type, Whole) else column


def _stored_as(hint: Any) -> Any:
    if get_origin(hint) is Annotated:
        return get_args(hint)[1]
    is_protobuf = isinstance(hint, type) and issubclass(hint, Message)
    return _PLAIN.get(hint) or (AsProto if is_protobuf else AsJson)(hint)


def _is_immutable(hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is None:
        return hint in (*_PLAIN, NoneType, ...) or (
            isinstance(hint, type) and issubclass(hint, Enum)
        )
    if origin is Annotated:
        return _is_immutable(arguments[0])
    is_fixed = origin in (tuple, Union, UnionType)
    return origin is Literal or (is_fixed and all(map(_is_immutable, arguments)))


def _nth(position: int, dump: Callable[[Any], Sequence[bool]]) -> Callable[[Any], bool]:
    return lambda value: dump(value)[position]
