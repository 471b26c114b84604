"""Finding dates that are counted from today: "tomorrow", "next Friday", "in 3 days"."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from decimal import Decimal

from babel.dates import get_day_names
from dateutil.relativedelta import relativedelta

from trunkline.fields.days import Day, weekday_in, weekday_of_week
from trunkline.fields.passage import Mention, Passage, Sort

WEEKDAYS = {
    name.lower(): number
    for width in ("wide", "abbreviated")
    for number, name in get_day_names(width, locale="en").items()
} | {"tues": 1, "weds": 2, "thur": 3, "thurs": 3}
WEEKDAY = rf"(?P<weekday>{'|'.join(WEEKDAYS)})"
WHICH = r"(?P<which>this|next|last|the (?:current|coming|following|next))"
STEPS = {"next": 1, "the coming": 1, "the following": 1, "the next": 1, "last": -1}
BEFORE_A_DAY = (
    r"on|from|until|till?|to|through|thru|by|for|before|after|since|starting|of|\0 ?(?:-|and|or)"
)

_FROM_TODAY = {
    r"(?:the )?day after (?:tomorrow|tmrw?)": 2,
    r"(?:the )?day before yesterday": -2,
    r"tomm?orr?ow|tmrw?|tomoz": 1,
    r"yesterday|last(?= night)": -1,
    r"today|tonight|tonite|this(?= (?:morning|afternoon|evening))": 0,
}
_COUNTED = r"(?P<count>\d{1,3}|an?) (?P<span>day|week|fortnight|month|year)s?"
_COURTESY = (
    r"\b(?:(?:that's|that is|be) (?:all|it|everything)|your help|are you)\b[\w ]{0,30} today"
)


class RelativeDates:
    """Each way of naming a day by where it lies from today."""

    def __init__(self, passage: Passage, today: date, *, asked: bool) -> None:
        self.passage, self.today, self.asked = passage, today, asked

    def find(self, *, counts_ahead: bool) -> list[Mention]:
        """Without `counts_ahead`, "in 3 days" is left to be a length of time."""
        scan = self.passage.scan
        self.passage.ignore(_COURTESY)
        which = r"(?:(?P<which>this coming|this past|coming|this|next|last) )?"
        return [
            *scan(rf"(?:the )?(?:end|last day) of (?:{WHICH} |the )?month", self._month_end),
            *scan(rf"{WEEKDAY},? (?:of |in )?{WHICH} week", self._of_week),
            *scan(rf"{WHICH} week(?:'s)?,? (?:on )?{WEEKDAY}", self._of_week),
            *scan(rf"{_COUNTED} (?P<way>ago|back|from (?:now|today|tomorrow))", self._counted),
            *(scan(rf"in {_COUNTED}(?P<way>)(?:'? time)?", self._counted) if counts_ahead else ()),
            *scan("|".join(_FROM_TODAY), self._near),
            *scan(which + WEEKDAY, self._weekday),
        ]

    def years(self) -> list[Mention]:
        """Such as "last year", as a number."""

        def read(match: re.Match[str]) -> Mention:
            year = self.today.year + STEPS.get(match["which"], 0) - int(match["back"] or 0)
            return Mention(Sort.NUMBER, *match.span(), (Decimal(year),), ("year",))

        return self.passage.scan(rf"{WHICH} year|(?P<back>\d\d?) years? (?:ago|back)", read)

    def _near(self, match: re.Match[str]) -> Mention:
        said = self.passage.after(match.start())
        days = next(days for pattern, days in _FROM_TODAY.items() if re.match(pattern, said))
        return _exactly(match, [self.today + relativedelta(days=days)])

    def _month_end(self, match: re.Match[str]) -> Mention:
        last = self.today + relativedelta(months=STEPS.get(match["which"], 0), day=31)
        return replace(_exactly(match, [last]), sure="last day" in match[0])

    def _of_week(self, match: re.Match[str]) -> Mention:
        weekday, weeks = WEEKDAYS[match["weekday"]], STEPS.get(match["which"], 0)
        return _exactly(match, weekday_of_week(weekday, weeks, self.today))

    def _counted(self, match: re.Match[str]) -> Mention:
        count = int(match["count"]) if match["count"].isdecimal() else 1
        count *= -1 if match["way"] in ("ago", "back") else 1
        days = {"day": 1, "week": 7, "fortnight": 14}.get(match["span"], 0)
        months = {"month": 1, "year": 12}.get(match["span"], 0)
        start = self.today + relativedelta(days=match["way"].endswith("tomorrow"))
        day = start + relativedelta(days=count * days, months=count * months)
        # "In a month" and "two weeks ago" are seldom meant to the day.
        return replace(_exactly(match, [day]), sure=not months and (count > 0 or days == 1))

    def _weekday(self, match: re.Match[str]) -> Mention | None:
        name, which, (start, end) = match["weekday"], match["which"], match.span()
        placed = which or self.asked or self.passage.follows(BEFORE_A_DAY, start)
        has_a_time = self.passage.precedes(r"(?:at |- ?|to )?(?:\d\S*|\0+)", end)
        if name in ("sat", "sun", "wed", "mon") and not (placed or has_a_time):
            return None
        day = Day(weekday=WEEKDAYS[name], leans_ahead=which == "this")
        if which in ("next", "last"):
            return _exactly(match, weekday_in(WEEKDAYS[name], which, self.today))
        if which == "this" and day.weekday == self.today.weekday():
            return _exactly(match, [self.today])
        if which in ("this coming", "coming", "this past"):
            past, one = which == "this past", relativedelta(days=1)
            found = day.last_by(self.today - one) if past else day.first_from(self.today + one)
            return _exactly(match, [found or self.today])
        return Mention(Sort.DATE, start, end, (day,))


def _exactly(match: re.Match[str], dates: Iterable[date]) -> Mention:
    return Mention(Sort.DATE, *match.span(), tuple(map(Day.of, dates)))
