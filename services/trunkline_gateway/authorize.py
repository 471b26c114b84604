"""Whether this principal, through these agents, may make this call."""

from pydantic import ValidationError

from trunkline.auth.grants import check_grant
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Verifier
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Member
from trunkline_protocols.a2a import Message
from trunkline_protocols.a2a.parts import input_of, to_json
from trunkline_protocols.errors import Denied, Invalid, explain
from trunkline_protocols.extension import GRANT, Grant, Json


def authorize(
    hop: Hop, parent: Hop | None, member: Member, message: Message, verifier: Verifier
) -> None:
    hop.agent, hop.agent_version = member.name, member.card.version
    hop.effect = member.skills[hop.skill].effect
    if parent and parent.effect == "read" and hop.effect == "write":
        raise Denied(f"{parent.skill} only reads, so it cannot start the write {hop.skill}")
    input, grant = input_of(message), _grant_in(message)
    if grant:
        check_grant(verifier, grant, hop.claims, input)
    hop.rule = _rule(hop.principal, member, hop.skill, input, granted=grant is not None)
    hop.committed = grant is not None


def authorize_again(hop: Hop, member: Member, answer: Json | None = None) -> None:
    """A task can wait for days, and the policy or the user's roles may change meanwhile."""
    first = input_of(hop.task.history[0]) or {}
    hop.rule = _rule(
        hop.principal, member, hop.skill, first | (answer or {}), granted=hop.committed
    )


def may_use(principal: Principal, member: Member, skill: str) -> bool:
    try:
        return skill in member.skills and bool(_rule(principal, member, skill, None, granted=False))
    except Denied:
        return False


def _rule(who: Principal, member: Member, skill: str, input: Json | None, *, granted: bool) -> str:
    try:
        rule = member.policy.authorize(who, skill, input, granted=granted)
        if member.foreign:  # it may run any of its skills, whichever we name
            for other in member.skills.keys() - {skill}:
                member.policy.authorize(who, other, input, granted=granted)
    except Invalid as error:
        raise Invalid(f"bad input for {skill}: {error}") from None
    return rule


def _grant_in(message: Message) -> Grant | None:
    if GRANT not in message.metadata:
        return None
    try:
        return Grant.model_validate(to_json(message.metadata)[GRANT])
    except ValidationError as error:
        raise Denied(f"the grant is malformed: {explain(error)}") from None
