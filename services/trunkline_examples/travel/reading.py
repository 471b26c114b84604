"""What code can read from a request. Where there is room for doubt, it reads nothing."""

import calendar
import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cache
from typing import TypeVar

from pydantic import ValidationError

from trunkline.routing import Classifier, Target
from trunkline_examples.travel.catalogue import ORIGINS, PLACES, Trip

T = TypeVar("T")
_MONTHS = [name.lower() for name in calendar.month_name]
_AMOUNT = re.compile(r"\$\s?(\d[\d,.]*\w*)|(\d[\d,.]*) (?:dollars|USD)\b", re.IGNORECASE)
_PLAIN_AMOUNT = re.compile(r"(\d{1,3}(,\d{3})+|\d+)(\.\d\d)?")
_NOT_A_TOTAL = re.compile(r"\b(per|each|a) (night|day|person)\b|\d \d{3}\b", re.IGNORECASE)

_HEDGE = re.compile(r"\b(somewhere|anywhere|similar|not|but|or|instead|except|unless)\b", re.I)

_STRUCTURED = (
    "book a flight and hotel, Paris to Athens, 4 nights from 2 June, budget $800",
    "I need a trip from Leeds to Porto leaving on 9 May for 3 nights, at most $650",
    "Milan - Prague, out on 2030-01-15, 5 nights, max 900 dollars",
    "please arrange 2 nights in Ghent, I fly from Cork on 1 July, keep it under $400",
    "I have a meeting in Basel on 3 April, from Lyon, staying 6 nights, the limit is $1,200",
)
_OPEN_ENDED = (
    "I want to go somewhere but I do not know where, any ideas?",
    "suggest a destination with a beach, mountains or culture",
    "surprise me, anywhere warm is fine",
    "somewhere like Athens, or a similar place instead, 4 nights from Leeds for $700",
    "where should I go? I have been there already, so not there",
    "recommend anywhere but Porto, you choose, I am open to anything",
)


def amount(text: str) -> Decimal | None:
    plain = text.strip().removeprefix("$").rstrip(".,")
    return Decimal(plain.replace(",", "")) if _PLAIN_AMOUNT.fullmatch(plain) else None


def budget(text: str) -> Decimal | None:
    found = {amount(signed or spelt) for signed, spelt in _AMOUNT.findall(text)}
    return None if _NOT_A_TOTAL.search(text) else _only(found)


def city(text: str, among: Collection[str]) -> str | None:
    """With its capital letter, or "a nice hotel" would be in France."""
    return _only({name for name in among if re.search(rf"\b{name}\b", text)})


def day(text: str) -> date | None:
    found = set()
    with suppress(ValueError):
        found = {date.fromisoformat(each) for each in re.findall(r"\d{4}-\d\d-\d\d", text)}
        for number, month, year in re.findall(r"\b(\d\d?) ([a-z]{3,9}) (\d{4})\b", text.lower()):
            found.add(date(int(year), _MONTHS.index(month), int(number)))
    return _only(found)


def nights(text: str) -> int | None:
    return _only({int(each) for each in re.findall(r"\b(\d\d?)[ -]nights?\b", text, re.IGNORECASE)})


def structured_trip(text: str) -> Trip | None:
    """The trip, if the request spells one out and the classifier is sure that it means it."""
    fields = {"origin": city(text, ORIGINS), "destination": city(text, PLACES)}
    try:
        trip = Trip.model_validate(fields | {"depart": day(text), "nights": nights(text)})
    except ValidationError:
        return None
    if _HEDGE.search(text) or re.search(rf"\b(to {trip.origin}|from {trip.destination})\b", text):
        return None
    ranking = _classifier().rank(text)
    return trip if ranking.sure and ranking.candidates[0].skill == "structured" else None


@cache
def _classifier() -> Classifier:
    return Classifier([Target("structured", "", _STRUCTURED), Target("open", "", _OPEN_ENDED)])


def _only(found: Collection[T]) -> T | None:
    return next(iter(found)) if len(found) == 1 else None
