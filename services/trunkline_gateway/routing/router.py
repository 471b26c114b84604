"""Which task or skill a message is for. Each method is tried only if those before it cannot say."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from trunkline.dialogue.choices import named_choice
from trunkline.frozen import replace
from trunkline.models import Model
from trunkline.routing import Part, Ranking
from trunkline.routing.conversation import InHand, decide, reason
from trunkline.routing.reading import Decision, Reading
from trunkline.routing.rules import matching_rule
from trunkline.routing.small_talk import TalkReader
from trunkline_gateway.callers import Caller
from trunkline_gateway.conversations import Owner
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.routing.trainer import READ, ClassifierTrainer
from trunkline_gateway.routing.worker import Worker
from trunkline_protocols.a2a import Message
from trunkline_protocols.a2a.parts import data_of, text_of
from trunkline_protocols.errors import Invalid, TrunklineError
from trunkline_protocols.extension import SKILL_ID


@dataclass(frozen=True)
class Situation:
    """What bears on a route, other than the words."""

    caller: Caller
    owner: Owner | None = None
    offered: dict[str, str] = field(default_factory=dict)
    """What we asked the caller to choose from, if this is their answer."""
    callers: tuple[str, ...] = ()
    """The agents above, to none of which the request may fall back."""
    in_hand: InHand | None = None
    message_id: str = ""

    @property
    def config(self) -> Snapshot:
        return self.caller.config

    @property
    def door(self) -> str:
        return self.caller.door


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

    def __init__(self, trainer: ClassifierTrainer) -> None:
        self._trainer = trainer
        self._worker = Worker()
        self.model_for: Callable[[Caller, str], Model] | None = None
        """The routing model, as it is charged for a caller's message of some id."""

    async def route(self, message: Message, at: Situation) -> Route:
        if skill := named_skill(message):
            in_full = not at.door or skill.startswith(f"{at.door}.")
            return Route(skill=skill if in_full else f"{at.door}.{skill}", stage="named")
        route = await self.place(
            text_of(message)[:READ], replace(at, message_id=message.message_id)
        )
        has_input = data_of(message) or (data_of(message) is not None and not text_of(message))
        by_a_program = route.stage == "named" and has_input
        if route.stage == "question" or by_a_program:
            return route
        missing = () if at.door or at.owner else at.config.never_seen
        return route.model_copy(update={"unconfirmed": True, "missing": missing})

    async def place(self, text: str, at: Situation) -> Route:
        if skill := named_choice(text, at.offered):
            why = reason(at.in_hand, skill, "the user chose")
            return Route(skill=skill, stage="question", why=why)
        if at.owner:
            return await self._within(text, at, at.owner)
        among, settings = _among(at), at.config.fleet.routing
        if skill := _only_skill(at, among):
            return Route(skill=skill, stage="named")  # the agent itself was named
        corrected, several = self._trainer.corrected(text), _usable(settings.several, at)
        ruled = None if corrected else _rule(text, at, at.door)
        if not (corrected or ruled or at.door) and (
            absent := _mentioned(text, at.config.never_seen)
        ):
            why = reason(at.in_hand, absent, "it names an agent that has never been up")
            return Route(skill=absent, stage="named", why=why)  # and is told so
        if ruled and not (several or at.in_hand):
            return Route(skill=ruled, stage="rule")  # with no wait for the classifier
        found = await self._decide(text, at, several, is_ruled=bool(ruled))
        route = Route(**{name: value for name, value in vars(found).items() if name != "sure"})
        if found.sure:
            return route
        if not corrected and (skill := await self._ask_model(text, at, found.runners_up)):
            why = reason(at.in_hand, skill, "the routing model chose")
            return Route(skill=skill, stage="model", runners_up=found.runners_up, why=why)
        if skill := _usable(settings.fallback, at):
            why = reason(at.in_hand, skill, "nothing but the fallback fits")
            return Route(skill=skill, stage="fallback", runners_up=found.runners_up, why=why)
        return route

    async def place_each(self, text: str, at: Situation) -> list[tuple[str, Route]]:
        """The requests in a message, each with the route that it would take alone."""
        supervisor = (at.config.fleet.routing.several or "").partition(".")[0]
        alone = replace(at, callers=(*at.callers, supervisor), in_hand=None)
        parts = await self._split(text, at, at.door)
        return [(part.text, await self.place(part.text, alone)) for part in parts]

    async def talk_reader(self) -> TalkReader | None:
        """There is none without an encoder."""
        await self._trainer.ready.wait()
        return self._trainer.talk_reader

    async def _decide(
        self, text: str, at: Situation, several: str | None, is_ruled: bool
    ) -> Decision:
        await self._trainer.ready.wait()
        rule = partial(_rule, at=at, door=at.door)
        if (classifier := self._trainer.classifier) is None:
            ruled = rule(text)
            return Decision(ruled, "rule" if ruled else "classifier", "", sure=bool(ruled))
        seconds = at.config.fleet.routing.conversation_seconds
        words = Reading(text, classifier, at.config.runs_what_is_named, rule, several, _among(at))
        work = partial(decide, words, _in_hand(at), seconds)
        return await self._worker.run(work, None if is_ruled else words.query.prepare)

    async def _within(self, text: str, at: Situation, owner: Owner) -> Route:
        """To the skill that took over, unless it is surely for another of the same agent's."""
        ranking = (await self._split(text, at, ""))[0].ranking
        scores = _scores(ranking)
        best, skill, confidence = next(iter(scores), ""), owner.skill, None
        if ranking.sure and best.partition(".")[0] == owner.agent:
            skill, confidence = best, scores.pop(best)
        why = "Stayed: the conversation was handed over to this agent."
        return Route(skill=skill, stage="owner", confidence=confidence, runners_up=scores, why=why)

    async def _split(self, text: str, at: Situation, door: str) -> tuple[Part, ...]:
        await self._trainer.ready.wait()
        if (classifier := self._trainer.classifier) is None:
            return (Part(text, Ranking((), sure=False)),)
        among = _among(at) if door else None
        rule = partial(_rule, at=at, door=door)
        return await self._worker.run(partial(classifier.split, text, among, rule))

    async def _ask_model(self, text: str, at: Situation, scores: dict[str, float]) -> str | None:
        if not (self.model_for and text.strip()):
            return None
        skills, among = self._trainer.targets(), _among(at)
        names = [name for name in skills if among is None or name in among]
        shortlist = names if len(names) <= _MOST_FOR_A_MODEL else [n for n in scores if n in skills]
        try:
            options = {name: skills[name].description for name in shortlist}
            return await self.model_for(at.caller, at.message_id).choose(_QUESTION, text, options)
        except TrunklineError as error:
            log.warning("routing without the model: %s", error)
            return None


def _in_hand(at: Situation) -> InHand | None:
    """Without the agents that can no longer be sent words, or not by this door."""

    def is_reachable(agent: str) -> bool:
        member = at.config.members.get(agent)
        return bool(member and member.routable and _usable(agent, at))

    hand = at.in_hand
    if not (hand and is_reachable(hand.agent)):
        return None
    member, earlier = at.config.members[hand.agent], tuple(filter(is_reachable, hand.earlier))
    if member.is_tool_server and hand.skill not in (each.name for each in member.routable):
        return None
    is_gone = member.foreign and hand.skill not in member.skills
    skill = member.routable[0].name if is_gone else hand.skill
    return replace(hand, skill=skill, earlier=earlier)


def _among(at: Situation) -> list[str] | None:
    if not at.door:
        return None
    member = at.config.member(at.door)
    skills = [skill.name for skill in member.routable]
    return skills[:1] if member.foreign else skills  # a foreign agent chooses for itself


def _only_skill(at: Situation, among: list[str] | None) -> str | None:
    """The one skill behind this door. A tool with no examples is reached only by its name."""
    if among is None:
        return None
    member = at.config.member(at.door)
    if member.is_tool_server and len(member.skills) != 1 and not among:
        why = f"name one of its tools in metadata.{SKILL_ID}, or give them examples in its entry"
        raise Invalid(f"{at.door} is a tool server, and takes no request in words: {why}")
    skills = list(member.skills) if member.is_tool_server else among
    return skills[0] if len(skills) == 1 else None


def _rule(text: str, at: Situation, door: str) -> str | None:
    rules = (
        r for r in at.config.fleet.routing.rules if r.skill.partition(".")[0] in at.config.agents
    )
    return matching_rule([*rules], text, door)


def _usable(skill: str | None, at: Situation) -> str | None:
    agent = (skill or "").partition(".")[0]
    is_there = agent in at.config.agents  # a team can remove one that the fleet file names
    return skill if is_there and at.door in ("", agent) and agent not in at.callers else None


def _mentioned(text: str, agents: Sequence[str]) -> str | None:
    """A name as short as "it" counts only in capitals."""
    for agent in agents:
        spelt, flags = (agent, re.IGNORECASE) if len(agent) > 2 else (agent.upper(), re.NOFLAG)
        if re.search(rf"\b{re.sub('[-_]', '[-_ ]', spelt)}\b", text, flags):
            return agent
    return None


def _scores(ranking: Ranking) -> dict[str, float]:
    return {each.skill: round(each.confidence, 3) for each in ranking.candidates}
