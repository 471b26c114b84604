"""Turn evidence into probabilities, and probabilities into a decision.

Two things can go wrong, and each has its own estimate: the text may fit no skill, or fit another
skill better. A skill's confidence is the chance that neither has.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from trunkline.routing.scoring import Evidence

Effect: TypeAlias = Literal["read", "write"]

MISROUTE_COST: dict[Effect, float] = {"read": 2.0, "write": 5.0}
"""What it costs to start the wrong skill, where asking the caller a question costs 1."""

MIN_IN_SCOPE = 0.7
"""A near miss reaches a skill that can often still help. An off-topic text never does."""


def is_in_scope(confidences: Mapping[str, float]) -> bool:
    return sum(confidences.values()) >= MIN_IN_SCOPE


def is_sure(confidences: Mapping[str, float], skill: str, effect: Effect) -> bool:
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
        """Evidence beyond that for `skills` is for the out-of-scope examples: one more rival."""
        table = np.column_stack(evidence)
        scores = table @ self.choice
        odds = np.exp(scores - scores.max())
        chances = (odds / odds.sum())[: len(skills)]
        fits = 1 / (1 + np.exp(-(table[chances.argmax()] @ self.scope + self.scope_bias)))
        return dict(zip(skills, (fits * chances).tolist(), strict=True))


# A fleet's own few examples are too few to calibrate on, so these are fitted once, on simulated
# fleets of many sizes: `python tests/benchmarks/routing.py calibrate DATA` prints them.
ENCODED = Calibration((7.3, 10.0, 3.8, 9.3, -0.7), (4.0, 7.1, 7.7, 8.5, -7.2), scope_bias=-4.9)
LEXICAL = Calibration((8.4, 6.3, 4.5, 8.7, -0.7), (2.4, 5.5, 9.3, 7.9, -5.3), scope_bias=-5.0)
