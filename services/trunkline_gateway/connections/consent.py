"""A user's way from a link, by the provider's page, to a connection."""

import hashlib
import time
from dataclasses import dataclass, replace
from urllib.parse import parse_qs

import sqlalchemy as sa

from trunkline.auth.principal import Principal
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway import sign_in_links as links
from trunkline_gateway.admission.messages import Admit
from trunkline_gateway.admission.pipeline import Pipeline
from trunkline_gateway.admission.request import Input, Kind, Request
from trunkline_gateway.audit import audit
from trunkline_gateway.connections import resuming, store
from trunkline_gateway.connections.removal import revoke_at_provider
from trunkline_gateway.connections.servers import Server
from trunkline_gateway.connections.store import Connection
from trunkline_gateway.connections.tokens import StoredTokens
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column
from trunkline_gateway.registry import Registry
from trunkline_gateway.sign_in_links import IS_UNSETTLED, Link
from trunkline_protocols.errors import Conflict, Denied, NotFound, Refused

_KEPT_NS = 86_400 * 10**9
"""How long a link is kept after it has expired, for a slow agent above to pause with it."""


@dataclass(frozen=True)
class Consents:
    """The sign-ins that are under way. Each step is taken by a person in a console session."""

    _engine: TaskEngine[Hop]
    _registry: Registry
    _pipeline: Pipeline
    _tokens: StoredTokens

    def __post_init__(self) -> None:
        self._engine.consequences.append(resuming.catch_up)

    async def link(self, user: Principal, link_id: str) -> Link:
        return await self._engine.commit(_open_link, user, link_id)

    async def begin(self, user: Principal, session: str, link_id: str) -> str:
        """The provider's page. An earlier attempt from the same link can no longer be finished."""
        link = await self.link(user, link_id)
        attempt = await self._server_of(link).authorizer.begin(link.flow.offer)
        flow = link.flow.model_copy(update={"attempt": attempt, "session": session})

        def note(hops: Hops) -> None:
            store.lock(hops.db, user.id)
            still_open = _open_link(hops, user, link_id)
            links.save(hops.db, replace(still_open, flow=flow, state=_digest(attempt.state)))

        await self._engine.commit(note)
        return attempt.url

    async def finish(self, user: Principal, session: str, provider: str, answer: str) -> str:
        """Take the provider's answer, and give the name of the server that is now connected."""
        state = parse_qs(answer).get("state", [""])[-1]
        link = await self._engine.query(_spend, _digest(state))
        if not (link and link.is_open and link.flow.attempt):
            raise Conflict(
                "this sign-in has been finished already, or has expired", rule="sign_in.link"
            )
        if (link.principal, link.flow.session) != (user.id, session):
            why = "this sign-in was begun by someone else, or in another browser"
            raise Denied(f"{why}. Nothing was connected", rule="sign_in.link")
        server = self._server_of(link)
        try:
            tokens = await server.authorizer.finish(link.flow.attempt, provider, answer)
        except Refused as no:
            await self._engine.commit(_refuse_all, link, f"{no}.")
            raise
        made = Connection(
            principal=user.id, agent=server.name, url=server.url, team=server.team, tokens=tokens
        )
        admits = await self._screen_waiting(user, link.agent)
        if not await self._engine.commit(_connect, user, link, made, admits):
            await revoke_at_provider(made, self._registry.current)
            raise Conflict("this sign-in was withdrawn. Nothing was connected", rule="sign_in.link")
        await self._tokens.note_use_of(link.agent)
        return link.agent

    async def expire_overdue(self) -> None:
        if self._engine.replicas.leading:
            overdue = links.column.expires_ns <= time.time_ns()
            stale = IS_UNSETTLED | (links.column.expires_ns < time.time_ns() - _KEPT_NS)
            for link in await self._engine.query(links.where, overdue, stale):
                await self._engine.commit(_expire, link)

    def _server_of(self, link: Link) -> Server:
        server = Server.named(link.agent, self._registry.current)
        if server is None or server.url != link.url:
            raise Conflict(
                f"the entry of {link.agent} has changed since this link was made; ask again"
            )
        return server

    async def _screen_waiting(self, user: Principal, agent: str) -> dict[str, Admit]:
        """By hop. Each is decided again, by today's policy."""
        admits, config = {}, self._registry.current
        ids = (
            sa.select(links.column.hop_id)
            .filter_by(principal=user.id, agent=agent)
            .where(IS_UNSETTLED)
        )
        for hop in await self._engine.commit(Hops.briefs, column.id.in_(ids)):
            input = Input.of(fields=hop.content.input)
            request = Request(Kind.RESUMPTION, hop.principal, hop.skill, hop.effect, input)
            admits[hop.id] = (await self._pipeline.screen(request, config)).admit
        return admits


def _digest(state: str) -> str:
    return hashlib.sha256(state.encode()).hexdigest()


def _open_link(hops: Hops, user: Principal, link_id: str) -> Link:
    found = links.where(hops.db, links.column.id == link_id, links.column.principal == user.id)
    if not (found and user.in_person):
        raise NotFound(f"there is no such link for {user.subject}", rule="sign_in.link")
    if not (link := found[0]).is_open or not hops.briefs(column.id == link.hop_id, IS_OPEN):
        raise Conflict("this link has been used, or has expired", rule="sign_in.link")
    return link


def _spend(db: sa.Connection, state: str) -> Link | None:
    """An answer counts once, whoever brings it: a code that has strayed must be good for nobody."""
    taken = links.LINKS.update().filter_by(state=state).values(state="").returning(links.column.id)
    return next(iter(links.where(db, links.column.id.in_(db.scalars(taken).all()))), None)


def _waiting_with(hops: Hops, link: Link) -> list[Link]:
    """The user is asked once for each server, however many calls wait for it."""
    store.lock(hops.db, link.principal)
    same = (links.column.principal == link.principal) & (links.column.agent == link.agent)
    return [each for each in links.where(hops.db, same, IS_UNSETTLED) if each.is_open]


def _connect(
    hops: Hops, user: Principal, link: Link, made: Connection, admits: dict[str, Admit]
) -> bool:
    waiting = _waiting_with(hops, link)
    if not links.where(hops.db, links.column.id == link.id, links.column.outcome != "refused"):
        return False
    store.save(hops.db, made)
    for each in waiting:
        resuming.connected(hops, each, admits.get(each.hop_id))
    audit(hops.db, user, "connect", "owner", link.agent, link.hop_id)
    return True


def _refuse_all(hops: Hops, link: Link, why: str) -> None:
    for each in _waiting_with(hops, link):
        resuming.refuse(hops, each, why)


def _expire(hops: Hops, seen: Link) -> None:
    store.lock(hops.db, seen.principal)
    for link in links.where(hops.db, links.column.id == seen.id):
        if link.outcome != "open":
            hops.db.execute(links.LINKS.delete().filter_by(id=link.id))
            continue
        if link.state:  # they never came back, as happens if the provider has forgotten our client
            store.forget_client(hops.db, link.agent, link.flow.offer.client)
        resuming.refuse(hops, link, f"The link to sign in to {link.agent} has expired.")
