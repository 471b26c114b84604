"""Agents, their skills, and routing to them."""

from typing import Annotated, Literal

from pydantic import Field

from trunkline.api.offers import OfferedModel
from trunkline.config.values import Url
from trunkline.fleet.entry import SaidByTeam, TeamEntry
from trunkline.fleet.tools import ToolChange
from trunkline_protocols.extension import CamelValue, Decider, EffectKind, Json, SkillSpec, Value

Health = Literal["starting", "up", "down", "refused"]
"""It is refused while its card does not agree with its entry or with its policy."""
Method = Literal[
    "named",
    "owner",
    "rule",
    "classifier",
    "several",
    "model",
    "question",
    "fallback",
    "handoff",
    "conversation",
    "small_talk",
    "person",
]
"""How a request was routed."""
LONGEST_CORRECTION = 500


class AgentQuery(Value):
    all: bool = False
    """For a manager or an auditor: every agent, as an operator always gets."""


class AgentSummary(CamelValue):
    name: str
    team: str
    description: str
    version: str
    health: Health
    skills: list[str]
    card: str
    policy_problem: str | None = None
    """For an operator: why its policy files, as they are on disk, are not in force."""


class Skill(CamelValue):
    name: str
    agent: str
    description: str
    effect: EffectKind
    needs_grant: bool
    examples: tuple[str, ...]
    input_schema: Json | None
    output_schema: Json | None


class Match(Value):
    """A skill that a search has found."""

    skill: str
    agent: str
    description: str
    effect: EffectKind
    confidence: float


class OwnPolicy(Value):
    """What an agent needs to decide its own calls as the gateway does."""

    policy: str
    revision: str
    skills: list[SkillSpec]
    models: list[OfferedModel] = []
    """Those of the gateway's that list it."""


class Registration(SaidByTeam):
    """A team's own agent. What it may have is in `teams.NAME` of the fleet file."""

    team: Annotated[str, Field(min_length=1)]
    policy: str = ""

    @property
    def entry(self) -> TeamEntry:
        return TeamEntry(**{name: getattr(self, name) for name in SaidByTeam.model_fields})


class AgentOptions(Value, extra="forbid"):
    force: bool = False
    new_secret: bool = False


class Retirement(Value, extra="forbid"):
    url: Url
    force: bool = False


class Weight(Retirement):
    weight: Annotated[int, Field(ge=0, le=10_000)]


class InstanceStatus(Value):
    url: str
    health: Health
    circuit: Literal["open", "closed"]


class VersionStatus(CamelValue):
    url: str
    version: str
    weight: int
    health: Health
    trouble: str
    instances: list[InstanceStatus]
    open_tasks: int


class Claim(Value):
    """A card's word that requests like this text are for this skill."""

    skill: str
    text: str
    rival: str = ""
    """The other team's skill that had them already."""

    @property
    def agent(self) -> str:
        return self.skill.partition(".")[0]


class AgentStatus(CamelValue):
    """An agent, as its team sees it."""

    name: str
    team: str
    registered: bool
    skills: dict[str, EffectKind]
    versions: list[VersionStatus]
    held_back: list[Claim]
    withheld: list[str] = Field([], exclude_if=lambda withheld: not withheld)
    """What it was added with, and its team may no longer give."""
    file_problem: str | None = Field(None, exclude_if=lambda problem: not problem)
    """Why its team's file, as it is on disk, is not in force."""
    unserved: dict[str, str] = Field({}, exclude_if=lambda unserved: not unserved)
    """Of an MCP server, why each tool that is not served is not."""
    unaccepted: int = Field(0, exclude_if=lambda unaccepted: not unaccepted)
    """How many changes to its tools or instructions wait for its team."""


class ToolChanges(Value):
    """How an MCP server differs from what is pinned."""

    id: str
    """Accepts all of these changes, and only while there are no others. Empty if there are none."""
    changes: list[ToolChange]


class Acceptance(Value, extra="forbid"):
    ids: Annotated[list[Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]], Field(min_length=1)]


class Registered(AgentStatus):
    secret: str | None
    """Given once, when it is new."""


class Words(Value, extra="forbid"):
    text: str


class Correction(Value, extra="forbid", str_strip_whitespace=True):
    text: str = Field(min_length=1, max_length=LONGEST_CORRECTION, pattern=r"^[^\x00]*$")
    label: str | None
    """A skill, or "oos" for none. Null takes the correction back."""


class Move(Value):
    """One of a skill's own examples that a correction sends elsewhere."""

    text: str
    skill: str
    to: str | None
    """Null if the gateway would ask, or use its fallback."""


class Corrected(Correction):
    moves: list[Move] = Field([], exclude_if=lambda moves: not moves)
    """Given for the correction that was just made, if it moved any."""


class RouteSummary(CamelValue):
    skill: str | None
    decider: Decider
    stage: Method
    confidence: float | None
    why: str = Field(default="", exclude_if=lambda why: not why)
    """In a conversation, why the turn stayed with the agent in hand or moved."""


class RoutedPart(RouteSummary):
    text: str
    runners_up: dict[str, float]


class Explanation(RouteSummary):
    """Where words would go, as a whole and as each request in them."""

    runners_up: dict[str, float]
    method: str | None
    parts: list[RoutedPart]
