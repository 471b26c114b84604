"""Whether this principal, through these agents, may make this call."""

from trunkline.auth.grants import check_grant
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Verifier
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Member
from trunkline_protocols.a2a import Message
from trunkline_protocols.a2a.parts import in_metadata, input_of
from trunkline_protocols.errors import Denied
from trunkline_protocols.extension import GRANT, NEEDS_GRANT, Grant, Json


def authorize(
    hop: Hop, parent: Hop | None, member: Member, message: Message, verifier: Verifier
) -> None:
    hop.agent = member.name
    hop.effect = member.skills[hop.skill].effect
    if parent and parent.effect == "read" and hop.effect == "write":
        why = f"{parent.skill} only reads, so it cannot start the write {hop.skill}"
        raise Denied(why, rule="read-cannot-write")
    input, grant = input_of(message), in_metadata(message, GRANT, Grant)
    if grant:
        check_grant(verifier, grant, hop.claims, input)
    hop.rule = _rule(hop.principal, member, hop.skill, input, granted=grant is not None)
    if not grant and NEEDS_GRANT in member.skills[hop.skill].tags:
        raise Denied(f"{hop.skill} runs only with a grant", rule="grant.required")
    hop.input = input or {}
    hop.granted = hop.committed = grant is not None


def authorize_again(hop: Hop, member: Member, answer: Json | None = None) -> None:
    """A task can wait for days, and the policy or the user's roles may change meanwhile."""
    input = hop.input | (answer or {})
    hop.rule = _rule(hop.principal, member, hop.skill, input, granted=hop.granted)


def may_use(principal: Principal, member: Member, skill: str) -> bool:
    try:
        return skill in member.skills and bool(_rule(principal, member, skill, None, granted=False))
    except Denied:
        return False


def _rule(who: Principal, member: Member, skill: str, input: Json | None, *, granted: bool) -> str:
    """A foreign agent may run any of its skills, whichever we name."""
    return member.policy.authorize(who, skill, input, granted=granted, whole=member.foreign)
