"""A message's way through the guardrails: the fleet's before it is routed, and its agent's after.

So neither the routing model nor a request that is held as unsure ever has the words as they came.
"""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from trunkline.auth.claims import GRANT_AUDIENCE
from trunkline.auth.tokens import Issuer
from trunkline.frozen import replace
from trunkline.tasks.engine import TaskEngine
from trunkline.tasks.repeats import fingerprint
from trunkline_gateway.admission import arrivals
from trunkline_gateway.admission.arrivals import Arrival
from trunkline_gateway.admission.request import Input, Kind, Request
from trunkline_gateway.callers import Caller
from trunkline_gateway.guardrails.check import WITHHELD, Blocked, Check, Guardrails
from trunkline_gateway.guardrails.parts import DATA, METADATA, in_holder, in_struct
from trunkline_gateway.guardrails.texts import OURS, Change, in_media_type
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.hops import Hop, Hops
from trunkline_gateway.routing.incoming import Placement
from trunkline_gateway.routing.router import Router
from trunkline_protocols.a2a import Message, Part, Role, SendMessageRequest
from trunkline_protocols.a2a.parts import copy, fields_of, in_metadata
from trunkline_protocols.errors import Invalid, Unauthenticated
from trunkline_protocols.extension import GRANT, MASKED, SKILL_ID, Grant


@dataclass
class BlockedAnswer(Exception):
    """A message that a guardrail has refused, to a task whose agent must now be stopped."""

    hop: Hop
    message: Message
    """What stands for it in the task's history."""
    refusal: Blocked
    check: Check


@dataclass(frozen=True)
class GuardedRouting:
    """Routing, with the guardrails on either side of it."""

    _engine: TaskEngine[Hop]
    _router: Router
    _guardrails: Guardrails
    _issuer: Issuer

    async def route(self, caller: Caller, sent: SendMessageRequest) -> Arrival:
        """The arrival has only masked text or, if it was blocked, none. Raises `BlockedAnswer`."""
        if not caller.config.has_guardrails:
            return await arrivals.route(self._engine, self._router, caller, sent)
        check = self._guardrails.of(caller)
        came, sent, arrival = sent.message, copy(sent), None
        try:
            await check.apply("request", partial(self._in_request, sent))
            arrival = await arrivals.route(self._engine, self._router, caller, sent)
            agent = arrival.request.target.partition(".")[0]
            if agent not in check.owners and check.of(agent).covers("request"):
                arrival = await self._for_its_agent(check.of(agent), arrival)
        except Blocked as refusal:
            return await self._refusing(caller, came, arrival, refusal, check)
        if any(each.outcome == "masked" for each in check.verdicts):
            arrival = _marked(arrival, came)
        return replace(arrival, verdicts=check.verdicts)

    def _in_request(self, sent: SendMessageRequest, change: Change) -> None:
        self._in_message(sent.message, change)
        if sent.metadata.fields:
            in_struct(sent.metadata, change)
        if modes := sent.configuration.accepted_output_modes:
            modes[:] = [in_media_type(mode, change) for mode in modes]

    def _in_message(self, message: Message, change: Change) -> None:
        """What people have approved was checked before they saw it, and must not change now."""
        if (grant := self._grant_in(message)) is None:
            return in_holder(message, change)
        skill = message.metadata.fields.get(SKILL_ID)
        effect = grant.terms.position(skill.string_value if skill else "", fields_of(message))
        data = DATA if effect is None else OURS
        return in_holder(message, change, data=data, metadata=METADATA | {GRANT: OURS})

    def _grant_in(self, message: Message) -> Grant | None:
        with suppress(Invalid, Unauthenticated):
            if grant := in_metadata(message, GRANT, Grant):
                signed = self._issuer.verify(grant.token, GRANT_AUDIENCE)
                return grant if signed.get("digest") == grant.terms.digest else None
        return None

    async def _for_its_agent(self, check: Check, arrival: Arrival) -> Arrival:
        """With a request that the gateway was holding, what it has stored of that is masked too."""
        sent, message = copy(arrival.request.input.stored_form), copy(arrival.message)
        above = arrival.by_way_of and replace(
            arrival.by_way_of, message=copy(arrival.by_way_of.message)
        )
        unsure = arrival.waiting if arrival.request.kind is Kind.CALL else None
        history = [copy(each) for each in unsure.task.history] if unsure else []

        def rewrite(change: Change) -> None:
            self._in_request(sent, change)
            for each in message, *([above.message] if above else []), *history:
                if each is message or each.role == Role.ROLE_USER:
                    self._in_message(each, change)

        await check.apply("request", rewrite)
        for kept, masked in zip(unsure.task.history if unsure else [], history, strict=True):
            if kept != masked and MASKED not in kept.metadata:
                masked.metadata[MASKED] = fingerprint(kept)
        request = replace(arrival.request, input=Input(sent))
        return replace(arrival, message=message, request=request, by_way_of=above, history=history)

    async def _refusing(
        self, caller: Caller, came: Message, routed: Arrival | None, refusal: Blocked, check: Check
    ) -> Arrival:
        """A new request becomes a task that has ended, so that it is known if it is sent again."""
        message, waiting = _without_content(came), routed.waiting if routed else None
        if routed and routed.by_way_of:
            waiting = routed.by_way_of.line[0]
        elif came.task_id and not waiting:
            waiting = await self._engine.commit(Hops.get, came.task_id, caller.owner, lock=False)
        if waiting and refusal.for_the_sender is not refusal:
            raise refusal.for_the_sender  # and the question stays open
        if waiting and waiting.skill:
            raise BlockedAnswer(waiting, message, refusal, check)
        route = routed.route if routed else _unrouted(caller, came)
        target = route.skill or ""
        request = Request(Kind.CALL, caller.principal, target, "read", Input.of())
        history = [*map(_without_content, waiting.task.history)] if routed and waiting else []
        return Arrival(
            caller,
            message,
            Placement(route, waiting),
            request,
            verdicts=check.verdicts,
            blocked=refusal,
            history=history,
        )


def _marked(arrival: Arrival, came: Message) -> Arrival:
    """A guardrail need not mask a message the same way twice, so a repeat is known by this mark."""
    message = copy(arrival.by_way_of.message if arrival.by_way_of else arrival.message)
    message.metadata[MASKED] = fingerprint(came)
    if arrival.by_way_of:
        return replace(arrival, by_way_of=replace(arrival.by_way_of, message=message))
    return replace(arrival, message=message)


def _without_content(came: Message) -> Message:
    return Message(
        message_id=came.message_id,
        task_id=came.task_id,
        context_id=came.context_id,
        role=came.role,
        parts=[Part(text=WITHHELD)],
        metadata={MASKED: fingerprint(came)},
    )


def _unrouted(caller: Caller, message: Message) -> Route:
    """With the skill that it names, if there is such a skill."""
    named = message.metadata.fields.get(SKILL_ID)
    name = named.string_value if named else ""
    for skill in name, f"{caller.door}.{name}":
        member = caller.config.members.get(skill.partition(".")[0])
        if member and skill in member.skills and caller.door in ("", member.name):
            return Route(skill=skill, stage="named")
    return Route(skill=None, stage="rule")
