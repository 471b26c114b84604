"""A reply with nothing to mend is read the quick way, and means the same as if it were mended."""

import random

import pytest

from tests.protocols.test_protojson import DATA, spoiled
from trunkline_protocols.a2a import protojson, slips

PARTS = [{"text": "Hello"}, {"data": DATA, "mediaType": "application/json"}]
SAID = {"messageId": "m", "role": "ROLE_AGENT", "parts": PARTS, "metadata": {"a": 1}}
STATUS = {"state": "TASK_STATE_WORKING", "message": SAID, "timestamp": "2026-01-02T03:04:05.6Z"}
ARTIFACT = {"artifactId": "a", "name": "result", "parts": PARTS}
IDS = {"taskId": "t", "contextId": "c"}
WELL_FORMED = [
    {"task": {"id": "t", "status": STATUS, "history": [SAID], "artifacts": [ARTIFACT]}},
    {"statusUpdate": IDS | {"status": STATUS}},
    {"artifactUpdate": IDS | {"artifact": ARTIFACT, "append": True}},
    {"message": SAID},
]


def lacking(value, rng):
    """A copy without one of its fields, at any depth."""
    if not (value and isinstance(value, dict | list)):
        return value
    copy, at = value.copy(), rng.choice(list(value if type(value) is dict else range(len(value))))
    if rng.random() < 0.3 or not isinstance(copy[at], dict | list):
        del copy[at]
    else:
        copy[at] = lacking(copy[at], rng)
    return copy


def meaning(reply):
    """Metadata that is empty says as much as none."""

    def said(value):
        if isinstance(value, dict):
            return {k: said(v) for k, v in value.items() if (k, v) != ("metadata", {})}
        return list(map(said, value)) if isinstance(value, list) else value

    return type(reply), said(protojson.dump(reply))


@pytest.mark.parametrize("good", WELL_FORMED, ids=lambda good: next(iter(good)))
def test_what_is_read_as_it_came_has_nothing_to_mend(good):
    rng = random.Random(0)
    assert slips.as_it_came(good)
    for result in good, *(change(good, rng) for change in (spoiled, lacking) for _ in range(400)):
        if quick := slips.as_it_came(result):
            assert meaning(quick) == meaning(slips.mended(result)), result


@pytest.mark.parametrize(
    "artifacts",
    [
        [ARTIFACT, ARTIFACT],
        [ARTIFACT | {"parts": [{"data": {"value": 1}, "metadata": {"data_part_compat": True}}]}],
    ],
    ids=["one id twice", "data that was wrapped for 0.3"],
)
def test_what_protobuf_takes_may_still_need_mending(artifacts):
    assert not slips.as_it_came({"task": {"id": "t", "status": STATUS, "artifacts": artifacts}})
