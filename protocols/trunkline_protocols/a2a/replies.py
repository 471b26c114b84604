"""Bounds on one reply, which hold while it is still arriving.

They are looser than the limit on what a task may keep, since they count JSON and not its content.
"""

import asyncio
import sys
import time
import zlib
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import httpx

from trunkline_protocols.errors import Breach

T = TypeVar("T")

SLICE = 16 * 1024
"""How much is read before other work has its turn."""
_ENVELOPE, _SHORT = 64 * 1024, 4096
_HEAVY = 256 * 1024
_BLANK_LINES = (b"\n", b"\r\n", b"\r")


class BadReply(Breach):
    """An agent's reply that cannot be used. Asking again would only bring the same."""


class OverLimit(BadReply):
    """An agent's reply that is too large to keep."""


class Oversize(httpx.DecodingError):
    """A reply over its limit. As an HTTP error, it is handled wherever a reply is read."""


@dataclass(frozen=True)
class ReplyLimit:
    """The most that a reply may hold, and the looser bounds on its JSON that follow."""

    bytes: int = sys.maxsize
    setting: str = ""
    """Where it is raised, if it can be."""
    echo: int = 0
    """The size of the request, which a task's history repeats."""

    @property
    def event_bytes(self) -> int:
        """For a whole reply, or one event of a stream. Base64 and escapes take room."""
        return 2 * (self.bytes + self.echo) + _ENVELOPE

    @property
    def stream_bytes(self) -> int:
        """For a stream, with its pings and all that it repeats."""
        return 4 * self.event_bytes

    @property
    def values(self) -> int:
        """In one event. Once parsed, a small value takes many times its size."""
        return max(self.bytes // 16, _ENVELOPE)

    def over(self, what: str = "") -> str:
        """`what` is the count that it passed, if that is not of bytes."""
        limit = f"{what} in {self.bytes} bytes" if what else f"{self.bytes} bytes"
        return f"over the limit of {limit}" + (f" ({self.setting})" if self.setting else "")


UNLIMITED = ReplyLimit()


async def bounded(
    chunks: AsyncIterable[bytes], limit: ReplyLimit, encoding: str, *, events: bool
) -> AsyncGenerator[bytes, None]:
    """A body, decompressed, until it is `Oversize`. With `events`, each one is counted anew."""
    meter, inflate = _Meter(limit, events), _inflater(encoding)
    async for chunk in chunks:
        if not encoding and meter.puts_off(chunk):
            yield chunk
            continue
        total, began = 0, time.monotonic()
        for piece in inflate(chunk):
            meter.add(piece)
            yield piece
            if (total := total + len(piece)) >= SLICE:
                await _give_way(time.monotonic() - began)
                began = time.monotonic()
        meter.add_to_stream(max(0, len(chunk) - total))


async def aside_if_heavy(size: int, work: Callable[[], T]) -> T:
    """Work on a large reply is done in a thread, so that other calls are answered meanwhile."""
    return await asyncio.to_thread(work) if size > _HEAVY else work()


async def _give_way(busy_seconds: float) -> None:
    """After hard work it really pauses, since the database's thread needs the interpreter too."""
    await asyncio.sleep(min(busy_seconds, 0.005) if busy_seconds > 0.002 else 0)


def _inflater(encoding: str) -> Callable[[bytes], Iterator[bytes]]:
    """httpx would inflate a chunk whole, which can be a thousand times its size."""
    if encoding.lower() in ("", "identity"):
        return lambda chunk: iter((chunk,))
    stream = zlib.decompressobj(zlib.MAX_WBITS | 32)

    def inflate(chunk: bytes) -> Iterator[bytes]:
        try:
            while not stream.eof and (piece := stream.decompress(chunk, SLICE)):
                yield piece
                chunk = stream.unconsumed_tail
        except zlib.error:
            raise httpx.DecodingError("the reply is compressed, and not with gzip") from None

    return inflate


class _Meter:
    """Counts the bytes of JSON as it arrives, and its values, without parsing it."""

    def __init__(self, limit: ReplyLimit, events: bool) -> None:
        self._limit = limit
        self._events = events
        self._total = self._size = self._values = 0
        self._in_line = self._in_string = False
        self._undecided = b""
        """What has yet to be looked at, such as a character whose meaning depends on the next."""

    def puts_off(self, piece: bytes) -> bool:
        """Most replies are too short to pass any limit, so counting begins only past `_SHORT`."""
        if self._total + len(piece) > _SHORT:
            return False
        self._total += len(piece)
        self._undecided += piece
        return True

    def add_to_stream(self, size: int) -> None:
        self._total += size
        if self._total > self._limit.stream_bytes:
            raise Oversize(self._limit.over())

    def add(self, piece: bytes) -> None:
        self.add_to_stream(len(piece))
        text = (self._undecided + piece).replace(b"\\\\", b"__").replace(b'\\"', b"__")
        self._undecided = text[-1:] if text.endswith((b"\\", b"\r")) else b""
        for line in text.removesuffix(self._undecided).splitlines(keepends=True):
            if self._events and not self._in_line and line in _BLANK_LINES:
                self._size = self._values = 0
            else:
                self._add_line(line)

    def _add_line(self, line: bytes) -> None:
        spans = line.split(b'"')
        bare = b"".join(spans[self._in_string :: 2])
        self._in_line = not line.endswith(_BLANK_LINES)
        self._in_string = self._in_line and self._in_string != (len(spans) % 2 == 0)
        self._size += len(line)
        self._values += bare.count(b",") + bare.count(b"[") + bare.count(b"{")
        self._values += self._events and not self._in_line  # each line is held until its event ends
        if self._size > self._limit.event_bytes:
            raise Oversize(self._limit.over())
        if self._values > self._limit.values:
            raise Oversize(self._limit.over(f"{self._limit.values} JSON values"))
