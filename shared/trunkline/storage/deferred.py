"""Writes that wait for the end of their transaction, where one statement makes all of a kind."""

from collections import defaultdict
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

import sqlalchemy as sa

T = TypeVar("T")
Deferred = list[tuple[Callable[[sa.Connection, list[Any]], None], Any]]
DEFERRED: ContextVar[Deferred] = ContextVar("deferred")
"""Of the transaction that this thread is running."""


def defer(write: Callable[[sa.Connection, list[T]], None], item: T) -> None:
    """Just before the commit, `write` is given this item and the transaction's others, in order."""
    DEFERRED.get().append((write, item))


def write_deferred(db: sa.Connection) -> None:
    kinds = defaultdict(list)
    for write, item in DEFERRED.get():
        kinds[write].append(item)
    for write, items in kinds.items():
        write(db, items)
