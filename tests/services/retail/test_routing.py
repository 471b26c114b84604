"""Where the gateway sends ordinary requests. Those in `requests.csv` are model-written."""

import csv
from pathlib import Path

import pytest

REQUESTS = list(csv.DictReader(Path(__file__).with_name("requests.csv").read_text().splitlines()))


@pytest.fixture(params=["retail", "shop"], ids=["with the encoder", "without"])
def fleet(request):
    return request.getfixturevalue(request.param)


async def test_a_request_goes_to_its_skill_or_now_and_then_is_asked_about(fleet):
    bob, unsure = fleet.client("bob"), []
    for request in REQUESTS:
        skill = (await bob.send(request["text"])).hop["skill"]
        assert skill in (request["label"], None), request["text"]
        if skill is None:
            unsure.append(request["text"])
    print(f"asked about {len(unsure)} of {len(REQUESTS)}: {unsure}")
    assert len(unsure) <= len(REQUESTS) // 10


@pytest.mark.parametrize(
    "text",
    [
        "can I cancel my order?",
        "Can I cancel #W2000001, I ordered it by mistake?",
        "I was wondering if I can still change the address on W2000001",
        "is it possible to return the jacket?",
        "W2000001 - too late to cancel?",
        "can my order still be cancelled",
        "could I get the jacket in a different size?",
        "am I able to switch my order to PayPal?",
    ],
)
async def test_a_question_of_permission_goes_to_status_by_rule(shop, text):
    hop = (await shop.client("bob").send(text)).hop
    assert (hop["skill"], hop["stage"]) == ("orders.status", "rule")


@pytest.mark.parametrize(
    "text",
    [
        "delete my account",
        "change my email address to a@b.com",
        "add a new credit card",
        "cancel my subscription",
    ],
)
async def test_what_the_shop_cannot_do_is_not_taken_for_a_skill(retail, text):
    assert (await retail.client("bob").send(text)).hop["skill"] is None
