"""The words that each skill and agent is known by."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from trunkline.routing.classifier import Classifier, Ranking
from trunkline.routing.corpus import Target
from trunkline.routing.lexical import content_words
from trunkline.routing.text import normalize, spoken

_ENDING = re.compile(r"(?<=\w{3})(?:ing|es|s|e)$")
_STEM = 6
_NAME = re.compile(r"[a-z] [A-Z][a-z]{2}")


def agent_of(skill: str) -> str:
    return skill.partition(".")[0]


def by_agent(ranking: Ranking) -> dict[str, float]:
    """The confidence in each agent, which is that in its skills together. The best is first."""
    pooled: dict[str, float] = defaultdict(float)
    for each in ranking.candidates:
        pooled[agent_of(each.skill)] += each.confidence
    return dict(sorted(pooled.items(), key=lambda each: -each[1]))


def stems(text: str) -> frozenset[str]:
    return frozenset(_ENDING.sub("", word)[:_STEM] for word in content_words(normalize(text)))


class Cards:
    """The skills that words may be sent to, by agent. It never changes, so threads may share it."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self.effects = {target.skill: target.effect for target in targets}
        self.skills: dict[str, list[str]] = {}
        self.take_names = {each.skill for each in targets if any(map(_NAME.search, each.examples))}
        """The skills with a name, such as a city's, in some example."""
        self.stems: dict[str, frozenset[str]] = {}
        """Of each skill's name, description and examples."""
        self.titles: dict[str, set[str]] = {}
        """The stems of each agent's skills' names and descriptions."""
        for target in targets:
            agent, title = agent_of(target.skill), (spoken(target.skill), target.description)
            self.skills.setdefault(agent, []).append(target.skill)
            self.stems[target.skill] = _all_stems((*title, *target.examples))
            self.titles.setdefault(agent, set()).update(_all_stems(title))
        self._agents_with = Counter(stem for title in self.titles.values() for stem in title)

    def naming(self, said: frozenset[str], agent: str) -> float:
        """1 if a stem is in this agent's names and descriptions alone. Less if others have it."""
        shared = said.intersection(self.titles.get(agent, ()))
        return max((1 / self._agents_with[stem] for stem in shared), default=0)


@lru_cache(maxsize=1)
def cards_of(classifier: Classifier) -> Cards:
    return Cards(classifier.targets)


@lru_cache(maxsize=4096)  # most cards outlast a fit
def _all_stems(texts: tuple[str, ...]) -> frozenset[str]:
    return frozenset().union(*map(stems, texts))
