"""Signing in at the company's provider, as a native app does (RFC 8252), and staying signed in."""

import asyncio
import base64
import hashlib
import os
import secrets
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self
from urllib.parse import parse_qsl, urlsplit

import httpx
import jwt
from pydantic import BaseModel, ValidationError

from trunkline.auth.secrets import write_private
from trunkline.oidc import discover, fetch_json
from trunkline.serving import listen
from trunkline_protocols.a2a.client import calling
from trunkline_protocols.errors import Invalid, Unauthenticated

_WAIT_SECONDS = 300
_PAGE = b"HTTP/1.1 200 OK\r\ncontent-type: text/plain\r\n\r\nYou can go back to the terminal.\n"


class Login(BaseModel):
    token_endpoint: str
    client_id: str
    audience: str
    token: str = ""
    refresh_token: str = ""

    @property
    def claims(self) -> dict[str, object]:
        try:
            return jwt.decode(self.token, options={"verify_signature": False})
        except jwt.PyJWTError:
            why = "set identity.oidc.audience to the client's id, to use its ID token"
            raise Invalid(f"the provider's access token is not a JWT; {why}") from None

    async def granted(self, http: httpx.AsyncClient, **grant: str) -> Self:
        with calling("the identity provider"):
            reply = await http.post(self.token_endpoint, data=grant | {"client_id": self.client_id})
        kind = "id_token" if self.audience == self.client_id else "access_token"
        issued = reply.json() if "json" in reply.headers.get("content-type", "") else {}
        if kind not in issued:
            why = issued.get("error_description") or issued.get("error") or f"no {kind}"
            raise Unauthenticated(f"the identity provider refused ({why}); run `trunkline login`")
        refresh_token = issued.get("refresh_token", self.refresh_token)
        return self.model_copy(update={"token": issued[kind], "refresh_token": refresh_token})


def file_for(gateway: str) -> Path:
    """One for each gateway, so that no token is sent to another."""
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    return config / "trunkline" / f"login-{hashlib.sha256(gateway.encode()).hexdigest()[:16]}.json"


async def token_for(gateway: str, http: httpx.AsyncClient) -> str | None:
    try:
        login = Login.model_validate_json(file_for(gateway).read_bytes())
    except (FileNotFoundError, ValidationError):
        return None
    if float(str(login.claims.get("exp", 0))) < time.time() + 30 and login.refresh_token:
        login = await login.granted(
            http, grant_type="refresh_token", refresh_token=login.refresh_token
        )
        write_private(file_for(gateway), login.model_dump_json())
    return login.token


async def sign_in(
    gateway: str, http: httpx.AsyncClient, port: int, show: Callable[[str], None]
) -> Login:
    """The authorization code flow with PKCE. `show` is given the URL for the browser."""
    about = await fetch_json(http, f"{gateway}/.well-known/oauth-protected-resource")
    if not about.get("trunkline_login", {}).get("client_id"):
        raise Invalid(f"{gateway} has no sign-in: its fleet file needs identity.oidc.client_id")
    provider = await discover(http, about["authorization_servers"][0])
    login = Login(token_endpoint=provider.token_endpoint, **about["trunkline_login"])
    verifier, state = secrets.token_urlsafe(48), secrets.token_urlsafe()
    challenge = base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"=")
    returned: asyncio.Queue[dict[str, str]] = asyncio.Queue()

    async def callback(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        request = (await reader.read(65_536)).decode(errors="replace").split(" ")
        query = dict(parse_qsl(urlsplit(request[1]).query)) if len(request) > 2 else {}
        if query.get("state") == state:
            returned.put_nowait(query)
        writer.write(_PAGE)
        writer.close()

    listener = listen("127.0.0.1", port)
    redirect = f"http://127.0.0.1:{listener.getsockname()[1]}/callback"
    server = await asyncio.start_server(callback, sock=listener)
    asked = {
        "response_type": "code",
        "client_id": login.client_id,
        "redirect_uri": redirect,
        "scope": " ".join(about["scopes_supported"]),
        "state": state,
        "code_challenge": challenge.decode(),
        "code_challenge_method": "S256",
    }
    try:
        show(str(httpx.URL(provider.authorization_endpoint).copy_merge_params(asked)))
        answer = await asyncio.wait_for(returned.get(), _WAIT_SECONDS)
    except TimeoutError:
        raise Unauthenticated(f"nobody signed in within {_WAIT_SECONDS} s") from None
    finally:
        server.close()
    if "code" not in answer:
        raise Unauthenticated(
            f"sign-in failed: {answer.get('error_description') or answer.get('error')}"
        )
    proof = {"code": answer["code"], "code_verifier": verifier, "redirect_uri": redirect}
    return await login.granted(http, grant_type="authorization_code", **proof)
