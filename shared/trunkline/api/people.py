"""What concerns people: approvals, conversations that are handed to them, and their memory."""

from datetime import datetime
from typing import Literal

from pydantic import Field, JsonValue

from trunkline.api.pages import ShortPageQuery, WorkPageQuery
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


class ApprovalQuery(WorkPageQuery, extra="forbid"):
    detail: bool = False
    """Give each as an `ApprovalDetail`."""
    underway: bool = False
    """List the changes that the caller asked for or approved, and that have not finished."""


class ApprovalDetail(Approval):
    """An approval, as one of the people whom it concerns sees it."""

    task: str
    """The task that asked for it."""
    requester: str
    """The user who made the request."""
    summary: str
    """The question, as the agent worded it."""
    state: ApprovalState
    """How far it has come. It is `committed` once the agent has begun the change."""
    # Release 0.1 does not send these three.
    reason: str = ""
    """The reason that was given with its decision, or why it ended."""
    decidable: bool = True
    """Whether the caller can decide it now."""
    underway: bool = False
    """Whether it is approved, and its change has not finished."""
    expires: str
    """When it expires, if it is not decided."""
    agreed: int = 0
    """How many have approved it so far, apart from its owner."""
    outcome: ApprovalOutcome | None = None
    """What has come of it. Release 0.1 does not say."""
    failure: str = ""
    """Why it did not complete, for its requester and those who decided it."""
    deciders: People = {}
    """Who approved, by what they approved as. A name that the caller may not see is null."""
    denier: People = {}
    """Who said no, in the same form."""


class Decided(Value):
    """One person's decision, with how its approval stands now."""

    decision: Literal["approve", "deny"]
    """What they decided."""
    at: float
    """In seconds since 1970."""
    approval: ApprovalDetail
    """The approval, as it stands now."""


class Verdict(Value, extra="forbid"):
    """A person's decision on an approval."""

    decision: Literal["approve", "deny"]
    """The decision."""
    reason: str | None = Field(default=None, max_length=1000)
    """Why. The requester is told it."""


class Commitment(Value, extra="forbid"):
    """How an agent takes up an approval."""

    confirmation: bool = False
    """Whether it only confirms a skill that was chosen from words, and approves no effects."""


class InputReport(Value, extra="forbid"):
    """A task's whole input, once its service has read it from words and answers."""

    input: Json
    """The input."""
    written: bool = False
    """The task has made a write, so its amount stays counted however it ends."""


class ConversationQuery(Value, extra="forbid"):
    context_id: str = Field(default="", alias="contextId")
    """The conversation's A2A `contextId`."""


class ConversationOwner(Value):
    """Who has a conversation since it was handed off. Both are null if nobody has."""

    owner: str | None
    """The agent that owns it."""
    skill: str | None
    """The skill that the next message goes to."""


Turn = Literal["user", "staff"]
Awaited = Literal[Turn, "approver"]


class ConversationSummary(CamelValue):
    """One of the caller's own conversations."""

    context_id: str
    """Its A2A `contextId`."""
    title: str
    """The start of its first request."""
    updated: float
    """When it last moved, in seconds since 1970."""
    waits_for: Awaited | None
    """Whom it is waiting for, if it has an open task."""


class ConversationPageQuery(ShortPageQuery):
    context_id: str = Field(alias="contextId", pattern=r"^[^\x00]+$")
    """The conversation's A2A `contextId`."""


class ConversationTask(Value):
    """One task of a conversation, with its messages."""

    task: Json
    """As A2A gives it."""
    times: dict[str, float]
    """When each message was said, by its id, in seconds since 1970."""
    whole: bool
    """If not, its result was too large to include. A2A's `GetTask` has it."""


class Said(Value):
    """A message in a queued conversation."""

    role: Literal["user", "agent"]
    """Which side said it."""
    text: str
    """Its words."""
    author: str = Field(default="", exclude_if=lambda author: not author)
    """The agent of an earlier task, or the queue for its staff. Unset, it is `user` or `from`."""
    staff: str = Field(default="", exclude_if=lambda staff: not staff)
    """The member of staff who wrote it."""
    at: float | None = None
    """In seconds since 1970. Release 0.1 does not say."""


class Queued(Value, validate_by_name=True, serialize_by_alias=True):
    """A conversation that waits for a person."""

    task: str
    """The id of the task that waits."""
    queue: str
    """The queue that it is in."""
    user: str
    """The user who is waiting."""
    agent: str = Field(validation_alias="from", serialization_alias="from")
    """The agent that handed it over."""
    packet: Packet
    """What that agent passed on."""
    messages: list[Said]
    """The conversation so far, oldest first."""
    turn: Turn | None = None
    """Who is to write next, unless it is closed."""

    def author_of(self, said: Said) -> str:
        if said.staff:
            return f"{said.staff} ({said.author})"
        return said.author or (self.user if said.role == "user" else self.agent)


class StaffReply(Value, extra="forbid"):
    """A person's answer to a conversation in a queue."""

    text: str = Field(min_length=1)
    """What to tell the user."""
    close: bool = False
    """Whether it also ends the task."""
    id: str = Field(default="", max_length=200)
    """The same for each try of one reply, so that it is posted once."""


Kind = Literal["fact", "judgement"]


class Note(Value, extra="forbid", allow_inf_nan=False):
    """A value to remember."""

    value: JsonValue
    """The value."""
    kind: Kind
    """Whether it is a confirmed fact, or the writer's own judgement."""
    source: str = Field(min_length=1, max_length=500)
    """What it rests on, in the writer's words."""
    version: int = Field(default=0, ge=0)
    """The version that it replaces, or 0 for a new entry."""
    expire_seconds: float | None = Field(default=None, gt=0)
    """How long to keep it, if less than its namespace does."""
    write_id: str = Field(default="", max_length=200)
    """The same for each try of one write, so that a retry is no conflict."""


class Memory(Value):
    """One entry of a user's memory. The gateway, and not the writer, sets `author` and `task`."""

    namespace: str
    """The namespace that it is in."""
    key: str
    """Its key in that namespace."""
    value: JsonValue
    """What is remembered."""
    kind: Kind
    """Whether it is a confirmed fact, or its writer's own judgement."""
    source: str
    """What it rests on, in its writer's words."""
    author: str
    """The skill that wrote it, or the agent if it acted as itself."""
    task: str
    """The task in which it was written."""
    version: int
    """It rises with each write. Give it to replace or delete the entry."""
    expires: datetime
    """When it will be forgotten."""


class Selection(Value, extra="forbid"):
    """A namespace, or one key in it. With neither, it is the caller's whole memory."""

    namespace: str | None = None
    """Only this namespace."""
    key: str | None = None
    """Only this key. It needs `namespace`."""


class Place(Value, extra="forbid"):
    namespace: str
    """The entry's namespace."""
    key: str
    """The entry's key."""


class Versioned(Place):
    version: int
    """The version that was read. If the entry has changed since, the request is refused."""


class Whose(Value, extra="forbid"):
    user: str | None = None
    """Whose memory, if not the caller's."""


class Erased(Value):
    """The result of erasing a user's memory."""

    erased: int
    """How many entries were erased."""
