"""What each kind of token says. No kind passes for another, since their audiences differ."""

from typing import Self

from pydantic import Field

from trunkline.auth.principal import Principal
from trunkline_protocols.extension import Json, Value

ISSUER = "trunkline"
# A hop token's audience is an agent's name, and no name has a colon.
GATEWAY_AUDIENCE = "trunkline:gateway"
GRANT_AUDIENCE = "trunkline:grant"
FORGET = "forget"
"""A service's route for erasing tasks, and the `skill` in a token for it. Real ones have a dot."""


def principal_claims(principal: Principal) -> Json:
    claims: Json = {"sub": principal.subject, "kind": principal.kind, "roles": principal.roles}
    if principal.machine:
        claims["machine"] = True
    for agent in principal.chain:  # RFC 8693: the latest actor is outermost
        claims["act"] = {"sub": agent} | ({"act": claims["act"]} if "act" in claims else {})
    return claims


def principal_of(claims: Json) -> Principal:
    chain: list[str] = []
    actor = claims.get("act")
    while actor:
        chain.insert(0, actor["sub"])
        actor = actor.get("act")
    return Principal(
        subject=claims["sub"],
        kind=claims["kind"],
        roles=claims["roles"],
        chain=tuple(chain),
        machine=claims.get("machine", False),
    )


class HopClaims(Value):
    """The gateway's word to one service that this principal may run this one skill."""

    principal: Principal
    skill: str
    root: str
    """The task at the root of the call tree."""
    counted: bool = Field(default=False, exclude_if=lambda counted: not counted)
    """A running total bears on it, so the gateway must be told its whole input before it runs."""

    def to_claims(self) -> Json:
        return principal_claims(self.principal) | self.model_dump(exclude={"principal"})

    @classmethod
    def from_claims(cls, claims: Json) -> Self:
        skill, root, counted = claims["skill"], claims["root"], claims.get("counted", False)
        return cls(principal=principal_of(claims), skill=skill, root=root, counted=counted)


class GrantClaims(Value):
    """The gateway's word that people approved the terms with this digest."""

    sub: str
    """The id of the principal whom the approval was for."""
    jti: str
    """The approval's id."""
    root: str
    holder: str
    """The one agent that may make the effects."""
    digest: str
    deciders: dict[str, str]
    """Who decided, by their capacity: "owner", a role, or "user:NAME"."""
