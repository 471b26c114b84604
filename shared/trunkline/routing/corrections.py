"""An operator's corrections, found again however their words are typed."""

import re
from collections import defaultdict
from collections.abc import Mapping

from trunkline.routing.text import ID, fold, without_courtesy, words

OUT_OF_SCOPE = "oos"
"""The label of a text that no skill fits."""

_NUMBERED = re.compile(r"\b(?:[a-z]+-)?[a-z]*\d(?:[a-z\d-]|[.,:]\d)*", re.ASCII)


def wording(text: str) -> str:
    """What two texts share if they differ only in case, spacing, punctuation and ids."""
    return _letters(ID.sub(" 0 ", fold(text)))


class Corrections:
    """The right label for each of some texts."""

    def __init__(self, labels: Mapping[str, str]) -> None:
        self._texts: dict[str, list[str]] = defaultdict(list)
        self._by_wording = {wording(text): label for text, label in labels.items()}
        self._by_outline: dict[str, set[str]] = defaultdict(set)
        for text, label in labels.items():
            self._by_outline[_outline(text)].add(label)
            self._texts[label].append(text)

    def texts(self, label: str) -> list[str]:
        return self._texts.get(label, [])

    def label(self, text: str) -> str | None:
        """A number may be a short id, unless "error 404" and "error 500" were sent apart."""
        if not self._texts:
            return None
        if label := self._by_wording.get(wording(text)):
            return label
        alike = self._by_outline.get(_outline(text), ())
        return next(iter(alike)) if len(alike) == 1 else None


def _outline(text: str) -> str:
    return _letters(without_courtesy(_NUMBERED.sub("0", ID.sub("0", fold(text)))))


def _letters(text: str) -> str:
    return "".join(words(text)) or text
