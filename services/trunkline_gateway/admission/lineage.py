"""A new call's place in its call tree, whether it is to an agent or to a model."""

import time

from trunkline_gateway.callers import Caller
from trunkline_gateway.hop_parts import Lineage
from trunkline_gateway.hops import Hop
from trunkline_protocols.errors import Denied


def lineage_of(call_id: str, caller: Caller, traceparent: str) -> Lineage:
    parent = caller.parent
    own_account = caller.principal.id if caller.principal.kind == "agent" else call_id
    return Lineage(
        path=(*parent.lineage.path, parent.id) if parent else (),
        root_id=parent.root_id if parent else call_id,
        parent_id=parent.id if parent else None,
        account=parent.lineage.account if parent else own_account,
        started_ns=time.time_ns(),
        traceparent=traceparent,
        caused_by=caller.traceparent,
    )


def has_lost_its_parent(caller: Caller, parent: Hop | None) -> bool:
    """`parent` is the caller's, as it is stored now."""
    return bool(parent and caller.parent and not parent.is_open_as(caller.parent))


def parent_ended() -> Denied:
    return Denied("the request that this call is for has ended", rule="parent.ended")
