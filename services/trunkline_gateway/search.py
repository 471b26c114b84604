"""Finding skills by meaning, among those that the caller may use."""

import asyncio

from trunkline.auth.principal import Principal
from trunkline_gateway.authorize import may_use
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.registry import Member, Registry
from trunkline_gateway.route import READ
from trunkline_protocols.extension import EffectKind, SkillSpec, Value


class Match(Value):
    skill: str
    agent: str
    description: str
    effect: EffectKind
    confidence: float


def usable_skills(registry: Registry, principal: Principal) -> list[tuple[Member, SkillSpec]]:
    """Those that the principal may call with no grant."""
    return [
        (member, skill)
        for member in registry.members.values()
        for skill in member.routable
        if may_use(principal, member, skill.name)
    ]


async def search(gateway: Gateway, principal: Principal, text: str) -> list[Match]:
    """The best few, ranked as though the fleet had no skills but the principal's."""
    await gateway.fitting.ready.wait()
    if (classifier := gateway.fitting.classifier) is None:
        return []
    usable = {skill.name: skill for _, skill in usable_skills(gateway.registry, principal)}
    ranking = await asyncio.to_thread(classifier.rank, text[:READ], usable)
    return [
        Match(
            skill=each.skill,
            agent=each.skill.partition(".")[0],
            description=usable[each.skill].description,
            effect=usable[each.skill].effect,
            confidence=round(each.confidence, 3),
        )
        for each in ranking.candidates
    ]
