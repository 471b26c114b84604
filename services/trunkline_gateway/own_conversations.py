"""A person's own conversations, to return to. They are read from their tasks, and never copied.

So whatever masks, expires or erases a task holds here too.
"""

from textwrap import shorten

import sqlalchemy as sa

from trunkline.api import people
from trunkline.api.pages import Page, PageQuery
from trunkline_gateway.hops import HOPS, WAITS_AT_AN_AGENT, Hop, Hops, column, from_the_end
from trunkline_gateway.pages import before, prefer_indexes, token
from trunkline_gateway.queued import turn_in
from trunkline_gateway.stamps import stamped
from trunkline_protocols.a2a.parts import text_of, to_json
from trunkline_protocols.a2a.tasks import awaits_another

_LOOKED_AT = 500
"""The most tasks that one page of the list goes through, however long its conversations are."""
_OPENING = 4
"""A title is looked for in this many tasks, since a conversation may open with a greeting."""
_MOST_WAITING = 20
_PAGE_BYTES = 4 * 2**20


def listed(db: sa.Connection, owner: str, page: PageQuery) -> Page[people.ConversationSummary]:
    """Latest first. Each is listed at the task that its owner last spoke to."""
    prefer_indexes(db)
    hops, same = Hops(db, HOPS), HOPS.table.alias().c
    last_heard = (
        sa.select(same.id)
        .where(same.owner == owner, same.context_id == column.context_id)
        .order_by(same.heard_ns.desc())
        .limit(1)
        .scalar_subquery()
    )
    is_last = (column.id == last_heard).label("is_last")
    tasks = sa.select(column.id, column.context_id, column.updated_ns, column.blank, is_last)
    query = before(tasks.filter_by(owner=owner), page.before, column.updated_ns, column.id)
    rows = hops.db.execute(query.limit(_LOOKED_AT)).all()
    found = [row for row in rows if row.is_last and not row.blank]
    # Content goes oldest first, so nothing is left beyond a task that is blank.
    stopped_at = rows[-1] if len(rows) == _LOOKED_AT and not rows[-1].blank else None
    end = found[page.limit - 1] if found[page.limit :] else stopped_at
    summaries = [
        people.ConversationSummary(
            context_id=row.context_id,
            title=_title(hops, owner, row.context_id),
            updated=row.updated_ns / 1e9,
            waits_for=_waits_for(_waiting(hops, owner, row.context_id, 1)),
        )
        for row in found[: page.limit]
    ]
    return Page(summaries, end and token(end.updated_ns, end.id))


def read(
    db: sa.Connection, owner: str, asked: people.ConversationPageQuery
) -> Page[people.ConversationTask]:
    """From the task last spoken to. The first page also has the older ones that still wait."""
    prefer_indexes(db)
    hops = Hops(db, HOPS)
    theirs = sa.select(column.id, column.heard_ns).filter_by(
        owner=owner, context_id=asked.context_id
    )
    query = before(theirs, asked.before, column.heard_ns, column.id)
    rows = hops.db.execute(query.limit(asked.limit + 1)).all()
    found: list[Hop] = []
    size = 0
    for row in rows[: asked.limit]:
        found.append(hops.brief(row.id))
        if (size := size + found[-1].task.ByteSize()) > _PAGE_BYTES:
            break
    more = token(found[-1].heard_ns, found[-1].id) if rows[len(found) :] else None
    if more and not asked.before:
        shown = {hop.id for hop in found}
        waiting = _waiting(hops, owner, asked.context_id, _MOST_WAITING)
        found += [hop for hop in waiting if hop.id not in shown]
    tasks = [_with_times(hops, hop) for hop in found if not hop.content.blank]
    return Page(tasks, more)


def _with_times(hops: Hops, hop: Hop) -> people.ConversationTask:
    times = {each.message.message_id: each.at for each in stamped(hops, hop)}
    times.pop("", None)  # its status has no message
    is_whole = all(artifact.parts for artifact in hop.task.artifacts[-1:])
    return people.ConversationTask(task=to_json(hop.task), times=times, whole=is_whole)


def _title(hops: Hops, owner: str, context_id: str) -> str:
    """Its first request."""
    theirs = sa.select(column.id, column.agent, column.started_ns).filter_by(
        owner=owner, context_id=context_id
    )
    opening = hops.db.execute(theirs.order_by(column.heard_ns).limit(_OPENING)).all()
    if not (first := min(opening, key=lambda row: (not row.agent, row.started_ns), default=None)):
        return ""  # it has just been erased
    hop = hops.brief(first.id)
    said = "".join(map(text_of, (hop.turns or hop.task.history)[:1]))[:400]
    return shorten(said, 100, placeholder="…").strip("…") or said.strip()[:100] or hop.skill


def _waiting(hops: Hops, owner: str, context_id: str, most: int) -> list[Hop]:
    query = from_the_end(HOPS.select_briefs.where(WAITS_AT_AN_AGENT), most)
    return hops.read(query.params(owner=owner, context_id=context_id))


def _waits_for(waiting: list[Hop]) -> people.Awaited | None:
    if not waiting:
        return None
    if waiting[0].queue:
        return turn_in(waiting[0])
    return "approver" if awaits_another(waiting[0].task) else "user"
