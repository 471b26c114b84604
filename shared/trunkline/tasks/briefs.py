"""A task's brief: a stored copy without the parts of its result, which is what listings read."""

import sqlalchemy as sa
from google.protobuf.message import DecodeError

from trunkline_protocols.a2a import Task
from trunkline_protocols.a2a.storable import repair
from trunkline_protocols.errors import Invalid

_SMALL_BYTES = 16 * 1024
"""A task up to this size is its own brief."""
_BATCH = 500


def brief_of(task: Task, size: int) -> bytes | None:
    if size <= _SMALL_BYTES or not task.artifacts:
        return None
    brief = Task(
        id=task.id,
        context_id=task.context_id,
        status=task.status,
        history=task.history,
        metadata=task.metadata or None,
    )
    brief.artifacts.add(metadata=task.artifacts[-1].metadata)  # its provenance
    return brief.SerializeToString()


def add_briefs(name: str) -> None:
    """For a migration. It also repairs each task that has something which JSON cannot hold."""
    from alembic import op

    op.add_column(name, sa.Column("brief", sa.LargeBinary))
    blobs = (sa.column(each, sa.LargeBinary) for each in ("task", "brief"))
    table, db, after = sa.table(name, sa.column("id", sa.Text), *blobs), op.get_bind(), ""
    small = sa.case((sa.func.length(table.c.task) <= _SMALL_BYTES, table.c.task))
    batch = sa.select(table.c.id, small).order_by(table.c.id).limit(_BATCH)
    while rows := db.execute(batch.where(table.c.id > after)).all():
        for task_id, read in rows:
            this = table.c.id == task_id
            stored = read or db.execute(sa.select(table.c.task).where(this)).scalar_one()
            try:
                repair(task := Task.FromString(stored))
            except (DecodeError, Invalid):  # nested too deeply, which must not stop an upgrade
                continue
            change = {"task": task.SerializeToString()} if task != Task.FromString(stored) else {}
            if brief := brief_of(task, len(stored)):
                change["brief"] = brief
            if change:
                db.execute(table.update().where(this).values(change))
        after = rows[-1].id
