"""The turns of chats at the OpenAI-compatible door: which task each went to, and its reply."""

import secrets
from dataclasses import asdict, dataclass, field

import sqlalchemy as sa

from trunkline.storage.columns import AsJson
from trunkline.storage.sealed import Sealed
from trunkline_gateway.hops import HOPS

NO_QUESTION = "none"
"""As `IN_REPLY_TO`, it keeps a message from answering anything."""
_MOST_ALIKE = 20


@dataclass(frozen=True, kw_only=True)
class ChatTurn:
    """One message of a user's, and the reply to it. It is stored before the message is sent."""

    id: str
    """What the marker of its reply says."""
    owner: str
    key: str
    """A digest of the message and of the turn that it follows. A repeat has the same."""
    created_ns: int
    opening: str
    """The first turn of its chat."""
    heard: tuple[str, ...]
    """A digest of each of the history's last messages, ending with this one."""
    context_id: str
    message_id: str
    in_reply_to: str = NO_QUESTION
    """The one question that it may answer, or "" to leave that to routing."""
    approval_id: str = ""
    """The approval that the message says yes or no to."""
    task_id: str = ""
    reply: str | None = None
    """Without its marker. It is None until the reply is whole."""
    exchange: str = ""
    """A digest of the message and the reply, to find the turn by if its marker is removed."""
    open_tasks: dict[str, str] = field(default_factory=dict)
    """The chat's unfinished tasks, each with how it stood when the user was last told."""


TURNS = sa.Table(
    "chat_turns",
    HOPS.metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    *(
        sa.Column(name, sa.Text, nullable=False)
        for name in (
            *("key", "opening", "context_id", "message_id", "in_reply_to", "approval_id"),
            *("task_id", "exchange"),
        )
    ),
    sa.Column("created_ns", sa.BigInteger, nullable=False),
    sa.Column("heard", AsJson(tuple[str, ...]), nullable=False),
    sa.Column("reply", AsJson(str)),
    sa.Column("open_tasks", AsJson(dict[str, str]), nullable=False),
    sa.Index("chat_turns_by_key", "owner", "key", "created_ns"),
    sa.Index("chat_turns_by_exchange", "owner", "exchange", "created_ns"),
    sa.Index("chat_turns_by_context", "owner", "context_id", "created_ns"),
    sa.Index("chat_turns_by_task", "task_id"),
)
SALTS = sa.Table(
    "chat_salts",
    HOPS.metadata,
    sa.Column("owner", sa.Text, primary_key=True),
    sa.Column("salt", Sealed(), nullable=False),
)
"""A digest is of a message as it was written. Without its salt, a dump would let anyone find
what a guardrail had masked, by trying each value in the masked text."""
_c = TURNS.c


@dataclass(frozen=True)
class ChatTurns:
    """One owner's turns, in one transaction. Each lookup reads a few rows, by an index."""

    db: sa.Connection
    owner: str

    def salt(self) -> str:
        """It is made on first use, so hold the owner's lock."""
        salt: str | None = self.db.scalar(sa.select(SALTS.c.salt).filter_by(owner=self.owner))
        if salt is None:
            salt = secrets.token_hex(16)
            self.db.execute(SALTS.insert().values(owner=self.owner, salt=salt))
        return salt

    def get(self, turn_id: str) -> ChatTurn | None:
        query = TURNS.select().where(_c.owner == self.owner, _c.id == turn_id)
        return next((ChatTurn(**row) for row in self.db.execute(query).mappings()), None)

    def with_key(self, key: str) -> ChatTurn | None:
        return next(iter(self._latest(1, _c["key"] == key)), None)

    def with_exchange(self, exchange: str) -> list[ChatTurn]:
        return self._latest(_MOST_ALIKE, _c.exchange == exchange)

    def last_after(self, turn: ChatTurn) -> ChatTurn | None:
        """The latest turn in the same context, if any has followed an opening."""
        return next(
            iter(self._latest(1, _c.context_id == turn.context_id, _c.id != _c.opening)), None
        )

    def add(self, turn: ChatTurn) -> ChatTurn:
        self.db.execute(TURNS.insert(), asdict(turn))
        return turn

    def change(self, turn_id: str, **values: object) -> None:
        self.db.execute(TURNS.update().filter_by(owner=self.owner, id=turn_id).values(values))

    def drop_unsent(self, turn_id: str) -> None:
        self.db.execute(TURNS.delete().filter_by(owner=self.owner, id=turn_id, task_id=""))

    def _latest(self, most: int, *conditions: sa.ColumnElement[bool]) -> list[ChatTurn]:
        query = TURNS.select().where(_c.owner == self.owner, *conditions)
        rows = self.db.execute(query.order_by(_c.created_ns.desc()).limit(most))
        return [ChatTurn(**row) for row in rows.mappings()]
