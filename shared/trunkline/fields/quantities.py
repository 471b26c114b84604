"""Finding all that is written with numbers. Only this needs Babel, text2num and dateutil."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from trunkline.fields.dates import DateFinder
from trunkline.fields.days import Day
from trunkline.fields.field import CALENDAR, Field, Kind
from trunkline.fields.money import find_money
from trunkline.fields.numbers import ADDRESS, CODE, find_durations, find_numbers
from trunkline.fields.numerals import locale_of, with_digits
from trunkline.fields.passage import Mention, Passage, Sort
from trunkline.fields.results import Setting
from trunkline.fields.senses import Sense
from trunkline.fields.sharing import shared
from trunkline.fields.times import TimeFinder
from trunkline.fields.vocabulary import CHILDREN, PEOPLE, stems, words

_TRAVELLERS = CHILDREN | stems("adult infant baby toddler")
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
        found += dates.relative.years()
    found += dates.find(counts_ahead=not kinds.isdisjoint(CALENDAR))
    found += clock.find(wanted=not kinds.isdisjoint(_TIMED), asked=kind in _TIMED)
    passage.ignore(CODE)
    found += [*find_durations(passage), *find_numbers(passage, locale)]
    found = [m for m in found if not m.implied or _is_a_count(passage, m, fields, asked)]
    return [_as_expected(passage, m, fields, kind, clock) for m in shared(passage, found, clock)]


def _is_a_count(
    passage: Passage, mention: Mention, fields: Sequence[Field], asked: Field | None
) -> bool:
    """Whether the "no" of "no bags", the "a" of "and a child" or "none" is a number here."""
    thing = mention.unit[:1]
    if mention.values[0]:
        follows_a_number = re.search(r"\d", passage.plain[: mention.start])
        return bool(follows_a_number) and not _TRAVELLERS.isdisjoint(thing)
    if not thing:
        is_none = passage.plain[mention.start : mention.end] == "none"
        return is_none and asked is not None and asked.is_numeric
    counts = [Sense.of(field, stays=False) for field in fields if field.is_numeric]
    return PEOPLE.isdisjoint(thing) and any(sense.affinity(thing) > 1 for sense in counts)


def _as_expected(
    passage: Passage,
    mention: Mention,
    fields: Sequence[Field],
    asked: Kind | None,
    clock: TimeFinder,
) -> Mention:
    """A bare "7" is a time or a day, if that was asked for, or if nothing else could be meant."""
    said = passage.plain[mention.start : mention.end]
    if mention.sort is not Sort.NUMBER or mention.unit or not re.fullmatch(r"\d\d?", said):
        return mention
    is_for, is_brief = passage.follows("for", mention.start), len(passage.plain.split()) < 4
    if is_for and any(field.is_numeric for field in fields) and not (asked and is_brief):
        return mention
    is_timed = asked in _TIMED or (is_for and any(field.kind in _TIMED for field in fields))
    if is_timed and int(said) < 24:
        return replace(mention, sort=Sort.TIME, values=clock.at_hour(int(said)))
    if asked is Kind.DATE and re.fullmatch(r"\W*(on )?(the )?\d+\W*", passage.plain):
        return replace(mention, sort=Sort.DATE, values=(Day(day=int(said)),))
    return mention
