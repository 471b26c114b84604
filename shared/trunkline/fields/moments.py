"""From mentions of days and times to the values of date, time and datetime fields."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import product

from babel.dates import format_date
from dateutil.tz import datetime_ambiguous, datetime_exists

from trunkline.fields.assign import Assigned
from trunkline.fields.days import Day, Tense, tense_of
from trunkline.fields.field import Field, Kind
from trunkline.fields.passage import Mention, Passage, Role, Sort
from trunkline.fields.results import Reading, Setting
from trunkline.fields.senses import Sense
from trunkline.fields.values import Read
from trunkline.fields.vocabulary import stems

_RETURNING = stems("return back dropoff inbound checkout")
_SMALL_HOURS = r"\b(?:midnight|tonight|night)\b"

Days = list[tuple[Mention, list[date]]]


def read_moments(
    passage: Passage, assigned: Assigned, fields: Sequence[Field], setting: Setting
) -> dict[str, list[Read]]:
    """By field. An end is read after its start: on or after its day, and on it if it has none."""
    read: dict[str, list[Read]] = {}
    start: Days = []
    begins: list[Reading] = []
    for sense, mentions in sorted(assigned, key=lambda pair: pair[0].role is Role.END):
        follows = sense.role is Role.END and "new" not in sense.named
        anchors = [day for m, dates in start if follows and not m.denied for day in dates]
        days = [
            _days(passage, m, sense, anchors, fields, setting)
            for m in mentions
            if m.sort is Sort.DATE
        ]
        times = [mention for mention in mentions if mention.sort is Sort.TIME]
        own: list[Read]
        if sense.field.kind is Kind.DATE:
            own = [(m, [Reading(d.isoformat(), _day_label(d)) for d in dates]) for m, dates in days]
        elif sense.field.kind is Kind.TIME:
            own = [(m, [_time_reading(each, setting) for each in m.values]) for m in times]
        elif days or not anchors:
            own = _datetimes(passage, days, times, setting, None)
        else:
            after = datetime.fromisoformat(begins[0].value) if begins else None
            own = _datetimes(passage, start, times, setting, after)
        if sense.role is not Role.END and not start:
            start = days
            begins = [r for _, each in own for r in each if sense.field.kind is Kind.DATETIME]
        read[sense.field.name] = own
    return read


def _days(
    passage: Passage,
    mention: Mention,
    sense: Sense,
    anchors: list[date],
    fields: Sequence[Field],
    setting: Setting,
) -> tuple[Mention, list[date]]:
    today, tense = setting.now.date(), _tense(passage, mention, sense, fields, setting)
    dates = _dates(mention, sense, anchors, today, tense)
    # "Yesterday" is unlikely to be a due date, nor "tomorrow" the day of a purchase.
    own = tense_of("", _about(sense.field), ())
    against = any(own is (Tense.FUTURE if d < today else Tense.PAST) for d in {*dates} - {today})
    is_relative = not re.search(r"\d\d", passage.plain[mention.start : mention.end])
    # "Back on Monday" is the day after the last day off.
    is_back = passage.follows("back(?: on| the)*", mention.start) and not sense.named & _RETURNING
    doubtful = (against and is_relative) or is_back
    return replace(mention, sure=mention.sure and not doubtful), dates


def _tense(
    passage: Passage, mention: Mention, sense: Sense, fields: Sequence[Field], setting: Setting
) -> Tense | None:
    sentence = re.split(r"[.!?;\n] ", passage.before(mention.start, 200))[-1]
    sentence += re.split(r"[.!?;,\n]| and | but ", passage.after(mention.end))[0]
    backgrounds = (passage.plain, setting.topic[:1000], " ".join(map(_about, fields)))
    spaced = [each.lower().replace("_", " ") for each in backgrounds]
    return tense_of(sentence, _about(sense.field), spaced)


def _about(field: Field) -> str:
    return f"{field.label} {field.description}".lower()


def _dates(
    mention: Mention, sense: Sense, anchors: list[date], today: date, tense: Tense | None
) -> list[date]:
    """`anchors` are the dates on which the range that it ends may start."""
    found = []
    day: Day
    for day in mention.values:
        if not day.year and "birth" in sense.words:
            continue
        dates = day.dates(today, tense)
        if anchors and not day.year and not (day.day and day.weekday is not None):
            # "Friday to Friday" is a week, and "the 3rd to the 3rd" is a day.
            gap = timedelta(days=day.day is None and sense.field.kind is Kind.DATE)
            after = [each for anchor in anchors if (each := day.first_from(anchor + gap))]
            # An end that is just before its start may be a slip, and not next year's.
            slips = [d for d in dates if day.month and timedelta() < anchors[0] - d < timedelta(60)]
            dates = [*slips, *after]
        found += dates
    return list(dict.fromkeys(found))


def _datetimes(
    passage: Passage, days: Days, times: list[Mention], setting: Setting, after: datetime | None
) -> list[Read]:
    """Each time on each day, or on the next where it is not later in the day than `after`."""
    dates = [day for mention, each in days if not mention.denied for day in each]
    read: list[Read] = []
    for mention in times:
        moments = [each for each in mention.values if isinstance(each, datetime)]
        clocks = [each for each in mention.values if isinstance(each, time)]
        if clocks and not days:  # the next such time is offered
            mention, after = replace(mention, sure=False), setting.now
        for day, clock in product(dates if days else [setting.now.date()], clocks):
            moment = datetime.combine(day, clock, clock.tzinfo or setting.now.tzinfo)
            if after and moment <= datetime.combine(day, after.timetz()):
                moment += timedelta(days=1)
            if clock.hour < 5 and not after and re.search(_SMALL_HOURS, passage.plain):
                moments += [moment, moment + timedelta(days=1)]  # the night before, or after
            elif datetime_exists(moment):  # clocks go forward over some, and back over others
                moments += [moment.replace(fold=n) for n in range(1 + datetime_ambiguous(moment))]
        read.append((mention, [_moment_reading(each) for each in moments]))
    stated = [each for mention, readings in read if not mention.denied for each in readings]
    return [*read, *((m, stated if each and not m.denied else []) for m, each in days)]


def _day_label(day: date) -> str:
    return format_date(day, "EEEE d MMMM y", locale="en")


def _clock_label(clock: time | datetime) -> str:
    seconds = f":{clock.second:02}" if clock.second else ""
    return f"{clock.hour % 12 or 12}:{clock.minute:02}{seconds} {'am' if clock.hour < 12 else 'pm'}"


def _time_reading(value: time | datetime, setting: Setting) -> Reading:
    if isinstance(value, time) and value.tzinfo:
        value = datetime.combine(setting.now.date(), value).astimezone(setting.now.tzinfo)
    clock = value.time() if isinstance(value, datetime) else value
    return Reading(clock.isoformat(), _clock_label(clock))


def _moment_reading(moment: datetime) -> Reading:
    offset = f" UTC{moment.isoformat()[-6:]}" if datetime_ambiguous(moment) else ""
    label = f"{_day_label(moment.date())} at {_clock_label(moment)}{offset}"
    return Reading(moment.isoformat(), label)
