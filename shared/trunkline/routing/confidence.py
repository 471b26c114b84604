"""Turn evidence into probabilities, and probabilities into a decision.

Two things can go wrong, and each has its own estimate: the text may fit no skill, or fit another
skill better. A skill's confidence is the chance that neither has.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from trunkline.routing.scoring import Evidence

Effect: TypeAlias = Literal["read", "write"]

MISROUTE_COST: dict[Effect, float] = {"read": 2.0, "write": 5.0}
"""What it costs to start the wrong skill, where asking the caller a question costs 1."""

MIN_IN_SCOPE = 0.75


@dataclass(frozen=True)
class Belief:
    in_scope: float
    confidences: dict[str, float]

    def is_sure(self, skill: str, effect: Effect) -> bool:
        """Act when the expected cost of a misroute is less than that of a question."""
        expected_cost = (1 - self.confidences[skill]) * MISROUTE_COST[effect]
        return self.in_scope >= MIN_IN_SCOPE and expected_cost < 1


def blend(parts: Iterable[tuple[float, Belief]]) -> Belief:
    in_scope = 0.0
    confidences: dict[str, float] = {}
    for share, belief in parts:
        in_scope += share * belief.in_scope
        for skill, confidence in belief.confidences.items():
            confidences[skill] = confidences.get(skill, 0) + share * confidence
    return Belief(in_scope, confidences)


@dataclass(frozen=True)
class Calibration:
    """Weights for the fields of `Evidence`."""

    choice: tuple[float, float, float, float]
    scope: tuple[float, float, float, float]
    scope_bias: float

    def believe(self, skills: Sequence[str], evidence: Evidence) -> Belief:
        """Evidence beyond that for `skills` is for the out-of-scope examples: one more rival."""
        table = np.column_stack(evidence)
        scores = table @ self.choice
        odds = np.exp(scores - scores.max())
        chances = (odds / odds.sum())[: len(skills)]
        fits = 1 / (1 + np.exp(-(table[chances.argmax()] @ self.scope + self.scope_bias)))
        confidences = dict(zip(skills, (fits * chances).tolist(), strict=True))
        return Belief(sum(confidences.values()), confidences)


# A fleet's own few examples are too few to calibrate on, so these are fitted once, on simulated
# fleets of many sizes: `python tests/benchmarks/routing.py calibrate` prints them.
ENCODED = Calibration(choice=(9.0, 7.6, 2.9, 0.0), scope=(8.4, 1.9, 6.5, 4.2), scope_bias=-6.7)
LEXICAL = Calibration(choice=(15, 5, 1, 0.0), scope=(6.5, 4.5, 6.6, 6.8), scope_bias=-8.7)
