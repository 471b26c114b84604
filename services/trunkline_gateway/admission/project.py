"""What an agent is sent: the message, and only the context and history that it declares."""

from collections.abc import Collection

import sqlalchemy as sa
from google.protobuf.struct_pb2 import Value

from trunkline.fleet.entry import Entry
from trunkline.frozen import replace
from trunkline.storage.prepared import Prepared
from trunkline_gateway.callers import Caller
from trunkline_gateway.hop_parts import Held
from trunkline_gateway.hops import Hop, Hops, column, from_the_end
from trunkline_protocols import extension
from trunkline_protocols.a2a import AgentCard, Message, Role, SendMessageRequest, protojson
from trunkline_protocols.a2a.negotiation import to_pass_on
from trunkline_protocols.a2a.parts import (
    copy,
    derived_id,
    from_json,
    in_metadata,
    text_of,
    user_message,
)
from trunkline_protocols.a2a.tasks import answer_of
from trunkline_protocols.extension import CONFIRM, CONTEXT, CONTEXT_KEYS, HANDOFF, HISTORY, Json

_OURS = {
    CONFIRM,
    CONTEXT,
    CONTEXT_KEYS,
    HANDOFF,
    HISTORY,
    extension.IN_REPLY_TO,
    extension.CARRIED,
    extension.MASKED,
}
_IS_ROUTED = (column.agent != "") & (column.id != sa.bindparam("root"))
_EARLIER = Prepared(from_the_end(sa.select(column.id).where(_IS_ROUTED), sa.bindparam("most")))


def holding(hop: Hop, message: Message, caller: Caller) -> Hop:
    """With what came beside the message. A value that nobody may have is not kept.

    Context and headers come down from the hop above. Extensions hold for one task alone.
    """
    earlier = hop.content.held
    context = earlier.context
    if in_metadata(message, CONTEXT, Json):  # held as marked JSON, so its numbers stay as written
        context = context | protojson.dump(message.metadata.fields[CONTEXT])
    is_first = len(hop.task.history) == hop.route.begins_at + 1
    asked = (*(() if is_first else earlier.extensions), *caller.extensions)
    extensions = to_pass_on(asked, message.extensions)
    if not (context or caller.headers) and extensions == earlier.extensions:
        return hop
    dropped, anyones = list(earlier.dropped), caller.config.context_keys
    narrowed = in_metadata(message, CONTEXT_KEYS, list[str])
    for allowed in [anyones] if narrowed is None else [anyones, narrowed]:
        context, keys = split(context, allowed)
        dropped += keys
    headers = earlier.headers | caller.headers
    held = Held(context=context, headers=headers, extensions=extensions, dropped=tuple(dropped))
    return replace(hop, content=replace(hop.content, held=held))


def with_required_extensions(hop: Hop, card: AgentCard) -> Hop:
    """For an approved effect. Its approver saw no extension, so none is left to its caller."""
    required = {each.uri for each in card.capabilities.extensions if each.required}
    kept = tuple(uri for uri in hop.content.held.extensions if uri in required)
    held = hop.content.held.model_copy(update={"extensions": kept})
    return replace(hop, content=replace(hop.content, held=held))


def outbox_for(
    hops: Hops, hop: Hop, entry: Entry, request: SendMessageRequest, *, confirm: bool
) -> Hop:
    """The hop, with the request in its outbox as this agent may see it."""
    held, handoff = hop.content.held, hop.content.handoff
    context, withheld = split(held.context, entry.context)
    request = _as_approved(hop, request.message) if hop.consent.granted else bare(request)
    outbox = hop.addressed(request.message)
    ours: Json = {CONFIRM: confirm}
    if not hop.delivery.upstream_id:
        ours[HISTORY] = _history(hops, hop, entry.history)
        ours[HANDOFF] = handoff and handoff.model_dump(mode="json")
    for key, value in ours.items():
        if value:
            outbox.message.metadata.fields[key].CopyFrom(from_json(Value, value))
    if context:  # which is held as marked JSON
        outbox.message.metadata.fields[CONTEXT].CopyFrom(protojson.load(Value, context))
    if request.metadata:
        outbox.metadata.CopyFrom(request.metadata)
    outbox.configuration.accepted_output_modes.extend(request.configuration.accepted_output_modes)
    if (keys := tuple(sorted({*held.dropped, *withheld}))) != hop.permit.withheld:
        hop = replace(hop, permit=replace(hop.permit, withheld=keys))
    return hop.with_outbox(outbox)


def bare(request: SendMessageRequest) -> SendMessageRequest:
    """The request without the keys that only the gateway may fill or read."""
    request = copy(request)
    for metadata in request.metadata.fields, request.message.metadata.fields:
        for key in _OURS.intersection(metadata):
            del metadata[key]
    return request


def _as_approved(hop: Hop, message: Message) -> SendMessageRequest:
    """Built anew, since A2A has many places for words that no approver saw, even a message id."""
    grant = in_metadata(message, extension.GRANT, extension.Grant)
    metadata = {extension.GRANT: grant.model_dump(mode="json")} if grant else None
    effect = user_message("", hop.content.input, metadata, id=derived_id(message.message_id))
    effect.parts[0].data.CopyFrom(message.parts[0].data)  # the same, with its numbers as written
    return SendMessageRequest(message=effect)


def split(context: Json, allowed: Collection[str]) -> tuple[Json, list[str]]:
    """What is kept, and the keys withheld. `user` allows all beneath it, and `user.tier` less."""
    kept: Json = {}
    withheld: list[str] = []
    paths = [key.partition(".") for key in allowed]
    for key, value in context.items():
        beneath = [rest for first, _, rest in paths if first == key]
        if "" in beneath:
            kept[key] = value
        elif beneath and isinstance(value, dict):
            inner, hidden = split(value, beneath)
            kept |= {key: inner} if inner else {}
            withheld += [f"{key}.{name}" for name in hidden]
        else:
            withheld.append(key)
    return kept, withheld


def _history(hops: Hops, hop: Hop, most: int) -> list[Json]:
    """The last things said in the user's conversation, before the task at this tree's root."""
    if not most:
        return []
    root = hops.get(hop.root_id, lock=False) if hop.lineage.path else hop
    said: list[Json] = []
    this = {"owner": root.owner, "context_id": root.task.context_id}
    for (task_id,) in _EARLIER(hops.db, **this, root=root.id, most=most):
        said[:0] = _said_in(hops.get(task_id, lock=False))
        if len(said) >= most:
            break
    return said[-most:]


def _said_in(hop: Hop) -> list[Json]:
    said = [(message.role == Role.ROLE_USER, text_of(message)) for message in hop.turns]
    if hop.route.skill:
        said.append((False, text_of(answer_of(hop.task))))
    return [{"role": "user" if user else "agent", "text": text} for user, text in said if text]
