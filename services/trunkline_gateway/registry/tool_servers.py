"""The registry's side of shared MCP servers: listing their tools, and pinning what they list."""

import asyncio
from contextlib import suppress
from typing import Protocol

import sqlalchemy as sa

from trunkline.auth.principal import Principal
from trunkline.fleet.credentials import ForeignCredentials
from trunkline.fleet.entry import Entry
from trunkline.fleet.tools import Catalog, Listed, skill_name
from trunkline.storage import Database
from trunkline_gateway.audit import GATEWAY, audit
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry.snapshot import Listing, Snapshot
from trunkline_gateway.replicated import ReplicatedState
from trunkline_gateway.tool_servers import pins
from trunkline_gateway.tool_servers.sessions import KeptSession, Ready, Sessions
from trunkline_gateway.tool_servers.users import Refusal
from trunkline_protocols.a2a import TaskStatus
from trunkline_protocols.a2a.transport import Http
from trunkline_protocols.errors import Refused, Unavailable
from trunkline_protocols.mcp.outbound.wire import Headers, Unauthorized

_HEALTH_SECONDS = 20


class UserTokens(Protocol):
    """The source of each user's own token for a server."""

    async def bearer(
        self, hop: Hop, config: Snapshot, refused: Refusal | None
    ) -> str | TaskStatus | None:
        """The token, or the status that ends the turn. None to use the entry's own credential."""


class Holder(Protocol):
    """What keeps the current snapshot."""

    current: Snapshot
    foreign: ForeignCredentials
    loading: asyncio.Lock

    def put(self, *listings: Listing) -> None: ...


class ToolServers:
    """The sessions with the fleet's tool servers. Each list that they give is compared here."""

    def __init__(
        self, registry: Holder, database: Database, replicated: ReplicatedState, http: Http
    ) -> None:
        self.users: UserTokens | None = None
        self.sessions = Sessions(http)
        self._registry = registry
        self._database = database
        self._replicated = replicated
        self._http = http

    def session(self, name: str, config: Snapshot, user: str = "") -> KeptSession:
        entry = config.listing(name).entry
        if not entry.mcp:
            raise Refused(f"{name} has left the fleet, and its command is no longer run")
        return self.sessions.of(name, entry.server_address(config.fleet.reading.folder), user)

    async def credential(self, name: str, entry: Entry, token: str = "") -> Headers:
        own = await self._registry.foreign.headers(name, entry)
        return own | {"Authorization": f"Bearer {token}"} if token else own

    async def look_at(self, name: str) -> None:
        """The health check of a server, which lists its tools with its entry's credential."""
        config = self._registry.current
        self.tidy()
        entry = config.listing(name).entry
        kept = self.session(name, config)
        try:
            credential = await self.credential(name, entry)
            async with asyncio.timeout(_HEALTH_SECONDS):  # after which the session goes on trying
                listed = (await kept.ready(credential, max_age=0)).listed
        except TimeoutError:
            raise Unavailable(f"{name} has not listed its tools in {_HEALTH_SECONDS} s") from None
        except Unauthorized as refusal:
            if not (entry.signs_users_in and refusal.status == 401):
                raise
            listed = None
        await self.take_up(name, listed)
        kept.taken_up = listed

    async def list_as(self, name: str, user: str, token: str) -> Ready:
        """For a server that lists its tools only to a user. The first list is pinned."""
        config = self._registry.current
        credential = await self.credential(name, config.listing(name).entry, token)
        ready = await self.session(name, config, user).ready(credential, max_age=0)
        await self.take_up(name, ready.listed, by_user=True)
        return ready

    async def peek(self, name: str, entry: Entry) -> Listed | None:
        """What a server that is not in the fleet lists. None if it wants a user's token."""
        sessions = Sessions(self._http)
        try:
            assert isinstance(entry.mcp, str)
            credential = await self.credential(name, entry)
            return (await sessions.of(name, entry.mcp).ready(credential, max_age=0)).listed
        except Unauthorized as refusal:
            if entry.signs_users_in and refusal.status == 401:
                return None
            raise
        finally:
            await sessions.close()

    async def take_up(self, name: str, listed: Listed | None, *, by_user: bool = False) -> None:
        """Store a list if it is news, for every replica. Raises if it does not fit the entry."""

        def after(known: Catalog) -> Catalog:
            return known.seeing(listed, by_user=by_user) if listed else known

        def write(db: sa.Connection) -> None:
            pins.keep(db, name, now := after(known := pins.read(db, name)))
            if not known.seen:
                audit(db, GATEWAY, "pin tools", f"{len(now.pinned.tools)} tools", name)
            elif now.digest not in ("", known.digest):
                audit(db, GATEWAY, "withhold tools", now.digest, name)

        in_force = self._registry.current.listing(name).catalog
        if in_force and after(in_force) == in_force:
            return
        if after(stored := await self._database.run(pins.read, name)) != stored:
            with suppress(Unavailable):  # a replica that is behind checks each call for itself
                await self._replicated.change(write)
        async with self._registry.loading:
            stored = await self._database.run(pins.read, name)
            if (listing := self._registry.current.listing(name)).catalog != stored:
                self._registry.put(listing.with_catalog(stored))

    async def catalog(self, name: str) -> Catalog:
        """As it is stored, which it is even while it does not fit its entry."""
        return await self._database.run(pins.read, name)

    async def accept(self, by: Principal, listing: Listing, ids: list[str]) -> None:
        def write(db: sa.Connection) -> None:
            now = (known := pins.read(db, listing.name)).accepting(ids)
            if listing.catalog:
                listing.with_catalog(now)  # its policies must still fit
            pins.keep(db, listing.name, now)
            left = {each.id for each in now.changes}
            for each in (each for each in known.changes if each.id not in left):
                skill = skill_name(listing.name, each.tool) if each.tool else listing.name
                audit(db, by, "accept tool", each.id, skill)

        await self._replicated.change(write)

    async def forget_user(self, user: str, agent: str | None = None) -> None:
        """Close the sessions that have this user's tokens."""
        self.sessions.retire(lambda name, whose: whose == user and agent in (None, name))

    def tidy(self) -> None:
        """Close the sessions of servers that have left the fleet."""
        agents = self._registry.current.agents
        self.sessions.retire(lambda name, _: not (name in agents and agents[name].entry.mcp))
