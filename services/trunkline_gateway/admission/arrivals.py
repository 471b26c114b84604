"""A message's way into the pipeline: routed, and made into the request that it comes to."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from trunkline.api.verdicts import GuardrailVerdict
from trunkline.frozen import replace
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.admission.request import Input, Kind, Request
from trunkline_gateway.callers import Caller
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.hops import SMALL_BYTES, Hop
from trunkline_gateway.routing import arguments
from trunkline_gateway.routing.clarify import (
    chooses,
    within_held_limits,
)
from trunkline_gateway.routing.incoming import Placement, as_a_new_request
from trunkline_gateway.routing.router import Router
from trunkline_gateway.routing.turns import place
from trunkline_protocols.a2a import Message, SendMessageRequest
from trunkline_protocols.a2a.parts import copy, derived_id
from trunkline_protocols.errors import TrunklineError
from trunkline_protocols.extension import CONTRACT, IN_REPLY_TO


@dataclass(frozen=True)
class Arrival:
    """A message that has been routed, and the request that it comes to."""

    caller: Caller
    message: Message
    placed: Placement
    request: Request
    choice: Input | None = None
    """The message itself, if it only picks a skill for the request that the gateway was holding."""
    by_way_of: "Showing | None" = None
    """Where it was sent, if that was to a task which shows this one's question."""
    verdicts: Sequence[GuardrailVerdict] = ()
    blocked: TrunklineError | None = None
    """A guardrail's refusal. Nothing is then left of what the message said."""
    question: str = ""
    """For an argument that its tool still lacks."""
    history: Sequence[Message] = ()
    """What its agent's guardrails have left of the history of a task that was held as unsure."""

    @property
    def route(self) -> Route:
        return self.placed.route

    @property
    def waiting(self) -> Hop | None:
        """The task that it is for, as that was when the message came."""
        return self.placed.task

    @property
    def only_reads(self) -> bool:
        """It begins a call tree in which nothing can write, so nothing is lost but its record."""
        is_new = not (self.waiting or self.caller.parent)
        is_for_a_skill = self.request.target.partition(".")[0] in self.caller.config.members
        return is_new and is_for_a_skill and self.request.effect == "read"

    @property
    def is_quick_to_admit(self) -> bool:
        """It is a small read that brings no schema, and has no tool's schema to meet."""
        input, agent = self.request.input, self.request.target.partition(".")[0]
        has_a_schema = CONTRACT in input.options or agent in self.caller.config.tool_servers
        return self.only_reads and not has_a_schema and input.stored_form.ByteSize() <= SMALL_BYTES

    @property
    def approval_id(self) -> str | None:
        """The approval that it may answer. An agent's "yes" approves nothing."""
        asking = self.waiting if self.caller.principal.direct and not self.placed.returns else None
        return asking.consent.approval_id if asking and asking.waiting else None


@dataclass(frozen=True)
class Showing:
    """A message as it came, to a task that shows the question of one beneath it."""

    caller: Caller
    message: Message
    line: tuple[Hop, ...]
    """That task, and each between it and the one that asks, as they were then."""


async def route(
    engine: TaskEngine[Hop], router: Router, caller: Caller, sent: SendMessageRequest
) -> Arrival:
    message, principal, kind, choice = sent.message, caller.principal, Kind.CALL, None
    placed = await place(engine, router, caller, message)
    found, waiting = placed.route, placed.task
    if waiting and waiting.beneath.showing and not placed.returns:
        return await _route_beneath(engine, router, caller, sent, waiting)
    if waiting:
        principal = principal.model_copy(update={"chain": waiting.principal.chain})
    if waiting and waiting.route.skill:
        kind = Kind.ANSWER
    if kind is Kind.CALL or placed.guessed:
        sent = _with_message(sent, as_a_new_request(message))
    if kind is Kind.CALL and waiting and (held := waiting.content.outbox):
        choice = Input(sent) if chooses(message, found, waiting.content.choices) else None
        sent = held if choice else within_held_limits(sent, held)
    target, in_person = found.skill or "", caller.principal.in_person
    effect = caller.config.effect_of(target)
    is_first = not (message.context_id or waiting)
    request = Request(
        kind, principal, target, effect, Input(sent), in_person, placed.guessed, is_first
    )
    arrival = Arrival(caller, message, placed, request, choice)
    is_for_a_tool = target.partition(".")[0] in caller.config.tool_servers
    return await _with_arguments(arrival) if is_for_a_tool else arrival


async def _with_arguments(arrival: Arrival) -> Arrival:
    """Words to a tool become its arguments, or a question. A write is then a guess."""
    request, waiting, config = arrival.request, arrival.waiting, arrival.caller.config
    member, sent = config.members.get(request.target.partition(".")[0]), request.input.stored_form
    is_answer = request.kind is Kind.ANSWER
    held = waiting.content.outbox if is_answer and waiting and not waiting.admitted else None
    if arrival.placed.returns or not (held if is_answer else arguments.is_in_words(sent.message)):
        return arrival
    request, question, sent = replace(request, kind=Kind.CALL), "", held or sent
    if member and member.is_open_to(request.principal, request.target):  # or it will be refused
        answer = as_a_new_request(arrival.message) if held else None
        tool = member.skills[request.target]
        sent, question = await asyncio.to_thread(arguments.fill, tool, sent, answer)
    route = arrival.route.model_copy(update={"unconfirmed": True})
    return replace(
        arrival,
        placed=replace(arrival.placed, route=route),
        request=replace(request, input=Input(sent)),
        choice=Input(SendMessageRequest(message=arrival.message)) if held else arrival.choice,
        question=question,
    )


def _with_message(sent: SendMessageRequest, message: Message) -> SendMessageRequest:
    if message is not sent.message:
        (sent := copy(sent)).message.CopyFrom(message)
    return sent


async def _route_beneath(
    engine: TaskEngine[Hop], router: Router, caller: Caller, sent: SendMessageRequest, above: Hop
) -> Arrival:
    """An answer is admitted for the child that asked, as if the agent between had passed it on."""
    message = (passed_on := copy(sent)).message
    message.task_id, message.context_id = above.beneath.showing, ""
    message.message_id = derived_id(above.id, message.message_id)
    message.metadata.fields.pop(IN_REPLY_TO, None)
    arrival = await route(engine, router, replace(caller, parent=above, door=""), passed_on)
    between = arrival.by_way_of.line if arrival.by_way_of else ()
    return replace(arrival, by_way_of=Showing(caller, sent.message, (above, *between)))
