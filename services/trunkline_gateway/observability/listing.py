"""Pages of requests, the last to change first. Each reads one index backwards, and stops early."""

import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from trunkline.api.agents import LONGEST_CORRECTION, RouteSummary
from trunkline.api.pages import Page, PageQuery
from trunkline.api.tasks import TaskQuery, TaskSummary, UnsureQuery, UnsureTask
from trunkline.routing.corrections import Corrections, wording
from trunkline_gateway import pages
from trunkline_gateway.hops import HOPS, column
from trunkline_gateway.observability.indexes import (
    IS_BY_SKILL,
    IS_REQUEST,
    IS_UNSURE,
    STATES,
    first_skill,
)
from trunkline_gateway.routing.trainer import READ
from trunkline_protocols.a2a.parts import text_of

Row = sa.Row[Any]
Query = sa.Select[*tuple[Any, ...]]

_SUMMARIES = sa.select(
    *(column[name] for name in "id principal route legs state started_ns updated_ns".split())
)
_KEYS = sa.select(column.updated_ns, column.id)
_MANY = 1000
"""Of a user with more tasks than this, those of one state or skill are found by that instead."""
_MOST_READ = 2000
"""How many unsure requests one page looks through, for those that are left to correct."""


def requests(db: sa.Connection, asked: TaskQuery, owners: list[str]) -> Page[TaskSummary]:
    """Of these owners or, if there are none, of anyone."""
    pages.prefer_indexes(db)
    keys = _KEYS.where(*_in_period(asked))
    if asked.skill:
        keys = keys.where(first_skill(db) == asked.skill)
    found: list[tuple[int, str]] = []
    for way in _ways(db, asked, owners):
        if len(found) > asked.limit:  # then nothing older can be on the page
            way.append(column.updated_ns >= found[-1][0])
        found += map(tuple, db.execute(_newest(keys.where(*way), asked)))
        found = sorted(found, reverse=True)[: asked.limit + 1]
    page = pages.cut(found, asked, lambda place: place)
    ids = [*dict.fromkeys(id for _, id in page)]
    rows = {row.id: row for row in db.execute(_SUMMARIES.where(column.id.in_(ids)))}
    return Page([_summary(rows[id]) for id in ids if id in rows], page.next)


def _ways(db: sa.Connection, asked: TaskQuery, owners: list[str]) -> Iterator[list[Any]]:
    """Conditions that each fit one index. Adding "" to a column keeps its own index out of it."""
    by_state = [column.state + "" == asked.state] if asked.state else []
    for owner in owners or [""]:
        if owner and not ((asked.state or asked.skill) and _has_many(db, owner)):
            yield [IS_REQUEST, column.owner == owner, *by_state]
            continue
        by_owner = [column.owner + "" == owner] if owner else []
        for state in [asked.state] if asked.state else STATES:
            which = IS_BY_SKILL if asked.skill and state != "WORKING" else IS_REQUEST
            yield [which, column.state == state, *by_owner]


def _has_many(db: sa.Connection, owner: str) -> bool:
    theirs = sa.select(column.updated_ns).filter_by(owner=owner).order_by(column.updated_ns)
    return db.scalar(theirs.offset(_MANY).limit(1)) is not None


def _in_period(asked: TaskQuery) -> Iterator[sa.ColumnElement[bool]]:
    if asked.since:
        yield column.updated_ns >= _nanoseconds(asked.since)
    if asked.until:
        yield column.updated_ns < _nanoseconds(asked.until)
    if asked.still_seconds:
        yield column.updated_ns <= time.time_ns() - asked.still_seconds * 10**9


def _nanoseconds(moment: datetime) -> int:
    seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    return max(0, min(round(seconds * 10**6) * 1000, 2**63 - 1))


def unsure(
    db: sa.Connection, asked: UnsureQuery, corrections: Mapping[str, str]
) -> Page[UnsureTask]:
    """With `uncorrected`, a page may be short or empty, and still have another after it."""
    pages.prefer_indexes(db)
    corrected, seen = Corrections(corrections), set[str]()

    def is_left(text: str) -> bool:
        words = wording(text := text[:LONGEST_CORRECTION])
        is_new = words not in seen
        seen.add(words)
        return is_new and not corrected.label(text)

    found: list[UnsureTask] = []
    query = _SUMMARIES.add_columns(HOPS.brief).where(IS_UNSURE)
    for number, (row, is_last) in enumerate(_all(db, query, asked), start=1):
        said = row.task.history[row.route.begins_at :]
        text = text_of(said[0])[:READ].strip() if said else ""
        if text and (not asked.uncorrected or is_left(text)):
            found.append(
                UnsureTask(**dict(_summary(row)), text=text, runners_up=row.route.runners_up)
            )
        if not is_last and (len(found) == asked.limit or number == _MOST_READ):
            return Page(found, pages.token(row.updated_ns, row.id))
    return Page(found, None)


def _all(db: sa.Connection, query: Query, asked: PageQuery) -> Iterator[tuple[Row, bool]]:
    """Each row from there on, and whether it is the last. They are fetched as they are needed."""
    asked = PageQuery(before=asked.before)
    while rows := db.execute(_newest(query, asked)).all():
        page = pages.cut(rows, asked, lambda row: (row.updated_ns, row.id))
        yield from ((row, row is rows[-1]) for row in page)
        if not page.next:
            return
        asked = PageQuery(before=page.next)


def _newest(query: Query, asked: PageQuery) -> Query:
    """One more than a page, which shows whether there is another."""
    latest = pages.before(query, asked.before, column.updated_ns, column.id)
    return latest.limit(asked.limit + 1)


def _summary(row: Row) -> TaskSummary:
    first = row.legs[0].summary if row.legs else row.route.summary()
    return TaskSummary(
        task=row.id,
        user=row.principal.subject,
        **{key: first[key] for key in first.keys() & RouteSummary.model_fields},
        handed_to=row.route.skill or "" if row.legs else None,
        state=row.state,
        started=row.started_ns / 1e9,
        updated=row.updated_ns / 1e9,
    )
