"""The parts of a hop, one for each concern. Each field is a column of the hop table."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Annotated

import sqlalchemy as sa
from pydantic import AliasChoices, Field, SerializerFunctionWrapHandler, model_serializer

from trunkline.api.agents import Method
from trunkline.api.verdicts import GuardrailVerdict
from trunkline.storage.columns import AnyText, AsJson, Flags, Nanoseconds, Row
from trunkline.storage.sealed import Sealed, Seldom
from trunkline.tasks import tables
from trunkline_protocols.a2a import SendMessageRequest, TaskStatus
from trunkline_protocols.extension import Contract, Decider, EffectKind, Handoff, Json, Value

_DECIDERS: dict[Method, Decider] = {
    "named": "code",
    "owner": "code",
    "rule": "rule",
    "classifier": "code",
    "several": "code",
    "model": "model",
    "question": "human",
    "fallback": "rule",
    "handoff": "rule",
    "conversation": "code",
    "small_talk": "code",
    "person": "code",
}
_NEAREST_RELEASED: dict[Method, Method] = {
    "conversation": "owner",
    "small_talk": "rule",
    "person": "handoff",
}
"""While replicas are replaced, those of the last release read our rows, and refuse other stages."""


class Route(Value):
    """Where a request goes, and how that was decided."""

    skill: str | None
    """None while the gateway is unsure, and for small talk, which it answers itself."""
    stage: Annotated[Method, Field(validation_alias=AliasChoices("exactly", "stage"))]
    confidence: float | None = None
    runners_up: dict[str, float] = {}
    unconfirmed: bool = False
    """It was chosen from words, and the user has not yet said yes to it."""
    missing: tuple[str, ...] = ()
    """The agents that it may have been meant for, since nothing is known of their skills."""
    begins_at: int = 0
    """Where the request is in the task's history. What came before was abandoned."""
    why: str = ""
    """Why it stayed with the agent in hand, or moved. It has none of the user's words."""

    @model_serializer(mode="wrap")
    def _as_stored(self, plainly: SerializerFunctionWrapHandler) -> Json:
        stored: Json = plainly(self)
        if nearest := _NEAREST_RELEASED.get(self.stage):
            stored |= {"stage": nearest, "exactly": self.stage}
        return stored

    @property
    def decider(self) -> Decider:
        return _DECIDERS[self.stage]

    @property
    def is_unsure(self) -> bool:
        return not self.skill and self.stage != "small_talk"

    @property
    def finds_no_home(self) -> bool:
        """No skill fits the words, although the fallback may take them."""
        return not self.skill or self.stage == "fallback"

    def summary(self) -> Json:
        return {
            "skill": self.skill,
            "decider": self.decider,
            "stage": self.stage,
            "confidence": self.confidence,
        } | ({"why": self.why} if self.why else {})


class Held(Value):
    """What came beside a request, and that some agent may be given. It goes when the hop ends."""

    context: Json = {}
    headers: dict[str, str] = {}
    extensions: tuple[str, ...] = ()
    """Those that the caller asked for."""
    dropped: tuple[str, ...] = ()
    """The keys whose values were not kept."""


NOTHING_HELD, NO_CONTRACT = Held(), Contract()
_WITH_HEADERS = Seldom(lambda held: bool(held.headers), like='%"headers":{"%', blank="{}")
"""A header that is passed on may be a user's token for some other system."""


class Leg(Value):
    """An earlier owner's part in a task that was handed off."""

    agent: str
    summary: Json
    ended_ns: int
    answered: bool = False
    """The user has spoken since."""


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """A hop's place in its call tree, which never changes."""

    path: tuple[str, ...]
    """The hops above this one, from the root down."""
    root_id: str
    parent_id: str | None
    account: str
    """Whose budget it spends: its tree's or, for an agent acting as itself, that agent's."""
    started_ns: Nanoseconds
    traceparent: str
    caused_by: AnyText
    """The `traceparent` of the span above its own, if there is one."""


@dataclass(frozen=True, kw_only=True)
class Permit:
    """What admission has allowed, and to whom."""

    handle: str = field(repr=False)
    """The `Trunkline-Parent` with which its agent calls on."""
    agent: str = ""
    effect: Annotated[EffectKind, sa.Text()] = "read"
    rule: AnyText = ""
    """The policy that allowed it."""
    bounds: tuple[tuple[str, ...], ...] = ()
    """The `sources` of each contract from the root down. A call from here must be in them all."""
    withheld: tuple[str, ...] = ()
    """The keys of the context that its agent was not given."""
    verdicts: tuple[GuardrailVerdict, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Consent:
    """What people have been asked, and have agreed to."""

    approval_id: str | None = None
    """The approval that the task is showing, or was last continued by: its own or a child's."""
    granted: str = ""
    """The approval and the position of the effect that it makes, if it makes one."""
    committed: bool = False
    """It acts on a committed grant, so it can be neither cancelled nor given up on."""
    in_saga: bool = False
    """Its agent has begun writes that it will finish or undo, so it cannot be cancelled."""


@dataclass(frozen=True, kw_only=True)
class Beneath:
    """What a hop of an agent without the kit shows, and waits for, of its children."""

    showing: str = ""
    """The child whose question is the task's status."""
    showing_ns: Nanoseconds = 0
    """When that child asked it."""
    followed: bool = False
    """The task waits, and yet its own agent is at work, so it keeps its worker."""
    put_off: TaskStatus | None = None
    """How its agent ended its turn. That takes effect once its children have ended."""
    resumed_ns: Nanoseconds = 0
    """When its agent was last answered."""
    answered: tuple[str, ...] = ()
    """The children that its caller has answered. Its agent no longer can."""
    heard: tuple[str, ...] = ()
    """Those of them whose end its agent has learnt of."""
    to_report: tuple[str, ...] = ()
    """The children whose outcomes its caller has yet to be told."""
    withdrew: bool = False
    """A question that it showed went unanswered, so a late yes may be meant for that."""


class DeliveryState(Enum):
    """How far a hop's latest request has got."""

    UNADMITTED = auto()
    """It is not yet routed, or was refused. In any other state it counts against the budget."""
    QUEUED = auto()
    """It is in the outbox, and is safe to send."""
    SENT = auto()
    """It may have arrived. That is noted for a held request, and where a repeat would harm."""
    DELIVERED = auto()
    """Nothing is left to send."""
    SIGNING_IN = auto()
    """The agent waits for the user to authorize something, and may go on by itself."""


def _as_flags(state: DeliveryState) -> tuple[bool, bool, bool]:
    states = DeliveryState
    return state is not states.UNADMITTED, state is states.SENT, state is states.SIGNING_IN


def _from_flags(row: Row) -> DeliveryState:
    if not row["admitted"]:
        return DeliveryState.UNADMITTED
    if row["sent"] or row["signing_in"]:
        return DeliveryState.SENT if row["sent"] else DeliveryState.SIGNING_IN
    return DeliveryState.DELIVERED if row["outbox"] is None else DeliveryState.QUEUED


_FLAGS = Flags(("admitted", "sent", "signing_in"), _as_flags, _from_flags)


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """Where a hop is being worked on, and how far that has got."""

    state: Annotated[DeliveryState, _FLAGS] = DeliveryState.UNADMITTED
    seconds_left: float
    """Until its deadline. The clock runs only while the hop is working."""
    version_key: str = ""
    """Which of its agent's versions has it. It stays with that one."""
    agent_version: AnyText = ""
    place: AnyText = ""
    """Where that version keeps it: only the instances that share this can go on with it."""
    upstream_id: AnyText = ""
    """What its agent calls the task."""
    upstream_context: AnyText = ""
    """What its agent calls the conversation."""
    activated: tuple[str, ...] | None = None
    """The extensions that its agent said it would use, if it said."""


class ToolCall(Value):
    """A call of an MCP server's tool, as far as it has got. Numbers are marked, as in protobuf."""

    arguments: Json
    questions: dict[str, Json] = {}
    """Those of the server's that have no answer yet, by its keys. The task shows the first."""
    answers: dict[str, Json] = {}
    state: str | None = None
    """What the server wants back with the answers."""
    only_links: bool = False
    """The server wants no answers, but the same call again once its links have been visited."""
    replica: str = ""
    """The one in which the call is still open, if it is."""

    @property
    def params(self) -> Json:
        again = {"inputResponses": self.answers} if self.answers and not self.only_links else {}
        state = {} if self.state is None else {"requestState": self.state}
        return {"arguments": self.arguments, **again, **state}


@dataclass(frozen=True, kw_only=True)
class Content(tables.Content):
    """All that users and agents have written in a hop. Erasing it is replacing this."""

    input: Json = field(default_factory=dict)
    """What policy was shown, to be shown again when the task resumes."""
    contract: Contract = NO_CONTRACT
    held: Annotated[Held, Sealed(AsJson(Held), _WITH_HEADERS)] = NOTHING_HELD
    handoff: Handoff | None = None
    """How its present owner came by it."""
    outbox: SendMessageRequest | None = None
    """The request to deliver. It is stored before it is sent, so that no crash can lose it."""
    tool_call: ToolCall | None = None
    """What a task at a tool server is to go on with, while it waits."""
    choices: dict[str, str] = field(default_factory=dict)
    """The skills that the gateway has offered, while it is unsure."""
    blank: bool = False
    """It has been erased."""
