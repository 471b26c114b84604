"""Reading server-sent events from pieces of a body, however those are cut."""

import re
from typing import NamedTuple

_LINE_END = re.compile(rb"\r\n|[\r\n]")


class ServerEvent(NamedTuple):
    """One event of a stream."""

    data: bytes | None
    """None if it had no line of data."""
    fields: dict[bytes, bytes]
    """Its `event`, `id` and `retry`, if it had them."""


class EventReader:
    """A stream's unfinished event, between one piece and the next."""

    def __init__(self) -> None:
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._fields: dict[bytes, bytes] = {}
        self._after_return = False

    def feed(self, piece: bytes) -> list[ServerEvent]:
        """The events that this piece completes."""
        if not piece:
            return []
        *lines, rest = _LINE_END.split(piece.removeprefix(b"\n") if self._after_return else piece)
        self._after_return = piece.endswith(b"\r")
        if lines and self._line:
            lines[0], self._line = b"".join([*self._line, lines[0]]), []
        if rest:
            self._line.append(rest)
        events = []
        for line in lines:
            name, _, value = line.partition(b":")
            if name == b"data":
                self._data.append(value.removeprefix(b" "))
            elif name in (b"event", b"id", b"retry"):
                self._fields[name] = value.removeprefix(b" ")
            elif not line and (self._data or self._fields):
                data = b"\n".join(self._data) if self._data else None
                events.append(ServerEvent(data, self._fields))
                self._data, self._fields = [], {}
        return events
