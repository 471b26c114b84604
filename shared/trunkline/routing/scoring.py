"""Gather the evidence for each of the few skills that lie nearest to a text.

The head is a kernel ridge regression, trained for each request on the examples of those skills
alone. That is more accurate than one head for all skills, since it is spent on the distinction
at hand, and it keeps fitting linear in the number of examples.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trunkline.routing.embeddings import Embedding
from trunkline.routing.vectors import (
    BYTE,
    Floats,
    SparseRows,
    cosines,
    lengths,
    ranges,
    starts_of,
    unit,
)
from trunkline.routing.wordings import Wording

Rows: TypeAlias = NDArray[np.int64]

MAX_EXAMPLES = 20
FAR_BEHIND, FEW_EXAMPLES = 0.6, 3
"""Matching tokens is the dearest measure, and cannot save a skill whose head is so far behind the
best. So for such a skill, only a few of its nearest examples are matched."""
SHARPNESS = 1.5
PHRASE_WEIGHT = 0.15
SPELLING_WEIGHT = 0.1
RIDGE = 0.04
SPELLING_IN_SEARCH = 0.4
KERNEL_KEPT = 2000
"""For up to so many examples, the kernel between every two is worked out once. That is 16 MB."""
_ROWS_AT_ONCE, _EXAMPLES_AT_ONCE = 256, 24
"""How much is made into floats at a time. More would not fit in the processor's cache."""


class Features(NamedTuple):
    """One text, as the head sees it."""

    wording: Wording
    embedding: Embedding


class Table:
    """The examples of a whole fleet, a row for each."""

    def __init__(self, texts: Sequence[Features]) -> None:
        self.wordings = [each.wording for each in texts]
        self.meanings = np.array([each.embedding.meaning for each in texts])
        self._spellings = np.array([each.spelling for each in self.wordings])
        self._phrases = SparseRows([each.phrases for each in self.wordings])
        self._tokens = [each.embedding.tokens for each in texts]
        self._emphases = np.concatenate([each.embedding.emphasis for each in texts])
        self._token_counts = np.array([len(each) for each in self._tokens])
        self._token_starts = starts_of(self._token_counts)
        self._kept = self._kernel(np.arange(len(texts))) if len(texts) <= KERNEL_KEPT else None

    def closeness(self, text: Features, groups: Sequence[Rows]) -> list[Floats]:
        """For each group, how near its examples are to the text, in meaning and in spelling."""
        rows = np.concatenate(groups)
        blocks = (rows[at : at + _ROWS_AT_ONCE] for at in range(0, len(rows), _ROWS_AT_ONCE))
        meant, spelt = np.hstack([self._likeness(text, block) for block in blocks])
        close = meant + np.float32(SPELLING_IN_SEARCH / BYTE**2) * spelt
        return [
            close[start:end] for start, end in pairwise(accumulate(map(len, groups), initial=0))
        ]

    def regress(self, text: Features, rows: Rows) -> Floats:
        """The weight of each example in the mix of them that is most like the text."""
        between = self._kernel(rows) if self._kept is None else self._kept[rows].take(rows, axis=1)
        phrases = self._phrases.cosines_to(text.wording.phrases)[rows]
        weights: Floats = np.linalg.solve(between, _mixed(*self._likeness(text, rows), phrases))
        return weights

    def match_tokens(
        self, text: Embedding, groups: Sequence[Rows]
    ) -> tuple[Floats, Floats, Floats]:
        """Three fields of `Evidence`, with a value for each skill's group of examples."""
        rows, skills = np.concatenate(groups), starts_of(np.array([*map(len, groups)]))
        tokens, counts = [self._tokens[row] for row in rows.tolist()], self._token_counts[rows]
        starts, own = starts_of(counts), text.tokens.T.astype(np.float32, order="C")
        blocks = (
            tokens[at : at + _EXAMPLES_AT_ONCE] for at in range(0, len(rows), _EXAMPLES_AT_ONCE)
        )
        products = [np.concatenate(block, dtype=np.float32) @ own for block in blocks]
        alike = np.concatenate(products).T.copy() / BYTE**2
        best = np.maximum.reduceat(alike, starts[skills], axis=1).T
        said = alike.max(axis=0) * self._emphases[ranges(self._token_starts[rows], counts)]
        return (
            best @ text.emphasis,
            ((1 - best) * text.emphasis).max(axis=1) / text.emphasis.max(),
            np.maximum.reduceat(np.add.reduceat(said, starts), skills),
        )

    def _likeness(self, text: Features, rows: Rows) -> tuple[Floats, Floats]:
        spelt = self._spellings[rows].astype(np.float32) @ text.wording.spelling.astype(np.float32)
        return self.meanings[rows] @ text.embedding.meaning, spelt

    def _kernel(self, rows: Rows) -> Floats:
        meanings, spellings = self.meanings[rows], self._spellings[rows].astype(np.float32)
        phrases = cosines([self.wordings[row].phrases for row in rows.tolist()])
        kernel = _mixed(meanings @ meanings.T, spellings @ spellings.T, phrases)
        np.fill_diagonal(kernel, kernel.diagonal() + RIDGE)
        return kernel


def _mixed(meanings: Floats, spellings: Floats, phrases: Floats) -> Floats:
    kernel: Floats = np.exp(SHARPNESS * (meanings - 1))
    kernel += PHRASE_WEIGHT * phrases
    kernel += SPELLING_WEIGHT / BYTE**2 * spellings
    return kernel


class Examples:
    """The texts of one skill, as rows of the table."""

    def __init__(
        self, table: Table, rows: Rows, name: Collection[str] = (), count: int = 0
    ) -> None:
        """`count` is how many it has, if some of them are not embedded yet."""
        self.rows = rows
        self.count = count or len(rows)
        verbs = (table.wordings[row].verb for row in rows.tolist())
        self.verbs = Counter(verb for verb in verbs if verb in name)
        self.centre = unit(table.meanings[rows].mean(axis=0))

    def nearest(self, closeness: Floats) -> Rows:
        """Nearest first, and few enough that a skill with hundreds does not slow a request."""
        return self.rows[(-closeness).argsort()[:MAX_EXAMPLES]]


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


def weigh(text: Features, table: Table, closeness: Mapping[Examples, Floats]) -> Evidence:
    """The evidence for each of these skills, given how near its examples are to the text."""
    near = [skill.nearest(close) for skill, close in closeness.items()]
    rows, taken = np.concatenate(near), np.array([len(each) for each in near])
    sizes, owned = (
        taken.astype(np.float32),
        np.eye(len(near), dtype=np.float32).repeat(taken, axis=1),
    )
    means = (owned @ table.meanings[rows] / sizes[:, None]).astype(np.float32)
    counts = np.array([skill.count for skill in closeness], dtype=np.float32)
    verbs = [min(skill.verbs[text.wording.verb], 2) / 2 for skill in closeness]
    head = owned @ table.regress(text, rows)
    behind = (head < head.max() - FAR_BEHIND).tolist()
    matched = [some[:FEW_EXAMPLES] if far else some for some, far in zip(near, behind, strict=True)]
    tokens, unmatched, covered = table.match_tokens(text.embedding, matched)
    return Evidence(
        head=head,
        tokens=tokens,
        unmatched=unmatched,
        covered=covered,
        centre=unit(means) @ text.embedding.meaning,
        scarcity=sizes**-0.5,
        likeness=lengths(means),
        share=np.log(counts * len(counts) / counts.sum()),
        verb=np.array(verbs, dtype=np.float32),
    )
