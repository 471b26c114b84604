"""Holding a request to its target's own limits, which may not be the fleet's."""

from pydantic_core import to_json

from trunkline.fleet.limits import Limit
from trunkline.frozen import replace
from trunkline_gateway.admission.request import Admission, Kind, Request
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.a2a import protojson
from trunkline_protocols.errors import TooLarge


async def check_size(request: Request, config: Snapshot) -> None:
    """A body was read before its target was known, so it has met only the largest limit.

    It is measured as JSON, so that the limit is the same by every protocol.
    """
    if not request.target or request.kind is Kind.RESUMPTION:
        return  # it is measured once it is routed, or it has been already
    limit = config.limit("body_bytes", request.target)
    if limit.value >= config.largest("body_bytes").value:
        return
    if len(to_json(protojson.dump(request.input.stored_form))) > limit.value:
        raise too_large(limit)


def too_large(limit: Limit) -> TooLarge:
    why = f"over the limit of a body of {limit.value:.0f} bytes ({limit.setting})"
    return TooLarge(why, rule="limits.body_bytes")


def set_deadline(hop: Hop, at: Admission) -> Hop:
    """A handoff goes on with the time that is left, unless its heir's deadline is set elsewhere."""
    if not at.request.opens or hop.queue:
        return hop
    seconds = (limit := at.config.limit("deadline_seconds", hop.skill)).value
    if at.request.kind is Kind.HANDOFF and at.parent:
        is_shared = limit == at.config.limit("deadline_seconds", at.parent.skill)
        if is_shared or hop.content.contract.seconds:
            seconds = min(seconds, hop.delivery.seconds_left)
    return replace(hop, delivery=replace(hop.delivery, seconds_left=seconds))


def history_bytes(config: Snapshot, skill: str) -> int:
    """Where a skill takes larger bodies than the fleet does, there is room for one as an answer."""
    most, limits = int(config.limit("body_bytes", skill).value), config.fleet.limits
    return limits.history_bytes + (most if most > limits.body_bytes else 0)
