"""Tasks: listing and tracing them, their steps, and what they spend."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from trunkline.api.agents import RouteSummary
from trunkline.api.models import Amount, ModelCallSummary, RefusedModelCalls
from trunkline.api.pages import PageQuery
from trunkline.api.people import ApprovalOutcome
from trunkline.api.verdicts import GuardrailVerdict
from trunkline.fleet.sections import Budget
from trunkline_protocols.extension import Approvers, Decider, Value

State = Literal[
    "WORKING", "INPUT_REQUIRED", "AUTH_REQUIRED", "COMPLETED", "REJECTED", "FAILED", "CANCELED"
]


_Name = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=500, pattern=r"^[^\x00]*$")
]


class TaskQuery(PageQuery, extra="forbid"):
    user: _Name | None = None
    """A user's name, or that of an agent which acted as itself."""
    skill: _Name | None = None
    """The one that it was first routed to."""
    state: State | None = None
    """Only those in this state."""
    since: datetime | None = None
    """Its state last changed at or after this time. A time with no zone is in UTC."""
    until: datetime | None = None
    """Its state last changed before this time."""
    still_seconds: int = Field(default=0, ge=0, le=366 * 86_400)
    """Only those that have not moved for this long, which a busy fleet's latest would hide."""


class TaskSummary(RouteSummary):
    """A request, with the first route that it took. It has no content."""

    task: str
    """The task's id."""
    user: str
    """The user who made it."""
    handed_to: str | None
    """The skill or the queue that has it now, if it was handed off."""
    state: str
    """Its A2A state, such as `COMPLETED`."""
    started: float
    """When it began, in seconds since 1970."""
    updated: float
    """When it last moved, in seconds since 1970."""


class UnsureQuery(PageQuery):
    uncorrected: bool = False
    """Leave out those that a correction covers, and repeats within the page."""


class UnsureTask(TaskSummary):
    """A request that the router was not sure of."""

    text: str
    """Its words."""
    runners_up: dict[str, float]
    """The likeliest skills, each with its confidence."""


class Stopped(Value):
    """A task that an operator has ended."""

    task: str
    """Its id."""


class Charge(Value, extra="forbid"):
    """What an agent is about to spend or, sent again with `used`, what that came to."""

    key: str = Field(max_length=100, pattern=r"^[\w.:-]+$")
    """A name that the agent chooses, which is the same for a reservation and its report."""
    tokens: int = Field(default=0, ge=0, le=10**12)
    """The number of tokens."""
    cost: Decimal | None = Field(default=Decimal(0), ge=0, le=10**9)
    """The money, or None if the price is not known. Only `max_tokens` then bounds the tree."""
    used: bool = False
    """False reserves the amount. True says what was really spent, and is final."""


class Spent(Amount):
    """All that was spent, and how the gateway knows of each part."""

    metered: Amount | None = None
    """What was spent in calls that the gateway made to providers. Release 0.1 gives None."""
    reported: Amount | None = None
    """What agents say that they spent elsewhere."""


class TraceQuery(Value):
    words: Literal["none", "reasons", "all"] = "reasons"
    """For the task's user and for an inspector: `reason`, and with "all" `request` too."""


class TracedHop(RouteSummary, Spent):
    """One agent's part in a task, with the calls that it made."""

    id: str
    """The hop's id."""
    parent: str | None
    """The id of the hop that made this call, if one did."""
    depth: int
    """How many hops are above it."""
    caller: str
    """The user or the agent that called."""
    version: str
    """The version of the agent that served it."""
    tool_server: bool = Field(default=False, exclude_if=lambda is_one: not is_one)
    """Whether its agent is an MCP server, which makes this a call to a tool."""
    allowed_by: str
    """The policy rule that allowed it."""
    withheld: list[str]
    """The context keys that its agent was not sent."""
    guardrails: list[GuardrailVerdict] = []
    """What the guardrails made of its text."""
    model_calls: list[ModelCallSummary] = []
    """Its calls to the gateway's models."""
    trace_id: str
    """The id of its OpenTelemetry trace."""
    runners_up: dict[str, float] | None
    """The next likeliest skills, each with its confidence, if the caller may see them."""
    owner: str | None
    """Who owns the conversation during this hop."""
    state: str
    """Its A2A state, such as `COMPLETED`."""
    error: str | None
    """The kind of error, if it ended with one."""
    reason: str | None = Field(default=None, exclude_if=lambda reason: not reason)
    """Why it was refused or failed, in the words that its caller was told."""
    request: str | None = Field(default=None, exclude_if=lambda request: not request)
    """What a hop that was refused or failed had been asked."""
    tools: tuple[str, ...]
    """The tools of its own that its agent reports having called."""
    start_seconds: float
    """When it began, in seconds after the tree did."""
    seconds: float
    """How long it took."""
    children: list["TracedHop"]
    """The calls that it made."""


class TracedApproval(Value):
    """An approval in a call tree. It has no content."""

    hop: str
    """The id of the hop that asked for it."""
    action: str
    """The skill that asked."""
    state: str
    """How far it has come."""
    approver: str
    """Who must agree after the owner."""
    deciders: dict[str, str | None]
    """Who approved, by what they approved as. A name that the caller may not see is null."""
    denier: dict[str, str | None] = {}
    """Who said no, in the same form."""
    approvers: Approvers | None = None
    """The people who may approve, if it names them."""
    outcome: ApprovalOutcome | None = None
    """What has come of it."""


class Trace(Spent):
    """A task's call tree. Its only content is each `reason` and `request`."""

    task: str
    """The id of the task at the root."""
    principal: str
    """Whom it is for."""
    started: float
    """When it began, in seconds since 1970."""
    delegations: int
    """How many calls its agents have made to other agents."""
    tool_calls: int = Field(default=0, exclude_if=lambda calls: not calls)
    """How many of those count against `max_tool_calls`, in place of `max_delegations`."""
    refused_model_calls: list[RefusedModelCalls] = Field([], exclude_if=lambda calls: not calls)
    """Its calls to models that were refused, or whose replies a guardrail stopped."""
    handoffs: int
    """How many handoffs it has had."""
    budget: Budget
    """What it may spend."""
    approvals: list[TracedApproval]
    """The approvals that were asked for in it."""
    hops: list[TracedHop]
    """The hop at the root, and one more for each handoff."""


class Period(Value, extra="forbid"):
    hours: float = Field(default=24, gt=0, le=24 * 366)
    """How far back to look."""


class Calls(Value, validate_by_name=True, serialize_by_alias=True):
    """How often one agent, or with "" a person, has called another."""

    caller: str = Field(validation_alias="from", serialization_alias="from")
    """The agent that called, or "" for a person."""
    to: str
    """The agent that was called."""
    handoff: bool
    """Whether these were handoffs, and not delegations."""
    count: int
    """How many there were."""
    failed: int
    """How many of them failed."""


class Totals(Amount):
    """The figures of one agent or skill. What its failures cost is borne by its successes."""

    name: str
    """The agent or the skill."""
    tasks: int
    """How many tasks it had."""
    states: dict[str, int]
    """How many of those are in each state."""
    median_seconds: float
    """The median time that they took."""
    tokens_per_success: int | None
    """All its tokens, divided by the tasks that completed."""
    cost_per_success: str | None
    """All its cost, divided by the tasks that completed."""


class Activity(Value):
    """What the fleet did in a period."""

    complete: bool
    """Every hop of the period was counted. Only release 0.1 ever says not."""
    requests: int = 0
    """Every request to the fleet, whatever became of it. A delegation is not one."""
    unrouted: int = 0
    """Those of them for which no skill was chosen."""
    refused: int
    """How many requests were refused."""
    states: dict[str, int] = {}
    """Of every task, whether delegated or not, and whether it reached an agent or not."""
    calls: list[Calls]
    """Who called whom."""
    agents: list[Totals]
    """The figures of each agent."""
    skills: list[Totals]
    """The figures of each skill."""


Kind = Literal["step", "section", "model", "tool", "agent", "person", "plan", "field"]
_Word = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_Count = Annotated[int, Field(ge=0, lt=2**63)]


class StepSummary(Value):
    """A step, without any word of a user's or a model's."""

    id: _Word
    """The step's id in its task."""
    parent: _Word | None = None
    """The step that this one is inside."""
    name: _Word
    """Its name."""
    kind: Kind
    """What sort of step it is."""
    decider: Decider | None = None
    """What decides its result."""
    status: _Word
    """"ok", "waiting", or the kind of error."""
    started_ns: _Count
    """When it began, in nanoseconds since 1970."""
    ended_ns: _Count
    """When it ended, in nanoseconds since 1970."""
    model: _Word | None = None
    """For a call to a model, the model's name."""
    scripted: bool | None = None
    """Whether that model was a scripted one."""
    input_tokens: _Count | None = None
    """The tokens of its prompt."""
    output_tokens: _Count | None = None
    """The tokens of its reply."""
    cost: Decimal | None = None
    """What it cost. For a model, None means that the price is not known."""


class StepRecord(StepSummary, extra="forbid"):
    """A step as its agent reports it."""

    content: str = Field(default="", pattern=r"^[^\x00]*$")
    """Its `input` and `output`, as JSON text."""


class StepReport(Value, extra="forbid"):
    """Steps that an agent has taken for a task."""

    steps: list[StepRecord] = Field(max_length=1000)
    """The steps."""


class StepQuery(Value, extra="forbid"):
    content: bool = False
    """Also give each step's input and output. It needs the role `inspector`."""


class Step(StepSummary):
    """A step in a task's tree."""

    task: str
    """The id of the task that it is part of."""
    agent: str
    """The agent that took it."""
    metered: bool = False
    """It is the gateway's own record of a call to a model, and no agent's report."""
    content: Any = None
    """Its input and its output, if they were asked for."""
