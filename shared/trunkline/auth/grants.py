"""Whether a grant covers the call that came with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from trunkline.auth.claims import GRANT_AUDIENCE, GrantClaims, HopClaims
from trunkline.auth.tokens import Issuer, Verifier
from trunkline_protocols.errors import Denied, Unauthenticated
from trunkline_protocols.extension import Effect, Grant, Json


@dataclass(frozen=True)
class Granted:
    """A verified grant, and the place in it of the effect that this call makes."""

    approval_id: str
    """The approval's id. Store it and `position` with the write, to make that only once."""
    position: int
    """The place of this call's write in `effects`."""
    effects: tuple[Effect, ...]
    """All the writes that were approved."""
    approvers: frozenset[str]
    """As what each person agreed: "owner", a role, or "user:NAME" for one who was named."""
    deciders: Mapping[str, str] = field(default_factory=dict)
    """The user behind each of those."""


def check_grant(
    keys: Verifier | Issuer, grant: Grant, hop: HopClaims, input: Json | None
) -> Granted:
    try:
        claims = GrantClaims.model_validate(keys.verify(grant.token, GRANT_AUDIENCE))
    except Unauthenticated as error:
        raise Denied(f"the grant does not verify ({error})", rule="grant.signature") from None
    if claims.digest != grant.terms.digest:
        raise Denied("the grant's terms are not the ones that were approved", rule="grant.terms")
    if (claims.sub, claims.root, claims.holder) != (hop.principal.id, hop.root, hop.principal.via):
        raise Denied("the grant was given for another user, task or agent", rule="grant.holder")
    position = grant.terms.position(hop.skill, input)
    if position is None:
        why = f"this call to {hop.skill} is not one of the approved effects"
        raise Denied(why, rule="grant.effects")
    deciders = claims.deciders
    return Granted(claims.jti, position, grant.terms.effects, frozenset(deciders), deciders)
