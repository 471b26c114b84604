"""A value is asked about if it may be said of something else, or be only part of what was meant."""

from datetime import date, time, timedelta
from decimal import Decimal
from typing import Literal

import pytest

from tests.shared.fields.forms import ALARM, AMOUNT, BOOKING, TIMER, OrderId, ask, form, read

REFUND = form(order_id=OrderId, amount=(Decimal | None, None), notify=(bool, True))
ROOM = form(start=time, duration_minutes=(int, 60), people=(int, 1))
TICKET = form(
    priority=(Literal["low", "high"], "low"), due=(date | None, None), manager_email=(str, "")
)
CLAIM = form(amount=Decimal, category=(Literal["travel", "meals"], "travel"))


@pytest.mark.parametrize(
    ("fields", "text", "name", "expected"),
    [
        (AMOUNT, "my balance is $500, send some to Bob", "amount", ask("500")),
        (AMOUNT, "I only have $300", "amount", ask("300")),
        (AMOUNT, "is $300 too much?", "amount", ask("300")),
        (form(balance=Decimal), "my balance is $500", "balance", "500"),
        (form(max_price=Decimal), "my budget is $500", "max_price", "500"),
        (BOOKING, "Hope you're well today! Book me in", "day", ask("2026-12-16")),
        (ALARM, "my flight lands at 9am", "at", ask("09:00:00")),
        (ROOM, "3pm, I'll be 10 minutes late", "duration_minutes", ask(10)),
        (form(minutes_late=int), "I'll be 10 minutes late", "minutes_late", 10),
        (ROOM, "3pm, last time 2 people had to stand", "people", ask(2)),
        (ROOM, "3pm, we are 6", "people", 6),
        (REFUND, "refund ORD-1234, I paid $5 for shipping", "amount", ask("5")),
        (REFUND, "refund ORD-1234, the $5 mug is broken", "amount", ask("5")),
        (REFUND, "I want $5 back for ORD-1234", "amount", "5"),
        (REFUND, "could you refund $5 of ORD-1234", "amount", "5"),
        (REFUND, "refund ORD-1234, you did not notify me", "notify", None),
        (REFUND, "refund ORD-1234, do not notify me", "notify", False),
        (TICKET, "cpu is high", "priority", ask("high")),
        (TICKET, "the priority is high", "priority", "high"),
        (TICKET, "vpn is down, I have a demo tomorrow", "due", ask("2026-12-17")),
        (TICKET, "vpn is down, I need it tomorrow", "due", "2026-12-17"),
        (TICKET, "vpn is down. Thanks, bo@corp.com", "manager_email", ask("bo@corp.com")),
        (TICKET, "my manager is bo@corp.com", "manager_email", "bo@corp.com"),
        (CLAIM, "I spent $12 on meals", "category", "meals"),
    ],
)
def test_what_is_said_in_passing_is_not_taken(fields, text, name, expected):
    assert read(text, fields).get(name) == expected


@pytest.mark.parametrize(
    ("fields", "text"),
    [
        (AMOUNT, "two hundered and fifty dollars"),
        (AMOUNT, "twnety five dollars"),
        (AMOUNT, "$2 milion"),
        (AMOUNT, "$12 50"),
        (AMOUNT, "send $1, 200 to Bob"),
        (AMOUNT, "5 dollars and a half"),
        (TIMER, "1 hr 30"),
        (BOOKING, "the 20th of Febuary"),
        (BOOKING, "Janury 20th"),
        (BOOKING, "the day aftr tomorrow"),
        (BOOKING, "nxt friday"),
        (BOOKING, "friday the week after next"),
    ],
)
def test_part_of_a_value_is_not_taken_for_the_whole(fields, text):
    assert [value[0] for value in read(text, fields).values()] == ["ask"]


def test_a_range_gives_the_length_where_there_is_no_end():
    assert read("2-4pm", ROOM) == {"start": "14:00:00", "duration_minutes": 120}
    assert read("11pm to 1am", form(at=time, length=timedelta))["length"] == "PT2H"
    assert read("March 3 to 7", form(arrival=date, nights=(int, 1)))["nights"] == ask()
    assert read("2-4pm", form(start=time, reminder_minutes=(int, 5))) == {"start": "14:00:00"}
