"""A page of one owner's tasks, for `ListTasks`."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import sqlalchemy as sa

from trunkline.tasks.tables import TaskTables
from trunkline_protocols import a2a
from trunkline_protocols.a2a.tasks import state_name
from trunkline_protocols.errors import Invalid

_PAGE_SIZE = 50
_PAGE_BYTES = 16 * 2**20
"""A page ends early once its tasks come to this."""


def page(
    db: sa.Connection,
    tables: TaskTables[Any],
    owner: str,
    query: a2a.ListTasksRequest,
    conditions: Sequence[sa.ColumnElement[bool]],
) -> a2a.ListTasksResponse:
    c = tables.table.c
    wanted = [c.owner == owner, *conditions]
    if query.context_id:
        wanted.append(c.context_id == query.context_id)
    if query.status:
        wanted.append(c.state == state_name(query.status))
    if query.HasField("status_timestamp_after"):
        after = query.status_timestamp_after.ToNanoseconds()
        wanted.append(c.updated_ns >= max(0, min(after, 2**63 - 1)))
    total = db.scalar(sa.select(sa.func.count()).where(*wanted))
    if query.page_token:
        wanted.append(sa.tuple_(c.updated_ns, c.id) < _position(query.page_token))
    size = query.page_size or _PAGE_SIZE
    stored = c.task if query.include_artifacts else tables.brief
    latest = sa.select(c.updated_ns, c.id, sa.func.length(stored).label("bytes")).where(*wanted)
    order = c.updated_ns.desc(), c.id.desc()
    rows = db.execute(latest.order_by(*order).limit(size + 1)).all()
    fitting = bisect_left(list(accumulate(row.bytes for row in rows)), _PAGE_BYTES) + 1
    shown = rows[: min(size, fitting)]
    chosen = sa.select(stored).where(c.id.in_([row.id for row in shown]))
    tasks = list(db.scalars(chosen.order_by(*order)))
    if not query.include_artifacts:
        for task in tasks:
            task.ClearField("artifacts")
    token = f"{shown[-1].updated_ns}_{shown[-1].id}" if len(rows) > len(shown) else ""
    return a2a.ListTasksResponse(
        tasks=tasks, next_page_token=token, page_size=size, total_size=total
    )


def _position(page_token: str) -> tuple[int, str]:
    updated_ns, _, task_id = page_token.partition("_")
    if not (
        updated_ns.isdecimal() and len(updated_ns) < 20 and int(updated_ns) < 2**63 and task_id
    ):
        raise Invalid("pageToken is not one that this agent gave out")
    return int(updated_ns), task_id
