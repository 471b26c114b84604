"""The gateway's tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "hops",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("owner", sa.Text, nullable=False),
        sa.Column("context_id", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("updated_ns", sa.BigInteger, nullable=False),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("move", sa.Integer, nullable=False),
        sa.Column("worker", sa.Text, nullable=False),
        sa.Column("takeovers", sa.Integer, nullable=False),
        sa.Column("task", sa.LargeBinary, nullable=False),
        sa.Column("principal", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("root_id", sa.Text, nullable=False),
        sa.Column("parent_id", sa.Text),
        sa.Column("account", sa.Text, nullable=False),
        sa.Column("started_ns", sa.BigInteger, nullable=False),
        sa.Column("seconds_left", sa.Double, nullable=False),
        sa.Column("traceparent", sa.Text, nullable=False),
        sa.Column("caused_by", sa.Text, nullable=False),
        sa.Column("handle", sa.Text, nullable=False),
        sa.Column("route", sa.Text, nullable=False),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("agent_version", sa.Text, nullable=False),
        sa.Column("version_key", sa.Text, nullable=False),
        sa.Column("place", sa.Text, nullable=False),
        sa.Column("effect", sa.Text, nullable=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("admitted", sa.Boolean, nullable=False),
        sa.Column("input", sa.Text, nullable=False),
        sa.Column("granted", sa.Text, nullable=False),
        sa.Column("contract", sa.Text, nullable=False),
        sa.Column("bounds", sa.Text, nullable=False),
        sa.Column("held", sa.Text, nullable=False),
        sa.Column("withheld", sa.Text, nullable=False),
        sa.Column("legs", sa.Text, nullable=False),
        sa.Column("handoff", sa.Text),
        sa.Column("upstream_id", sa.Text, nullable=False),
        sa.Column("outbox", sa.LargeBinary),
        sa.Column("sent", sa.Boolean, nullable=False),
        sa.Column("signing_in", sa.Boolean, nullable=False),
        sa.Column("choices", sa.Text, nullable=False),
        sa.Column("approval_id", sa.Text),
        sa.Column("committed", sa.Boolean, nullable=False),
        sa.Column("blank", sa.Boolean, nullable=False),
        sa.Index("hops_by_age", "parent_id", "blank", "updated_ns"),
        sa.Index("hops_by_account", "account", "started_ns"),
        sa.Index("hops_by_context", "owner", "context_id"),
        sa.Index("hops_by_owner", "owner", "updated_ns"),
        sa.Index("hops_by_root", "root_id"),
        sa.Index("hops_by_state", "state", "updated_ns"),
    )
    op.create_table(
        "receipts",
        sa.Column("owner", sa.Text, primary_key=True),
        sa.Column("message_id", sa.Text, primary_key=True),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Index("receipts_by_task", "task_id"),
    )
    op.create_table(
        "leases",
        sa.Column("replica", sa.Text, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "pushes",
        sa.Column("task_id", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("config", sa.LargeBinary, nullable=False),
        sa.Column("legacy", sa.Boolean, nullable=False),
        sa.Column("sent_ns", sa.BigInteger, nullable=False),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("retry_at", sa.Double, nullable=False),
        sa.Column("open", sa.Boolean, nullable=False),
        sa.Index("pushes_by_open", "open"),
    )
    op.create_table(
        "registrations",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("team", sa.Text, nullable=False),
        sa.Column("sent", sa.Text),
        sa.Column("credential", sa.Text),
    )
    op.create_table(
        "versions",
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("weight", sa.Integer, nullable=False),
        sa.Column("card", sa.LargeBinary),
    )
    op.create_table(
        "claims",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("agent", sa.Text, nullable=False),
        sa.Column("rival", sa.Text, nullable=False),
    )
    op.create_table(
        "approvals",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("hop_id", sa.Text, nullable=False),
        sa.Column("root_id", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("requester", sa.Text, nullable=False),
        sa.Column("terms", sa.Text, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("approver", sa.Text, nullable=False),
        sa.Column("role", sa.Text),
        sa.Column("deciders", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("expires_ns", sa.BigInteger, nullable=False),
        sa.Column("announced", sa.Boolean, nullable=False),
        sa.Index("approvals_by_root", "root_id"),
        sa.Index("approvals_by_state", "state", "expires_ns"),
    )
    op.create_table(
        "charges",
        sa.Column("hop_id", sa.Text, primary_key=True),
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("tokens", sa.BigInteger, nullable=False),
        sa.Column("millionths", sa.BigInteger),
        sa.Column("used", sa.Boolean, nullable=False),
    )
    op.create_table(
        "steps",
        sa.Column("hop_id", sa.Text, primary_key=True),
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("started_ns", sa.BigInteger, nullable=False),
        sa.Column("summary", sa.Text, nullable=False),
        sa.Column("content", sa.Text, nullable=False),
    )
    op.create_table(
        "conversations",
        sa.Column("principal", sa.Text, primary_key=True),
        sa.Column("context_id", sa.Text, primary_key=True),
        sa.Column("skill", sa.Text, nullable=False),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("agents", sa.Text, nullable=False),
    )
    op.create_table(
        "spent_passes",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("expires", sa.Double, nullable=False),
    )
    op.create_table(
        "revocations",
        sa.Column("what", sa.Text, primary_key=True),
        sa.Column("at", sa.Double, nullable=False),
    )
    op.create_table(
        "forgettings",
        sa.Column("agent", sa.Text, primary_key=True),
        sa.Column("root_id", sa.Text, primary_key=True),
    )
    op.create_table(
        "keys",
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("pem", sa.Text, nullable=False),
        sa.Column("ready", sa.Boolean, nullable=False),
    )
    op.create_table(
        "revisions",
        sa.Column("replica", sa.Text, primary_key=True),
        sa.Column("number", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "buckets",
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("full_at", sa.Double, nullable=False),
    )
    op.create_table(
        "corrections",
        sa.Column("text", sa.Text, primary_key=True),
        sa.Column("label", sa.Text, nullable=False),
    )
    op.create_table(
        "memory",
        sa.Column("principal", sa.Text, primary_key=True),
        sa.Column("namespace", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("version", sa.Integer, nullable=False),
        sa.Column("write_id", sa.Text, nullable=False),
        sa.Column("expires", sa.Double, nullable=False),
        sa.Column("entry", sa.Text),
        sa.Index("memory_by_expiry", "expires"),
    )
    op.create_table(
        "audit",
        sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("time", sa.Text, nullable=False),
        sa.Column("who", sa.Text, nullable=False),
        sa.Column("for_whom", sa.Text, nullable=False),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("target", sa.Text, nullable=False),
        sa.Column("task", sa.Text, nullable=False),
        sa.Column("allowed", sa.Boolean, nullable=False),
        sa.Column("rule", sa.Text, nullable=False),
        sa.Column("hash", sa.Text, nullable=False),
    )
    _make_the_audit_log_append_only()


def _make_the_audit_log_append_only() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS "
            "$$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$"
        )
        op.execute(
            "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit "
            "FOR EACH STATEMENT EXECUTE FUNCTION refuse()"
        )
        return
    for change in "update", "delete":
        op.execute(
            f"CREATE TRIGGER no_{change} BEFORE {change} ON audit "
            "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
        )
