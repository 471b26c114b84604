"""What is left of a call tree once its content has gone: no text that a user or an agent chose."""

import json
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from trunkline.api.tasks import StepSummary
from trunkline.tasks.repeats import ERASED, erased_id
from trunkline_gateway.approvals.history import DECISIONS
from trunkline_gateway.approvals.store import APPROVALS
from trunkline_gateway.chat_turns import TURNS
from trunkline_gateway.conversations import CONVERSATIONS
from trunkline_gateway.hop_parts import Beneath, Content
from trunkline_gateway.hops import HOPS, Hop, Hops, column
from trunkline_gateway.model_calls import CALLS, blank_calls
from trunkline_gateway.observability.steps import STEPS
from trunkline_gateway.refused_calls import REFUSALS
from trunkline_gateway.spending import CHARGES
from trunkline_gateway.stamps import STAMPS
from trunkline_protocols.a2a import Task, TaskStatus, protojson
from trunkline_protocols.a2a.parts import agent_message
from trunkline_protocols.a2a.tasks import error_of, set_status
from trunkline_protocols.errors import from_kind
from trunkline_protocols.extension import ERROR

NO_NAME = "erased"
IS_PARTLY_BLANK = column.blank & ~column.context_id.startswith(ERASED)
"""An earlier release took its content, and left its ids and names."""


def blank_trees(hops: Hops, roots: Collection[str], tree: Collection[Hop]) -> None:
    """`tree` is every hop beneath those roots, and the roots themselves."""
    db, ids = hops.db, ids_in(roots)
    for hop in tree:
        hops.save_erased(_erased(hop))
    for owner, context_id in {(hop.owner, hop.task.context_id) for hop in tree}:
        goes_on = sa.exists().where(column.owner == owner, column.context_id == context_id)
        ended = CONVERSATIONS.delete().filter_by(principal=owner, context_id=context_id)
        db.execute(ended.where(~goes_on))
    db.execute(APPROVALS.delete().where(APPROVALS.c.root_id.in_(roots)))
    blank_calls(db, CALLS.c.root_id.in_(roots))
    for table in TURNS, HOPS.pushes, STAMPS, DECISIONS, REFUSALS:
        db.execute(table.delete().where(table.c.task_id.in_(ids)))
    for table, erased in (STEPS, _erased_step), (CHARGES, _erased_charge):
        theirs = table.c.hop_id.in_(ids)
        kept = (each for each in table.c if each.name != "content")
        rows = db.execute(table.delete().where(theirs).returning(*kept)).mappings().all()
        if rows:
            db.execute(table.insert(), [{**row, **erased(row)} for row in rows])


def ids_in(roots: Collection[str]) -> sa.Select[str]:
    return sa.select(column.id).where(column.root_id.in_(roots))


def _erased(hop: Hop) -> Hop:
    """It keeps its state, its time, the kind of its error, and what the fleet's own files name."""
    ending = hop.task.status
    kind = {ERROR: error_of(hop.task).wire.kind} if ERROR in ending.message.metadata else None
    said = agent_message("This task's content has been erased.", metadata=kind)
    task = Task(id=hop.id, context_id=erased_id(hop.owner, hop.task.context_id))
    set_status(task, TaskStatus(state=ending.state, timestamp=ending.timestamp, message=said))
    skill = NO_NAME if hop.skill and not hop.agent else hop.route.skill  # which may be no skill
    legs = (leg.model_copy(update={"summary": leg.summary | {"withheld": []}}) for leg in hop.legs)
    hop = replace(
        hop,
        content=Content(task=task, blank=True),
        route=hop.route.model_copy(update={"skill": skill}),
        legs=tuple(legs),
        lineage=replace(hop.lineage, caused_by=""),
        permit=replace(hop.permit, bounds=(), withheld=()),
        beneath=Beneath(),
        delivery=replace(hop.delivery, upstream_id="", upstream_context="", activated=None),
    )
    protojson.put(task.metadata, "hop", hop.summary())
    return hop


def _erased_step(row: sa.RowMapping) -> dict[str, Any]:
    """It keeps its place, its kind, its times and what it cost."""
    step = StepSummary(started_ns=0, **json.loads(row["summary"]))
    is_known = step.status in ("ok", "waiting", from_kind(step.status, "").wire.kind)
    nameless = {
        "id": erased_id(row["hop_id"], step.id),
        "parent": step.parent and erased_id(row["hop_id"], step.parent),
        "name": NO_NAME,
        "model": step.model and NO_NAME,
        "status": step.status if is_known else "failed",
    }
    summary = step.model_copy(update=nameless).model_dump_json(exclude={"started_ns"})
    return {"id": nameless["id"], "summary": summary, "content": ""}


def _erased_charge(row: sa.RowMapping) -> dict[str, Any]:
    """A metered one has a key of ours, by which a call in flight will settle it."""
    return {} if row["metered"] else {"key": erased_id(row["hop_id"], row["key"])}
