"""Writing a hop down: when it opens, and when its agent has ended it or asked something."""

import secrets
import time

from trunkline import tracing
from trunkline_gateway.approvals.desk import Desk
from trunkline_gateway.hops import Hop, Hops, Route, current
from trunkline_gateway.identify import Caller
from trunkline_protocols.a2a import Message, Task, TaskStatus
from trunkline_protocols.a2a.parts import new_id
from trunkline_protocols.a2a.tasks import set_status
from trunkline_protocols.errors import Denied, TrunklineError


def new_hop(hops: Hops, caller: Caller, message: Message, route: Route) -> Hop:
    parent, task_id = caller.parent, new_id()
    if parent and current(hops, parent).ended:
        raise Denied("the request that this call is for has ended")
    return Hop(
        owner=caller.owner,
        task=Task(id=task_id, context_id=message.context_id or new_id()),
        principal=caller.principal,
        path=(*parent.path, parent.id) if parent else (),
        root_id=parent.root_id if parent else task_id,
        parent_id=parent.id if parent else None,
        started_ns=time.time_ns(),
        traceparent=tracing.child_of(caller.traceparent),
        handle=f"{task_id}.{secrets.token_urlsafe(24)}",
        route=route,
    )


def record(hops: Hops, hop: Hop, message: Message) -> str:
    """Store the hop with the message that moved it. If it is working, forwarding then begins."""
    hop.task.metadata["hop"] = hop.summary()
    hops.receive(hop.owner, message.message_id, hop.id)
    hops.save(hop)
    return hop.id


def settle(hops: Hops, followed: Hop, outcome: TaskStatus, desk: Desk) -> Hop:
    """Store what the agent did, unless the task was cancelled meanwhile."""
    hop = current(hops, followed)
    if not hop.working:
        return hop
    hop.upstream_id, hop.outbox, hop.sent = followed.upstream_id, None, False
    del hop.task.artifacts[:]
    hop.task.artifacts.extend(followed.task.artifacts)
    set_status(hop.task, outcome)
    if hop.waiting:
        try:
            desk.meet(hops, hop)
        except TrunklineError as error:
            hop.end(error)
    hops.save(hop)
    return hop
