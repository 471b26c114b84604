"""The sections of a fleet file that say who can call: identity providers, and service accounts."""

import re
from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from trunkline.auth.principal import CLIENT
from trunkline.config.values import Algorithm, Name, Section

_SAFE_ISSUER = re.compile(
    r"(https://(\[[\da-fA-F:]+\]|[\w.-]+)|http://(localhost|127\.0\.0\.1|\[::1\]))(:\d{1,5})?(/\S*)?"
)
ENTRA_V2 = "/v2.0"
_GOOGLE = "https://accounts.google.com"
_OUR_PARAMETERS = frozenset(
    {"client_id", "client_secret", "redirect_uri", "response_type", "response_mode", "scope"}
    | {"state", "code_challenge", "code_challenge_method"}
)


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _usable(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", secret.get_secret_value()):
        raise ValueError("a secret must be printable ASCII, not empty, with no space at either end")
    return secret


_Text = Annotated[str, Field(min_length=1)]
_Secret = Annotated[SecretStr, AfterValidator(_usable)]
_Texts = Annotated[
    tuple[_Text, ...],
    Field(min_length=1),
    BeforeValidator(_listed, json_schema_input_type=str | list[str]),
]
_Allowed = Annotated[
    tuple[str | bool, ...],
    Field(min_length=1),
    BeforeValidator(_listed, json_schema_input_type=str | bool | list[str]),
]


class Oidc(Section):
    """An OpenID Connect provider, and how its tokens become users with roles."""

    issuer: _Texts
    """The provider's URL. In a list, the others are further spellings of it that its tokens have.
    """
    audience: _Texts
    """A token must be for one of these, or for the gateway's own URL."""
    algorithms: Annotated[tuple[Algorithm, ...], Field(min_length=1)] = ("RS256", "ES256")
    """The algorithms with which a token may be signed."""
    clock_skew_seconds: Annotated[int, Field(ge=0, le=600)] = 60
    """How far the provider's clock may differ from the gateway's."""
    require: dict[str, _Allowed] = {}
    """Claims that every token must have, each with the value or values that it may have."""
    subject_claim: str = "sub"
    """The claim that names the user."""
    roles_claim: str = "groups"
    """The claim that has the user's groups or roles."""
    roles: dict[str, str] = {}
    """From a value of `roles_claim` to a role in the fleet. Any other value gives none."""
    default_roles: tuple[str, ...] = ()
    """Roles that every user of this provider has."""
    client_id: str | None = None
    """The client with which `trunkline login` and the console sign people in."""
    client_secret: _Secret | None = None
    """That client's secret. It never leaves the gateway, except for the provider."""
    scope: str = "openid"
    """The scopes that are asked for at sign-in, with spaces between them."""
    authorization_params: dict[str, str] = {}
    """Parameters to add to the address of the provider's sign-in page."""

    @property
    def url(self) -> str:
        return self.issuer[0]

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if not _SAFE_ISSUER.fullmatch(self.url):  # or its keys could be swapped in transit
            raise ValueError("the issuer must be https://, unless it is on this machine")
        if self.url.endswith(ENTRA_V2):  # its tenants share keys, and must not share users
            tenant = self.url.split("/")[-2]
            if not all(f"/{tenant}/" in each for each in self.issuer):
                raise ValueError("another tenant's issuer belongs under identity.providers")
        if self.client_secret and not self.client_id:
            raise ValueError("client_secret needs a client_id")
        for name in _OUR_PARAMETERS.intersection(self.authorization_params):
            raise ValueError(f"authorization_params cannot set {name}")
        if self.url.rstrip("/") == _GOOGLE and "require" not in self.model_fields_set:
            raise ValueError(
                "anyone can get a Google account: set `require: {hd: YOUR-DOMAIN}`, "
                "or `require: {}` to let them all in"
            )
        return self


class Identity(Section):
    """Whose tokens the gateway accepts. See docs/how-to/set-up-sign-in.md."""

    hop_token_seconds: Annotated[int, Field(ge=2, le=3600)] = 60
    """The life of the token that the gateway sends with each call to an agent."""
    oidc: Oidc | None = None
    """The company's sign-in provider."""
    providers: dict[Name, Oidc] = {}
    """Further providers. The users of each are known as `NAME:SUBJECT`."""
    local_users: bool = True
    """Whether tokens from `trunkline token` are accepted."""

    @property
    def every_provider(self) -> dict[str, Oidc]:
        """By name, which for `oidc` is ""."""
        return ({"": self.oidc} if self.oidc else {}) | self.providers

    def name_of(self, issuer: object) -> str | None:
        """That of the provider whose tokens have this `iss`, if there is one."""
        named = self.every_provider.items()
        return next((name for name, each in named if issuer in each.issuer), None)

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        for problem in self._problems():
            raise ValueError(problem)
        return self

    def _problems(self) -> Iterator[str]:
        if not (self.local_users or self.every_provider):
            yield "with `local_users: false`, set `oidc:`, or nobody can call"
        if CLIENT in self.providers:
            yield f"a provider cannot be named {CLIENT}, which marks service accounts"
        for name, each in self.providers.items():
            for issuer in each.issuer:
                if (other := self.name_of(issuer)) not in (name, None):
                    yield f"{section_of(name)} has the same issuer as {section_of(other or '')}"


def section_of(provider: str) -> str:
    """Where in the fleet file the provider of that name is set."""
    return f"identity.providers.{provider}" if provider else "identity.oidc"


class ServiceAccount(Section):
    """A caller that serves nothing, such as a nightly job."""

    secret: _Secret
    """Its credential. It calls with `NAME:SECRET`, or gets a token at `/oauth/token`."""
    roles: tuple[_Text, ...] = ()
    """The roles that it has."""
    owners: tuple[_Text, ...] = ()
    """The users of whom any one decides, when a skill asks for the approval of its caller."""
