"""What a team may do to its own agents while the gateway runs. Each change is whole, or refused."""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from trunkline.api.agents import Registration
from trunkline.auth.principal import Principal
from trunkline.fleet.allowances import check_allowed, check_urls
from trunkline.fleet.cards import breaking_changes
from trunkline.fleet.entry import Entry
from trunkline.fleet.policies import PolicyStore
from trunkline.fleet.teams import team_that_owns
from trunkline.fleet.tools import Catalog, ServerTools
from trunkline.storage import upsert
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.audit import audit
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column
from trunkline_gateway.identity.credentials import digest_of
from trunkline_gateway.registry import store
from trunkline_gateway.registry.members import MAIN, Version, skills_of_all
from trunkline_gateway.registry.registry import Registry
from trunkline_gateway.registry.snapshot import Listing
from trunkline_gateway.registry.store import REGISTRATIONS, VERSIONS
from trunkline_gateway.replicated import ReplicatedState
from trunkline_gateway.tool_servers.pins import PINS
from trunkline_protocols.errors import Conflict, Denied, Invalid, NotFound, Unreachable
from trunkline_protocols.extension import Json

_LOOK_SECONDS = 5


class AgentChanges:
    """The changes that teams make at `/api/agents`. Hold `lock` around each."""

    def __init__(
        self, registry: Registry, engine: TaskEngine[Hop], replicated: ReplicatedState
    ) -> None:
        self.lock = asyncio.Lock()
        self._registry = registry
        self._engine = engine
        self._replicated = replicated

    def listing_for(self, by: Principal, name: str) -> Listing:
        listing = self._registry.current.listing(name)
        self._require(by, listing.entry.team)
        return listing

    async def register(
        self,
        by: Principal,
        name: str,
        sent: Json,
        said: Registration,
        *,
        force: bool,
        new_secret: bool,
    ) -> str | None:
        """Add or update it. Gives its secret if that is new: only a digest is kept."""
        config = self._registry.current
        self._require(by, said.team)
        check_allowed(config.fleet, said.entry)
        earlier = next(iter(await self._engine.query(store.rows, REGISTRATIONS, name=name)), None)
        self._check_name(by, name, said.team, earlier and earlier.team)
        old = config.agents.get(name)
        if old and set(said.urls).isdisjoint(old.urls):
            await self._require_idle(name, MAIN, force)
        card, skills = None, None
        if said.url:
            versions = {v.key: v.under(name, said.entry) for v in (old.versions if old else ())}
            versions[MAIN] = await self._fetched(name, said.entry, MAIN, said.url, force)
            card, skills = versions[MAIN].card, skills_of_all(versions.values()).values()
        elif (tools := await self._listed(name, said.entry, is_new=not old)).is_whole:
            skills = tools.skills.values()
        PolicyStore(config.fleet).read_for(name, said.entry, skills, said.policy)
        secret = secrets.token_urlsafe(32) if new_secret or not (old and earlier) else None
        credential = digest_of(name, secret) if secret else earlier and earlier.credential

        def write(db: sa.Connection) -> None:
            if store.rows(db, REGISTRATIONS, name=name) != ([earlier] if earlier else []):
                raise Conflict(f"someone else has just changed {name}; try again")
            row = {"name": name, "team": said.team, "sent": sent, "credential": credential}
            upsert(db, REGISTRATIONS, row)
            for left_behind in [store.LISTINGS] if old else [store.LISTINGS, VERSIONS, PINS]:
                store.delete(db, left_behind, agent=name)
            upsert(db, VERSIONS, {"agent": name, "key": MAIN, "card": card}, weight=100)
            audit(db, by, "register", f"team {said.team}", name)

        await self._replicated.change(write)
        await self._registry.look_at(name)
        return secret

    async def remove(self, by: Principal, name: str, *, force: bool) -> None:
        entry = (listing := self.listing_for(by, name)).entry
        if not listing.registration:
            raise Conflict(f"{name} is in {_file_of(listing)}, so remove it there")
        await self._require_idle(name, None, force)

        def write(db: sa.Connection) -> None:
            row = {"name": name, "team": entry.team, "sent": None, "credential": None}
            upsert(db, REGISTRATIONS, row)
            store.delete(db, VERSIONS, agent=name)
            store.delete(db, PINS, agent=name)
            audit(db, by, "unregister", f"team {entry.team}", name)

        await self._replicated.change(write)

    async def weigh(self, by: Principal, name: str, url: str, weight: int, *, force: bool) -> None:
        """Set a version's share of new tasks. A URL that is not known yet is a new version."""
        entry = (listing := self.listing_for(by, name)).entry
        if entry.is_tool_server:
            raise Invalid(f"{name} is an MCP server, which has one version")
        if (version := _version_at(listing, url)) is None:
            check_urls(self._registry.current.fleet, entry.team, url)
            version = await self._fetched(name, entry, url, url, force)
            together = [*listing.versions, replace(version, weight=weight)]
            listing.policies.validate(skills_of_all(together).values())
        row = {"agent": name, "key": version.key, "weight": weight, "card": version.card}

        def write(db: sa.Connection) -> None:
            upsert(db, VERSIONS, row)
            audit(db, by, "weigh version", f"team {entry.team}", name)

        await self._replicated.change(write)
        if version.health == "starting":
            await self._registry.look_at(name)

    async def retire(self, by: Principal, name: str, url: str, *, force: bool) -> None:
        entry = (listing := self.listing_for(by, name)).entry
        if (version := _version_at(listing, url)) is None:
            raise NotFound(f"{name} has no version at that URL")
        if version.key == MAIN:
            raise Conflict(f"that is the address in the entry of {name}; give it the weight 0")
        await self._require_idle(name, version.key, force)

        def write(db: sa.Connection) -> None:
            store.delete(db, VERSIONS, agent=name, key=version.key)
            audit(db, by, "retire version", f"team {entry.team}", name)

        await self._replicated.change(write)

    async def tool_changes(self, by: Principal, name: str) -> Catalog:
        """With what the server lists now, if it answers."""
        self._tool_server_for(by, name)
        with suppress(TimeoutError):  # every team's changes wait behind this
            await asyncio.wait_for(self._registry.look_at(name), _LOOK_SECONDS)
        return await self._registry.tool_servers.catalog(name)

    async def accept(self, by: Principal, name: str, ids: list[str]) -> Catalog:
        await self._registry.tool_servers.accept(by, self._tool_server_for(by, name), ids)
        return await self._registry.tool_servers.catalog(name)

    def _tool_server_for(self, by: Principal, name: str) -> Listing:
        if not (listing := self.listing_for(by, name)).entry.is_tool_server:
            raise Invalid(f"{name} is not an MCP server, so it has no pinned tools")
        return listing

    async def _listed(self, name: str, entry: Entry, *, is_new: bool) -> ServerTools:
        """Adding a server again accepts nothing: what was pinned stays so."""
        servers = self._registry.tool_servers
        catalog = Catalog() if is_new else await servers.catalog(name)
        try:
            listed = await asyncio.wait_for(servers.peek(name, entry), 2 * _LOOK_SECONDS)
        except TimeoutError:
            raise Unreachable(f"{name} is unavailable: it did not list its tools in time") from None
        return ServerTools(name, entry, catalog.seeing(listed) if listed else catalog)

    def may_change(self, by: Principal, team: str) -> bool:
        section = self._registry.current.fleet.teams.get(team)
        return _has_role(by, "operator", section.role if section else None)

    def _require(self, by: Principal, team: str) -> None:
        if not self.may_change(by, team):
            raise Denied(f"this needs the role of the team {team!r}, or operator", rule="team.role")

    def _check_name(self, by: Principal, name: str, team: str, holder: str | None) -> None:
        agents, fleet = self._registry.current.agents, self._registry.current.fleet
        if name in agents and not agents[name].registration:
            why = f"{name} is in {_file_of(agents[name])}, so change it there"
            raise Conflict(why, rule="team.name")
        if _has_role(by, "operator") or holder == team:
            return
        if holder or team_that_owns(name, fleet.teams) not in (None, team):
            raise Conflict(f"the name {name} belongs to another team", rule="team.name")
        if name in fleet.reading.removed:
            why = f"the fleet file has removed {name}, so an operator must add it"
            raise Conflict(why, rule="team.name")
        if team_that_owns(name, fleet.teams):
            return
        for other in agents.values():
            if other.entry.team != team and f'"{name}"' in other.policies.text:
                why = f"another team's policy speaks of {name}, so an operator must add it first"
                raise Conflict(why, rule="team.name")

    async def _fetched(self, name: str, entry: Entry, key: str, url: str, force: bool) -> Version:
        card = (await self._registry.find(name, entry, url)).card
        version = Version.at(key, [url]).with_card(name, entry, card)
        self._registry.remote(name, card, url)  # it must offer a binding that we can call
        serving = self._registry.current.members.get(name)
        broken = list(breaking_changes(serving.skills, version.skills)) if serving else []
        if broken and not force:
            raise Invalid(f"it would break callers of {name}, unless forced: {'; '.join(broken)}")
        return version

    async def _require_idle(self, name: str, key: str | None, force: bool) -> None:
        at = [column.agent == name, *([] if key is None else [column.version_key == key])]
        left = await self._engine.commit(Hops.briefs, IS_OPEN, *at)
        if saga := next((hop for hop in left if hop.consent.committed), None):
            raise Conflict(f"task {saga.id} is making an approved change there, which must finish")
        if left and not force:
            advice = "give it the weight 0 and wait, or force it"
            raise Conflict(f"tasks still open there: {len(left)}; {advice}")


def _has_role(by: Principal, *roles: str | None) -> bool:
    return by.direct and not {*roles}.isdisjoint(by.roles)


def _file_of(listing: Listing) -> str:
    return "its team's file" if listing.is_teams_own else "the fleet file"


def _version_at(listing: Listing, url: str) -> Version | None:
    return next((v for v in listing.versions if v.url.rstrip("/") == url.rstrip("/")), None)
