"""Each approver's past decisions, and the time and author of each answer in a task."""

import json
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

_DECIDED = sa.text(
    "SELECT a.id, a.root_id, a.deciders, a.denier, h.updated_ns "
    "FROM approvals a JOIN hops h ON h.id = a.hop_id WHERE a.role IS NOT NULL"
)
_DENIED = sa.text(
    "SELECT id, hop_id, approver, denier FROM approvals WHERE state = 'denied' ORDER BY expires_ns"
)
_REFUSALS = sa.text(
    "SELECT task, who, for_whom, rule FROM audit "
    "WHERE action = 'approve' AND NOT allowed AND who LIKE 'user:%' ORDER BY number"
)


def _name_the_deniers(db: sa.Connection) -> None:
    """Release 0.1 kept their names only in the audit log, which has an entry for each denial."""
    denied = defaultdict(list)
    for approval in db.execute(_DENIED):
        denied[approval.hop_id].append(approval)
    for entry in db.execute(_REFUSALS).all():
        if not denied[entry.task]:
            continue  # it has been erased
        approval = denied[entry.task].pop(0)
        # The other entries are of a requester's own no, or of a yes that the gateway refused.
        is_a_denial = entry.who != entry.for_whom and entry.rule == approval.approver
        if is_a_denial and not json.loads(approval.denier):
            denier = json.dumps({approval.approver: entry.who.removeprefix("user:")})
            name = sa.text("UPDATE approvals SET denier = :denier WHERE id = :id")
            db.execute(name, {"denier": denier, "id": approval.id})


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "stamps",
        *_texts("task_id", "message"),
        sa.Column("said_ns", sa.BigInteger, nullable=False),
        *_texts("staff"),
        sa.PrimaryKeyConstraint("task_id", "message"),
    )
    decisions = op.create_table(
        "decisions",
        *_texts("task_id", "approval_id", "subject"),
        sa.Column("approved", sa.Boolean, nullable=False),
        sa.Column("decided_ns", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("task_id", "approval_id", "subject"),
    )
    op.create_index("decisions_by_subject", "decisions", ["subject", "decided_ns", "approval_id"])
    _name_the_deniers(op.get_bind())
    # Their times were not kept. The nearest is when the task that asked last moved.
    earlier = {
        (row.id, subject): {
            "task_id": row.root_id,
            "approval_id": row.id,
            "subject": subject,
            "approved": approved,
            "decided_ns": row.updated_ns,
        }
        for row in op.get_bind().execute(_DECIDED)
        for approved, people in ((True, row.deciders), (False, row.denier))
        for capacity, subject in json.loads(people).items()
        if capacity != "owner"
    }
    op.bulk_insert(decisions, list(earlier.values()))
