"""Deciding calls from a fleet's files alone, with no gateway, as a team's CI would."""

import asyncio
import sys
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from trunkline.auth.policy import Policy
from trunkline.auth.principal import Principal
from trunkline.auth.tool_policy import ToolDecision
from trunkline.checks.tool_servers import tools_of
from trunkline.config import tls
from trunkline.config.values import Section
from trunkline.fleet.cards import overlaid_skills
from trunkline.fleet.credentials import ForeignCredentials
from trunkline.fleet.entry import TeamEntry
from trunkline.fleet.file import load_fleet, read_list, with_credentials
from trunkline.fleet.policies import PolicyStore
from trunkline.fleet.teams import team_that_owns
from trunkline.fleet.totals import Sum, check_fields, check_limits
from trunkline.kit.agent import load_agent
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.cards import build_card, speaks_extension
from trunkline_protocols.a2a.client import http_client
from trunkline_protocols.a2a.discovery import fetch_card
from trunkline_protocols.errors import Denied, Invalid, NotFound
from trunkline_protocols.extension import Json, SkillSpec


class PolicyCase(Section):
    """A call to decide and, in a table of cases, the decision that is expected."""

    skill: str
    user: str | None = Field(default=None, alias="as")
    agent: str | None = None
    """An agent acting as itself, in place of a user."""
    roles: tuple[str, ...] | None = None
    via: tuple[str, ...] = ()
    input: Json = {}
    granted: bool = False
    totals: dict[str, Sum] = {}
    """What each running total stands at before this call. Any other is at 0."""
    expect: Literal["allow", "deny"] | None = None
    rule: str | None = None
    approval: Literal["needed", "waived"] | None = None
    """For a tool server's write."""

    @model_validator(mode="after")
    def _one_principal(self) -> Self:
        if self.agent and (self.user or self.roles):
            raise ValueError("an agent acting as itself has no user and no roles")
        return self

    @property
    def principal(self) -> Principal:
        if self.agent:
            return Principal(subject=self.agent, kind="agent", chain=self.via)
        roles = ("customer",) if self.roles is None else self.roles
        return Principal(subject=self.user or "someone", roles=roles, chain=self.via)

    def __str__(self) -> str:
        who = self.principal
        about = ", ".join(who.roles) or ("an agent" if self.agent else "no roles")
        return " → ".join([f"{who.subject} ({about})", *self.via, self.skill])


def read_cases(path: Path) -> list[PolicyCase]:
    cases = read_list(path, list[PolicyCase], "cases")
    if not cases or any(case.expect is None for case in cases):
        raise Invalid(f"{path} must have cases, each with `expect: allow` or `expect: deny`")
    return cases


class OfflinePolicies:
    """A fleet's policies, loaded only as asked for, so that a team needs nobody else's code."""

    def __init__(self, fleet_file: Path) -> None:
        self._file = fleet_file
        self.fleet = load_fleet(fleet_file, secrets=False)
        self._store = PolicyStore(self.fleet)
        self._policies: dict[str, tuple[Policy, bool]] = {}
        self._tools: dict[str, SkillSpec] = {}

    def decide(self, case: PolicyCase) -> tuple[bool, str]:
        """Whether policy allows it, and by which rule."""
        for agent in filter(None, [case.agent, *case.via]):
            if not self.fleet.may_have(agent):
                raise NotFound(f"unknown agent {agent!r}")
        policy, foreign = self.policy_of(case.skill.partition(".")[0])
        try:
            who, granted = case.principal, case.granted
            input = call.input if (call := self._tool_call(case)) else case.input
            ask = partial(policy.authorize, who, case.skill, input, granted=granted)
            ask(whole=foreign)  # as at the gateway, the other rules come first
            rule = ask(whole=foreign, totals=self._totals_after(case, whole=foreign))
        except Denied as denial:
            return False, denial.rule
        return True, rule

    def waiver_of(self, case: PolicyCase) -> str | None:
        """What waives its approval, or "". None unless it is a tool's call that could need one."""
        agent, _, short = case.skill.partition(".")
        if (call := self._tool_call(case)) is None:
            return None
        overlay = self.fleet.agents[agent].skills.get(short)
        said = overlay.approval if overlay else None
        if call.tool.effect == "read" and not said:
            return None
        return call.waiving_rule(by_entry=said is False)

    def _tool_call(self, case: PolicyCase) -> ToolDecision | None:
        policy, _ = self.policy_of(case.skill.partition(".")[0])
        if (tool := self._tools.get(case.skill)) is None:
            return None
        return ToolDecision(policy, case.principal, tool, case.input, case.granted)

    def _totals_after(self, case: PolicyCase, *, whole: bool) -> dict[str, Decimal]:
        """Raises `Denied` if one would pass its limit."""
        declared = self.fleet.totals
        for name in sorted(case.totals.keys() - declared.keys()):
            raise NotFound(f"unknown total {name!r}")
        counting = {n: t for n, t in declared.items() if t.counts(case.skill, whole=whole)}
        rises = {n: rise for n, t in counting.items() if (rise := t.amount_in(case.input))}
        after = {name: case.totals.get(name, Decimal(0)) + rises.get(name, 0) for name in declared}
        check_limits(declared, case.principal.subject, after, rises)
        return after

    def policy_of(self, agent: str) -> tuple[Policy, bool]:
        entry, team = self.fleet.agents.get(agent), team_that_owns(agent, self.fleet.teams) or ""
        problem = self.fleet.reading.team_problems.get(team)
        if problem and (entry is None or isinstance(entry, TeamEntry)):
            raise Invalid(problem)
        if agent not in self.fleet.agents:
            raise NotFound(f"unknown agent {agent!r}")
        if agent not in self._policies and self.fleet.agents[agent].is_tool_server:
            entry = with_credentials(self._file, self.fleet, agent)
            tools = asyncio.run(tools_of(agent, entry, self.fleet.reading.folder))
            check_fields(self.fleet.totals, skills := tools.skills.values())
            self._tools |= tools.skills
            text = self._store.read(agent, skills if tools.is_whole else None).text
            self._policies[agent] = (Policy(agent, text, skills), False)
        if agent not in self._policies:
            card = self._card(agent)
            skills = overlaid_skills(agent, card, self.fleet.agents[agent]).values()
            check_fields(self.fleet.totals, skills)
            policy = Policy(agent, self._store.read(agent, skills).text, skills)
            self._policies[agent] = (policy, not speaks_extension(card))
        return self._policies[agent]

    def _card(self, agent: str) -> AgentCard:
        entry = self.fleet.agents[agent]
        if entry.run:
            sys.path.insert(0, str(self._file.parent))
            skills = [skill.spec for skill in load_agent(entry.run).skills.values()]
            return build_card(agent, "", "", "", skills)

        async def fetch() -> AgentCard:
            async with http_client(tls.for_client()) as http:

                async def credential() -> dict[str, str]:
                    whole = with_credentials(self._file, self.fleet, agent)
                    return await ForeignCredentials(http).headers(agent, whole)

                return await fetch_card(http, agent, entry.url or "", credential)

        return asyncio.run(fetch())
