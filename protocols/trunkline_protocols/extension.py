"""Trunkline's optional A2A extension: what it adds to cards, messages and artifacts."""

import hashlib
from mimetypes import guess_type
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import rfc8785
from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic.alias_generators import to_camel

from trunkline_protocols.errors import Denied, Invalid

URI = "urn:trunkline:a2a:v1"
PARENT_HEADER = "Trunkline-Parent"

# Keys in a message's metadata.
SKILL_ID = "skillId"
CARRIED = "carried"
CONFIRM = "confirm"
CONTEXT = "context"
CONTEXT_KEYS = "contextKeys"
CONTRACT = "contract"
GRANT = "grant"
HANDOFF = "handoff"
HISTORY = "history"
IN_REPLY_TO = "inReplyTo"
MASKED = "masked"

# Keys in the metadata of a result, or of the status that ends a task. CARRIED is one too.
ERROR = "error"
PROVENANCE = "provenance"
RULE = "rule"

TEXT_TELLS_ALL = "textTellsAll"
"""In an artifact's metadata: its text is its data, for a person to read."""

IN_DOUBT = "a change may have been made in part, and was not undone"
"""In a task's uncertainty, it tells its caller neither to try again nor to compensate."""

CARRIED_MARK = "x-carried"
"""In an input schema, the mark of a field that goes on to the conversation's next request."""

NEEDS_GRANT = "needs-grant"
"""The tag of a skill that runs only as an approved effect. No text is ever routed to one."""

OWNER = "owner"
"""The approver who made the request."""

NAMED = "named approver"
"""The approver, while an approval waits for its `approvers`. Any other approver is a role.

Release 0.1 takes it for a role that nobody has, so its replicas let nobody decide.
"""

Json = dict[str, Any]
EffectKind = Literal["read", "write"]
Decider = Literal["code", "rule", "model", "human"]


class Value(BaseModel):
    """An immutable model."""

    model_config = ConfigDict(frozen=True)


class CamelValue(Value, alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True):
    """A value whose keys are in camelCase on the wire."""


class SkillSpec(Value):
    """A skill as its card declares it. A2A has no place for the last three fields."""

    name: str
    """Its name."""
    description: str = ""
    """What it does."""
    examples: tuple[str, ...] = ()
    """Things that users say to ask for it."""
    tags: tuple[str, ...] = ()
    """Its tags on the card."""
    effect: EffectKind = "write"
    """Whether it only reads, or changes something."""
    input_schema: Json | None = None
    """The JSON Schema of its input."""
    output_schema: Json | None = None
    """The JSON Schema of its result."""


class File(Value, ser_json_bytes="base64", val_json_bytes="base64"):
    """A file part: its content, or else where it is."""

    name: str = ""
    """The file's name."""
    media_type: str = ""
    """Its media type, such as `text/csv`."""
    content: bytes | None = None
    """Its bytes, or None if it has a `url` instead."""
    url: str | None = None
    """Where it is, or None if it has `content` instead."""

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        if (self.content is None) == (self.url is None):
            raise ValueError("a file has either content or a url")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        """Make one from a file on disk."""
        try:
            content = path.read_bytes()
        except OSError as error:
            raise Invalid(f"cannot read {path}: {error.strerror}") from None
        return cls(name=path.name, media_type=guess_type(path)[0] or "", content=content)


class Provenance(CamelValue):
    """Where a result came from, and how each task beneath it ended."""

    agent: str
    """The agent that gave the result."""
    version: str = ""
    """That agent's version."""
    skill: str = ""
    """The skill that ran."""
    task: str = ""
    """The id of its task."""
    status: str = "COMPLETED"
    """The A2A state in which that ended, such as `COMPLETED`."""
    error: str | None = None
    """The kind of error, unless it completed."""
    uncertainty: tuple[str, ...] = ()
    """What the agent says that its result may have wrong."""
    tools: tuple[str, ...] = ()
    """The tools that it called."""
    tool_calls: int | None = None
    """How many tool calls it made, or None from an agent that does not report its work."""
    sources: tuple["Provenance", ...] = ()
    """The same for each task that it delegated."""

    @property
    def doubts(self) -> tuple[str, ...]:
        """What this agent and all of its sources were unsure of."""
        beneath = (doubt for source in self.sources for doubt in source.doubts)
        return tuple(dict.fromkeys((*self.uncertainty, *beneath)))


class Contract(Value, extra="forbid"):
    """What a delegation asks for, and how far the other agent may go."""

    goal: str = ""
    """What the other agent is to achieve, in words."""
    output_schema: Json | None = None
    """A JSON Schema that its result must fit."""
    tools: tuple[str, ...] | None = None
    """Which of its own tools it may use. None is any."""
    sources: tuple[str, ...] | None = None
    """The agents or skills that it, and all beneath it, may call. None is any."""
    read_only: bool = False
    """Whether it, and all beneath it, may only read."""
    seconds: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """The most time that it may take. It can only shorten the deadline."""
    boundaries: tuple[str, ...] = ()
    """Limits in words, for the agent to heed. No code can check these."""


class Packet(Value, extra="forbid"):
    """What the next owner of a conversation needs, so that the user need not repeat it."""

    goal: str = Field(min_length=1)
    """What the user wants."""
    facts: Json = {}
    """What is known. Give only what has been confirmed."""
    actions: tuple[str, ...] = ()
    """What has been done so far."""
    questions: tuple[str, ...] = ()
    """What is still not known."""
    ask: str = Field(min_length=1)
    """What the next owner is asked to do."""

    def __str__(self) -> str:
        lines = [
            f"Goal: {self.goal}",
            *(f"Confirmed: {name} is {value}" for name, value in self.facts.items()),
            *(f"Done: {action}" for action in self.actions),
            *(f"Open: {question}" for question in self.questions),
            f"Asked of you: {self.ask}",
        ]
        return "\n".join(lines)


class Handoff(Value, extra="forbid"):
    """The `handoff` data part, with which an agent ends its task and gives up the conversation."""

    to: str = Field(min_length=1, max_length=200)
    """A skill, or `queue:NAME` for people."""
    when: str
    """The declared condition that holds."""
    packet: Packet


class Effect(Value):
    """One exact downstream write that an approval covers."""

    skill: str
    """The skill that makes the write, as `AGENT.SKILL`."""
    input: Json
    """Exactly what that skill is to be given."""
    compensates: int | None = Field(default=None, exclude_if=lambda index: index is None)
    """The position of the effect that this one undoes, if it is a compensation."""


class Terms(Value):
    """What a person is asked to approve, and all that a grant permits."""

    action: str
    """The skill that asks for the approval."""
    input: Json = {}
    """That skill's input."""
    effects: tuple[Effect, ...] = ()
    """The exact writes that it will cause at other agents."""

    @model_validator(mode="after")
    def _effects_are_unambiguous(self) -> Self:
        for index, effect in enumerate(self.effects):
            if self.position(effect.skill, effect.input) != index:
                raise ValueError(f"effect {index} repeats an earlier one")
            if effect.compensates is not None and not 0 <= effect.compensates < index:
                raise ValueError(f"effect {index} must compensate an earlier effect")
        try:
            _ = self.digest
        except rfc8785.IntegerDomainError:  # which a browser would also round, as it showed it
            raise ValueError("an integer in it must be below 2^53; make it a string") from None
        return self

    @property
    def digest(self) -> str:
        covered = self.model_dump(mode="json", include={"action", "input", "effects"})
        return hashlib.sha256(rfc8785.dumps(covered)).hexdigest()

    def position(self, skill: str, input: Json | None) -> int | None:
        """Which effect is exactly this call, if any."""
        call = (skill, input)
        return next((i for i, e in enumerate(self.effects) if (e.skill, e.input) == call), None)


_Name = Annotated[str, Field(min_length=1, max_length=200)]


class Approvers(Value, extra="forbid", coerce_numbers_to_str=True):
    """Who must agree after the owner: `count` different people, each named or with the role."""

    users: Annotated[tuple[_Name, ...], Field(max_length=50)] = ()
    """The users who may approve."""
    role: _Name | None = None
    """A role, with which anyone may approve."""
    count: Annotated[int, Field(ge=1, le=50, strict=True)] = 1
    """How many different people must approve."""

    @field_validator("users")
    @classmethod
    def _each_once(cls, users: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(users)))

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if not all(name.isprintable() for name in (*self.users, self.role or "")):
            raise ValueError("an approver's name must be printable")
        if self.role in (OWNER, NAMED):
            raise ValueError(f"{self.role!r} is not a role")
        if not (self.users or self.role):
            raise ValueError("it names no user and no role, so nobody could approve")
        if not self.role and self.count > len(self.users):
            raise ValueError(f"it needs {self.count} people, and names {len(self.users)}")
        return self

    @property
    def is_a_role(self) -> bool:
        """Any one person with the role will do, which the role's name alone can say."""
        return not self.users and self.count == 1

    def apart_from(self, requester: str, action: str) -> Self:
        """Without the user who asks. Raises `Denied` if too few are left."""
        others = tuple(user for user in self.users if user != requester)
        if not self.role and len(others) < self.count:
            raise Denied(
                f"{action} needs approval by {self}, and {requester} cannot approve their own "
                "request, so it could never be approved; someone else must be named",
                rule="approver",
            )
        return self.model_copy(update={"users": others})

    def __str__(self) -> str:
        if self.count == 1:
            return in_words([*self.users, *([one_with(self.role)] if self.role else [])], "or")
        anyone = [f"those with the role {self.role}"] if self.role else []
        everyone = self.count == len(self.users) and not self.role
        return ("" if everyone else f"{self.count} of ") + in_words([*self.users, *anyone], "and")


def one_with(role: str) -> str:
    """Someone with that role, such as "a manager" or "an operator"."""
    return f"an {role}" if role.lower().startswith(tuple("aeio")) else f"a {role}"


def in_words(names: list[str], last: Literal["and", "or"]) -> str:
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


class Approval(Terms):
    """The `approval` data part.

    An agent proposes one with no `id`. Its `approver` is who must agree after the owner: a role, or
    an object of `Approvers`. The gateway shows it with an id and with whoever is to decide next.
    """

    id: str = ""
    """Its id, which the gateway gives it."""
    approver: _Name = OWNER
    """Who is to decide next: `owner`, a role, or `named approver`."""
    approvers: Approvers | None = Field(default=None, exclude_if=lambda named: named is None)
    """The people whom `named approver` stands for."""

    @model_validator(mode="before")
    @classmethod
    def _from_a_proposal(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("approver"), dict | Approvers):
            return given | {"approver": NAMED, "approvers": given["approver"]}
        return given

    def as_proposal(self) -> Json:
        """Release 0.1 would ignore a new key and ask fewer people. It refuses this form instead."""
        proposal = self.model_dump(mode="json")
        return proposal | {"approver": proposal.pop("approvers", self.approver)}

    @property
    def awaited(self) -> str:
        """Whoever is to decide next, in words."""
        if self.approver == NAMED and self.approvers:
            return str(self.approvers)
        return "its owner" if self.approver == OWNER else one_with(self.approver)


class Decision(Value):
    """The `decision` data part, with which the gateway continues a task that awaited approval."""

    approval: str
    approved: bool
    reason: str = ""


class Grant(Value):
    """The gateway's signed word that people approved these terms."""

    token: str
    """The signed token, which `call.delegate` sends with each effect."""
    terms: Terms
    """What was approved."""
    masked: bool = Field(default=False, exclude_if=lambda masked: not masked)
    """A guardrail may have changed the terms since they were proposed, before anyone saw them."""
    proposed: Terms | None = Field(default=None, exclude=True, repr=False)
    """The terms as its holder proposed them, if they were masked. They never leave the holder."""

    def input_for(self, skill: str, input: Json) -> Json:
        """What was approved in place of a call that was proposed."""
        position = self.proposed.position(skill, input) if self.proposed else None
        return input if position is None else self.terms.effects[position].input

    @property
    def deciders(self) -> dict[str, str]:
        """Who approved, as the token says. A skill that is sent a grant reads `call.granted`."""
        import jwt  # with its cryptography, a quarter of the start of a quick command

        return dict(jwt.decode(self.token, options={"verify_signature": False})["deciders"])
