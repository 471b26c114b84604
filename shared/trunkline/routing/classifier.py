"""Rank skills for a text, and say whether the best one is sure enough to act on."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from trunkline.routing.clauses import Span, possible_requests
from trunkline.routing.confidence import Belief, Effect, blend
from trunkline.routing.encoder import Encoder
from trunkline.routing.index import Index
from trunkline.routing.negation import Request, forbids, read_request
from trunkline.routing.text import latin_part, normalize, spoken, words
from trunkline_protocols.errors import Invalid

CANDIDATES = 4
MAX_PARTS = 8
PART_CONFIDENCE = 0.8
"""A clause says less than a message, and a wrong split starts a skill that nobody asked for."""


@dataclass(frozen=True)
class Target:
    """A skill as its card describes it."""

    skill: str
    description: str = ""
    examples: tuple[str, ...] = ()
    effect: Effect = "read"


@dataclass(frozen=True)
class Candidate:
    skill: str
    confidence: float
    """The estimated chance that this is the right skill."""


@dataclass(frozen=True)
class Ranking:
    candidates: tuple[Candidate, ...]
    """Best first. There are none if the text has no words, or no skill is allowed."""
    sure: bool
    """The text is in scope, and the best candidate passes the threshold for its effect."""


@dataclass(frozen=True)
class Part:
    """One request of a message."""

    text: str
    """As the caller wrote it, with its ids."""
    ranking: Ranking


class Classifier:
    """Fits when it is made and never changes afterwards, so threads may share it."""

    def __init__(
        self,
        targets: Sequence[Target],
        *,
        encoder: Encoder | None = None,
        out_of_scope: Sequence[str] = (),
    ) -> None:
        _check(targets)
        self._encoder = encoder
        self._effects = {target.skill: target.effect for target in targets}
        self._examples = {target.skill: requests_for(target) for target in targets}
        texts = {skill: [each.text for each in some] for skill, some in self._examples.items()}
        others = [request.text for request in _requests(out_of_scope)]
        self._latin_only = encoder is not None and not encoder.multilingual
        self._other_scripts: Index | None = None
        if self._latin_only and _has_other_scripts(texts, others):
            # To an English encoder all Chinese looks alike, so that is matched by its characters.
            self._other_scripts = Index(texts, others, None)
            texts = {skill: _latin(some) or [""] for skill, some in texts.items()}
            others = _latin(others)
        self._index = Index(texts, others, encoder)

    @property
    def method(self) -> str:
        """What it routes on, in words for an operator."""
        if self._encoder is None:
            return "lexical features alone, with no encoder"
        return f"lexical features and the encoder {self._encoder.name}"

    def rank(self, text: str, among: Collection[str] | None = None) -> Ranking:
        """`among` limits it to some skills, as though there were no others."""
        request = read_request(normalize(text))
        if not words(request.text) or (
            among is not None and self._effects.keys().isdisjoint(among)
        ):
            return Ranking((), sure=False)
        belief = self._believe(request.text, among)
        ranked = sorted(belief.confidences.items(), key=lambda each: -each[1])[:CANDIDATES]
        best = ranked[0][0]
        effect = self._effects[best]
        forbidden = effect == "write" and forbids(request, self._examples[best])
        return Ranking(
            tuple(Candidate(skill, confidence) for skill, confidence in ranked),
            sure=belief.is_sure(best, effect) and not forbidden,
        )

    def split(self, text: str, among: Collection[str] | None = None) -> tuple[Part, ...]:
        """The requests in a message, in order: several only if each is sure of another skill.

        Otherwise the one part is the whole text with its ranking, so this can replace `rank`.
        """
        spans = possible_requests(text)
        found: list[tuple[Span, Ranking]] = []
        for span in spans if 1 < len(spans) <= MAX_PARTS else ():
            ranking = self.rank(text[span.start : span.end], among)
            skill = _sure_skill(ranking)
            if skill and not (found and skill == _sure_skill(found[-1][1])):
                found.append((span if found else Span(0, span.end), ranking))
            elif found:
                earlier, ranking = found.pop()
                found.append((Span(earlier.start, span.end), ranking))
        if len(found) < 2:
            return (Part(text, self.rank(text, among)),)
        return tuple(Part(text[start:end].strip(), ranking) for (start, end), ranking in found)

    def _believe(self, text: str, among: Collection[str] | None) -> Belief:
        if not self._latin_only:
            return self._index.believe(text, among)
        latin, share = latin_part(text)
        parts = [(share, self._index.believe(latin, among))]
        if share < 1 and self._other_scripts:
            parts.append((1 - share, self._other_scripts.believe(text, among)))
        return blend(parts)


def requests_for(target: Target) -> list[Request]:
    """A skill's name and description count as two more examples of it."""
    texts = (spoken(target.skill), target.description, *target.examples)
    return _requests(texts) or [read_request("")]


def _sure_skill(ranking: Ranking) -> str | None:
    if ranking.sure and ranking.candidates[0].confidence >= PART_CONFIDENCE:
        return ranking.candidates[0].skill
    return None


def _requests(texts: Sequence[str]) -> list[Request]:
    return [read_request(text) for text in dict.fromkeys(map(normalize, texts)) if words(text)]


def _has_other_scripts(texts: Mapping[str, list[str]], others: list[str]) -> bool:
    return any(latin_part(text)[1] < 1 for some in (*texts.values(), others) for text in some)


def _latin(texts: list[str]) -> list[str]:
    return [latin for latin, share in map(latin_part, texts) if share >= 0.5]


def _check(targets: Sequence[Target]) -> None:
    if not targets:
        raise Invalid("the classifier needs at least one skill")
    [(skill, count)] = Counter(target.skill for target in targets).most_common(1)
    if count > 1:
        raise Invalid(f"the skill {skill} is given {count} times; join its examples into one")
