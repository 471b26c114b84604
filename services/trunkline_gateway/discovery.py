"""Cards for the gateway and its agents. Each points at the gateway, and shows what is allowed."""

from importlib.metadata import version

from trunkline.auth.principal import Principal
from trunkline_gateway.authorize import may_use
from trunkline_gateway.registry import Member, Registry
from trunkline_protocols.a2a.cards import card_json
from trunkline_protocols.extension import Json, SkillSpec

_DESCRIPTION = "Routes each request to the specialist agent that can answer it."
_RELEASE = version("trunkline")


def visible(member: Member, viewer: Principal | None) -> list[SkillSpec]:
    skills = member.skills.values()
    return [skill for skill in skills if viewer and may_use(viewer, member, skill.name)]


def card_for(viewer: Principal | None, registry: Registry, base: str, agent: str) -> Json:
    """Built anew, so that no address, scheme or signature of an agent's own is left in it."""
    if agent:
        member = registry.member(agent)
        skills = visible(member, viewer)
        about = (member.card.description, member.card.version) if skills else ("", "")
        card = card_json(agent, *about, f"{base}/agents/{agent}", skills)
    else:
        skills = [skill for each in registry.members.values() for skill in visible(each, viewer)]
        card = card_json("Trunkline", _DESCRIPTION, _RELEASE, f"{base}/", skills)
    card["capabilities"]["extendedAgentCard"] = True
    return card
