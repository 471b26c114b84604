import sys

import pytest

from trunkline.routing import load_encoder
from trunkline.routing.encoder import DEFAULT_ENCODER, NAMES, exported
from trunkline_protocols.errors import Unavailable


def test_a_text_is_encoded_alike_alone_and_in_a_batch(encoder):
    texts = ["where is my order", "hi", "cancel my last order", "word " * 500]

    for text, together in zip(texts, encoder.encode(texts), strict=True):
        assert together == pytest.approx(encoder.encode([text])[0], abs=1e-4)


def test_a_folder_serves_as_the_hub_does(encoder, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    for name in ("onnx/model.onnx", "tokenizer.json"):
        link = tmp_path / name.removeprefix("onnx/")
        link.symlink_to(try_to_load_from_cache(DEFAULT_ENCODER, name))

    loaded = load_encoder(str(tmp_path))

    assert loaded.encode(["hello"])[0] == pytest.approx(encoder.encode(["hello"])[0])
    assert not loaded.multilingual


@pytest.mark.usefixtures("encoder")
def test_an_export_serves_for_a_named_model(tmp_path, monkeypatch):
    from huggingface_hub import constants, try_to_load_from_cache

    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path)
    for name in ("onnx/model.onnx", "tokenizer.json"):
        link = exported(NAMES["multilingual"]) / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(try_to_load_from_cache(DEFAULT_ENCODER, name))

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
