"""The routes that need no token: cards, keys, and where and how to get one."""

import base64
import re
from urllib.parse import quote, unquote_plus

from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline_gateway.audit import AuditLog
from trunkline_gateway.callers import MCP_PATHS, base_url
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.identity.credentials import CLAIM, Credentials
from trunkline_gateway.identity.sign_in import EXCHANGE, SignIn
from trunkline_gateway.registry import Registry
from trunkline_protocols.a2a.cards import CARD_PATH
from trunkline_protocols.a2a.server import card_response
from trunkline_protocols.errors import Unauthenticated
from trunkline_protocols.extension import Json

_TOKEN_SECONDS = 600
_METADATA = "/.well-known/oauth-protected-resource"
_PUBLIC = re.compile(
    r"/\.well-known/.+|/agents/[^/]+/\.well-known/[^/]+|/oauth/token|/healthz|/readyz|/console(/.*)?"
)


def is_public(registry: Registry, path: str) -> bool:
    if path == "/metrics":
        return registry.current.fleet.public_metrics
    return path == EXCHANGE or bool(_PUBLIC.fullmatch(path))


def card_routes(gateway: Gateway, registry: Registry) -> list[Route]:
    async def card(request: Request) -> Response:
        config, agent = registry.current, request.path_params.get("agent", "")
        role, base = config.fleet.discovery.public_role, base_url(config.fleet, request)
        viewer = Principal(subject="", roles=(role,)) if role else None
        return card_response(request, gateway.card(viewer, config, base, agent))

    return [Route(CARD_PATH, card), Route(f"/agents/{{agent}}{CARD_PATH}", card)]


def oauth_routes(
    issuer: Issuer, credentials: Credentials, registry: Registry, audit_log: AuditLog
) -> list[Route]:
    async def jwks(request: Request) -> Response:
        return JSONResponse(issuer.jwks)

    async def token(request: Request) -> Response:
        """OAuth's client credentials grant (RFC 6749, section 4.4)."""
        async with request.form(max_files=0, max_fields=10) as sent:
            form = {name: str(value) for name, value in sent.items()}
        if form.get("grant_type") != "client_credentials":
            return _refusal(400, "unsupported_grant_type", "grant_type must be client_credentials")
        name, secret = _basic(request) or (form.get("client_id", ""), form.get("client_secret", ""))
        try:
            # The standard has clients form-encode the secret in a Basic header, and many do not.
            holder = credentials.authenticate(name, secret, unquote_plus(secret))
        except Unauthenticated as wrong:
            await audit_log.refused(None, "get token", wrong)
            return _refusal(401, "invalid_client", str(wrong))
        bearer = issuer.bearer(holder, _TOKEN_SECONDS, **{CLAIM: credentials.fingerprint(holder)})
        issued = {"access_token": bearer, "token_type": "Bearer", "expires_in": _TOKEN_SECONDS}
        return JSONResponse(issued, headers={"Cache-Control": "no-store"})

    return [
        Route("/.well-known/jwks.json", jwks),
        Route("/oauth/token", token, methods=["POST"]),
        *_metadata_routes(registry),
    ]


def _basic(request: Request) -> tuple[str, str] | None:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        name, _, secret = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return None
    return (name, secret) if scheme.lower() == "basic" else None


def _refusal(status: int, error: str, description: str) -> Response:
    body = {"error": error, "error_description": description, "message": description}
    return JSONResponse(body, status, {"WWW-Authenticate": "Basic"} if status == 401 else None)


def challenge(registry: Registry, request: HTTPConnection) -> str:
    """The `WWW-Authenticate` header of a 401."""
    path = request.scope["path"] if request.scope["path"] in MCP_PATHS else ""
    url = quote(f"{base_url(registry.current.fleet, request)}{_METADATA}{path}", safe=":/[]%")
    return f'Bearer resource_metadata="{url}"'


def _metadata_routes(registry: Registry) -> list[Route]:
    """How a client with only a URL finds where to get a token: RFC 9728, which MCP requires."""

    async def resource(request: Request) -> Response:
        """With what `trunkline login` needs beside the standard's fields."""
        base = base_url(fleet := registry.current.fleet, request)
        about: Json = {
            "resource": base + request.scope["path"].removeprefix(_METADATA),
            "authorization_servers": [base],
            "bearer_methods_supported": ["header"],
        }
        if providers := [*fleet.identity.every_provider.values()]:
            ours = [base] if fleet.clients else []
            about["authorization_servers"] = [*(each.url for each in providers), *ours]
            about["scopes_supported"] = providers[0].scope.split()
        if offers := {each.name: each.offer(base) for each in SignIn.every(fleet.identity)}:
            named = {name: each.model_dump(exclude_none=True) for name, each in offers.items()}
            about |= {"trunkline_login": next(iter(named.values())), "trunkline_providers": named}
        return JSONResponse(about)

    async def own_issuer(request: Request) -> Response:
        """RFC 8414. It gives tokens to agents and clients, and has no page on which to sign in."""
        base = base_url(registry.current.fleet, request)
        about = {
            "issuer": base,
            "token_endpoint": f"{base}/oauth/token",
            "jwks_uri": f"{base}/.well-known/jwks.json",
            "grant_types_supported": ["client_credentials"],
            "response_types_supported": [],
            "token_endpoint_auth_methods_supported": ["client_secret_basic", "client_secret_post"],
        }
        return JSONResponse(about)

    return [
        *(Route(_METADATA + path, resource) for path in ("", *MCP_PATHS)),
        Route("/.well-known/oauth-authorization-server", own_issuer),
    ]
