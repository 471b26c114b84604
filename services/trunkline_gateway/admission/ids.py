"""The ids in a request, as the agent that it is for knows them."""

import json

import sqlalchemy as sa

from trunkline.storage.prepared import Prepared
from trunkline_gateway.admission.request import Admission, Kind
from trunkline_gateway.hops import HAS_AGENTS_CONTEXT, Hop, Hops, column, from_the_end
from trunkline_protocols.errors import TooLarge

MOST_REFERENCES = 1000

_AT_AGENT = sa.select(column.upstream_context).filter_by(agent=sa.bindparam("agent"))
_AGENTS_CONTEXT = Prepared(from_the_end(_AT_AGENT.where(HAS_AGENTS_CONTEXT), 1))


def map_ids(hop: Hop, at: Admission) -> Hop:
    """Only the caller's own earlier tasks at this same agent are looked at."""
    if at.request.kind is Kind.RESUMPTION or not (outbox := hop.content.outbox):
        return hop
    sent, asked = outbox.message, at.request.input.stored_form.message
    may_have_one = at.request.opens and not at.request.is_first
    if may_have_one and not at.target.confirms:  # a kit service takes any id
        key = {"owner": hop.owner, "context_id": hop.task.context_id, "agent": hop.agent}
        if found := _AGENTS_CONTEXT(at.hops.db, **key):
            sent.context_id = json.loads(found[0][0])
    if asked.reference_task_ids and not hop.consent.granted:
        sent.reference_task_ids.extend(_at_the_agent(at.hops, hop, list(asked.reference_task_ids)))
    return hop


def _at_the_agent(hops: Hops, hop: Hop, task_ids: list[str]) -> list[str]:
    if len(task_ids) > MOST_REFERENCES:
        raise TooLarge(f"a message may refer to at most {MOST_REFERENCES} tasks")
    wanted = column.id.in_(filter(str.isprintable, task_ids))
    its_own = sa.select(column.id, column.upstream_id).filter_by(owner=hop.owner, agent=hop.agent)
    known = {row.id: row.upstream_id for row in hops.db.execute(its_own.where(wanted))}
    return [known[each] for each in task_ids if known.get(each)]
