"""The search for the skills nearest to a text, and the confidence in each.

Two things can go wrong, and each has its own estimate: the text may fit no skill, or fit another
skill better. A skill's confidence is the chance that neither has.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from trunkline.routing.encoder import Encoder
from trunkline.routing.lexical import Lexicon, content_words
from trunkline.routing.scoring import Evidence, Examples, Features, weigh
from trunkline.routing.spelling import Speller
from trunkline.routing.text import command, spoken, with_capitals, words
from trunkline_protocols.extension import EffectKind

LONGLIST, SHORTLIST, FEWEST = 24, 8, 6
CENTRE_GAP, NEARNESS_GAP = 0.35, 0.6
"""A skill this far behind the nearest is not worth the time of weighing it."""
MIN_FAMILIARITY = 0.35
ENCODED_AT_ONCE = 2000

MISROUTE_COST: dict[EffectKind, float] = {"read": 2.0, "write": 5.0}
"""What it costs to start the wrong skill, where asking the caller a question costs 1."""

MIN_IN_SCOPE = 0.7
"""A near miss reaches a skill that can often still help. An off-topic text never does."""


def is_in_scope(confidences: Mapping[str, float]) -> bool:
    return sum(confidences.values()) >= MIN_IN_SCOPE


def is_sure(confidences: Mapping[str, float], skill: str, effect: EffectKind) -> bool:
    """Act when the expected cost of a misroute is less than that of a question."""
    expected_cost = (1 - confidences[skill]) * MISROUTE_COST[effect]
    return expected_cost < 1 and is_in_scope(confidences)


@dataclass(frozen=True)
class Calibration:
    """Weights for the fields of `Evidence`."""

    choice: tuple[float, ...]
    scope: tuple[float, ...]
    scope_bias: float

    def confidences(self, skills: Sequence[str], evidence: Evidence) -> dict[str, float]:
        """Evidence beyond that for `skills` is for the out-of-scope examples: more rivals."""
        table = np.column_stack(evidence)
        scores = table @ self.choice
        odds = np.exp(scores - scores.max())
        chances = (odds / odds.sum())[: len(skills)]
        fits = 1 / (1 + np.exp(-(table[chances.argmax()] @ self.scope + self.scope_bias)))
        return dict(zip(skills, (fits * chances).tolist(), strict=True))


# A fleet's own few examples are too few to calibrate on, so these are fitted once, on simulated
# fleets. docs/classifier.md says how; `tests/benchmarks/routing.py calibrate` is the first step.
ENCODED = Calibration(
    choice=(6.3, 6.3, -2.2, 0.9, 6.2, 9.2, -4.0, -0.3, 3.0),
    scope=(3.1, 2.8, -2.2, 2.3, 5.0, 6.6, -3.8, 0.6, 0.0),
    scope_bias=-2.45,
)
MULTILINGUAL = Calibration(
    choice=(3.3, 8.0, 0.1, 3.6, 3.8, 7.4, -4.0, 0.2, 3.0),
    scope=(3.4, 4.7, -1.3, 4.6, 1.6, 8.3, -4.9, 0.1, 0.0),
    scope_bias=-3.9,
)
LEXICAL = Calibration(
    choice=(5.4, 7.5, 2.2, 3.0, 3.8, 3.0, -2.5, -1.0, 3.0),
    scope=(1.6, 3.5, -0.4, 4.3, 1.9, 5.3, -3.8, 0.2, 0.0),
    scope_bias=-2.6,
)


class Index:
    """The examples of every skill, as vectors that can be searched."""

    def __init__(
        self,
        examples: Mapping[str, Sequence[str]],
        out_of_scope: Sequence[str],
        encoder: Encoder | None,
        turned_away: Sequence[str] = (),
    ) -> None:
        """`turned_away` are out-of-scope examples only for a text that has all of their words."""
        written = [*(text for texts in examples.values() for text in texts), *out_of_scope]
        self._written = written
        self._encoder = encoder
        self._calibration = LEXICAL
        if encoder:
            self._calibration = MULTILINGUAL if encoder.multilingual else ENCODED
        self._speller = Speller(written, encoder)
        texts = [self._speller.mend(text) for text in written]
        self._lexicon = Lexicon(texts)
        features = self._features(texts)
        self._skills = {
            skill: Examples(list(islice(features, len(some))), words(spoken(skill).casefold()))
            for skill, some in examples.items()
        }
        self._out_of_scope = [Examples(list(features))] if out_of_scope else []
        mended = [self._speller.mend(text) for text in turned_away]
        said = ({*(content_words(text) or words(text))} for text in mended)
        self._turned_away = list(zip(said, self._features(mended), strict=True))
        self._names = list(examples)
        self.centres = np.array([skill.centre for skill in self._skills.values()])

    def confidences(
        self, texts: Sequence[str], among: Collection[str] | None = None, typed: str = ""
    ) -> list[dict[str, float]]:
        """For each text, the confidence in each of the skills nearest to it."""
        found = [self._calibration.confidences(*each) for each in self.search(texts, among, typed)]
        if self._encoder:
            return found
        return [self._doubt_strange_words(*each) for each in zip(texts, found, strict=True)]

    def _doubt_strange_words(self, text: str, confidences: dict[str, float]) -> dict[str, float]:
        """By spelling alone, "where is the nearest hospital" is much like "where is my order"."""
        if self._lexicon.familiarity(self._speller.mend(text)) >= MIN_FAMILIARITY:
            return confidences
        return {skill: confidence / 2 for skill, confidence in confidences.items()}

    def search(
        self, texts: Sequence[str], among: Collection[str] | None = None, typed: str = ""
    ) -> list[tuple[list[str], Evidence]]:
        """The nearest skills and their evidence, then that of the out-of-scope examples, if any.

        `typed` is the message as it came, whose capitals a multilingual encoder is given back.
        """
        mended = [self._speller.mend(text) for text in texts]
        found = []
        for text, features in zip(mended, self._features(mended, typed), strict=True):
            shortlist, said = self._shortlist(features, among), set(words(text))
            rivals = [self._skills[skill] for skill in shortlist]
            if turned_away := [each for needed, each in self._turned_away if needed <= said]:
                rivals.append(Examples(turned_away))
            found.append((shortlist, weigh(features, rivals + self._out_of_scope)))
        return found

    def nearest(self, text: str, count: int) -> list[str]:
        """The skills' examples that lie nearest to the text."""
        [features] = self._features([self._speller.mend(text)])
        closeness = np.concatenate([skill.closeness(features) for skill in self._skills.values()])
        return [self._written[index] for index in np.argsort(-closeness)[:count]]

    def _shortlist(self, text: Features, among: Collection[str] | None) -> list[str]:
        """A broad skill's centre is far from each of its examples, so the nearest counts too."""
        central = self.centres @ text.meaning
        allowed = (i for i in np.argsort(-central) if among is None or self._names[i] in among)
        by_centre = {self._names[i]: float(central[i]) for i in islice(allowed, LONGLIST)}
        by_both = {
            skill: by_centre[skill] + float(self._skills[skill].closeness(text).max())
            for skill in _leading(by_centre, CENTRE_GAP)
        }
        return _leading(by_both, NEARNESS_GAP)[:SHORTLIST]

    def _features(self, texts: Sequence[str], typed: str = "") -> Iterator[Features]:
        for start in range(0, len(texts), ENCODED_AT_ONCE):
            some = texts[start : start + ENCODED_AT_ONCE]
            cased = self._encoder and self._encoder.multilingual
            read = [with_capitals(text, typed) for text in some] if cased else some
            encoded = self._encoder.encode(read) if self._encoder else None
            for index, text in enumerate(some):
                spelt = self._lexicon.encode(text)
                tokens = encoded[index] if encoded else spelt
                phrases = self._lexicon.phrases(text)
                yield Features.of(tokens, spelt.sum(axis=0), phrases, command(text))


def _leading(scores: Mapping[str, float], gap: float) -> list[str]:
    best_first = sorted(scores, key=lambda skill: -scores[skill])
    close = [skill for skill in best_first if scores[skill] > scores[best_first[0]] - gap]
    return best_first[: max(len(close), FEWEST)]
