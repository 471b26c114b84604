"""Paging through rows by their place in a list, so that a late page costs what the first does."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar, TypeVarTuple

import sqlalchemy as sa

from trunkline.api.pages import Page, PageQuery

T = TypeVar("T")
Columns = TypeVarTuple("Columns")
Place = tuple[int, str]
"""What a list is sorted by: most often a time and an id."""


def token(number: int, id: str) -> str:
    """A page's `next`, from the place of its last row. A query's model checks one that returns."""
    return f"{number}_{id}"


def place(token: str) -> Place:
    digits, _, id = token.partition("_")
    return min(int(digits), 2**63 - 1), id


def before(
    query: sa.Select[*Columns],
    token: str | None,
    time: sa.ColumnElement[Any],
    id: sa.ColumnElement[Any],
) -> sa.Select[*Columns]:
    """Latest first, from after the row that the token was made of, if there is one."""
    if token:
        time_ns, last = place(token)
        query = query.where(time <= time_ns, (time < time_ns) | (id < last))
    return query.order_by(time.desc(), id.desc())


def cut(rows: Sequence[T], asked: PageQuery, place_of: Callable[[T], Place]) -> Page[T]:
    """The first page of these rows. One row more than it holds shows that there is another."""
    shown = rows[: asked.limit]
    return Page(shown, token(*place_of(shown[-1])) if len(rows) > len(shown) else None)


def oldest_first(work: Iterable[T], asked: PageQuery, place_of: Callable[[T], Place]) -> Page[T]:
    """A page of open work, which is picked out for its reader in memory."""
    last = place(asked.before) if asked.before else None
    later = (each for each in work if last is None or place_of(each) > last)
    return cut(sorted(later, key=place_of), asked, place_of)


def prefer_indexes(db: sa.Connection) -> None:
    """With statistics that are stale, PostgreSQL would read every match and sort them."""
    if db.dialect.name == "postgresql":
        db.execute(sa.text("SET LOCAL enable_sort = off"))
        # A sort that is needed now looks so costly that it would take half a second to compile.
        db.execute(sa.text("SET LOCAL jit = off"))
