"""Small talk in wordings that no pattern has, told by what the encoder makes of it."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from trunkline.dialogue.refusals.spelling import clauses, plain
from trunkline.dialogue.small_talk import Talk, examples, small_talk
from trunkline.dialogue.small_talk.english import FILLER
from trunkline.dialogue.small_talk.hints import possible_wishes
from trunkline.routing.encoder import Encoder
from trunkline.routing.lexical import latin_part
from trunkline.routing.vectors import Floats, unit, use_one_thread

_KINDS = {
    Talk.GREETING: examples.GREETING,
    Talk.THANKS: examples.THANKS,
    Talk.GOODBYE: examples.GOODBYE,
    Talk.DECLINE: examples.DECLINE,
    Talk.HELP: examples.HELP,
}
_NAME = re.compile(r"\b[A-Z][a-z]+")
_WORDS = FILLER.union(*(plain(_NAME.sub("", each)) for each in _KINDS.values()))
_CLOSING = re.compile("thank|bye", re.I)
_OTHER_WORDS, _OTHER_WORDS_IN_A_CLOSING = 2, 4
"""How many words that no example has may be a name or a slip. More say something of their own."""
_LONGEST = 160
_CLAUSE_END = re.compile(r"[.!?;,\n]+|\b(?:but|also|and)\b", re.I)
_SHARPNESS, _RIDGE = 3.0, 0.1
_NEAR = 0.45
"""The cosine to some example, below which a score is only a guess."""
_SURE, _SURE_OF_A_WISH = 0.65, 0.55
_PLAUSIBLE = 0.25
"""The score that each clause needs, so that thanks cannot hide a request."""


def may_be_courtesy(text: str) -> bool:
    """Few requests pass this, and so few wait for the encoder."""
    if len(text) > _LONGEST or re.search(r"[\d@#]", text) or latin_part(text)[1] < 1:
        return False
    words = {*plain(text)}
    most = _OTHER_WORDS_IN_A_CLOSING if _CLOSING.search(text) else _OTHER_WORDS
    return bool(words) and len(words - _WORDS) <= most


def courtesy_with_a_name(text: str) -> Talk | None:
    """What the patterns make of "hi Sara" without its one other word, which sways an encoder."""
    said = " , ".join(map(" ".join, clauses(text))).split()
    for name in {*said} - _WORDS - {","}:
        before = " ".join(said[: said.index(name)])  # so "how old are you" has no name in it
        talk = small_talk(before) and small_talk(" ".join(word for word in said if word != name))
        is_polite_no = talk is Talk.DECLINE and _CLOSING.search(text)
        if is_polite_no or talk in (Talk.GREETING, Talk.THANKS, Talk.GOODBYE):
            return talk
    return None


class TalkReader:
    """A reader of small talk by its meaning. It encodes its examples when first it needs them."""

    def __init__(self, encoder: Encoder) -> None:
        use_one_thread()
        self._encoder = encoder

    def asks_for_a_person(self, text: str) -> bool:
        """It costs nothing unless the text has a word such as "speak" or "staff"."""
        wishes = possible_wishes(text)
        return bool(wishes and self._wishes.scores(wishes).max() >= _SURE_OF_A_WISH)

    def courtesy(self, text: str) -> Talk | None:
        """A greeting, thanks, a closing or "what can you do?". Ask `may_be_courtesy` first."""
        [scores] = self._courtesies.scores([text])
        if scores.sum() < _SURE:
            return None
        parts = [part for part in _CLAUSE_END.split(text) if part != text]
        rest = [part for part in parts if len(part.split()) > 1 and not small_talk(part)]
        if rest and self._courtesies.scores(rest).sum(axis=1).min() < _PLAUSIBLE:
            return None
        talk = self._courtesies.kinds[int(scores.argmax())]
        return None if "?" in text and talk not in (Talk.GREETING, Talk.HELP) else talk

    @cached_property
    def _wishes(self) -> "_Regression":
        return _Regression(self._encoder, {Talk.PERSON: examples.PERSON}, examples.NOT_PERSON)

    @cached_property
    def _courtesies(self) -> "_Regression":
        return _Regression(self._encoder, _KINDS, examples.NOT_TALK)


class _Regression:
    """A kernel ridge regression: about 1 near a kind's examples, and 0 far from them."""

    def __init__(self, encoder: Encoder, kinds: Mapping[Talk, str], others: str) -> None:
        self.kinds = list(kinds)
        self._encoder = encoder
        groups = [each.split("|") for each in (*kinds.values(), others)]
        self._examples = self._meanings([text for group in groups for text in group])
        self._of_a_kind = len(self._examples) - len(groups[-1])
        wanted = np.repeat(np.eye(len(groups))[:, :-1], [len(group) for group in groups], axis=0)
        kernel = self._kernel(self._examples) + _RIDGE * np.eye(len(wanted))
        self._weights = np.linalg.solve(kernel, wanted).astype(np.float32)

    def scores(self, texts: Sequence[str]) -> Floats:
        """A row for each text, and a column for each kind."""
        meanings = self._meanings(texts)
        nearest = (meanings @ self._examples[: self._of_a_kind].T).max(axis=1, keepdims=True)
        scores: Floats = (nearest >= _NEAR) * (self._kernel(meanings) @ self._weights)
        return scores

    def _kernel(self, meanings: Floats) -> Floats:
        near: Floats = np.exp(_SHARPNESS * (meanings @ self._examples.T - 1))
        return near

    def _meanings(self, texts: Sequence[str]) -> Floats:
        encoded = self._encoder.encode([_bare(text) for text in texts])
        return unit(np.array([tokens.mean(axis=0) for tokens in encoded]))


def _bare(text: str) -> str:
    return " ".join(re.findall(r"[\w']+", text.casefold().replace("\u2019", "'")))
