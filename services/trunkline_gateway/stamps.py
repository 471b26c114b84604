"""When each message of a task was said, and which member of staff wrote it.

A2A gives a message no time. A task's first message and its status have one already, so a task
that is never answered has no row here.
"""

import time
from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from trunkline.storage import upsert
from trunkline_gateway.hops import HOPS, Hop, Hops
from trunkline_protocols.a2a import Message
from trunkline_protocols.a2a.parts import derived_id

STAMPS = sa.Table(
    "stamps",
    HOPS.metadata,
    sa.Column("task_id", sa.Text, primary_key=True),
    sa.Column("message", sa.Text, primary_key=True),
    sa.Column("said_ns", sa.BigInteger, nullable=False),
    sa.Column("staff", sa.Text, nullable=False),
)
"""`message` is derived from the message's id, which is its sender's to choose."""


class Stamped(NamedTuple):
    message: Message
    at: float
    """In seconds since 1970."""
    staff: str


def note_reply(hops: Hops, asking: Hop, reply: Message, staff: str = "") -> None:
    """For a message that moves a task's status into its history. A first stamp is never changed."""
    for message, said_ns, by in (
        (asking.task.status.message, asking.status_ns, ""),
        (reply, time.time_ns(), staff),
    ):
        key = {"task_id": asking.id, "message": _key(message)}
        upsert(hops.db, STAMPS, key, said_ns=said_ns, staff=by)


def has_reply(hops: Hops, hop: Hop, reply: Message) -> bool:
    found = sa.select(STAMPS.c.said_ns).filter_by(task_id=hop.id, message=_key(reply))
    return hops.db.scalar(found) is not None


def stamped(hops: Hops, hop: Hop) -> Iterator[Stamped]:
    """A task's history, and then its status. One with no stamp has the time of the one before."""
    rows = hops.db.execute(STAMPS.select().filter_by(task_id=hop.id))
    known = {row.message: (row.said_ns, row.staff) for row in rows}
    said_ns = hop.lineage.started_ns
    for message in hop.task.history:
        noted_ns, staff = known.get(_key(message), (0, ""))
        yield Stamped(message, (said_ns := max(said_ns, noted_ns)) / 1e9, staff)
    _, staff = known.get(_key(last := hop.task.status.message), (0, ""))
    yield Stamped(last, max(said_ns, hop.status_ns) / 1e9, staff)


def _key(message: Message) -> str:
    return derived_id(message.role, message.message_id)
