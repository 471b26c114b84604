"""Gather the evidence for each of the few skills that lie nearest to a text.

The head is a kernel ridge regression, trained for each request on the examples of those skills
alone. That is more accurate than one head for all skills, since it is spent on the distinction
at hand, and it keeps fitting linear in the number of examples.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Sized
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trunkline.routing.embeddings import Embedding
from trunkline.routing.vectors import BYTE, Floats, cosines, lengths, unit
from trunkline.routing.wordings import Wording

MAX_EXAMPLES = 20
SHARPNESS = 1.5
PHRASE_WEIGHT = 0.15
SPELLING_WEIGHT = 0.1
RIDGE = 0.04
SPELLING_IN_SEARCH = 0.4
_BLOCK = 128


class Features(NamedTuple):
    """One text, as the head sees it."""

    wording: Wording
    embedding: Embedding


class Examples:
    """The texts of one skill."""

    def __init__(
        self, texts: Sequence[Features], name: Collection[str] = (), count: int = 0
    ) -> None:
        """`count` is how many it has, if some of them are not embedded yet."""
        self.texts = texts
        self.count = count or len(texts)
        self.verbs = Counter(each.verb for each, _ in texts if each.verb in name)
        self._meanings = np.array([each.meaning for _, each in texts])
        self._spellings = np.array([each.spelling for each, _ in texts])
        self.centre = unit(self._meanings.mean(axis=0))

    def closeness(self, text: Features) -> Floats:
        """How near each example is to the text, in meaning and in spelling."""
        spelling = text.wording.spelling * np.float32(SPELLING_IN_SEARCH / BYTE**2)
        close: Floats = self._meanings @ text.embedding.meaning
        return close + self._spellings.astype(np.float32) @ spelling

    def nearest(self, closeness: Floats) -> Sequence[Features]:
        """A bounded number of them, so that a skill with hundreds does not slow a request."""
        if len(self.texts) <= MAX_EXAMPLES:
            return self.texts
        return [self.texts[index] for index in closeness.argsort()[-MAX_EXAMPLES:].tolist()]


class Evidence(NamedTuple):
    """The measures of how well a text fits. Each field has a value for each skill."""

    head: Floats
    """What the regression predicts: about 1 for the skill's own examples, 0 for the others'."""
    tokens: Floats
    """How closely each token of the text is matched by some token of the examples."""
    unmatched: Floats
    """How far the worst matched of its weighty tokens is from any: the "visa" of "visa status"."""
    covered: Floats
    """How much of some one example the text says. A keyword says all of a short example."""
    centre: Floats
    """The cosine to the mean of the examples."""
    scarcity: Floats
    """Falls as examples are added. With few of them, even a right text matches loosely."""
    likeness: Floats
    """How alike the examples are. Where they vary, so may a right text."""
    share: Floats
    """The log of its examples over its rivals' mean. What is asked for more is given more."""
    verb: Floats
    """Whether a command's verb is in its name, and in its examples. The rest may mislead."""


def weigh(text: Features, closeness: Mapping[Examples, Floats]) -> Evidence:
    """The evidence for each of these skills, given how near its examples are to the text."""
    near = [skill.nearest(close) for skill, close in closeness.items()]
    wordings, embeddings = zip(*chain(*near), text, strict=True)
    sizes, starts = _sizes_and_starts(near)
    meanings = np.array([each.meaning for each in embeddings])
    owned = np.repeat(np.eye(len(near), dtype=np.float32), list(map(len, near)), axis=1)
    means = owned @ meanings[:-1] / sizes[:, None]
    counts = np.array([skill.count for skill in closeness], dtype=np.float32)
    verbs = [min(skill.verbs[text.wording.verb], 2) / 2 for skill in closeness]
    tokens, unmatched, covered = _match_tokens(text.embedding, embeddings[:-1], starts)
    return Evidence(
        head=owned @ _regress(meanings, wordings),
        tokens=tokens,
        unmatched=unmatched,
        covered=covered,
        centre=unit(means) @ text.embedding.meaning,
        scarcity=sizes**-0.5,
        likeness=lengths(means),
        share=np.log(counts * len(counts) / counts.sum()),
        verb=np.array(verbs, dtype=np.float32),
    )


def _sizes_and_starts(groups: Sequence[Sized]) -> tuple[Floats, NDArray[np.int64]]:
    sizes = np.fromiter(map(len, groups), np.int64, len(groups))
    return sizes.astype(np.float32), sizes.cumsum() - sizes


def _regress(meanings: Floats, wordings: Sequence[Wording]) -> Floats:
    """The weight of each text but the last, in the mix of them that is most like the last."""
    spellings = np.array([each.spelling for each in wordings]).astype(np.float32)
    kernel = np.exp(SHARPNESS * (meanings @ meanings.T - 1))
    kernel += PHRASE_WEIGHT * cosines([each.phrases for each in wordings])
    kernel += SPELLING_WEIGHT / BYTE**2 * (spellings @ spellings.T)
    np.fill_diagonal(kernel, kernel.diagonal() + RIDGE)
    weights: Floats = np.linalg.solve(kernel[:-1, :-1], kernel[-1, :-1])
    return weights


def _match_tokens(
    text: Embedding, examples: Sequence[Embedding], skills: NDArray[np.int64]
) -> tuple[Floats, Floats, Floats]:
    """Three fields of `Evidence`. `skills` says where each skill's examples start."""
    _, emphases, each_tokens = zip(*examples, strict=True)
    _, starts = _sizes_and_starts(emphases)
    tokens, own = np.concatenate(each_tokens), text.tokens.T.astype(np.float32, order="C")
    # A few rows at a time, since as floats they would not all fit in the processor's cache.
    blocks = (tokens[at : at + _BLOCK] for at in range(0, len(tokens), _BLOCK))
    alike = np.concatenate([block.astype(np.float32) @ own for block in blocks]).T.copy() / BYTE**2
    best = np.maximum.reduceat(alike, starts[skills], axis=1).T
    said = alike.max(axis=0) * np.concatenate(emphases)
    return (
        best @ text.emphasis,
        ((1 - best) * text.emphasis).max(axis=1) / text.emphasis.max(),
        np.maximum.reduceat(np.add.reduceat(said, starts), skills),
    )
