"""Indexes that find requests by their skill, and those that the router was unsure of."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

_FIRST_SKILL = {
    "sqlite": "coalesce(json_extract(legs, '$[0].summary.skill'), json_extract(route, '$.skill'))",
    "postgresql": """left(split_part(split_part(legs || route, '"skill":"', 2), '"', 1), 500)""",
}
_IS_UNSURE = (
    """path = '[]' AND NOT blank AND route NOT LIKE '%"small_talk"%' AND ("""
    """route LIKE '{"skill"\\:null%' OR route LIKE '%"stage":"question"%' OR """
    """route LIKE '%"stage":"model"%' OR route LIKE '%"stage":"fallback"%')"""
)


def upgrade() -> None:
    skill = sa.text(_FIRST_SKILL[op.get_bind().dialect.name])
    for name, first, condition in (
        ("hops_by_skill", [skill, "state"], "path = '[]' AND state != 'WORKING'"),
        ("hops_unsure", [], _IS_UNSURE),
    ):
        where = sa.text(condition)
        columns = [*first, "updated_ns"]
        op.create_index(name, "hops", columns, sqlite_where=where, postgresql_where=where)
