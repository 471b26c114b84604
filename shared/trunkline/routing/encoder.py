"""A sentence encoder on ONNX Runtime. Its libraries are an extra, so they are imported late."""

import hashlib
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

import numpy as np

from trunkline.routing.vectors import Floats
from trunkline_protocols.errors import Unavailable
from trunkline_protocols.proxies import exempt_if_loopback

# Both libraries report on their use unless they find these set when they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2"
NAMES = {
    "default": DEFAULT_ENCODER,
    "multilingual": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}
WEIGHTS, VOCABULARY = "onnx/model.onnx", "tokenizer.json"
QUANTIZED = "onnx/model_quantized.onnx"
"""The default model's weights in 8 bits, which take half the time and a quarter of the memory."""
MAX_TOKENS = 128
BATCH = 32
COMMON_WORDS = 12_000
HUB_TIMEOUT = 5


class Encoder(Protocol):
    """A model that reads texts into vectors, from any thread.

    It may also have `common_words`: what a typo may be mended to, each with its rank by frequency.
    """

    @property
    def name(self) -> str: ...

    @property
    def multilingual(self) -> bool:
        """If not, it is given Latin script only."""

    def knows(self, word: str) -> bool:
        """Whether this is a word of its vocabulary, and so no typo."""

    def encode(self, texts: Sequence[str]) -> list[Floats]:
        """For each text, a matrix with a row for each token, and at least one row."""


class OnnxEncoder:
    """An `Encoder` from a transformer's ONNX weights and its tokenizer."""

    def __init__(self, name: str, weights: Path, vocabulary: Path) -> None:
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
        # In 8 bits a batch shares one scale, so a text's vectors would depend on its neighbours.
        self._batch = 1 if "quantized" in weights.name else BATCH
        self.name = name
        self.fingerprint = _digest([vocabulary, *sorted(weights.parent.glob(f"{weights.name}*"))])
        """The same for two encoders only if their files are, whatever their names."""
        # An English vocabulary has a few hundred Chinese characters, and none of these.
        self.multilingual = not {"[UNK]", "<unk>"} & set(self._pieces("订单退款"))
        # A WordPiece vocabulary is in order of frequency.
        pieces = map(self._tokenizer.id_to_token, range(0 if self.multilingual else COMMON_WORDS))
        self.common_words = {piece: rank for rank, piece in enumerate(pieces) if piece}

    def knows(self, word: str) -> bool:
        return len(self._pieces(word)) == 1

    def encode(self, texts: Sequence[str]) -> list[Floats]:
        tokens = [self._tokenizer.encode(text).ids for text in texts]
        # Texts of one length share a batch, so nothing is spent on padding.
        by_length: dict[int, list[int]] = {}
        for index, ids in enumerate(tokens):
            by_length.setdefault(len(ids), []).append(index)
        encoded: dict[int, Floats] = {}
        for indexes in by_length.values():
            for start in range(0, len(indexes), self._batch):
                batch = indexes[start : start + self._batch]
                encoded.update(zip(batch, self._run([tokens[i] for i in batch]), strict=True))
        return [encoded[index] for index in range(len(texts))]

    def _pieces(self, text: str) -> list[str]:
        return self._tokenizer.tokenize(text, add_special_tokens=False)

    def _run(self, batch: list[list[int]]) -> Floats:
        ids = np.array(batch, dtype=np.int64)
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        states: Floats = self._session.run(None, {name: known[name] for name in self._inputs})[0]
        # The start and end markers only blur a short text: routing is better without them.
        return states[:, 1:-1] if ids.shape[1] > 2 else states


def _digest(files: Sequence[Path]) -> str:
    digest = hashlib.sha256(f"{MAX_TOKENS}".encode())
    for file in files:
        with file.open("rb") as content:
            digest.update(hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def load_encoder(model: str = "default") -> OnnxEncoder:
    """Load `default`, `multilingual`, a folder, or a Hugging Face model, downloading it once."""
    for library in ("onnxruntime", "tokenizers", "huggingface_hub"):
        if find_spec(library) is None:
            raise Unavailable(
                f"the encoder needs {library}, from Trunkline's `encoder` extra. ONNX Runtime has "
                "no wheel for Intel Macs, macOS before 14 or Python 3.15, so there it is left out"
            )
    is_default, model = model == "default", NAMES.get(model, model)
    path = Path(model).expanduser()
    if path.is_dir() or model.startswith((".", "/", "~")):
        weights, vocabulary = _in_folder(path, WEIGHTS), _in_folder(path, VOCABULARY)
    else:
        weights = _default_weights() if is_default else _from_hub(model, WEIGHTS)
        vocabulary = _from_hub(model, VOCABULARY)
    try:
        return OnnxEncoder(model, weights, vocabulary)
    except Exception as error:  # ONNX Runtime's errors share no narrower base.
        raise Unavailable(f"the encoder {model} does not load: {error}") from error


def exported(model: str) -> Path:
    """Where an export of a hub's model is kept."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    return Path(HF_ASSETS_CACHE, "trunkline", model.replace("/", "--"))


def _in_folder(folder: Path, name: str) -> Path:
    for path in (folder / name, folder / Path(name).name):
        if path.is_file():
            return path
    raise Unavailable(f"the encoder's folder {folder} has no {name}")


def _default_weights() -> Path:
    """A mirror of the hub, or a cache with no network, may have only those at full precision."""
    from huggingface_hub.errors import HfHubHTTPError

    try:
        return _from_hub(DEFAULT_ENCODER, QUANTIZED)
    except Unavailable as error:
        if isinstance(error.__cause__, HfHubHTTPError) or _on_disk(DEFAULT_ENCODER, WEIGHTS):
            return _from_hub(DEFAULT_ENCODER, WEIGHTS)
        raise


def _on_disk(model: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    if (path := exported(model) / name).is_file():
        return path
    return Path(cached) if isinstance(cached := try_to_load_from_cache(model, name), str) else None


def _from_hub(model: str, name: str) -> Path:
    import huggingface_hub as hub

    try:
        if found := _on_disk(model, name):
            return found
        exempt_if_loopback(hub.constants.ENDPOINT)
        # A download retries for a long time when there is no network; this asks only once.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, name), timeout=HUB_TIMEOUT)
        return Path(hub.hf_hub_download(model, name))
    except Exception as error:  # The hub lets its HTTP client's own errors through.
        cause = str(error).strip().partition("\n")[0] or type(error).__name__
        if isinstance(error, hub.errors.HfHubHTTPError) and error.response.status_code == 404:
            cause += f". If it has safetensors, run `python -m trunkline.routing.export {model}`"
        raise Unavailable(
            f"{name} of the encoder {model} is not cached, and cannot be downloaded: {cause}"
        ) from error
