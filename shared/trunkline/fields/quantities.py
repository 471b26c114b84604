"""Finding all that is written with numbers. Only this needs Babel, text2num and dateutil."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from functools import partial

from trunkline.fields.dates import DateFinder
from trunkline.fields.days import Day
from trunkline.fields.field import CALENDAR, Field, Kind
from trunkline.fields.links import Link, link
from trunkline.fields.money import find_money
from trunkline.fields.numbers import ADDRESS, CODE, find_durations, find_numbers
from trunkline.fields.numerals import locale_of, with_digits
from trunkline.fields.passage import Mention, Passage, Sort
from trunkline.fields.results import Setting
from trunkline.fields.senses import Sense
from trunkline.fields.times import TimeFinder, nearest
from trunkline.fields.vocabulary import CHILDREN, PEOPLE, SECONDS, stem, words

_TIMED = (Kind.TIME, Kind.DATETIME)
_DATED = (Kind.DATE, Kind.DATETIME)


def passage_of(text: str, setting: Setting) -> Passage:
    return Passage(text, partial(with_digits, locale=locale_of(setting.locale)))


def find_quantities(
    passage: Passage, fields: Sequence[Field], asked: Field | None, setting: Setting
) -> list[Mention]:
    """Each finder claims its words, so the digits of a date or an amount are not also a count."""
    locale, kinds = locale_of(setting.locale), {field.kind for field in fields}
    kind = asked.kind if asked else None
    clock = TimeFinder(passage, setting.now, locale)
    dates = DateFinder(passage, setting.now.date(), locale, asked=kind in _DATED)
    passage.ignore(ADDRESS)
    found = find_money(passage, locale)
    if any(field.is_numeric and "year" in words(field.name) for field in fields):
        found += dates.years()
    found += dates.find(counts_ahead=not kinds.isdisjoint(CALENDAR))
    found += clock.find(wanted=not kinds.isdisjoint(_TIMED), asked=kind in _TIMED)
    passage.ignore(CODE)
    found += [*find_durations(passage), *find_numbers(passage, locale)]
    found = [
        each for each in found if not each.implied or _is_a_count(passage, each, fields, asked)
    ]
    found.sort(key=lambda mention: mention.start)
    for at in (*range(len(found) - 1), *reversed(range(len(found) - 1))):
        found[at : at + 2] = _shared(passage, found[at], found[at + 1], clock)
    counts = any(field.is_numeric for field in fields)
    return [_as_expected(passage, each, kind, kinds, counts, clock) for each in found]


def _is_a_count(
    passage: Passage, mention: Mention, fields: Sequence[Field], asked: Field | None
) -> bool:
    if not mention.unit:
        return passage.plain[mention.start : mention.end] == "none" and bool(
            asked and asked.is_numeric
        )
    thing, counts = mention.unit[:1], [Sense.of(f, stays=False) for f in fields if f.is_numeric]
    if mention.values[0] and not re.search(r"\d", passage.plain[: mention.start]):
        return False
    if mention.values[0] and set(thing) <= CHILDREN | {"adult"}:
        return True
    named = [sense for sense in counts if sense.affinity(thing) > 1]
    return (
        bool(named) and PEOPLE.isdisjoint(thing) and not (mention.values[0] and named[0].is_money)
    )


def _shared(passage: Passage, a: Mention, b: Mention, clock: TimeFinder) -> list[Mention]:
    """In "7 or 8 pm", "March 3 to 7" and "$40, no, 50", each lends what the other leaves out."""
    how = link(passage, a, b)
    if how is None:
        in_a_row = passage.plain[a.end : b.start] == " " and passage.spelled(b.start)
        if in_a_row and a.sort is Sort.NUMBER and b.sort in (Sort.NUMBER, Sort.MONEY):
            if b.unit and b.values and b.values[0] < 10:  # "one two-star hotel"
                return [replace(a, unit=b.unit[1:]), replace(b, unit=b.unit[:1])]
            return [replace(a, values=()), replace(b, values=())]  # "twelve fifty"
        return [a, b]
    if how is Link.AND and {a.sort, b.sort} not in ({Sort.DATE}, {Sort.TIME}):
        # "For 2, 7 pm" and "March 3, 4" are no lists. "March 3, 4 and 9" is one.
        goes_on = "and" in passage.plain[a.end : b.start]
        if a.sort is not Sort.DATE or not (
            goes_on or re.match(r"(?:,|,? and) \d", passage.plain[b.end :])
        ):
            return [a, b]
    if how is not Link.CORRECTION:
        a = _completed(a, b, how, clock)
    return [a, _completed(b, a, how, clock)]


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
    if other.sort is Sort.DURATION:
        sizes = [
            size for name, size in SECONDS.items() if (stem(name),) == other.unit and value < 10**5
        ]
        lengths = tuple(timedelta(seconds=float(value * size)) for size in sizes)
        return (
            replace(number, sort=other.sort, values=lengths, unit=other.unit) if sizes else number
        )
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


def _as_expected(
    passage: Passage,
    mention: Mention,
    asked: Kind | None,
    kinds: set[Kind],
    counts: bool,
    clock: TimeFinder,
) -> Mention:
    """A bare "7" is a time or a day, if that was asked for, or if nothing else could be meant."""
    said = passage.plain[mention.start : mention.end]
    if mention.sort is not Sort.NUMBER or mention.unit or not re.fullmatch(r"\d\d?", said):
        return mention
    is_for = passage.follows("for", mention.start)
    wants_time = asked in _TIMED or (is_for and not kinds.isdisjoint(_TIMED))
    if is_for and counts and (asked is None or len(passage.plain.split()) > 3):
        return mention
    if wants_time and int(said) < 24:
        return replace(mention, sort=Sort.TIME, values=clock.at_hour(int(said)))
    if (
        asked is Kind.DATE
        and 0 < int(said) < 32
        and re.fullmatch(rf"\W*(on )?(the )?{said}\W*", passage.plain)
    ):
        return replace(mention, sort=Sort.DATE, values=(Day(day=int(said)),))
    return mention
