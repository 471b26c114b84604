"""Resealing a database from a command, which has no lease, beside any replicas that are running."""

import sqlalchemy as sa

from trunkline.auth.secrets import write_private
from trunkline.concurrency import Backoff
from trunkline.storage import Database, Location
from trunkline.storage.keyring import SEALING_KEY, new_key
from trunkline.storage.resealing import reseal_if_agreed
from trunkline.storage.sealed import discard_lost
from trunkline.storage.sealing import Sealing
from trunkline.tasks.replicas import LEASES, STANDINGS
from trunkline_protocols.errors import Conflict


def begin_own_key(location: Location) -> None:
    """Put a new key before the one that a process made for itself, unless a last try has."""
    if not location.sealing_keys and len(keys := location.own_keys()) == 1:
        write_private(location.key_file, f"{new_key()}\n{keys[0]}")


async def seal_if_agreed(database: Database) -> bool:
    """Whether everything is now under the newest key."""
    sealing = database.sealing
    return not sealing or sealing.settled or await reseal_if_agreed(database, _living(database))


async def rotate(database: Database) -> None:
    """It waits out a lease, for replicas that have just been killed or have yet to follow."""
    location = database.location
    backoff = Backoff(1.2 * location.lease_seconds, longest=0.5)
    while not await reseal_if_agreed(database, _living(database)):
        if not await backoff.wait():
            raise Conflict(
                f"a replica of {location.service} is of an older release, or lists another key "
                f"first in {SEALING_KEY}; restart it with this one first, or stop it"
            )
    if not location.sealing_keys:
        write_private(location.key_file, location.own_keys()[0])


async def give_up_lost(database: Database, sealing: Sealing) -> dict[str, int]:
    """How many values were discarded, by table."""

    def discard(db: sa.Connection) -> dict[str, int]:
        if db.execute(_living(database)).first():
            raise Conflict(f"a replica of {database.location.service} is running, and has the key")
        return {column.table.name: discard_lost(db, column) for column in sealing.columns}

    return await database.run(discard)


def _living(database: Database) -> sa.Select[str, str]:
    """On SQLite there are none, since we have the folder's lock."""
    unexpired = LEASES.c.expires > sa.extract("epoch", sa.func.clock_timestamp())
    return STANDINGS.where(unexpired if database.location.url else sa.false())
