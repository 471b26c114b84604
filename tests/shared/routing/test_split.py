import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trunkline.routing import Classifier, Part
from trunkline.routing.clauses import possible_requests


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (
            "Where is #W2378156, what are the rules for returns, "
            "and which payment methods do I have?",
            [
                ("Where is #W2378156", "orders.status"),
                ("what are the rules for returns", "policy.answer"),
                ("which payment methods do I have?", "billing.methods"),
            ],
        ),
        (
            "Show my saved cards. It was a mistake, so cancel my order.",
            [
                ("Show my saved cards", "billing.methods"),
                ("It was a mistake, so cancel my order.", "orders.cancel"),
            ],
        ),
        (
            "track my parcel and I also want to return the boots and the lamp",
            [
                ("track my parcel", "orders.status"),
                ("I also want to return the boots and the lamp", "orders.return_items"),
            ],
        ),
        (
            "Two things:\n1. cancel #W6247578\n2. show my saved cards",
            [
                ("Two things:\n1. cancel #W6247578", "orders.cancel"),
                ("show my saved cards", "billing.methods"),
            ],
        ),
        (
            "取消订单\uff0c另外礼品卡余额是多少",
            [("取消订单", "orders.cancel"), ("礼品卡余额是多少", "billing.methods")],
        ),
    ],
)
def test_several_requests_are_told_apart_in_the_callers_words(classifier, text, parts):
    found = classifier.split(text)

    assert [(part.text, part.ranking.candidates[0].skill) for part in found] == parts


@pytest.mark.parametrize(
    "text",
    [
        "cancel #W6247578, I ordered it by mistake",
        "don't cancel it, just tell me where it is",
        "where is my order? has it shipped yet?",
        "my package has not shipped, cancel the order",
        "cancel my order and give me a refund",
        "where is my order, and how do I bake bread?",
        "where is my order? cancel my order. " * 20,
        "",
    ],
)
def test_anything_else_is_one_part_ranked_as_a_whole(classifier, text):
    assert classifier.split(text) == (Part(text, classifier.rank(text)),)


def test_a_message_with_one_request_is_encoded_once(shop, encoder, monkeypatch):
    classifier = Classifier(shop, encoder=encoder)
    seen, encode = [], encoder.encode
    monkeypatch.setattr(encoder, "encode", lambda texts: seen.extend(texts) or encode(texts))

    classifier.split("Hello, cancel #W6247578, I ordered it by mistake. Thanks!")

    assert len(seen) == 1


PIECES = ["cancel my order", "track my parcel", "show my cards", "don't", "#W1234567", "取消订单"]
JOINTS = [", ", " and ", ". ", "\n", "\n- ", " ", "?", "\uff0c"]


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(pieces=st.lists(st.sampled_from(PIECES + JOINTS), max_size=12))
def test_parts_follow_the_text_and_lose_no_id(classifier, pieces):
    text = rest = "".join(pieces)

    parts = classifier.split(text)

    for part in parts:
        assert part.text in rest
        rest = rest[rest.index(part.text) + len(part.text) :]
    assert sum(part.text.count("#W1234567") for part in parts) == text.count("#W1234567")
    assert len(parts) == 1 or all(part.ranking.sure for part in parts)


def test_a_bare_noun_phrase_stays_with_the_verb_that_it_shares():
    text = "make the lamp black and the mug white, use paypal"
    assert [text[start:end] for start, end in possible_requests(text)] == [
        "make the lamp black and the mug white",
        "use paypal",
    ]


@pytest.mark.parametrize(
    ("rest", "parts"),
    [("and show my saved cards", 2), ("and cancel my order", 1), ("and also cancel my order", 2)],
)
def test_a_rule_vouches_for_a_clause_but_frees_no_write_from_it(classifier, rest, parts):
    def rule(clause):
        return "orders.status" if "qwerty" in clause else None

    assert len(classifier.split(f"qwerty zxcvb {rest}", rule=rule)) == parts


@pytest.mark.parametrize("address", ["Suite 12, New York, NY 10001.", "dallas, tx 75201"])
def test_the_lines_of_an_address_are_no_requests(address):
    assert len(possible_requests(f"send it to 9 Oak Lane, {address}")) == 1
