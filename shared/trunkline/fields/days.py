"""A day as people name it, often in part, and the dates that it may be."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from enum import Enum, auto

from dateutil.relativedelta import relativedelta

_JUST_MISSED = timedelta(days=45)
_NEAR = timedelta(days=92)
_WEEK = timedelta(days=7)

_WAS = re.compile(
    r"\b(?:(?:was|were)(?! (?:\w+ )?(?:hop|think|wonder|look|plann|go|want|try)ing)|did|spent|paid"
    r"|bought|ordered|happened|occurred|incurred|received|charged|took|went|lost|stolen|broke"
    r"|arrived|ate|flew|stayed|purchased|placed|had|drove|worked|started|began|noticed|attended)\b"
)
_WILL = re.compile(
    r"\b(?:will|ll|going to|book|reserve|(?:re)?schedule|remind|rent|upcoming|leaving|arriving"
    r"|returning|plan(?:ning)?)\b"
)
_OF_THE_PAST = re.compile(
    r"\b(?:expens|receipt|reimburs|refund|claim|(?<!to )(?<!me )(?<!please )(?<!you )purchase"
    r"|transaction|incident|accident|birth|born"
    r"|dob\b|since\b|statement|histor|timesheet|spend|report|sales|logs\b|sent\b|created)"
)
_OF_THE_FUTURE = re.compile(
    r"\b(?:book|reserv|appointment|(?:re)?schedul|remind|deadline|due\b|expir|deliver|depart|arriv"
    r"|leav|check.?(?:in|out)|pick.?up|drop.?off|return|visit|meeting|forecast|weather|alarm"
    r"|flight|ticket|trip|travel|event|vacation|holiday|rent|availab|until|(?:time|days?) off"
    r"|pto\b|calendar|invit|table\b)"
)


class Tense(Enum):
    """Which way from today a date with no year lies."""

    PAST = auto()
    FUTURE = auto()
    EITHER = auto()
    """There are signs of both."""


def tense_of(sentence: str, about_field: str, backgrounds: Sequence[str]) -> Tense | None:
    """From the date's own sentence and its field or, if neither says, from the first that does."""
    signs = {_by_verbs(sentence), _by_verbs(about_field) or _by_subject(about_field)} - {None}
    if signs:
        return signs.pop() if len(signs) == 1 else Tense.EITHER
    found = (_by_verbs(each) or _by_subject(each) for each in backgrounds)
    return next(filter(None, found), None)


def _by_verbs(text: str) -> Tense | None:
    return _tense(bool(_WAS.search(text)), bool(_WILL.search(text)))


def _by_subject(text: str) -> Tense | None:
    return _tense(bool(_OF_THE_PAST.search(text)), bool(_OF_THE_FUTURE.search(text)))


def _tense(past: bool, future: bool) -> Tense | None:
    if past:
        return Tense.EITHER if future else Tense.PAST
    return Tense.FUTURE if future else None


@dataclass(frozen=True)
class Day:
    """The parts of a date that were said."""

    year: int | None = None
    month: int | None = None
    day: int | None = None
    weekday: int | None = None
    leans_ahead: bool = False
    """It is "this Friday", which is to come unless something says otherwise."""

    @classmethod
    def of(cls, whole: date) -> "Day":
        return cls(whole.year, whole.month, whole.day)

    def dates(self, today: date, tense: Tense | None) -> list[date]:
        """The dates that it may be: one, if there is no doubt."""
        if self.day is not None and self.weekday is not None:
            plain = Day(self.year, self.month, self.day).dates(today, tense)
            return [d for d in plain if d.weekday() == self.weekday] or self._at_odds(plain)
        if self.year:
            return self._in_century(today, tense) if self.year < 100 else self._around(today)
        tense = tense or (Tense.FUTURE if self.leans_ahead else None)
        back, ahead = self.last_by(today), self.first_from(today)
        if not (back and ahead):
            return []
        if back == today:  # "Friday", said on a Friday, is seldom today
            other = today + (-_WEEK if tense is Tense.PAST else _WEEK)
            return [today] if self.day else sorted([today, other])
        near_back, near_ahead = today - back, ahead - today
        if tense is Tense.FUTURE and not (self.month and near_back <= _JUST_MISSED):
            return [ahead]
        if tense is Tense.PAST and not (self.month and near_ahead <= _JUST_MISSED):
            return [back]
        if tense is None and self.month and min(near_back, near_ahead) <= _NEAR:
            return [back if near_back < near_ahead else ahead]
        if tense is None and self.day and not self.month and ahead.month == today.month:
            return [ahead] if near_ahead < near_back else [back, ahead]
        return [back, ahead]

    def first_from(self, start: date) -> date | None:
        return min((each for each in self._around(start) if each >= start), default=None)

    def last_by(self, end: date) -> date | None:
        return max((each for each in self._around(end) if each <= end), default=None)

    def _around(self, near: date) -> list[date]:
        if self.day is None:
            week = (near + timedelta(days=n) for n in range(-7, 8))
            return [each for each in week if each.weekday() == self.weekday]
        if self.month:
            years = [self.year] if self.year else range(near.year - 4, near.year + 5)
            months = [(year, self.month) for year in years]
        else:
            others = (near + relativedelta(months=n) for n in range(-2, 3))
            months = [(each.year, each.month) for each in others]
        found = []
        for year, month in months:
            with suppress(ValueError):  # no such day in that month
                found.append(date(year, month, self.day))
        return [each for each in found if 1000 <= each.year < 9000]

    def _in_century(self, today: date, tense: Tense | None) -> list[date]:
        """For a year in two digits."""
        year = 2000 + (self.year or 0)
        is_earlier = year > today.year + (0 if tense is Tense.PAST else 30)
        return replace(self, year=year - 100 * is_earlier)._around(today)

    def _at_odds(self, plain: list[date]) -> list[date]:
        """For "Friday the 5th" when that is a Tuesday: that date, and the nearest Friday."""
        shifts = [((self.weekday or 0) - each.weekday() + 3) % 7 - 3 for each in plain]
        return sorted([*plain, *(d + timedelta(n) for d, n in zip(plain, shifts, strict=True))])


def weekday_in(weekday: int, which: str, today: date) -> list[date]:
    """For "next Friday" or "last Friday". Within this week, people differ on what they mean."""
    step = _WEEK if which == "next" else -_WEEK
    day, tomorrow, yesterday = Day(weekday=weekday), today + timedelta(1), today - timedelta(1)
    nearest = (day.first_from(tomorrow) if which == "next" else day.last_by(yesterday)) or today
    divided = any(_week_of(nearest, first) == _week_of(today, first) for first in (0, 6))
    return sorted([nearest, nearest + step]) if divided else [nearest]


def weekday_of_week(weekday: int, weeks: int, today: date) -> list[date]:
    """For "Friday next week". On a Sunday, people differ on which week this is."""
    mondays = [_week_of(today, 0), *([today + timedelta(1)] if today.weekday() == 6 else [])]
    return [monday + timedelta(weekday) + weeks * _WEEK for monday in mondays]


def _week_of(day: date, first: int) -> date:
    return day - timedelta((day.weekday() - first) % 7)
