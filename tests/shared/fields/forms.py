"""Skills' inputs to read into, and a short way to write what a reading should give."""

import enum
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

import pydantic

from trunkline.fields import Field, Found, Setting, read_answer, read_request

NOW = datetime(2026, 12, 16, 10, 0, tzinfo=ZoneInfo("America/New_York"))  # a Wednesday


def form(**types):
    """Fields from their types, or from (type, default)."""
    schema = pydantic.create_model("Input", **types).model_json_schema()
    return [
        Field.from_schema(name, each, schema, required=name in schema.get("required", ()))
        for name, each in schema["properties"].items()
    ]


def described(kind, description):
    return Annotated[kind, pydantic.Field(description=description)]


def ask(*readings):
    """The field is asked about, offering these values."""
    return ("ask", *readings)


def read(text, fields, *, asked=None, earlier=None, now=NOW, **setting):
    """By field, the value found, or `ask` with the values offered."""
    if asked:
        field = next(each for each in fields if each.name == asked)
        others = [each for each in fields if each is not field]
        results = read_answer(text, field, others, Setting(now, **setting), earlier=earlier)
    else:
        results = read_request(text, fields, Setting(now, **setting))
    return {
        name: each.value if isinstance(each, Found) else ask(*(r.value for r in each.readings))
        for name, each in results.items()
    }


class Cabin(enum.Enum):
    ECONOMY = "economy"
    PREMIUM = "premium_economy"
    BUSINESS = "business"


Account = Literal["checking", "savings"]
OrderId = Annotated[str, pydantic.Field(pattern=r"^ORD-\d{4}$")]

AMOUNT = form(amount=Decimal)
EXPENSE = form(amount=Decimal, spent_on=described(date, "When was it?"))
MEAL = form(amount=Decimal, tip=(Decimal, 0))
PAYMENT = form(amount=Decimal, currency=Literal["USD", "EUR", "GBP"])
SEARCH = form(min_price=(float | None, None), max_price=(float | None, None), rating=(float, 0))
BOOKING = form(day=described(date, "The day of the appointment"))
ALARM = form(at=time)
TABLE = form(party_size=int, day=described(date, "The day to book"), at=time)
STAY = form(check_in=date, check_out=date, adults=int, children=(int, 0), rooms=(int, 1))
FLIGHT = form(departure_date=date, return_date=(date | None, None), passengers=int, cabin=Cabin)
LEAVE = form(start_date=date, end_date=date)
MEETING = form(
    starts_at=described(datetime, "When is the meeting?"),
    ends_at=(datetime | None, None),
    emails=(list[str], []),
)
REMINDER = form(remind_at=datetime)
TIMER = form(length=timedelta)
ORDER = form(order_id=OrderId, quantity=int)
TRANSFER = form(amount=Decimal, from_account=Account, to_account=Account)
PIZZA = form(toppings=list[Literal["olive", "onion", "green_pepper", "anchovy"]])
CAR = form(insurance=bool, days=int)
