"""Rank skills for a text, and say whether the best one is sure enough to act on."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from trunkline.routing.clauses import Span, adds_a_request, repeats_a_sequel
from trunkline.routing.corpus import Corpus, Target
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline.routing.embeddings import Embedding
from trunkline.routing.encoder import Encoder
from trunkline.routing.index import Index, is_sure
from trunkline.routing.query import Query
from trunkline.routing.text import forbids, normalize, read_request

CANDIDATES = 4
MAX_PARTS = 8
PART_CONFIDENCE = 0.8
"""A clause says less than a message, and a wrong split starts a skill that nobody asked for."""


@dataclass(frozen=True)
class Candidate:
    """A skill that a text may be asking for."""

    skill: str
    """The skill's name."""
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
    """Its words, as the caller wrote them."""
    ranking: Ranking
    """The skills that fit it."""


class Classifier:
    """A ranker of skills for a text. It never changes once fitted, so threads may share it."""

    def __init__(
        self,
        targets: Sequence[Target],
        *,
        encoder: Encoder | None = None,
        out_of_scope: Sequence[str] = (),
        corrections: Mapping[str, str] | None = None,
    ) -> None:
        """`corrections` gives some texts a skill, or "oos", whatever the examples say."""
        self._fit(Corpus(targets, encoder, out_of_scope, corrections or {}), None)

    @classmethod
    def of(cls, corpus: Corpus, embedded: Mapping[str, Embedding]) -> Self:
        """Fitted on the examples that are `embedded`, which must include `corpus.needed`."""
        classifier = cls.__new__(cls)
        classifier._fit(corpus, embedded)
        return classifier

    def _fit(self, corpus: Corpus, embedded: Mapping[str, Embedding] | None) -> None:
        self.targets = corpus.targets
        self._encoder = corpus.encoder
        self._effects = {target.skill: target.effect for target in corpus.targets}
        self._corrections = corpus.corrections
        self._examples = corpus.requests
        self._latin_only = corpus.latin_only
        self._index = Index(corpus.wordings, embedded)
        self._to_encode = 0 if embedded is None else sum(t not in embedded for t in corpus.texts)
        self._other_scripts = Index(corpus.other_scripts) if corpus.other_scripts else None

    @property
    def method(self) -> str:
        """What it routes on, in words for an operator."""
        if self._encoder is None:
            return "lexical features alone, with no encoder"
        so_far = f", with {self._to_encode:,} examples still to encode" if self._to_encode else ""
        return f"lexical features and the encoder {self._encoder.name}{so_far}"

    def corrected(self, text: str) -> str | None:
        """The skill, or "oos", that a correction gives to these words."""
        return self._corrections.label(text)

    def nearest_examples(self, text: str, count: int) -> set[str]:
        """The examples that lie nearest to a text, each as `routed_text` gives it."""
        indexes = filter(None, (self._index, self._other_scripts))
        return {each for index in indexes for each in index.nearest(routed_text(text), count)}

    def query(self, text: str) -> Query:
        return Query(text, self._index, self._other_scripts, self._latin_only)

    def rank(self, text: str, among: Collection[str] | None = None) -> Ranking:
        """Rank the skills for a text. `among` limits it to some, as though there were no others."""
        return self.rank_query(self.query(text), among)

    def rank_query(self, query: Query, among: Collection[str] | None) -> Ranking:
        ranking, label = self._by_examples(query, among), self.corrected(query.text)
        others = [Candidate(each.skill, 0.0) for each in ranking.candidates if each.skill != label]
        if label == OUT_OF_SCOPE:
            return Ranking(tuple(others), sure=False)
        if label and (among is None or label in among):
            return Ranking((Candidate(label, 1.0), *others)[:CANDIDATES], sure=True)
        return ranking

    def _by_examples(self, query: Query, among: Collection[str] | None) -> Ranking:
        none_allowed = among is not None and self._effects.keys().isdisjoint(among)
        if none_allowed or not (confidences := query.confidences(among)):
            return Ranking((), sure=False)
        ranked = sorted(confidences.items(), key=lambda each: -each[1])[:CANDIDATES]
        best = ranked[0][0]
        effect = self._effects[best]
        forbidden = effect == "write" and forbids(query.request, self._examples[best])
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
        return self.split_query(self.query(text), among, rule)

    def split_query(
        self, query: Query, among: Collection[str] | None, rule: Callable[[str], str | None]
    ) -> tuple[Part, ...]:
        text = query.text
        spans = [] if self.corrected(text) else query.spans
        found: list[tuple[Span, Ranking]] = []
        for start, end in spans if 1 < len(spans) <= MAX_PARTS else ():
            clause = text[start:end]
            ranking = self.rank(clause, among)
            in_doubt = not (_is_clear(ranking) or self.corrected(clause))
            if in_doubt and (skill := rule(clause)) and skill in self._effects:
                ranking = _Ruled((Candidate(skill, 1.0),), sure=True)
            joint = text[found[-1][0].end : start] if found else ""
            previous = found[-1][1] if found else None
            if self._stands_alone(joint, clause, ranking, previous):
                found.append((Span(start if found else 0, end), ranking))
            elif found:
                earlier, ranking = found.pop()
                found.append((Span(earlier.start, end), ranking))
        if len(found) < 2:
            return (Part(text, self.rank_query(query, among)),)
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


def routed_text(text: str) -> str:
    """What is left of a text to be compared with the examples."""
    return read_request(normalize(text)).text


def _is_clear(ranking: Ranking) -> bool:
    return ranking.sure and ranking.candidates[0].confidence >= PART_CONFIDENCE
