"""A tree's refused calls to models: their rules from the audit log, and their reasons."""

from collections import Counter
from collections.abc import Callable

import sqlalchemy as sa

from trunkline.api.models import RefusedModelCalls
from trunkline.config.values import MODEL
from trunkline.storage import exclusive, upsert
from trunkline.storage.audit import AUDIT, UNSEALED
from trunkline.storage.columns import AsJson
from trunkline_gateway.hops import HOPS, IS_OPEN, Hop, column
from trunkline_protocols.errors import TrunklineError

_MOST_CHARACTERS = 10_000
_KEY = "task_id", "agent", "model", "rule"

REFUSALS = sa.Table(
    "model_refusals",
    HOPS.metadata,
    *(sa.Column(name, sa.Text, primary_key=True) for name in _KEY),
    sa.Column("reason", AsJson(str), nullable=False),
)
"""The latest reason under each rule. It is content, so the audit log cannot have it."""


def note_refusal(db: sa.Connection, task: Hop, by: str, model: str, why: TrunklineError) -> None:
    """Only while the task is open, since one that has ended may have been erased."""
    exclusive(db, task.root_id)
    if db.scalar(sa.select(column.id).where(column.id == task.id, IS_OPEN)):
        key = dict(zip(_KEY, (task.id, by, model, why.rule or why.wire.kind), strict=True))
        upsert(db, REFUSALS, key | {"reason": str(why)[:_MOST_CHARACTERS]})


def refused_in_tree(
    db: sa.Connection, root_id: str, may_read: Callable[[str], bool]
) -> list[RefusedModelCalls]:
    """Repeats are counted, since an agent may try again without end.

    A reason may quote the agent's prompt or its team's budget, so `may_read` is asked of each.
    """
    tree = sa.select(column.id).where(column.root_id == root_id)

    def counted(table: sa.Table) -> sa.Select[str, str, str, str, int]:
        c = table.c
        same = c.task, c.who, c.target, c.rule
        refused = c.task.in_(tree), c.allowed == sa.false(), c.action == "model"
        return sa.select(*same, sa.func.count()).where(*refused).group_by(*same)

    counts: Counter[tuple[str, ...]] = Counter()
    for task, who, target, rule, count in db.execute(counted(AUDIT).union_all(counted(UNSEALED))):
        counts[task, who.removeprefix("agent:"), target.removeprefix(MODEL), rule] += count
    noted = REFUSALS.select().where(REFUSALS.c.task_id.in_(tree))
    rows = db.execute(noted).all() if counts else []
    said = {tuple(key): reason for *key, reason in rows if may_read(reason)}
    return [
        RefusedModelCalls(
            task=task,
            agent=agent,
            model=model,
            rule=rule,
            count=count,
            reason=said.get((task, agent, model, rule)),
        )
        for (task, agent, model, rule), count in sorted(counts.items())
    ]
