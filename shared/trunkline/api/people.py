"""What concerns people: approvals, conversations that are handed to them, and their memory."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from trunkline_protocols.extension import Approval, CamelValue, Json, Packet, Value

ApprovalState = Literal["pending", "approved", "committed", "denied", "expired", "withdrawn"]
ApprovalOutcome = Literal[
    "pending",
    "underway",  # it was given, and its task is at work on it
    "approved",  # it was given, and its task has gone on to ask something else
    "completed",
    "not_completed",  # it was given, and then rejected, failed or never taken up
    "denied",  # by a person
    "refused",  # by the gateway, whose rules no longer allowed it when someone said yes
    "withdrawn",
    "expired",
]
People = dict[str, str | None]
"""By capacity, such as `manager`. The requester is told a name only if the approval names it."""


class PageQuery(Value, extra="forbid"):
    before: str = Field(default="", pattern=r"^([0-9]{1,19}_[0-9a-f-]{1,64})?$")
    """The `next` of the page before."""
    limit: int = Field(default=20, ge=1, le=100)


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
    outcome: ApprovalOutcome | None = None
    """What has come of it. Release 0.1 does not say."""
    failure: str = ""
    """Why it did not complete, for its requester and those who decided it."""
    deciders: People = {}
    denier: People = {}


class Decided(Value):
    """One person's decision, with how its approval stands now."""

    decision: Literal["approve", "deny"]
    at: float
    """In seconds since 1970."""
    approval: ApprovalDetail


class Decisions(Value):
    decisions: list[Decided]
    next: str | None
    """The `before` of the next page, if there is one."""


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


Turn = Literal["user", "staff"]
Awaited = Literal[Turn, "approver"]


class ConversationSummary(CamelValue):
    context_id: str
    title: str
    """The start of its first request."""
    updated: float
    waits_for: Awaited | None


class Conversations(Value):
    conversations: list[ConversationSummary]
    next: str | None
    """The `before` of the next page, if there is one. A short page need not be the last."""


class ConversationPageQuery(PageQuery):
    context_id: str = Field(alias="contextId", pattern=r"^[^\x00]+$")


class ConversationTask(Value):
    task: Json
    """As A2A gives it."""
    times: dict[str, float]
    """When each message was said, by its id, in seconds since 1970."""
    whole: bool
    """If not, its result was too large to include. A2A's `GetTask` has it."""


class Conversation(Value):
    tasks: list[ConversationTask]
    """The one that its user last spoke to comes first."""
    next: str | None


class Said(Value):
    """A message in a queued conversation."""

    role: Literal["user", "agent"]
    text: str
    author: str = Field(default="", exclude_if=lambda author: not author)
    """The agent of an earlier task, or the queue for its staff. Unset, it is `user` or `from`."""
    staff: str = Field(default="", exclude_if=lambda staff: not staff)
    """The member of staff who wrote it."""
    at: float | None = None
    """In seconds since 1970. Release 0.1 does not say."""


class Queued(Value, validate_by_name=True, serialize_by_alias=True):
    """A conversation that waits for a person."""

    task: str
    queue: str
    user: str
    agent: str = Field(validation_alias="from", serialization_alias="from")
    packet: Packet
    messages: list[Said]
    """The conversation so far, oldest first."""
    turn: Turn | None = None
    """Who is to write next, unless it is closed."""

    def author_of(self, said: Said) -> str:
        if said.staff:
            return f"{said.staff} ({said.author})"
        return said.author or (self.user if said.role == "user" else self.agent)


class StaffReply(Value, extra="forbid"):
    text: str = Field(min_length=1)
    close: bool = False
    id: str = Field(default="", max_length=200)
    """The same for each try of one reply, so that it is posted once."""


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
