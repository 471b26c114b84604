"""Whatever a person types, a reader gives something that was on offer, or nothing."""

import re

from hypothesis import given
from hypothesis import strategies as st

from tests.parsers.inputs import mixed, seeded
from trunkline.dialogue.choices import chosen, listed, named_choice
from trunkline.dialogue.consent import read_answer
from trunkline.routing.clauses import possible_requests
from trunkline.routing.text import normalize, read_request
from trunkline.words import plain, positions_in
from trunkline_protocols.a2a.parts import user_message
from trunkline_retail.domain.language import change_named, order_ids
from trunkline_retail.domain.seeding import SAMPLE, read_shop
from trunkline_retail.orders.reading import addresses, corrections
from trunkline_retail.orders.reading.methods import method_not_found, methods_named
from trunkline_retail.orders.reading.reasons import REASONS, reason_in

ALICE = read_shop(SAMPLE).users["alice"]
SAID = mixed(
    "cancel return exchange don't not no but and , . ? instead of keep order w1000001 # W 1000002 "
    "mistake longer needed my the gift card visa ending 2478 paypal original same 12 Main Street "
    "Suite Austin TX 78701 apt to also only actually "
    "first 1 2-3 ² ٣ both all last 不要 取消 İ".split()
)
AGREEING = ["yes", "Yes", "OK", "go ahead", "confirm", "please", "thanks", "好的", ",", "!", "."]
HEDGING = ["no", "not", "but", "if", "don't", "maybe", "?", "wait", "unless", "不"]
CHOICES = st.dictionaries(st.text(min_size=1, max_size=5), SAID, min_size=1, max_size=12)


@seeded
@given(SAID, CHOICES)
def test_an_answer_picks_one_of_the_choices_or_none(answer, choices):
    assert chosen(answer, choices) in (None, *choices)
    assert named_choice(answer, choices) in (None, chosen(answer, choices))


@seeded
@given(st.lists(st.from_regex("[a-z]{1,8}", fullmatch=True), min_size=1, unique=True))
def test_each_choice_can_be_picked_by_the_number_that_it_is_listed_under(labels):
    choices = {label: label for label in labels}
    for line in listed(choices).splitlines():
        number, label = line.split(". ")
        assert chosen(number, choices) == label


@seeded
@given(mixed(AGREEING, most=3), st.sampled_from(HEDGING), mixed(AGREEING, most=3))
def test_an_answer_with_a_hedge_in_it_is_never_a_yes(before, hedge, after):
    answer = read_answer(user_message(f"{before} {hedge} {after}"), "id-3fa9", "Go ahead?")
    assert answer.approves is not True


@seeded
@given(SAID)
def test_the_requests_in_a_message_follow_each_other_from_its_start_to_its_end(text):
    edges = [edge for span in possible_requests(text) for edge in span]
    assert edges == sorted(edges)
    assert (edges[0], edges[-1]) == (0, len(text))


@seeded
@given(SAID)
def test_nothing_is_both_asked_for_and_forbidden(text):
    request = read_request(normalize(text))
    assert request.wanted.isdisjoint(request.forbidden)


@seeded
@given(SAID)
def test_an_order_id_is_one_that_was_typed(text):
    for id in order_ids(text):
        assert re.fullmatch(r"#W[0-9]+", id)
        assert id[2:] in plain(text)


@seeded
@given(SAID, st.integers(1, 9))
def test_positions_are_in_the_list_and_are_not_repeated(text, length):
    found = positions_in(text, length)
    assert len(set(found)) == len(found)
    assert set(found) <= set(range(1, length + 1))


@seeded
@given(SAID)
def test_a_payment_method_is_the_customers_own_or_one_that_they_typed(text):
    own = list(ALICE.payment_methods.values())
    for id in methods_named(text, own, own[0].id) or ():
        assert id in ALICE.payment_methods or id in plain(text)
    assert method_not_found(text, own, own[0].id) != ""


@seeded
@given(SAID)
def test_the_rest_of_a_change_is_read_from_the_text_or_not_at_all(text):
    assert reason_in(text) in (None, *REASONS)
    assert addresses.known_by_city(text, [ALICE.address]) in (None, ALICE.address)
    moved = addresses.with_new_unit(text, ALICE.address)
    assert moved is None or moved.zip == ALICE.address.zip
    if action := change_named(text):
        others = corrections.orders_instead(text, "#W1000001", action)
        assert all(id[2:] in plain(text) for id in others)
