"""A sentence encoder on ONNX Runtime. Its libraries are an extra, so they are imported late."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trunkline_protocols.errors import Unavailable

Floats: TypeAlias = NDArray[np.float32]

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 128
BATCH = 32


class Encoder(Protocol):
    """Anything that reads texts into vectors, from any thread."""

    def encode(self, texts: Sequence[str]) -> list[Floats]:
        """For each text, a matrix with one row for each of its tokens."""


class OnnxEncoder:
    def __init__(self, weights: Path, vocabulary: Path) -> None:
        import onnxruntime  # type: ignore[import-untyped]
        from tokenizers import Tokenizer, Truncation

        tokenizer = Tokenizer.from_file(vocabulary)
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=MAX_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        # Requests already run side by side, and a pool's idle threads would spin on their cores.
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(weights, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]

    def encode(self, texts: Sequence[str]) -> list[Floats]:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        # Texts of one length share a batch, so nothing is spent on padding.
        by_length: dict[int, list[int]] = {}
        for index, ids in enumerate(tokens):
            by_length.setdefault(len(ids), []).append(index)
        encoded: dict[int, Floats] = {}
        for indexes in by_length.values():
            for start in range(0, len(indexes), BATCH):
                batch = indexes[start : start + BATCH]
                encoded.update(zip(batch, self._run([tokens[i] for i in batch]), strict=True))
        return [encoded[index] for index in range(len(texts))]

    def _run(self, batch: list[list[int]]) -> Floats:
        ids = np.array(batch, dtype=np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        states: Floats = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        return states


def load_encoder(model: str = DEFAULT_ENCODER) -> Encoder:
    """Load a folder, or a model of the Hugging Face hub. Cached files need no network."""
    from huggingface_hub import hf_hub_download

    try:
        files = [
            Path(hf_hub_download(model, name, local_files_only=True))
            for name in ("onnx/model.onnx", "tokenizer.json")
        ]
    except OSError as error:
        raise Unavailable(f"the encoder {model} cannot be had: {error}") from error
    return OnnxEncoder(*files)
