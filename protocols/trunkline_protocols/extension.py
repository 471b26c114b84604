"""Trunkline's optional A2A extension: what it adds to cards, messages and artifacts."""

import hashlib
from typing import Any, Literal, Self

import rfc8785
from pydantic import BaseModel, ConfigDict, Field, model_validator

URI = "urn:trunkline:a2a:v1"
PARENT_HEADER = "Trunkline-Parent"

# Keys in a message's metadata.
SKILL_ID = "skillId"
CONTEXT = "context"
GRANT = "grant"

NEEDS_GRANT = "needs-grant"
"""The tag of a skill that runs only as an approved effect. No text is ever routed to one."""

OWNER = "owner"
"""The approver who made the request. Any other approver is a role."""

Json = dict[str, Any]
EffectKind = Literal["read", "write"]
Decider = Literal["code", "rule", "model", "human"]


class Value(BaseModel):
    model_config = ConfigDict(frozen=True)


class SkillSpec(Value):
    """A skill as its card declares it. A2A has no place for the last three fields."""

    name: str
    description: str = ""
    examples: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    effect: EffectKind = "write"
    input_schema: Json | None = None
    output_schema: Json | None = None


class Provenance(Value):
    """Where a result came from."""

    agent: str
    version: str = ""
    skill: str = ""
    tools: tuple[str, ...] = ()
    sources: tuple["Provenance", ...] = ()


class Effect(Value):
    """One exact downstream write that an approval covers."""

    skill: str
    input: Json
    compensates: int | None = Field(default=None, exclude_if=lambda index: index is None)
    """The position of the effect that this one undoes, if it is a compensation."""


class Terms(Value):
    """What a person is asked to approve, and all that a grant permits."""

    action: str
    input: Json = {}
    effects: tuple[Effect, ...] = ()

    @model_validator(mode="after")
    def _effects_are_unambiguous(self) -> Self:
        for index, effect in enumerate(self.effects):
            if self.position(effect.skill, effect.input) != index:
                raise ValueError(f"effect {index} repeats an earlier one")
            if effect.compensates is not None and not 0 <= effect.compensates < index:
                raise ValueError(f"effect {index} must compensate an earlier effect")
        _ = self.digest  # raises ValueError for numbers that JSON cannot hold exactly
        return self

    @property
    def digest(self) -> str:
        covered = self.model_dump(mode="json", include={"action", "input", "effects"})
        return hashlib.sha256(rfc8785.dumps(covered)).hexdigest()

    def position(self, skill: str, input: Json | None) -> int | None:
        """Which effect is exactly this call, if any."""
        call = (skill, input)
        return next((i for i, e in enumerate(self.effects) if (e.skill, e.input) == call), None)


class Approval(Terms):
    """The `approval` data part.

    An agent proposes one with no `id`, naming as `approver` the role that must agree after the
    owner. The gateway shows it with an id and with whoever is to decide next.
    """

    id: str = ""
    approver: str = Field(default=OWNER, min_length=1, max_length=200)


class Decision(Value):
    """The `decision` data part, with which the gateway continues a task that awaited approval."""

    approval: str
    approved: bool
    reason: str = ""


class Grant(Value):
    """The gateway's signed word that people approved these terms."""

    token: str
    terms: Terms
