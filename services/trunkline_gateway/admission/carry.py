"""Carrying: what a conversation's latest tasks were about, passed on to its next request.

Nothing is stored for this. The values are read from the tasks themselves, so every replica has
them, and they go when those tasks are erased.
"""

import json
import re
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from trunkline.config.schemas import resolved
from trunkline_gateway.admission.project import split
from trunkline_gateway.admission.request import Admission
from trunkline_gateway.hops import Hop, column, latest_in
from trunkline_protocols.a2a import Role, protojson
from trunkline_protocols.a2a.parts import in_metadata, text_of, to_json
from trunkline_protocols.a2a.tasks import COMPLETED, approval_of
from trunkline_protocols.extension import CARRIED, CARRIED_MARK, CONTEXT_KEYS, Json, SkillSpec

FADES_AFTER_SECONDS = 30 * 60
_MOST_TASKS = 5
_LONGEST_VALUE = 2000
_REFERENCE = re.compile(r"\d{3}")


def carry(hop: Hop, at: Admission) -> Hop:
    """A request is given what its own agent left, and what its entry lists of the others'."""
    outbox, member = hop.content.outbox, at.config.members.get(hop.agent)
    for_a_person = hop.principal.kind == "user" and not hop.principal.machine
    if not (outbox and member and at.request.opens and for_a_person) or hop.consent.granted:
        return hop
    if at.request.is_first and not hop.lineage.path:
        return hop
    marked, listed = _marked(member.skills.get(hop.skill)), member.entry.context
    if not (marked or listed) or member.is_tool_server:
        return hop
    tree = at.hops.briefs(column.root_id == hop.root_id) if hop.lineage.path else []
    beside = [each for each in tree if each.id != hop.id]
    wanted = {*marked, *(key.partition(".")[0] for key in listed)}
    carried: Json = {}
    for key, (value, agents) in _latest(wanted, _trees(hop, beside, at), at).items():
        carried |= split({key: value}, [key] if hop.agent in agents else listed)[0]
    for asker in hop, *(each for each in beside if each.id in hop.lineage.path):
        for message in asker.turns:
            if message.role == Role.ROLE_USER and CONTEXT_KEYS in message.metadata:
                carried, _ = split(carried, in_metadata(message, CONTEXT_KEYS, list[str]) or ())
    if carried:
        protojson.put(outbox.message.metadata, CARRIED, carried)
    return hop


def _trees(hop: Hop, beside: list[Hop], at: Admission) -> Iterator[list[Hop]]:
    """The rest of this call tree, then the conversation's earlier ones, from the latest."""
    root = next((each for each in beside if each.id == hop.root_id), hop)
    yield beside
    since = time.time_ns() - FADES_AFTER_SECONDS * 10**9
    for earlier in latest_in(at.hops, root.owner, root.task.context_id, _MOST_TASKS + 1):
        if earlier.id == root.id or earlier.lineage.path:
            continue
        if earlier.heard_ns < since or earlier.content.blank:
            return
        yield at.hops.briefs(column.root_id == earlier.id)
        said = (text_of(each) for each in earlier.task.history if each.role == Role.ROLE_USER)
        if any(map(_REFERENCE.search, said)):
            return  # it named something by number, so "it" is no longer what came before


def _latest(
    wanted: set[str], trees: Iterator[list[Hop]], at: Admission
) -> dict[str, tuple[object, set[str]]]:
    """By key, its value and the agents that left it. The latest tree that has the key decides."""
    found: dict[str, tuple[object, set[str]]] = {}
    moved_on: set[str] = set()
    for position, tree in enumerate(trees):
        left: dict[str, list[tuple[object, str]]] = defaultdict(list)
        for hop in tree:
            for key, value in _left_by(hop, at).items():
                left[key].append((value, hop.agent))
        for key in wanted & left.keys():
            values, agents = zip(*left[key], strict=True)
            if _is_one(values) and moved_on.isdisjoint(agents):
                found[key] = values[0], set(agents)
        if not (wanted := wanted - left.keys()):
            break
        if position:  # an agent that has since listed every order is no longer on one of them
            moved_on |= {agent for hop in tree for agent in hop.agents}
    return found


def _is_one(values: Sequence[object]) -> bool:
    first = values[0]
    fit = first is not None and len(json.dumps(first)) <= _LONGEST_VALUE
    return fit and all(value == first for value in values)


def _left_by(hop: Hop, at: Admission) -> Json:
    """A key that its skill carries is None if the task did not settle it."""
    member, task = at.config.members.get(hop.agent), hop.task
    marked = _marked(member.skills.get(hop.skill) if member else None)
    if approval := approval_of(task):  # the status is then ours, and has the skill's whole input
        return {key: approval.input.get(key) for key in marked}
    completed = task.status.state == COMPLETED and task.artifacts
    metadata = task.artifacts[-1].metadata if completed else task.status.message.metadata
    left = to_json(metadata.fields[CARRIED]) if CARRIED in metadata else None
    return dict.fromkeys(marked) | (left if isinstance(left, dict) else {})


def _marked(skill: SkillSpec | None) -> list[str]:
    schema = (skill and skill.input_schema) or {}
    fields = resolved(schema, schema).get("properties", {})
    return [name for name, field in fields.items() if resolved(field, schema).get(CARRIED_MARK)]
