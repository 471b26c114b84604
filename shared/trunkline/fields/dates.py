"""Finding dates: in figures, by the month's name, or by the day of the month alone."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from functools import lru_cache

from babel import Locale
from babel.dates import get_date_format, get_month_names
from dateutil.relativedelta import relativedelta

from trunkline.fields.days import Day, weekday_of_week
from trunkline.fields.numbers import unit_after
from trunkline.fields.passage import Mention, Passage, Sort
from trunkline.fields.relative_dates import (
    BEFORE_A_DAY,
    STEPS,
    WEEKDAY,
    WEEKDAYS,
    WHICH,
    RelativeDates,
)
from trunkline.fields.vocabulary import PEOPLE, UNITS, stems

_ON = rf"(?:{WEEKDAY}\.?,? (?:on )?)?"
_DAY = r"(?:the )?(?P<day>\d\d?)(?P<th>st|nd|rd|th|er|º)?"
_YEAR = r"(?:(?:,? |,| of | de |[-/])(?P<year>(?:19|20) ?\d\d|'\d\d|[4-9]\d(?! ?[\w%])))?"
_FIGURES = (
    r"(?P<a>\d\d?)(?P<mark>[/.-])(?P<b>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)",
    r"(?P<a>\d\d?)/(?P<b>\d\d?)(?P<year>)",
    r"(?P<a>\d\d?)\.(?P<b>\d\d?)\.(?P<year>)(?= \w)",
)
_HOLIDAYS = {
    "christmas eve": Day(month=12, day=24),
    "christmas day": Day(month=12, day=25),
    "new year's eve": Day(month=12, day=31),
    "new year's day": Day(month=1, day=1),
}
_RANKED = stems(
    """floor one time class option choice row street avenue place item order attempt try birthday
    anniversary grade edition century party quarter half week month year name line leg room"""
)
# Before or after these, a date is not the one that is meant, as in "two days before Friday".
_COUNTED_FROM = re.compile(
    r"\b(?:(?:\w*days?|nights?|weeks?|months?) (?:before|after|following)|(?:day|week|month)s? from"
    r"|a week(?: on)?|every(?: other)?|each|following|previous|last) $"
)
_COUNTED_ON = re.compile(r" (?:week\b|of (?:every|each)\b|and \d+ (?:day|week))")
_ANOTHER_WEEK = re.compile(
    r" (?:(?:before|after) (?!\d|noon|lunch|dinner|work|school|breakfast)|(?:of|in) the month)"
)


@lru_cache(maxsize=64)
def _months(language: str) -> dict[str, int]:
    """Their English names, and those in this language."""
    names = (get_month_names("abbreviated", locale="en"), get_month_names(locale="en"))
    return {"sept": 9} | {
        name.lower(): number
        for each in (*names, get_month_names(locale=language))
        for number, name in each.items()
        if name.isalpha()
    }


class DateFinder:
    """Each way of writing a date, from the fullest to the barest."""

    def __init__(self, passage: Passage, today: date, locale: Locale | None, *, asked: bool):
        self.passage, self.today, self.locale, self.asked = passage, today, locale, asked
        self.months = _months(locale.language if locale else "en")
        self.month = rf"(?P<month>{'|'.join(self.months)})"
        self.relative = RelativeDates(passage, today, asked=asked)

    def find(self, *, counts_ahead: bool) -> list[Mention]:
        scan, month = self.passage.scan, self.month
        self.passage.ignore(r"(?<=\d{4}-\d\d-\d\d)t(?=\d)")
        found = [
            *scan(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?: ?日)?", self._iso),
            *scan(r"()(\d\d?) 月 (\d\d?) [日号]", self._iso),
            *(scan(r"(20\d\d)([01]\d)([0-3]\d)", self._iso) if self.asked else ()),
            *scan(_ON + _FIGURES[0], self._figures),
            *scan(rf"{_ON}(?P<day>\d\d?)-{month}-(?P<year>\d{{4}}|\d\d)", self._named),
            *scan(rf"{_ON}{_DAY}(?: day)?(?: of | de |\.? |-)?{month}{_YEAR}", self._day_first),
            *scan(rf"{_ON}{month}\.?,? ?{_DAY}{_YEAR}", self._month_first),
            *scan(rf"{_DAY}(?: day)?,? (?:of |in )?{WHICH} month", self._of_month),
            *scan(_ON + _FIGURES[1], self._figures),
            *scan(_ON + _FIGURES[2], self._figures),
            *scan(rf"{_ON}{_DAY}(?<!\d)", self._ordinal),
            *scan("|".join(_HOLIDAYS), lambda match: _mention(match, [_HOLIDAYS[match[0]]])),
            *self.relative.find(counts_ahead=counts_ahead),
        ]
        periods = rf"{WHICH} (?:week|weekend|month)|(?:in|of|during|for|early|mid|late) {month}"
        years = rf"{WHICH} year|(?:in |of |^|(?=\d+,? (?:on )?\0))(?P<year>20\d\d)(?! ?[a-z])"
        vague = scan(periods, self._period)
        parts = {each.values[0] for each in (*vague, *(scan(years, self._year) if found else ()))}
        whole = [replace(each, values=tuple(self._completed(each, parts))) for each in found]
        return whole or [replace(each, values=()) for each in vague]

    def _iso(self, match: re.Match[str]) -> Mention:
        year = int(match[1]) if match[1] else None
        is_real = 1 <= int(match[2]) <= 12 and (year is None or year >= 1000)
        return _mention(match, [Day(year, int(match[2]), int(match[3]))] if is_real else [])

    def _figures(self, match: re.Match[str]) -> Mention | None:
        a, b = int(match["a"]), int(match["b"])
        orders = [(m, d) for m, d in ((a, b), (b, a)) if 1 <= m <= 12 and 1 <= d <= 31]
        if not match["year"] and (not orders or self._counts_something(match)):
            return None
        # English alone does not settle it, since its countries differ.
        if len(orders) == 2 and self.locale and str(self.locale) != "en":
            pattern = get_date_format("short", self.locale).pattern
            if not pattern.startswith("y"):
                orders = [(b, a) if pattern.startswith("d") else (a, b)]
        return _mention(match, [Day(_year_in(match), month, day) for month, day in orders])

    def _counts_something(self, match: re.Match[str]) -> bool:
        """As in "1/2 kg" and "rated 4/5"."""
        dated = self.asked or self.passage.follows(BEFORE_A_DAY, match.start())
        unit = unit_after(self.passage, match.end())
        scored = self.passage.follows(r"rated|rating|score[d:]?|it an?|\d", match.start())
        return scored or match[0] == "24/7" or bool(unit and (unit[0] in UNITS or not dated))

    def _named(self, match: re.Match[str]) -> Mention:
        day = Day(_year_in(match), self.months[match["month"]], int(match["day"]))
        return _mention(match, [day])

    def _day_first(self, match: re.Match[str]) -> Mention | None:
        is_verb = match["month"] == "may" and self.passage.precedes("be|i|we|not|have", match.end())
        # In "for 2 March 5th", the day is the 5th.
        own_day = r" (?:the )?\d\d?(?:st|nd|rd|th|(?![\d:.]| ?[a-z])|\.(?!\d))"
        has_own = re.match(own_day, self.passage.after(match.end())) and not match["year"]
        return None if is_verb or has_own else self._named(match)

    def _month_first(self, match: re.Match[str]) -> Mention | None:
        unit = () if match["th"] or match["year"] else unit_after(self.passage, match.end())
        if PEOPLE & set(unit[:1]) or self.passage.precedes("[ap]m|nights|days", match.end("day")):
            return None
        return self._named(match)

    def _of_month(self, match: re.Match[str]) -> Mention | None:
        if not match["th"] and " of " not in match[0]:
            return None
        month = self.today + relativedelta(months=STEPS.get(match["which"], 0))
        return _mention(match, [Day(month.year, month.month, int(match["day"]))])

    def _ordinal(self, match: re.Match[str]) -> Mention | None:
        """Such as "the 3rd", unless it is "the 3rd floor" or "the second one"."""
        passage, (start, end) = self.passage, match.span()
        unit = unit_after(passage, end)
        if _RANKED & set(unit[:1]) or passage.precedes(
            r"1|of (?:all|them|these|those|the (?!month)\w+)", end
        ):
            return None
        in_words = passage.spelled(end - 1)
        is_alone = self.asked and match[0] == passage.plain.strip(" .")
        if in_words and "the " not in match[0] and int(match["day"]) < 4 and not is_alone:
            return None  # "first, book a room" and "wait a second"
        expected = self.asked or passage.follows(BEFORE_A_DAY, start)
        doubtful = in_words + bool(unit) + (not expected) > 1 and not match["weekday"]
        mention = _mention(match, [Day(day=int(match["day"]))])
        return replace(mention, sure=not doubtful, faint=doubtful)

    def _period(self, match: re.Match[str]) -> Mention:
        """Such as "in May". Its value is the part of a date that it gives, or a count of weeks."""
        part: Day | int = STEPS.get(match["which"], 0)
        if match["month"]:
            part = Day(month=self.months[match["month"]])
        elif match[0].endswith("month"):
            month = self.today + relativedelta(months=STEPS.get(match["which"], 0))
            part = Day(month.year, month.month)
        return Mention(Sort.DATE, *match.span(), (part,), sure=False, faint=True)

    def _year(self, match: re.Match[str]) -> Mention:
        year = _year_in(match) or self.today.year + STEPS.get(match["which"], 0)
        return Mention(Sort.DATE, *match.span(), (Day(year),))

    def _completed(self, mention: Mention, parts: set[Day | int]) -> Iterator[Day]:
        """With "in May", "next week" or "in 2028", said elsewhere in the text."""
        weeks = sorted(part for part in parts if isinstance(part, int))
        periods = sorted((part for part in parts if isinstance(part, Day)), key=repr)
        months = [part for part in periods if part.month]
        years = [part.year for part in periods if not part.month] or [None]
        day: Day
        for day in () if self._is_indirect(mention) else mention.values:
            if day.day is None and parts:  # a weekday
                for count in weeks:
                    yield from map(Day.of, weekday_of_week(day.weekday or 0, count, self.today))
                continue
            for within in [day] if day.month or not months else months:
                for year in years if within.month else [None]:
                    yield replace(day, year=within.year or year, month=within.month)

    def _is_indirect(self, mention: Mention) -> bool:
        """As in "the day after Friday", "every Friday" and "the last Friday of March"."""
        plain, (start, end) = self.passage.plain, (mention.start, mention.end)
        before, rest = plain[max(start - 30, 0) : start], plain[end : end + 30]
        if re.search(r"\bfor \w+ \w+ from $", before):  # "for 3 days from Friday"
            return False
        of_another = _ANOTHER_WEEK.match(rest) or re.match(rf" (?:of|in) {self.month}\b", rest)
        is_a_weekday = plain[start:end].endswith(tuple(WEEKDAYS))
        counted = _COUNTED_FROM.search(before) or _COUNTED_ON.match(rest)
        return bool(counted or (is_a_weekday and of_another))


def _mention(match: re.Match[str], days: Iterable[Day]) -> Mention:
    weekday = WEEKDAYS.get(match.groupdict().get("weekday") or "")
    values = dict.fromkeys(replace(day, weekday=weekday) for day in days)
    return Mention(Sort.DATE, *match.span(), tuple(values))


def _year_in(match: re.Match[str]) -> int | None:
    """Below 100 if it was written with two digits."""
    digits = re.sub(r"\D", "", match["year"] or "")
    return (2000 if digits == "00" else int(digits)) if digits else None
