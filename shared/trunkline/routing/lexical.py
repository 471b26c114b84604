"""Vectors made from spelling, which join the encoder's or stand in for them."""

import math
import re
import zlib
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise

import numpy as np
from numpy.typing import NDArray

from trunkline.routing.text import UNSPACED, words
from trunkline.routing.vectors import Floats, Sparse, unit

_NOT_LATIN = re.compile("[\u0370-\u1dff\u3040-\ud7af]+")
_UNSPACED = re.compile(f"[{UNSPACED}]")

WORD_WIDTH = 512
FUNCTION_WEIGHT = 0.4
# With one skill, its key word is in every example. It is still rare in the language at large.
UNSEEN_TEXTS = 1000

# A few dozen examples are too few to show that these words are common.
FUNCTION_WORDS = frozenset(
    words(
        "a about am an and any are as at be been but by can could did do does for from had has "
        "have hello hey hi how i i'd i'm i've if in is it it's just like me my need of on or our "
        "please so some tell thank thanks that the there these this to us want was we what what's "
        "will with would you your 2 我你您的了吗呢吧啊是请想要帮一下个这那把给么什怎样"
    )
)


class Lexicon:
    """Weights for words, by how rare they are in the examples. An unseen word weighs the most."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._texts = len(texts) + UNSEEN_TEXTS
        self._counts = Counter(chain.from_iterable(map(_terms, texts)))
        self._weights = {term: self._weight(term) for term in self._counts}

    def phrases(self, text: str) -> Sparse:
        """One vector for the words of a text and their adjacent pairs."""
        terms = _terms(text)
        weights = [self._weights.get(term) or self._weight(term) for term in terms]
        return Sparse(_codes(terms), np.array(weights, np.float32) / (math.hypot(*weights) or 1))

    def encode(self, text: str) -> Floats:
        """A row for each word, as an encoder would give. Words spelled alike lie close."""
        return np.array([_spelling(word) * self._weight(word) for word in words(text) or [""]])

    def spellings(self, texts: Sequence[str]) -> Floats:
        """A row for each text: the sum of the rows that `encode` gives."""
        said = [words(text) or [""] for text in texts]
        columns = {word: column for column, word in enumerate(dict.fromkeys(chain(*said)))}
        cells = [row * len(columns) + columns[w] for row, some in enumerate(said) for w in some]
        counts = np.bincount(cells, minlength=len(texts) * len(columns)).reshape(len(texts), -1)
        weights = [self._weights.get(word) or self._weight(word) for word in columns]
        rows: Floats = (counts * weights).astype(np.float32) @ np.array([*map(_spelling, columns)])
        return rows

    def familiarity(self, text: str) -> float:
        """The share of a text's content words that some example has."""
        content = content_words(text)
        return sum(word in self._counts for word in content) / len(content) if content else 1

    def _weight(self, term: str) -> float:
        rarity = 1 + math.log((1 + self._texts) / (1 + self._counts[term]))
        return rarity * (FUNCTION_WEIGHT if FUNCTION_WORDS.issuperset(term.split()) else 1)


def content_words(text: str) -> list[str]:
    return [word for word in words(text) if word not in FUNCTION_WORDS]


def latin_part(text: str) -> tuple[str, float]:
    """What an English encoder can read of a text, and what share of its content that is."""
    latin = " ".join(_NOT_LATIN.sub(" ", text).split())
    if latin == text:
        return text, 1.0
    content = content_words(text)
    # A Chinese word is about two characters long.
    total = sum(0.5 if _UNSPACED.match(word) else 1 for word in content)
    return latin, min(1.0, len(content_words(latin)) / max(total, 1))


@lru_cache(maxsize=4096)
def _spelling(word: str) -> Floats:
    padded = f" {word} "
    codes = _codes([padded[i : i + n] for n in (2, 3, 4) for i in range(len(padded) - n + 1)])
    # Runs of letters share a fixed number of columns. Signs make their collisions cancel out.
    vector = np.bincount(codes % WORD_WIDTH, np.where(codes >> 31, 1, -1), WORD_WIDTH)
    return unit(vector.astype(np.float32))


def _terms(text: str) -> list[str]:
    each = words(text)
    # The first word counts twice, since in a command it is the verb.
    return list(dict.fromkeys([*each, *map(" ".join, pairwise(["", *each]))]))


def _codes(features: list[str]) -> NDArray[np.int64]:
    # CRC-32 is the same in every process, as `hash` is not.
    return np.array([zlib.crc32(feature.encode()) for feature in features], dtype=np.int64)
