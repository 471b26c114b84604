from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from trunkline.fleet.file import find_fleet
from trunkline.routing import Classifier, Ranking, Target
from trunkline.routing.fleet import read_inventory
from trunkline.routing.index import is_sure
from trunkline_protocols.errors import Invalid

OFF_TOPIC = [
    "asdf qwer zxcv",
    "where is the nearest hospital",
    "how do I bake bread",
    "who won the world cup",
    "今天天气怎么样",
]


def routed(classifier, text, among=None):
    ranking = classifier.rank(text, among)
    return ranking.candidates[0].skill if ranking.sure else None


@pytest.mark.parametrize(
    ("text", "skill"),
    [
        ("has the parcel shipped?", "orders.status"),
        ("please cancel order #W6247578", "orders.cancel"),
        ("I'd like to return the lamp", "orders.return_items"),
        ("how much is on my gift card?", "billing.methods"),
        ("cancle my ordr", "orders.cancel"),
        ("wehre is my pakage", "orders.status"),
        ("请帮我取消订单 #W6247578", "orders.cancel"),
        ("礼品卡还有多少余额", "billing.methods"),
        ("帮我 cancel 这个 order", "orders.cancel"),
    ],
)
def test_a_request_reaches_its_skill(classifier, text, skill):
    assert routed(classifier, text) == skill


@pytest.mark.parametrize(
    "text",
    [
        "WHERE IS ORDER #W1234567?",
        "where is order w7654321",
        "where is order (colour: red, size: 9)",
        "Hi there, could you please tell me where is order #12? Thanks!",
        "\uff57\uff48\uff45\uff52\uff45 is\u200b order",
    ],
)
def test_capitals_ids_and_courtesies_change_nothing(classifier, text):
    assert classifier.rank(text) == classifier.rank("where is order")


def test_which_address_is_given_changes_nothing(classifier):
    one, other = "9 Oak St., Apt 4, Reno, NV 89501", "41 old mill road new york ny 10001, USA"

    assert classifier.rank(f"send it to {one} now") == classifier.rank(f"send it to {other} now")


@pytest.mark.parametrize("text", OFF_TOPIC)
def test_it_abstains_with_no_out_of_scope_examples(classifier, text):
    assert routed(classifier, text) is None


@pytest.mark.parametrize("text", ["", "  \n", "?!", "#W2378156", "👍"])
def test_a_text_without_words_has_no_candidates(classifier, text):
    assert classifier.rank(text) == Ranking((), sure=False)


def test_out_of_scope_examples_turn_a_near_miss_away(shop, classifier, any_encoder):
    elsewhere = ["what is the status of my job application?", "status of my visa application"]
    told = Classifier(shop, encoder=any_encoder, out_of_scope=elsewhere)

    assert routed(classifier, "what is the status of my application?") == "orders.status"
    assert routed(told, "what is the status of my application?") is None
    assert routed(told, "what is the status of my order?") == "orders.status"


@pytest.mark.parametrize(
    ("text", "skill"),
    [
        ("Don't cancel it, just tell me where it is", "orders.status"),
        ("I don't want to cancel, where is my order?", "orders.status"),
        ("不要取消\uff0c告诉我订单在哪里", "orders.status"),
        ("please do not cancel my order", None),
        ("不要取消订单", None),
        ("I don't need it, cancel the order", "orders.cancel"),
        ("changed my mind, don't ship it", "orders.cancel"),
        ("don't return the lamp, only the boots", "orders.return_items"),
    ],
)
def test_what_a_message_forbids_is_not_started(classifier, text, skill):
    assert routed(classifier, text) == skill


def test_a_commands_verb_tells_apart_two_skills_that_share_the_other_words(any_encoder):
    fleet = [
        Target("files.copy", examples=("copy the photo", "copy my notes", "duplicate it")),
        Target("files.move", examples=("move the tax report to the archive", "move my files")),
    ]

    ranking = Classifier(fleet, encoder=any_encoder).rank("copy the tax report")

    assert ranking.candidates[0].skill == "files.copy"


def test_a_write_needs_more_confidence_than_a_read():
    confidences = {"likely": 0.7, "other": 0.25}

    assert is_sure(confidences, "likely", "read")
    assert not is_sure(confidences, "likely", "write")


def test_two_skills_with_the_same_examples_share_the_confidence(any_encoder):
    twins = [Target(name, examples=("reset my password",), effect="write") for name in "ab"]

    ranking = Classifier(twins, encoder=any_encoder).rank("reset my password")

    assert [each.confidence for each in ranking.candidates] == pytest.approx([0.5, 0.5], abs=0.15)
    assert not ranking.sure


@pytest.mark.parametrize("size", [1, 3])
def test_a_tiny_fleet_routes_and_abstains(shop, any_encoder, size):
    classifier = Classifier(shop[:size], encoder=any_encoder)

    assert routed(classifier, "where is my package?") == "orders.status"
    assert [routed(classifier, text) for text in OFF_TOPIC] == [None] * len(OFF_TOPIC)


def test_a_skill_with_only_a_description_holds_its_own(shop, any_encoder):
    weather = Target("weather.forecast", "Give the weather forecast for a city.")
    classifier = Classifier([*shop, weather], encoder=any_encoder)

    assert routed(classifier, "what is the forecast for Paris?") == "weather.forecast"
    assert routed(classifier, "where is my order?") == "orders.status"


def test_a_skill_with_many_examples_does_not_swallow_the_others(shop):
    many = tuple(f"where is my order of {a}{b}ware" for a in "bcdfghjklmnp" for b in "aeiouy")
    classifier = Classifier([replace(shop[0], examples=many), *shop[1:]])

    assert routed(classifier, "cancel my order") == "orders.cancel"
    assert routed(classifier, "where is my order") == "orders.status"


def test_among_limits_the_candidates(classifier):
    ranking = classifier.rank("cancel my order", among=["policy.answer", "billing.methods"])

    assert {each.skill for each in ranking.candidates} == {"policy.answer", "billing.methods"}
    assert classifier.rank("cancel my order", among=["unknown"]) == Ranking((), sure=False)


def test_a_request_at_the_end_of_a_huge_message_is_read(classifier):
    ranking = classifier.rank("#W1234567 " * 100_000 + "where is my order?")

    assert ranking.candidates[0].skill == "orders.status"


def test_threads_may_share_a_classifier(classifier):
    texts = ["where is my order?", "cancel it", "show my cards", "how do I bake bread"] * 5

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(classifier.rank, texts)) == [classifier.rank(text) for text in texts]


def test_it_says_when_it_has_no_encoder(shop):
    assert "lexical features alone" in Classifier(shop).method


def test_no_skills_or_a_repeated_skill_is_an_error(shop):
    with pytest.raises(Invalid, match="at least one skill"):
        Classifier([])
    with pytest.raises(Invalid, match=r"orders\.status is given 2 times"):
        Classifier([*shop, shop[0]])


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(text=st.text(st.characters(), max_size=60))
def test_any_text_gets_probabilities_in_order(classifier, text):
    confidences = [each.confidence for each in classifier.rank(text).candidates]

    assert confidences == sorted(confidences, reverse=True)
    assert min(confidences, default=0) >= 0
    assert sum(confidences) <= 1 + 1e-6


def test_the_retail_fleet_is_sure_of_ordinary_requests_only(any_encoder):
    classifier = Classifier(read_inventory(find_fleet("retail")).skills, encoder=any_encoder)
    expected = dict.fromkeys(OFF_TOPIC) | {
        "Where is #W2378156?": "orders.status",
        "Don't cancel it, just tell me where it is": "orders.status",
        "show me all of my orders": "orders.list",
        "I'd like to cancel #W6247578": "orders.cancel",
        "I want to return the thermostat from #W2378156": "orders.return_items",
        "exchange the keyboard in #W2378156 for a smaller one": "orders.exchange_items",
        "what are the rules for returns?": "policy.answer",
        "how much money is on my gift card?": "billing.methods",
    }

    assert {text: routed(classifier, text) for text in expected} == expected


def test_a_query_is_encoded_once_however_often_it_is_ranked(shop, encoder, monkeypatch):
    classifier, text = Classifier(shop, encoder=encoder), "I want to send my parcel back"
    some = [target.skill for target in shop[:2]]
    expected = [classifier.rank(text), classifier.rank(text, some)]
    query = classifier.query(text)
    query.prepare()
    monkeypatch.setattr(encoder, "encode", None)

    assert [classifier.rank_query(query, among) for among in (None, some)] == expected
