"""A range such as "2 to 4 pm", for a skill that takes a start and a length, and no end."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import combinations

from trunkline.fields.field import Field, Kind
from trunkline.fields.passage import Mention, Passage, Role, Sort
from trunkline.fields.results import Ambiguous, Found, Result
from trunkline.fields.senses import Sense
from trunkline.fields.values import readings_of
from trunkline.fields.vocabulary import SPANS, stem

_KINDS = {Sort.DATE: (Kind.DATE, Kind.DATETIME), Sort.TIME: (Kind.TIME, Kind.DATETIME)}


def read_length(
    passage: Passage, mentions: list[Mention], fields: Sequence[Field]
) -> dict[str, Result]:
    """Days are asked for, since "Monday to Friday" may be four or five."""
    senses = [Sense.of(field, stays=False) for field in fields]
    lengths = [s for s in senses if s.field.kind is Kind.DURATION or _counts_time(s)]
    for start, end in combinations(mentions if len(lengths) == 1 else (), 2):
        starts = [field for field in fields if field.kind in _KINDS.get(start.sort, ())]
        is_a_range = (start.role, end.role, end.sort) == (Role.START, Role.END, start.sort)
        if not is_a_range or len(starts) != 1 or start.denied:
            continue
        sense, said = lengths[0], passage.source(start.start, end.end)
        if sense.span and (SPANS[sense.span] >= SPANS["day"]) != (start.sort is Sort.DATE):
            continue
        if not (length := _between(start, end)):
            return {sense.field.name: Ambiguous((), said)}
        whole = replace(start, sort=Sort.DURATION, values=(length,), unit=(stem("minute"),))
        return {sense.field.name: Found(readings_of(sense, whole)[0].value, said)}
    return {}


def _counts_time(sense: Sense) -> bool:
    """Such as `nights` and `duration_minutes`, and unlike `reminder_minutes`."""
    is_a_length = sense.is_a_length or sense.named <= SPANS.keys()
    return sense.field.is_numeric and bool(sense.span) and is_a_length


def _between(start: Mention, end: Mention) -> timedelta | None:
    clocks = [*start.values, *end.values]
    are_plain = all(isinstance(each, time) and not each.tzinfo for each in clocks)
    if not (len(clocks) == 2 and are_plain and start.sure and end.sure):
        return None
    first, last = (datetime.combine(date.min, each) for each in clocks)
    return (last - first) % timedelta(days=1)
