"""In "7 or 8 pm", "March 3 to 7" and "$40, no, 50", each part lends what the other leaves out."""

import re
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from trunkline.fields.days import Day
from trunkline.fields.links import Link, link
from trunkline.fields.passage import Mention, Passage, Sort
from trunkline.fields.times import TimeFinder, nearest
from trunkline.fields.vocabulary import SECONDS, stem

_SIZES = {(stem(name),): size for name, size in SECONDS.items()}


def shared(passage: Passage, mentions: list[Mention], clock: TimeFinder) -> list[Mention]:
    """Forwards and then backwards, so that a whole list takes from either of its ends."""
    found = sorted(mentions, key=lambda mention: mention.start)
    for at in (*range(len(found) - 1), *reversed(range(len(found) - 1))):
        a, b = found[at : at + 2]
        how = link(passage, a, b)
        if how is None:
            found[at : at + 2] = _side_by_side(passage, a, b)
        elif how is not Link.AND or _is_a_list(passage, a, b):
            # In "7 pm tomorrow, no, 8", the 8 is a time.
            names_no_day = not re.search(r"\d", passage.plain[a.start : a.end])
            is_timed = at and found[at - 1].sort is Sort.TIME and a.sort is Sort.DATE
            lender = found[at - 1] if is_timed and names_no_day and b.sort is not Sort.DATE else a
            found[at + 1] = _completed(b, lender, how, clock)
            found[at] = a if how is Link.CORRECTION else _completed(a, b, how, clock)
    return found


def _side_by_side(passage: Passage, a: Mention, b: Mention) -> list[Mention]:
    """Two numbers in words may be one: "twelve fifty". In "one two-star hotel" they are not."""
    in_a_row = passage.plain[a.end : b.start] == " " and passage.spelled(b.start)
    if not (in_a_row and a.sort is Sort.NUMBER and b.sort in (Sort.NUMBER, Sort.MONEY)):
        return [a, b]
    if b.unit and b.values and b.values[0] < 10:
        return [replace(a, unit=b.unit[1:]), replace(b, unit=b.unit[:1])]
    return [replace(a, values=()), replace(b, values=())]


def _is_a_list(passage: Passage, a: Mention, b: Mention) -> bool:
    """Of days or times, as "March 3, 4 and 9" is, and "for 2, 7 pm" and "March 3, 4" are not."""
    if a.sort is b.sort:
        return a.sort in (Sort.DATE, Sort.TIME)
    goes_on = re.match(r"(?:,|,? and) \d", passage.plain[b.end : b.end + 8])
    return a.sort is Sort.DATE and ("and" in passage.plain[a.end : b.start] or bool(goes_on))


def _completed(part: Mention, whole: Mention, how: Link, clock: TimeFinder) -> Mention:
    if part.sort is Sort.NUMBER and not part.unit and len(part.values) == 1:
        part = _as(part, whole, clock)
    if part.sort is whole.sort is Sort.TIME:
        return nearest(part, whole, is_range=how is Link.RANGE)
    if part.sort is whole.sort is Sort.DATE and len(part.values) == len(whole.values) == 1:
        return replace(part, values=(_in_month_of(part, whole, is_range=how is Link.RANGE),))
    return part


def _as(number: Mention, other: Mention, clock: TimeFinder) -> Mention:
    value: Decimal = number.values[0]
    if other.sort in (Sort.NUMBER, Sort.MONEY):
        return replace(number, sort=other.sort, unit=other.unit, currencies=other.currencies)
    if other.sort is Sort.DURATION and other.unit in _SIZES and abs(value) < 10**5:
        length = timedelta(seconds=float(value * _SIZES[other.unit]))
        return replace(number, sort=other.sort, values=(length,), unit=other.unit)
    if other.sort is Sort.DATE and value in range(1, 32):
        return replace(number, sort=Sort.DATE, values=(Day(day=int(value)),))
    if other.sort is Sort.TIME and value in range(24):
        return replace(number, sort=Sort.TIME, values=clock.at_hour(int(value)))
    return number


def _in_month_of(part: Mention, whole: Mention, *, is_range: bool) -> Day:
    own: Day = part.values[0]
    other: Day = whole.values[0]
    if not (own.day and other.day and other.month) or own.year:
        return own
    first, last = (own, other) if part.start < whole.start else (other, own)
    wraps = (first.month or 0, first.day) > (last.month or 0, last.day)
    if own.month:  # "December 28 to January 3, 2027"
        turn = wraps * (-1 if own is first else 1)
        return replace(own, year=other.year and other.year + turn)
    if own is first and own.day > other.day and is_range:  # "the 28th to January 3"
        year = other.year and other.year - (other.month == 1)
        return replace(own, year=year, month=(other.month - 2) % 12 + 1)
    if own is last and own.day < other.day and is_range:  # "January 28 to the 3rd"
        year = other.year and other.year + (other.month == 12)
        return replace(own, year=year, month=other.month % 12 + 1)
    return replace(own, year=other.year, month=other.month)
