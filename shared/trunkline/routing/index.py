"""The search for the skills nearest to a text, and the confidence in each.

Two things can go wrong, and each has its own estimate: the text may fit no skill, or fit another
skill better. A skill's confidence is the chance that neither has.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from trunkline.routing.embeddings import Embedding, embed
from trunkline.routing.lexical import content_words
from trunkline.routing.scoring import Evidence, Examples, Features, Rows, Table, weigh
from trunkline.routing.text import spoken, with_capitals, words
from trunkline.routing.vectors import Floats
from trunkline.routing.wordings import Wording, Wordings
from trunkline_protocols.extension import EffectKind

LONGLIST, SHORTLIST, FEWEST = 24, 8, 6
CENTRE_GAP, NEARNESS_GAP = 0.35, 0.6
"""A skill this far behind the nearest is not worth the time of weighing it."""
MIN_FAMILIARITY = 0.35

MISROUTE_COST: dict[EffectKind, float] = {"read": 2.0, "write": 5.0}
"""What it costs to start the wrong skill, where asking the caller a question costs 1."""

MIN_IN_SCOPE = 0.7
"""A near miss reaches a skill that can often still help. An off-topic text never does."""


def is_in_scope(confidences: Mapping[str, float]) -> bool:
    return sum(confidences.values()) >= MIN_IN_SCOPE


def is_sure(confidences: Mapping[str, float], skill: str, effect: EffectKind) -> bool:
    """Act when the expected cost of a misroute is less than that of a question."""
    expected_cost = (1 - confidences[skill]) * MISROUTE_COST[effect]
    return expected_cost < 1 and is_in_scope(confidences)


@dataclass(frozen=True)
class Calibration:
    """Weights for the fields of `Evidence`."""

    choice: tuple[float, ...]
    scope: tuple[float, ...]
    scope_bias: float

    def confidences(self, skills: Sequence[str], evidence: Evidence) -> dict[str, float]:
        """Evidence beyond that for `skills` is for the out-of-scope examples: more rivals."""
        table = np.column_stack(evidence)
        scores = table @ self.choice
        odds = np.exp(scores - scores.max())
        chances = (odds / odds.sum())[: len(skills)]
        fits = 1 / (1 + np.exp(-(table[chances.argmax()] @ self.scope + self.scope_bias)))
        return dict(zip(skills, (fits * chances).tolist(), strict=True))


# A fleet's own few examples are too few to calibrate on, so these are fitted once, on simulated
# fleets. docs/explanation/classifier.md says how. The first step is
# `tests/benchmarks/routing.py calibrate`.
ENCODED = Calibration(
    choice=(6.3, 6.3, -2.2, 0.9, 6.2, 9.2, -4.0, -0.3, 3.0),
    scope=(3.1, 2.8, -2.2, 2.3, 5.0, 6.6, -3.8, 0.6, 0.0),
    scope_bias=-2.45,
)
MULTILINGUAL = Calibration(
    choice=(3.3, 8.0, 0.1, 3.6, 3.8, 7.4, -4.0, 0.2, 3.0),
    scope=(3.4, 4.7, -1.3, 4.6, 1.6, 8.3, -4.9, 0.1, 0.0),
    scope_bias=-3.9,
)
LEXICAL = Calibration(
    choice=(5.4, 7.5, 2.2, 3.0, 3.8, 3.0, -2.5, -1.0, 3.0),
    scope=(1.6, 3.5, -0.4, 4.3, 1.9, 5.3, -3.8, 0.2, 0.0),
    scope_bias=-2.6,
)


class Index:
    """The examples of every skill, as vectors that can be searched."""

    def __init__(self, wordings: Wordings, embedded: Mapping[str, Embedding] | None = None) -> None:
        """Given what is `embedded` already, it encodes no example, and leaves the others out."""
        self._wordings = wordings
        self._encoder = encoder = wordings.encoder
        self._calibration = LEXICAL
        if encoder:
            self._calibration = MULTILINGUAL if encoder.multilingual else ENCODED
        if embedded is None or encoder is None:
            embedded = self._embed([*dict.fromkeys(each.text for each in wordings.all())])

        texts: list[Features] = []

        def added(some: Sequence[Wording]) -> Rows:
            start = len(texts)
            texts.extend(Features(one, embedded[one.text]) for one in some if one.text in embedded)
            return np.arange(start, len(texts))

        rows = {skill: added(some) for skill, some in wordings.skills.items()}
        others, away = added(wordings.out_of_scope), added(wordings.turned_away).tolist()
        self._table = table = Table(texts)
        self._skills = {
            skill: Examples(table, rows[skill], words(spoken(skill).casefold()), len(some))
            for skill, some in wordings.skills.items()
        }
        self._out_of_scope = [Examples(table, others)] if len(others) else []
        said = {row: table.wordings[row].text for row in away}
        self._turned_away = {row: {*(content_words(s) or words(s))} for row, s in said.items()}
        self._names = list(self._skills)
        self.centres = np.array([skill.centre for skill in self._skills.values()])

    def read(self, text: str, typed: str = "") -> Features:
        """`typed` is the message as it came, whose capitals a multilingual encoder is given."""
        wording, cased = self._wordings.read(text), self._encoder and self._encoder.multilingual
        shown = with_capitals(wording.text, typed) if cased else wording.text
        return Features(wording, self._embed([shown])[shown])

    def confidences(self, text: Features, among: Collection[str] | None = None) -> dict[str, float]:
        """The confidence in each of the skills nearest to a text."""
        found = self._calibration.confidences(*self.search(text, among))
        lexicon = self._wordings.lexicon
        # By spelling alone, "where is the nearest hospital" is much like "where is my order".
        if self._encoder or lexicon.familiarity(text.wording.text) >= MIN_FAMILIARITY:
            return found
        return {skill: confidence / 2 for skill, confidence in found.items()}

    def search(
        self, text: Features, among: Collection[str] | None = None
    ) -> tuple[list[str], Evidence]:
        """The nearest skills and their evidence, then that of the out-of-scope examples, if any."""
        shortlist, said = self._shortlist(text, among), set(words(text.wording.text))
        rivals = {self._skills[skill]: close for skill, close in shortlist.items()}
        away = [row for row, needed in self._turned_away.items() if needed <= said]
        others = ([Examples(self._table, np.array(away))] if away else []) + self._out_of_scope
        rivals |= {each: self._table.closeness(text, [each.rows])[0] for each in others}
        return list(shortlist), weigh(text, self._table, rivals)

    def nearest(self, text: str, count: int) -> list[str]:
        """The skills' examples that lie nearest to the text."""
        groups = [skill.rows for skill in self._skills.values()]
        each = self._table.closeness(self.read(text), groups)
        return [self._table.wordings[row].written for row in np.argsort(-np.hstack(each))[:count]]

    def _shortlist(self, text: Features, among: Collection[str] | None) -> dict[str, Floats]:
        """The nearest skills, each with how near its examples are.

        A broad skill's centre is far from each of its examples, so the nearest counts too.
        """
        central = self.centres @ text.embedding.meaning
        best_first = (-central).argsort().tolist()
        allowed = (i for i in best_first if among is None or self._names[i] in among)
        by_centre = {self._names[i]: central.item(i) for i in islice(allowed, LONGLIST)}
        longlist = _leading(by_centre, CENTRE_GAP)
        each = self._table.closeness(text, [self._skills[skill].rows for skill in longlist])
        closeness = dict(zip(longlist, each, strict=True))
        by_both = {skill: by_centre[skill] + float(closeness[skill].max()) for skill in longlist}
        return {skill: closeness[skill] for skill in _leading(by_both, NEARNESS_GAP)[:SHORTLIST]}

    def _embed(self, texts: Sequence[str]) -> Mapping[str, Embedding]:
        if self._encoder:
            return embed(self._encoder, texts)
        return {text: Embedding.of(self._wordings.lexicon.encode(text)) for text in texts}


def _leading(scores: Mapping[str, float], gap: float) -> list[str]:
    best_first = sorted(scores, key=lambda skill: -scores[skill])
    close = [skill for skill in best_first if scores[skill] > scores[best_first[0]] - gap]
    return best_first[: max(len(close), FEWEST)]
