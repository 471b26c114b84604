"""The stored embeddings of skills' examples, which restarts and other replicas start from."""

import hashlib
import logging
import time
from collections.abc import Collection, Mapping, Sequence

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from trunkline.routing.embeddings import FORMAT, Embedding, Embeddings
from trunkline.storage import Database
from trunkline_gateway.hops import HOPS
from trunkline_protocols.errors import Unavailable

log = logging.getLogger(__name__)

SPARE = 20_000
"""How many are kept beside those in use, for a card or an encoder that comes back."""
_AT_ONCE = 250
"""Rows in one transaction, which requests may have to wait for."""

EMBEDDINGS = sa.Table(
    "embeddings",
    HOPS.metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("stored_ns", sa.BigInteger, nullable=False),
    sa.Column("embedding", sa.LargeBinary, nullable=False),
)


class EmbeddingStore:
    """One encoder's stored embeddings. Any that is lost or damaged is only made again."""

    def __init__(self, database: Database, fingerprint: str) -> None:
        self._database = database
        self._prefix = f"{FORMAT} {fingerprint} "

    async def load(self, texts: Sequence[str]) -> Embeddings:
        found: Embeddings = {}
        for start in range(0, len(texts), _AT_ONCE):
            by_key = {self._key(text): text for text in texts[start : start + _AT_ONCE]}
            for key, stored in await self._database.read(_select, list(by_key)):
                if embedding := Embedding.from_bytes(stored):
                    found[by_key[key]] = embedding
        return found

    async def save(self, embedded: Mapping[str, Embedding]) -> None:
        stored = {self._key(text): each.to_bytes() for text, each in embedded.items()}
        try:
            await self._database.run(_insert, stored)
        except Unavailable as error:
            log.warning("examples' embeddings are not stored: %s", error)

    async def trim(self, in_use: Collection[str]) -> None:
        """Delete the oldest of those that are not of these texts, down to `SPARE`."""
        if await self._database.read(_count) <= len(in_use) + SPARE:
            return
        used = set(map(self._key, in_use))
        unused = [key for key in await self._database.read(_newest_first) if key not in used]
        for start in range(SPARE, len(unused), _AT_ONCE):
            await self._database.run(_delete, unused[start : start + _AT_ONCE])

    def _key(self, text: str) -> str:
        return hashlib.sha256((self._prefix + text).encode()).hexdigest()[:32]


def _select(db: sa.Connection, keys: list[str]) -> list[tuple[str, bytes]]:
    # A column of SQLite's can hold a value of any type.
    columns = EMBEDDINGS.c.key, sa.cast(EMBEDDINGS.c.embedding, sa.LargeBinary)
    rows = db.execute(sa.select(*columns).where(EMBEDDINGS.c.key.in_(keys)))
    return [(key, stored) for key, stored in rows]


def _insert(db: sa.Connection, stored: Mapping[str, bytes]) -> None:
    insert = (postgresql.insert if db.dialect.name == "postgresql" else sqlite.insert)(EMBEDDINGS)
    replace = insert.on_conflict_do_update(
        index_elements=["key"], set_={"embedding": insert.excluded.embedding}
    )
    now = time.time_ns()
    # In one order, so that two replicas cannot each hold a row that the other waits for.
    rows = [{"key": key, "stored_ns": now, "embedding": stored[key]} for key in sorted(stored)]
    if rows:
        db.execute(replace, rows)


def _count(db: sa.Connection) -> int:
    return db.execute(sa.select(sa.func.count()).select_from(EMBEDDINGS)).scalar_one()


def _newest_first(db: sa.Connection) -> Sequence[str]:
    return db.scalars(sa.select(EMBEDDINGS.c.key).order_by(EMBEDDINGS.c.stored_ns.desc())).all()


def _delete(db: sa.Connection, keys: list[str]) -> None:
    db.execute(EMBEDDINGS.delete().where(EMBEDDINGS.c.key.in_(keys)))
