"""An agent, and the versions of it that are running."""

import random
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

from trunkline.api.agents import Health
from trunkline.auth.claims import HopClaims
from trunkline.auth.policy import Policy
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.fleet.cards import full_names, overlaid_skills
from trunkline.fleet.entry import Entry
from trunkline.fleet.tools import CONNECT, Catalog, ServerTools, digest_of
from trunkline_gateway.registry.instances import FAILURES_TO_BREAK, Instance, best
from trunkline_protocols.a2a import AgentCard, cards
from trunkline_protocols.a2a.cards import speaks_extension, store_of
from trunkline_protocols.errors import Denied, Unreachable
from trunkline_protocols.extension import NEEDS_GRANT, Json, SkillSpec

MAIN = ""
"""The key of the version at the entry's own address, which may change. Any other's is its URL."""
_LONGEST_DESCRIPTION = 4096


@dataclass(frozen=True)
class Version:
    """One release of an agent, with the instances that run it."""

    key: str
    instances: tuple[Instance, ...]
    weight: int = 100
    """Its share of new tasks. At 0 it is draining."""
    card: AgentCard | None = None
    skills: dict[str, SkillSpec] = field(default_factory=dict)
    ids: dict[str, str] = field(default_factory=dict)
    """From the fleet's name for each skill to the id on its card."""
    tools: ServerTools | None = None
    """If it is an MCP server's."""

    @classmethod
    def at(cls, key: str, urls: Iterable[str]) -> Self:
        return cls(key, tuple(map(Instance, urls)))

    def with_card(self, agent: str, entry: Entry, card: AgentCard) -> Self:
        """Raises if the card does not agree with the entry."""
        if entry.card_keys:
            cards.verify(agent, card, entry.card_keys)
        names = full_names(agent, [skill.id for skill in card.skills])
        ids = {name: own for own, name in names.items()}
        return replace(self, card=card, skills=overlaid_skills(agent, card, entry), ids=ids)

    def with_catalog(self, agent: str, entry: Entry, catalog: Catalog) -> Self:
        """An MCP server has no card, so it is given one. Raises if they do not agree."""
        tools = ServerTools(agent, entry, catalog)
        about = tools.instructions[:_LONGEST_DESCRIPTION] or f"The tools of {agent}."
        card = cards.build_card(agent, about, digest_of(tools.digests)[:8], "", ())
        ids = {name: tool["name"] for name, tool in tools.served.items()}
        return replace(self, card=card, skills=tools.skills, ids=ids, tools=tools)

    def under(self, agent: str, entry: Entry) -> Self:
        """With what is known of it, read anew. That is nothing, if it is now of another kind."""
        if self.tools and entry.is_tool_server:
            return self.with_catalog(agent, entry, self.tools.catalog)
        if self.card and not (self.tools or entry.is_tool_server):
            return self.with_card(agent, entry, self.card)
        return type(self)(self.key, self.instances, self.weight)

    @property
    def url(self) -> str:
        return self.instances[0].url

    @property
    def speaker(self) -> Instance:
        """The one whose card counts, so that a rolling deploy does not flip it back and forth."""
        return next((each for each in self.instances if each.health == "up"), self.instances[0])

    @property
    def health(self) -> Health:
        return self.speaker.health

    @property
    def broken(self) -> bool:
        return all(each.broken for each in self.instances)


class Choice(NamedTuple):
    """Where a new task is to go."""

    key: str
    number: str
    place: str


@dataclass(frozen=True)
class Member:
    """An agent whose card we have."""

    name: str
    entry: Entry
    card: AgentCard
    skills: dict[str, SkillSpec]
    policy: Policy
    versions: tuple[Version, ...]
    draining: bool

    @property
    def is_tool_server(self) -> bool:
        return self.entry.is_tool_server

    @property
    def tools(self) -> ServerTools | None:
        return self.versions[0].tools

    @cached_property
    def foreign(self) -> bool:
        """It may ignore the named skill, and may run a repeated message twice."""
        return not all(each.card and speaks_extension(each.card) for each in self.versions)

    @cached_property
    def kit(self) -> bool:
        """It checks policy on the fields that it reads from words, and confirms a guess."""
        return all(each.card and store_of(each.card) for each in self.versions)

    @cached_property
    def reports_input(self) -> bool:
        """It tells us the input that it reads from words and answers, for running totals."""
        return all(each.card and cards.reports_input(each.card) for each in self.versions)

    @property
    def routable(self) -> list[SkillSpec]:
        """The skills that words alone may be sent to."""
        skills = () if self.draining else self.skills.values()
        if self.is_tool_server:
            return [skill for skill in skills if skill.examples]
        return [skill for skill in skills if NEEDS_GRANT not in skill.tags]

    def own_id(self, skill: str, key: str = MAIN) -> str:
        """What the agent calls a skill, in the version with that key. "" if its card lists none."""
        if self.kit:
            return skill
        versions = sorted(self.versions, key=lambda each: each.key != key)
        return next((each.ids[skill] for each in versions if skill in each.ids), "")

    def authorize(self, who: Principal, skill: str, input: Json | None, *, granted: bool) -> str:
        """The rule that allows it. A foreign agent may run any skill, whichever we name."""
        return self.policy.authorize(who, skill, input, granted=granted, whole=self.foreign)

    def is_open_to(self, who: Principal | None, skill: str) -> bool:
        if who is None or self.draining or skill not in self.skills:
            return False
        if self.is_tool_server:  # a `permit` may need an argument, since every call has them
            return self.policy.may_allow(who, skill)
        try:
            return bool(self.authorize(who, skill, None, granted=False))
        except Denied:
            return False

    def visible_to(self, who: Principal | None) -> list[SkillSpec]:
        return [skill for skill in self.skills.values() if self.is_open_to(who, skill.name)]

    def choose(self, skill: str, *, insist: bool) -> Choice:
        """Where a new task is to go. To `insist` is to wait for an agent that keeps failing."""
        able = [each for each in self.versions if each.weight and skill in each.skills]
        if not able:
            raise Unreachable(f"{self.name} is unavailable: no version takes new {skill} tasks")
        sound = [each for each in able if not each.broken]
        if not (sound or insist):
            why = f"its last {FAILURES_TO_BREAK} calls failed, so it is being left to recover"
            raise Unreachable(f"{self.name} is unavailable: {why}")
        able = [each for each in sound if each.health == "up"] or sound or able
        (chosen,) = random.choices(able, [each.weight for each in able])
        instance = best(chosen.instances) or chosen.speaker
        if chosen.tools:  # so that a call is made only under the definition that it was asked under
            return Choice(chosen.key, chosen.tools.digests.get(skill, CONNECT), instance.place)
        return Choice(chosen.key, (chosen.card or self.card).version, instance.place)

    def token(self, issuer: Issuer, hop: HopClaims, seconds: int, models: str | None = None) -> str:
        """Good at this agent only. It says which policy the gateway decided with.

        `models` is a digest of those that list the agent, if any do.
        """
        ours = {"policy": self.policy.revision} | ({"models": models} if models else {})
        return issuer.sign(self.name, hop.to_claims() | ours, seconds)

    def instances(self, key: str) -> tuple[Instance, ...]:
        for version in self.versions:
            if version.key == key:
                return version.instances
        raise Unreachable(f"{self.name} is unavailable: the version that had this task is gone")

    def holders(self, key: str, place: str) -> list[Instance]:
        """Those that know a task. A lone instance is taken to, since its address may change."""
        every = self.instances(key)
        return [each for each in every if each.place == place or len(every) == 1]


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
