"""Listing a user's connections, and removing them here and at their providers."""

import asyncio
import logging
from dataclasses import dataclass

from trunkline.api import connections as api
from trunkline.auth.principal import Principal
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway import sign_in_links as links
from trunkline_gateway.audit import audit
from trunkline_gateway.connections import resuming, store
from trunkline_gateway.connections.asking import address_of
from trunkline_gateway.connections.servers import Server, revoker
from trunkline_gateway.connections.store import Connection
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column
from trunkline_gateway.registry import Registry, Snapshot
from trunkline_gateway.sign_in_links import IS_UNSETTLED, Link
from trunkline_protocols.errors import NotFound, TrunklineError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Connections:
    """Each user's connections, as that user sees them: without any token."""

    _engine: TaskEngine[Hop]
    _registry: Registry

    async def of(self, user: Principal) -> list[api.Connection]:
        """With the servers that are waiting for them to sign in."""

        def read(hops: Hops) -> tuple[list[Connection], list[Link]]:
            asked = links.where(hops.db, links.column.principal == user.id, IS_UNSETTLED)
            ids = column.id.in_([each.hop_id for each in asked])
            waiting = {hop.id for hop in hops.briefs(ids, IS_OPEN)}
            asked = [each for each in asked if each.is_open and each.hop_id in waiting]
            return store.where(hops.db, principal=user.id), asked

        made, asked = await self._engine.commit(read)
        shown = {each.agent: _shown(each, self._registry.current) for each in made}
        shown |= {each.agent: as_waiting(each) for each in asked}
        return [shown[agent] for agent in sorted(shown)]

    async def remove(self, user: Principal, agent: str) -> api.Removed:
        gone, was_waiting = await self._engine.commit(_remove, user.id, user, agent=agent)
        if not (gone or was_waiting):
            raise NotFound(f"you have no connection to {agent!r}")
        return api.Removed(agent=agent, revoked=any(await self._let_go(user.id, gone)))

    async def remove_all(self, user: Principal, by: Principal) -> int:
        """For a user who is revoked or erased. Says how many there were."""

        def remove(hops: Hops) -> list[Connection]:
            gone, _ = _remove(hops, user.id, by)
            hops.db.execute(links.LINKS.delete().filter_by(principal=user.id))
            return gone

        return len(await self._let_go(user.id, await self._engine.commit(remove)))

    async def _let_go(self, user_id: str, gone: list[Connection]) -> list[bool]:
        for each in gone:
            await self._registry.tool_servers.forget_user(user_id, each.agent)
        config = self._registry.current
        return await asyncio.gather(*(revoke_at_provider(each, config) for each in gone))


async def revoke_at_provider(connection: Connection, config: Snapshot) -> bool:
    """Whether that was done. Our own copy is gone either way."""
    try:
        tokens = connection.tokens
        return tokens is not None and await revoker(connection, config).revoke(tokens)
    except TrunklineError as error:
        log.warning("a token for %s was not revoked: %s", connection.agent, error)
        return False


def as_waiting(link: Link) -> api.Connection:
    offer = link.flow.offer
    return api.Connection(
        agent=link.agent,
        url=link.url,
        state="waiting",
        provider=offer.issuer,
        scopes=offer.scopes,
        link=address_of(link),
    )


def _shown(connection: Connection, config: Snapshot) -> api.Connection:
    server, tokens = Server.named(connection.agent, config), connection.tokens
    usable = server and server.tokens_in(connection)
    return api.Connection(
        agent=connection.agent,
        url=connection.url,
        state="connected" if usable and (usable.refresh_token or not usable.expired) else "expired",
        provider=tokens.authorization_server.issuer if tokens else None,
        scopes=tokens.scopes if tokens else (),
        since=connection.made_ns / 1e9,
    )


def _remove(
    hops: Hops, /, user_id: str, by: Principal, **agent: str
) -> tuple[list[Connection], bool]:
    """Also says whether any call was waiting for a sign-in. Each such call ends."""
    store.lock(hops.db, user_id)
    same = {"principal": user_id, **agent}
    gone = store.where(hops.db, **same)
    store.delete(hops.db, **same)
    asked = links.where(hops.db, IS_UNSETTLED, *(links.column[key] == same[key] for key in same))
    for link in asked:
        resuming.refuse(hops, link, f"The sign-in to {link.agent} was withdrawn.")
    for each in gone:
        rule = "owner" if by.id == user_id else "operator"
        audit(hops.db, by, "disconnect", rule, each.agent, for_whom=user_id)
    return gone, bool(asked)
