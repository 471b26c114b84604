"""Measure the classifier. docs/classifier.md has the commands and the latest figures.

DATA is a folder with NAME-examples.csv and NAME-dev.csv for each set. Every command uses one
thread, and every ratio compares two things timed in the same run.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median
from typing import Any

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # numpy reads this as it loads

import numpy as np
from numpy.typing import NDArray

from trunkline.routing import Classifier, Encoder, Target, load_encoder
from trunkline.routing.classifier import requests_for
from trunkline.routing.confidence import ENCODED, LEXICAL
from trunkline.routing.evaluation import Outcome, accuracy_at_recall, decide, figures
from trunkline.routing.index import Index
from trunkline.routing.labelled import OUT_OF_SCOPE, Labelled, read_labelled, to_targets
from trunkline.routing.text import normalize
from trunkline.routing.vectors import unit

Sets = dict[str, tuple[list[Labelled], list[Labelled]]]

# Runs in semantic-router's own environment, and is handed our encoder's vectors.
SEMANTIC_ROUTER = """
import json, sys
from importlib.metadata import version
from semantic_router import Route
from semantic_router.encoders import DenseEncoder
from semantic_router.routers import SemanticRouter

job = json.load(open(sys.argv[1]))

class Given(DenseEncoder):
    def __call__(self, docs):
        return [job["vectors"][doc] for doc in docs]

results = {}
for aggregation in ("mean", "max", "sum"):
    router = SemanticRouter(
        encoder=Given(name="given", score_threshold=-1.0),
        routes=[Route(name=name, utterances=texts) for name, texts in job["routes"].items()],
        aggregation=aggregation,
        auto_sync="local",
    )
    choices = [router(text) for text in job["texts"]]
    name = f"semantic-router {version('semantic-router')}, {aggregation}"
    results[name] = [(choice.name, float(choice.similarity_score or 0)) for choice in choices]
json.dump(results, open(sys.argv[1], "w"))
"""


def accuracy(sets: Sets, encoder: Encoder) -> None:
    """Split 0 is the files as given. The others deal the same rows again, 10 to a skill."""
    for name, (examples, dev) in sets.items():
        for seed in range(4):
            fitted, tested = _deal(examples + dev, seed) if seed else (examples, dev)
            targets = to_targets(fitted)
            for model in (encoder, None):
                classifier = Classifier(targets, encoder=model)
                outcomes = [decide(classifier, row) for row in tested]
                scores = figures(outcomes, {target.skill: target.effect for target in targets})
                _print(set=name, split=seed, encoder=model is not None, **scores)


def _deal(rows: list[Labelled], seed: int) -> tuple[list[Labelled], list[Labelled]]:
    by_label: dict[str, list[Labelled]] = {}
    for row in random.Random(seed).sample(rows, len(rows)):
        by_label.setdefault(row.label, []).append(row)
    outside = by_label.pop(OUT_OF_SCOPE, [])
    fitted = [row for some in by_label.values() for row in some[:10]]
    return fitted, [row for some in by_label.values() for row in some[10:]] + outside


def compare(sets: Sets, encoder: Encoder, python: str) -> None:
    for name, (examples, dev) in sets.items():
        targets = to_targets(examples)
        classifier = Classifier(targets, encoder=encoder)
        routers = {"trunkline": [decide(classifier, row) for row in dev]}
        routers |= _semantic_router(python, targets, dev, encoder)
        for router, outcomes in routers.items():
            inside = [each for each in outcomes if each.in_scope]
            _print(
                set=name,
                router=router,
                accuracy=sum(each.right for each in inside) / len(inside),
                accuracy_at_90_recall=accuracy_at_recall(outcomes, 0.9),
                recall_at_75_accuracy=_recall_at_accuracy(outcomes, 0.75),
                recall_at_80_accuracy=_recall_at_accuracy(outcomes, 0.80),
            )


def _semantic_router(
    python: str, targets: list[Target], rows: list[Labelled], encoder: Encoder
) -> dict[str, list[Outcome]]:
    routes = {target.skill: target.examples for target in targets}
    asked = [row.text for row in rows]
    texts = asked + [text for some in routes.values() for text in some]
    vectors = [unit(tokens.mean(axis=0)).tolist() for tokens in encoder.encode(texts)]
    job = {"routes": routes, "texts": asked, "vectors": dict(zip(texts, vectors, strict=True))}
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "job.json")
        file.write_text(json.dumps(job))
        # Its litellm would otherwise download a price list as it loads.
        environment = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
        subprocess.run([python, "-c", SEMANTIC_ROUTER, file], check=True, env=environment)
        results = json.loads(file.read_text())
    return {
        router: [
            Outcome(row.label, best, score, sure=True)
            for row, (best, score) in zip(rows, choices, strict=True)
        ]
        for router, choices in results.items()
    }


def _recall_at_accuracy(outcomes: list[Outcome], wanted: float) -> float | None:
    outside = [each.confidence for each in outcomes if not each.in_scope]
    right = sorted((each.confidence for each in outcomes if each.right), reverse=True)
    needed = round(wanted * (len(outcomes) - len(outside)))
    if not outside or len(right) < needed:
        return None
    return sum(confidence < right[needed - 1] for confidence in outside) / len(outside)


def cost(sets: Sets, encoder: Encoder) -> None:
    """The largest set, then ten copies of it, each with a word of its own in every example."""
    examples, dev = max(sets.values(), key=lambda each: len(each[0]))
    teams = ("red", "blue", "green", "black", "white", "gold", "pink", "grey", "brown", "silver")
    copies = [Labelled(f"{r.text} {team}", f"{team}.{r.label}") for team in teams for r in examples]
    asked = [row.text for row in random.Random(0).sample(dev, min(1000, len(dev)))]
    for rows in (examples, copies):
        targets = to_targets(rows)
        fit = partial(Classifier, targets, encoder=encoder)
        encoding = _seconds(partial(encoder.encode, [row.text for row in rows]))
        fitting = _seconds(fit)
        tracemalloc.start()
        classifier = fit()
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        # The two calls take turns, so that a busy moment slows both.
        pairs = [
            (_seconds(partial(encoder.encode, [text])), _seconds(partial(classifier.rank, text)))
            for text in asked
        ]
        bare, decision = (median(times) for times in zip(*pairs, strict=True))
        _print(
            skills=len(targets),
            encode_s=encoding,
            fit_s=fitting,
            fit_ratio=fitting / encoding,
            bare_ms=bare * 1000,
            decision_ms=decision * 1000,
            decision_ratio=decision / bare,
            kept_mb=kept / 1e6,
            peak_mb=peak / 1e6,
        )


def _seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def calibrate(sets: Sets, encoder: Encoder) -> None:
    """Fit the weights of "is it in scope?" for routing/confidence.py, and the scale of "which?"."""
    for model, calibration in ((encoder, ENCODED), (None, LEXICAL)):
        cases = list(_simulate(sets, model))
        inside = np.array([in_scope for _, _, in_scope in cases])
        best = np.array([table[(table @ calibration.choice).argmax()] for table, _, _ in cases])
        weights = np.where(inside, 0.9 / inside.sum(), 0.1 / (~inside).sum())
        *scope, bias = _logistic(np.column_stack([best, np.ones(len(best))]), inside, weights)
        scored = [(t @ calibration.choice, right) for t, right, _ in cases if right is not None]
        scale = min(
            np.arange(0.5, 1.5, 0.05),
            key=lambda k: sum(np.logaddexp.reduce(k * s) - k * s[right] for s, right in scored),
        )
        _print(
            encoder=model is not None,
            choice=np.round(scale * np.array(calibration.choice), 1).tolist(),
            scope=np.round(scope, 1).tolist(),
            scope_bias=round(bias, 1),
        )


def _simulate(sets: Sets, encoder: Encoder | None) -> Iterator[tuple[Any, int | None, bool]]:
    """Evidence from fleets of many sizes. No `oos` row is used: left-out skills stand in."""
    chance = random.Random(0)
    pools = [to_targets(examples + dev) for examples, dev in sets.values()]
    widest = max(pools, key=len)
    for pool, size, shots in product(pools, (1, 2, 3, 6, 13, 13, 30, 60), (0, 2, 5, 10, 10, 18)):
        fleet, asked = {}, []
        for target in chance.sample(pool, size):
            texts = chance.sample(target.examples, len(target.examples))
            shown = Target(target.skill, examples=tuple(texts[:shots]))
            fleet[target.skill] = [request.text for request in requests_for(shown)]
            asked += [(text, target.skill) for text in texts[shots:]]
        asked = chance.choices(asked, k=80)
        for others, count in ((widest, 32), (pool, 8)):
            left_out = chance.choices([t for t in others if t.skill not in fleet], k=count)
            asked += [(chance.choice(target.examples), OUT_OF_SCOPE) for target in left_out]
        index = Index(fleet, (), encoder)
        for text, label in asked:
            skills, evidence = index.search(normalize(text))
            right = skills.index(label) if label in skills else None
            yield np.column_stack(evidence), right, label != OUT_OF_SCOPE


def _logistic(rows: NDArray[Any], wanted: NDArray[Any], weights: NDArray[Any]) -> list[float]:
    fitted = np.zeros(rows.shape[1])
    for _ in range(25):  # Newton's method
        chance = 1 / (1 + np.exp(-rows @ fitted))
        curvature = (rows.T * weights * chance * (1 - chance)) @ rows
        fitted += np.linalg.solve(curvature, rows.T @ (weights * (wanted - chance)))
    return [float(weight) for weight in fitted]


def _print(**row: object) -> None:
    rounded = {name: round(v, 4) if isinstance(v, float) else v for name, v in row.items()}
    print(json.dumps(rounded), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", choices=["accuracy", "compare", "cost", "calibrate"])
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("--python", default=sys.executable, help="one that has semantic-router")
    arguments = parser.parse_args()
    files = sorted(arguments.data.glob("*-examples.csv"))
    names = [file.name.removesuffix("-examples.csv") for file in files]
    if not names:
        parser.error(f"{arguments.data} has no NAME-examples.csv")
    sets = {
        name: (read_labelled(file), read_labelled(file.with_name(f"{name}-dev.csv")))
        for name, file in zip(names, files, strict=True)
    }
    commands: dict[str, Callable[[Sets, Encoder], None]] = {
        "accuracy": accuracy,
        "compare": partial(compare, python=arguments.python),
        "cost": cost,
        "calibrate": calibrate,
    }
    commands[arguments.command](sets, load_encoder())


if __name__ == "__main__":
    main()
