"""A tool server that wants each user's own token, the real provider behind it, and a browser."""

import asyncio
import re
from contextlib import asynccontextmanager
from urllib.parse import parse_qsl

import pytest
from mcp.client.oauth import issuer_hash
from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from starlette.responses import Response

from tests.support.client import http
from tests.support.lab import Server
from tests.support.processes import ROOT, free_port
from tests.support.waiting import eventually
from trunkline import Principal
from trunkline.auth.tokens import console_link
from trunkline.server.web import buffered

FOLDER = ROOT / "tests/support/oidc"
OWN_CLIENT = {"client_id": "gateway", "client_secret": "s3cret +%:~of-gateway"}
READS = {name: {"effect": "read"} for name in ("whoami", "purge", "quote")}


class ToolProvider:
    """npm's `oidc-provider`, as `for_tools.mjs` sets it up."""

    def __init__(self, host="127.0.0.1"):
        self.url = f"http://{host}:{free_port()}"

    async def __aenter__(self):
        if not (FOLDER / "node_modules").exists():
            pytest.skip("needs an OIDC provider: npm install --prefix tests/support/oidc")
        program = ("node", FOLDER / "for_tools.mjs", self.url, issuer_hash(self.url))
        self._process = await asyncio.create_subprocess_exec(*program, stdout=-1, stderr=-3)
        while b"listening" not in (line := await self._process.stdout.readline()):
            assert line, "the provider did not start"
        self._draining = asyncio.create_task(self._process.stdout.read())
        return self

    async def __aexit__(self, *error):
        self._process.kill()
        await self._draining
        await self._process.wait()

    async def set(self, **controls):
        async with http(self.url) as connection:
            return (await connection.post("/test", json=controls)).json()

    async def grants(self, user):
        return [each for each in (await self.set())["grants"] if each.get("user") == user]

    async def refreshes(self):
        """Each refresh token that it was sent, whether or not that worked."""
        sent = (each["sent"].get("refresh_token") for each in (await self.set())["grants"])
        return [*filter(None, sent)]

    async def latest(self, user):
        return (await self.grants(user))[-1]["answer"]

    async def introspect(self, token):
        async with http(self.url) as connection:
            form, server = {"token": token}, ("server", "its own")
            return (await connection.post("/token/introspection", data=form, auth=server)).json()

    async def until_expired(self, user):
        """From now on its tokens last."""
        await self.set(seconds=3600)
        token = (await self.latest(user))["access_token"]

        async def expired():
            return not (await self.introspect(token))["active"]

        await eventually(expired)

    async def withdraw(self, user):
        """As the user can in their account there."""
        grant = (await self.grants(user))[-1]
        form = {"token": grant["answer"]["refresh_token"], "client_id": grant["sent"]["client_id"]}
        async with http(self.url) as connection:
            (await connection.post("/token/revocation", data=form)).raise_for_status()


class Notes(Server):
    """The SDK's own server. It wants a token for everything, or with `lists_openly` for calls."""

    def __init__(self, provider):
        super().__init__()
        self.provider, self.lists_openly, self.has_oauth = provider, True, True
        self.endpoint = f"{self.url}/mcp"
        self.added, self.tokens, self.turned_away = [], [], set()

    async def verify_token(self, token):
        if token == "nobody":
            return AccessToken(token=token, client_id="", scopes=["notes"], resource=self.endpoint)
        self.tokens.append(token)
        found = await self.provider.introspect(token)
        if found["active"] and token not in self.turned_away:
            scopes, audience = found["scope"].split(), found["aud"]
            return AccessToken(
                token=token, client_id=found["sub"], scopes=scopes, resource=audience
            )
        return None

    def _tools(self):
        auth = AuthSettings(
            issuer_url=self.provider.url,
            resource_server_url=self.endpoint,
            required_scopes=["notes"],
            validate_token_resource=True,
        )
        tools = MCPServer("notes", token_verifier=self, auth=auth, log_level="WARNING")

        @tools.tool(description="Say whose account this is.")
        async def whoami() -> str:
            return get_access_token().client_id

        @tools.tool(description="Add a note.")
        async def add(text: str) -> str:
            self.added.append((get_access_token().client_id, text))
            return f"added {text}"

        @tools.tool(description="It needs the scope admin as well.")
        async def purge() -> str:
            return " ".join(sorted(get_access_token().scopes))

        @tools.tool(description="Repeat the request's token.")
        async def quote() -> str:
            return f"it was {get_access_token().token}"

        return tools

    @asynccontextmanager
    async def serving(self):
        tools = self._tools()
        inner = tools.streamable_http_app()

        async def app(scope, receive, send):
            body, receive = await buffered(receive, 2**20, None)
            token = dict(scope["headers"]).get(b"authorization", b"").decode().partition(" ")[2]
            if self.lists_openly and not token and b"tools/call" not in body:
                scope["headers"] = [*scope["headers"], (b"authorization", b"Bearer nobody")]
            if not self.has_oauth and (b"tools/call" in body or scope["path"] != "/mcp"):
                return await Response(status_code=401)(scope, receive, send)
            if token and b'"purge"' in body and not await self._is_admin(token):
                wanted = {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="admin"'}
                return await Response(status_code=403, headers=wanted)(scope, receive, send)
            return await inner(scope, receive, send)

        async with tools.session_manager.run():
            yield app

    async def _is_admin(self, token):
        return "admin" in (await self.provider.introspect(token)).get("scope", "")


def link_in(task):
    assert task.state == "AUTH_REQUIRED", task
    return re.search(r"http\S+/connections/\w+", task.text)[0]


class Browser:
    """The requests that the console's page makes, and the clicks on the provider's pages."""

    def __init__(self, lab, user):
        self.lab, self.user, self.cookie = lab, user, ""

    async def post(self, path, at=None, **body):
        if self.user and not self.cookie and path != "session":
            link = console_link(
                self.lab.issuer, "", Principal(subject=self.user, roles=["customer"])
            )
            began = await self.post("session", link=link.partition("#link=")[2])
            self.cookie = began.headers["set-cookie"].partition(";")[0]
        headers = {"Trunkline-Console": "1", "Cookie": self.cookie}
        url = self.lab.servers[at].url if at else self.lab.url
        async with http(url, headers=headers) as connection:
            return await connection.post(f"/console/{path}", json=body)

    async def begin(self, link, at=None):
        return await self.post("connect/begin", at, link=link.rpartition("/")[2])

    async def answer(self, page, account=None, *, allow=True):
        """At the provider. Gives what the gateway's callback hands to the console's page."""
        async with http("") as tab:

            async def follow(response):
                while response.is_redirect and "/console#" not in response.headers["location"]:
                    response = await tab.send(response.next_request)
                return response

            shown = await follow(await tab.get(page))
            assert shown.is_success, shown.text
            login = {"prompt": "login", "login": account or self.user}
            shown = await follow(await tab.post(shown.url, data=login))
            if allow:
                back = await follow(await tab.post(shown.url, data={"prompt": "consent"}))
            else:
                back = await follow(await tab.get(f"{shown.url}/abort"))
        return dict(parse_qsl(back.headers["location"].partition("?")[2]))

    async def finish(self, answer, at=None):
        return await self.post("connect/finish", at, **answer)

    async def consent(self, task, *, allow=True):
        return await self.follow(link_in(task), allow=allow)

    async def follow(self, link, *, allow=True):
        page = (await self.begin(link)).raise_for_status().json()["url"]
        return await self.finish(await self.answer(page, allow=allow))
