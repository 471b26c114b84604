"""An agent, and the versions of it that are running."""

import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal

from trunkline.auth.claims import HopClaims
from trunkline.auth.policy import Policy
from trunkline.auth.tokens import Issuer
from trunkline.fleet.entry import Entry
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.cards import speaks_extension
from trunkline_protocols.a2a.client import Remote
from trunkline_protocols.errors import Unreachable
from trunkline_protocols.extension import NEEDS_GRANT, SkillSpec

Health = Literal["starting", "up", "down", "refused"]
"""It is refused while its card does not agree with its entry or with its policy."""

MAIN = ""
"""The key of the version at the entry's own address, which may change. Any other's is its URL."""


@dataclass
class Version:
    key: str
    url: str
    weight: int = 100
    """Its share of new tasks. At 0 it is draining."""
    health: Health = "starting"
    trouble: str = ""
    card: AgentCard | None = None
    skills: dict[str, SkillSpec] = field(default_factory=dict)
    remote: Remote | None = None


@dataclass(frozen=True)
class Member:
    """An agent whose card we have."""

    name: str
    entry: Entry
    card: AgentCard
    skills: dict[str, SkillSpec]
    policy: Policy
    versions: tuple[Version, ...]

    @property
    def foreign(self) -> bool:
        """It may ignore the named skill, and may run a repeated message twice."""
        return not all(each.card and speaks_extension(each.card) for each in self.versions)

    @property
    def routable(self) -> list[SkillSpec]:
        """The skills that words alone may be sent to."""
        return [skill for skill in self.skills.values() if NEEDS_GRANT not in skill.tags]

    def choose(self, skill: str) -> tuple[str, str]:
        """The key and the number of the version for a new task. One that is up, if any is."""
        able = [each for each in self.versions if each.weight and skill in each.skills]
        if not able:
            raise Unreachable(f"{self.name} is unavailable: no version takes new {skill} tasks")
        able = [each for each in able if each.health == "up"] or able
        (chosen,) = random.choices(able, [each.weight for each in able])
        return chosen.key, (chosen.card or self.card).version

    def token(self, issuer: Issuer, hop: HopClaims, seconds: int) -> str:
        """Good at this agent only. It says which policy the gateway decided with."""
        return issuer.sign(self.name, hop.to_claims() | {"policy": self.policy.revision}, seconds)

    def remote(self, key: str) -> Remote:
        for version in self.versions:
            if version.key == key and version.remote:
                return version.remote
        raise Unreachable(f"{self.name} is unavailable: the version that had this task is gone")


def leading(versions: Iterable[Version]) -> list[Version]:
    return sorted(versions, key=lambda each: -each.weight)


def skills_of_all(versions: Collection[Version]) -> dict[str, SkillSpec]:
    """Each as the leading version has it, but a write if it is one in any."""
    skills: dict[str, SkillSpec] = {}
    for version in leading(versions):
        for name, skill in version.skills.items():
            if skills.setdefault(name, skill).effect != skill.effect:
                skills[name] = skills[name].model_copy(update={"effect": "write"})
    return skills
