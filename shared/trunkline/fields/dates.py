"""Finding dates: in figures, by the month's name, by the weekday, or counted from today."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import lru_cache

from babel import Locale
from babel.dates import get_date_format, get_day_names, get_month_names
from dateutil.relativedelta import relativedelta

from trunkline.fields.days import Day, weekday_in, weekday_of_week
from trunkline.fields.numbers import unit_after
from trunkline.fields.passage import Mention, Passage, Sort
from trunkline.fields.vocabulary import PEOPLE, UNITS, stems

_WEEKDAYS = {
    name.lower(): number
    for width in ("wide", "abbreviated")
    for number, name in get_day_names(width, locale="en").items()
} | {"tues": 1, "weds": 2, "thur": 3, "thurs": 3}
_WEEKDAY = rf"(?P<weekday>{'|'.join(_WEEKDAYS)})"
_DAY = r"(?P<day>\d\d?)(?P<th>st|nd|rd|th|er|º)?"
_YEAR = (
    r"(?:(?:,? |,| of | de |[-/])(?P<year>(?:19|20) ?\d\d|'\d\d|[4-9]\d(?! ?[\w%]))"
    r"|,? (?:of )?(?P<which>this|next|last) year)?"
)
_WHICH = r"(?P<which>this|next|last|the (?:current|coming|following|next))"
_STEPS = {"next": 1, "the coming": 1, "the following": 1, "the next": 1, "last": -1}
_FROM_TODAY = {
    r"(?:the )?day after (?:tomorrow|tmrw)": 2,
    r"(?:the )?day before yesterday": -2,
    r"tomm?orr?ow|tmrw?|tomoz": 1,
    r"yesterday|last(?= night)": -1,
    r"today|tonight|tonite|this(?= (?:morning|afternoon|evening))": 0,
}
_HOLIDAYS = {
    "christmas eve": Day(month=12, day=24),
    "christmas day": Day(month=12, day=25),
    "new year'?s eve": Day(month=12, day=31),
    "new year'?s day": Day(month=1, day=1),
}
_COUNTED_FROM = (
    r"(?:\w*days?|nights?|weeks?|months?) (?:before|after|following)|(?:day|week|month)s? from"
    r"|a week on|every|each"
    r"|every other|following|previous|the last|a week"
)
"""After these, a date is not the one that is meant, as in "two days before Friday"."""
_COURTESY = (
    r"\b(?:(?:that's|that is|be) (?:all|it|everything)|your help|are you)\b[\w ]{0,30} today"
)
_COUNTED = r"(?P<count>\d{1,3}|an?) (?P<span>day|week|fortnight|month|year)s?"
_BEFORE_A_DAY = (
    r"on|from|until|till?|to|through|thru|by|for|before|after|since|starting|of|\0 ?(?:-|and|or)"
)
_RANKED = stems(
    """floor one time class option choice row street avenue place item order attempt try birthday
    anniversary grade edition century party quarter half week month year name line leg room"""
)
_SLASHED = r"(?P<a>\d\d?)(?P<mark>[/.-])(?P<b>\d\d?)(?P=mark)(?P<year>\d{4}|\d\d)"


@lru_cache(maxsize=64)
def _months(language: str) -> dict[str, int]:
    """Their English names, and those in this language."""
    named = [("en", "abbreviated"), ("en", "wide"), (language, "wide")]
    return {"sept": 9} | {
        name.lower(): number
        for locale, width in named
        for number, name in get_month_names(width, locale=locale).items()  # type: ignore[arg-type]
        if name.isalpha()
    }


class DateFinder:
    """Each way of writing a date, from the fullest to the barest."""

    def __init__(self, passage: Passage, today: date, locale: Locale | None, *, asked: bool):
        self.passage, self.today, self.locale, self.asked = passage, today, locale, asked
        self.months = _months(locale.language if locale else "en")

    def find(self, *, counts_ahead: bool) -> list[Mention]:
        """Without `counts_ahead`, "in 3 days" is left to be a length of time."""
        scan, month = self.passage.scan, rf"(?P<month>{'|'.join(self.months)})"
        on = rf"(?:{_WEEKDAY}\.?,? (?:on )?)?"
        self.passage.ignore(r"(?<=\d{4}-\d\d-\d\d)t(?=\d)")
        found = [
            *scan(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)(?: ?日)?", self._iso),
            *scan(r"()(\d\d?) 月 (\d\d?) [日号]", self._iso),
            *(scan(r"(20\d\d)([01]\d)([0-3]\d)", self._iso) if self.asked else ()),
            *scan(on + _SLASHED, self._figures),
            *scan(rf"{on}(?P<day>\d\d?)-{month}-(?P<year>\d{{4}}|\d\d)", self._named),
            *scan(
                rf"{on}(?:the )?{_DAY}(?: day)?(?: of | de |\.? |-)?{month}{_YEAR}", self._day_first
            ),
            *scan(rf"{on}{month}\.?,? ?(?:the )?{_DAY}{_YEAR}", self._month_first),
            *scan(rf"(?:the )?{_DAY}(?: day)?,? (?:of |in )?{_WHICH} month", self._of_month),
            *scan(rf"{_WHICH} month,? (?:on )?(?:the )?{_DAY}(?<!\d)", self._of_month),
            *scan(rf"(?:the )?(?:end|last day) of (?:{_WHICH} |the )?month", self._month_end),
            *scan(on + r"(?P<a>\d\d?)(?P<mark>/)(?P<b>\d\d?)(?P<year>)", self._figures),
            *scan(on + r"(?P<a>\d\d?)(?P<mark>\.)(?P<b>\d\d?)\.(?P<year>)(?= \w)", self._figures),
            *scan(rf"{_WEEKDAY},? (?:of |in )?{_WHICH} week", self._of_week),
            *scan(rf"{_WHICH} week(?:'s)?,? (?:on )?{_WEEKDAY}", self._of_week),
            *scan(rf"{on}(?:the )?{_DAY}(?<!\d)", self._ordinal),
            *scan(rf"{_COUNTED} (?P<way>ago|back|from (?:now|today|tomorrow))", self._counted),
            *(scan(rf"in {_COUNTED}(?P<way>)(?:'? time)?", self._counted) if counts_ahead else ()),
        ]
        self.passage.ignore(_COURTESY)
        for pattern, days in _FROM_TODAY.items():
            day = self.today + relativedelta(days=days)
            found += scan(pattern, lambda m, day=day: self._exactly(m, [day]))  # type: ignore[misc]
        for pattern, holiday in _HOLIDAYS.items():
            found += scan(pattern, lambda m, day=holiday: self._mention(m, [day]))  # type: ignore[misc]
        which = r"(?:(?P<which>this coming|this past|coming|this|next|last) )?"
        found += scan(which + _WEEKDAY, self._weekday)
        vague = rf"{_WHICH} (?:week|weekend|month)|(?:in|of|during|for|early|mid|late) {month}"
        return self._within(found, scan(vague, self._vague))

    def years(self) -> list[Mention]:
        """Such as "last year", as a number."""

        def read(match: re.Match[str]) -> Mention:
            year = self.today.year + _STEPS.get(match["which"], 0) - int(match["back"] or 0)
            return Mention(Sort.NUMBER, *match.span(), (Decimal(year),), ("year",))

        return self.passage.scan(rf"{_WHICH} year|(?P<back>\d\d?) years? (?:ago|back)", read)

    def _mention(self, match: re.Match[str], days: Iterable[Day]) -> Mention:
        named = match.groupdict().get("weekday")
        weekday = _WEEKDAYS[named] if named else None
        values = dict.fromkeys(replace(day, weekday=weekday) for day in days)
        return Mention(Sort.DATE, *match.span(), tuple(values))

    def _exactly(self, match: re.Match[str], dates: Iterable[date]) -> Mention:
        return Mention(Sort.DATE, *match.span(), tuple(map(Day.of, dates)))

    def _iso(self, match: re.Match[str]) -> Mention:
        year = int(match[1]) if match[1] else None
        is_real = 1 <= int(match[2]) <= 12 and (year is None or year >= 1000)
        return self._mention(match, [Day(year, int(match[2]), int(match[3]))] if is_real else [])

    def _figures(self, match: re.Match[str]) -> Mention | None:
        a, b = int(match["a"]), int(match["b"])
        orders = [(m, d) for m, d in ((a, b), (b, a)) if 1 <= m <= 12 and 1 <= d <= 31]
        if not match["year"] and (not orders or self._counts_something(match)):
            return None
        # A language alone does not settle it where its countries differ.
        if len(orders) == 2 and self.locale and str(self.locale) != "en":
            pattern = get_date_format("short", self.locale).pattern
            if not pattern.startswith("y"):
                orders = [(b, a) if pattern.startswith("d") else (a, b)]
        return self._mention(match, [Day(self._year(match["year"]), m, d) for m, d in orders])

    def _counts_something(self, match: re.Match[str]) -> bool:
        """As in "1/2 kg" and "rated 4/5"."""
        dated = self.asked or self.passage.follows(_BEFORE_A_DAY, match.start())
        unit = unit_after(self.passage, match.end())
        scored = self.passage.follows(r"rated|rating|score[d:]?|it an?|\d", match.start())
        return scored or match[0] == "24/7" or bool(unit and (unit[0] in UNITS or not dated))

    def _year(self, said: str | None) -> int | None:
        """Below 100 if it was written with two digits."""
        digits = re.sub(r"\D", "", said or "")
        return (2000 if digits == "00" else int(digits)) if digits else None

    def _named(self, match: re.Match[str]) -> Mention:
        year = self._year(match["year"])
        if which := match.groupdict().get("which"):
            year = self.today.year + _STEPS.get(which, 0)
        month = self.months[match["month"]]
        return self._mention(match, [Day(year, month, int(match["day"]))])

    def _day_first(self, match: re.Match[str]) -> Mention | None:
        is_verb = match["month"] == "may" and self.passage.precedes("be|i|we|not|have", match.end())
        # In "for 2 March 5th", the day is the 5th.
        has_own = re.match(
            r" (?:the )?\d\d?(?:st|nd|rd|th|(?![\d:.]| ?[a-z])|\.(?!\d))",
            self.passage.after(match.end()),
        )
        return None if is_verb or (has_own and not match["year"]) else self._named(match)

    def _month_first(self, match: re.Match[str]) -> Mention | None:
        unit = () if match["th"] or match["year"] else unit_after(self.passage, match.end())
        if PEOPLE & set(unit[:1]) or self.passage.precedes("[ap]m|nights|days", match.end("day")):
            return None
        return self._named(match)

    def _of_month(self, match: re.Match[str]) -> Mention | None:
        if not match["th"] and " of " not in match[0]:
            return None
        month = self.today + relativedelta(months=_STEPS.get(match["which"], 0))
        return self._mention(match, [Day(month.year, month.month, int(match["day"]))])

    def _month_end(self, match: re.Match[str]) -> Mention:
        last = self.today + relativedelta(months=_STEPS.get(match["which"], 0), day=31)
        return replace(self._exactly(match, [last]), sure="last day" in match[0])

    def _of_week(self, match: re.Match[str]) -> Mention:
        weekday, weeks = _WEEKDAYS[match["weekday"]], _STEPS.get(match["which"], 0)
        return self._exactly(match, weekday_of_week(weekday, weeks, self.today))

    def _ordinal(self, match: re.Match[str]) -> Mention | None:
        """Such as "the 3rd", unless it is "the 3rd floor" or "the second one"."""
        passage, (start, end) = self.passage, match.span()
        unit = unit_after(passage, end)
        placed = bool(match["weekday"]) or passage.follows(_BEFORE_A_DAY, start)
        if _RANKED & set(unit[:1]) or passage.precedes(r"1|of (?:all|the\w*)", end):
            return None
        in_words, expected = passage.spelled(end - 1), placed or self.asked
        is_alone = self.asked and match[0] == passage.plain.strip(" .")
        if in_words and "the " not in match[0] and int(match["day"]) < 4 and not is_alone:
            return None  # "first, book a room" and "wait a second"
        signs_against = in_words + bool(unit) + (not expected)
        doubtful = signs_against > 1 and not match["weekday"]
        mention = self._mention(match, [Day(day=int(match["day"]))])
        return replace(mention, sure=not doubtful, faint=doubtful)

    def _counted(self, match: re.Match[str]) -> Mention:
        count = int(match["count"]) if match["count"].isdecimal() else 1
        count *= -1 if match["way"] in ("ago", "back") else 1
        days = {"day": 1, "week": 7, "fortnight": 14}.get(match["span"], 0)
        months = {"month": 1, "year": 12}.get(match["span"], 0)
        start = self.today + relativedelta(days=match["way"].endswith("tomorrow"))
        day = start + relativedelta(days=count * days, months=count * months)
        # "A month ago" is seldom meant to the day.
        return replace(self._exactly(match, [day]), sure=not months and (count > 0 or days == 1))

    def _weekday(self, match: re.Match[str]) -> Mention | None:
        name, which, (start, end) = match["weekday"], match["which"], match.span()
        placed = which or self.asked or self.passage.follows(_BEFORE_A_DAY, start)
        has_a_time = self.passage.precedes(r"(?:at |- ?|to )?(?:\d\S*|\0+)", end)
        if name in ("sat", "sun", "wed", "mon") and not (placed or has_a_time):
            return None
        day = Day(weekday=_WEEKDAYS[name])
        if which in ("next", "last"):
            return self._exactly(match, weekday_in(_WEEKDAYS[name], which, self.today))
        if which == "this" and day.weekday == self.today.weekday():
            return self._exactly(match, [self.today])
        if which in ("this coming", "coming", "this past"):
            past, one = which == "this past", relativedelta(days=1)
            found = day.last_by(self.today - one) if past else day.first_from(self.today + one)
            return self._exactly(match, [found or self.today])
        return Mention(Sort.DATE, start, end, (day,))

    def _is_indirect(self, mention: Mention) -> bool:
        """As in "the day after Friday", "every Friday" and "the last Friday of March"."""
        plain = self.passage.plain
        before, rest = plain[max(mention.start - 30, 0) : mention.start], plain[mention.end :]
        if re.search(r"\bfor \w+ \w+ from $", before):  # "for 3 days from Friday"
            return False
        of_a_month = rf"(?:of|in) (?:the month|{'|'.join(self.months)})"
        another = rf" (?:after (?:next|that)|before last|week|{of_a_month})\b"
        if plain[: mention.end].endswith(tuple(_WEEKDAYS)) and re.match(another, rest):
            return True
        return bool(re.search(rf"\b(?:{_COUNTED_FROM}) $", before))

    def _vague(self, match: re.Match[str]) -> Mention:
        """Such as "next week" or "in May". Its value is the part of a date that it gives."""
        if match["month"]:
            part: Day | int = Day(month=self.months[match["month"]])
        elif match[0].endswith("month"):
            month = self.today + relativedelta(months=_STEPS.get(match["which"], 0))
            part = Day(month.year, month.month)
        else:
            part = _STEPS.get(match["which"], 0)
        return Mention(Sort.DATE, *match.span(), (part,), sure=False, faint=True)

    def _within(self, found: list[Mention], vague: list[Mention]) -> list[Mention]:
        """With "in May" or "next week" applied to "the 5th" or "Friday" elsewhere in the text."""
        parts = {mention.values[0] for mention in vague}

        def completed(day: Day) -> Iterable[Day]:
            for part in parts if not day.month else ():
                if isinstance(part, Day) and day.day:
                    yield replace(day, year=part.year, month=part.month)
                elif isinstance(part, int) and day.weekday is not None and not day.day:
                    yield from map(Day.of, weekday_of_week(day.weekday, part, self.today))
            if day.month or not parts or (day.day and all(isinstance(p, int) for p in parts)):
                yield day

        whole = [
            replace(
                m,
                values=()
                if self._is_indirect(m)
                else tuple(d for v in m.values for d in completed(v)),
            )
            for m in found
        ]
        return whole or [replace(mention, values=()) for mention in vague]
