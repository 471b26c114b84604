"""Mend typos toward the words of the examples. An encoder reads "cancle" as noise."""

import re
from collections import Counter
from collections.abc import Callable, Iterable

_WORD = re.compile(r"(?<![\w'])[a-z]{4,20}(?![\w'])", re.ASCII)


class Speller:
    def __init__(self, texts: Iterable[str], is_word: Callable[[str], bool] | None) -> None:
        """`is_word` is a dictionary: its words are left alone, though no example has them."""
        self._is_word = is_word
        self._counts = Counter(word for text in texts for word in _WORD.findall(text))
        # Two words that are one slip apart meet once a letter is taken from either or both.
        self._near: dict[str, list[str]] = {}
        for word in self._counts:
            for key in _shortened(word):
                self._near.setdefault(key, []).append(word)

    def mend(self, text: str) -> str:
        return _WORD.sub(lambda match: self._mend(match[0]), text)

    def _mend(self, typed: str) -> str:
        if typed in self._counts or (self._is_word and self._is_word(typed)):
            return typed
        near = {word for key in _shortened(typed) for word in self._near.get(key, ())}
        meant = sorted(word for word in near if _is_slip(typed, word))
        return max(meant, key=self._counts.__getitem__, default=typed)


def _shortened(word: str) -> set[str]:
    return {word} | {word[:i] + word[i + 1 :] for i in range(len(word))}


def _is_slip(typed: str, word: str) -> bool:
    if typed[0] != word[0]:
        return False
    if len(typed) != len(word) or sorted(typed) == sorted(word):
        return True
    # In a short word, another letter usually makes another word: "cart", "card", "care".
    return len(word) > 5 and sum(a != b for a, b in zip(typed, word, strict=True)) == 1
