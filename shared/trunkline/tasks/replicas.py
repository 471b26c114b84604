"""The processes that share one database: which of them are alive, and what they tell each other.

Each holds a lease, which it renews with a heartbeat. One whose lease has gone is taken for dead.
That can be wrong, so whatever follows from it must be safe while the other still runs.
"""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import sqlalchemy as sa

from trunkline.auth.secrets import write_private
from trunkline.concurrency import in_background
from trunkline.storage import Database, notices, now, upsert
from trunkline.storage.keyring import CLEAR
from trunkline.storage.location import ON_POSTGRES
from trunkline.storage.resealing import reseal_if_agreed
from trunkline.storage.sealing import Standing
from trunkline_protocols.a2a.parts import new_id
from trunkline_protocols.errors import Unavailable

log = logging.getLogger(__name__)

LEASES = sa.Table(
    "leases",
    sa.MetaData(),
    sa.Column("replica", sa.Text, primary_key=True),
    sa.Column("expires", sa.Double, nullable=False),
    sa.Column("newest_key", sa.Text, nullable=False),
    sa.Column("current_key", sa.Text, nullable=False),
)
_KEYLESS = Standing("", "")
"""Of a service's replica that neither stores credentials nor reads any."""
STANDINGS = sa.select(LEASES.c.newest_key, LEASES.c.current_key).where(LEASES.c.newest_key != "")
LIVING = sa.select(LEASES.c.replica).order_by(LEASES.c.replica)
STORE = sa.Table("store", sa.MetaData(), sa.Column("id", sa.Text, primary_key=True))
"""In a service's database, one random id. Its card shows it, so the gateway can tell replicas."""
MISSED = "missed"
"""A topic that nobody sends: some notices may have been lost."""
_ROSTER = "roster"
_BEATS_IN_A_LEASE = 5


class Replicas:
    """This process's lease, and its view of the others."""

    def __init__(self, database: Database) -> None:
        self.id = new_id()
        self.living = [self.id]
        self.lease_seconds = database.location.lease_seconds
        self._database = database
        self._hearers: defaultdict[str, list[Callable[[str], object]]] = defaultdict(list)
        self._wakers: list[asyncio.Event] = []
        self._trouble: Unavailable | None = None
        self._trust_from = 0.0
        for topic in MISSED, _ROSTER:
            self.on(topic, self._wake)

    @property
    def leading(self) -> bool:
        """For chores that one replica does for all, and that two may safely do at once."""
        return self.living[0] == self.id

    def check_ready(self) -> None:
        if self._trouble:
            raise Unavailable(str(self._trouble))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """We hold our folder's lock, so the last process to use it is dead, lease or no lease."""
        database, last = self._database, self._database.location.folder / "replica"
        await database.run(self._join, last.read_text(errors="replace") if last.exists() else "")
        write_private(last, self.id)
        if database.location.url:
            write_private(last.with_name(ON_POSTGRES), "")
        listening = notices.listen(
            database.engine, database.schema, self._hear, lambda: self._pass_on(MISSED, "")
        )
        try:
            async with in_background(listening, self.regularly(self._beat)):
                await self._reseal_at_start()
                async with in_background(self.regularly(self._reseal)):
                    yield
        finally:
            with suppress(Unavailable):
                await database.run(self._leave)

    def on(self, topic: str, hear: Callable[[str], object]) -> None:
        self._hearers[topic].append(hear)

    def tell(self, db: sa.Connection, topic: str, text: str = "") -> None:
        """The others hear of it once this transaction commits."""
        notices.notify(db, self._database.schema, f"{self.id} {topic} {text}")

    async def regularly(
        self, chore: Callable[[], Awaitable[object]], *topics: str, seconds: float = 0
    ) -> None:
        """Now, after each heartbeat or `seconds`, when a replica comes or goes, and on these."""
        self._wakers.append(waker := asyncio.Event())
        for topic in topics:
            self.on(topic, lambda _: waker.set())
        while True:
            waker.clear()
            try:
                await chore()
            except Unavailable:
                pass  # the database has logged why, and the next heartbeat tries again
            except Exception:
                log.exception("a regular chore failed, and will be tried again")
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds or self.lease_seconds / _BEATS_IN_A_LEASE):
                    await waker.wait()

    async def _beat(self) -> None:
        try:
            await self._database.run(self._renew)
            self._trouble = None
        except Unavailable as error:
            # If the database was down, nobody could renew. Give the others time to.
            self._trouble, self._trust_from = error, time.monotonic() + self.lease_seconds

    async def _reseal_at_start(self) -> None:
        """We have no work in hand yet, so only the others need agree."""
        if (sealing := self._database.sealing) and not sealing.settled:
            with suppress(Unavailable):
                await reseal_if_agreed(self._database, STANDINGS.where(LEASES.c.replica != self.id))
            if sealing.keyring.current == CLEAR:
                log.warning("credentials will be sealed once every replica runs this release")

    async def _reseal(self) -> None:
        if self.leading and (sealing := self._database.sealing) and not sealing.settled:
            try:
                await reseal_if_agreed(self._database, STANDINGS)
            except Unavailable:
                await asyncio.sleep(3 * self.lease_seconds)  # each try holds up other work

    def _renew(self, db: sa.Connection) -> None:
        sealing = self._database.sealing
        lease = {"replica": self.id, "expires": now(db) + self.lease_seconds}
        upsert(db, LEASES, lease | (sealing.standing if sealing else _KEYLESS)._asdict())
        if sealing:  # second, so that what we sealed with an older key has a beat in which to land
            sealing.follow(db)
        if time.monotonic() >= self._trust_from:
            lapsed = LEASES.delete().where(LEASES.c.expires < now(db)).returning(LEASES.c.replica)
            for replica in db.scalars(lapsed).all():
                log.warning("replica %s has gone silent; its work is being taken over", replica)
        self.living = list(db.scalars(LIVING))

    def _join(self, db: sa.Connection, predecessor: str) -> None:
        shared = bool(self._database.location.url)
        db.execute(LEASES.delete().where(LEASES.c.replica == predecessor if shared else sa.true()))
        self._renew(db)
        self.tell(db, _ROSTER)

    def _leave(self, db: sa.Connection) -> None:
        db.execute(LEASES.delete().filter_by(replica=self.id))
        self.tell(db, _ROSTER)

    def _wake(self, _: str) -> None:
        for waker in self._wakers:
            waker.set()

    def _hear(self, notice: str) -> None:
        sender, topic, text = notice.split(" ", 2)
        if sender != self.id:
            self._pass_on(topic, text)

    def _pass_on(self, topic: str, text: str) -> None:
        for hear in self._hearers[topic]:
            hear(text)
