"""What the classifier keeps of an encoder's reading of a text, and its form in storage."""

import struct
import zlib
from collections.abc import Sequence
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from trunkline.routing.encoder import Encoder
from trunkline.routing.vectors import Floats, in_bytes, lengths, unit

CONTEXT_REMOVED = 0.5
FORMAT = 1
"""It is part of every stored key. Raise it if `Embedding.of` or `to_bytes` changes."""

_HEADER = struct.Struct("<HH")
_CHECKSUM = struct.Struct("<I")
_FLOAT = np.dtype("<f4")
_AT_ONCE = 1000
"""How many texts' token vectors are held at full size."""

Embeddings: TypeAlias = dict[str, "Embedding"]


class Embedding(NamedTuple):
    """One text's meaning, as a whole and token by token."""

    meaning: Floats
    emphasis: Floats
    """Each token's share of the meaning."""
    tokens: NDArray[np.int8]
    """They are most of a classifier's memory, so they are kept small."""

    @classmethod
    def of(cls, tokens: Floats) -> Self:
        mean = tokens.sum(axis=0) / np.float32(len(tokens))
        # The tokens that carry the meaning have the longer vectors.
        emphasis = lengths(tokens)
        # Each token echoes its whole sentence, which `meaning` already stands for.
        return cls(unit(mean), emphasis / emphasis.sum(), in_bytes(tokens - CONTEXT_REMOVED * mean))

    def to_bytes(self) -> bytes:
        floats = np.concatenate([self.meaning, self.emphasis], dtype=_FLOAT)
        body = _HEADER.pack(*self.tokens.shape) + floats.tobytes() + self.tokens.tobytes()
        return body + _CHECKSUM.pack(zlib.crc32(body))

    @classmethod
    def from_bytes(cls, stored: bytes) -> Self | None:
        """None if they are not what `to_bytes` gave."""
        body, checksum = memoryview(stored)[: -_CHECKSUM.size], stored[-_CHECKSUM.size :]
        if len(body) <= _HEADER.size or checksum != _CHECKSUM.pack(zlib.crc32(body)):
            return None
        count, width = _HEADER.unpack_from(body)
        floats = np.frombuffer(stored, _FLOAT, width + count, _HEADER.size)
        tokens = np.frombuffer(stored, np.int8, count * width, _HEADER.size + floats.nbytes)
        return cls(floats[:width], floats[width:], tokens.reshape(count, width))


def embed(encoder: Encoder, texts: Sequence[str]) -> Embeddings:
    found: Embeddings = {}
    for start in range(0, len(texts), _AT_ONCE):
        some = texts[start : start + _AT_ONCE]
        found.update(zip(some, map(Embedding.of, encoder.encode(some)), strict=True))
    return found
