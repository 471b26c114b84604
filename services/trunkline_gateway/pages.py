"""Paging back through rows by their time and id, so that a late page costs what the first does."""

from typing import Any, TypeVarTuple

import sqlalchemy as sa

Columns = TypeVarTuple("Columns")


def token(time_ns: int, id: str) -> str:
    """A page's `next`, from its last row. A query's model checks one that comes back."""
    return f"{time_ns}_{id}"


def before(
    query: sa.Select[*Columns],
    token: str | None,
    time: sa.ColumnElement[Any],
    id: sa.ColumnElement[Any],
) -> sa.Select[*Columns]:
    """Latest first, from after the row that the token was made of, if there is one."""
    if token:
        digits, _, last = token.partition("_")
        time_ns = min(int(digits), 2**63 - 1)
        query = query.where(time <= time_ns, (time < time_ns) | (id < last))
    return query.order_by(time.desc(), id.desc())


def prefer_indexes(db: sa.Connection) -> None:
    """With statistics that are stale, PostgreSQL would read every match and sort them."""
    if db.dialect.name == "postgresql":
        db.execute(sa.text("SET LOCAL enable_sort = off"))
        # A sort that is needed now looks so costly that it would take half a second to compile.
        db.execute(sa.text("SET LOCAL jit = off"))
