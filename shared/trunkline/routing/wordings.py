"""The examples as they are spelt. A word's weight depends on them all, so each fit reads them."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trunkline.routing.encoder import Encoder
from trunkline.routing.lexical import Lexicon
from trunkline.routing.spelling import Speller
from trunkline.routing.text import command
from trunkline.routing.vectors import Sparse, in_bytes, use_one_thread

_AT_ONCE = 100


class Wording(NamedTuple):
    """One text, as far as its letters tell."""

    written: str
    text: str
    """With its typos mended."""
    spelling: NDArray[np.int8]
    phrases: Sparse
    verb: str
    """Empty unless the text is a command."""


class Wordings:
    """Every example's wording, and the means to read a new text in the same way."""

    def __init__(
        self,
        examples: Mapping[str, Sequence[str]],
        out_of_scope: Sequence[str],
        encoder: Encoder | None,
        turned_away: Sequence[str] = (),
    ) -> None:
        """`turned_away` are out-of-scope examples only for a text that has all of their words."""
        use_one_thread()
        written = [*chain(*examples.values()), *out_of_scope]
        self.encoder = encoder
        self.speller = Speller(written, encoder)
        mended = {text: self.speller.mend(text) for text in chain(written, turned_away)}
        self.lexicon = Lexicon([mended[text] for text in written])
        self.skills = {skill: self._read(some, mended) for skill, some in examples.items()}
        self.out_of_scope = self._read(out_of_scope, mended)
        self.turned_away = self._read(turned_away, mended)

    def all(self) -> Iterator[Wording]:
        return chain(*self.skills.values(), self.out_of_scope, self.turned_away)

    def read(self, text: str) -> Wording:
        return self._read([text], {text: self.speller.mend(text)})[0]

    def _read(self, written: Sequence[str], mended: Mapping[str, str]) -> list[Wording]:
        found: list[Wording] = []
        for start in range(0, len(written), _AT_ONCE):
            some = written[start : start + _AT_ONCE]
            texts = [mended[text] for text in some]
            spellings = in_bytes(self.lexicon.spellings(texts))
            phrases = map(self.lexicon.phrases, texts)
            found += map(Wording, some, texts, spellings, phrases, map(command, texts))
        return found
