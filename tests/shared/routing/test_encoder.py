import os
import subprocess
import sys
from pathlib import Path

import pytest

from trunkline.routing import load_encoder
from trunkline.routing.encoder import (
    DEFAULT_ENCODER,
    NAMES,
    QUANTIZED,
    VOCABULARY,
    WEIGHTS,
    exported,
)
from trunkline_protocols.errors import Unavailable


def test_a_text_is_encoded_alike_alone_and_in_a_batch(encoder):
    texts = ["where is my order", "hi", "cancel my last order", "word " * 500]

    for text, together in zip(texts, encoder.encode(texts), strict=True):
        assert together == pytest.approx(encoder.encode([text])[0], abs=1e-4)


@pytest.fixture
def files(encoder):
    """The default encoder's, under the names that any other model has."""
    from huggingface_hub import try_to_load_from_cache

    weights, full, vocabulary = (
        try_to_load_from_cache(DEFAULT_ENCODER, name) for name in (QUANTIZED, WEIGHTS, VOCABULARY)
    )
    return {WEIGHTS: weights if isinstance(weights, str) else full, VOCABULARY: vocabulary}


def linked(files, folder):
    for name, file in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).symlink_to(file)
    return str(folder)


def test_a_folder_serves_as_the_hub_does(encoder, files, tmp_path):
    flat = {name.removeprefix("onnx/"): file for name, file in files.items()}

    loaded = load_encoder(linked(flat, tmp_path))

    assert loaded.encode(["hello"])[0] == pytest.approx(encoder.encode(["hello"])[0])
    assert not loaded.multilingual


def test_an_encoder_is_known_by_its_files_and_not_by_its_name(encoder, files, tmp_path):
    (changed := tmp_path / "changed.json").write_text(Path(files[VOCABULARY]).read_text() + " ")

    same = load_encoder(linked(files, tmp_path / "same"))
    other = load_encoder(linked(files | {VOCABULARY: changed}, tmp_path / "other"))

    assert same.fingerprint == encoder.fingerprint != other.fingerprint


def test_with_no_network_the_default_uses_weights_at_full_precision(files, tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(Unavailable, match="is not cached, and cannot be downloaded"):
        load_encoder()
    linked(files, exported(DEFAULT_ENCODER))

    assert load_encoder().name == DEFAULT_ENCODER


def test_routing_leaves_no_threads_to_spin():
    program = (
        "from threadpoolctl import threadpool_info; from trunkline.routing import *;"
        "Classifier([Target('a.b')]); print({each['num_threads'] for each in threadpool_info()})"
    )
    env = os.environ | {"OPENBLAS_NUM_THREADS": "2"}

    ran = subprocess.run([sys.executable, "-c", program], env=env, capture_output=True, text=True)

    assert ran.stdout.strip() in ("{1}", "set()"), ran.stderr  # macOS has no pool to list


def test_an_export_serves_for_a_named_model(files, tmp_path, monkeypatch):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path)
    linked(files, exported(NAMES["multilingual"]))

    loaded = load_encoder("multilingual")

    assert (loaded.name, loaded.multilingual) == (NAMES["multilingual"], False)


@pytest.mark.usefixtures("encoder")
def test_a_folder_without_a_working_model_is_named(tmp_path):
    with pytest.raises(Unavailable, match=r"has no onnx/model\.onnx"):
        load_encoder(str(tmp_path))
    for name in ("model.onnx", "tokenizer.json"):
        (tmp_path / name).write_text("not a model")
    with pytest.raises(Unavailable, match="does not load"):
        load_encoder(str(tmp_path))


def test_a_plain_install_is_told_which_extra_it_lacks(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)

    with pytest.raises(Unavailable, match="`encoder` extra"):
        load_encoder()
