"""A mock of six identity providers, with tokens of the shapes that their own docs give.

`https://HOST/PATH` is served at `MOCK/HOST/PATH`. The names in capitals are those of the recipes.
"""

import base64
import hashlib
import time
from dataclasses import dataclass, field
from urllib.parse import urlencode

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa
from starlette.applications import Starlette
from starlette.responses import JSONResponse, RedirectResponse
from starlette.routing import Route

SECRET = "the-clients-secret"
KEYS = {kid: rsa.generate_private_key(65537, 2048) for kid in ("usual", "v1")}
DISCOVERY = "/.well-known/openid-configuration"


@dataclass(frozen=True)
class Shapes:
    issuer: str
    subject: str
    """Whom the recipe makes of them. They are a manager."""
    id_token: dict
    access_token: dict | None
    """None if it is opaque."""
    api_tokens: list[dict] = field(default_factory=list)
    """Others that a program may send."""
    for_a_jwt: dict = field(default_factory=dict)
    """What the sign-in must ask for, or the access token is opaque."""
    for_refresh: tuple[str, str] = ("scope", "offline_access")
    client_id: str = "CLIENT_ID"


_ENTRA = {"oid": "0b1d", "tid": "TENANT_ID", "roles": ["Manager"]}
_ENTRA_V1 = _ENTRA | {"iss": "https://sts.windows.net/TENANT_ID/", "ver": "1.0", "sub": "pair-1"}
_COGNITO = {"sub": "2482", "cognito:groups": ["managers"], "auth_time": 1}
_GOOGLE = {"aud": "CLIENT_ID", "azp": "CLIENT_ID", "sub": "1104", "hd": "YOUR_DOMAIN"}
_GOOGLE |= {"email": "morgan@YOUR_DOMAIN", "email_verified": True}
PROVIDERS = {
    "Entra": Shapes(
        "https://login.microsoftonline.com/TENANT_ID/v2.0",
        "0b1d",
        _ENTRA | {"aud": "CLIENT_ID", "ver": "2.0", "sub": "pair-2"},
        _ENTRA_V1 | {"aud": "00000003-0000-0000-c000-000000000000", "scp": "openid profile"},
        [
            _ENTRA_V1 | {"aud": "api://CLIENT_ID", "appid": "other", "scp": "use"},
            _ENTRA | {"aud": "CLIENT_ID", "ver": "2.0", "sub": "pair-3", "azp": "x", "scp": "use"},
        ],
    ),
    "Okta": Shapes(
        "https://YOUR_ORG.okta.com/oauth2/default",
        "morgan@example.com",
        {"aud": "CLIENT_ID", "ver": 1, "sub": "00u1", "amr": ["pwd"]},
        {"aud": "api://default", "ver": 1, "sub": "morgan@example.com", "uid": "00u1"}
        | {"cid": "CLIENT_ID", "scp": ["openid"], "groups": ["Everyone", "Managers"]},
    ),
    "Auth0": Shapes(
        "https://AUTH0_DOMAIN/",
        "auth0|6553",
        {"aud": "CLIENT_ID", "sub": "auth0|6553"},
        {"aud": ["API_IDENTIFIER", "https://AUTH0_DOMAIN/userinfo"], "sub": "auth0|6553"}
        | {"azp": "CLIENT_ID", "scope": "openid", "permissions": ["approve:requests"]},
        [  # the API's other token profile, RFC 9068
            {"aud": "API_IDENTIFIER", "sub": "auth0|6553", "client_id": "other", "jti": "73Wa"}
            | {"permissions": ["approve:requests"]}
        ],
        for_a_jwt={"audience": "API_IDENTIFIER"},
    ),
    "Google": Shapes(
        "https://accounts.google.com",
        "1104",
        _GOOGLE,
        None,
        [_GOOGLE | {"iss": "accounts.google.com"}],
        for_refresh=("access_type", "offline"),
    ),
    "Cognito": Shapes(
        "https://cognito-idp.REGION.amazonaws.com/POOL_ID",
        "2482",
        _COGNITO | {"aud": "CLIENT_ID", "token_use": "id", "cognito:username": "morgan"},
        access := _COGNITO
        | {"client_id": "CLIENT_ID", "token_use": "access", "username": "morgan"},
        [access],
        for_refresh=("scope", "openid"),
    ),
    "Keycloak": Shapes(
        "https://KEYCLOAK_HOST/realms/REALM",
        "86a4",
        {"aud": "trunkline", "typ": "ID", "azp": "trunkline", "sub": "86a4"},
        {"aud": ["trunkline-api", "account"], "typ": "Bearer", "azp": "trunkline", "sub": "86a4"}
        | {
            "jti": "onrtac:5c1e",
            "preferred_username": "morgan",
            "realm_access": {"roles": ["offline_access", "manager"]},
        },
        for_refresh=("scope", "openid"),
        client_id="trunkline",
    ),
}


class MockProviders:
    """Whoever opens a sign-in page is signed in at once."""

    def __init__(self):
        self.url = ""
        self.grants = []
        self._asked = {}
        self.app = Starlette(
            routes=[
                Route("/keys/{kid}", self._keys),
                Route("/authorize/{name}", self._authorize),
                Route("/token/{name}", self._token, methods=["POST"]),
                Route("/{issuer:path}" + DISCOVERY, self._discovery),
            ]
        )

    def moved(self, url):
        return url.replace("https://", f"{self.url}/")

    def sign(self, name, claims, **changes):
        """A change to None removes that claim."""
        now = int(time.time())
        claims = {"iss": PROVIDERS[name].issuer, "iat": now, "exp": now + 20} | claims | changes
        claims = {key: value for key, value in claims.items() if value is not None}
        kid = "v1" if claims.get("ver") == "1.0" else "usual"
        claims["iss"] = self.moved(claims["iss"])
        return jwt.encode(claims, KEYS[kid], "RS256", {"kid": kid})

    async def _discovery(self, request):
        asked = f"https://{request.path_params['issuer']}"
        found = {
            each.issuer.rstrip("/"): (n, each.issuer, "usual") for n, each in PROVIDERS.items()
        }
        found["https://login.microsoftonline.com/TENANT_ID"] = "Entra", _ENTRA_V1["iss"], "v1"
        name, issuer, kid = found[asked]
        return JSONResponse(
            {
                "issuer": self.moved(issuer),
                "jwks_uri": f"{self.url}/keys/{kid}",
                "authorization_endpoint": f"{self.url}/authorize/{name}",
                "token_endpoint": f"{self.url}/token/{name}",
            }
        )

    async def _keys(self, request):
        kid = request.path_params["kid"]
        key = jwt.algorithms.RSAAlgorithm.to_jwk(KEYS[kid].public_key(), as_dict=True)
        return JSONResponse({"keys": [key | {"kid": kid, "use": "sig"}]})

    async def _authorize(self, request):
        asked = self._asked[code := f"code-{len(self._asked)}"] = dict(request.query_params)
        answer = urlencode({"code": code, "state": asked["state"]})
        return RedirectResponse(f"{asked['redirect_uri']}?{answer}", 302)

    async def _token(self, request):
        name, form = request.path_params["name"], dict(await request.form())
        shapes = PROVIDERS[name]
        self.grants.append(form["grant_type"])
        sent = base64.b64decode(request.headers.get("authorization", "Basic ")[6:]).decode()
        if sent != f"{shapes.client_id}:{SECRET}":
            refusal = {"error": "invalid_client", "error_description": f"who is {sent}?"}
            return JSONResponse(refusal, 401)
        asked = self._asked.get(code := form.get("code") or form["refresh_token"])
        if not asked or ("code" in form and not _proves(form, asked)):
            return JSONResponse({"error": "invalid_grant"}, 400)
        is_jwt = shapes.access_token and shapes.for_a_jwt.items() <= asked.items()
        issued = {
            "id_token": self.sign(name, shapes.id_token),
            "access_token": self.sign(name, shapes.access_token) if is_jwt else "ya29.opaque",
        }
        parameter, word = shapes.for_refresh
        if "code" in form and word in asked.get(parameter, "").split():
            issued["refresh_token"] = code
        return JSONResponse(issued)


def _proves(form, asked):
    digest = hashlib.sha256(form["code_verifier"].encode()).digest()
    challenge = base64.urlsafe_b64encode(digest).rstrip(b"=").decode()
    return (challenge, form["redirect_uri"]) == (asked["code_challenge"], asked["redirect_uri"])
