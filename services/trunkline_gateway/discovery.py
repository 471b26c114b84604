"""Cards for the gateway and its agents. Each points at the gateway, and shows what is allowed."""

from importlib.metadata import version

from trunkline.auth.principal import Principal
from trunkline.fleet.urls import beside
from trunkline_gateway.authorize import may_use
from trunkline_gateway.registry import Member, Registry
from trunkline_protocols.a2a.cards import Endpoints, card_json
from trunkline_protocols.extension import Json, SkillSpec

_DESCRIPTION = "Routes each request to the specialist agent that can answer it."
_RELEASE = version("trunkline")


def visible(member: Member, viewer: Principal | None) -> list[SkillSpec]:
    skills = member.skills.values()
    return [skill for skill in skills if viewer and may_use(viewer, member, skill.name)]


def card_for(viewer: Principal | None, registry: Registry, base: str, agent: str) -> Json:
    """Built anew, so that no address, scheme or signature of an agent's own is left in it."""
    fleet = registry.fleet
    grpc = (fleet.grpc.public or beside(base, fleet.grpc.listen)) if fleet.grpc else ""
    url = f"{base}/agents/{agent}" if agent else f"{base}/"
    at = Endpoints(url, grpc, tenant=agent, push=bool(fleet.push_urls))
    if agent:
        member = registry.member(agent)
        skills = visible(member, viewer)
        about = (member.card.description, member.card.version) if skills else ("", "")
        card = card_json(agent, *about, at, skills)
    else:
        skills = [skill for each in registry.members.values() for skill in visible(each, viewer)]
        card = card_json("Trunkline", _DESCRIPTION, _RELEASE, at, skills)
    card["capabilities"]["extendedAgentCard"] = card["supportsAuthenticatedExtendedCard"] = True
    return card
