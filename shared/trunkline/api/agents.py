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
    """An agent in the fleet's list."""

    name: str
    """Its name in the fleet."""
    team: str
    """The team that owns it."""
    description: str
    """What its card says that it does."""
    version: str
    """The version on its card."""
    health: Health
    """Its state. It is `refused` while its card does not agree with its entry or its policy."""
    skills: list[str]
    """The names of its skills that the caller may use."""
    card: str
    """The URL of its card at the gateway."""
    policy_problem: str | None = None
    """For an operator: why its policy files, as they are on disk, are not in force."""


class Skill(CamelValue):
    """One thing that an agent can do."""

    name: str
    """Its full name, as `AGENT.SKILL`."""
    agent: str
    """The agent that has it."""
    description: str
    """What it does."""
    effect: EffectKind
    """Whether it only reads, or changes something."""
    needs_grant: bool
    """Whether it runs only as an effect that people have approved."""
    examples: tuple[str, ...]
    """Things that users say to ask for it."""
    input_schema: Json | None
    """The JSON Schema of its input."""
    output_schema: Json | None
    """The JSON Schema of its result."""


class Match(Value):
    """A skill that a search has found."""

    skill: str
    """Its full name, as `AGENT.SKILL`."""
    agent: str
    """The agent that has it."""
    description: str
    """What it does."""
    effect: EffectKind
    """Whether it only reads, or changes something."""
    confidence: float
    """The estimated chance that it is the skill that was meant."""


class OwnPolicy(Value):
    """What an agent needs to decide its own calls as the gateway does."""

    policy: str
    """All the Cedar rules that apply to it."""
    revision: str
    """A value that changes whenever its policy does."""
    skills: list[SkillSpec]
    """Its skills, as the gateway has them."""
    models: list[OfferedModel] = []
    """The gateway's models that it may use."""


class Registration(SaidByTeam):
    """A team's own agent. What it may have is in `teams.NAME` of the fleet file."""

    team: Annotated[str, Field(min_length=1)]
    policy: str = ""
    """Its Cedar rules, as text."""

    @property
    def entry(self) -> TeamEntry:
        return TeamEntry(**{name: getattr(self, name) for name in SaidByTeam.model_fields})


class AgentOptions(Value, extra="forbid"):
    force: bool = False
    """Go ahead even if it breaks the agent's callers or its open tasks."""
    new_secret: bool = False
    """For a `PUT` of an agent that was added before, replace its secret."""


class Retirement(Value, extra="forbid"):
    url: Url
    """Where the version runs."""
    force: bool = False
    """Go ahead even if it breaks the agent's callers or its open tasks."""


class Weight(Retirement):
    """A version's share of an agent's new tasks."""

    weight: Annotated[int, Field(ge=0, le=10_000)]
    """Its share, relative to the other versions' weights. With 0 it gets no new tasks."""


class InstanceStatus(Value):
    """One running copy of a version."""

    url: str
    """Where it runs."""
    health: Health
    """Its state."""
    circuit: Literal["open", "closed"]
    """It is `open` while the gateway is avoiding it after failures."""


class VersionStatus(CamelValue):
    """One version of an agent."""

    url: str
    """Where it runs."""
    version: str
    """The version on its card."""
    weight: int
    """Its share of new tasks, relative to the other versions' weights."""
    health: Health
    """Its state."""
    trouble: str
    """What is wrong with it, if anything."""
    instances: list[InstanceStatus]
    """Its running copies."""
    open_tasks: int
    """How many of its tasks have not ended."""


class Claim(Value):
    """An example or a description on a card, which would send such requests to a skill."""

    skill: str
    """The skill that it is for."""
    text: str
    """Its words."""
    rival: str = ""
    """The other team's skill that such requests already go to."""

    @property
    def agent(self) -> str:
        return self.skill.partition(".")[0]


class AgentStatus(CamelValue):
    """An agent, as its team sees it."""

    name: str
    """Its name in the fleet."""
    team: str
    """The team that owns it."""
    registered: bool
    """Whether it was added through this API, and not in a file."""
    skills: dict[str, EffectKind]
    """The effect of each skill, by name."""
    versions: list[VersionStatus]
    """Its versions."""
    held_back: list[Claim]
    """What routing ignores on its card, since it would take another team's requests."""
    withheld: list[str] = Field([], exclude_if=lambda withheld: not withheld)
    """What it was added with, but no longer has, since its team may not give that now."""
    file_problem: str | None = Field(None, exclude_if=lambda problem: not problem)
    """Why its team's file, as it is on disk, is not in force."""
    unserved: dict[str, str] = Field({}, exclude_if=lambda unserved: not unserved)
    """For an MCP server, each tool that is not being served, with the reason."""
    unaccepted: int = Field(0, exclude_if=lambda unaccepted: not unaccepted)
    """How many changes to its tools or instructions wait for its team."""


class ToolChanges(Value):
    """How an MCP server differs from what is pinned."""

    id: str
    """Accepts all of these changes, and only while there are no others. Empty if there are none."""
    changes: list[ToolChange]
    """The differences that have not been accepted."""


class Acceptance(Value, extra="forbid"):
    """Changes to a tool server that its team accepts."""

    ids: Annotated[list[Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]], Field(min_length=1)]
    """Their ids, as they were shown."""


class Registered(AgentStatus):
    """An agent that has just been added or changed."""

    secret: str | None
    """Its credential. It is given only once, when it is new."""


class Words(Value, extra="forbid"):
    """A request in plain words."""

    text: str
    """The words."""


class Search(Words):
    all: bool = False
    """For an operator: among every skill, and not only those that they may use."""


class Correction(Value, extra="forbid", str_strip_whitespace=True):
    """An operator's word on where a request should be routed."""

    text: str = Field(min_length=1, max_length=LONGEST_CORRECTION, pattern=r"^[^\x00]*$")
    """The request's words."""
    label: str | None
    """A skill, or "oos" for none. Null takes the correction back."""


class Move(Value):
    """One of a skill's own examples that a correction sends elsewhere."""

    text: str
    """The example."""
    skill: str
    """The skill that it belongs to."""
    to: str | None
    """The skill that it would now go to. Null if the gateway would ask, or use its fallback."""


class Corrected(Correction):
    """A routing correction that is in force."""

    moves: list[Move] = Field([], exclude_if=lambda moves: not moves)
    """Given for the correction that was just made, if it moved any."""


class RouteSummary(CamelValue):
    skill: str | None
    """The skill that was chosen, if one was."""
    decider: Decider
    """What chose it."""
    stage: Method
    """How it was chosen."""
    confidence: float | None
    """The estimated chance that it is the right skill, if that is known."""
    why: str = Field(default="", exclude_if=lambda why: not why)
    """In a conversation, why the turn stayed with the agent in hand or moved."""


class RoutedPart(RouteSummary):
    """One of the requests in a text, with where it would go."""

    text: str
    """Its words."""
    runners_up: dict[str, float]
    """The next likeliest skills, each with its confidence."""


class Explanation(RouteSummary):
    """Where words would go, as a whole and as each request in them."""

    runners_up: dict[str, float]
    """The next likeliest skills, each with its confidence."""
    method: str | None
    """How the classifier compares texts."""
    parts: list[RoutedPart]
    """Each request in the text."""
