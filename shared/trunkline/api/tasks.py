"""Tasks: listing and tracing them, their steps, and what they spend."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from trunkline.api.agents import RouteSummary
from trunkline.api.models import Amount, ModelCallSummary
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


class PageQuery(Value):
    """A page of a list. If there is another, the reply's `Link` header has its URL."""

    limit: int = Field(default=100, ge=1, le=1000)
    before: str | None = Field(default=None, pattern=r"^[0-9]{1,19}_[\w-]{1,100}$")
    """Where the page begins, as the `Link` header of the one before gave it."""


class TaskQuery(PageQuery, extra="forbid"):
    user: _Name | None = None
    """A user's name, or that of an agent which acted as itself."""
    skill: _Name | None = None
    """The one that it was first routed to."""
    state: State | None = None
    since: datetime | None = None
    """Its state last changed at or after this time. A time with no zone is in UTC."""
    until: datetime | None = None
    """Its state last changed before this time."""
    still_seconds: int = Field(default=0, ge=0, le=366 * 86_400)
    """Only those that have not moved for this long, which a busy fleet's latest would hide."""


class TaskSummary(RouteSummary):
    """A request, with the first route that it took. It has no content."""

    task: str
    user: str
    handed_to: str | None
    state: str
    started: float
    updated: float


class UnsureQuery(PageQuery):
    uncorrected: bool = False
    """Leave out those that a correction covers, and repeats within the page."""


class UnsureTask(TaskSummary):
    text: str
    runners_up: dict[str, float]


class Stopped(Value):
    task: str


class Charge(Value, extra="forbid"):
    """What an agent is about to spend or, sent again with `used`, what that came to."""

    key: str = Field(pattern=r"^[\w.:-]{1,100}$")
    tokens: int = Field(default=0, ge=0, le=10**12)
    cost: Decimal | None = Field(default=Decimal(0), ge=0, le=10**9)
    """None if the price is not known. Of a tree's budget, only `max_tokens` then bounds it."""
    used: bool = False


class Spent(Amount):
    """All that was spent, and how the gateway knows of each part."""

    metered: Amount | None = None
    """In calls that the gateway made to providers. None from release 0.1."""
    reported: Amount | None = None
    """What agents say that they spent elsewhere."""


class TraceQuery(Value):
    words: Literal["none", "reasons", "all"] = "reasons"
    """For the task's user and for an inspector: `reason`, and with "all" `request` too."""


class TracedHop(RouteSummary, Spent):
    """One agent's part in a task, with the calls that it made."""

    id: str
    parent: str | None
    depth: int
    caller: str
    version: str
    allowed_by: str
    withheld: list[str]
    guardrails: list[GuardrailVerdict] = []
    model_calls: list[ModelCallSummary] = []
    trace_id: str
    runners_up: dict[str, float] | None
    owner: str | None
    state: str
    error: str | None
    reason: str | None = Field(default=None, exclude_if=lambda reason: not reason)
    """Why it was refused or failed, in the words that its caller was told."""
    request: str | None = Field(default=None, exclude_if=lambda request: not request)
    """What a hop that was refused or failed had been asked."""
    tools: tuple[str, ...]
    start_seconds: float
    seconds: float
    children: list["TracedHop"]


class TracedApproval(Value):
    hop: str
    action: str
    state: str
    approver: str
    deciders: dict[str, str | None]
    """A customer learns that a manager decided, and not which. A named user is named."""
    denier: dict[str, str | None] = {}
    approvers: Approvers | None = None
    outcome: ApprovalOutcome | None = None


class Trace(Spent):
    """A task's call tree. Its only content is each hop's `reason` and `request`."""

    task: str
    principal: str
    started: float
    delegations: int
    handoffs: int
    budget: Budget
    approvals: list[TracedApproval]
    hops: list[TracedHop]


class Period(Value, extra="forbid"):
    hours: float = Field(default=24, gt=0, le=24 * 366)


class Calls(Value, validate_by_name=True, serialize_by_alias=True):
    """How often one agent, or with "" a person, has called another."""

    caller: str = Field(validation_alias="from", serialization_alias="from")
    to: str
    handoff: bool
    count: int
    failed: int


class Totals(Amount):
    """The figures of one agent or skill. What its failures cost is borne by its successes."""

    name: str
    tasks: int
    states: dict[str, int]
    median_seconds: float
    tokens_per_success: int | None
    cost_per_success: str | None


class Activity(Value):
    complete: bool
    """Every hop of the period was counted. Only release 0.1 ever says not."""
    requests: int = 0
    """Every request to the fleet, whatever became of it. A delegation is not one."""
    unrouted: int = 0
    """Those of them for which no skill was chosen."""
    refused: int
    states: dict[str, int] = {}
    """Of every task, whether delegated or not, and whether it reached an agent or not."""
    calls: list[Calls]
    agents: list[Totals]
    skills: list[Totals]


Kind = Literal["step", "section", "model", "tool", "agent", "person", "plan", "field"]
_Word = Annotated[str, Field(max_length=200, pattern=r"^[^\x00]*$")]
_Count = Annotated[int, Field(ge=0, lt=2**63)]


class StepSummary(Value):
    """A step, without any word of a user's or a model's."""

    id: _Word
    parent: _Word | None = None
    """The step that this one is inside."""
    name: _Word
    kind: Kind
    decider: Decider | None = None
    status: _Word
    """"ok", "waiting", or the kind of error."""
    started_ns: _Count
    ended_ns: _Count
    model: _Word | None = None
    scripted: bool | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    cost: Decimal | None = None
    """For a model, None is a price that is not known."""


class StepRecord(StepSummary, extra="forbid"):
    content: str = Field(default="", pattern=r"^[^\x00]*$")
    """Its `input` and `output`, as JSON text."""


class StepReport(Value, extra="forbid"):
    steps: list[StepRecord] = Field(max_length=1000)


class StepQuery(Value, extra="forbid"):
    content: bool = False


class Step(StepSummary):
    """A step in a task's tree."""

    task: str
    agent: str
    metered: bool = False
    """It is the gateway's own record of a call to a model, and no agent's report."""
    content: Any = None
    """Only if it was asked for."""
