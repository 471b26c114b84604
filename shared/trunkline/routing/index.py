"""Every skill's examples as vectors, and the search for the skills nearest to a text."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice

import numpy as np

from trunkline.routing.confidence import ENCODED, LEXICAL
from trunkline.routing.encoder import Encoder
from trunkline.routing.lexical import Lexicon
from trunkline.routing.scoring import Evidence, Examples, Features, weigh
from trunkline.routing.spelling import Speller

SHORTLIST = 6
ENCODED_AT_ONCE = 2000


class Index:
    def __init__(
        self,
        examples: Mapping[str, Sequence[str]],
        out_of_scope: Sequence[str],
        encoder: Encoder | None,
    ) -> None:
        texts = [*(text for texts in examples.values() for text in texts), *out_of_scope]
        self._encoder = encoder
        self._lexicon = Lexicon(texts)
        self._speller = Speller(texts, encoder.knows if encoder else None)
        features = self._features(texts)
        self._skills = {
            skill: Examples(list(islice(features, len(texts)))) for skill, texts in examples.items()
        }
        self._out_of_scope = [Examples(list(features))] if out_of_scope else []
        self._names = list(examples)
        self._centres = np.array([skill.centre for skill in self._skills.values()])

    def confidences(
        self, texts: Sequence[str], among: Collection[str] | None = None
    ) -> list[dict[str, float]]:
        """For each text, the confidence in each of the skills nearest to it."""
        calibration = ENCODED if self._encoder else LEXICAL
        return [calibration.confidences(*found) for found in self.search(texts, among)]

    def search(
        self, texts: Sequence[str], among: Collection[str] | None = None
    ) -> list[tuple[list[str], Evidence]]:
        """The nearest skills and their evidence, then that of the out-of-scope examples, if any."""
        mended = [self._speller.mend(text) for text in texts]
        return [self._search(features, among) for features in self._features(mended)]

    def _search(
        self, features: Features, among: Collection[str] | None
    ) -> tuple[list[str], Evidence]:
        by_distance = (self._names[i] for i in np.argsort(-(self._centres @ features.meaning)))
        allowed = (skill for skill in by_distance if among is None or skill in among)
        shortlist = list(islice(allowed, SHORTLIST))
        rivals = [self._skills[skill] for skill in shortlist] + self._out_of_scope
        return shortlist, weigh(features, rivals)

    def _features(self, texts: Sequence[str]) -> Iterator[Features]:
        for start in range(0, len(texts), ENCODED_AT_ONCE):
            some = texts[start : start + ENCODED_AT_ONCE]
            rows = self._encoder.encode(some) if self._encoder else map(self._lexicon.encode, some)
            for text, tokens in zip(some, rows, strict=True):
                yield Features.of(tokens, self._lexicon.phrases(text))
