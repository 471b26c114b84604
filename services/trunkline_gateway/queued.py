"""The conversations that wait in a queue: what its staff are shown, and how they answer."""

from collections.abc import Iterator, Sequence

from trunkline.api.people import Queued, Said, StaffReply
from trunkline.api.verdicts import GuardrailVerdict
from trunkline.auth.principal import Principal
from trunkline.config.values import QUEUE
from trunkline.fleet.model import Fleet
from trunkline_gateway.audit import audit
from trunkline_gateway.guardrails.check import with_verdicts
from trunkline_gateway.hops import HOPS, Hop, Hops, column, current, from_the_end, record
from trunkline_protocols.a2a import Message, Role
from trunkline_protocols.a2a.parts import agent_message, artifact, data_of, new_id, text_of
from trunkline_protocols.a2a.tasks import COMPLETED, INPUT_REQUIRED, answer_of, status
from trunkline_protocols.errors import Conflict, NotFound
from trunkline_protocols.extension import PROVENANCE, Provenance

_GATEWAY = "gateway"
_LONGEST = 2000
"""How much is shown of each message of an earlier task."""


def waiting_for(hops: Hops, person: Principal, fleet: Fleet) -> list[Queued]:
    queued = column.agent.in_([QUEUE + name for name in fleet.queues])
    found = hops.briefs(column.state == "INPUT_REQUIRED", queued)
    return [_shown(hops, hop, fleet) for hop in found if _may_answer(person, hop, fleet)]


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
    if hop.ended:
        raise Conflict(f"task {hop.id} has been closed already")
    if said.close:
        made_by = Provenance(agent=hop.agent, skill=hop.skill, task=hop.id)
        metadata = {PROVENANCE: made_by.model_dump(mode="json")}
        hop = hop.with_status(status(COMPLETED))
        hop.task.artifacts.append(artifact(new_id(), "result", said.text, None, metadata))
    else:
        hop = hop.with_status(status(INPUT_REQUIRED, agent_message(said.text)))
    record(hops, hop)
    shown = _shown(hops, hop, fleet)
    audit(hops.db, person, "close" if said.close else "reply", "queue.role", hop.agent, hop.id)
    return shown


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
        messages=[*_earlier(hops, hop, fleet.queues[hop.queue].history), *_in_the_queue(hop)],
    )


def _in_the_queue(hop: Hop) -> Iterator[Said]:
    """What the gateway did not understand is shown if that is why the user asked for a person."""
    turns = hop.task.history if hop.route.stage == "person" else hop.turns
    has_arrived = False
    for message in (*turns, hop.task.status.message):
        is_notice = message.role != Role.ROLE_USER and data_of(message) == {"queue": hop.queue}
        if text_of(message):
            yield _said(message, hop.agent if has_arrived and not is_notice else "")
        has_arrived |= is_notice


def _earlier(hops: Hops, hop: Hop, most: int) -> list[Said]:
    """The last things said before this task. They are not copied, so erasing them holds here."""
    said: list[Said] = []
    this = {"owner": hop.owner, "context_id": hop.task.context_id}
    before = HOPS.select_briefs.where(column.started_ns < hop.lineage.started_ns)
    for earlier in hops.read(from_the_end(before, most).params(this)):
        said[:0] = _said_in(hops, earlier)
        if len(said) >= most:
            break
    return [*map(_cut, said[-most:])]


def _said_in(hops: Hops, hop: Hop) -> list[Said]:
    """Nothing of a request that was abandoned, or has yet to be routed."""
    if hop.route.is_unsure:
        return []
    if hop.task.artifacts and not hop.task.artifacts[-1].parts:  # too large to be in the brief
        hop = hops.get(hop.id, lock=False)
    askers = " → ".join(filter(None, hop.agents)) or _GATEWAY
    said = [_said(message, askers) for message in hop.task.history[hop.route.begins_at :]]
    answer = Said(role="agent", text=text_of(answer_of(hop.task)), author=hop.agent or _GATEWAY)
    return [each for each in (*said, answer) if each.text]


def _said(message: Message, author: str) -> Said:
    if message.role == Role.ROLE_USER:
        return Said(role="user", text=text_of(message))
    return Said(role="agent", text=text_of(message), author=author)


def _cut(said: Said) -> Said:
    is_long = len(said.text) > _LONGEST
    return said.model_copy(update={"text": f"{said.text[:_LONGEST]}…"}) if is_long else said
