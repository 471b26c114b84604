"""Connecting to a gateway as one person, whose token is given, minted, or kept from a sign-in."""

import asyncio
import hashlib
import os
import secrets
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import httpx
import jwt
from pydantic import ValidationError

from trunkline.auth.oidc import Attempt, Client, Offer, discover, fetch_json
from trunkline.auth.principal import Principal
from trunkline.auth.secrets import write_private
from trunkline.client.gateway import GatewayClient, request_json
from trunkline.config import tls
from trunkline.fleet.folder import FleetFolder
from trunkline.fleet.identity import section_of
from trunkline_protocols.a2a import Event, Message, Task
from trunkline_protocols.a2a.client import Remote, http_client
from trunkline_protocols.a2a.tasks import SETTLED, fold
from trunkline_protocols.errors import Conflict, Invalid, Unauthenticated, Unavailable
from trunkline_protocols.extension import Json

_WAIT_SECONDS = 300
_PAGE = b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\n\r\nYou can go back to the terminal.\n"


class Connection:
    """One person's connection to a gateway: its tasks over A2A, and its `api`."""

    def __init__(
        self, http: httpx.AsyncClient, url: str, token: str, remote: Remote | None = None
    ) -> None:
        """`remote` is for an A2A agent that is no gateway, and so has no `api`."""
        self._http = http
        self.url = url.rstrip("/")
        self._peer = remote.name if remote else f"the gateway at {self.url}"
        self._remote = remote or Remote.gateway(http, url, self._peer)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.api = GatewayClient(self._request)

    async def _request(self, method: str, path: str, body: Json | None) -> Any:
        headers = self.headers | {"A2A-Version": "1.0"}
        return await request_json(
            self._http, self.url, method, path, peer=self._peer, headers=headers, json=body
        )

    async def send(self, message: Message, show: Callable[[Event], None]) -> Task:
        """The task once it has ended, or is waiting for someone."""
        return await self._remote.settle(message, self.headers, show)

    async def next_change(self, task: Task, show: Callable[[Event], None]) -> Task:
        """Wait while someone else decides."""
        since = task.status.timestamp.ToNanoseconds()
        try:
            async with aclosing(self._remote.subscribe(task.id, self.headers)) as events:
                async for event in events:
                    task = fold(task, event)
                    if task.status.timestamp.ToNanoseconds() > since:
                        show(event)
                        if task.status.state in SETTLED:
                            return task
        except Conflict:  # it ended before we began to listen
            return await self.get(task.id)
        raise Unavailable(f"{self._peer} stopped answering; task {task.id} is still waiting")

    async def get(self, task_id: str) -> Task:
        return await self._remote.get(task_id, self.headers)

    async def cancel(self, task_id: str) -> Task:
        return await self._remote.cancel(task_id, self.headers)


@dataclass(frozen=True)
class Profile:
    """The gateway that a command calls, and the person as whom it calls."""

    data: Path
    gateway: str | None = None
    user: str | None = None
    token: str | None = None
    roles: Sequence[str] = ("operator",)
    """For a token that is minted from `data`."""

    @property
    def url(self) -> str:
        if self.gateway and not self.gateway.startswith(("http://", "https://")):
            raise Invalid(f"--gateway must be an http:// or https:// URL, not {self.gateway!r}")
        return (self.gateway or FleetFolder(self.data).gateway_url()).rstrip("/")

    @property
    def api(self) -> GatewayClient:
        """Each call has a connection of its own, so any event loop may make it."""

        async def send(method: str, path: str, body: Json | None) -> Any:
            async with self.connect() as connection:
                return await connection.api.send(method, path, body)

        return GatewayClient(send)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Connection]:
        url = self.url
        async with http_client(tls.for_client()) as http:
            bearer = await self._bearer(url, http)
            if not (bearer.isascii() and bearer.isprintable()):
                raise Invalid("the token has characters that no token has")
            yield Connection(http, url, bearer)

    async def _bearer(self, url: str, http: httpx.AsyncClient) -> str:
        if self.user:
            return mint(self.data, self.user, self.roles)
        if token := (self.token or "").strip() or await _saved_token(url, http):
            return token
        if "operator" in self.roles and not self.gateway:  # whoever has its keys is its operator
            return mint(self.data, "operator", self.roles)
        raise Invalid("say who is calling, with --as USER or --token, or run `trunkline login`")


def mint(data: Path, subject: str, roles: Sequence[str], seconds: int = 3600) -> str:
    """A bearer token from the issuer of the local fleet in `data`."""
    principal = person(subject, roles)
    return FleetFolder(data).issuer().bearer(principal, seconds)


def person(subject: str, roles: Sequence[str]) -> Principal:
    if not all(name.strip() and name.isprintable() for name in (subject, *roles)):
        raise Invalid("a subject or a role must be printable text, and not empty")
    if (user := Principal(subject=subject, roles=tuple(roles))).client:
        raise Invalid(f"{subject} is a service account; use `--token {user.client}:SECRET`")
    return user


def login_file(gateway: str) -> Path:
    """One for each gateway, so that no token is sent to another."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return config / "trunkline" / f"login-{hashlib.sha256(gateway.encode()).hexdigest()[:16]}.json"


async def _saved_token(gateway: str, http: httpx.AsyncClient) -> str | None:
    """That of the last `trunkline login`, renewed if it is about to expire."""
    try:
        login = Client.model_validate_json(login_file(gateway).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    if _expiry(login.token) < time.time() + 30 and login.refresh_token:
        grant = {"grant_type": "refresh_token", "refresh_token": login.refresh_token}
        login = await login.granted(http, grant)
        write_private(login_file(gateway), login.model_dump_json())
    return login.token


async def unexpired_token(gateway: str, http: httpx.AsyncClient) -> str | None:
    """None if they must sign in again."""
    with suppress(Unauthenticated):
        if (token := await _saved_token(gateway, http)) and _expiry(token) > time.time():
            return token
    return None


def _expiry(token: str) -> float:
    try:
        return float(str(jwt.decode(token, options={"verify_signature": False}).get("exp", 0)))
    except jwt.PyJWTError:
        why = "set identity.oidc.audience to the client's id, to use its ID token"
        raise Invalid(f"the provider's access token is not a JWT; {why}") from None


async def sign_in(
    gateway: str, http: httpx.AsyncClient, port: int, show: Callable[[str], None], name: str = ""
) -> Client:
    """As a native app does (RFC 8252), with PKCE. `show` is given the URL for the browser."""
    offer = await _offer(gateway, http, name)
    provider = await discover(http, offer.issuer)
    login = offer.client(gateway + offer.exchange if offer.exchange else provider.token_endpoint)
    from trunkline.server.serving import listen

    listener = listen("127.0.0.1", port)
    port = listener.getsockname()[1]
    attempt = Attempt(
        redirect_uri=offer.redirect_uri or f"http://127.0.0.1:{port}/callback",
        state=f"login-{port}.{secrets.token_urlsafe()}",  # the gateway's page reads the port
    )
    returned: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def callback(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        request = (await reader.read(65_536)).decode(errors="replace").split(" ")
        query = dict(parse_qsl(urlsplit(request[1]).query)) if len(request) > 2 else {}
        if query.get("state") == attempt.state:
            returned.put_nowait(query)
        writer.write(_PAGE)
        writer.close()

    server = await asyncio.start_server(callback, sock=listener)
    try:
        show(attempt.page(provider.authorization_endpoint, offer))
        answer = await asyncio.wait_for(returned.get(), _WAIT_SECONDS)
    except TimeoutError:
        raise Unauthenticated(f"nobody signed in within {_WAIT_SECONDS} s") from None
    finally:
        server.close()
    return await login.granted(http, attempt.grant(answer, [offer.issuer]))


async def _offer(gateway: str, http: httpx.AsyncClient, name: str) -> Offer:
    """For the provider of that name, or with no name the first."""
    about = await fetch_json(http, f"{gateway}/.well-known/oauth-protected-resource")
    offer = about.get("trunkline_providers", {}).get(name) if name else about.get("trunkline_login")
    if not (offer and offer.get("client_id")):
        setting = f"{section_of(name)}.client_id"
        raise Invalid(f"{gateway} has no sign-in: its fleet file needs {setting}")
    # An older gateway has these two in the standard's fields alone.
    issuer, scope = about["authorization_servers"][0], " ".join(about["scopes_supported"])
    return Offer.model_validate({"issuer": issuer, "scope": scope} | offer)
