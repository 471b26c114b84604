"""Choices, patterns, email addresses, yes and no, and what a field is said to take."""

from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

import pydantic
import pytest

from tests.shared.fields.forms import CAR, FLIGHT, ORDER, PIZZA, TRANSFER, OrderId, ask, form, read
from trunkline.fields import hint


def limited(kind, **limits):
    return Annotated[kind, pydantic.Field(**limits)]


TEAM = form(team=Literal["IT", "HR", "other"])
SIZE = form(size=Literal["S", "M", "L"])
MAIL = form(sender_email=str, recipient_email=str)
POSTED = form(zip_code=limited(str, pattern=r"^\d{5}$"), quantity=int, price=(Decimal, 0))
USER = form(username=limited(str, pattern=r"^[a-z0-9_]+$"))
ID = "0b8f6f0e-2f4b-4c57-9a55-3d1f0c6a7e21"
CASES = [
    (FLIGHT, "Premium Economy please", {"cabin": "premium_economy"}),
    (FLIGHT, "economy, not business", {"cabin": "economy"}),
    (FLIGHT, "economy, no wait, business", {"cabin": "business"}),
    (FLIGHT, "switch from economy to business", {"cabin": "business"}),
    (FLIGHT, "economy or business", {"cabin": ask("economy", "business")}),
    (FLIGHT, "anything but economy", {"cabin": ask()}),
    (FLIGHT, "I don't want to fly economy", {"cabin": ask("economy")}),
    (
        PIZZA,
        "olives, anchovies and green peppers",
        {"toppings": ["olive", "anchovy", "green_pepper"]},
    ),
    (PIZZA, "olives, no onions", {"toppings": ["olive"]}),
    (PIZZA, "without onions or olives", {"toppings": ask()}),
    (PIZZA, "olives or onions", {"toppings": ask()}),
    (TEAM, "send it to the other office", {}),
    (TEAM, "send it to IT", {"team": "IT"}),
    (SIZE, "I'm sure it's fine", {}),
    (SIZE, "size m", {"size": "M"}),
    (form(stars=Literal[1, 2, 3]), "two stars", {"stars": 2}),
    (
        form(trip=Literal["one_way", "round_trip"], seats=int),
        "one-way, 2 seats",
        {"trip": "one_way", "seats": 2},
    ),
    (
        TRANSFER,
        "move $50 to my savings from checking",
        {"amount": "50", "from_account": "checking", "to_account": "savings"},
    ),
    (
        TRANSFER,
        "move $50 from savings to checking",
        {"amount": "50", "from_account": "savings", "to_account": "checking"},
    ),
    (TRANSFER, "my savings", {"from_account": ask("savings"), "to_account": ask("savings")}),
    (ORDER, "I haven't received ord-1234.", {"order_id": "ORD-1234"}),
    (ORDER, "ORD-1234, not ORD-9999", {"order_id": "ORD-1234"}),
    (ORDER, "ORD-1234 and ORD-9999", {"order_id": ask("ORD-1234", "ORD-9999")}),
    (ORDER, "ORD-12345", {}),
    (form(orders=list[OrderId]), "ORD-1234 and ORD-9999", {"orders": ["ORD-1234", "ORD-9999"]}),
    (POSTED, "send 3 lamps to 94110", {"zip_code": "94110", "quantity": 3}),
    (POSTED, "it costs $12000", {"price": "12000"}),
    (USER, "reset my password", {}),
    (USER, "my username is ada_92", {"username": "ada_92"}),
    (form(id=UUID, count=int), f"delete {ID}", {"id": ID}),
    (
        form(email=str, count=int),
        "write to A.Lee+2@example.co.uk.",
        {"email": "A.Lee+2@example.co.uk"},
    ),
    (
        form(emails=list[str]),
        "a@x.org, b@x.org but not c@x.org",
        {"emails": ["a@x.org", "b@x.org"]},
    ),
    (MAIL, "to b@x.org from a@x.org", {"sender_email": "a@x.org", "recipient_email": "b@x.org"}),
    (CAR, "with insurance", {"insurance": True}),
    (CAR, "no insurance", {"insurance": False}),
    (CAR, "I don't need insurance", {"insurance": False}),
    (CAR, "insurance: no", {"insurance": False}),
    (CAR, "how much is insurance?", {"insurance": ask(True, False)}),
    (CAR, "I have my own insurance", {"insurance": ask(True, False)}),
    (CAR, "I already have insurance", {"insurance": ask(True, False)}),
]


@pytest.mark.parametrize(("fields", "said", "values"), CASES, ids=[case[1] for case in CASES])
def test_what_is_named_is_chosen_unless_it_is_denied_or_in_doubt(fields, said, values):
    assert read(said, fields) == values


@pytest.mark.parametrize(
    ("said", "value"),
    [
        *((yes, True) for yes in ("Yes please", "yep", "sí", "true", "sure, why not", "of course")),
        *((no, False) for no in ("no thanks", "nein", "false", "No, I have my own", "not really")),
        *((other, None) for other in ("maybe", "yes if it is free", "yes, no", "no idea", "what?")),
    ],
)
def test_a_flag_takes_a_plain_yes_or_no(said, value):
    assert read(said, CAR, asked="insurance").get("insurance") is value


@pytest.mark.parametrize(
    ("fields", "said", "value"),
    [
        (TEAM, "it", "IT"),
        (TEAM, "other", "other"),
        (USER, "ada_92", "ada_92"),
        (form(name=limited(str, pattern=r"^\p{L}+$")), "Zoë", "Zoë"),
        (form(note=str), " not before 5 ", "not before 5"),
        (form(tags=list[str]), "salt and pepper, oil and rice", ["salt and pepper", "oil", "rice"]),
        (form(sizes=list[int]), "1,2,3", [1, 2, 3]),
        (form(currency=str), "euros", "EUR"),
    ],
)
def test_an_answer_needs_no_words_around_it(fields, said, value):
    assert read(said, fields, asked=fields[0].name) == {fields[0].name: value}


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (Decimal | None, "an amount such as 42.50"),
        (limited(Decimal, gt=0, le=500), "an amount above 0 and at most 500"),
        (limited(int, ge=1, le=9), "a whole number from 1 to 9"),
        (Literal["next_day", "standard"], "one of next day, standard"),
        (limited(str, max_length=20), "some text of at most 20 characters"),
        (limited(OrderId, examples=["ORD-1234"]), "the exact code or reference such as ORD-1234"),
        (limited(list[bool], max_length=3), "a list of 1 to 3, each yes or no"),
    ],
)
def test_what_a_field_takes_is_said_in_plain_words(kind, words):
    assert hint(form(value=kind)[0]) == words
