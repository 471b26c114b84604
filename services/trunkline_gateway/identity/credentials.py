"""Agents' and clients' secrets, and whatever has been revoked."""

import hashlib
import time
from collections.abc import Mapping

import sqlalchemy as sa

from trunkline.auth.claims import principal_of
from trunkline.auth.principal import Principal
from trunkline.auth.secrets import same_secret
from trunkline.fleet.identity import ServiceAccount
from trunkline.storage import Database, upsert
from trunkline_gateway.audit import audit
from trunkline_gateway.hops import HOPS
from trunkline_gateway.replicated import ReplicatedState
from trunkline_protocols.errors import Denied, NotFound, Unauthenticated, Unreachable
from trunkline_protocols.extension import Json

CLAIM = "credential"
"""In an agent's or a client's token: the secret that it was issued for, with which it ends."""

REVOCATIONS = sa.Table(
    "revocations",
    HOPS.metadata,
    sa.Column("what", sa.Text, primary_key=True),
    sa.Column("at", sa.Double, nullable=False),
)


def digest_of(name: str, secret: str) -> str:
    return hashlib.sha256(f"{name}:{secret}".encode(errors="replace")).hexdigest()


class Credentials:
    """The record of which secrets and tokens are still good."""

    def __init__(self, database: Database, replicated: ReplicatedState) -> None:
        self.digests: Mapping[str, str] = {}
        """Of each agent's secret. The registry keeps this and `clients` up to date."""
        self.clients: Mapping[str, ServiceAccount] = {}
        self._database = database
        self._replicated = replicated
        self._revoked: dict[str, float] = {}
        replicated.keep(self._load)

    async def _load(self) -> None:
        rows = await self._database.run(lambda db: db.execute(REVOCATIONS.select()).all())
        self._revoked = {row.what: row.at for row in rows}

    def has(self, agent: str) -> bool:
        return bool(self.digests.get(agent))

    def authenticate(self, name: str, *readings: str) -> Principal:
        """The agent or the client of that name whose secret is one of these readings."""
        holders = [
            holder
            for holder in (Principal(subject=name, kind="agent"), self._client(name))
            for secret in {*readings}
            if same_secret(digest_of(holder.subject, secret), self._digest(holder))
        ]
        if len(holders) > 1:
            raise Unauthenticated(f"the agent and the client {name} need different secrets")
        if not holders or self.fingerprint(holders[0]) in self._revoked:
            raise Unauthenticated("unknown agent name or client name, or a wrong or revoked secret")
        return holders[0]

    def fingerprint(self, holder: Principal) -> str:
        return _fingerprint(self._digest(holder))

    def check_in_service(self, agent: str) -> None:
        if _fingerprint(self.digests.get(agent) or "") in self._revoked:
            raise Unreachable(f"{agent} is unavailable: its credential is revoked", rule="revoked")

    def bearer_of(self, claims: Json) -> Principal:
        """Whoever one of our own tokens is for. A client has the roles that the file has now."""
        bearer = principal_of(claims)
        if not _has_a_secret(bearer):
            self.check_issued_at(bearer, claims.get("iat", 0))
            return bearer
        if CLAIM not in claims:
            raise Unauthenticated(f"bad token: {bearer.subject} gets its tokens at /oauth/token")
        if claims[CLAIM] != self.fingerprint(bearer) or claims[CLAIM] in self._revoked:
            raise Unauthenticated("bad token: it has been revoked", rule="revoked")
        return self._client(bearer.client) if bearer.client else bearer

    def check_issued_at(self, user: Principal, issued: float) -> None:
        if user.id in self._revoked and issued <= self._revoked[user.id]:
            raise Unauthenticated("bad token: it has been revoked", rule="revoked")

    def check_not_revoked_since(self, principal: Principal, began_ns: int) -> None:
        """What a user began before they were revoked goes no further, nor a removed client's."""
        removed = principal.client and principal.client not in self.clients
        if removed or began_ns / 1e9 <= self._revoked.get(principal.id, -1):
            why = f"the access of {principal.subject} was revoked after this was asked for"
            raise Denied(why, rule="revoked")

    async def revoke(self, whom: Principal, by: Principal) -> None:
        """An agent's or a client's present secret with its tokens, or a user's tokens so far."""
        revoked = [whom.id] if whom.kind == "user" else []
        if _has_a_secret(whom):
            if not self._digest(whom):
                kind, name = ("client", whom.client) if whom.client else ("agent", whom.subject)
                raise NotFound(f"no {kind} {name!r} has a credential")
            revoked.append(self.fingerprint(whom))
        at = time.time()

        def store(db: sa.Connection) -> None:
            for what in revoked:
                upsert(db, REVOCATIONS, {"what": what, "at": at})
            audit(db, by, "revoke", "operator", whom.id)

        await self._replicated.change(store)

    def _client(self, name: str) -> Principal:
        return Principal.of_client(name, self.clients[name].roles if name in self.clients else ())

    def _digest(self, holder: Principal) -> str:
        """Of its present secret, or "" if it has none."""
        if holder.kind == "agent":
            return self.digests.get(holder.subject) or ""
        account = self.clients.get(holder.client)
        return digest_of(holder.subject, account.secret.get_secret_value()) if account else ""


def _has_a_secret(principal: Principal) -> bool:
    return principal.kind == "agent" or bool(principal.client)


def _fingerprint(digest: str) -> str:
    return f"secret:{digest[:32]}"
