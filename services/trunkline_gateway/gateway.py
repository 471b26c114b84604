"""The way of a request through the gateway."""

from collections.abc import AsyncGenerator

from trunkline.auth.tokens import Issuer, Verifier
from trunkline.choices import gives_up
from trunkline.fleet.model import Fleet
from trunkline.storage import Database
from trunkline.tasks.board import Board
from trunkline_gateway.approvals.desk import Desk
from trunkline_gateway.authorize import authorize, authorize_again
from trunkline_gateway.cancel import Canceller
from trunkline_gateway.clarify import ask_which, clarified
from trunkline_gateway.forward import Forwarder
from trunkline_gateway.hops import HOPS, Hop, Hops, Route, column, current
from trunkline_gateway.identify import Caller
from trunkline_gateway.project import project
from trunkline_gateway.record import new_hop, record, settle
from trunkline_gateway.registry import Health, Registry
from trunkline_gateway.route import Router, named_skill
from trunkline_gateway.spend import spend
from trunkline_protocols.a2a import (
    Event,
    ListTasksRequest,
    ListTasksResponse,
    Message,
    SendMessageRequest,
    Task,
    TaskState,
)
from trunkline_protocols.a2a.parts import input_of, text_of
from trunkline_protocols.a2a.tasks import add_turn, status_event
from trunkline_protocols.errors import Refused, TrunklineError


class Gateway:
    def __init__(
        self, fleet: Fleet, database: Database, registry: Registry, issuer: Issuer
    ) -> None:
        self.fleet = fleet
        self.registry = registry
        self.issuer = issuer
        self.verifier = Verifier(issuer.jwks)
        self.board = Board(database, HOPS, self._follow)
        self.router = Router(fleet.routing, registry)
        self.desk = Desk(fleet.approvals, registry, issuer)
        self._forwarder = Forwarder(self.board, registry, issuer, fleet.identity.hop_token_seconds)
        self._canceller = Canceller(self.board, registry, self._forwarder, self.desk)

    async def send(self, caller: Caller, request: SendMessageRequest) -> str:
        """`identify` has run already, as middleware, so that a bad token is HTTP 401."""
        waiting = await self._task_for(caller, request.message)
        if waiting and waiting.route.skill:
            return await self.board.commit(self._answer, caller, request, waiting)
        offered = waiting.choices if waiting else {}
        route = await self.router.route(request.message, caller.door, offered)
        return await self.board.commit(self._admit, caller, request, route, waiting)

    def _admit(
        self,
        hops: Hops,
        caller: Caller,
        request: SendMessageRequest,
        route: Route,
        held: Hop | None,
    ) -> str:
        """One transaction: a call is checked, paid for and stored, or none of these."""
        message = request.message
        if repeated := hops.received(caller.owner, message.message_id):
            return repeated
        if held:
            hop = current(hops, held)
            hop.check_takes(message)
            request, hop.route, hop.principal = (
                clarified(hop, message, route),
                route,
                caller.principal,
            )
        else:
            hop = new_hop(hops, caller, message, route)
        add_turn(hop.task, message)
        try:
            if held and gives_up(text_of(message)):
                raise Refused("Stopped, as you asked.")
            if route.skill is None:
                ask_which(hop, request, self.registry)
            else:
                member = self.registry.owner_of(route.skill)
                authorize(hop, caller.parent, member, request.message, self.verifier)
                project(hop, member, request)
                spend(hops, hop, self.fleet.budget)
                hop.admitted = True
                self.desk.hold_if_required(hops, hop, member)
        except TrunklineError as refusal:
            hop.end(refusal)
        return record(hops, hop, message)

    def _answer(self, hops: Hops, caller: Caller, request: SendMessageRequest, seen: Hop) -> str:
        message = request.message
        if repeated := hops.received(caller.owner, message.message_id):
            return repeated
        hop = current(hops, seen)
        if hop.approval_id and not caller.principal.in_person:
            return hop.id  # an agent's "yes" approves nothing: it is shown how things stand
        hop.check_takes(message)
        hop.principal = caller.principal
        add_turn(hop.task, message)
        if hop.approval_id:
            record(hops, hop, message)
            self.desk.hear(hops, hop, message)
            return hop.id
        member = self.registry.member(hop.agent)
        authorize_again(hop, member, input_of(message))
        project(hop, member, request)
        return record(hops, hop, message)

    async def _follow(self, hop: Hop) -> None:
        """Runs whenever a hop is stored as working, here or by a process that has since died."""
        if hop.path and not hop.upstream_id and (root := self.board.working(hop.root_id)):
            self.board.publish(status_event(root, metadata={"hop": hop.summary()}))
        outcome = await self._forwarder.forward(hop)
        settled = await self.board.commit(settle, hop, outcome, self.desk)
        if settled.ended:
            await self._canceller.clear_up(settled)

    async def _task_for(self, caller: Caller, message: Message) -> Hop | None:
        """The task that a message continues: the one it names, or one waiting in its context."""
        if message.task_id:
            return await self.board.get(message.task_id, caller.owner)
        if not message.context_id or named_skill(message):
            return None
        mine = (column.owner == caller.owner) & (column.context_id == message.context_id)
        waiting = await self.board.commit(Hops.where, mine, column.state == "INPUT_REQUIRED")
        return next((hop for hop in reversed(waiting) if caller.door in ("", hop.agent)), None)

    def health(self, agent: str) -> Health:
        """An agent is up once requests in plain words can reach it."""
        health = self.registry.health[agent]
        routable = health != "up" or self.router.knows(self.registry.members[agent])
        return health if routable else "starting"

    async def get(self, caller: Caller, task_id: str) -> Task:
        return (await self.board.get(task_id, caller.owner)).task

    async def list(self, caller: Caller, query: ListTasksRequest) -> ListTasksResponse:
        at_door = [column.agent == caller.door] if caller.door else []
        return await self.board.commit(Hops.page, caller.owner, query, *at_door)

    async def cancel(self, caller: Caller, task_id: str) -> Task:
        return (await self._canceller.cancel(await self.board.get(task_id, caller.owner))).task

    def watch(self, task_id: str, until: frozenset[TaskState]) -> AsyncGenerator[Event, None]:
        return self.board.watch(task_id, until)
