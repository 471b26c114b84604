"""Refreshing a user's tokens once, however many calls and replicas want that at the same time.

A refresh token may work only once, and a provider that sees it twice may revoke the whole grant.
So a replica first claims the refresh in the database, and the others wait for what it stores.
"""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import sqlalchemy as sa

from trunkline.concurrency import Backoff, persist, stop
from trunkline.storage import Database, now
from trunkline.tasks.replicas import LIVING
from trunkline_gateway.audit import GATEWAY, audit
from trunkline_gateway.connections import store
from trunkline_gateway.connections.store import Connection
from trunkline_protocols.a2a.parts import new_id
from trunkline_protocols.errors import Denied, TrunklineError, Unreachable

if TYPE_CHECKING:
    from trunkline_protocols.mcp.oauth import Authorizer, Tokens

log = logging.getLogger(__name__)
_REFRESH_SECONDS = 20
_CLAIM_SECONDS = _REFRESH_SECONDS + 10


class Refresher:
    """This replica's refreshes. Each outlives its call, or a cancellation would lose a token."""

    def __init__(self, database: Database, replica: str) -> None:
        self._query = database.run
        self._replica = replica
        self._underway: dict[str, asyncio.Task[Connection | None]] = {}

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            yield
        finally:
            if underway := list(self._underway.values()):
                await asyncio.wait(underway, timeout=_REFRESH_SECONDS)
                await stop(underway)

    async def after(self, stale: Connection, authorizer: "Authorizer") -> Connection | None:
        """What has taken its place, which has no tokens if the provider refused."""

        def done(task: asyncio.Task[Connection | None]) -> None:
            del self._underway[stale.generation]
            if not task.cancelled() and (error := task.exception()):
                log.warning("a token for %s was not refreshed: %s", stale.agent, error)

        if stale.generation not in self._underway:
            self._underway[stale.generation] = asyncio.create_task(self._renew(stale, authorizer))
            self._underway[stale.generation].add_done_callback(done)
        return await asyncio.shield(self._underway[stale.generation])

    async def _renew(self, stale: Connection, authorizer: "Authorizer") -> Connection | None:
        backoff = Backoff(longest=0.25)
        while True:
            stored, ours = await self._query(self._claim, stale)
            if ours:
                return await self._refresh(stale, authorizer)
            if stored is None or stored.generation != stale.generation:
                return stored
            await backoff.wait()

    def _claim(self, db: sa.Connection, stale: Connection) -> tuple[Connection | None, bool]:
        """One that died may have spent the token. Only the provider can say, so it is tried."""
        store.lock(db, stale.principal)
        stored, clock = store.get(db, stale.principal, stale.agent), db.scalar(sa.select(now(db)))
        if stored is None or stored.generation != stale.generation:
            return stored, False
        assert clock
        is_elsewhere = stored.refresher != self._replica and stored.refresher in set(
            db.scalars(LIVING)
        )
        if is_elsewhere and clock < stored.refreshing_until:
            return stored, False
        claimed = replace(stored, refresher=self._replica, refreshing_until=clock + _CLAIM_SECONDS)
        return store.save(db, claimed), True

    async def _refresh(self, stale: Connection, authorizer: "Authorizer") -> Connection | None:
        from trunkline_protocols.mcp.oauth import Lapsed

        assert stale.tokens
        try:
            async with asyncio.timeout(_REFRESH_SECONDS):
                fresh = await authorizer.refresh(stale.tokens)
        except Lapsed as refusal:
            return await self._query(_lapse, stale, refusal.client_unknown)
        except TimeoutError:
            await self._query(self._release, stale)
            raise Unreachable(f"the sign-in provider of {stale.agent} is not answering") from None
        except TrunklineError:
            await self._query(self._release, stale)
            raise
        stored = await persist(lambda: self._query(_replace, stale, fresh))
        if stored is None:  # it was removed meanwhile, and only the old token has been revoked
            with suppress(TrunklineError):
                await authorizer.revoke(fresh)
        return stored

    def _release(self, db: sa.Connection, stale: Connection) -> None:
        ours = {"principal": stale.principal, "agent": stale.agent, "refresher": self._replica}
        db.execute(store.CONNECTIONS.update().filter_by(**ours).values(refresher=""))


def _replace(db: sa.Connection, stale: Connection, tokens: "Tokens | None") -> Connection | None:
    store.lock(db, stale.principal)
    stored = store.get(db, stale.principal, stale.agent)
    if stored is None or stored.generation != stale.generation:
        return stored
    return store.save(db, replace(stored, tokens=tokens, generation=new_id(), refresher=""))


def _lapse(db: sa.Connection, stale: Connection, client_unknown: bool) -> Connection | None:
    if client_unknown and stale.tokens:
        store.forget_client(db, stale.agent, stale.tokens.client)
    stored, refusal = _replace(db, stale, None), Denied("", rule="sign_in.expired")
    audit(db, GATEWAY, "refresh", refusal, stale.agent, for_whom=stale.principal)
    return stored
