"""From a field's mentions to its result: one value, or the readings to choose between."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import islice, product

from pydantic_core import to_jsonable_python

from trunkline.fields.denials import clause_before
from trunkline.fields.field import Field, Kind
from trunkline.fields.hints import option_label
from trunkline.fields.passage import Mention, Passage, Role, Sort
from trunkline.fields.results import Ambiguous, Found, Reading, Result
from trunkline.fields.senses import Sense
from trunkline.fields.vocabulary import SPANS, stems

_MOST_READINGS = 8

Read = tuple[Mention, Sequence[Reading]]


def result_of(passage: Passage, field: Field, read: Sequence[Read]) -> Result | None:
    """None if all that was said is too faint to ask about an optional field."""
    mentions = [mention for mention, _ in read]
    start = min(mention.start for mention in mentions)
    if any(mention.denied or not mention.sure for mention in mentions):
        start -= len(clause_before(passage, start))  # with its "not" or "after"
    said = passage.source(start, max(mention.end for mention in mentions)).strip()
    denied = [each for mention, readings in read if mention.denied for each in readings]
    stated = [
        (m, [each for each in readings if each not in denied])
        for m, readings in read
        if not m.denied
    ]
    sure = all(mention.sure and readings for mention, readings in stated)
    readings = _lists(stated) if field.many else _distinct(r for _, each in stated for r in each)
    if sure and len(readings) == 1 and not (field.many and _is_open(stated)):
        return Found(readings[0].value, said)
    if not field.required and all(mention.faint for mention in mentions):
        return None
    too_many = len(readings) > _MOST_READINGS or (field.many and _is_open(stated))
    return Ambiguous(() if too_many else tuple(readings), said)


def readings_of(sense: Sense, mention: Mention) -> list[Reading]:
    """For anything but a date or a time."""
    field = sense.field
    if mention.fits:
        value = mention.fits[field.name]
        return [Reading(value, option_label(value) if field.options else value)]
    if mention.sort is Sort.EMAIL:
        return [Reading(value, value) for value in mention.values]
    if field.kind is Kind.DURATION:
        lengths = mention.values if mention.sort is Sort.DURATION else ()
        return [
            Reading(to_jsonable_python(each), _spoken(each.total_seconds())) for each in lengths
        ]
    numbers = list(_numbers(sense, mention))
    if len(numbers) > 1 and field.kind in (Kind.INTEGER, Kind.CHOICE):
        numbers = [each for each in numbers if each == int(each)] or numbers
    return [Reading(_as_json(field, number), f"{number:f}") for number in numbers]


def _numbers(sense: Sense, mention: Mention) -> Iterable[Decimal]:
    if mention.sort is Sort.DURATION:
        unit = sense.span or next(iter(mention.unit), None)
        seconds = Decimal(str(mention.values[0].total_seconds()))
        return [_trimmed(seconds / SPANS.get(unit, 60))] if unit else []
    if mention.sort is Sort.MONEY and sense.named & stems("cents pence"):
        return [_trimmed(value * 100) for value in mention.values]
    return mention.values


def _trimmed(number: Decimal) -> Decimal:
    return (
        Decimal(f"{number.quantize(Decimal('1e-6')).normalize():f}")
        if abs(number) < 10**18
        else number
    )


def _as_json(field: Field, number: Decimal) -> object:
    if field.kind is Kind.DECIMAL:
        return f"{number:f}"
    if options := [option for option in field.options if Decimal(str(option)) == number]:
        return options[0]
    return int(number) if field.kind is not Kind.FLOAT and number == int(number) else float(number)


def _spoken(seconds: float) -> str:
    units = (("day", 86_400), ("hour", 3600), ("minute", 60))
    name, size = next(((n, size) for n, size in units if seconds % size == 0), ("second", 1))
    return f"{seconds / size:g} {name}{'' if seconds == size else 's'}"


def _distinct(readings: Iterable[Reading]) -> list[Reading]:
    """Of "$40" and "$40.00", the first."""
    kept: dict[object, Reading] = {}
    for reading in readings:
        is_decimal = (
            reading.value == reading.label
            and reading.label.lstrip("-").replace(".", "", 1).isdecimal()
            and "." in reading.label
        )
        kept.setdefault(
            reading.label.rstrip("0").rstrip(".") if is_decimal else reading.label, reading
        )
    return list(kept.values())


def _is_open(stated: Sequence[Read]) -> bool:
    """A list is not settled by "3 or 4", nor by "3 to 7"."""
    return any(mention.either or mention.role is Role.END for mention, _ in stated)


def _lists(stated: Sequence[Read]) -> list[Reading]:
    repeats = any(mention.sort in (Sort.NUMBER, Sort.MONEY) for mention, _ in stated)
    each_way = islice(product(*(readings for _, readings in stated)), _MOST_READINGS + 1)
    lists = [list(items) if repeats else _distinct(items) for items in each_way if items]
    return [
        Reading([item.value for item in items], "; ".join(item.label for item in items))
        for items in lists
    ]
