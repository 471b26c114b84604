"""What the gateway tells a user of the tasks that are open in their conversation."""

from collections.abc import Sequence

from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.routing.recent import Awaited, awaited
from trunkline_protocols.a2a.parts import text_of
from trunkline_protocols.a2a.tasks import COMPLETED, answer_of, approval_of

SAY_IT_AGAIN = "If that was your answer, send it again."
_MOST, _LONGEST_LINE, _LONGEST_OUTCOME = 3, 200, 2000


def still_open(waiting: Sequence[Hop], config: Snapshot) -> str:
    lines = (_line(hop, awaited(hop, config)) for hop in waiting)
    return "\n".join([*filter(None, lines)][:_MOST])


def last_asked(agent: str, reply: str) -> str:
    return f"Before that, {agent} asked:\n{reply.strip()}"


def outcome(hop: Hop) -> str:
    """Of a task that is not waiting."""
    if not hop.ended:
        return f"{hop.skill} is under way."
    ended = "completed" if hop.task.status.state == COMPLETED else "did not complete"
    return f"{hop.skill} {ended}.\n{text_of(answer_of(hop.task))[:_LONGEST_OUTCOME]}".strip()


def _line(hop: Hop, needs: Awaited) -> str:
    asked = text_of(hop.task.status.message).strip().partition("\n")[0][:_LONGEST_LINE]
    approval = approval_of(hop.task)
    match needs:
        case Awaited.ANSWER:
            return f"{hop.skill} is waiting for your answer: {asked}"
        case Awaited.CONSENT if approval:
            return f'{approval.action} is waiting for your yes or no. To see it, say "continue".'
        case Awaited.APPROVER if approval:
            return f"{approval.action} is waiting for {approval.awaited} to approve it."
        case Awaited.SIGN_IN:
            return f'{hop.skill} is waiting for you to sign in. To see how, say "continue".'
        case Awaited.STAFF:
            return f"A person in {hop.queue} will answer here."
    return ""
