"""What an agent is sent: the message, and only the context on its allowlist."""

from collections.abc import Collection

from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Member
from trunkline_protocols.a2a import Message, Role, SendMessageRequest
from trunkline_protocols.a2a.parts import copy, derived_id, to_json
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import CONTEXT, SKILL_ID, Json


def project(hop: Hop, member: Member, request: SendMessageRequest) -> None:
    """Fill the hop's outbox. No header, history or reference to another task goes along."""
    request, withheld = projected(request, member.entry.context)
    hop.withheld = tuple(sorted({*hop.withheld, *withheld}))
    hop.outbox = addressed(hop, request.message)
    if request.metadata:
        hop.outbox.metadata.CopyFrom(request.metadata)
    hop.outbox.configuration.accepted_output_modes.extend(
        request.configuration.accepted_output_modes
    )


def addressed(hop: Hop, message: Message) -> SendMessageRequest:
    """Callers choose their own ids, so upstream each is made private to the task's owner."""
    sent = copy(message)
    sent.role = Role.ROLE_USER
    sent.message_id = derived_id(hop.id, message.message_id)
    sent.task_id = hop.upstream_id
    sent.context_id = "" if hop.upstream_id else derived_id(hop.owner, hop.task.context_id)
    sent.ClearField("reference_task_ids")
    sent.metadata[SKILL_ID] = hop.skill
    return SendMessageRequest(message=sent)


def projected(
    request: SendMessageRequest, allowed: Collection[str]
) -> tuple[SendMessageRequest, tuple[str, ...]]:
    """The request without the context that is not allowed, and the keys that were withheld."""
    request = copy(request)
    request.metadata.fields.pop(CONTEXT, None)  # context belongs to the message
    metadata = request.message.metadata
    if CONTEXT not in metadata:
        return request, ()
    context = to_json(metadata)[CONTEXT]
    if not isinstance(context, dict):
        raise Invalid(f"metadata.{CONTEXT} must be a JSON object")
    kept, withheld = split(context, [tuple(key.split(".")) for key in allowed])
    del metadata[CONTEXT]
    if kept:
        metadata[CONTEXT] = kept
    return request, tuple(withheld)


def split(context: Json, allowed: list[tuple[str, ...]]) -> tuple[Json, list[str]]:
    """`customer` allows all beneath it. `customer.tier` allows that alone."""
    kept: Json = {}
    withheld: list[str] = []
    for key, value in context.items():
        beneath = [path[1:] for path in allowed if path[0] == key]
        if () in beneath:
            kept[key] = value
        elif beneath and isinstance(value, dict):
            inner, hidden = split(value, beneath)
            kept |= {key: inner} if inner else {}
            withheld += [f"{key}.{name}" for name in hidden]
        else:
            withheld.append(key)
    return kept, withheld
