"""Agents' secrets, and whatever has been revoked."""

import hashlib
import time
from collections.abc import Mapping

import sqlalchemy as sa

from trunkline.auth.principal import Principal
from trunkline.auth.secrets import same_secret
from trunkline.storage import Database, upsert
from trunkline_gateway.hops import HOPS
from trunkline_gateway.witness import note
from trunkline_protocols.errors import NotFound, Unauthenticated
from trunkline_protocols.extension import Json

CLAIM = "credential"
"""In an agent's token: the secret that it was issued for, so that it goes when that does."""

REVOCATIONS = sa.Table(
    "revocations",
    HOPS.metadata,
    sa.Column("what", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
)


class Credentials:
    def __init__(self, secrets: Mapping[str, str], database: Database) -> None:
        self._secrets = {agent: secret for agent, secret in secrets.items() if secret}
        self._database = database
        self._revoked: dict[str, float] = {}

    async def load(self) -> None:
        rows = await self._database.run(lambda db: db.execute(REVOCATIONS.select()).all())
        self._revoked = {row.what: row.at for row in rows}

    def accepts(self, agent: str, secret: str) -> bool:
        known = same_secret(secret, self._secrets.get(agent, ""))
        return known and self.fingerprint(agent) not in self._revoked

    def fingerprint(self, agent: str) -> str:
        salted = f"{agent}:{self._secrets.get(agent, '')}"
        return f"secret:{hashlib.sha256(salted.encode()).hexdigest()[:32]}"

    def check(self, bearer: Principal, claims: Json) -> None:
        if bearer.kind == "agent":
            current = self.fingerprint(bearer.subject)
            revoked = claims.get(CLAIM) != current or current in self._revoked
        else:
            revoked = claims.get("iat", 0) <= self._revoked.get(bearer.id, -1)
        if revoked:
            raise Unauthenticated("bad token: it has been revoked", rule="revoked")

    async def revoke(self, whom: Principal, by: Principal) -> None:
        """An agent's present secret with its tokens, or every token that a user has so far."""
        if whom.kind == "agent" and whom.subject not in self._secrets:
            raise NotFound(f"no agent {whom.subject!r} has a credential")
        what = self.fingerprint(whom.subject) if whom.kind == "agent" else whom.id
        at = time.time()

        def store(db: sa.Connection) -> None:
            upsert(db, REVOCATIONS, {"what": what, "at": at})
            note(db, by, "revoke", "operator", whom.id)

        await self._database.run(store)
        self._revoked[what] = at
