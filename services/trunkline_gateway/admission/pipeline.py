"""The one way in, for new calls, answers, handoffs, approved resumptions and calls to models."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

from trunkline.api.people import Verdict
from trunkline.auth.tokens import Issuer
from trunkline.config.values import MODEL
from trunkline.frozen import replace
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.admission import messages, metering
from trunkline_gateway.admission.authorize import (
    authorize,
    check_credentials,
    check_grant,
    check_repeat,
)
from trunkline_gateway.admission.carry import carry
from trunkline_gateway.admission.confirm import carry_doubt, hold_for_approval
from trunkline_gateway.admission.contracts import bind_contract
from trunkline_gateway.admission.guarding import GuardedRouting
from trunkline_gateway.admission.ids import map_ids
from trunkline_gateway.admission.limits import check_size, set_deadline
from trunkline_gateway.admission.request import Admission, Input, Kind, Request, Ruling
from trunkline_gateway.admission.screens import check_parts
from trunkline_gateway.admission.spend import spend
from trunkline_gateway.admission.targets import project, target_of
from trunkline_gateway.admission.totals import count_totals
from trunkline_gateway.approvals import decisions, store
from trunkline_gateway.callers import Caller
from trunkline_gateway.hops import Hop, Hops
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.registry.queues import AgentQueues
from trunkline_protocols.a2a import SendMessageRequest
from trunkline_protocols.errors import Busy, TrunklineError

SCREENS: list[Callable[[Request, Snapshot], Awaitable[None]]] = [check_parts, check_size]
"""Awaited before the transaction, so they may call other services. To refuse, raise."""

STAGES: list[Callable[[Hop, Admission], Hop]] = [
    check_grant,  # a call that claims an approval must be exactly one of its effects
    authorize,  # policy, on the principal, the chain and the input
    check_credentials,  # neither the target nor the user has been revoked
    check_repeat,  # an approved effect is delivered once
    set_deadline,  # the skill's, its agent's or the fleet's
    bind_contract,  # a caller can narrow what may be done beneath it
    spend,  # the call tree's budget
    carry_doubt,  # a write that was chosen from words is yet to be confirmed
    project,  # what the target is sent, and where
    carry,  # what the conversation was last about
    map_ids,  # the conversation and earlier tasks, as the target knows them
    count_totals,  # running totals, such as a user's refunds today
    hold_for_approval,  # where the target would not ask for one itself
]
"""Run in order, in the transaction that stores the hop. To refuse, raise."""

_NOTHING = Input.of()


@dataclass(frozen=True)
class Screened:
    """A request that has been through the screens, and so may go through the stages."""

    admit: messages.Admit
    refusal: TrunklineError | None = None

    @classmethod
    def refusing(cls, refusal: TrunklineError) -> Self:
        return cls(lambda hops, hop, parent=None: Ruling(hop, refusal), refusal)


@dataclass(frozen=True)
class Pipeline:
    """Admission: the screens, then the stages, then the commit."""

    _engine: TaskEngine[Hop]
    _routing: GuardedRouting
    _queues: AgentQueues
    _credentials: Credentials
    _issuer: Issuer

    async def submit(self, caller: Caller, sent: SendMessageRequest) -> str:
        """The way of a message, once `Identify` has said who sent it. Gives the id of its task."""
        arrival = await self._routing.route(caller, sent)
        screened = await self.screen(arrival.request, caller.config)
        if arrival.choice and not screened.refusal:  # that is stored too, beside the held request
            also = await self.screen(replace(arrival.request, input=arrival.choice), caller.config)
            screened = also if also.refusal else screened
        if screened.refusal:
            raise screened.refusal  # and nothing of it is stored
        if arrival.approval_id:  # a yes would resume the task that asked, so admit that
            screened = await self._screen_resumption(arrival.approval_id, caller)

        # One transaction runs the stages, stores the hop with its outbox, and audits the decision.
        # Only its commit starts `Worker.deliver`, so nothing is sent that a crash could forget.
        def admit_and_record(hops: Hops) -> str:
            task_id = messages.admit_and_record(hops, arrival, screened.admit)
            if caller.config.fleet.routing.model:
                metering.attach_routing(hops, caller, sent.message.message_id, task_id)
            return task_id

        synced, quick = not arrival.only_reads, arrival.is_quick_to_admit
        return await self._engine.transact(admit_and_record, synced=synced, quick=quick)

    async def admit_model_call(
        self, caller: Caller, wanted: metering.WantedCall, call_id: str
    ) -> metering.Admitted:
        """The same screens and stages, with a reservation stored in place of a task."""
        target, model = MODEL + wanted.model, wanted.model
        request = Request(Kind.CALL, caller.principal, target, "read", _NOTHING, model=model)
        admit, replica = (await self.screen(request, caller.config)).admit, self._engine.replicas.id
        made = await self._engine.commit(
            metering.admit_call, caller, wanted, admit, call_id, replica
        )
        if isinstance(made, TrunklineError):
            raise made
        return made

    async def decide(
        self, caller: Caller, approval_id: str, verdict: Verdict
    ) -> store.ApprovalRecord:
        """A decision that is made at `/api/approvals`, and not by a message."""
        admit = (await self._screen_resumption(approval_id, caller)).admit
        return await self._engine.commit(
            decisions.decide, approval_id, caller.principal, verdict, admit
        )

    async def screen(self, request: Request, config: Snapshot) -> Screened:
        """Only this gives a way to run the stages, so no request can go round the screens."""
        try:
            for screen in SCREENS:
                await screen(request, config)
        except TrunklineError as refusal:
            return Screened.refusing(refusal)
        return Screened(partial(self._run_stages, request, config))

    def _run_stages(
        self, request: Request, config: Snapshot, hops: Hops, hop: Hop, parent: Hop | None = None
    ) -> Ruling:
        try:
            target = target_of(request, hop, config, self._queues)
            at = Admission(request, target, parent, config, hops, self._credentials, self._issuer)
            permit = hop.permit
            if request.opens:
                permit = replace(permit, agent=target.name, effect=request.effect)
            hop = replace(hop, principal=request.principal, permit=permit)
            for stage in STAGES:
                hop = stage(hop, at)
        except TrunklineError as refusal:
            return Ruling(hop, refusal)
        return Ruling(hop.as_admitted(), None)

    async def _screen_resumption(self, approval_id: str, caller: Caller) -> Screened:
        """The request that a yes would make of the hop that asked."""
        approval = await self._engine.query(store.get, approval_id)
        if not approval.may_decide(person := caller.principal):
            return Screened.refusing(Busy("this approval has just changed hands; try again"))
        asker = await self._engine.get(approval.hop_id)
        held, principal = asker.content.outbox if approval.held else None, asker.principal
        input = Input(held) if held else Input.of(fields=asker.content.input)
        if person.id == approval.requester:  # their roles now, not when they asked
            principal = principal.model_copy(update={"roles": person.roles})
        request = Request(Kind.RESUMPTION, principal, asker.skill, asker.effect, input)
        return await self.screen(request, caller.config)
