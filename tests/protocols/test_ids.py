"""Ids are UUIDs that sort by when they were made."""

import hashlib
import time
import uuid

from trunkline_protocols.a2a.parts import derived_id, new_id


def test_ids_differ_within_a_millisecond_and_sort_across_them(monkeypatch):
    made = []
    for now in 0xFFFFFFFF, 0x100000000, 0x100000000:
        monkeypatch.setattr(time, "time_ns", lambda now=now: now * 1_000_000)
        made.append(new_id())
    assert made[0] < made[1] != made[2]
    assert {(uuid.UUID(id).version, str(uuid.UUID(id)) == id) for id in made} == {(7, True)}


def test_a_derived_id_is_what_it_has_always_been():
    for number in range(100):
        digest = hashlib.sha256(f'["a", {number}]'.encode()).digest()
        assert derived_id("a", number) == str(uuid.UUID(bytes=digest[:16], version=4))
