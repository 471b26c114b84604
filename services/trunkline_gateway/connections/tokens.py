"""What a call to a tool server is sent with: its own user's token, or none."""

from collections.abc import Callable
from contextlib import suppress

from trunkline.storage import Database
from trunkline_gateway.connections import store
from trunkline_gateway.connections.asking import ask
from trunkline_gateway.connections.refreshing import Refresher
from trunkline_gateway.connections.servers import Server
from trunkline_gateway.connections.store import Connection
from trunkline_gateway.hops import Hop
from trunkline_gateway.identity.credentials import Credentials
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.replicated import ReplicatedState
from trunkline_gateway.tool_servers.users import Refusal
from trunkline_protocols.a2a import TaskStatus
from trunkline_protocols.errors import Denied, Unavailable, Unreachable


class StoredTokens:
    """The source of each user's token. No other code reads one in order to use it."""

    def __init__(
        self,
        database: Database,
        replicated: ReplicatedState,
        credentials: Credentials,
        refresher: Refresher,
        own_url: Callable[[], str],
    ) -> None:
        self._database = database
        self._replicated = replicated
        self._credentials = credentials
        self._refresher = refresher
        self._own_url = own_url
        self._in_use: frozenset[str] = frozenset()
        """The servers that anyone has signed in to. A call to any other needs no query."""
        replicated.keep(self._load)

    async def _load(self) -> None:
        self._in_use = await self._database.run(store.servers)

    async def bearer(
        self, hop: Hop, config: Snapshot, refused: Refusal | None
    ) -> str | TaskStatus | None:
        """A token, the status that asks for one, or None if the call is to be tried without."""
        wanted = refused is not None or bool(config.listing(hop.agent).entry.sign_in)
        server = Server.named(hop.agent, config) if wanted or hop.agent in self._in_use else None
        if server is None:
            return None
        if refused and refused.status == 403 and not _lacking(refused, server):
            raise Denied(f"{server.name} does not allow this call (HTTP 403)", rule="sign_in.scope")
        if hop.principal.kind != "user" or hop.principal.machine:
            if wanted:
                raise _for_no_person(hop)
            return None
        while True:
            seen = await self._database.run(store.get, hop.principal.id, hop.agent)
            token, seen = await self._from(seen, hop, server, refused)
            # Without its token, the server might answer them as it would a stranger.
            has_lapsed = seen is not None and seen.url == server.url
            if token or not (wanted or has_lapsed):
                return token
            self._credentials.check_not_revoked_since(hop.principal, hop.lineage.started_ns)
            gateway = (config.fleet.public_url or self._own_url()).rstrip("/")
            challenge = (refused.www_authenticate or "Bearer") if refused else ""
            if asked := await ask(self._database, hop, server, gateway, challenge, seen):
                return asked

    async def note_use_of(self, agent: str) -> None:
        if agent not in self._in_use:
            with suppress(Unavailable):  # a replica that is behind looks once the server refuses
                await self._replicated.change(lambda db: None)

    async def _from(
        self, stored: Connection | None, hop: Hop, server: Server, refused: Refusal | None
    ) -> tuple[str | None, Connection | None]:
        """Its token, if it has one that may work, and the connection as that has left it."""
        tokens = server.tokens_in(stored)
        if not (stored and tokens and self._outlasts_revocations(stored, hop)):
            return None, stored
        turned_away = refused is not None and refused.token == tokens.access_token
        if refused and turned_away and (lacking := _lacking(refused, server)):
            if lacking <= set(tokens.requested_scopes):
                why = f"{server.name} says that the access you allowed is not enough for this call"
                raise Denied(why, rule="sign_in.scope")
            return None, stored
        usable = not (turned_away or tokens.expired)
        if usable and not (tokens.expires_soon and tokens.refresh_token):
            return tokens.access_token, stored
        try:
            stored = await self._refresher.after(stored, server.authorizer)
        except Unreachable:
            if usable and not tokens.expired:
                return tokens.access_token, stored
            raise
        return (fresh.access_token if (fresh := server.tokens_in(stored)) else None), stored

    def _outlasts_revocations(self, stored: Connection, hop: Hop) -> bool:
        """A revocation removes it too, unless a replica of an earlier release made that."""
        with suppress(Denied):
            self._credentials.check_not_revoked_since(hop.principal, stored.made_ns)
            return True
        return False


def _lacking(refused: Refusal, server: Server) -> set[str]:
    from trunkline_protocols.mcp.oauth import scopes_lacking

    return scopes_lacking(refused.www_authenticate, server.url)


def _for_no_person(hop: Hop) -> Denied:
    caller = hop.principal
    what = "a service account" if caller.machine else "an agent acting as itself"
    return Denied(
        f"{hop.agent} needs a person's own sign-in, and {caller.subject} is {what}. "
        "For such callers, list the server again under another name, with `oauth` or `api_key`",
        rule="sign_in.person",
    )
