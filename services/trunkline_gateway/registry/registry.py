"""Keeps the current snapshot up to date with the fleet, the database and the agents' cards."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import httpx
import sqlalchemy as sa

from trunkline.config import tls
from trunkline.config.urls import is_allowed
from trunkline.fleet.allowances import reachable
from trunkline.fleet.credentials import ForeignCredentials
from trunkline.fleet.entry import Entry, TeamEntry
from trunkline.fleet.folder import read_started
from trunkline.fleet.model import Fleet
from trunkline.fleet.policies import PolicyStore
from trunkline.storage import Database
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.registry import store
from trunkline_gateway.registry.instances import HealthPoller, Instance, look
from trunkline_gateway.registry.listings import carried_over, enrolled, gives_way, listings_of
from trunkline_gateway.registry.members import MAIN, Version
from trunkline_gateway.registry.snapshot import Listing, Snapshot
from trunkline_gateway.registry.tool_servers import ToolServers
from trunkline_gateway.replicated import ReplicatedState
from trunkline_gateway.tool_servers import pins
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.cards import store_of
from trunkline_protocols.a2a.client import Remote, http_client
from trunkline_protocols.a2a.discovery import Found, Place, find_card
from trunkline_protocols.a2a.endpoints import dialled
from trunkline_protocols.a2a.replies import ReplyLimit
from trunkline_protocols.a2a.transport import Http
from trunkline_protocols.errors import Invalid, NotFound, TrunklineError, Unavailable

log = logging.getLogger(__name__)
_CARD_LIMIT = ReplyLimit(2 * 2**20)


class Registry:
    """The source of snapshots. Each change makes a new `current`, and none alters an old one."""

    def __init__(
        self,
        fleet: Fleet,
        database: Database,
        replicated: ReplicatedState,
        credentials: Credentials,
        http: Http,
    ) -> None:
        self.current = Snapshot(fleet, {})
        self.changed = asyncio.Event()
        """Set when the classifier may be out of date."""
        self._database = database
        self._credentials = credentials
        self._http = http
        self._poller = HealthPoller()
        self.loading = asyncio.Lock()
        self.tool_servers = ToolServers(self, database, replicated, http)
        self.adopt(fleet, listings_of(fleet, read_started(), {}))
        replicated.keep(self.load)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """`outbound` is the client for cards, tokens and webhooks."""
        hooks = {"request": [self._check_allowed]}
        async with http_client(tls.for_client(), _CARD_LIMIT, event_hooks=hooks) as self.outbound:
            self.foreign = ForeignCredentials(self.outbound)
            try:
                yield
            finally:
                await self._poller.close()
                await self.tool_servers.sessions.close()

    def adopt(self, fleet: Fleet, listed: Mapping[str, Listing]) -> None:
        """Put a fleet in force, or raise and change nothing. An agent that it lacks is drained."""
        before = self.current.agents
        agents = {name: each.after(before.get(name)) for name, each in listed.items()}
        for name in before.keys() - agents.keys():
            agents[name] = carried_over(fleet, before[name])
        was, models = self.current.fleet, self.current.model_policies
        if not models or (fleet.models, fleet.policies) != (was.models, was.policies):
            models = PolicyStore(fleet).read_models()
        self._publish(Snapshot(fleet, agents, models))
        self.changed.set()

    def put(self, *listings: Listing) -> None:
        agents = {**self.current.agents, **{each.name: each for each in listings}}
        self._publish(replace(self.current, agents=agents))

    def forget(self, *names: str) -> None:
        agents = {name: each for name, each in self.current.agents.items() if name not in names}
        self._publish(replace(self.current, agents=agents))

    async def load(self) -> None:
        """Take up what teams have changed, and the last card of each agent, even if it is down."""
        versions: dict[str, dict[str, sa.Row[Any]]] = {}
        async with self.loading:  # or an older reading could be published last
            registrations = await self._database.run(store.rows, store.REGISTRATIONS)
            for row in await self._database.run(store.rows, store.VERSIONS):
                versions.setdefault(row.agent, {})[row.key] = row
            catalogs = await self._database.run(pins.read_all)
        fleet, before = self.current.fleet, self.current.agents
        added = {row.name: row for row in registrations if row.sent and row.team in fleet.teams}
        agents = {
            name: each
            for name, each in before.items()
            if name in added or each.draining or not each.registration
        }
        for name in agents | added:
            try:
                if name in added and gives_way(before.get(name), added[name].team):
                    agents[name] = enrolled(fleet, added[name], before.get(name))
                if not agents[name].entry.is_tool_server:
                    for each in _stored_versions(agents[name], versions.get(name, {})):
                        agents[name] = each
                elif name in catalogs and catalogs[name] != agents[name].catalog:
                    agents[name] = agents[name].with_catalog(catalogs[name])
            except TrunklineError as error:
                log.warning("ignoring what is stored of %s: %s", name, error)
        self._publish(replace(self.current, agents=agents))
        self.watch()

    def watch(self) -> None:
        """Poll the instances that are listed now, and no others."""
        self.tool_servers.tidy()
        self._poller.watch_only(
            {
                instance: (partial(self._fetch, name, version.key, instance), each.is_expected)
                for name, each in self.current.agents.items()
                for version in each.versions
                for instance in version.instances
            }
        )

    async def look_at(self, name: str) -> None:
        """Check its health now, and not at the next round."""
        for version in self.current.listing(name).versions:
            for each in version.instances:
                await look(each, partial(self._fetch, name, version.key, each))

    async def find(self, name: str, entry: Entry, url: str, last: Place | None = None) -> Found:
        credential = partial(self.foreign.headers, name, entry)
        found = await find_card(self.outbound, name, url, credential, last)
        if isinstance(entry, TeamEntry):
            return found._replace(card=reachable(self.current.fleet, entry, found.card, url))
        return found

    def remote(self, name: str, card: AgentCard, url: str) -> Remote:
        pem = tls.for_grpc() if url.startswith("https:") else None
        return Remote(self._http, name, card, pem)

    def _publish(self, new: Snapshot) -> None:
        old = self.current.members
        for name, member in new.members.items():
            for version in () if member is old.get(name) else member.versions:
                lone, *others = version.instances  # of several, we cannot tell whose card it is
                if version.card and not (others or lone.remote or version.tools):
                    with suppress(TrunklineError):  # its health check will say why
                        lone.remote = self.remote(name, dialled(version.card, lone.url), lone.url)
                        lone.store = store_of(version.card)
        if _skill_sets(new) != _skill_sets(self.current):
            self.changed.set()
        self._credentials.digests = {name: each.digest for name, each in new.agents.items()}
        self._credentials.clients = new.fleet.clients
        self.current = new

    async def _fetch(self, name: str, key: str, instance: Instance) -> None:
        if (entry := self.current.listing(name).entry).is_tool_server:
            await self.tool_servers.look_at(name)
            return
        card, instance.card_place = await self.find(name, entry, instance.url, instance.card_place)
        listing = self.current.listing(name)
        if (version := listing.version(key)) is None or instance not in version.instances:
            raise NotFound(f"{name} is no longer listed at that address")
        if card != instance.card or card != version.card:
            read = version.with_card(name, listing.entry, card)
            same = card == instance.card
            remote = instance.remote if same else self.remote(name, card, instance.url)
            speaks = version.speaker is instance or version.health != "up"
            if speaks and card != version.card:
                versions = (read if each is version else each for each in listing.versions)
                self.put(listing.with_versions(*versions))
            instance.card, instance.remote, instance.store = card, remote, store_of(card)
            if speaks:
                with suppress(Unavailable):  # it is only for a start while the agent is down
                    await self._database.run(store.keep_card, name, key, card)

    async def _check_allowed(self, request: httpx.Request) -> None:
        """It runs again for each redirect."""
        if not is_allowed(str(request.url), self.current.allowed_urls):
            place = request.url.copy_with(userinfo=b"", query=None)
            raise Invalid(f"{place} is not in allowed_urls")


def _stored_versions(listing: Listing, rows: Mapping[str, sa.Row[Any]]) -> Iterator[Listing]:
    """With their weights, and then with their cards, which may no longer fit its entry."""
    versions = {key: listing.version(key) or Version.at(key, [key]) for key in (MAIN, *rows)}
    versions |= {key: replace(versions[key], weight=row.weight) for key, row in rows.items()}
    if (*versions.values(),) != listing.versions:
        yield (listing := listing.with_versions(*versions.values()))
    for key, row in rows.items():
        if row.card and row.card != versions[key].card:
            versions[key] = versions[key].with_card(listing.name, listing.entry, row.card)
    if (*versions.values(),) != listing.versions:
        yield listing.with_versions(*versions.values())


def _skill_sets(snapshot: Snapshot) -> dict[str, int]:
    return {name: id(member.skills) for name, member in snapshot.members.items()}
