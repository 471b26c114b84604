"""How a client with only a URL finds where to get a token: RFC 9728, which MCP requires."""

from urllib.parse import quote

from starlette.requests import HTTPConnection, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.fleet.model import Fleet
from trunkline_gateway.identify import base_url
from trunkline_protocols.extension import Json

_METADATA = "/.well-known/oauth-protected-resource"
_RESOURCES = ("/mcp", "/mcp/memory")


def challenge(fleet: Fleet, request: HTTPConnection) -> str:
    """The `WWW-Authenticate` header of a 401."""
    path = request.scope["path"] if request.scope["path"] in _RESOURCES else ""
    url = quote(f"{base_url(fleet, request)}{_METADATA}{path}", safe=":/[]%")
    return f'Bearer resource_metadata="{url}"'


def sign_in_routes(fleet: Fleet) -> list[Route]:
    async def resource(request: Request) -> Response:
        """With what `trunkline login` needs beside the standard's fields."""
        base = base_url(fleet, request)
        about: Json = {
            "resource": base + request.scope["path"].removeprefix(_METADATA),
            "authorization_servers": [base],
            "bearer_methods_supported": ["header"],
        }
        if oidc := fleet.identity.oidc:
            about["authorization_servers"] = [oidc.issuer]
            about["scopes_supported"] = oidc.scope.split()
            about["trunkline_login"] = {"client_id": oidc.client_id, "audience": oidc.audience}
        return JSONResponse(about)

    async def own_issuer(request: Request) -> Response:
        """RFC 8414. It gives tokens to agents only, and has no page on which a person signs in."""
        base = base_url(fleet, request)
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
        *(Route(_METADATA + path, resource) for path in ("", *_RESOURCES)),
        Route("/.well-known/oauth-authorization-server", own_issuer),
    ]
