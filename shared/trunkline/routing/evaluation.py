"""Measuring routing: a classifier's scores on labelled texts, and skills that look alike."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from statistics import fmean
from typing import NamedTuple

import numpy as np

from trunkline.routing.classifier import Classifier
from trunkline.routing.corpus import Target, requests_for
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline.routing.encoder import Encoder
from trunkline.routing.index import MISROUTE_COST, Index, is_in_scope
from trunkline.routing.labelled import Labelled
from trunkline.routing.wordings import Wordings
from trunkline_protocols.extension import EffectKind, Json

CALIBRATION_BINS = 10
CONFUSED_PAIRS = 10
MIN_OVERLAP, MIN_LIKENESS = 0.4, 0.65


@dataclass(frozen=True)
class Outcome:
    """The classifier's answer for one labelled text."""

    label: str
    best: str | None
    confidence: float
    sure: bool
    seconds: float = 0

    @property
    def right(self) -> bool:
        return self.best == self.label

    @property
    def in_scope(self) -> bool:
        return self.label != OUT_OF_SCOPE


class Point(NamedTuple):
    """The coverage and risk if every text at or above this confidence were routed."""

    confidence: float
    coverage: float
    risk: float


def decide(classifier: Classifier, row: Labelled) -> Outcome:
    started = time.perf_counter()
    ranking = classifier.rank(row.text)
    seconds = time.perf_counter() - started
    if not ranking.candidates:
        return Outcome(row.label, None, 0, False, seconds)
    best = ranking.candidates[0]
    return Outcome(row.label, best.skill, best.confidence, ranking.sure, seconds)


def figures(
    outcomes: Sequence[Outcome], effects: Mapping[str, EffectKind]
) -> dict[str, float | None]:
    """A figure is None when there are no rows of the kind that it is about."""
    inside = [each for each in outcomes if each.in_scope]
    median, slow = np.percentile([each.seconds * 1000 for each in outcomes], [50, 95]).tolist()
    return {
        "accuracy": _mean(each.right for each in inside),
        "in_scope_accuracy": _mean(each.right and each.sure for each in inside),
        "oos_recall": _mean(not each.sure for each in outcomes if not each.in_scope),
        "in_scope_accuracy_at_90_oos_recall": accuracy_at_recall(outcomes, 0.9),
        "coverage": _mean(each.sure for each in outcomes),
        "risk": _mean(not each.right for each in outcomes if each.sure),
        "calibration_error": calibration_error(outcomes),
        "cost_weighted_error": _mean(_cost(each, effects) for each in outcomes),
        "latency_ms_p50": median,
        "latency_ms_p95": slow,
    }


def accuracy_at_recall(outcomes: Sequence[Outcome], recall: float) -> float | None:
    """In-scope accuracy at the lowest threshold that catches this share of out-of-scope rows."""
    outside = [each.confidence for each in outcomes if not each.in_scope]
    if not outside:
        return None
    threshold = float(np.quantile(outside, recall, method="inverted_cdf"))
    return _mean(each.right and each.confidence > threshold for each in outcomes if each.in_scope)


def calibration_error(outcomes: Sequence[Outcome]) -> float:
    """The mean gap between confidence and the share that is right, over bins of equal width."""
    gaps = [0.0] * CALIBRATION_BINS
    for each in outcomes:
        index = min(int(each.confidence * CALIBRATION_BINS), CALIBRATION_BINS - 1)
        gaps[index] += each.confidence - each.right
    return sum(map(abs, gaps)) / len(outcomes)


def most_confused(outcomes: Iterable[Outcome]) -> list[Json]:
    wrong = [each for each in outcomes if each.in_scope and not each.right]
    pairs = Counter((each.label, each.best) for each in wrong if each.best)
    commonest = pairs.most_common(CONFUSED_PAIRS)
    return [{"label": label, "taken_for": best, "count": n} for (label, best), n in commonest]


def risk_against_coverage(outcomes: Sequence[Outcome]) -> list[Point]:
    points = []
    routed = wrong = 0
    surest_first = sorted(outcomes, key=lambda each: -each.confidence)
    for confidence, tied in groupby(surest_first, key=lambda each: each.confidence):
        for each in tied:
            routed += 1
            wrong += not each.right
        points.append(Point(confidence, routed / len(outcomes), wrong / routed))
    return points


def _cost(outcome: Outcome, effects: Mapping[str, EffectKind]) -> float:
    if outcome.best is None or not outcome.sure:
        return 1 if outcome.in_scope else 0
    return 0 if outcome.right else MISROUTE_COST[effects[outcome.best]]


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None


LEFT, TOP, WIDTH, HEIGHT = 70, 20, 520, 300
TICKS = 5


def draw(points: Sequence[Point], own_coverage: float | None, own_risk: float | None) -> str:
    """The curve, with a dot for what happens at the classifier's own thresholds."""
    worst = max([point.risk for point in points] + [own_risk or 0])
    ceiling = max(1, math.ceil(worst / 0.05)) * 0.05

    def x(coverage: float) -> str:
        return f"{LEFT + WIDTH * coverage:.1f}"

    def y(risk: float) -> str:
        return f"{TOP + HEIGHT * (1 - risk / ceiling):.1f}"

    shapes = ['<rect width="100%" height="100%" fill="white"/>']
    for share in (tick / TICKS for tick in range(TICKS + 1)):
        risk = share * ceiling
        shapes += [
            f'<path d="M{LEFT} {y(risk)}h{WIDTH}M{x(share)} {TOP}v{HEIGHT}" stroke="#ddd"/>',
            f'<text x="{LEFT - 22}" y="{y(risk)}" dy="4">{risk:.0%}</text>',
            f'<text x="{x(share)}" y="{y(0)}" dy="20">{share:.0%}</text>',
        ]
    line = " ".join(f"{x(point.coverage)},{y(point.risk)}" for point in points)
    shapes += [
        f'<polyline points="{line}" fill="none" stroke="#1f5fbf" stroke-width="2"/>',
        f'<text x="{x(0.5)}" y="{y(0)}" dy="44">coverage: requests that are routed</text>',
        f'<text transform="translate(18 {y(ceiling / 2)}) rotate(-90)">risk: routed wrongly</text>',
    ]
    if own_coverage and own_risk is not None:
        shapes += [
            f'<circle cx="{x(own_coverage)}" cy="{y(own_risk)}" r="5" fill="#c0392b"/>',
            f'<text x="{x(own_coverage)}" y="{y(own_risk)}" dy="-12">default</text>',
        ]
    size = f"0 0 {LEFT + WIDTH + 30} {TOP + HEIGHT + 60}"
    style = 'font-family="sans-serif" font-size="13" text-anchor="middle"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{size}" {style}>'
    return "\n".join([opening, *shapes, "</svg>\n"])


@dataclass(frozen=True)
class Overlap:
    """Two skills, or tools, that are hard to tell apart."""

    first: str
    second: str
    score: float
    """From 0, if nothing links them, to 1, if choosing between them is a coin toss."""


def overlaps(targets: Sequence[Target], *, encoder: Encoder | None = None) -> list[Overlap]:
    """The skills whose examples are taken for each other's, worst first."""
    if len(targets) < 2:
        return []
    sent = _cross_validate(_texts(targets), encoder)
    found = []
    for first, second in {(min(pair), max(pair)) for pair in sent if pair[0] != pair[1]}:
        # Dividing by at least 1 keeps two skills that both match nothing from counting.
        crossed = sent.get((first, second), 0) + sent.get((second, first), 0)
        kept = sent.get((first, first), 0) + sent.get((second, second), 0)
        score = min(1.0, 2 * crossed / max(crossed + kept, 1))
        if score >= MIN_OVERLAP:
            found.append(Overlap(first, second, score))
    return _worst_first(found)


def lookalikes(tools: Sequence[Target], *, encoder: Encoder | None = None) -> list[Overlap]:
    """A tool has no examples to hold out, so this is the cosine of names and descriptions."""
    if len(tools) < 2:
        return []
    texts = _texts(tools)
    centres = dict(zip(texts, Index(Wordings(texts, (), encoder)).centres, strict=True))
    pairs = combinations(sorted(centres), 2)
    found = (Overlap(a, b, min(1.0, float(centres[a] @ centres[b]))) for a, b in pairs)
    return _worst_first(each for each in found if each.score >= MIN_LIKENESS)


def _worst_first(found: Iterable[Overlap]) -> list[Overlap]:
    return sorted(found, key=lambda each: (-each.score, each.first, each.second))


def _texts(targets: Sequence[Target]) -> dict[str, list[str]]:
    return {target.skill: [each.text for each in requests_for(target)] for target in targets}


def _cross_validate(
    texts: dict[str, list[str]], encoder: Encoder | None
) -> dict[tuple[str, str], float]:
    """The mean confidence with which half of one skill's texts go to each skill's other half."""
    halves = [{skill: some[half::2] or some for skill, some in texts.items()} for half in (0, 1)]
    sent: dict[tuple[str, str], float] = defaultdict(float)
    for fitted, held_out in (halves, halves[::-1]):
        index = Index(Wordings(fitted, (), encoder))
        for skill, some in held_out.items():
            for confidences in map(index.confidences, map(index.read, some)):
                if not is_in_scope(confidences):
                    continue  # a text that fits nothing shows no likeness
                for other, confidence in confidences.items():
                    sent[skill, other] += confidence / len(some) / 2
    return sent
