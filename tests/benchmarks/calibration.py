"""Fit the weights of "which skill?" and of "is it in scope?", for routing/index.py."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from fleets import Fleet, Pool, shops, tidy
from numpy.typing import NDArray

from trunkline.routing import Encoder
from trunkline.routing.classifier import routed_text
from trunkline.routing.corpus import requests_for
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline.routing.index import FEWEST, Calibration, Index
from trunkline.routing.labelled import Labelled
from trunkline.routing.wordings import Wordings

IN_SCOPE = 0.9
"""The share of requests that some skill is expected to fit."""


class Case(NamedTuple):
    """The evidence for one message, with a row for each skill of its shortlist."""

    table: NDArray[Any]
    right: int | None
    in_scope: bool


def simulate(pools: Sequence[Pool]) -> Iterator[Fleet]:
    """No `oos` row is used. Left-out intents stand in: a set's own are near, the others' far."""
    chance = random.Random(0)
    widest = max(pools, key=lambda pool: len(pool.intents))
    for pool in pools:
        yield from shops(pool, 8, chance)
        narrow = product((1, 2, 3, 6, 13, 30), ([0], [2], [5], [10], [20], [0, 3, 10, 20]), [1])
        broad = product((3, 6, 12), ([10], [25], [10, 25]), [3])
        for shape in (*narrow, *broad, *[(len(pool.intents), [10], 1)] * 2):
            fleet = tidy(pool, *shape, chance)
            if pool is not widest:
                strangers = chance.choices(widest.intents, k=len(fleet.asked) // 3)
                texts = (chance.choice(widest.messages[intent]) for intent in strangers)
                fleet.asked.extend(Labelled(text, OUT_OF_SCOPE) for text in texts)
            yield fleet


def cases(fleets: Iterable[Fleet], encoder: Encoder | None) -> Iterator[Case]:
    for fleet in fleets:
        texts = {each.skill: [one.text for one in requests_for(each)] for each in fleet.targets}
        index = Index(Wordings(texts, (), encoder))
        found = [index.search(index.read(routed_text(row.text))) for row in fleet.asked]
        for row, (skills, evidence) in zip(fleet.asked, found, strict=True):
            right = skills.index(row.label) if row.label in skills else None
            yield Case(np.column_stack(evidence), right, row.label != OUT_OF_SCOPE)


def fit(cases: Sequence[Case], in_scope: float = IN_SCOPE) -> Calibration:
    full = [each for each in cases if each.right in range(FEWEST) and len(each.table) >= FEWEST]
    tables = np.array([each.table[:FEWEST] for each in full])
    right = np.array([each.right for each in full])
    choice = _fit_softmax(tables, right, np.ones(len(right)))

    inside = np.array([each.in_scope for each in cases])
    best = np.array([[*each.table[(each.table @ choice).argmax()], 1] for each in cases])
    shares = np.where(inside, in_scope / inside.sum(), (1 - in_scope) / (~inside).sum())
    scope = _fit_softmax(np.stack([0 * best, best], 1), inside.astype(int), shares)
    *weights, bias = np.round(scope, 2).tolist()
    return Calibration(tuple(np.round(choice, 2).tolist()), tuple(weights), bias)


def _fit_softmax(tables: NDArray[Any], right: NDArray[Any], shares: NDArray[Any]) -> NDArray[Any]:
    """The weights under which each table's right row is likeliest, by Newton's method."""
    weights = np.zeros(tables.shape[2])
    for _ in range(12):
        scores = tables @ weights
        chances = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        centred = tables - np.einsum("nk,nkf->nf", chances, tables)[:, None]
        rows = (centred * np.sqrt(shares[:, None] * chances)[..., None]).reshape(-1, len(weights))
        weights += np.linalg.solve(rows.T @ rows, shares @ centred[np.arange(len(right)), right])
    return weights
