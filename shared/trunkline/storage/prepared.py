"""Statements that every call runs, for which SQLAlchemy would cost more than the database does."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa


class _Compiled(NamedTuple):
    sql: str
    constants: Mapping[str, Any]
    order: Sequence[str]
    """Of its parameters."""


class Prepared:
    """A statement, compiled once, that goes straight to the driver. No type converts a value.

    An insert or an update sets the columns that it is given values for.
    """

    def __init__(self, statement: sa.ClauseElement) -> None:
        self._statement = statement
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def __call__(self, db: sa.Connection, **values: object) -> Sequence[Sequence[Any]]:
        if (key := (db.dialect.name, *values)) not in self._compiled:
            self._compiled[key] = self._compile(db.dialect, list(values))
        sql, constants, order = self._compiled[key]
        parameters = [*map({**constants, **values}.__getitem__, order)]
        driver: Any = db.connection.dbapi_connection
        try:
            if db.dialect.name == "sqlite":
                return list(driver.execute(sql, parameters))
            cursor = db.dialect.loaded_dbapi.RawCursor(driver).execute(sql, parameters)
            return () if cursor.rownumber is None else list(cursor.fetchall())
        except db.dialect.loaded_dbapi.Error as error:
            if lost := db.dialect.is_disconnect(error, driver, None):
                db.invalidate(error)
            raise sa.exc.DBAPIError.instance(
                sql, None, error, db.dialect.loaded_dbapi.Error, connection_invalidated=lost
            ) from error

    def _compile(self, dialect: sa.Dialect, names: list[str]) -> _Compiled:
        """With PostgreSQL's own `$1`, since psycopg would parse a long statement at each call."""
        if dialect.name == "postgresql":
            dialect = type(dialect)(paramstyle="numeric_dollar")  # type: ignore[call-arg]
        made: Any = self._statement.compile(dialect=dialect, column_keys=names)
        return _Compiled(str(made), made.params, made.positiontup)
