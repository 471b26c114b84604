"""Where a message's words send it, with no conversation in view."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from trunkline.routing.cards import Cards, agent_of, by_agent, cards_of
from trunkline.routing.classifier import Classifier, Part, Ranking
from trunkline.routing.index import is_sure
from trunkline.routing.query import Query

FOR_THE_AGENT = "the words ask for this agent"
IN_SCOPE = 0.8
"""How sure it must be that a message is for some skill, before an agent's skills count as one."""


@dataclass(frozen=True)
class Decision:
    """Where a message goes, and why."""

    skill: str | None
    stage: Literal["rule", "several", "classifier", "conversation"]
    why: str
    confidence: float | None = None
    runners_up: dict[str, float] = field(default_factory=dict)
    sure: bool = True
    """If not, a model or a fallback comes first, and `skill` is only better than a question."""


@dataclass(frozen=True)
class Reading:
    """One message, as a fleet's rules and classifier see it. Each works on it at most once."""

    text: str
    classifier: Classifier
    kit: Collection[str] = ()
    """The agents that run the skill that is named. The others choose for themselves."""
    rule: Callable[[str], str | None] = lambda text: None
    several: str | None = None
    """The skill for a message with more than one request in it."""
    among: Collection[str] | None = None

    def by_rule(self) -> Decision | None:
        """A rule that fits one of several requests is left for that request."""
        if (skill := self.rule(self.text)) is None:
            return None
        parts = self._parts if self.several else ()
        if len(parts) > 1 and any(self.rule(part.text) == skill for part in parts):
            return None
        return Decision(skill, "rule", "a rule matched")

    def as_several(self) -> Decision | None:
        """Requests that are all for one agent without the kit are one message to it."""
        if len(self._parts) == 1:
            return None
        bests = [part.ranking.candidates[0] for part in self._parts]
        agent, *others = {agent_of(each.skill) for each in bests}
        if not (others or agent in self.kit):
            return self.to(bests[0].skill, FOR_THE_AGENT, bests[0].confidence)
        scores = {each.skill: round(each.confidence, 3) for each in bests}
        return Decision(self.several, "several", "it holds several requests", None, scores)

    def by_classifier(self) -> Decision | None:
        """An agent without the kit chooses its own skill, so a doubt between two is no doubt."""
        if self.ranking.sure:
            return self.to(self.ranking.candidates[0].skill, "the words ask for this skill")
        pooled = by_agent(self.ranking)
        agent = next(iter(pooled), None)
        if agent is None or agent in self.kit or sum(pooled.values()) < IN_SCOPE:
            return None
        # It reads the words before it writes, so it is enough that it is likelier than not.
        if is_sure(pooled, agent, "read"):
            return self.to(self.skill_of(agent), FOR_THE_AGENT, pooled[agent])
        return None

    def unsure(self) -> Decision:
        return Decision(None, "classifier", "no skill is sure", None, self.scores, sure=False)

    def to(self, skill: str, why: str, confidence: float | None = None) -> Decision:
        confidence = self.scores.get(skill) if confidence is None else round(confidence, 3)
        others = {other: score for other, score in self.scores.items() if other != skill}
        return Decision(skill, "classifier", why, confidence, others)

    def skill_of(self, agent: str) -> str:
        """Its likeliest, or else its first."""
        ranked = (skill for skill in self.scores if agent_of(skill) == agent)
        return next(ranked, None) or self.cards.skills[agent][0]

    @property
    def cards(self) -> Cards:
        return cards_of(self.classifier)

    @cached_property
    def query(self) -> Query:
        return self.classifier.query(self.text)

    @cached_property
    def ranking(self) -> Ranking:
        """Of the whole text."""
        if len(self._parts) > 1:
            return self.classifier.rank_query(self.query, self.among)
        return self._parts[0].ranking

    @cached_property
    def scores(self) -> dict[str, float]:
        return {each.skill: round(each.confidence, 3) for each in self.ranking.candidates}

    @cached_property
    def _parts(self) -> tuple[Part, ...]:
        return self.classifier.split_query(self.query, self.among, self.rule)
