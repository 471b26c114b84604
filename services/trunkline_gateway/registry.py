"""The agents of the fleet, as their cards and their entries in the fleet file describe them."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from typing import Literal

import httpx
import sqlalchemy as sa

from trunkline import tls
from trunkline.auth.policy import Policy
from trunkline.background import in_background
from trunkline.environment import setting
from trunkline.fleet.cards import dialled, overlaid_skills
from trunkline.fleet.model import Fleet, variable
from trunkline.fleet.policies import Shelf
from trunkline.fleet.sections import Entry
from trunkline.storage import Database, upsert
from trunkline.storage.columns import Proto
from trunkline_gateway.hops import HOPS
from trunkline_gateway.outbound import outbound_client
from trunkline_gateway.witness import GATEWAY, note
from trunkline_protocols.a2a import AgentCard
from trunkline_protocols.a2a.cards import speaks_extension
from trunkline_protocols.a2a.client import Remote, fetch_card
from trunkline_protocols.errors import Invalid, NotFound, TrunklineError, Unreachable
from trunkline_protocols.extension import SkillSpec

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 10

Health = Literal["starting", "up", "down", "refused"]
"""It is refused while its card does not agree with the fleet file or with its policy."""

CARDS = sa.Table(
    "cards",
    HOPS.metadata,
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("card", Proto(AgentCard), nullable=False),
)


@dataclass(frozen=True)
class Member:
    """An agent whose card we have."""

    name: str
    entry: Entry
    card: AgentCard
    skills: dict[str, SkillSpec]
    policy: Policy
    remote: Remote

    @property
    def foreign(self) -> bool:
        """It may ignore the named skill, and may run a repeated message twice."""
        return not speaks_extension(self.card)


@dataclass(frozen=True)
class Address:
    url: str
    secret: str = field(repr=False)


class Registry:
    def __init__(self, fleet: Fleet, database: Database, http: httpx.AsyncClient) -> None:
        self.entries = fleet.agents
        self.addresses = {name: _address(name, entry) for name, entry in fleet.agents.items()}
        self._shelf = Shelf(fleet)
        self.policies = self._shelf.read_all()
        self.policy_troubles: dict[str, str] = {}
        """Why an agent's files, as they are on disk, are not the ones in force."""
        self.members: dict[str, Member] = {}
        self.health: dict[str, Health] = dict.fromkeys(fleet.agents, "starting")
        self.changed = asyncio.Event()
        self._database = database
        self._http = http
        self.fleet = fleet

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Starts from the last cards seen, so that an agent that is down is still routed to."""
        for name, card in await self._database.run(lambda db: db.execute(CARDS.select()).all()):
            try:
                if name in self.entries:
                    self._admit(name, card)
            except TrunklineError as error:
                log.warning("ignoring the last card of %s: %s", name, error)
        started = [self.addresses[name].url for name, e in self.entries.items() if e.run]
        async with (
            outbound_client(self.fleet, started) as self.outbound,
            in_background(self._watch_policies(), *map(self._watch, self.entries)),
        ):
            yield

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

    def _admit(self, name: str, card: AgentCard) -> None:
        entry = self.entries[name]
        skills = overlaid_skills(name, card, entry)
        self.policies[name].validate(skills.values())
        policy = Policy(name, self.policies[name].text, skills.values())
        url = self.addresses[name].url
        pem = tls.for_grpc() if url.startswith("https:") else None
        remote = Remote(self._http, name, dialled(card, url), pem)
        self.members[name] = Member(name, entry, card, skills, policy, remote)
        self.changed.set()

    async def _watch(self, name: str) -> None:
        trouble, pause = "", 0.05
        while True:
            try:
                card = await fetch_card(self.outbound, name, self.addresses[name].url)
                if name not in self.members or card != self.members[name].card:
                    self._admit(name, card)
                    await self._database.run(upsert, CARDS, {"agent": name, "card": card})
                self.health[name], trouble, pause = "up", "", _REFRESH_SECONDS
            except TrunklineError as error:
                expected = self.entries[name].run and self.health[name] == "starting"
                if isinstance(error, Invalid) or not expected:
                    self.health[name] = "refused" if isinstance(error, Invalid) else "down"
                    if str(error) != trouble:
                        log.warning("no usable card: %s", error)
                pause = min(pause * 1.1, _REFRESH_SECONDS) if trouble else 0.1
                trouble = str(error)
            await asyncio.sleep(pause)

    async def _watch_policies(self) -> None:
        """One team's broken file holds back only the agents that it is listed for."""
        async for agents in self._shelf.changes():
            for name in agents:
                try:
                    await self._reload(name)
                    self.policy_troubles.pop(name, None)
                except TrunklineError as error:
                    log.error("keeping the last good policy of %s: %s", name, error)
                    self.policy_troubles[name] = str(error)

    async def _reload(self, name: str) -> None:
        member = self.members.get(name)
        files = self._shelf.read(name, member.skills.values() if member else None)
        if files == self.policies[name]:
            return
        self.policies[name] = files
        if member:
            policy = Policy(name, files.text, member.skills.values())
            self.members[name] = replace(member, policy=policy)
        await self._database.run(note, GATEWAY, "reload policy", "valid", name)


def _address(name: str, entry: Entry) -> Address:
    url = entry.url or os.environ.get(variable(name, "URL"), "")
    secret = entry.secret.get_secret_value() if entry.secret else setting(variable(name, "SECRET"))
    if entry.run and not (url and secret):
        wanted = f"{variable(name, 'URL')} and {variable(name, 'SECRET')}"
        raise Invalid(f"set {wanted}, or start {name} with `trunkline up`")
    return Address(url, secret)
