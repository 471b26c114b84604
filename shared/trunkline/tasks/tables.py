"""A stored task, and the tables that hold it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Self, TypeVar

import sqlalchemy as sa

from trunkline.frozen import replace
from trunkline.storage.columns import AsProto, Mapper, Row, as_it_is
from trunkline.storage.prepared import Prepared
from trunkline.storage.sealed import Sealed
from trunkline.tasks.briefs import brief_of
from trunkline_protocols import a2a
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.a2a.tasks import ENDED, WAITING, add_turn, set_status, state_name
from trunkline_protocols.errors import Conflict, Invalid, NotFound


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
    stored: list[object] = field(default_factory=list, repr=False, compare=False)
    """Its columns at this version, so that a save writes only those that may have changed."""

    @property
    def task(self) -> a2a.Task:
        return self.content.task

    @property
    def id(self) -> str:
        return self.content.task.id

    @property
    def ended(self) -> bool:
        return self.content.task.status.state in ENDED

    @property
    def waiting(self) -> bool:
        return self.content.task.status.state in WAITING

    @property
    def working(self) -> bool:
        return not (self.ended or self.waiting)

    @property
    def status_ns(self) -> int:
        """When its status was set."""
        moment = self.task.status.timestamp
        return moment.seconds * 10**9 + moment.nanos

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
        self.insert = Prepared(self.table.insert())
        unchanged = c.version == sa.bindparam("read_at")
        self.update = Prepared(self.table.update().where(this, unchanged).returning(c.version))
        either = (self.receipts.c.message_id == sa.bindparam(name) for name in ("id", "erased"))
        receipt = sa.select(self.receipts.c.task_id).filter_by(owner=sa.bindparam("owner"))
        self.find_receipt = Prepared(receipt.where(sa.or_(*either)))
        self.add_receipt = Prepared(self.receipts.insert())

    def to_row(self, record: R) -> Row:
        """What a save is to write: all of a new record, and of any other what may have changed."""
        row, status = self._mapper.dump(record, record.stored), record.task.status
        row["brief"] = brief_of(record.task, len(row["task"]))
        row["state"], row["updated_ns"] = state_name(status.state), record.status_ns
        return row

    def from_row(self, values: Sequence[Any]) -> R:
        return self.as_stored(self._mapper.load(dict(zip(self._mapper.names, values, strict=True))))

    def as_stored(self, record: R) -> R:
        return replace(record, stored=self._mapper.snapshot(record))
