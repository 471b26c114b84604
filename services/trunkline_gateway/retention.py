"""Taking the content out of call trees, here and at their services, and later the trees too.

Only a tree in which everything has ended is touched, since a saga replays its finished calls.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import sqlalchemy as sa

from trunkline.api.operations import ErasureReport
from trunkline.auth.claims import FORGET, HopClaims
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.config.values import QUEUE
from trunkline.fleet.sections import Retention
from trunkline.storage import Database, upsert
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.approvals.store import APPROVALS
from trunkline_gateway.audit import GATEWAY, audit
from trunkline_gateway.blanking import IS_PARTLY_BLANK, blank_trees, ids_in
from trunkline_gateway.chat_turns import SALTS, TURNS
from trunkline_gateway.conversations import CONVERSATIONS
from trunkline_gateway.delivery.cancel import Canceller
from trunkline_gateway.erased_users import (
    anonymize_treeless_calls,
    anonymize_trees,
    drop_unread_sums,
)
from trunkline_gateway.hops import HOPS, IS_OPEN, Hop, Hops, column
from trunkline_gateway.memory import MEMORY, erase_memory
from trunkline_gateway.model_calls import CALLS, delete_calls, expire_treeless
from trunkline_gateway.observability.steps import STEPS
from trunkline_gateway.rates import drop_full
from trunkline_gateway.registry import Member, Registry
from trunkline_gateway.registry.instances import Instance, best
from trunkline_gateway.routing.corrections import note_quotes
from trunkline_gateway.routing.trainer import ClassifierTrainer
from trunkline_gateway.spending import CHARGES
from trunkline_protocols.a2a.failures import calling, http_error
from trunkline_protocols.errors import Conflict, NotCancelable, TrunklineError, Unavailable

T = TypeVar("T")

BATCH = 200
_DAY = 86_400

FORGETTINGS = sa.Table(
    "forgettings",
    HOPS.metadata,
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("root_id", sa.Text, primary_key=True),
)
"""The trees that each agent has yet to be told to forget."""


def days_ago_ns(days: float) -> int:
    return time.time_ns() - int(days * _DAY * 1e9)


def finished_trees(hops: Hops, *conditions: sa.ColumnElement[bool]) -> list[str]:
    """A batch of them, by conditions on their roots."""
    unfinished = sa.select(column.root_id).where(IS_OPEN).correlate(None)
    roots = sa.select(column.id).where(column.parent_id.is_(None), column.id.not_in(unfinished))
    return list(hops.db.scalars(roots.where(*conditions).limit(BATCH)))


def blank(hops: Hops, *conditions: sa.ColumnElement[bool]) -> int:
    """Leave only the traces of a batch of trees. Says how many there were."""
    roots = finished_trees(hops, ~column.blank, *conditions)
    tree = hops.briefs(column.root_id.in_(roots))
    for hop in tree:
        for agent in filter(None, hop.agents):
            upsert(hops.db, FORGETTINGS, {"agent": agent, "root_id": hop.root_id})
    if roots:
        note_quotes(hops.db, (hop for hop in tree if not hop.lineage.path))
        blank_trees(hops, roots, tree)
    return len(roots)


def finish_blanking(hops: Hops, since_ns: int, *conditions: sa.ColumnElement[bool]) -> int | None:
    """A batch of the trees that an earlier release blanked. Gives where the next begins, if any."""
    wanted = column.parent_id.is_(None), IS_PARTLY_BLANK, column.updated_ns >= since_ns
    oldest = sa.select(column.id, column.updated_ns).where(*wanted, *conditions)
    found = hops.db.execute(oldest.order_by(column.updated_ns).limit(BATCH)).all()
    if not (roots := [row.id for row in found]):
        return None
    blank_trees(hops, roots, hops.briefs(column.root_id.in_(roots)))
    return int(found[-1].updated_ns)


def expire(hops: Hops, kept: Retention) -> int:
    """One batch of whatever has fallen due. Says how many trees that touched."""
    touched = 0
    if days := kept.task_days or kept.trace_days:
        touched += blank(hops, column.updated_ns < days_ago_ns(days))
        unsent = (TURNS.c.task_id == "") & (TURNS.c.created_ns < days_ago_ns(days))
        hops.db.execute(TURNS.delete().where(unsent))
        ended = days_ago_ns(kept.trace_days) if kept.trace_days else 0
        touched += expire_treeless(hops.db, days_ago_ns(days), ended, BATCH)
    if kept.trace_days:
        before = days_ago_ns(kept.trace_days)
        roots = finished_trees(hops, column.blank, column.updated_ns < before)
        _delete(hops, roots)
        gone = MEMORY.c.entry.is_(None) & (MEMORY.c.expires < before / 1e9)
        hops.db.execute(MEMORY.delete().where(gone))
        touched += len(roots)
    return touched


def _delete(hops: Hops, roots: Collection[str]) -> None:
    ids = ids_in(roots)
    for table in APPROVALS, CHARGES, STEPS:
        hops.db.execute(table.delete().where(table.c.hop_id.in_(ids)))
    hops.db.execute(CONVERSATIONS.delete().where(CONVERSATIONS.c.task_id.in_(roots)))
    delete_calls(hops.db, CALLS.c.root_id.in_(roots))
    hops.delete(column.root_id.in_(roots))


log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Eraser:
    """The service that removes content: when its time is up, or when its user is erased."""

    _engine: TaskEngine[Hop]
    _database: Database
    _registry: Registry
    _canceller: Canceller
    _issuer: Issuer
    _trainer: ClassifierTrainer
    _has_swept: asyncio.Event = field(default_factory=asyncio.Event)
    """Since it started, it has looked for what an earlier release left of erased tasks."""

    async def round(self) -> None:
        if not self._engine.replicas.leading:
            return
        kept = self._registry.current.fleet.retention
        if days := kept.task_days or kept.trace_days:
            unanswered = IS_OPEN & (column.state != "WORKING") & column.approval_id.is_(None)
            await self._cancel(GATEWAY, unanswered, column.updated_ns < days_ago_ns(days))
            while await self._batch(expire, kept):
                pass
        await self._tell_agents()
        if not self._has_swept.is_set():
            await self._finish_blanking()
            self._has_swept.set()
        if self._engine.replicas.living[1:]:
            await self._engine.query(drop_full)

    async def erase(self, subject: str, by: Principal) -> ErasureReport:
        """Everything that the user said and was told, all that is remembered, and their name."""
        user = (person := Principal(subject=subject)).id
        roots = sa.select(column.id).where(column.owner == user)
        theirs = column.root_id.in_(roots.correlate(None))
        if sagas := await self._engine.commit(Hops.where, theirs, IS_OPEN, column.committed):
            raise Conflict(f"task {sagas[0].id} is making an approved change, which must finish")
        await self._cancel(by, IS_OPEN, column.owner == user)
        tasks = 0
        while count := await self._batch(blank, column.owner == user):
            tasks += count
        await self._finish_blanking(column.owner == user)
        for anonymize in anonymize_trees, anonymize_treeless_calls:
            while await self._batch(anonymize, user, BATCH):
                pass

        def finish(hops: Hops) -> tuple[int, set[str]]:
            if left := hops.where(theirs, IS_OPEN):
                raise Conflict(f"task {left[0].id} is open still; erase again when it has ended")
            hops.db.execute(CONVERSATIONS.delete().filter_by(principal=user))
            for table in TURNS, SALTS:
                hops.db.execute(table.delete().filter_by(owner=user))
            drop_unread_sums(hops.db, self._registry.current, person)
            entries = erase_memory(hops.db, user)
            audit(hops.db, by, "erase", "operator", user)
            admitted = hops.briefs(theirs, column.admitted)
            return entries, {agent for hop in admitted for agent in hop.agents if agent}

        entries, agents = await self._engine.commit(finish)
        corrections = await self._trainer.forget_quotes(user)
        await self._database.scrub()
        pending, members = await self._tell_agents(), self._registry.current.members
        reached = {name for name, member in members.items() if member.kit} | pending
        elsewhere = sorted(name for name in agents - reached if not name.startswith(QUEUE))
        down = sorted(pending & agents)
        return ErasureReport(
            tasks=tasks,
            memories=entries,
            corrections=corrections,
            pending=down,
            not_reached=elsewhere,
        )

    async def _batch(self, change: Callable[..., T], *args: object) -> T:
        """It is too long for requests to share its commit."""
        return await self._engine.transact(lambda hops: change(hops, *args), alone=True)

    async def _finish_blanking(self, *conditions: sa.ColumnElement[bool]) -> None:
        since_ns: int | None = 0
        while since_ns is not None:
            since_ns = await self._batch(finish_blanking, since_ns, *conditions)

    async def _cancel(self, by: Principal, *roots: sa.ColumnElement[bool]) -> None:
        for hop in await self._engine.commit(Hops.briefs, column.parent_id.is_(None), *roots):
            with suppress(NotCancelable):
                await self._canceller.cancel(hop, by)

    async def _tell_agents(self) -> set[str]:
        """Gives those that have not confirmed. They are told again at each round."""
        owed = sa.select(FORGETTINGS.c.agent).distinct()
        agents = await self._engine.query(lambda db: db.scalars(owed).all())
        told = await asyncio.gather(*map(self._tell, agents))
        return {agent for agent, done in zip(agents, told, strict=True) if not done}

    async def _tell(self, agent: str) -> bool:
        config, its = self._registry.current, FORGETTINGS.c.agent == agent
        batch = sa.select(FORGETTINGS.c.root_id).where(its).limit(BATCH)
        while roots := await self._engine.query(lambda db: db.scalars(batch).all()):
            try:
                if agent in config.agents:
                    for instance in _one_for_each_store(member := config.member(agent)):
                        await self._post(member, instance, list(roots))
            except TrunklineError as error:
                log.info("%s has yet to forget some tasks: %s", agent, error)
                return False
            done = FORGETTINGS.delete().where(its, FORGETTINGS.c.root_id.in_(roots))
            await self._engine.query(lambda db, statement: db.execute(statement).close(), done)
        return True

    async def _post(self, member: Member, instance: Instance, roots: list[str]) -> None:
        claims = HopClaims(principal=GATEWAY, skill=FORGET, root="")
        bearer = {"Authorization": f"Bearer {member.token(self._issuer, claims, 60)}"}
        url = instance.url.partition("/.well-known/")[0].rstrip("/") + f"/{FORGET}"
        with calling(member.name):
            response = await self._registry.outbound.post(
                url, json={"roots": roots}, headers=bearer, timeout=20, follow_redirects=False
            )
        if not response.is_success:
            raise http_error(member.name, response)


def _one_for_each_store(member: Member) -> list[Instance]:
    instances = [each for version in member.versions for each in version.instances]
    if not all(each.remote for each in instances):
        raise Unavailable("one of its instances has not been seen, and may have a store of its own")
    stores = {each.store for each in instances if each.store}
    return [*filter(None, (best(e for e in instances if e.store == name) for name in stores))]
