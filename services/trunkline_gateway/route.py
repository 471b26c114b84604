"""Which skill a request is for: the one it names, then rules, then the classifier, then we ask."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from trunkline.background import in_background
from trunkline.choices import named
from trunkline.fleet.model import Routing
from trunkline.routing import DEFAULT_ENCODER, Classifier, Encoder, Target, load_encoder
from trunkline_gateway.hops import Route
from trunkline_gateway.registry import Member, Registry
from trunkline_protocols.a2a import Message
from trunkline_protocols.a2a.parts import text_of, to_json
from trunkline_protocols.errors import Invalid, TrunklineError
from trunkline_protocols.extension import NEEDS_GRANT, SKILL_ID

log = logging.getLogger(__name__)
_READ = 2000
"""How many characters routing reads, which bounds what a rule or the encoder can cost."""


def named_skill(message: Message) -> str | None:
    if SKILL_ID not in message.metadata:
        return None
    skill = to_json(message.metadata)[SKILL_ID]
    if not (isinstance(skill, str) and 0 < len(skill) <= 200 and skill.isprintable()):
        raise Invalid(f'metadata.{SKILL_ID} must be a name such as "orders.status"')
    return skill


class Router:
    def __init__(self, settings: Routing, registry: Registry) -> None:
        self._settings = settings
        self._registry = registry
        self._classifier: Classifier | None = None
        self._fitted_on: dict[str, Member] = {}
        self.ready = asyncio.Event()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with in_background(self._keep_fitted()):
            yield

    def knows(self, member: Member) -> bool:
        fitted = self._fitted_on.get(member.name)
        return fitted is not None and fitted.skills is member.skills

    async def route(self, message: Message, door: str, offered: dict[str, str]) -> Route:
        """`offered` is what we asked the caller to choose from, if this is their answer."""
        if skill := named_skill(message):
            if door and not skill.startswith(f"{door}."):
                skill = f"{door}.{skill}"
            return Route(skill=skill, stage="named")
        text = text_of(message)[:_READ]
        if skill := named(text, offered):
            return Route(skill=skill, stage="question")
        for rule in self._settings.rules:
            if door in ("", rule.skill.partition(".")[0]) and rule.match.search(text):
                return Route(skill=rule.skill, stage="rule")
        return await self._classify(text, self._registry.member(door) if door else None)

    async def _classify(self, text: str, door: Member | None) -> Route:
        among = [target.skill for target in _targets(door)] if door else None
        if among and door and (len(among) == 1 or door.foreign):
            return Route(skill=among[0], stage="named")  # the agent itself was named
        await self.ready.wait()
        if self._classifier is None or among == [] or not text.strip():
            return Route(skill=None, stage="classifier")
        ranking = await asyncio.to_thread(self._classifier.rank, text, among)
        scores = {each.skill: round(each.confidence, 3) for each in ranking.candidates}
        if not ranking.sure:
            return Route(skill=None, stage="classifier", runners_up=scores)
        best = ranking.candidates[0].skill
        return Route(skill=best, stage="classifier", confidence=scores.pop(best), runners_up=scores)

    async def _keep_fitted(self) -> None:
        """Requests go on using the last classifier while the next is fitted."""
        encoder = await asyncio.to_thread(_encoder, self._settings.encoder)
        while True:
            self._registry.changed.clear()
            members = dict(self._registry.members)
            try:
                if targets := [target for each in members.values() for target in _targets(each)]:
                    self._classifier = await asyncio.to_thread(Classifier, targets, encoder=encoder)
            except Exception:
                log.exception("cannot fit the classifier; keeping the last one")
            self._fitted_on = members
            self.ready.set()
            await self._registry.changed.wait()


def _targets(member: Member) -> list[Target]:
    return [
        Target(skill.name, skill.description, skill.examples, skill.effect)
        for skill in member.skills.values()
        if NEEDS_GRANT not in skill.tags
    ]


def _encoder(model: str) -> Encoder | None:
    if model == "none":
        return None
    try:
        return load_encoder(DEFAULT_ENCODER if model == "default" else model)
    except TrunklineError as error:
        log.warning("routing on lexical features alone: %s", error)
        return None
