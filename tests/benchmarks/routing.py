"""Measure the classifier. docs/explanation/classifier.md has the commands and the latest figures.

DATA is a folder with NAME-examples.csv and NAME-dev.csv for each set. Every ratio compares the
CPU time of two things in the same run.

`uneven` needs scikit-learn.
`compare` needs semantic-router, whose dependencies are best kept apart from ours:

    python -m venv rival && rival/bin/pip install "semantic-router>=1.1,<2"
    python tests/benchmarks/routing.py compare DATA --python rival/bin/python
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

import calibration
import numpy as np
from fleets import Fleet, Pool, shops, with_typo

from trunkline.routing import Classifier, Encoder, Target, load_encoder
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline.routing.evaluation import Outcome, accuracy_at_recall, decide, figures
from trunkline.routing.labelled import Labelled, read_labelled, to_targets
from trunkline.routing.vectors import unit

Sets = dict[str, tuple[list[Labelled], list[Labelled]]]

# Runs in semantic-router's own environment, and is handed our encoder's vectors.
SEMANTIC_ROUTER = """
import json, sys
from importlib.metadata import version
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder

job = json.load(open(sys.argv[1]))

class Given(DenseEncoder):
    def __call__(self, docs):
        return [job["vectors"][doc] for doc in docs]

results = {}
for aggregation in ("mean", "max", "sum"):
    router = IndexedRouter(
        encoder=Given(name="given"),
        routes=[Route(name=name, utterances=texts) for name, texts in job["routes"].items()],
        aggregation=aggregation,
    )
    choices = [router(text) for text in job["texts"]]
    name = f"semantic-router {version('semantic-router')}, {aggregation}"
    results[name] = [(choice.name, float(choice.confidence or 0)) for choice in choices]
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


def robustness(sets: Sets, encoder: Encoder) -> None:
    """The dev rows as people might type them, and a fleet with less or more to go on."""
    chance = random.Random(0)
    typings: dict[str, Callable[[str], str]] = {
        "a typo": lambda text: with_typo(text, chance),
        "capitals and an id": lambda text: f"{text.upper()} #W{chance.randrange(10**6, 10**7)}",
        "courtesies": lambda text: f"Hi there, {text} Thanks!",
    }
    for name, (examples, dev) in sets.items():
        targets = to_targets(examples)
        classifier = Classifier(targets, encoder=encoder)
        for change, typed in typings.items():
            _score(name, change, classifier, [Labelled(typed(r.text), r.label) for r in dev])

        bare = {target.skill for target in targets[::5]}
        uneven = [Target(each.skill) if each.skill in bare else each for each in targets]
        asked = [row for row in dev if row.label in bare]
        _score(name, "skills with a name alone", Classifier(uneven, encoder=encoder), asked)

        if given := [row.text for row in dev if row.label == OUT_OF_SCOPE][::2]:
            asked = [row for row in dev if row.text not in given]
            told = Classifier(targets, encoder=encoder, out_of_scope=given)
            _score(name, "half of the oos rows left out", classifier, asked)
            _score(name, "that half given as examples", told, asked)


def _score(name: str, change: str, classifier: Classifier, rows: list[Labelled]) -> None:
    scores = figures([decide(classifier, row) for row in rows], defaultdict(lambda: "read"))
    shown = ("accuracy", "in_scope_accuracy", "oos_recall")
    _print(set=name, change=change, **{figure: scores[figure] for figure in shown})


def splitting(sets: Sets, encoder: Encoder) -> None:
    """Each dev row has one label, so any split is false. Two rows joined should give two parts."""
    chance = random.Random(0)
    for (name, (examples, dev)), model in product(sets.items(), (encoder, None)):
        classifier = Classifier(to_targets(examples), encoder=model)
        inside = [row for row in dev if row.label != OUT_OF_SCOPE]
        drawn = (chance.sample(inside, 2) for _ in range(400))
        found = []
        for first, second in (pair for pair in drawn if pair[0].label != pair[1].label):
            joint = chance.choice([" and ", ", and ", ". Also, ", ". "])
            parts = classifier.split(first.text.rstrip(".?") + joint + second.text)
            skills = [part.ranking.candidates[0].skill for part in parts]
            found.append(skills == [first.label, second.label])
        _print(
            set=name,
            encoder=model is not None,
            false_splits=fmean(len(classifier.split(row.text)) > 1 for row in dev),
            pairs_found=fmean(found),
        )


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
        subprocess.run([python, "-c", SEMANTIC_ROUTER, file], check=True)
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
            (_seconds(partial(encoder.encode, [text])), _seconds(partial(classifier.split, text)))
            for text in asked
        ]
        bare, decision = (fmean(times) for times in zip(*pairs, strict=True))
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
    started = time.process_time()
    work()
    return time.process_time() - started


def calibrate(sets: Sets, encoder: Encoder) -> None:
    fleets = list(calibration.simulate([Pool(*each, encoder) for each in sets.values()]))
    for model in (encoder, None):
        fitted = calibration.fit(list(calibration.cases(fleets, model)))
        _print(encoder=model and model.name, **asdict(fitted))


def uneven(sets: Sets, encoder: Encoder) -> None:
    """Twelve simulated shops from each set, beside a plain linear model."""
    for name, (examples, dev) in sets.items():
        routers: dict[str, list[Outcome]] = defaultdict(list)
        for fleet in shops(Pool(examples, dev, encoder), 12, random.Random(0)):
            classifier = Classifier(fleet.targets, encoder=encoder)
            routers["trunkline"] += [decide(classifier, row) for row in fleet.asked]
            routers["linear"] += _linear(fleet, encoder)
        for router, outcomes in routers.items():
            scores = figures(outcomes, defaultdict(lambda: "read"))
            _print(
                set=name,
                router=router,
                **{each: scores[each] for each in ("accuracy", "in_scope_accuracy", "oos_recall")},
                recall_at_70_accuracy=_recall_at_accuracy(outcomes, 0.70),
                recall_at_75_accuracy=_recall_at_accuracy(outcomes, 0.75),
            )


def _linear(fleet: Fleet, encoder: Encoder) -> list[Outcome]:
    """A linear SVM over the encoder's sentence vectors, and TF-IDF of words and of characters."""
    from scipy.sparse import hstack
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    known = [text for target in fleet.targets for text in target.examples]
    labels = [target.skill for target in fleet.targets for _ in target.examples]
    texts = known + [row.text for row in fleet.asked]
    meanings = unit(np.array([tokens.mean(axis=0) for tokens in encoder.encode(texts)]))
    counters = (
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    spellings = [each.fit(known).transform(texts) / 2**0.5 for each in counters]
    rows = hstack([meanings, *spellings]).tocsr()
    model = LinearSVC(random_state=0).fit(rows[: len(known)], labels)
    return [
        Outcome(row.label, model.classes_[scores.argmax()], scores.max(), sure=True)
        for row, scores in zip(
            fleet.asked, model.decision_function(rows[len(known) :]), strict=True
        )
    ]


def _print(**row: object) -> None:
    rounded = {name: round(v, 4) if isinstance(v, float) else v for name, v in row.items()}
    print(json.dumps(rounded), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = ["accuracy", "uneven", "robustness", "splitting", "compare", "cost", "calibrate"]
    parser.add_argument("command", choices=names)
    parser.add_argument("--encoder", default="default")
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
        "uneven": uneven,
        "robustness": robustness,
        "splitting": splitting,
        "compare": partial(compare, python=arguments.python),
        "cost": cost,
        "calibrate": calibrate,
    }
    commands[arguments.command](sets, load_encoder(arguments.encoder))


if __name__ == "__main__":
    main()
