"""Tasks in a database, each with whatever else its keeper must remember."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Generic, Self, TypeVar

import sqlalchemy as sa

from trunkline.storage import exclusive, upsert
from trunkline.storage.columns import AsProto, Mapper, Row, as_it_is
from trunkline.storage.prepared import Prepared
from trunkline.storage.sealed import Sealed
from trunkline.tasks.briefs import brief_of
from trunkline.tasks.replicas import LIVING
from trunkline_protocols import a2a
from trunkline_protocols.a2a.parts import copy, derived_id, to_json
from trunkline_protocols.a2a.tasks import ENDED, WAITING, add_turn, set_status, state_name
from trunkline_protocols.errors import Conflict, Invalid, NotFound
from trunkline_protocols.extension import MASKED, SKILL_ID

_PAGE_SIZE = 50
_PAGE_BYTES = 16 * 2**20
"""A page ends early once its tasks come to this."""
ERASED = "erased-"


def erased_id(scope: str, chosen: str) -> str:
    """What is kept in place of an id that someone chose. It is the same for the same id."""
    return ERASED + derived_id(scope, chosen)


@dataclass(frozen=True, kw_only=True)
class Content:
    """The part of a record that holds what users and agents wrote."""

    task: a2a.Task


@dataclass(frozen=True, kw_only=True)
class Record:
    """A stored task. To change one, save a changed copy."""

    owner: str
    content: Content
    version: int = 0
    """How many times it has been saved."""
    epoch: int = 0
    """The version at which its status was last set. A worker from an earlier one is too late."""
    worker: str = ""
    """The replica that set it."""
    takeovers: int = 0
    """How many workers have died, or been stopped, since it was last set to work."""
    indexed: Row = field(default_factory=dict, repr=False, compare=False)
    """Its indexed columns as they are stored, so that a save touches only indexes that change."""

    @property
    def task(self) -> a2a.Task:
        return self.content.task

    @property
    def id(self) -> str:
        return self.task.id

    @property
    def ended(self) -> bool:
        return self.task.status.state in ENDED

    @property
    def waiting(self) -> bool:
        return self.task.status.state in WAITING

    @property
    def working(self) -> bool:
        return not (self.ended or self.waiting)

    @property
    def status_ns(self) -> int:
        """When its status was set."""
        return self.task.status.timestamp.ToNanoseconds()

    def with_task(self, task: a2a.Task) -> Self:
        return replace(self, content=replace(self.content, task=task))

    def with_status(self, new: a2a.TaskStatus) -> Self:
        set_status(task := copy(self.task), new)
        return self.with_task(task)

    def with_turn(self, message: a2a.Message) -> Self:
        add_turn(task := copy(self.task), message)
        return self.with_task(task)

    def owned_by(self, owner: str | None) -> Self:
        if owner not in (None, self.owner):
            raise NotFound(f"task {self.id} not found", rule="ownership")
        return self

    def check_takes(self, answer: a2a.Message) -> None:
        if answer.context_id and answer.context_id != self.task.context_id:
            raise Invalid(f"task {self.id} is not in context {answer.context_id}")
        if not self.waiting:
            state = state_name(self.task.status.state)
            raise Conflict(f"task {self.id} is {state}, and is not waiting for an answer")


R = TypeVar("R", bound=Record)


class TaskTables(Generic[R]):
    """A table with a column for each field of a record, and tables of receipts and of pushes."""

    def __init__(self, record: type[R], name: str, *indexes: sa.Index) -> None:
        self._mapper = Mapper(record, {"epoch": "move"})
        self.metadata = sa.MetaData()
        self.table = sa.Table(
            name,
            self.metadata,
            sa.Column("id", sa.Text, primary_key=True),
            sa.Column("context_id", sa.Text, nullable=False),
            sa.Column("state", sa.Text, nullable=False),
            sa.Column("updated_ns", sa.BigInteger, nullable=False),
            *self._mapper.columns,
            sa.Column("brief", AsProto(a2a.Task)),
            sa.Index(f"{name}_by_owner", "owner", "updated_ns"),
            sa.Index(f"{name}_by_state", "state", "updated_ns"),
            *indexes,
        )
        self.receipts = sa.Table(
            "receipts",
            self.metadata,
            sa.Column("owner", sa.Text, primary_key=True),
            sa.Column("message_id", sa.Text, primary_key=True),
            sa.Column("task_id", sa.Text, nullable=False),
            sa.Index("receipts_by_task", "task_id"),
        )
        self.pushes = sa.Table(
            "pushes",
            self.metadata,
            sa.Column("task_id", sa.Text, primary_key=True),
            sa.Column("id", sa.Text, primary_key=True),
            sa.Column("config", Sealed(AsProto(a2a.PushConfig)), nullable=False),
            sa.Column("legacy", sa.Boolean, nullable=False),
            sa.Column("sent_ns", sa.BigInteger, nullable=False),
            sa.Column("failures", sa.Integer, nullable=False),
            sa.Column("retry_at", sa.Double, nullable=False),
            sa.Column("open", sa.Boolean, nullable=False),
            sa.Index("pushes_by_open", "open"),
        )
        c, names = self.table.c, self._mapper.names
        self.at_work = c.state == "WORKING"
        """It needs a worker. A record with a `followed` field can say so while it waits, too."""
        if "followed" in names:
            self.at_work |= c.followed == sa.true()
        self.brief = sa.func.coalesce(c.brief, c.task).label("task")
        self.select = sa.select(*(as_it_is(c[name]) for name in names))
        briefly = (self.brief if name == "task" else c[name] for name in names)
        self.select_briefs = sa.select(*map(as_it_is, briefly))
        this = c.id == sa.bindparam("key")
        one = self.select.where(this)
        self.by_id, self.lock = Prepared(one), Prepared(one.with_for_update())
        self.lock_version = Prepared(sa.select(c.version).where(this).with_for_update())
        self.insert = Prepared(self.table.insert())
        unchanged = c.version == sa.bindparam("read_at")
        self.update = Prepared(self.table.update().where(this, unchanged).returning(c.version))
        either = (self.receipts.c.message_id == sa.bindparam(name) for name in ("id", "erased"))
        receipt = sa.select(self.receipts.c.task_id).filter_by(owner=sa.bindparam("owner"))
        self.find_receipt = Prepared(receipt.where(sa.or_(*either)))
        self.add_receipt = Prepared(self.receipts.insert())
        indexed = {each.key for index in self.table.indexes for each in index.columns}
        self._indexed = indexed.intersection(names)

    def to_row(self, record: R) -> Row:
        row, status = self._mapper.dump(record), record.task.status
        row["brief"] = brief_of(record.task, len(row["task"]))
        row["state"], row["updated_ns"] = state_name(status.state), status.timestamp.ToNanoseconds()
        return row

    def from_row(self, values: Sequence[Any]) -> R:
        record = self._mapper.load(row := dict(zip(self._mapper.names, values, strict=True)))
        record.indexed.update(self.indexed_in(row))
        return record

    def indexed_in(self, row: Row) -> Row:
        return {name: row[name] for name in self._indexed}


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

    def resume(self, worked_on: R) -> R:
        """As `get`, unless nobody has saved it since: then it is its worker's own."""
        found = self._tables.lock_version(self.db, key=worked_on.id)
        return worked_on if found and found[0][0] == worked_on.version else self.get(worked_on.id)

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
        """Write all of it, and give the copy to go on with. An older copy cannot be saved."""
        version = record.version + 1
        if moved:
            takeovers = record.takeovers if record.working else 0
            saved = replace(
                record,
                version=version,
                epoch=version,
                worker=self._replica,
                takeovers=takeovers,
                indexed={},
            )
            self.moved[record.id] = saved
            self.restated.pop(record.id, None)
            self.changed.append(saved)
        else:
            saved = replace(record, version=version, indexed={})
        row = self._tables.to_row(saved)
        saved.indexed.update(self._tables.indexed_in(row))
        for name, _ in saved.indexed.items() & record.indexed.items():
            del row[name]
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
        for record in self.read(left.limit(_PAGE_SIZE).with_for_update(skip_locked=True)):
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
        if first and not _repeats(message, owner, first.task):
            raise reused(message)
        return first

    def receive(self, owner: str, message_id: str, task_id: str) -> None:
        self._tables.add_receipt(self.db, owner=owner, message_id=message_id, task_id=task_id)

    def page(
        self, owner: str, query: a2a.ListTasksRequest, *conditions: sa.ColumnElement[bool]
    ) -> a2a.ListTasksResponse:
        """One owner's tasks, latest first."""
        c = self._tables.table.c
        wanted = [c.owner == owner, *conditions]
        if query.context_id:
            wanted.append(c.context_id == query.context_id)
        if query.status:
            wanted.append(c.state == state_name(query.status))
        if query.HasField("status_timestamp_after"):
            after = query.status_timestamp_after.ToNanoseconds()
            wanted.append(c.updated_ns >= max(0, min(after, 2**63 - 1)))
        total = self.db.scalar(sa.select(sa.func.count()).where(*wanted))
        if query.page_token:
            wanted.append(sa.tuple_(c.updated_ns, c.id) < _position(query.page_token))
        size = query.page_size or _PAGE_SIZE
        stored = c.task if query.include_artifacts else self._tables.brief
        latest = sa.select(c.updated_ns, c.id, sa.func.length(stored).label("bytes")).where(*wanted)
        order = c.updated_ns.desc(), c.id.desc()
        rows = self.db.execute(latest.order_by(*order).limit(size + 1)).all()
        fitting = bisect_left(list(accumulate(row.bytes for row in rows)), _PAGE_BYTES) + 1
        shown = rows[: min(size, fitting)]
        chosen = sa.select(stored).where(c.id.in_([row.id for row in shown]))
        tasks = list(self.db.scalars(chosen.order_by(*order)))
        if not query.include_artifacts:
            for task in tasks:
                task.ClearField("artifacts")
        token = f"{shown[-1].updated_ns}_{shown[-1].id}" if len(rows) > len(shown) else ""
        return a2a.ListTasksResponse(
            tasks=tasks, next_page_token=token, page_size=size, total_size=total
        )


def reused(message: a2a.Message) -> Conflict:
    why = "was used for another message; give each message an id of its own"
    return Conflict(f"messageId {message.message_id!r} {why}", rule="messageId")


def _repeats(message: a2a.Message, owner: str, task: a2a.Task) -> bool:
    """By the task's history, so that nothing is kept of a message once that is erased."""
    contexts = message.context_id, erased_id(owner, message.context_id)
    if message.task_id not in ("", task.id) or (contexts[0] and task.context_id not in contexts):
        return False
    for position, kept in enumerate(task.history):
        if kept.message_id == message.message_id and kept.role == message.role:
            to_same_task = bool(message.task_id or message.context_id) or position == 0
            skills = [each.metadata.fields.get(SKILL_ID) for each in (kept, message)]
            if MASKED in kept.metadata or MASKED in message.metadata:
                return to_same_task and fingerprint(kept) == fingerprint(message)
            return to_same_task and skills[0] == skills[1] and _same_parts(kept, message)
    return True


def fingerprint(message: a2a.Message) -> str:
    """Of a message as it came, before any guardrail masked it.

    It is long enough to catch an id that is reused by mistake, and too short to give a value away.
    """
    if MASKED in message.metadata:
        return message.metadata.fields[MASKED].string_value
    skill = message.metadata.fields.get(SKILL_ID)
    return derived_id(skill and skill.string_value, [*map(to_json, message.parts)])[:4]


def _same_parts(one: a2a.Message, other: a2a.Message) -> bool:
    """By value, since 3 and 3.0 are stored differently."""
    return one.parts == other.parts or [*map(to_json, one.parts)] == [*map(to_json, other.parts)]


def _position(page_token: str) -> tuple[int, str]:
    updated_ns, _, task_id = page_token.partition("_")
    if not (
        updated_ns.isdecimal() and len(updated_ns) < 20 and int(updated_ns) < 2**63 and task_id
    ):
        raise Invalid("pageToken is not one that this agent gave out")
    return int(updated_ns), task_id
