"""The signing keys, which all replicas share through the database."""

import sqlalchemy as sa

from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer, new_key
from trunkline.storage import Database, exclusive
from trunkline.storage.sealed import Sealed
from trunkline_gateway.audit import audit
from trunkline_gateway.hops import HOPS
from trunkline_gateway.replicated import ReplicatedState

KEYS = sa.Table(
    "keys",
    HOPS.metadata,
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("pem", Sealed(), nullable=False),
    sa.Column("ready", sa.Boolean, nullable=False),
)


class Keys:
    """The stored keys, which an operator rotates and retires."""

    def __init__(self, issuer: Issuer, database: Database, replicated: ReplicatedState) -> None:
        self._issuer = issuer
        self._database = database
        self._replicated = replicated
        replicated.keep(self._load)

    async def rotate(self, by: Principal) -> None:
        """In two changes, so that no replica signs with a key that another cannot verify."""
        key_id, pem = new_key()
        number = 0

        def publish(db: sa.Connection) -> None:
            nonlocal number
            number = db.execute(sa.select(sa.func.max(KEYS.c.number))).scalar_one() + 1
            db.execute(KEYS.insert().values(number=number, pem=pem, ready=False))

        def sign_with(db: sa.Connection) -> None:
            db.execute(KEYS.update().filter_by(number=number).values(ready=True))
            audit(db, by, "rotate key", "operator", key_id)

        await self._replicated.change(publish)
        await self._replicated.change(sign_with)

    async def retire(self, key_id: str, by: Principal) -> None:
        number = self._issuer.number_of_spare(key_id)

        def delete(db: sa.Connection) -> None:
            db.execute(KEYS.delete().filter_by(number=number))
            audit(db, by, "retire key", "operator", key_id)

        await self._replicated.change(delete)
        await self._database.scrub()

    async def _load(self) -> None:
        """The first gateway on a database brings the keys in its folder. Later ones take those."""

        def stored(db: sa.Connection) -> list[sa.Row[int, str, bool]]:
            exclusive(db, "keys")
            if not db.scalar(sa.select(sa.exists(KEYS.select()))):
                ours = self._issuer.pems.items()
                db.execute(KEYS.insert(), [{"number": n, "pem": p, "ready": True} for n, p in ours])
            return list(db.execute(KEYS.select()))

        rows = await self._database.run(stored)
        self._issuer.replace(
            {row.number: row.pem for row in rows if row.ready},
            upcoming={row.number: row.pem for row in rows if not row.ready},
        )
