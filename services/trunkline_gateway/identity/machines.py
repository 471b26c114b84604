"""How each identity provider marks a token that it gave to a program."""

import re

from trunkline_protocols.extension import Json

_CLIENT_CLAIMS = ("client_id", "azp", "cid", "appid")


def is_machine(claims: Json, subject: str) -> bool:
    """Whether the token was issued to a program, with no person signed in.

    `subject` stands in for `sub`, which some providers leave out when there is no user.
    """
    claims = {"sub": subject} | claims
    providers = _rfc_9068, _auth0, _cognito, _entra, _google, _keycloak, _okta
    return any(marks_it(claims) for marks_it in providers)


def _rfc_9068(claims: Json) -> bool:
    """The client is its own subject."""
    return claims["sub"] in _clients(claims)


def _auth0(claims: Json) -> bool:
    return claims.get("gty") == "client-credentials" or str(claims["sub"]).endswith("@clients")


def _cognito(claims: Json) -> bool:
    is_access_token = claims.get("token_use") == "access" and "client_id" in claims
    return is_access_token and "username" not in claims


def _entra(claims: Json) -> bool:
    """`idtyp` is optional. In B2C a person's `sub` is their `oid` too, but they have signed in."""
    if "idtyp" in claims:
        return bool(claims["idtyp"] == "app")
    return claims.get("oid") == claims["sub"] and not claims.keys() & {"scp", "auth_time"}


def _google(claims: Json) -> bool:
    return any(str(claims.get(name)).endswith(".gserviceaccount.com") for name in ("email", "azp"))


def _keycloak(claims: Json) -> bool:
    """A client's scopes can leave out any mark but the last, which newer versions put in `jti`."""
    accounts = [f"service-account-{client}".lower() for client in _clients(claims)]
    return (
        str(claims.get("preferred_username")).lower() in accounts
        or bool(claims.keys() & {"clientHost", "clientAddress"})
        or bool(re.match(r"[a-z]{4}cc:", str(claims.get("jti"))))
    )


def _okta(claims: Json) -> bool:
    """`sub` can be set to anything there, but only a user has a `uid`."""
    return claims.keys() >= {"cid", "scp"} and "uid" not in claims


def _clients(claims: Json) -> list[object]:
    return [claims[name] for name in _CLIENT_CLAIMS if name in claims]
