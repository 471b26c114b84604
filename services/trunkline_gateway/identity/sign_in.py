"""The gateway as a client of an identity provider, for the console and for `trunkline login`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlencode

import httpx

from trunkline.auth.oidc import Client, Offer, discover
from trunkline.fleet.identity import Identity, Oidc, section_of
from trunkline_protocols.errors import Invalid, NotFound

CALLBACK = "/console/callback"
EXCHANGE = "/oauth/login"
_GRANTS = {
    "authorization_code": ("code", "code_verifier"),
    "refresh_token": ("refresh_token",),
}
"""Never `client_credentials`, with which anyone could get the client's own token."""
_TERMINAL = re.compile(r"login-([1-9][0-9]{0,4})\.[\w-]+")


@dataclass(frozen=True)
class SignIn:
    """One provider at which people can sign in."""

    name: str
    settings: Oidc
    client_id: str

    @classmethod
    def every(cls, identity: Identity) -> list[Self]:
        providers = identity.every_provider.items()
        return [cls(name, each, each.client_id) for name, each in providers if each.client_id]

    @classmethod
    def named(cls, identity: Identity, name: str | None) -> Self:
        """With no name, the first."""
        for each in cls.every(identity):
            if name in (None, each.name):
                return each
        setting = f"{section_of((name or '')[:40])}.client_id"
        raise NotFound(f"this fleet has no {setting} to sign in with")

    def offer(self, base_url: str) -> Offer:
        """All that someone needs to begin. It is public."""
        settings = self.settings
        by_id_token = self.client_id in settings.audience
        return Offer(
            issuer=settings.url,
            client_id=self.client_id,
            audience=self.client_id if by_id_token else settings.audience[0],
            scope=settings.scope,
            parameters=settings.authorization_params,
            redirect_uri=base_url + CALLBACK if settings.client_secret else None,
            exchange=f"{EXCHANGE}?provider={self.name}" if settings.client_secret else None,
        )

    async def granted(self, http: httpx.AsyncClient, grant: Mapping[str, str]) -> Client:
        endpoint = (await discover(http, self.settings.url)).token_endpoint
        secret = self.settings.client_secret
        client = self.offer("").client(endpoint)
        return await client.granted(http, grant, secret.get_secret_value() if secret else "")


def terminals_grant(form: Mapping[str, str], base_url: str) -> dict[str, str]:
    """Of what `trunkline login` sent, only that which we will add the client's secret to."""
    kind = form.get("grant_type", "")
    if kind not in _GRANTS or not all(form.get(name) for name in _GRANTS[kind]):
        raise Invalid("send an authorization_code with its code_verifier, or a refresh_token")
    grant = {name: form[name] for name in ("grant_type", *_GRANTS[kind])}
    return grant | ({"redirect_uri": base_url + CALLBACK} if "code" in grant else {})


def terminal_waiting_for(answer: Mapping[str, str]) -> str | None:
    """Where on the person's own machine to send the provider's answer, if `login` asked for it."""
    if found := _TERMINAL.fullmatch(answer.get("state", "")):
        return f"http://127.0.0.1:{found[1]}/callback?{urlencode(answer)}"
    return None
