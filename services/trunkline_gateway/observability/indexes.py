"""What the lists of requests are indexed by. A query must spell these out to use the indexes."""

from typing import get_args

import sqlalchemy as sa

from trunkline.api.tasks import State
from trunkline_gateway.hops import column

STATES: tuple[str, ...] = get_args(State)
"""Naming them all lets a query by time use the index on state and time."""

IS_REQUEST = sa.text("path = '[]'")
"""It is the root of its tree. Asked of `parent_id`, that would lead to an index with no order."""
IS_BY_SKILL = sa.text("path = '[]' AND state != 'WORKING'")
"""Tasks at work are few. With them left out, most requests write to the index only once."""
IS_UNSURE = sa.text(
    """path = '[]' AND NOT blank AND route NOT LIKE '%"small_talk"%' AND ("""
    """route LIKE '{"skill"\\:null%' OR route LIKE '%"stage":"question"%' OR """
    """route LIKE '%"stage":"model"%' OR route LIKE '%"stage":"fallback"%')"""
)
sa.Index("hops_unsure", column.updated_ns, sqlite_where=IS_UNSURE, postgresql_where=IS_UNSURE)

_FIRST_SKILL = {
    "sqlite": "coalesce(json_extract(legs, '$[0].summary.skill'), json_extract(route, '$.skill'))",
    "postgresql": """left(split_part(split_part(legs || route, '"skill":"', 2), '"', 1), 500)""",
}


def first_skill(db: sa.Connection) -> sa.ColumnElement[str]:
    """The skill that a hop was routed to, before any handoff. `hops_by_skill` begins with it."""
    return sa.literal_column(_FIRST_SKILL[db.dialect.name], sa.Text)
