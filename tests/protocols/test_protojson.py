"""Our conversions give what protobuf's own give, for good input and for bad."""

import json
import random

import pytest
from a2a.types import SendMessageRequest, StreamResponse, TaskStatus
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Struct

from trunkline_protocols.a2a import exact, protojson

DATA = {"n": [3, 2.5, 2**70, None, True], "empty": [{}, [], ""], "é": {"\0": "x"}}
MESSAGE = {
    "messageId": "m",
    "role": "ROLE_USER",
    "parts": [{"text": ""}, {"data": DATA, "mediaType": "application/json"}],
    "metadata": {},
    "extensions": ["a"],
}
STATUS = {"state": "TASK_STATE_WORKING", "message": MESSAGE, "timestamp": "2026-01-02T03:04:05.6Z"}
GOOD = [
    (SendMessageRequest, {"message": MESSAGE, "configuration": {"historyLength": 0}}),
    (StreamResponse, {"task": {"id": "t", "status": STATUS, "history": [MESSAGE]}}),
    (StreamResponse, {"artifactUpdate": {"artifact": {"name": "a"}, "append": True}}),
]
ODD_VALUES = [None, True, 1, 9, 2**40, 10**400, 1.0, float("nan"), "", "aGk=", "\ud800", [], {}]
ODD_VALUES += [["a"], [None], {"text": "a"}, json.loads("[" * 60 + "]" * 60)]
ODD_KEYS = ["unknown", "message_id", "raw", "url", "text", "data", "statusUpdate"]


def spoiled(value, rng):
    """A copy in which one value is odd, or which has one odd field."""
    if isinstance(value, dict) and rng.random() < 0.15:
        return value | {rng.choice(ODD_KEYS): rng.choice(ODD_VALUES)}
    if not (isinstance(value, dict | list) and value and rng.random() < 0.9):
        return rng.choice(ODD_VALUES)
    copy, at = value.copy(), rng.choice(list(value if type(value) is dict else range(len(value))))
    copy[at] = spoiled(copy[at], rng)
    return copy


def outcome(convert, *arguments, **options):
    try:
        result = convert(*arguments, **options)
    except Exception as error:
        return type(error), str(error)
    if isinstance(result, dict):
        return json.dumps(result, sort_keys=True)
    return result.SerializeToString(deterministic=True)


@pytest.mark.parametrize("lenient", [True, False])
@pytest.mark.parametrize(("kind", "good"), GOOD)
def test_it_agrees_with_json_format(kind, good, lenient):
    rng = random.Random(lenient)
    for value in good, *(spoiled(good, rng) for _ in range(250)):
        theirs = outcome(ParseDict, value, kind(), ignore_unknown_fields=lenient)
        assert outcome(protojson.load, kind, value, lenient=lenient) == theirs, value
        if isinstance(theirs, bytes):
            proto = ParseDict(value, kind(), ignore_unknown_fields=lenient)
            assert outcome(protojson.dump, proto) == outcome(MessageToDict, proto), value


@pytest.mark.parametrize(("kind", "good"), GOOD)
def test_an_ordinary_message_does_not_need_json_format(kind, good, monkeypatch):
    for name in "ParseDict", "MessageToDict":
        monkeypatch.delattr(protojson, name)
    assert protojson.dump(protojson.load(kind, good)).keys() == good.keys()


@pytest.mark.parametrize(
    "day", ["2028-02-29", "2026-02-29", "1969-12-31", "0001-01-01", "0000-01-01", "٢٠٢٦-01-02"]
)
def test_it_reads_times_as_json_format_does(day):
    for time in "00:00:00", "23:59:59", "24:00:00", "23:59:60", "3:04:05":
        for fraction in "", ".", ".6", ".000007", ".999999999", ".1234567891":
            for zone in "Z", "z", "+05:30", "", "Z\n":
                value = {"timestamp": f"{day}T{time}{fraction}{zone}"}
                theirs = outcome(ParseDict, value, TaskStatus())
                assert outcome(protojson.load, TaskStatus, value) == theirs, value


@pytest.mark.parametrize("value", [DATA, ("a", "tuple"), {"a": object()}, *ODD_VALUES])
def test_put_replaces_a_value_as_assigning_does(value):
    def after(assign):
        struct = ParseDict({"key": {"old": [1]}, "other": 2}, Struct())
        assign(struct, "key", value)
        return struct

    assert outcome(after, protojson.put) == outcome(after, Struct.__setitem__)


def test_numbers_that_json_lacks_are_spelled_out_wherever_they_are():
    status = TaskStatus()
    status.message.metadata.update({"a": [1.5, {"b": float("nan")}], "c": float("inf")})
    status.message.parts.add().data.number_value = float("-inf")
    assert protojson.spell_non_finite(status)
    assert protojson.dump(status)["message"] == {
        "metadata": {"a": [1.5, {"b": "NaN"}], "c": "Infinity"},
        "parts": [{"data": "-Infinity"}],
    }
    assert not protojson.spell_non_finite(status)


@pytest.mark.parametrize("seconds", [0, -1, 1_800_000_000, 2**32, 2**40])
def test_it_writes_times_as_json_format_does(seconds):
    for nanos in 0, 1, 1000, 7_000_000, 120_000_000, 999_999_999, 1_000_100, -1, 10**9:
        status = TaskStatus(timestamp={"seconds": seconds, "nanos": nanos})
        assert outcome(protojson.dump, status) == outcome(MessageToDict, status), nanos


@pytest.mark.parametrize(("kind", "good"), GOOD)
def test_the_form_for_the_wire_is_written_as_the_other_is(kind, good):
    proto = protojson.load(kind, good)
    assert exact.dumps(protojson.for_the_wire(proto)) == exact.dumps(protojson.dump(proto))
