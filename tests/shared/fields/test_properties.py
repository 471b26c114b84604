"""What holds for any value and any text."""

import json
import subprocess
import sys
from datetime import date, time
from decimal import Decimal

import pytest
from babel.dates import format_date, format_time
from babel.numbers import format_currency
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.shared.fields import forms
from tests.shared.fields.forms import ALARM, AMOUNT, BOOKING, NOW, STAY, read
from trunkline.fields import LONGEST, Ambiguous, Found, Setting, read_answer, read_request

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
FORMS = [each for name, each in vars(forms).items() if name.isupper() and isinstance(each, list)]
PIECES = """0 1 2 7 12 31 99 1234 0000 9999 99999999999999999999 one twenty hundred first half a $
    € k
    , . : / - ' % no not or and to from at for the of in ago next last March Feb Friday tomorrow pm
    noon midnight UTC past days hours years adults children tip savings ORD-1234 a@x.org ½ ٣ İ 年"""
ODD_TEXT = st.lists(
    st.tuples(
        st.sampled_from(PIECES.split()) | st.text(max_size=2), st.sampled_from(" " * 3 + "\0")
    ),
    max_size=12,
).map(lambda parts: "".join(word + gap.strip("\0") for word, gap in parts))


@seeded
@given(
    st.decimals(Decimal("0.01"), 10**9, places=2),
    st.sampled_from(["USD", "EUR", "GBP", "INR", "CHF", "BRL"]),
    st.sampled_from(["en_US", "de_DE", "fr_FR", "de_CH", "en_IN", "pt_BR", "nl_NL", "sv_SE"]),
)
def test_an_amount_is_read_however_a_country_writes_it(amount, currency, locale):
    said = format_currency(amount, currency, locale=locale)
    assert Decimal(read(f"It cost {said} in all.", AMOUNT)["amount"]) == amount


@seeded
@given(
    st.dates(date(2000, 1, 1), date(2050, 1, 1)),
    st.sampled_from(["short", "medium", "long", "full"]),
    st.sampled_from(["en_US", "en_GB", "en_AU", "en_CA", "en_IN"]),
)
def test_a_date_is_read_in_its_locale_and_is_never_misread_without(day, style, locale):
    said = format_date(day, style, locale)
    assert read(said, BOOKING, locale=locale) == {"day": day.isoformat()}
    unaided = read(said, BOOKING)["day"]
    assert unaided == day.isoformat() or (unaided[0] == "ask" and day.isoformat() in unaided)


@seeded
@given(st.integers(0, 23), st.integers(0, 59), st.sampled_from(["en_US", "en_GB", "de", "fi"]))
def test_a_time_is_read_in_its_locale(hour, minute, locale):
    said = format_time(time(hour, minute), "short", locale=locale)
    assert read(said, ALARM, asked="at", locale=locale) == {"at": f"{hour:02}:{minute:02}:00"}


@seeded
@given(st.integers(1, 20), st.integers(1, 20), st.permutations(range(4)))
def test_the_order_of_a_requests_parts_does_not_matter(adults, children, order):
    parts = [f"{adults} adults", f"{children} kids", "arriving May 3", "checking out on May 9"]
    assert read(", ".join(parts[n] for n in order), STAY) == {
        "adults": adults,
        "children": children,
        "check_in": "2027-05-03",
        "check_out": "2027-05-09",
    }


@settings(seeded, max_examples=300)
@given(ODD_TEXT, st.sampled_from(FORMS))
@example("31/12/9999 to the 3rd", STAY)
def test_any_text_gives_json_and_each_reading_offered_can_be_chosen(text, fields):
    setting = Setting(NOW)
    answered = read_answer(text, fields[0], fields[1:], setting)
    for name, result in (*read_request(text, fields, setting).items(), *answered.items()):
        assert result.words in text
        if isinstance(result, Found):
            json.dumps(result.value, allow_nan=False)
        field = next(each for each in fields if each.name == name)
        for reading in result.readings if isinstance(result, Ambiguous) else ():
            chosen = read_answer(reading.label, field, (), setting, earlier=result)
            assert chosen[name].value == reading.value


def test_text_over_the_limit_is_not_read():
    assert read("$40".ljust(LONGEST), AMOUNT) == {"amount": "40"}
    assert read("$40".ljust(LONGEST + 1), AMOUNT) == {}
    assert read("$40 " * 101, AMOUNT) == {}


@pytest.mark.parametrize(
    ("schema", "loaded"),
    [({"enum": ["a", "b"]}, []), ({"type": "integer"}, ["babel", "dateutil", "text_to_num"])],
)
def test_the_libraries_are_loaded_only_for_a_field_that_needs_them(schema, loaded):
    program = f"""
import datetime, sys
from trunkline.fields import Field, Setting, read_request
read_request("b, 3 of them", [Field.from_schema("x", {schema})], Setting(datetime.datetime.now()))
print([name for name in ("babel", "dateutil", "text_to_num") if name in sys.modules])
"""
    run = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    assert run.stdout.strip() == str(loaded)
