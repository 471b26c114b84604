import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trunkline.routing import Classifier, scoring
from trunkline.routing.vectors import Sparse, SparseRows, cosines, unit

VECTORS = st.dictionaries(st.integers(0, 9), st.floats(0.5, 8), max_size=6)


@given(st.lists(VECTORS, min_size=1, max_size=6))
def test_sparse_cosines_are_those_of_the_same_vectors_written_out(vectors):
    dense = unit(np.array([[each.get(n, 0) for n in range(10)] for each in vectors], np.float32))
    columns = [np.array(list(each), dtype=np.int64) for each in vectors]
    rows = [Sparse(used, row[used]) for used, row in zip(columns, dense, strict=True)]

    assert cosines(rows) == pytest.approx(dense @ dense.T, abs=1e-5)
    assert SparseRows(rows).cosines_to(rows[0]) == pytest.approx(dense @ dense[0], abs=1e-5)


def test_a_fleet_too_large_to_keep_its_kernel_is_scored_alike(shop, monkeypatch):
    def confidences():
        ranking = Classifier(shop).rank("I want to send my parcel back")
        return {each.skill: each.confidence for each in ranking.candidates}

    kept = confidences()
    monkeypatch.setattr(scoring, "KERNEL_KEPT", 0)

    assert confidences() == pytest.approx(kept, abs=1e-4)


def test_scores_do_not_depend_on_how_many_examples_are_read_at_once(shop, monkeypatch):
    classifier = Classifier(shop)

    def confidences(at_once):
        monkeypatch.setattr(scoring, "_ROWS_AT_ONCE", at_once)
        monkeypatch.setattr(scoring, "_EXAMPLES_AT_ONCE", at_once)
        ranking = classifier.rank("I want to send my parcel back")
        return {each.skill: each.confidence for each in ranking.candidates}

    assert confidences(3) == pytest.approx(confidences(10_000), abs=1e-4)


def test_matching_few_tokens_for_skills_far_behind_barely_moves_a_score(classifier, monkeypatch):
    def confidences(text):
        return {each.skill: each.confidence for each in classifier.rank(text).candidates[:1]}

    texts = "I want to send my parcel back", "has it shipped?", "which cards are saved", "my order"
    quick = [*map(confidences, texts)]
    monkeypatch.setattr(scoring, "FAR_BEHIND", float("inf"))

    assert quick == [pytest.approx(confidences(text), abs=0.01) for text in texts]
