import pytest

from trunkline.routing.spelling import Speller
from trunkline.routing.text import normalize, with_capitals

EXAMPLES = ["cancel my order", "order status", "a refund to my card", "refund it", "refnud me"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("cancle my ordr", "cancel my order"),
        ("cancal", "cancel"),
        ("orderstatus", "order status"),
        ("cart", "cart"),
    ],
)
def test_a_typo_is_mended_toward_the_examples(any_encoder, typed, meant):
    assert Speller(EXAMPLES, any_encoder).mend(typed) == meant


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("delivary adress", "delivery address"),
        ("my cerd", "my card"),
        ("refnud", "refund"),
        ("wifi login for jira", "wifi login for jira"),
    ],
)
def test_with_an_encoder_so_are_common_words_and_the_examples_own(encoder, typed, meant):
    assert Speller(EXAMPLES, encoder).mend(typed) == meant


def test_nouns_get_their_capitals_back_and_shouting_does_not():
    typed = "BITTE ändere die Straße für #W1234567"

    assert with_capitals(normalize(typed), typed) == "bitte ändere die Straße für"
