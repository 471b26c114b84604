"""Reading and saving stored tasks, within one transaction."""

from collections import deque
from typing import Any, Generic

import sqlalchemy as sa

from trunkline.frozen import replace
from trunkline.storage import exclusive, upsert
from trunkline.tasks import listing
from trunkline.tasks.repeats import erased_id, is_repeat, reused
from trunkline.tasks.replicas import LIVING
from trunkline.tasks.tables import R, TaskTables
from trunkline_protocols import a2a
from trunkline_protocols.errors import NotFound

_TAKEN_AT_ONCE = 50


class Records(Generic[R]):
    """One transaction's view of the records."""

    def __init__(self, db: sa.Connection, tables: TaskTables[R], replica: str = "") -> None:
        self.db = db
        self._replica = replica
        self._tables = tables
        self.moved: dict[str, R] = {}
        """Those whose status has changed, to be announced once this commits."""
        self.restated: dict[str, R] = {}
        self.changed: deque[R] = deque()
        """Each that was moved or restated, until the engine has seen to what follows from that."""

    def exclusive(self, name: str) -> None:
        exclusive(self.db, name)

    def get(self, task_id: str, owner: str | None = None, *, lock: bool = True) -> R:
        query = self._tables.lock if lock else self._tables.by_id
        if not (found := query(self.db, key=task_id)):
            raise NotFound(f"task {task_id} not found")
        return self._tables.from_row(found[0]).owned_by(owner)

    def where(self, *conditions: sa.ColumnElement[bool]) -> list[R]:
        """Oldest first."""
        query = self._tables.select.where(*conditions)
        return self.read(query.order_by(self._tables.table.c.updated_ns))

    def briefs(self, *conditions: sa.ColumnElement[bool]) -> list[R]:
        """As `where`, without the parts of large results. To save one would lose those."""
        query = self._tables.select_briefs.where(*conditions)
        return self.read(query.order_by(self._tables.table.c.updated_ns))

    def read(self, query: sa.Select[*tuple[Any, ...]]) -> list[R]:
        return [self._tables.from_row(row) for row in self.db.execute(query)]

    def brief(self, task_id: str) -> R:
        if not (found := self.briefs(self._tables.table.c.id == task_id)):
            raise NotFound(f"task {task_id} not found")
        return found[0]

    def save(self, record: R, *, moved: bool = True) -> R:
        """Store it, and give the copy to go on with. An older copy cannot be saved."""
        saved = replace(record, version=(version := record.version + 1))
        if moved:
            takeovers = record.takeovers if record.working else 0
            saved = replace(saved, epoch=version, worker=self._replica, takeovers=takeovers)
        row, saved = self._tables.to_row(saved), self._tables.as_stored(saved)
        if moved:
            self.moved[record.id] = saved
            self.restated.pop(record.id, None)
            self.changed.append(saved)
        if version == 1:
            self._tables.insert(self.db, id=record.id, context_id=record.task.context_id, **row)
        elif not self._tables.update(self.db, key=record.id, read_at=record.version, **row):
            raise RuntimeError(f"task {record.id} has been saved since this copy of it was read")
        return saved

    def save_erased(self, record: R) -> None:
        """Save one whose context has its `erased_id`, and give its messages theirs."""
        table, receipts = self._tables.table, self._tables.receipts
        self.save(record, moved=False)
        context = {"context_id": record.task.context_id}
        self.db.execute(table.update().filter_by(id=record.id).values(context))
        taken = receipts.delete().filter_by(task_id=record.id).returning(*receipts.c)
        for row in self.db.execute(taken).mappings().all():
            erased = erased_id(row["owner"], row["message_id"])
            upsert(self.db, receipts, {**row, "message_id": erased})

    def restate(self, record: R) -> R:
        """Save a new status and history for a task, and leave it its worker."""
        saved = self.save(record, moved=False)
        (self.moved if record.id in self.moved else self.restated)[record.id] = saved
        self.changed.append(saved)
        return saved

    def take_over(self) -> int:
        """Make ours some of the working tasks whose replica has gone. Says how many."""
        c = self._tables.table.c
        left = self._tables.select.where(self._tables.at_work, c.worker.not_in(LIVING))
        for record in self.read(left.limit(_TAKEN_AT_ONCE).with_for_update(skip_locked=True)):
            self.save(replace(record, takeovers=record.takeovers + 1))
        self.changed.clear()  # only their worker has
        return len(self.moved)

    def ours(self) -> set[tuple[str, int, bool]]:
        """The id and epoch of each task that this replica should work on, and if it waits."""
        c = self._tables.table.c
        query = sa.select(c.id, c.epoch, c.state).where(self._tables.at_work)
        rows = self.db.execute(query.where(c.worker == self._replica))
        return {(row.id, row.epoch, row.state != "WORKING") for row in rows}

    def delete(self, *conditions: sa.ColumnElement[bool]) -> None:
        """A message that went to one of them is then no longer known for a repeat."""
        tables = self._tables
        ids = sa.select(tables.table.c.id).where(*conditions)
        for table in tables.receipts, tables.pushes:
            self.db.execute(table.delete().where(table.c.task_id.in_(ids)))
        self.db.execute(tables.table.delete().where(*conditions))

    def received(self, owner: str, message: a2a.Message) -> R | None:
        """The task that this message has already gone to. Raises if only its id is the same."""
        self.exclusive(f"{owner} {message.message_id}")
        ids = {"id": message.message_id, "erased": erased_id(owner, message.message_id)}
        found = self._tables.find_receipt(self.db, owner=owner, **ids)
        first = self.get(found[0][0], lock=False) if found else None
        if first and not is_repeat(message, owner, first.task):
            raise reused(message)
        return first

    def receive(self, owner: str, message_id: str, task_id: str) -> None:
        self._tables.add_receipt(self.db, owner=owner, message_id=message_id, task_id=task_id)

    def page(
        self, owner: str, query: a2a.ListTasksRequest, *conditions: sa.ColumnElement[bool]
    ) -> a2a.ListTasksResponse:
        """One owner's tasks, latest first."""
        return listing.page(self.db, self._tables, owner, query, conditions)
