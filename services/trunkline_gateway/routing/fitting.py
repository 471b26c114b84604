"""Fitting a classifier with the least encoding: an example is encoded once, and many in steps."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from trunkline.routing import Classifier, Target
from trunkline.routing.corpus import Corpus
from trunkline.routing.embeddings import Embeddings, embed
from trunkline.routing.encoder import OnnxEncoder
from trunkline.storage import Database
from trunkline_gateway.routing.embeddings import EmbeddingStore

STEP = 1000
"""How many examples are encoded before what has been done is put to use, and cards are reread."""
_AT_ONCE = 100
"""A gateway that is told to stop waits for so many."""


@dataclass(frozen=True)
class Material:
    """What a classifier is to be fitted on."""

    targets: Sequence[Target]
    out_of_scope: Sequence[str]
    corrections: Mapping[str, str]


@dataclass(frozen=True)
class Fit:
    """A classifier, with all that the next fit can take over from it."""

    material: Material
    corpus: Corpus
    embedded: Embeddings
    classifier: Classifier
    is_whole: bool
    """If not, some examples are still to be encoded."""


class Fitter:
    """A maker of classifiers on one encoder, or on none."""

    def __init__(self, database: Database, encoder: OnnxEncoder | None) -> None:
        self._encoder = encoder
        self._store = EmbeddingStore(database, encoder.fingerprint if encoder else "")

    async def fit(self, material: Material, earlier: Fit | None, *, whole: bool) -> Fit:
        """Unless it must be `whole`, it takes one step, and may leave examples for the next."""
        if earlier and earlier.material == material:
            if earlier.is_whole:
                return earlier
            corpus = earlier.corpus
        else:
            corpus = await asyncio.to_thread(
                Corpus,
                material.targets,
                self._encoder,
                material.out_of_scope,
                material.corrections,
                earlier.corpus if earlier else None,
            )
        embedded, is_whole = await self._embed(corpus, earlier.embedded if earlier else {}, whole)
        classifier = await asyncio.to_thread(Classifier.of, corpus, embedded)
        return Fit(material, corpus, embedded, classifier, is_whole)

    async def _embed(
        self, corpus: Corpus, known: Embeddings, whole: bool
    ) -> tuple[Embeddings, bool]:
        """Those of corrections are never stored, so erasing a user leaves none of theirs."""
        if self._encoder is None:
            return {}, True
        texts, private = corpus.texts, corpus.from_corrections
        embedded = {text: known[text] for text in texts if text in known}
        embedded |= await self._store.load([text for text in texts if text not in embedded])
        missing = [text for text in texts if text not in embedded]
        needed = [text for text in corpus.needed if text not in embedded]
        at_once = whole or len(missing) <= len(needed) + STEP
        chosen = missing if at_once else needed or missing[:STEP]
        for start in range(0, len(chosen), _AT_ONCE):
            new = await asyncio.to_thread(embed, self._encoder, chosen[start : start + _AT_ONCE])
            await self._store.save({text: new[text] for text in new.keys() - private})
            embedded |= new
        if chosen:
            await self._store.trim(texts)
        return embedded, at_once
