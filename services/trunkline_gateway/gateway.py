"""What a client can do with a task, over any binding of A2A, at `/mcp` or in a chat."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from dataclasses import dataclass
from importlib.metadata import version

from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.concurrency import persist
from trunkline.config.urls import beside
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.admission.guarding import BlockedAnswer
from trunkline_gateway.admission.pipeline import Pipeline
from trunkline_gateway.approvals.beneath import heard_of
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.callers import Caller
from trunkline_gateway.delivery.cancel import Canceller
from trunkline_gateway.hops import Hop, Hops, column
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.registry.extensions import extensions_of
from trunkline_protocols import a2a
from trunkline_protocols.a2a.cards import Endpoints, card_json, read_card
from trunkline_protocols.a2a.tasks import ENDED, reaches
from trunkline_protocols.extension import Json


@dataclass(frozen=True)
class Gateway:
    """A2A's operations, each for a caller whom the middleware has identified."""

    _engine: TaskEngine[Hop]
    _pipeline: Pipeline
    _canceller: Canceller
    _audit_log: AuditLog
    _issuer: Issuer

    async def send(
        self, caller: Caller, request: a2a.SendMessageRequest, *, sent_once: bool = False
    ) -> str:
        """`sent_once` is for a message that its client cannot send again to another replica."""
        async with self._audit_log.watching(caller.principal, "send", request.message.task_id):
            if not (caller.parent or sent_once):  # the work in hand needs its own calls taken
                self._engine.check_open()
            try:
                return await self._pipeline.submit(caller, request)
            except BlockedAnswer as answer:
                return await self._canceller.reject(answer)

    async def get(self, caller: Caller, task_id: str) -> a2a.Task:
        async with self._audit_log.watching(caller.principal, "get", task_id):
            hop = await self._engine.get(task_id, caller.owner)
        if caller.parent and hop.ended:
            await self._engine.commit(heard_of, task_id)
        return hop.task

    async def list(self, caller: Caller, query: a2a.ListTasksRequest) -> a2a.ListTasksResponse:
        at_door = [column.agent == caller.door] if caller.door else []
        return await self._engine.commit(Hops.page, caller.owner, query, *at_door)

    async def cancel(self, caller: Caller, task_id: str) -> a2a.Task:
        async with self._audit_log.watching(caller.principal, "cancel", task_id):
            hop = await self._engine.get(task_id, caller.owner)
        return (await self._canceller.cancel(hop, caller.principal)).task

    def card(self, viewer: Principal | None, config: Snapshot, base_url: str, agent: str) -> Json:
        card = card_for(viewer, config, base_url, agent)
        if not config.fleet.public_url:  # we cannot vouch for an address that the caller chose
            return card
        return self._issuer.sign_card(card, f"{base_url}/.well-known/jwks.json")

    def extended_card(self, caller: Caller) -> a2a.AgentCard:
        return read_card(self.card(caller.principal, caller.config, caller.base_url(), caller.door))

    async def extensions(self, caller: Caller, task_id: str) -> Collection[str]:
        """Those that its agent says it activated or, if it has not said, that its card declares."""
        hop = await self._engine.get(task_id)
        if hop.delivery.activated is not None:
            return hop.delivery.activated
        member = caller.config.members.get(hop.agent) if hop.admitted else None
        return [each.uri for each in member.card.capabilities.extensions] if member else ()

    def watch(
        self, task_id: str, until: frozenset[a2a.TaskState]
    ) -> AsyncGenerator[a2a.Event, None]:
        events = self._engine.watch(task_id, until)
        return self._noting_the_end(task_id, events) if until == ENDED else events

    async def _noting_the_end(
        self, task_id: str, events: AsyncGenerator[a2a.Event, None]
    ) -> AsyncGenerator[a2a.Event, None]:
        async with aclosing(events):
            async for event in events:
                if reaches(event, ENDED):
                    await persist(lambda: self._engine.commit(heard_of, task_id))
                yield event

    async def settled(self, task_id: str) -> a2a.Task:
        return await self._engine.settled(task_id)


_DESCRIPTION = "Routes each request to the specialist agent that can answer it."
_RELEASE = version("trunkline")


def card_for(viewer: Principal | None, config: Snapshot, base: str, agent: str) -> Json:
    """Built anew, so that no address, scheme or signature of an agent's own is left in it."""
    fleet = config.fleet
    grpc = (fleet.grpc.public or beside(base, fleet.grpc.listen)) if fleet.grpc else ""
    url = f"{base}/agents/{agent}" if agent else f"{base}/"
    at = Endpoints(url, grpc, tenant=agent, push=bool(fleet.push_urls))
    if agent:
        member = config.member(agent)
        skills = member.visible_to(viewer)
        about = (member.card.description, member.card.version) if skills else ("", "")
        card = card_json(agent, *about, at, skills)
        if skills:
            theirs = extensions_of(member, in_full=len(skills) == len(member.skills))
            card["capabilities"]["extensions"] += theirs
    else:
        skills = [skill for each in config.members.values() for skill in each.visible_to(viewer)]
        card = card_json("Trunkline", _DESCRIPTION, _RELEASE, at, skills)
    card["capabilities"]["extendedAgentCard"] = card["supportsAuthenticatedExtendedCard"] = True
    return card
