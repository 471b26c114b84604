"""Rank skills for a text, and say whether the best one is sure enough to act on."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from trunkline.routing.encoder import Encoder, Floats


@dataclass(frozen=True)
class Target:
    skill: str
    description: str = ""
    examples: tuple[str, ...] = ()
    effect: Literal["read", "write"] = "read"


@dataclass(frozen=True)
class Candidate:
    skill: str
    confidence: float


@dataclass(frozen=True)
class Ranking:
    candidates: tuple[Candidate, ...]
    sure: bool


def _grams(text: str) -> Counter[str]:
    words = [f" {word} " for word in re.findall(r"[^\W\d_]+", text[:1000].casefold())]
    return Counter(w[i : i + n] for w in words for n in (3, 4, 5) for i in range(len(w) - n + 1))


class Classifier:
    def __init__(
        self,
        targets: Sequence[Target],
        *,
        encoder: Encoder | None = None,
        out_of_scope: Sequence[str] = (),
    ) -> None:
        self._targets, self._encoder = targets, encoder
        rows = [
            (text, index)
            for index, target in enumerate(targets)
            for text in (target.skill, target.description, *target.examples)
            if text
        ] + [(text, -1) for text in out_of_scope]
        texts = [text for text, _ in rows]
        self._columns = {g: i for i, g in enumerate({g: 0 for t in texts for g in _grams(t)})}
        self._examples = self._features(texts)
        wanted = np.array([[label == i for i in range(len(targets))] for _, label in rows])
        kernel = self._examples @ self._examples.T
        self._weights = np.linalg.solve(kernel + 0.3 * np.eye(len(rows)), wanted)

    def _features(self, texts: Sequence[str]) -> Floats:
        rows = np.zeros((len(texts), len(self._columns)), np.float32)
        for row, text in zip(rows, texts, strict=True):
            grams = _grams(text)
            for gram in grams.keys() & self._columns.keys():
                row[self._columns[gram]] = len(grams) ** -0.5
        if self._encoder is None:
            return rows
        means = np.array([tokens.mean(axis=0) for tokens in self._encoder.encode(texts)])
        return np.hstack([rows, means / np.linalg.norm(means, axis=1, keepdims=True)])

    def rank(self, text: str, among: Collection[str] | None = None) -> Ranking:
        scores = self._examples @ self._features([text])[0] @ self._weights
        order = [i for i in np.argsort(-scores) if among is None or self._targets[i].skill in among]
        best = [Candidate(self._targets[i].skill, float(scores[i].clip(0, 1))) for i in order[:3]]
        needed = 0.4 if order and self._targets[order[0]].effect == "write" else 0.3
        return Ranking(tuple(best), bool(best) and best[0].confidence >= needed)
