"""Keeps each agent's card, health and policy up to date while the gateway runs."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace

import httpx

from trunkline import tls
from trunkline.auth.policy import Policy
from trunkline.background import in_background, stop
from trunkline.environment import setting
from trunkline.fleet.cards import dialled, overlaid_skills
from trunkline.fleet.entry import Entry
from trunkline.fleet.model import Fleet, variable
from trunkline.fleet.policies import PolicyFiles, Shelf
from trunkline.storage import Database, upsert
from trunkline_gateway.identity.credentials import Credentials, digest_of
from trunkline_gateway.outbound import outbound_client
from trunkline_gateway.registry import store
from trunkline_gateway.registry.members import MAIN, Health, Member, Version, leading, skills_of_all
from trunkline_gateway.registry.store import REGISTRATIONS, VERSIONS, Registration
from trunkline_gateway.witness import GATEWAY, note
from trunkline_protocols.a2a import AgentCard, signatures
from trunkline_protocols.a2a.client import Remote, fetch_card
from trunkline_protocols.errors import Invalid, NotFound, TrunklineError, Unreachable

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 10


class Registry:
    def __init__(self, fleet: Fleet, database: Database, http: httpx.AsyncClient) -> None:
        self.fleet = fleet
        self.entries = fleet.agents
        """Registered agents join it, so that whatever reads the fleet sees them too."""
        self.registered: dict[str, Registration] = {}
        self.credentials = Credentials(database)
        self.shelf = Shelf(fleet)
        self.policies = self.shelf.read_all()
        self.policy_troubles: dict[str, str] = {}
        """Why an agent's files, as they are on disk, are not the ones in force."""
        self.versions: dict[str, dict[str, Version]] = {}
        self.members: dict[str, Member] = {}
        self.changed = asyncio.Event()
        self._database = database
        self._http = http
        self._watchers: dict[tuple[str, str], asyncio.Task[None]] = {}
        for name, entry in fleet.agents.items():
            url, secret = _address(name, entry)
            self.versions[name] = {MAIN: Version(MAIN, url)}
            self.credentials.set(name, secret and digest_of(name, secret))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        started = [self.versions[name][MAIN].url for name, e in self.entries.items() if e.run]
        async with outbound_client(self.fleet, started) as self.outbound:
            await self._restore()
            try:
                for name, versions in self.versions.items():
                    for version in versions.values():
                        self.watch(name, version)
                async with in_background(self._watch_policies()):
                    yield
            finally:
                await stop(self._watchers.values())
                for member in self.members.values():
                    await asyncio.gather(*(v.remote.close() for v in member.versions if v.remote))

    def member(self, name: str) -> Member:
        if name not in self.entries:
            raise NotFound(f"unknown agent {name!r}")
        if name not in self.members:
            raise Unreachable(f"{name} is unavailable: the gateway has no card from it yet")
        return self.members[name]

    def owner_of(self, skill: str) -> Member:
        member = self.member(skill.partition(".")[0])
        if skill not in member.skills:
            raise NotFound(f"unknown skill {skill!r}; {member.name}'s card lists its skills")
        return member

    def health(self, name: str) -> Health:
        versions = leading(self.versions[name].values())
        return "up" if any(v.weight and v.health == "up" for v in versions) else versions[0].health

    def with_card(self, name: str, entry: Entry, version: Version, card: AgentCard) -> Version:
        """Raises if the card does not agree with the entry."""
        if entry.card_keys:
            signatures.verify(name, card, entry.card_keys)
        pem = tls.for_grpc() if version.url.startswith("https:") else None
        remote = Remote(self._http, name, dialled(card, version.url), pem)
        return replace(version, card=card, skills=overlaid_skills(name, card, entry), remote=remote)

    def put(self, name: str, version: Version) -> None:
        """Raises, and changes nothing, if the agent's policy does not fit its skills."""
        versions = self.versions[name] | {version.key: version}
        self.policies[name].validate(skills_of_all(versions.values()).values() or None)
        self.versions[name] = versions
        self.assemble(name)

    def assemble(self, name: str) -> None:
        known = leading(each for each in self.versions[name].values() if each.card)
        if known and (card := known[0].card):
            skills = skills_of_all(known)
            if name in self.members and self.members[name].skills == skills:
                skills = self.members[name].skills  # so that no classifier is fitted again
            else:
                self.changed.set()
            policy = Policy(name, self.policies[name].text, skills.values())
            self.members[name] = Member(
                name, self.entries[name], card, skills, policy, tuple(known)
            )

    def enrol(self, name: str, said: Registration, files: PolicyFiles, credential: str) -> None:
        self.entries[name], self.registered[name], self.policies[name] = said.entry, said, files
        self.versions.setdefault(name, {MAIN: Version(MAIN, said.url)})
        self.credentials.set(name, credential)

    def forget(self, name: str, key: str | None = None) -> None:
        """One version or, with no key, the whole agent."""
        for each in list(self.versions[name]) if key is None else [key]:
            self._watchers.pop((name, each)).cancel()
            del self.versions[name][each]
        if key is not None:
            return self.assemble(name)
        self.credentials.set(name, "")
        for table in self.entries, self.registered, self.policies, self.versions, self.members:
            table.pop(name, None)
        return self.changed.set()

    def watch(self, name: str, version: Version) -> None:
        if earlier := self._watchers.get((name, version.key)):
            earlier.cancel()
        self._watchers[name, version.key] = asyncio.create_task(self._watch(name, version.key))

    async def save(self, name: str, version: Version) -> None:
        row = {"agent": name, "key": version.key, "weight": version.weight, "card": version.card}
        await self._database.run(upsert, VERSIONS, row)

    async def _restore(self) -> None:
        """From the last cards seen, so that an agent that is down is still routed to."""
        await self.credentials.load()
        for row in await self._database.run(store.rows, REGISTRATIONS):
            if row.sent and row.name not in self.entries and row.team in self.fleet.teams:
                said = Registration.model_validate(row.sent)
                files = self.shelf.read_for(row.name, said.entry, None, said.policy)
                self.enrol(row.name, said, files, row.credential)
        for row in await self._database.run(store.rows, VERSIONS):
            if (versions := self.versions.get(row.agent)) is None:
                continue
            version = versions.setdefault(row.key, Version(row.key, row.key))
            version.weight = row.weight
            try:
                if row.card:
                    self.put(
                        row.agent,
                        self.with_card(row.agent, self.entries[row.agent], version, row.card),
                    )
            except TrunklineError as error:
                log.warning("ignoring the last card of %s: %s", row.agent, error)

    async def _watch(self, name: str, key: str) -> None:
        pause = 0.1
        while True:
            try:
                card = await fetch_card(self.outbound, name, self.versions[name][key].url)
                if card != (version := self.versions[name][key]).card:
                    self.put(
                        name, version := self.with_card(name, self.entries[name], version, card)
                    )
                    await self.save(name, version)
                version = self.versions[name][key]
                version.health, version.trouble, pause = "up", "", _REFRESH_SECONDS
            except TrunklineError as error:
                version = self.versions[name][key]
                expected = self.entries[name].run and version.health == "starting"
                if isinstance(error, Invalid) or not expected:
                    version.health = "refused" if isinstance(error, Invalid) else "down"
                    if str(error) != version.trouble:
                        log.warning("no usable card: %s", error)
                pause = min(pause * 1.1, _REFRESH_SECONDS) if version.trouble else 0.1
                version.trouble = str(error)
            await asyncio.sleep(pause)

    async def _watch_policies(self) -> None:
        """One team's broken file holds back only the agents that it is listed for."""
        async for agents in self.shelf.changes():
            for name in agents:
                try:
                    await self._reload(name)
                    self.policy_troubles.pop(name, None)
                except TrunklineError as error:
                    log.error("keeping the last good policy of %s: %s", name, error)
                    self.policy_troubles[name] = str(error)

    async def _reload(self, name: str) -> None:
        if name not in self.entries:
            return
        member, said = self.members.get(name), self.registered.get(name)
        skills = member.skills.values() if member else None
        files = self.shelf.read_for(name, self.entries[name], skills, said.policy if said else "")
        if files != self.policies[name]:
            self.policies[name] = files
            self.assemble(name)
            await self._database.run(note, GATEWAY, "reload policy", "valid", name)


def _address(name: str, entry: Entry) -> tuple[str, str]:
    url = entry.url or os.environ.get(variable(name, "URL"), "")
    secret = entry.secret.get_secret_value() if entry.secret else setting(variable(name, "SECRET"))
    if entry.run and not (url and secret):
        wanted = f"{variable(name, 'URL')} and {variable(name, 'SECRET')}"
        raise Invalid(f"set {wanted}, or start {name} with `trunkline up`")
    return url, secret
