"""A tool server as its entry has it now: where its users' tokens may go, and how to get them."""

import ssl
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import httpx

from trunkline.config import tls
from trunkline.config.urls import is_allowed, origin
from trunkline.fleet.entry import TeamEntry
from trunkline.fleet.sign_in import DISCOVERED, UserSignIn
from trunkline.fleet.teams import Team
from trunkline_gateway.connections.store import Connection
from trunkline_gateway.registry import Snapshot
from trunkline_protocols.errors import Denied
from trunkline_protocols.proxies import is_loopback

if TYPE_CHECKING:
    from trunkline_protocols.mcp.oauth import Authorizer, Tokens


@dataclass(frozen=True)
class Server:
    """One that users may be asked to sign in to."""

    name: str
    url: str
    team: str
    settings: UserSignIn
    team_urls: tuple[str, ...] | None
    """If a team wrote the entry, all that it may name."""

    @classmethod
    def named(cls, name: str, config: Snapshot) -> "Server | None":
        entry = config.agents[name].entry if name in config.agents else None
        if not (entry and entry.signs_users_in and isinstance(entry.mcp, str)):
            return None
        settings = entry.sign_in if isinstance(entry.sign_in, UserSignIn) else DISCOVERED
        team = config.fleet.teams.get(entry.team, Team())
        team_urls = tuple(team.urls) if isinstance(entry, TeamEntry) else None
        return cls(name, entry.mcp, entry.team, settings, team_urls)

    @property
    def authorizer(self) -> "Authorizer":
        from trunkline_protocols.mcp.oauth import Authorizer

        said = self.settings
        return Authorizer(
            name=self.name,
            url=self.url,
            check_url=self.check_url,
            tls=_tls(),
            issuer=said.issuer,
            client_id=said.client_id,
            client_secret=said.client_secret.get_secret_value() if said.client_secret else None,
            scope=said.scope,
            parameters=said.authorization_params,
        )

    def tokens_in(self, connection: Connection | None) -> "Tokens | None":
        """None unless they were given for this server, by a provider that it may still have."""
        if not (connection and (tokens := connection.tokens)):
            return None
        said, provider = self.settings, tokens.authorization_server
        fits = (
            (connection.url, connection.team) == (self.url, self.team)
            and (said.issuer or provider.issuer).rstrip("/") == provider.issuer.rstrip("/")
            and said.client_id in (None, tokens.client and tokens.client.client_id)
            and self.allows(provider.token_endpoint)
        )
        return tokens if fits else None

    def allows(self, url: str) -> bool:
        """A server names these URLs itself, so it could else aim the gateway at anything."""
        if self.team_urls is not None:
            documents = (f"{origin(each)}.well-known" for each in self.team_urls if "*" not in each)
            return is_allowed(url, [*self.team_urls, *documents, f"{origin(self.url)}.well-known"])
        said = self.settings
        homes = [origin(each) for each in (self.url, said.issuer) if each]
        on_this_machine = not (said.issuer or said.urls) and _is_here(self.url) and _is_here(url)
        return on_this_machine or is_allowed(url, [*homes, *said.urls])

    def check_url(self, url: str) -> None:
        if not self.allows(url):
            rule = "sign_in.urls" if self.team_urls is None else f"teams.{self.team}.urls"
            where = "its entry's " * (self.team_urls is None) + rule
            why = f"it leads to {url.partition('?')[0][:200]!r}, which is not in {where}"
            raise Denied(f"cannot sign in to {self.name}: {why}", rule=rule)


def revoker(connection: Connection, config: Snapshot) -> "Authorizer":
    """If the entry has changed or gone, one that has none of its secrets."""
    server, tokens = Server.named(connection.agent, config), connection.tokens
    if server and server.tokens_in(connection):
        return server.authorizer
    provider = origin(tokens.authorization_server.token_endpoint) if tokens else connection.url
    return Server(
        connection.agent, connection.url, "", UserSignIn(urls=(provider,)), None
    ).authorizer


def _is_here(url: str) -> bool:
    return is_loopback(urlsplit(url).hostname or "")


@cache
def _tls() -> ssl.SSLContext:
    return tls.for_client() or httpx.create_ssl_context()
