"""Finding times of day."""

import re
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta, timezone

from babel import Locale
from babel.dates import get_time_format

from trunkline.fields.numbers import LENGTH, length_of, unit_after
from trunkline.fields.passage import Mention, Passage, Sort

_PERIODS = "morning|afternoon|evening|night"
_MERIDIEM = r"(?:(?: in the)? ?(?P<meridiem>[ap])(?:\.? ?m\b(?:\.(?= [a-z\d]))?))"
_OCLOCK = r"(?P<oclock> ?o['\" ]? ?clock| uhr| sharp| 点)"
_PERIOD = rf"(?:,? (?:in the |at (?=n|m\w+t)|in |of the )?(?P<period>{_PERIODS}|noon|midnight))"
_HOUR = r"(?P<hour>\d\d?|noon|midday|midnight)"
_CLOCK = (
    r"(?:(?:a )?(?P<offset>half|quarter|\d\d?)(?P<minutes> min(?:ute)?s?)?[ -]"
    r"(?P<way>past|after|to|till?|before|(?<=quarter )of)[ -]|(?P<british>half ))?"
    rf"{_HOUR}(?:(?P<mark>[:.h -]| oh | o |)(?P<minute>[0-5]\d|(?<=oh )\d|(?<=o )\d)"
    r"(?::(?P<second>[0-5]\d)(?:\.\d{1,9})?)?)?"
)
_ZONE = (
    r"(?P<zone>z| ?(?:utc|gmt)(?:[+-]\d\d?(?::\d\d)?)?|(?:(?<=:\d\d:\d\d)"
    r"|(?<=\0\d\d:\d\d))[+-]\d\d:\d\d"
    r"| (?:[ecmp][sd]?t|ces?t|bst|ist|jst|aes?t|eastern|central|pacific|(?!any|the|that|this|is"
    r"|in|on|local|my|our)[a-z]+ time))"
)
_TIME = (
    rf"(?:(?P<lead>{_PERIODS}|上午|早上|下午|晚上) (?:at |around |about |by )?)?"
    rf"{_CLOCK}(?:-?ish)?{_OCLOCK}?{_MERIDIEM}?{_PERIOD}?{_ZONE}?"
)
_AT = r"at|@|um|à"
_NEAR = r"around|about|by|until|till?|before|after|from|between"
_CHINESE = {"上午": "morning", "早上": "morning", "下午": "afternoon", "晚上": "evening"}
_HINTS = {
    "morning": r"(?<!good )morning|breakfast|wake",
    "afternoon": r"(?<!good )afternoon|lunch",
    "evening": r"(?<!good )evening|dinner|supper",
    "night": r"tonight|tonite|(?:day|tomorrow|last|at) night",
}
_HOURS = {
    "morning": range(12),
    "noon": range(11, 16),
    "afternoon": range(11, 20),
    "evening": range(15, 24),
    "night": (*range(5), *range(18, 24)),
    "midnight": range(1),
}


class TimeFinder:
    """Each way of writing a time. One that may be before or after noon has both readings."""

    def __init__(self, passage: Passage, now: datetime, locale: Locale | None) -> None:
        self.passage, self.now = passage, now
        self.on_24_hours = bool(locale and "H" in get_time_format("short", locale).pattern)
        periods = [
            name for name, said in _HINTS.items() if re.search(rf"\b(?:{said})\b", passage.plain)
        ]
        self.period = periods[0] if len(periods) == 1 else None

    def find(self, *, wanted: bool, asked: bool) -> list[Mention]:
        """Unless a time is `wanted`, "in 2 hours" and "around 5" are left to be other things."""
        found = self.passage.scan(rf"({LENGTH}) (ago|from now)", self._counted)
        if asked:
            found += self.passage.scan(r"^(?:right )?now()()(?=\W*$)", self._counted)
        if wanted:
            found += self.passage.scan(rf"in ({LENGTH})()", self._counted)
        return found + self.passage.scan(_TIME, lambda match: self._clock(match, wanted, asked))

    def at_hour(self, hour: int, minute: int = 0) -> tuple[time, ...]:
        """For a number that turns out to be a time."""
        return tuple(time(each, minute) for each in self._hours(hour, None, None, exact=False))

    def _counted(self, match: re.Match[str]) -> Mention:
        length = min(length_of(match[1]), timedelta(days=9999)) * (-1 if match[2] == "ago" else 1)
        moment = (self.now.astimezone(UTC) + length).astimezone(self.now.tzinfo)
        return Mention(Sort.TIME, *match.span(), (moment.replace(microsecond=0),))

    def _clock(self, match: re.Match[str], wanted: bool, asked: bool) -> Mention | None:
        if not self._is_a_time(match, wanted, asked):
            return None
        named = {"noon": 12, "midday": 12, "midnight": 0}.get(match["hour"])
        hour, minute = int(match["hour"]) if named is None else named, int(match["minute"] or 0)
        exact = bool(
            named is not None
            or match["hour"].startswith("0")
            or match["second"]
            or match["mark"] == "h"
            or (match["minute"] and (self.on_24_hours or self._ends_a_timestamp(match)))
        )
        period = match["period"] or _CHINESE.get(match["lead"], match["lead"])
        zone = _zone(match["zone"] or "")
        values = [
            datetime(2000, 1, 2, each, minute, int(match["second"] or 0), tzinfo=zone)
            for each in self._hours(hour, match["meridiem"], period, exact=exact)
        ]
        times = tuple((value + _shift(match)).timetz() for value in values)
        if match["zone"] and not zone:  # "3 pm EST": such names are not each of one zone
            times = ()
        return Mention(Sort.TIME, *match.span(), times, sure=not match["british"])

    def _is_a_time(self, match: re.Match[str], wanted: bool, asked: bool) -> bool:
        passage, (start, end) = self.passage, match.span()
        if match["period"] == "night" and not re.search("(?:at|the) night", match[0]):
            return False  # "a 3 night stay"
        marked = any(match.group("meridiem", "oclock", "period")) or match["hour"].isalpha()
        at = passage.follows(_AT, start)
        if (match["offset"] or "").isdecimal() and match["way"] not in ("past", "after"):
            # "Ten to five" is a time, and "from ten to five" and "10 to 5" are ranges.
            in_words = passage.spelled(match.start("offset")) and int(match["offset"]) % 5 == 0
            ranged = passage.follows("from|between", start) or not (marked or at or asked)
            return bool(match["minutes"]) or (in_words and not ranged)
        if match["mark"] in (" ", "-") and not passage.spelled(match.start("minute")):
            return match["mark"] == " " and (asked or (marked and at))
        if marked or match["mark"] == ":" or (match["offset"] and match["way"] != "after"):
            return True
        other = re.match(r" ?(?:and|to|or|-) ?\d+ (?![ap]\.?m\b|o'?clock)", passage.after(end))
        if other and unit_after(passage, end + other.end() - 1):  # "between 3 and 5 guests"
            return False
        if unit_after(passage, end) or passage.precedes("%|[$€£]", end):
            return False
        if match["lead"]:
            return not passage.follows("good|a|per|1", start)
        near = wanted and passage.follows(_NEAR, start)
        if match["mark"] == "":  # "at 1930"
            return asked or (wanted and at)
        timely = wanted and (match["mark"] == "h" or (passage.spelled(end - 1) and match["minute"]))
        return int(match["hour"]) < 25 and bool(
            at or near or timely or (asked and (match["minute"] or match["british"]))
        )

    def _ends_a_timestamp(self, match: re.Match[str]) -> bool:
        before = self.passage.plain[max(match.start() - 11, 0) : match.start()]
        return bool(re.fullmatch(r"\d{4}-\d\d-\d\d[ t]", before))

    def _hours(
        self, hour: int, meridiem: str | None, period: str | None, *, exact: bool
    ) -> list[int]:
        if hour > 12 or hour == 0:
            return [hour] if hour < 24 and (meridiem != "a" or not hour) else []
        both = [hour % 12, hour % 12 + 12]
        if meridiem:
            return [both[meridiem == "p"]]
        if period == "morning" and hour == 12:
            return both
        if period or (self.period and not exact):
            hours = _HOURS[period or self.period or ""]
            return [each for each in both if each in hours] or both
        return [hour] if exact or hour == 12 else both


def nearest(vague: Mention, known: Mention, *, is_range: bool) -> Mention:
    """The "2" of "2 to 4 pm", or the "5" of "9 am to 5", read to be nearest the other."""
    if len(known.values) != 1 or len(vague.values) != 2:
        return vague
    way = 1 if vague.start > known.start else -1

    def distance(value: time) -> int:
        hours, minutes = value.hour - known.values[0].hour, value.minute - known.values[0].minute
        apart = hours * 60 + minutes
        return (way * apart % 1440 or 1440) if is_range else abs(apart)

    return replace(vague, values=(min(vague.values, key=distance),))


def _shift(match: re.Match[str]) -> timedelta:
    offset = match["offset"] or ("half" if match["british"] else "0")
    minutes = {"half": 30, "quarter": 15}.get(offset) or int(offset)
    return timedelta(minutes=minutes if match["way"] in (None, "past", "after") else -minutes)


def _zone(said: str) -> timezone | None:
    match = re.fullmatch(r"z| ?(?:utc|gmt)?(?:([+-])([01]?\d)(?::([0-5]\d))?)?", said)
    if not (said and match):
        return None
    offset = timedelta(hours=int(match[2] or 0), minutes=int(match[3] or 0))
    return timezone(-offset if match[1] == "-" else offset)
