"""Which task a message is for."""

from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.callers import Caller
from trunkline_gateway.conversations import Owner, owner_of
from trunkline_gateway.hops import Hop, Hops, column
from trunkline_gateway.routing.router import Situation, named_skill
from trunkline_protocols.a2a import Message


async def find_waiting(
    engine: TaskEngine[Hop], caller: Caller, message: Message
) -> tuple[Hop | None, Situation]:
    """The task that the message names or that waits in its context, and what routing must know."""
    waiting, owner = None, None
    if message.task_id:
        waiting = await engine.commit(Hops.get, message.task_id, caller.owner, lock=False)
    elif message.context_id and not named_skill(message):
        waiting, owner = await engine.commit(_in_context, caller, message.context_id)
    offered = waiting.content.choices if waiting else {}
    callers = (waiting or caller).principal.chain
    return waiting, Situation(caller.config, caller.door, owner, offered, callers)


def _in_context(hops: Hops, caller: Caller, context_id: str) -> tuple[Hop | None, Owner | None]:
    """A client that came by an earlier owner's URL goes on using it after a handoff."""
    owner = owner_of(hops, caller.owner, context_id)
    if owner and not (caller.config.is_listed(owner.agent) and caller.door in ("", *owner.agents)):
        owner = None
    mine = (column.owner == caller.owner) & (column.context_id == context_id)
    for hop in reversed(hops.briefs(mine, column.state.in_(["INPUT_REQUIRED", "AUTH_REQUIRED"]))):
        if hop.agent == owner.agent if owner else caller.door in ("", *hop.agents):
            return hop, owner
    return None, owner
