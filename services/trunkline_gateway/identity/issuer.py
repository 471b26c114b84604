"""What a service fetches from the gateway: a token for its credential, the keys, and its policy."""

import base64
from urllib.parse import unquote_plus

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline_gateway.identity.credentials import CLAIM, Credentials
from trunkline_gateway.registry import Registry
from trunkline_gateway.witness import Witness
from trunkline_protocols.errors import Denied, Unauthenticated

_TOKEN_SECONDS = 600


def issuer_routes(
    issuer: Issuer, credentials: Credentials, registry: Registry, witness: Witness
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
        # The standard has clients form-encode the secret in a Basic header, and many do not.
        if not any(credentials.accepts(name, each) for each in (secret, unquote_plus(secret))):
            wrong = Unauthenticated("unknown agent name, or a wrong or revoked secret")
            await witness.refused(None, "get token", wrong)
            return _refusal(401, "invalid_client", str(wrong))
        bound = {CLAIM: credentials.fingerprint(name)}
        bearer = issuer.bearer(Principal(subject=name, kind="agent"), _TOKEN_SECONDS, **bound)
        issued = {"access_token": bearer, "token_type": "Bearer", "expires_in": _TOKEN_SECONDS}
        return JSONResponse(issued, headers={"Cache-Control": "no-store"})

    async def policy(request: Request) -> Response:
        if not (agent := request.auth.agent):
            raise Denied("only an agent can fetch its own policy", rule="agents-only")
        member = registry.members.get(agent)
        copy = {
            "policy": registry.policies[agent].text,
            "revision": member.policy.revision if member else "",
            "skills": [skill.model_dump() for skill in member.skills.values()] if member else [],
        }
        return JSONResponse(copy)

    return [
        Route("/.well-known/jwks.json", jwks),
        Route("/oauth/token", token, methods=["POST"]),
        Route("/api/policy", policy),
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
