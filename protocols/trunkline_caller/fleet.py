"""The gateway's addresses, and the two headers that a call to it needs."""

import os
from typing import Any
from urllib.parse import urlsplit

from trunkline_caller.auth import HookAuth
from trunkline_caller.parent import HEADER, App, NoParent, ParentMiddleware, current_parent


class Fleet:
    """The fleet, as one of its agents calls it.

    What is not given is read from `TRUNKLINE_GATEWAY`, `TRUNKLINE_NAME` and `TRUNKLINE_SECRET`.
    """

    def __init__(self, gateway: str = "", name: str = "", secret: str = "") -> None:
        self.url: str = _setting("gateway", gateway).rstrip("/")
        """The gateway's URL."""
        self.mcp_url: str = f"{self.url}/mcp"
        """The URL of the gateway's MCP server."""
        self.openai_url: str = f"{self.url}/models/v1"
        """The base URL for OpenAI's SDK."""
        self.anthropic_url: str = f"{self.url}/models"
        """The base URL for Anthropic's SDK."""
        self._origin = _origin(self.url)
        if self._origin[0] not in ("http", "https") or not self._origin[1]:
            raise ValueError("the gateway's URL must begin with http:// or https:// and a host")
        self.key: str = f"{_setting('name', name)}:{_setting('secret', secret)}"
        """The API key for either SDK, which is `NAME:SECRET`."""

    def agent_url(self, name: str) -> str:
        """Where an A2A client finds that agent and its card."""
        return f"{self.url}/agents/{name}"

    def middleware(self, app: App) -> App:
        """Wraps the agent's ASGI app, so that each request's handle is known while it is served."""
        return ParentMiddleware(app)

    def broker(self) -> Any:
        """A broker for fasta2a, whose worker runs outside every request."""
        from trunkline_caller.broker import ParentBroker

        return ParentBroker()

    def openai(self, **options: Any) -> Any:
        """An `AsyncOpenAI` for the gateway's models, which all users may share."""
        from openai import AsyncOpenAI, DefaultAsyncHttpxClient

        http = DefaultAsyncHttpxClient(auth=self.auth)
        return AsyncOpenAI(base_url=self.openai_url, api_key=self.key, http_client=http, **options)

    def anthropic(self, **options: Any) -> Any:
        """An `AsyncAnthropic` for the gateway's models, which all users may share."""
        from anthropic import AsyncAnthropic, DefaultAsyncHttpxClient

        http = DefaultAsyncHttpxClient(auth=self.auth)
        url = self.anthropic_url
        return AsyncAnthropic(base_url=url, api_key=self.key, http_client=http, **options)

    def headers(self, context: object = None) -> dict[str, str]:
        """The headers of a call for the current request. They are for that request alone.

        Frameworks pass a `header_provider` their own `context`, which is not needed.
        """
        if (parent := current_parent()) is None:
            raise NoParent(
                f"this code is not running for a request that has a {HEADER} header: wrap the app "
                "in fleet.middleware, and run a queued job inside serving(its request's handle)"
            )
        return {"Authorization": f"Bearer {self.key}", HEADER: parent}

    @property
    def auth(self) -> HookAuth:
        """The `auth=` of an httpx, httpx2 or MCP client. It adds nothing for other origins."""
        return HookAuth(self._add_headers)

    def _add_headers(self, request: Any) -> None:
        url = str(request.url)
        if _origin(url) != self._origin:
            return
        on_httpx = type(request).__module__.partition(".")[0] == "httpx"
        if on_httpx and urlsplit(url).path.rstrip("/") == urlsplit(self.mcp_url).path:
            # That is version 1 of the MCP SDK. Version 2 uses httpx2, and each caller's context.
            raise NoParent(
                "an MCP client on httpx sends every call as the request that opened its session: "
                "open a session for each request, with headers=fleet.headers()"
            )
        request.headers.update(self.headers())


def _setting(name: str, given: str) -> str:
    variable = f"TRUNKLINE_{name.upper()}"
    if not (value := given or os.environ.get(variable)):
        raise ValueError(f"set {variable}, or give Fleet its {name}")
    if not (value.isascii() and value.isprintable()):  # an HTTP client's error would show it
        raise ValueError(f"the {name} ({variable}) must be printable ASCII, with no line break")
    return value


def _origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
