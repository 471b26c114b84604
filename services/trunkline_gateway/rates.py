"""Token buckets: a minute's worth at once, and then at the rate."""

import time

import sqlalchemy as sa

from trunkline.storage import Database, now
from trunkline.storage.prepared import Prepared
from trunkline_gateway.hops import HOPS

BUCKETS = sa.Table(
    "buckets",
    HOPS.metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("full_at", sa.Double, nullable=False),
)
_CLOCK = "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"
_ONE_MORE = f"greatest(buckets.full_at, {_CLOCK}) + :cost"
_UNSYNCED, _TAKE, _WAIT = (
    Prepared(sa.text(sql))
    for sql in (
        "SET LOCAL synchronous_commit = off",
        f"INSERT INTO buckets (key, full_at) VALUES (:whose, {_CLOCK} + :cost) ON CONFLICT (key) "
        f"DO UPDATE SET full_at = {_ONE_MORE} WHERE {_ONE_MORE} - {_CLOCK} <= 60 RETURNING key",
        f"SELECT {_ONE_MORE} - {_CLOCK} - 60 FROM buckets WHERE key = :whose",
    )
)


class Buckets:
    """This replica's own buckets, one for each key."""

    def __init__(self) -> None:
        self._full_at: dict[str, float] = {}
        self._sweep_at = 1024

    def wait_for(self, key: str, per_minute: int) -> float:
        """Takes one and gives 0, or else gives the seconds until there is one."""
        now = time.monotonic()
        full_at = max(self._full_at.get(key, now), now) + 60 / per_minute
        if (wait := full_at - now - 60) > 1e-6:
            return wait
        self._full_at[key] = full_at
        if len(self._full_at) > self._sweep_at:  # a full bucket is the same as none
            self._full_at = {key: at for key, at in self._full_at.items() if at > now}
            self._sweep_at = 1024 + 2 * len(self._full_at)
        return 0


async def take_shared(database: Database, key: str, per_minute: int) -> float:
    """As `Buckets.wait_for`, from a bucket that all replicas draw on. It needs PostgreSQL."""

    def take(db: sa.Connection) -> float:
        _UNSYNCED(db)  # a crash may forgive a few requests
        if _TAKE(db, whose=key, cost=60 / per_minute):
            return 0
        return max([1e-3, *(wait for (wait,) in _WAIT(db, whose=key, cost=60 / per_minute))])

    return await database.begin(take, alone=True)  # a whole team may be waiting for this row


def drop_full(db: sa.Connection) -> None:
    db.execute(BUCKETS.delete().where(BUCKETS.c.full_at < now(db)))
