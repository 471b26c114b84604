"""What concerns people: approvals, conversations that are handed to them, and their memory."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from trunkline_protocols.extension import Approval, Json, Packet, Value

ApprovalState = Literal["pending", "approved", "committed", "denied", "expired", "withdrawn"]


class ApprovalQuery(Value, extra="forbid"):
    detail: bool = False
    underway: bool = False


class ApprovalDetail(Approval):
    task: str
    requester: str
    summary: str
    state: ApprovalState
    # Release 0.1 does not send these three.
    reason: str = ""
    decidable: bool = True
    underway: bool = False
    expires: str
    agreed: int = 0
    """How many have approved it so far, apart from its owner."""


class Verdict(Value, extra="forbid"):
    decision: Literal["approve", "deny"]
    reason: str | None = Field(default=None, max_length=1000)
    """The requester is told it."""


class Commitment(Value, extra="forbid"):
    confirmation: bool = False
    """It only lets the skill go on, as it would have if it had been named."""


class InputReport(Value, extra="forbid"):
    """A task's whole input, once its service has read it from words and answers."""

    input: Json
    written: bool = False
    """The task has made a write, so its amount stays counted however it ends."""


class ConversationQuery(Value, extra="forbid"):
    context_id: str = Field(default="", alias="contextId")


class ConversationOwner(Value):
    owner: str | None
    skill: str | None


class Said(Value):
    """A message in a queued conversation."""

    role: Literal["user", "agent"]
    text: str
    author: str = Field(default="", exclude_if=lambda author: not author)
    """The agent of an earlier task, or the queue for its staff. Unset, it is `user` or `from`."""


class Queued(Value, validate_by_name=True, serialize_by_alias=True):
    """A conversation that waits for a person."""

    task: str
    queue: str
    user: str
    agent: str = Field(validation_alias="from", serialization_alias="from")
    packet: Packet
    messages: list[Said]
    """The conversation so far, oldest first."""

    def author_of(self, said: Said) -> str:
        return said.author or (self.user if said.role == "user" else self.agent)


class StaffReply(Value, extra="forbid"):
    text: str = Field(min_length=1)
    close: bool = False


Kind = Literal["fact", "judgement"]


class Note(Value, extra="forbid", allow_inf_nan=False):
    """A write."""

    value: JsonValue
    kind: Kind
    source: str = Field(min_length=1, max_length=500)
    """What it rests on, in the writer's words."""
    version: int = Field(default=0, ge=0)
    """The version that it replaces, or 0 for a new entry."""
    expire_seconds: float | None = Field(default=None, gt=0)
    write_id: str = Field(default="", max_length=200)
    """The same for each try of one write, so that a retry is no conflict."""


class Memory(Value):
    """An entry. Its `author` and `task` are the gateway's word, and not the writer's."""

    namespace: str
    key: str
    value: JsonValue
    kind: Kind
    source: str
    author: str
    task: str
    version: int
    expires: datetime


class Selection(Value, extra="forbid"):
    """A namespace, or one key in it. With neither, it is the caller's whole memory."""

    namespace: str | None = None
    key: str | None = None


class Place(Value, extra="forbid"):
    namespace: str
    key: str


class Versioned(Place):
    version: int


class Whose(Value, extra="forbid"):
    user: str | None = None


class Erased(Value):
    erased: int
