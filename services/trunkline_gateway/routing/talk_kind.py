"""Whether a message is small talk: by the patterns, and then by its meaning."""

import asyncio
from collections.abc import Awaitable, Callable

from trunkline.dialogue.small_talk import Talk, small_talk
from trunkline.dialogue.small_talk.hints import (
    could_be_an_answer,
    is_in_the_words_of,
    possible_wishes,
)
from trunkline.routing.small_talk import courtesy_with_a_name, may_be_courtesy
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.routing.router import Router

_SURE_STAGES = ("rule", "classifier", "several", "question")


async def talk_in(
    text: str,
    router: Router,
    config: Snapshot,
    route_alone: Callable[[], Awaitable[Route]],
    *,
    opens: bool,
    answers: bool,
) -> Talk | None:
    """`opens` says that no agent is in hand, and `answers` that a question has just been asked."""

    async def fits_a_skill() -> bool:
        route = await route_alone()
        return bool(route.skill) and route.stage in _SURE_STAGES

    talk = small_talk(text)
    if talk is Talk.PERSON or (talk is None and await _wishes_for_a_person(text, router, answers)):
        return None if _is_a_skills_own(text, await route_alone(), config) else Talk.PERSON
    if talk or answers or not may_be_courtesy(text):
        return talk
    # An opening message is routed alone in any case. For another, that would be extra work.
    if opens and await fits_a_skill():
        return None
    if not (talk := courtesy_with_a_name(text)) and (reader := await router.talk_reader()):
        talk = await asyncio.to_thread(reader.courtesy, text)
    return None if talk and await fits_a_skill() else talk


async def _wishes_for_a_person(text: str, router: Router, answers: bool) -> bool:
    if not possible_wishes(text) or (answers and could_be_an_answer(text)):
        return False
    reader = await router.talk_reader()
    return reader is not None and await asyncio.to_thread(reader.asks_for_a_person, text)


def _is_a_skills_own(text: str, route: Route, config: Snapshot) -> bool:
    """As "escalate this" is, in a fleet that has a skill for escalating a ticket."""
    member = config.members.get((route.skill or "").partition(".")[0])
    if not (member and route.stage == "classifier"):
        return False
    skill = member.skills.get(route.skill or "")
    return skill is not None and is_in_the_words_of(text, (skill.description, *skill.examples))
