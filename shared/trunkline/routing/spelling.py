"""Mending typos. An encoder reads "cancle" as noise."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from string import ascii_lowercase

from trunkline.routing.encoder import Encoder

_WORD = re.compile(r"(?<![\w'])[a-z]{4,20}(?![\w'])", re.ASCII)
_VOWELS = "aeiou"
SHORT = 5
"""In a word this short, another letter usually makes another word: "cart", "card", "care"."""


class Speller:
    """A mender of typos, toward the words of the examples or else the encoder's common words."""

    def __init__(self, texts: Iterable[str], encoder: Encoder | None) -> None:
        self._counts = Counter(word for text in texts for word in _WORD.findall(text))
        self._encoder = encoder
        self._common: Mapping[str, int] = getattr(encoder, "common_words", {})
        # A word that the examples use once is tried as a typo, which takes the longest.
        self._meant = {word: self._mend(word) for word in self._counts}

    def mend(self, text: str) -> str:
        return _WORD.sub(lambda match: self._meant.get(match[0]) or self._mend(match[0]), text)

    def _mend(self, typed: str) -> str:
        used = self._counts[typed]
        # Examples have typos too, but only a dictionary can tell those from rare words.
        if used > bool(self._common) or (self._encoder and self._encoder.knows(typed)):
            return typed
        possible = set(_slips(typed, vowels=bool(self._common)))
        slips = sorted(self._counts.keys() & possible | self._common.keys() & possible)
        if meant := [word for word in slips if self._counts.get(word, 0) > used]:
            return max(meant, key=self._counts.__getitem__)
        if used:
            return typed
        # A short word that nobody knows is as likely a name: "wifi" is no slip for "wife".
        fits = (word for word in slips if len(typed) > SHORT or _keeps_letters(typed, word))
        if meant := [word for word in fits if word in self._common]:
            return min(meant, key=self._common.__getitem__)
        halves = ((typed[:at], typed[at:]) for at in range(4, len(typed) - 3))
        return next((f"{a} {b}" for a, b in halves if self._counts[a] and self._counts[b]), typed)


def _slips(typed: str, *, vowels: bool) -> Iterator[str]:
    """The words that are one slip away. People seldom get the first letter wrong."""
    for at in range(1, len(typed) + 1):
        head, this, tail = typed[:at], typed[at : at + 1], typed[at + 1 :]
        yield head + tail
        yield head + tail[:1] + this + tail[1:]
        yield from [f"{head}{letter}{this}{tail}" for letter in ascii_lowercase]
        if len(typed) > SHORT:
            yield from [f"{head}{letter}{tail}" for letter in ascii_lowercase]
        elif vowels and this in _VOWELS:
            yield from [f"{head}{letter}{tail}" for letter in _VOWELS]


def _keeps_letters(typed: str, word: str) -> bool:
    return sorted(typed) == sorted(word) if len(typed) == len(word) else set(typed) <= set(word)
