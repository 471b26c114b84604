"""Every skill's examples as vectors, and the search for the skills nearest to a text."""

from collections.abc import Collection, Mapping, Sequence
from itertools import islice

import numpy as np

from trunkline.routing import confidence
from trunkline.routing.confidence import Belief
from trunkline.routing.encoder import Encoder
from trunkline.routing.lexical import Lexicon
from trunkline.routing.scoring import Evidence, Examples, Features, weigh
from trunkline.routing.spelling import Speller

SHORTLIST = 6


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
        features = iter(self._features(texts))
        self._skills = {
            skill: Examples(list(islice(features, len(texts)))) for skill, texts in examples.items()
        }
        self._out_of_scope = [Examples(list(features))] if out_of_scope else []
        self._names = list(examples)
        self._centres = np.array([skill.centre for skill in self._skills.values()])

    def believe(self, text: str, among: Collection[str] | None = None) -> Belief:
        calibration = confidence.ENCODED if self._encoder else confidence.LEXICAL
        return calibration.believe(*self.search(text, among))

    def search(self, text: str, among: Collection[str] | None = None) -> tuple[list[str], Evidence]:
        """The nearest skills and their evidence, then that of the out-of-scope examples, if any."""
        [features] = self._features([self._speller.mend(text)])
        by_distance = (self._names[i] for i in np.argsort(-(self._centres @ features.meaning)))
        allowed = (skill for skill in by_distance if among is None or skill in among)
        shortlist = list(islice(allowed, SHORTLIST))
        rivals = [self._skills[skill] for skill in shortlist] + self._out_of_scope
        return shortlist, weigh(features, rivals)

    def _features(self, texts: Sequence[str]) -> list[Features]:
        tokens = self._encoder.encode(texts) if self._encoder else map(self._lexicon.encode, texts)
        return [
            Features.of(rows, self._lexicon.phrases(text))
            for text, rows in zip(texts, tokens, strict=True)
        ]
