"""The agents of the fleet: what callers see of them, and what their teams do to them."""

from collections.abc import AsyncIterator
from typing import Annotated

import sqlalchemy as sa
from fastapi import Depends, Query, Request

from trunkline.api import agents
from trunkline.api.offers import offered_to
from trunkline.api.operations import Done
from trunkline.auth.claims import HopClaims
from trunkline.auth.principal import Principal
from trunkline.auth.rules import without_totals
from trunkline.config.values import Name
from trunkline.fleet.allowances import excesses
from trunkline.fleet.cards import Incumbent
from trunkline_gateway.api.dependencies import (
    FLEET_READERS,
    Calling,
    Engine,
    Signer,
    Trainer,
    new_router,
    part,
)
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.hops import IS_OPEN, column
from trunkline_gateway.registry import Member, Registry
from trunkline_gateway.registry.changes import AgentChanges
from trunkline_gateway.registry.members import Version
from trunkline_protocols.a2a.cards import CARD_PATH
from trunkline_protocols.a2a.parts import new_id
from trunkline_protocols.errors import Denied
from trunkline_protocols.extension import NEEDS_GRANT, SkillSpec

router = new_router()
Options = Annotated[agents.AgentOptions, Query()]


async def _one_at_a_time(
    changes: Annotated[AgentChanges, part(AgentChanges)],
) -> AsyncIterator[AgentChanges]:
    async with changes.lock:
        yield changes


Changes = Annotated[AgentChanges, Depends(_one_at_a_time, scope="function")]


class _Statuses:
    """A reader of an agent's status, once a change to it has taken effect."""

    def __init__(
        self, engine: Engine, trainer: Trainer, registry: Annotated[Registry, part(Registry)]
    ) -> None:
        self._engine, self._trainer, self._registry = engine, trainer, registry

    async def of(self, name: str) -> agents.AgentStatus:
        await self._trainer.caught_up()
        here = sa.select(column.version_key, sa.func.count()).where(IS_OPEN, column.agent == name)
        by_version = here.group_by(column.version_key)
        counted = await self._engine.query(lambda db: db.execute(by_version).all())
        still_open = {row[0]: row[1] for row in counted}
        listing, fleet = self._registry.current.listing(name), self._registry.current.fleet
        withheld = excesses(fleet, listing.registration.entry) if listing.registration else ()
        problem = fleet.reading.team_problems.get(listing.entry.team)
        skills = listing.member.skills if listing.member else {}
        tools = listing.member and listing.member.tools
        return agents.AgentStatus(
            name=name,
            team=listing.entry.team,
            registered=listing.registration is not None,
            skills={name: skill.effect for name, skill in skills.items()},
            versions=[_status(each, still_open.get(each.key, 0)) for each in listing.versions],
            held_back=[each for each in self._trainer.contests if each.agent == name],
            withheld=[str(each) for each in withheld],
            file_problem=None if listing.registration else problem,
            unserved=tools.withheld if tools else {},
            unaccepted=len(tools.catalog.changes) if tools else 0,
        )


Statuses = Annotated[_Statuses, Depends()]


@router.get("/api/me")
async def who_is_calling(caller: Calling) -> Principal:
    """Say who the caller is.

    Who may call: anyone with a token.
    """
    return caller.principal


@router.get("/agents", response_model_exclude_unset=True)
async def list_agents(
    asked: Annotated[agents.AgentQuery, Query()], caller: Calling, trainer: Trainer
) -> list[agents.AgentSummary]:
    """List the agents with a skill that the caller may use or, for an operator, all agents.

    Who may call: anyone with a token.
    """
    if asked.all:
        caller.require(*FLEET_READERS)
    found, operator = [], caller.has("operator")
    for name, listing in caller.config.agents.items():
        member = listing.member
        skills = [*member.skills.values()] if member and asked.all else _skills_for(caller, member)
        if skills or operator or asked.all:
            summary = agents.AgentSummary(
                name=name,
                team=listing.entry.team,
                description=member.card.description if member else "",
                version=member.card.version if member else "",
                health=trainer.health(listing),
                skills=[skill.name for skill in skills],
                card=f"{caller.base_url()}/agents/{name}{CARD_PATH}",
                **({"policy_problem": listing.policy_problem} if operator else {}),
            )
            found.append(summary)
    return found


@router.get("/api/skills")
async def list_skills(caller: Calling) -> list[agents.Skill]:
    """List the skills that the caller may use or, for an operator, all skills.

    Who may call: anyone with a token.
    """
    return [
        agents.Skill(agent=name, needs_grant=NEEDS_GRANT in skill.tags, **dict(skill))
        for name, member in caller.config.members.items()
        for skill in _skills_for(caller, member)
    ]


@router.get("/api/policy")
async def get_own_policy(caller: Calling) -> agents.OwnPolicy:
    """Give an agent the policy, the skills and the models that the gateway has for it.

    Who may call: an agent.
    """
    if not caller.agent:
        raise Denied("only an agent can fetch its own policy", rule="agents-only")
    member = (listing := caller.config.listing(caller.agent)).member
    revision, skills = (member.policy.revision, [*member.skills.values()]) if member else ("", [])
    return agents.OwnPolicy(
        policy=without_totals(listing.policies.text),
        revision=revision,
        skills=skills,
        models=offered_to(listing.name, listing.entry.team, caller.config.fleet.models),
    )


@router.get("/api/agents/{name}")
async def get_agent(
    name: Name, _: Options, caller: Calling, changes: Changes, statuses: Statuses
) -> agents.AgentStatus:
    """Show an agent's skills, its versions and its problems.

    Who may call: a user with the role of the agent's team, or `operator`.
    """
    changes.listing_for(caller.principal, name)
    return await statuses.of(name)


@router.put("/api/agents/{name}")
async def register_agent(
    name: Name,
    said: agents.Registration,
    options: Options,
    request: Request,
    changes: Changes,
    statuses: Statuses,
) -> agents.Registered:
    """Add an agent, or change one that was added.

    Who may call: a user with the role of the agent's team, or `operator`.
    """
    sent = await request.json()  # which has the secrets that `said` hides
    secret = await changes.register(request.auth.principal, name, sent, said, **dict(options))
    return agents.Registered(**dict(await statuses.of(name)), secret=secret)


@router.delete("/api/agents/{name}")
async def remove_agent(name: Name, options: Options, caller: Calling, changes: Changes) -> Done:
    """Remove an agent that was added, once it has no open task.

    Who may call: a user with the role of the agent's team, or `operator`.
    """
    await changes.remove(caller.principal, name, force=options.force)
    return Done()


@router.put("/api/agents/{name}/versions")
async def weigh_version(
    name: Name, asked: agents.Weight, caller: Calling, changes: Changes, statuses: Statuses
) -> agents.AgentStatus:
    """Set a version's share of new tasks. A URL that is not known yet is a new version.

    Who may call: a user with the role of the agent's team, or `operator`.
    """
    await changes.weigh(caller.principal, name, **dict(asked))
    return await statuses.of(name)


@router.delete("/api/agents/{name}/versions")
async def retire_version(
    name: Name,
    asked: Annotated[agents.Retirement, Query()],
    caller: Calling,
    changes: Changes,
    statuses: Statuses,
) -> agents.AgentStatus:
    """Remove one version of an agent, once it has no open task.

    Who may call: a user with the role of the agent's team, or `operator`.
    """
    await changes.retire(caller.principal, name, **dict(asked))
    return await statuses.of(name)


@router.get("/api/agents/{name}/changes")
async def list_tool_changes(name: Name, caller: Calling, changes: Changes) -> agents.ToolChanges:
    """List the changes to an MCP server's tools or instructions that are not accepted yet.

    Who may call: a user with the role of the server's team, or `operator`.
    """
    catalog = await changes.tool_changes(caller.principal, name)
    return agents.ToolChanges(id=catalog.digest, changes=catalog.changes)


@router.post("/api/agents/{name}/changes")
async def accept_tool_changes(
    name: Name, accepted: agents.Acceptance, caller: Calling, changes: Changes
) -> agents.ToolChanges:
    """Accept changes by the ids that they were shown with. Gives those that are left.

    Who may call: a user with the role of the server's team, or `operator`.
    """
    catalog = await changes.accept(caller.principal, name, accepted.ids)
    return agents.ToolChanges(id=catalog.digest, changes=catalog.changes)


@router.post("/api/agents/{name}/trial")
async def get_trial_tokens(
    name: Name, caller: Calling, changes: Changes, engine: Engine, issuer: Signer
) -> Incumbent:
    """Give tokens with which to try an agent's replacement: as the caller, and only to read.

    Who may call: a user with the role of the agent's team, or `operator`.
    """
    principal = caller.principal
    entry, member = changes.listing_for(principal, name).entry, caller.config.member(name)
    reads = [skill for skill in member.visible_to(principal) if skill.effect == "read"]
    hops = [HopClaims(principal=principal, skill=each.name, root=new_id()) for each in reads]
    tokens = {hop.skill: member.token(issuer, hop, 300) for hop in hops}
    await engine.query(audit, principal, "get trial tokens", f"team {entry.team}", name)
    return Incumbent(name=name, skills=member.skills, overlays=entry.skills, tokens=tokens)


def _skills_for(caller: Caller, member: Member | None) -> list[SkillSpec]:
    if member is None:
        return []
    if caller.has("operator"):
        return [*member.skills.values()]
    return member.visible_to(caller.principal)


def _status(version: Version, open_tasks: int) -> agents.VersionStatus:
    return agents.VersionStatus(
        url=version.url,
        version=version.card.version if version.card else "",
        weight=version.weight,
        health=version.health,
        trouble=version.speaker.trouble,
        instances=[
            agents.InstanceStatus(
                url=each.url, health=each.health, circuit="open" if each.broken else "closed"
            )
            for each in version.instances
        ],
        open_tasks=open_tasks,
    )
