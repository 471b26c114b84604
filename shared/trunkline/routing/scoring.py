"""Gather the evidence for each of the few skills that lie nearest to a text.

The head is a kernel ridge regression, trained for each request on the examples of those skills
alone. That is more accurate than one head for all skills, since it is spent on the distinction
at hand, and it keeps fitting linear in the number of examples.
"""

from collections import Counter
from collections.abc import Collection, Sequence, Sized
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

MAX_EXAMPLES = 20
SHARPNESS = 1.5
PHRASE_WEIGHT = 0.15
SPELLING_WEIGHT = 0.1
RIDGE = 0.04
SPELLING_IN_SEARCH = 0.4
CONTEXT_REMOVED = 0.5
BYTE = 127


class Sparse(NamedTuple):
    """A vector that is zero outside its `columns`."""

    columns: NDArray[np.int64]
    values: Floats


def lengths(rows: Floats) -> Floats:
    found: Floats = np.sqrt(np.einsum("...i,...i", rows, rows) + np.float32(1e-12))
    return found


def unit(rows: Floats) -> Floats:
    """Each row at length one, so that a dot product is a cosine. A row of zeros stays so."""
    return rows / lengths(rows)[..., None]


def cosines(rows: Sequence[Sparse]) -> Floats:
    """The cosine between every two of these unit vectors."""
    columns = np.concatenate([row.columns for row in rows])
    values = np.concatenate([row.values for row in rows])
    owners = np.repeat(np.arange(len(rows)), [len(row.columns) for row in rows])
    used, columns = np.unique(columns, return_inverse=True)
    dense = np.zeros((len(rows), len(used)), dtype=np.float32)
    dense[owners, columns] = values
    return dense @ dense.T


@dataclass(frozen=True)
class Features:
    """One text, as the head sees it."""

    meaning: Floats
    spelling: NDArray[np.int8]
    phrases: Sparse
    tokens: NDArray[np.int8]
    """Vectors of length `BYTE`. They are most of a classifier's memory, so they are kept small."""
    emphasis: Floats
    verb: str
    """Empty unless the text is a command."""

    @classmethod
    def of(cls, tokens: Floats, spelling: Floats, phrases: Sparse, verb: str) -> Self:
        mean = tokens.mean(axis=0)
        # Each token echoes its whole sentence, which `meaning` already stands for.
        own = _small(tokens - CONTEXT_REMOVED * mean)
        # The tokens that carry the meaning have the longer vectors.
        emphasis = lengths(tokens)
        return cls(unit(mean), _small(spelling), phrases, own, emphasis / emphasis.sum(), verb)


def _small(rows: Floats) -> NDArray[np.int8]:
    return np.rint(unit(rows) * BYTE).astype(np.int8)


class Examples:
    """The texts of one skill."""

    def __init__(self, texts: Sequence[Features], name: Collection[str] = ()) -> None:
        self.texts = texts
        self.verbs = Counter(text.verb for text in texts if text.verb in name)
        self._meanings = np.array([text.meaning for text in texts])
        self._spellings = np.array([text.spelling for text in texts])
        self.centre = unit(self._meanings.mean(axis=0))

    def closeness(self, text: Features) -> Floats:
        """How near each example is to the text, in meaning and in spelling."""
        spelt = self._spellings @ (text.spelling * np.float32(SPELLING_IN_SEARCH / BYTE**2))
        close: Floats = self._meanings @ text.meaning + spelt
        return close

    def nearest(self, text: Features) -> Sequence[Features]:
        """A bounded number of them, so that a skill with hundreds does not slow a request."""
        if len(self.texts) <= MAX_EXAMPLES:
            return self.texts
        return [self.texts[index] for index in np.argsort(self.closeness(text))[-MAX_EXAMPLES:]]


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


def weigh(text: Features, skills: Sequence[Examples]) -> Evidence:
    near = [skill.nearest(text) for skill in skills]
    examples = [each for some in near for each in some]
    sizes, starts = _sizes_and_starts(near)
    meanings = np.array([each.meaning for each in examples])
    means = (np.add.reduceat(meanings, starts) / sizes[:, None]).astype(np.float32)
    counts = np.array([len(skill.texts) for skill in skills], dtype=np.float32)
    verbs = np.array([min(skill.verbs[text.verb], 2) / 2 for skill in skills], dtype=np.float32)
    tokens, unmatched, covered = _match_tokens(text, examples, starts)
    return Evidence(
        head=np.add.reduceat(_regress(text, examples), starts),
        tokens=tokens,
        unmatched=unmatched,
        covered=covered,
        centre=unit(means) @ text.meaning,
        scarcity=sizes**-0.5,
        likeness=lengths(means),
        share=np.log(counts / counts.mean()),
        verb=verbs,
    )


def _sizes_and_starts(groups: Sequence[Sized]) -> tuple[Floats, NDArray[np.int64]]:
    sizes = np.array([len(group) for group in groups])
    return sizes.astype(np.float32), np.cumsum(sizes) - sizes


def _regress(text: Features, examples: Sequence[Features]) -> Floats:
    """The weight of each example in the mix of them that is most like the text."""
    texts = [*examples, text]
    meanings = np.array([each.meaning for each in texts])
    spellings = np.array([each.spelling for each in texts], dtype=np.float32)
    kernel = np.exp(SHARPNESS * (meanings @ meanings.T - 1))
    kernel += PHRASE_WEIGHT * cosines([each.phrases for each in texts])
    kernel += SPELLING_WEIGHT / BYTE**2 * (spellings @ spellings.T)
    between_examples, to_text = kernel[:-1, :-1], kernel[-1, :-1]
    between_examples[np.diag_indices(len(examples))] += RIDGE
    weights: Floats = np.linalg.solve(between_examples, to_text)
    return weights


def _match_tokens(
    text: Features, examples: Sequence[Features], skills: NDArray[np.int64]
) -> tuple[Floats, Floats, Floats]:
    """Three fields of `Evidence`. `skills` says where each skill's examples start."""
    _, starts = _sizes_and_starts([each.emphasis for each in examples])
    tokens = np.concatenate([each.tokens for each in examples], dtype=np.float32)
    alike = text.tokens.astype(np.float32) @ tokens.T / BYTE**2
    best = np.maximum.reduceat(alike, starts[skills], axis=1).T
    said = alike.max(axis=0) * np.concatenate([each.emphasis for each in examples])
    return (
        best @ text.emphasis,
        ((1 - best) * text.emphasis).max(axis=1) / text.emphasis.max(),
        np.maximum.reduceat(np.add.reduceat(said, starts), skills),
    )
