"""Rank skills for a text, and say whether the best one is sure enough to act on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import chain

from trunkline.routing.clauses import Span, adds_a_request, possible_requests, repeats_a_sequel
from trunkline.routing.encoder import Encoder
from trunkline.routing.index import Index, is_sure
from trunkline.routing.lexical import latin_part
from trunkline.routing.text import Request, forbids, normalize, read_request, spoken, words
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import EffectKind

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
    effect: EffectKind = "read"


@dataclass(frozen=True)
class Candidate:
    """A skill that a text may be asking for."""

    skill: str
    confidence: float
    """The estimated chance that this is the right skill."""


@dataclass(frozen=True)
class Ranking:
    """The likeliest skills for a text, and whether the first is sure enough to act on."""

    candidates: tuple[Candidate, ...]
    """Best first. There are none if the text has no words, or no skill is allowed."""
    sure: bool
    """The best candidate passes the threshold for its effect, and the text does not forbid it."""


class _Ruled(Ranking):
    """A rule's word for a clause. No examples show which details may go with such a clause."""


@dataclass(frozen=True)
class Part:
    """One request of a message."""

    text: str
    """As the caller wrote it, with its ids."""
    ranking: Ranking


class Classifier:
    """A ranker of skills for a text. It never changes once fitted, so threads may share it."""

    def __init__(
        self,
        targets: Sequence[Target],
        *,
        encoder: Encoder | None = None,
        out_of_scope: Sequence[str] = (),
    ) -> None:
        _check(targets)
        self.targets = tuple(targets)
        self._encoder = encoder
        self._effects = {target.skill: target.effect for target in targets}
        self._examples = {target.skill: requests_for(target) for target in targets}
        texts = {skill: [each.text for each in some] for skill, some in self._examples.items()}
        others = [request.text for request in _requests(out_of_scope)]
        self._latin_only = encoder is not None and not encoder.multilingual
        self._other_scripts: Index | None = None
        everything = chain(*texts.values(), others)
        if self._latin_only and any(latin_part(text)[1] < 1 for text in everything):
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
        none_allowed = among is not None and self._effects.keys().isdisjoint(among)
        if none_allowed or not words(request.text):
            return Ranking((), sure=False)
        confidences = self._confidences(request.text, among)
        ranked = sorted(confidences.items(), key=lambda each: -each[1])[:CANDIDATES]
        best = ranked[0][0]
        effect = self._effects[best]
        forbidden = effect == "write" and forbids(request, self._examples[best])
        sure = is_sure(confidences, best, effect) and not forbidden
        return Ranking(tuple(Candidate(*each) for each in ranked), sure)

    def split(
        self,
        text: str,
        among: Collection[str] | None = None,
        rule: Callable[[str], str | None] = lambda clause: None,
    ) -> tuple[Part, ...]:
        """The requests in a message, in order: several only if each is sure of another skill.

        Otherwise the one part is the whole text with its ranking, so this can replace `rank`.
        `rule` may give the skill of a clause that the examples leave in doubt.
        """
        spans = possible_requests(text)
        found: list[tuple[Span, Ranking]] = []
        for start, end in spans if 1 < len(spans) <= MAX_PARTS else ():
            clause = text[start:end]
            ranking = self.rank(clause, among)
            if not _is_clear(ranking) and (skill := rule(clause)) and skill in self._effects:
                ranking = _Ruled((Candidate(skill, 1.0),), sure=True)
            joint = text[found[-1][0].end : start] if found else ""
            previous = found[-1][1] if found else None
            if self._stands_alone(joint, clause, ranking, previous):
                found.append((Span(start if found else 0, end), ranking))
            elif found:
                earlier, ranking = found.pop()
                found.append((Span(earlier.start, end), ranking))
        if len(found) < 2:
            return (Part(text, self.rank(text, among)),)
        return tuple(Part(text[start:end].strip(), ranking) for (start, end), ranking in found)

    def _stands_alone(
        self, joint: str, clause: str, ranking: Ranking, previous: Ranking | None
    ) -> bool:
        if not _is_clear(ranking):
            return False
        if previous is None:
            return True
        skill, earlier = ranking.candidates[0].skill, previous.candidates[0].skill
        for one, other in (ranking, earlier), (previous, skill):
            # In "can I swap it and pay by card?", the paying is part of the question.
            if isinstance(one, _Ruled) and self._effects[other] == "write":
                return skill != earlier and adds_a_request(joint, clause)
        examples = (each.text for each in self._examples[earlier])
        is_detail = self._effects[skill] == "write" and repeats_a_sequel(clause, examples)
        return skill != earlier and not is_detail

    def _confidences(self, text: str, among: Collection[str] | None) -> dict[str, float]:
        """Each script has its share of the say, and one that no example uses leaves doubt."""
        latin, share = latin_part(text) if self._latin_only else (text, 1.0)
        readings = ((self._index, latin, share), (self._other_scripts, text, 1 - share))
        blended: dict[str, float] = defaultdict(float)
        for index, part, weight in readings:
            if index and (weight or not self._other_scripts):
                for skill, confidence in index.confidences([part], among)[0].items():
                    blended[skill] += weight * confidence
        return blended


def requests_for(target: Target) -> list[Request]:
    """A skill's name and description count as two more examples of it."""
    texts = (spoken(target.skill), target.description, *target.examples)
    return _requests(texts) or [read_request("")]


def _is_clear(ranking: Ranking) -> bool:
    return ranking.sure and ranking.candidates[0].confidence >= PART_CONFIDENCE


def _requests(texts: Sequence[str]) -> list[Request]:
    return [read_request(text) for text in dict.fromkeys(map(normalize, texts)) if words(text)]


def _latin(texts: list[str]) -> list[str]:
    return [latin for latin, share in map(latin_part, texts) if share >= 0.5]


def _check(targets: Sequence[Target]) -> None:
    if not targets:
        raise Invalid("the classifier needs at least one skill")
    [(skill, count)] = Counter(target.skill for target in targets).most_common(1)
    if count > 1:
        raise Invalid(f"the skill {skill} is given {count} times; join its examples into one")
