"""Fills a gateway's table with copies of real hops, far sooner than requests would."""

import uuid
from contextlib import contextmanager

import sqlalchemy as sa

from trunkline_gateway.hops import HOPS


@contextmanager
def connected(location):
    engine = location.engine("hops")
    try:
        with engine.begin() as db:
            yield db
    finally:
        engine.dispose()


def copy_task(db, task_id, count, *, apart_ns=1000, users=0):
    """Each copy of a task with no children is `apart_ns` later. `users` share them out by name."""
    prefix = f"'{uuid.uuid4().hex[:12]}-' || n"
    moved = f" + CAST(n AS BIGINT) * {apart_ns}"
    changed = dict.fromkeys(("id", "root_id", "account", "context_id"), prefix)
    changed |= {name: name + moved for name in ("started_ns", "updated_ns", "heard_ns")}
    if users:
        changed["owner"] = f"owner || (n % {users})"
    names = [each.name for each in HOPS.table.c]
    counting = (
        f"WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers LIMIT {count})"
    )
    if db.dialect.name == "postgresql":
        counting = f"WITH numbers(n) AS (SELECT generate_series(1, {count}))"
    values = ", ".join(changed.get(name, name) for name in names)
    copies = f"{counting} SELECT {values} FROM hops, numbers WHERE id = :id"
    db.execute(sa.text(f"INSERT INTO hops ({', '.join(names)}) {copies}"), {"id": task_id})
