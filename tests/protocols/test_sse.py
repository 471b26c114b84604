"""A stream has the same events wherever it is cut."""

import pytest

from trunkline_protocols.sse import EventReader

STREAM = (
    b": ping\n\ndata: one\n\nevent: error\ndata:two\ndata:  2\nother: x\n\nid: 7\nretry: 9\n\n"
    b"data\n\ndata: unfinished\n"
)
EVENTS = [
    (b"one", {}),
    (b"two\n 2", {b"event": b"error"}),
    (None, {b"id": b"7", b"retry": b"9"}),
    (b"", {}),
]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_pieces_of_any_size_give_the_same_events(line_end):
    stream = STREAM.replace(b"\n", line_end)
    for size in range(1, len(stream) + 1):
        reader, pieces = (
            EventReader(),
            (stream[at : at + size] for at in range(0, len(stream), size)),
        )
        assert [event for piece in pieces for event in reader.feed(piece)] == EVENTS, size
