"""A tree's refused calls to models. Only the audit log has them, with their rules."""

from collections import Counter

import sqlalchemy as sa

from trunkline.api.models import RefusedModelCalls
from trunkline.config.values import MODEL
from trunkline.storage.audit import AUDIT, UNSEALED
from trunkline_gateway.hops import column


def refused_in_tree(db: sa.Connection, root_id: str) -> list[RefusedModelCalls]:
    """Repeats are counted, since an agent may try again without end."""
    tree = sa.select(column.id).where(column.root_id == root_id)

    def counted(table: sa.Table) -> sa.Select[str, str, str, str, int]:
        c = table.c
        same = c.task, c.who, c.target, c.rule
        refused = c.task.in_(tree), c.allowed == sa.false(), c.action == "model"
        return sa.select(*same, sa.func.count()).where(*refused).group_by(*same)

    counts: Counter[tuple[str, ...]] = Counter()
    for *same, count in db.execute(counted(AUDIT).union_all(counted(UNSEALED))):
        counts[tuple(same)] += count
    return [
        RefusedModelCalls(
            task=task,
            agent=who.removeprefix("agent:"),
            model=target.removeprefix(MODEL),
            rule=rule,
            count=count,
        )
        for (task, who, target, rule), count in sorted(counts.items())
    ]
