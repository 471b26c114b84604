"""Which task or skill a message is for. Each method is tried only if those before it cannot say."""

import asyncio
import logging
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from trunkline.api.agents import Method
from trunkline.dialogue.choices import named_choice
from trunkline.models import Model
from trunkline.routing import Part, Ranking
from trunkline.routing.conversation import InHand
from trunkline_gateway.conversations import Owner
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.routing.trainer import READ, ClassifierTrainer
from trunkline_protocols.a2a import Message
from trunkline_protocols.a2a.parts import data_of, text_of
from trunkline_protocols.errors import Invalid, Unavailable
from trunkline_protocols.extension import SKILL_ID


@dataclass(frozen=True)
class Situation:
    """What bears on a route, other than the words."""

    config: Snapshot
    door: str = ""
    owner: Owner | None = None
    offered: dict[str, str] = field(default_factory=dict)
    """What we asked the caller to choose from, if this is their answer."""
    callers: tuple[str, ...] = ()
    """The agents above, to none of which the request may fall back."""
    in_hand: InHand | None = None


def named_skill(message: Message) -> str | None:
    if SKILL_ID not in message.metadata:
        return None
    skill = message.metadata.fields[SKILL_ID].string_value
    if not (0 < len(skill) <= 200 and skill.isprintable()):
        raise Invalid(f'metadata.{SKILL_ID} must be a name such as "orders.status"')
    return skill


log = logging.getLogger(__name__)
_MOST_FOR_A_MODEL = 40
_QUESTION = "Which one of these skills does the user's message ask for?"


class Router:
    """The service that chooses a skill: by name, by rule, by the classifier or by a model."""

    def __init__(self, trainer: ClassifierTrainer, model: Model | None) -> None:
        self._trainer = trainer
        self._model = model

    async def route(self, message: Message, at: Situation) -> Route:
        if skill := named_skill(message):
            in_full = not at.door or skill.startswith(f"{at.door}.")
            return Route(skill=skill if in_full else f"{at.door}.{skill}", stage="named")
        route = await self.place(text_of(message)[:READ], at)
        has_input = data_of(message) or (data_of(message) is not None and not text_of(message))
        by_a_program = route.stage == "named" and has_input
        if route.stage == "question" or by_a_program:
            return route
        missing = () if at.door or at.owner else at.config.never_seen
        return route.model_copy(update={"unconfirmed": True, "missing": missing})

    async def place(self, text: str, at: Situation) -> Route:
        if skill := named_choice(text, at.offered):
            return Route(skill=skill, stage="question")
        if at.owner:
            return await self._within(text, at, at.owner)
        among, settings = _among(at), at.config.fleet.routing
        if among is not None and len(among) == 1:
            return Route(skill=among[0], stage="named")  # the agent itself was named
        ruled, several = _rule(text, at, at.door), _usable(settings.several, at)
        if not (ruled or at.door) and (absent := _mentioned(text, at.config.never_seen)):
            return Route(skill=absent, stage="named")  # and it is told that this is unavailable
        if ruled and not several:
            return Route(skill=ruled, stage="rule")
        parts = await self._split(text, at, at.door)
        # A rule that fits one of several requests is left for that request.
        if ruled and (len(parts) == 1 or all(_rule(p.text, at, "") != ruled for p in parts)):
            return Route(skill=ruled, stage="rule")
        if len(parts) > 1:
            each = {p.ranking.candidates[0].skill: _scores(p.ranking) for p in parts}
            return Route(skill=several, stage="several", runners_up={s: each[s][s] for s in each})
        scores = _scores(parts[0].ranking)
        if parts[0].ranking.sure:
            confidence = scores.pop(best := next(iter(scores)))
            return Route(skill=best, stage="classifier", confidence=confidence, runners_up=scores)
        if skill := await self._ask_model(text, among, scores):
            return Route(skill=skill, stage="model", runners_up=scores)
        fallback = _usable(settings.fallback, at)
        stage: Method = "fallback" if fallback else "classifier"
        return Route(skill=fallback, stage=stage, runners_up=scores)

    async def place_each(self, text: str, at: Situation) -> list[tuple[str, Route]]:
        """The requests in a message, each with the route that it would take alone."""
        supervisor = (at.config.fleet.routing.several or "").partition(".")[0]
        alone = replace(at, callers=(*at.callers, supervisor))
        parts = await self._split(text, at, at.door)
        return [(part.text, await self.place(part.text, alone)) for part in parts]

    async def _within(self, text: str, at: Situation, owner: Owner) -> Route:
        """To the skill that took over, unless it is surely for another of the same agent's."""
        ranking = (await self._split(text, at, ""))[0].ranking
        scores = _scores(ranking)
        best = next(iter(scores), "")
        if ranking.sure and best.partition(".")[0] == owner.agent:
            return Route(skill=best, stage="owner", confidence=scores.pop(best), runners_up=scores)
        return Route(skill=owner.skill, stage="owner", runners_up=scores)

    async def _split(self, text: str, at: Situation, door: str) -> tuple[Part, ...]:
        await self._trainer.ready.wait()
        if (classifier := self._trainer.classifier) is None:
            return (Part(text, Ranking((), sure=False)),)
        among = _among(at) if door else None
        rule = partial(_rule, at=at, door=door)
        return await asyncio.to_thread(classifier.split, text, among, rule)

    async def _ask_model(
        self, text: str, among: list[str] | None, scores: dict[str, float]
    ) -> str | None:
        if not (self._model and text.strip()):
            return None
        skills = self._trainer.targets()
        names = [name for name in skills if among is None or name in among]
        shortlist = names if len(names) <= _MOST_FOR_A_MODEL else [n for n in scores if n in skills]
        try:
            options = {name: skills[name].description for name in shortlist}
            return await self._model.choose(_QUESTION, text, options)
        except Unavailable as error:
            log.warning("routing without the model: %s", error)
            return None


def _among(at: Situation) -> list[str] | None:
    if not at.door:
        return None
    member = at.config.member(at.door)
    skills = [skill.name for skill in member.routable]
    return skills[:1] if member.foreign else skills  # a foreign agent chooses for itself


def _rule(text: str, at: Situation, door: str) -> str | None:
    spellings = {text, unicodedata.normalize("NFKC", text)[:READ]}  # for full-width letters
    for rule in at.config.fleet.routing.rules:
        if door in ("", rule.skill.partition(".")[0]) and any(map(rule.match.search, spellings)):
            return rule.skill
    return None


def _usable(skill: str | None, at: Situation) -> str | None:
    agent = (skill or "").partition(".")[0]
    return skill if at.door in ("", agent) and agent not in at.callers else None


def _mentioned(text: str, agents: Sequence[str]) -> str | None:
    """A name as short as "it" counts only in capitals."""
    for agent in agents:
        spelt, flags = (agent, re.IGNORECASE) if len(agent) > 2 else (agent.upper(), re.NOFLAG)
        if re.search(rf"\b{re.sub('[-_]', '[-_ ]', spelt)}\b", text, flags):
            return agent
    return None


def _scores(ranking: Ranking) -> dict[str, float]:
    return {each.skill: round(each.confidence, 3) for each in ranking.candidates}
