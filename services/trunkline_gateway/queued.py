"""The conversations that wait in a queue: what its staff are shown, and how they answer."""

from collections.abc import Iterator, Sequence

from trunkline.api.pages import Page, PageQuery
from trunkline.api.people import Queued, Said, StaffReply, Turn
from trunkline.api.verdicts import GuardrailVerdict
from trunkline.auth.principal import Principal
from trunkline.config.values import QUEUE
from trunkline.fleet.model import Fleet
from trunkline_gateway.audit import audit
from trunkline_gateway.conversations import STAFF
from trunkline_gateway.guardrails.check import with_verdicts
from trunkline_gateway.hops import HOPS, Hop, Hops, column, current, from_the_end, record
from trunkline_gateway.pages import oldest_first
from trunkline_gateway.stamps import Stamped, has_reply, note_reply, stamped
from trunkline_protocols.a2a import Message, Role
from trunkline_protocols.a2a.parts import (
    agent_message,
    artifact,
    data_of,
    derived_id,
    new_id,
    text_of,
)
from trunkline_protocols.a2a.tasks import COMPLETED, INPUT_REQUIRED, answer_of, status
from trunkline_protocols.errors import Conflict, NotFound
from trunkline_protocols.extension import PROVENANCE, Provenance

_GATEWAY = "gateway"
_LONGEST = 2000
"""How much is shown of each message of an earlier task."""


def waiting_for(hops: Hops, person: Principal, fleet: Fleet, asked: PageQuery) -> Page[Queued]:
    queued = column.agent.in_([QUEUE + name for name in fleet.queues])
    found = hops.briefs(column.state == "INPUT_REQUIRED", queued)
    theirs = (hop for hop in found if _may_answer(person, hop, fleet))
    page = oldest_first(theirs, asked, lambda hop: (hop.status_ns, hop.id))
    return page.map(lambda hop: _shown(hops, hop, fleet))


def check_may_answer(person: Principal, hop: Hop, fleet: Fleet) -> None:
    if not _may_answer(person, hop, fleet):
        raise NotFound(f"task {hop.id} not found", rule="queue.role")


def reply(
    hops: Hops,
    seen: Hop,
    person: Principal,
    said: StaffReply,
    fleet: Fleet,
    verdicts: Sequence[GuardrailVerdict],
) -> Queued:
    check_may_answer(person, hop := with_verdicts(current(hops, seen), verdicts), fleet)
    message = agent_message(said.text, metadata={STAFF: hop.queue})
    message.message_id = derived_id(person.id, said.id or new_id(), said.close)
    if has_reply(hops, hop, message):
        return _shown(hops, hop, fleet)
    if hop.ended:
        raise Conflict(f"task {hop.id} has been closed already")
    note_reply(hops, hop, message, person.subject)
    if said.close:
        made_by = Provenance(agent=hop.agent, skill=hop.skill, task=hop.id)
        metadata = {PROVENANCE: made_by.model_dump(mode="json"), STAFF: hop.queue}
        hop = hop.with_status(status(COMPLETED))
        hop.task.artifacts.append(artifact(message.message_id, "result", said.text, None, metadata))
    else:
        hop = hop.with_status(status(INPUT_REQUIRED, message))
    record(hops, hop)
    shown = _shown(hops, hop, fleet)
    audit(hops.db, person, "close" if said.close else "reply", "queue.role", hop.agent, hop.id)
    return shown


def turn_in(hop: Hop) -> Turn:
    """Whose it is, in a task that waits in a queue."""
    return "staff" if _is_notice(hop.task.status.message, hop) else "user"


def _may_answer(person: Principal, hop: Hop, fleet: Fleet) -> bool:
    queue = fleet.queues.get(hop.queue)
    return bool(queue and person.direct and queue.role in person.roles and person.id != hop.owner)


def _shown(hops: Hops, hop: Hop, fleet: Fleet) -> Queued:
    assert hop.content.handoff
    return Queued(
        task=hop.id,
        queue=hop.queue,
        user=hop.principal.subject,
        agent=hop.legs[-1].agent or _GATEWAY,
        packet=hop.content.handoff.packet,
        messages=[*_earlier(hops, hop, fleet.queues[hop.queue].history), *_in_the_queue(hops, hop)],
        turn=None if hop.ended else turn_in(hop),
    )


def _in_the_queue(hops: Hops, hop: Hop) -> Iterator[Said]:
    """What the gateway did not understand is shown if that is why the user asked for a person."""
    begins_at, has_arrived = 0 if hop.route.stage == "person" else hop.route.begins_at, False
    for each in [*stamped(hops, hop)][begins_at:]:
        is_notice = _is_notice(each.message, hop)
        if text_of(each.message) and not (is_notice and has_arrived):  # it follows each message
            yield _said(each, hop.agent if has_arrived else "")
        has_arrived |= is_notice


def _is_notice(message: Message, hop: Hop) -> bool:
    return message.role != Role.ROLE_USER and data_of(message) == {"queue": hop.queue}


def _earlier(hops: Hops, hop: Hop, most: int) -> list[Said]:
    """The last things said before this task. They are not copied, so erasing them holds here."""
    said: list[Said] = []
    this = {"owner": hop.owner, "context_id": hop.task.context_id}
    before = HOPS.select_briefs.where(column.started_ns < hop.lineage.started_ns)
    for earlier in hops.read(from_the_end(before, most).params(this)):
        said[:0] = _said_in(hops, earlier)
        if len(said) >= most:
            break
    return [*map(_cut, sorted(said, key=lambda each: each.at or 0)[-most:])]


def _said_in(hops: Hops, hop: Hop) -> list[Said]:
    """Nothing of a request that was abandoned, or has yet to be routed."""
    if hop.route.is_unsure:
        return []
    if hop.task.artifacts and not hop.task.artifacts[-1].parts:  # too large to be in the brief
        hop = hops.get(hop.id, lock=False)
    askers = " → ".join(filter(None, hop.agents)) or _GATEWAY
    *history, last = stamped(hops, hop)
    said = [_said(each, askers) for each in history[hop.route.begins_at :]]
    text = text_of(answer_of(hop.task))
    answer = Said(role="agent", text=text, author=hop.agent or _GATEWAY, at=last.at)
    return [each for each in (*said, answer) if each.text]


def _said(said: Stamped, author: str) -> Said:
    text = text_of(said.message)
    if said.message.role == Role.ROLE_USER:
        return Said(role="user", text=text, at=said.at)
    return Said(role="agent", text=text, author=author, staff=said.staff, at=said.at)


def _cut(said: Said) -> Said:
    is_long = len(said.text) > _LONGEST
    return said.model_copy(update={"text": f"{said.text[:_LONGEST]}…"}) if is_long else said
