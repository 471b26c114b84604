"""What an entry says of signing its users in to a tool server."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from trunkline.config.values import Section, Url, UrlPattern, must_be

_OUR_PARAMETERS = frozenset(
    {"response_type", "response_mode", "client_id", "redirect_uri", "scope", "state", "resource"}
    | {"code_challenge", "code_challenge_method"}
)

_Scopes = Annotated[
    str,
    Field(pattern=r"^[ !#-\[\]-~]*$", max_length=2000),
    must_be("OAuth scopes, with spaces between them"),
]


class UserSignIn(Section):
    """How users sign in to one tool server. What is left out is discovered from the server.

    See docs/how-to/connect-user-accounts.md.
    """

    issuer: Url | None = None
    """The sign-in provider. By default it is the first that the server names."""
    client_id: Annotated[str, Field(min_length=1, max_length=2000)] | None = None
    """A client that you have registered there. By default the gateway registers one."""
    client_secret: SecretStr | None = None
    """That client's secret."""
    scope: _Scopes | None = None
    """The scopes to ask for. By default they are those that the server asks for."""
    authorization_params: dict[str, str] = {}
    """Parameters to add to the address of the provider's sign-in page."""
    urls: tuple[UrlPattern, ...] = ()
    """Where else the provider's endpoints may be."""
    expire_seconds: Annotated[float, Field(gt=0, le=86_400)] = 1800
    """How long a sign-in link works, and its task waits."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.client_secret and not self.client_id:
            raise ValueError("`client_secret` needs `client_id`")
        if self.client_id and not self.issuer:
            raise ValueError(
                "`client_id` needs `issuer`, or the server could choose who is sent it"
            )
        if ours := sorted(_OUR_PARAMETERS.intersection(self.authorization_params)):
            raise ValueError(f"`authorization_params` cannot have {ours[0]}")
        return self


DISCOVERED = UserSignIn()


def _section_or_switch(given: object) -> object:
    """So that a mistake in the section is reported alone."""
    return UserSignIn.model_validate(given) if isinstance(given, dict) else given


SignInSetting = Annotated[bool | UserSignIn | None, BeforeValidator(_section_or_switch)]
