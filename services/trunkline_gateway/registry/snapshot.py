"""The configuration at one moment. A request is admitted under one snapshot, and no other."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from trunkline.api.agents import Health, Registration
from trunkline.auth.policy import Policy
from trunkline.config.urls import origin
from trunkline.config.values import QUEUE
from trunkline.fleet.entry import Entry, MemoryAccess, TeamEntry
from trunkline.fleet.guardrails import Guardrail
from trunkline.fleet.limits import Limit, LimitKey, fleet_limit, limit_of
from trunkline.fleet.model import Fleet
from trunkline.fleet.models import PeriodBudget
from trunkline.fleet.policies import PolicyFiles
from trunkline.fleet.tools import CONNECT, Catalog
from trunkline_gateway.registry.instances import Instance
from trunkline_gateway.registry.members import MAIN, Member, Version, leading, skills_of_all
from trunkline_protocols.a2a.replies import ReplyLimit
from trunkline_protocols.errors import Invalid, NotFound, Unreachable
from trunkline_protocols.extension import EffectKind


@dataclass(frozen=True)
class Listing:
    """An agent as the fleet file or its team lists it, with what has been learnt of it."""

    name: str
    entry: Entry
    urls: tuple[str, ...]
    digest: str
    """Of its secret. With none, it can be called and cannot call."""
    policies: PolicyFiles
    registration: Registration | None = None
    draining: bool = False
    """It has left the fleet, and stays only until its open tasks have ended."""
    failed: bool = False
    """`up` says that its process could not start."""
    policy_problem: str | None = None
    """Why its policy files, as they are on disk, are not the ones in force."""
    versions: tuple[Version, ...] = ()
    member: Member | None = None

    def version(self, key: str) -> Version | None:
        return next((each for each in self.versions if each.key == key), None)

    @property
    def catalog(self) -> Catalog | None:
        """A tool server's, once one is in force."""
        tools = self.versions[0].tools if self.versions else None
        return tools.catalog if tools else None

    @property
    def is_teams_own(self) -> bool:
        """Its team wrote its entry, and the fleet file did not."""
        return isinstance(self.entry, TeamEntry)

    @property
    def is_expected(self) -> bool:
        """It is started with the fleet, so it is given time before it is called down."""
        return bool(self.entry.run) and not (self.draining or self.failed)

    @property
    def health(self) -> Health:
        versions = leading(self.versions)
        return "up" if any(v.weight and v.health == "up" for v in versions) else versions[0].health

    def after(self, before: Self | None) -> Self:
        """With the versions and cards of the listing that it replaces. Raises if they clash."""
        if before and self in (before, replace(before, versions=(), member=None)):
            return before
        main, *others = before.versions if before else [Version(MAIN, ())]
        others = [] if self.entry.is_tool_server else others
        known = {each.url: each for each in main.instances}
        main = replace(main, instances=tuple(known.get(url) or Instance(url) for url in self.urls))
        listing = replace(self, member=before.member if before else None)
        try:
            return listing.with_versions(*map(self._with_own_card, (main, *others)))
        except Invalid:
            if any(each.url in known and each.health != "refused" for each in main.instances):
                raise
        moved = Version(MAIN, main.instances, main.weight)  # it has another card by now
        return listing.with_versions(moved, *map(self._with_own_card, others))

    def with_versions(self, *versions: Version) -> Self:
        """Raises if its policy does not fit their skills."""
        known = leading(each for each in versions if each.card)
        skills, member = skills_of_all(known), None
        tools, every = known[0].tools if known else None, skills.values()
        self.policies.validate(None if tools and not tools.is_whole else every or None)
        skills = tools.offered(self.policies.text) if tools else skills
        if self.member and (self.member.skills, self.member.draining) == (skills, self.draining):
            skills = self.member.skills  # so that no classifier is fitted again
        if known and (card := known[0].card):
            policy = Policy(self.name, self.policies.text, every)
            member = Member(
                self.name, self.entry, card, skills, policy, tuple(known), self.draining
            )
        return replace(self, versions=versions, member=member)

    def with_catalog(self, catalog: Catalog) -> Self:
        """Raises if its entry or its policy does not fit."""
        return self.with_versions(self.versions[0].with_catalog(self.name, self.entry, catalog))

    def _with_own_card(self, version: Version) -> Version:
        return version.under(self.name, self.entry)


@dataclass(frozen=True)
class Snapshot:
    """The fleet file, the agents that teams have added, and every card and policy."""

    fleet: Fleet
    agents: Mapping[str, Listing]
    """Unlike `fleet.agents`, it has those that were added, and those that are draining."""
    model_policies: Mapping[str, Policy] = field(default_factory=dict)
    problem: str | None = None
    """Why the fleet file, as it is on disk, is not the one in force."""
    needs_restart: tuple[str, ...] = ()

    def listing(self, name: str) -> Listing:
        if name not in self.agents:
            raise NotFound(f"unknown agent {name!r}")
        return self.agents[name]

    def member(self, name: str) -> Member:
        if (member := self.listing(name).member) is None:
            why = "the gateway has no card from it yet"
            if (listing := self.agents[name]).entry.is_tool_server:
                trouble = listing.versions[0].speaker.trouble
                why = trouble.removeprefix(f"{name} is unavailable: ") or "it has yet to list tools"
            raise Unreachable(f"{name} is unavailable: {why}")
        return member

    def owner_of(self, skill: str) -> Member:
        member = self.member(skill.partition(".")[0])
        if member.tools and (why := member.tools.withheld.get(skill)):
            raise NotFound(f"{skill} is not served: {why}", rule="tools.withheld")
        if member.tools and not member.tools.catalog.seen and skill not in member.skills:
            why = f"{member.name} lists its tools only to a user who has signed in"
            raise NotFound(f"{why}; call {member.name}.{CONNECT} first")
        if skill not in member.skills:
            raise NotFound(f"unknown skill {skill!r}; {member.name}'s card lists its skills")
        return member

    def may_use_memory(self, agent: str, namespace: str, *, to_read: bool) -> bool:
        """By the namespace's own lists, or by the agent's entry."""
        space, listing = self.fleet.memory[namespace], self.agents.get(agent)
        own = listing.entry.memory if listing else MemoryAccess()
        agents, spaces = (space.read, own.read) if to_read else (space.write, own.write)
        return agent in (space.owner, *agents) or namespace in spaces

    def guardrails_of(self, agent: str) -> tuple[Guardrail, ...]:
        """Its team's and then its own, without the fleet's."""
        if (listing := self.agents.get(agent)) is None:
            return ()
        team = self.fleet.teams.get(listing.entry.team)
        return (*(team.guardrails if team else ()), *listing.entry.guardrails)

    def is_listed(self, name: str) -> bool:
        """Of an agent or a queue: whether it takes new tasks."""
        return name.startswith(QUEUE) or (name in self.agents and not self.agents[name].draining)

    def effect_of(self, target: str) -> EffectKind:
        """Of a skill or a queue. What is not known to only read is taken to write."""
        member = self.members.get(target.partition(".")[0])
        skill = member and member.skills.get(target)
        return skill.effect if skill else "read" if target.startswith(QUEUE) else "write"

    def limit(self, key: LimitKey, target: str) -> Limit:
        """The one that applies to a skill. A queue, or a skill of no agent, has the fleet's."""
        if (listing := self.agents.get(target.partition(".")[0])) is None:
            return fleet_limit(self.fleet, key)
        return limit_of(self.fleet, key, target, listing.entry)

    def reply_limit(self, skill: str) -> ReplyLimit:
        most, setting = self.limit("reply_bytes", skill)
        return ReplyLimit(int(most), setting)

    def largest(self, key: LimitKey, agent: str = "") -> Limit:
        """The most that any skill of an agent allows or, with no agent, any in the fleet."""
        if (key, agent) not in self._largest:
            if listing := self.agents.get(agent):
                each = [
                    self.limit(key, f"{agent}.{short}") for short in ("", *listing.entry.skills)
                ]
            else:
                each = [fleet_limit(self.fleet, key), *(self.largest(key, a) for a in self.agents)]
            self._largest[key, agent] = max(each, key=lambda limit: limit.value)
        return self._largest[key, agent]

    @cached_property
    def _largest(self) -> dict[tuple[LimitKey, str], Limit]:
        return {}

    @cached_property
    def period_budgets(self) -> Mapping[tuple[str, str, str], PeriodBudget]:
        return {(each.kind, each.name, each.per): each for each in self.fleet.period_budgets}

    @cached_property
    def members(self) -> Mapping[str, Member]:
        return {name: each.member for name, each in self.agents.items() if each.member}

    @cached_property
    def runs_what_is_named(self) -> frozenset[str]:
        """The agents that run the skill which we name, and do not choose one for themselves."""
        return frozenset(name for name, member in self.members.items() if not member.foreign)

    @cached_property
    def tool_servers(self) -> frozenset[str]:
        return frozenset(name for name, each in self.agents.items() if each.entry.is_tool_server)

    @cached_property
    def never_seen(self) -> tuple[str, ...]:
        """The agents whose cards have never been fetched, so that nothing routes to them."""
        return tuple(
            name
            for name, each in self.agents.items()
            if not (each.member or each.draining)
            and (not each.entry.mcp or any(s.examples for s in each.entry.skills.values()))
        )

    @cached_property
    def draining(self) -> tuple[str, ...]:
        return tuple(name for name, each in self.agents.items() if each.draining)

    @cached_property
    def has_guardrails(self) -> bool:
        return bool(self.fleet.guardrails) or any(map(self.guardrails_of, self.agents))

    @cached_property
    def context_keys(self) -> frozenset[str]:
        """Those that any agent may be given."""
        return frozenset(key for each in self.agents.values() for key in each.entry.context)

    @cached_property
    def headers(self) -> frozenset[str]:
        """Those that any agent may be given."""
        return frozenset(name for each in self.agents.values() for name in each.entry.headers)

    @cached_property
    def allowed_urls(self) -> tuple[str, ...]:
        """Where cards, tokens and webhooks may be fetched from or sent."""
        fleet = self.fleet
        named = fleet.allowed_urls or [origin(url) for _, url in fleet.urls_named()]
        unnamed = [each for each in self.agents.values() if each.entry.run or each.draining]
        urls = [url for each in unnamed if not each.entry.is_command for url in each.urls]
        urls += [each.entry.oauth.token_url for each in unnamed if each.entry.oauth]
        teams = [url for team in fleet.teams.values() for url in team.urls]
        return (*named, *map(origin, urls), *teams)
