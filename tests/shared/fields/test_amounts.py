"""Amounts, counts and lengths of time."""

from decimal import Decimal

import pytest

from tests.shared.fields.forms import (
    AMOUNT,
    CAR,
    MEAL,
    ORDER,
    PAYMENT,
    SEARCH,
    STAY,
    TABLE,
    TIMER,
    ask,
    described,
    form,
    read,
)

AMOUNTS = {
    "$42.50": "42.50",
    "1.234,56 €": "1234.56",
    "€1,234.56": "1234.56",
    "1 234,56": "1234.56",
    "1\u202f234,56\u00a0€": "1234.56",
    "CHF 1'200": "1200",
    "Fr. 1\u2019200.50": "1200.50",
    "₹1,20,000": "120000",
    "Rs. 1.5 lakh": "150000",
    "forty-two dollars fifty": "42.50",
    "42 dollars and 5 cents": "42.05",
    "a hundred and fifty bucks": "150",
    "one thousand two hundred and ninety dollars": "1290",
    "a dollar fifty": "1.50",
    "half a million dollars": "500000",
    "half of my $500": ask("500"),
    "2.5k": "2500",
    "$1.2 million": "1200000",
    "$3m": "3000000",
    "$1,234": "1234",
    "1.234 €": "1234",
    "1,200 euros": "1200",
    "12,000": "12000",
    "¥3,000": "3000",
    "42,5": "42.5",
    "0.125": "0.125",
    "$.99": "0.99",
    "75 cents": "0.75",
    "42€50": "42.50",
    "42$": "42",
    "USD42": "42",
    "US$ 42": "42",
    "R$ 1.500,00": "1500.00",
    "40 Canadian dollars": "40",
    "250 zł": "250",
    "120,- €": "120",
    "\uff04\uff14\uff12": "42",
    "-$5.20": "-5.20",
    "minus 12 euros": "-12",
    "1,234": ask("1234", "1.234"),
    "1.234": ask("1234", "1.234"),
    "$3.499": ask("3499", "3.499"),
    "KWD 1,250": ask("1250", "1.250"),
    "$1,23,4": ask(),
    "twelve fifty": ask(),
    "$40 or $50": ask("40", "50"),
    "$40 or 50": ask("40", "50"),
    "40-50 dollars": ask("40", "50"),
    "between $40 and $50": ask("40", "50"),
    "$40, no, $45": "45",
    "$40, sorry I mean 45": "45",
    "$45, not $40": "45",
    "$40 ($40.00)": "40",
    "over $40": ask("40"),
    "$40 each": ask("40"),
}


@pytest.mark.parametrize(("said", "value"), AMOUNTS.items())
def test_an_amount_reads_the_same_in_a_request_and_as_an_answer(said, value):
    assert read(f"I spent {said} on a taxi.", AMOUNT) == {"amount": value}
    assert read(said, AMOUNT, asked="amount") == {"amount": value}


@pytest.mark.parametrize(
    ("said", "locale", "value"),
    [
        ("1.234", "de-DE", "1234"),
        ("1.234", "en_US", "1.234"),
        ("1,234", "en-GB", "1234"),
        ("1,234.50", "de", "1234.50"),
        ("zweiundvierzig Euro", "de", "42"),
        ("1.234", "../../etc", ask("1234", "1.234")),
        ("1.234", "xx-YY", ask("1234", "1.234")),
    ],
)
def test_a_locale_settles_separators(said, locale, value):
    assert read(said, AMOUNT, asked="amount", locale=locale) == {"amount": value}


WEIGHED = form(weight_kg=Decimal, declared_value=Decimal)
CASES = [
    (AMOUNT, "我花了42.5元", {"amount": "42.5"}),
    (AMOUNT, "Refund - $20", {"amount": "20"}),
    (AMOUNT, "send 500 to Ana", {"amount": "500"}),
    (AMOUNT, "order 1234 came on March 3 $40 was charged", {"amount": "40"}),
    (AMOUNT, "taxi for 3 people to 25 Broadway at 7:30, flight 370", {}),
    (AMOUNT, "I won 3 tickets, try 5 times", {}),
    (AMOUNT, "give me 15% off", {}),
    (MEAL, "$40 plus a $5 tip", {"amount": "40", "tip": "5"}),
    (MEAL, "I tipped $5 on a $40 bill", {"amount": "40", "tip": "5"}),
    (MEAL, "amount: 40, tip: 5", {"amount": "40", "tip": "5"}),
    (MEAL, "lunch was $40", {"amount": "40"}),
    (MEAL, "lunch was $40 and the taxi $12", {"amount": ask("40", "12")}),
    (PAYMENT, "pay €30", {"amount": "30", "currency": "EUR"}),
    (PAYMENT, "pay $30", {"amount": "30", "currency": "USD"}),
    (PAYMENT, "pay 30 quid", {"amount": "30", "currency": "GBP"}),
    (PAYMENT, "pay $30 CAD", {"amount": "30", "currency": ask()}),
    (form(amount=Decimal, currency=str), "pay 30 yen", {"amount": "30", "currency": "JPY"}),
    (form(amount_usd=Decimal), "pay €30", {"amount_usd": ask()}),
    (form(amount_cents=int), "pay $30.50", {"amount_cents": 3050}),
    (SEARCH, "between $50 and $80", {"min_price": 50, "max_price": 80}),
    (SEARCH, "under $80, rated 4.5 or higher", {"max_price": 80, "rating": 4.5}),
    (SEARCH, "no more than 80 dollars", {"max_price": 80}),
    (WEIGHED, "a 2.5kg parcel worth $90", {"weight_kg": "2.5", "declared_value": "90"}),
    (WEIGHED, "it weighs 5 lb", {"weight_kg": ask()}),
    (form(prices=list[Decimal]), "$3, $3 and $4.50", {"prices": ["3", "3", "4.50"]}),
    (form(seats=list[int]), "seats 12, 14 and 15", {"seats": [12, 14, 15]}),
    (form(seats=list[int]), "seats 12 to 15", {"seats": ask()}),
    (STAY, "2 adults and 3 children", {"adults": 2, "children": 3}),
    (STAY, "two adults, one kid, 2 rooms", {"adults": 2, "children": 1, "rooms": 2}),
    (STAY, "adults 2 children 3", {"adults": 2, "children": 3}),
    (STAY, "adults: 2 children: 3 rooms: 1", {"adults": 2, "children": 3, "rooms": 1}),
    (STAY, "a room for two", {"adults": 2}),
    (STAY, "2 adults, no children", {"adults": 2, "children": 0}),
    (STAY, "2 adults, sorry, 3", {"adults": 3}),
    (STAY, "2 adults and a child", {"adults": 2, "children": 1}),
    (STAY, "we were in room 12 on the 3rd floor for 4 nights", {}),
    (TABLE, "a party of six", {"party_size": 6}),
    (TABLE, "there are 4 of us", {"party_size": 4}),
    (TABLE, "3 or 4 people", {"party_size": ask(3, 4)}),
    (TABLE, "between 3 and 5 guests", {"party_size": ask(3, 5)}),
    (TABLE, "me and 3 friends", {"party_size": ask(3, 4)}),
    (TABLE, "2 adults and 3 children", {"party_size": ask(2, 3, 5)}),
    (TABLE, "change it from 4 people to 6", {"party_size": 6}),
    (TABLE, "add 2 more people", {"party_size": ask(2)}),
    (TABLE, "that one, or a cheaper one, one-way", {}),
    (TABLE, "call 555-123-4567 about 12 Elm Street, ticket #88", {}),
    (ORDER, "3 lamps from ORD-1234", {"order_id": "ORD-1234", "quantity": 3}),
    (ORDER, "ORD-1234 x 3", {"order_id": "ORD-1234", "quantity": 3}),
    (ORDER, "I have 2 questions about v1.2.3 on 10.0.0.1", {}),
    (SEARCH, "for 3 people with a rating of 4.7", {"rating": 4.7}),
    (
        form(width_cm=int, height_cm=int),
        "30 cm wide, 40 cm high",
        {"width_cm": 30, "height_cm": 40},
    ),
    (form(height_cm=float), "a height of 1.2 m", {"height_cm": ask()}),
    (ORDER, "I want a dozen", {"quantity": 12}),
    (ORDER, "2x the blue lamp", {"quantity": 2}),
    (ORDER, "my iPhone 15 broke 2 weeks ago", {}),
    (ORDER, "order 1234 arrived broken", {}),
    (CAR, "for a week", {"days": 7}),
    (CAR, "a 3-day rental at $50 a day", {"days": 3}),
    (form(minutes=int), "an hour and a half", {"minutes": 90}),
    (form(n=described(int, "How many guests?")), "five people", {"n": 5}),
    (form(temperature=float), "set the temperature to -3.5", {"temperature": -3.5}),
    (form(discount_percent=int), "give 15% off 2 items", {"discount_percent": 15}),
    (form(age=int), "she is 34 years old", {"age": 34}),
    (form(year=int), "songs from two years ago", {"year": 2024}),
    (TIMER, "1 hour 30 minutes", {"length": "PT1H30M"}),
    (TIMER, "half an hour", {"length": "PT30M"}),
    (TIMER, "2h15", {"length": "PT2H15M"}),
    (TIMER, "ten or fifteen minutes", {"length": ask("PT10M", "PT15M")}),
]


@pytest.mark.parametrize(("fields", "said", "values"), CASES, ids=[case[1] for case in CASES])
def test_a_number_goes_to_the_field_that_its_words_name(fields, said, values):
    assert read(said, fields) == values


@pytest.mark.parametrize(
    ("said", "values"),
    [
        ("3", {"children": 3}),
        ("just one", {"children": 1}),
        ("none", {"children": 0}),
        ("probably three, and 2 rooms", {"children": 3, "rooms": 2}),
        ("2 rooms", {"rooms": 2}),
        ("2.5", {"children": 2.5}),
        ("1, aged 7", {"children": 1}),
        ("$30", {}),
    ],
)
def test_a_bare_number_in_an_answer_is_for_the_field_that_was_asked(said, values):
    assert read(said, STAY, asked="children") == values
