"""Protobuf to and from JSON, several times faster than `json_format`, and with the same results.

Only what every call carries is converted here. Anything else, and anything malformed, is left
to `json_format`, so its rules and its errors are the only ones.
"""

import json
import math
import re
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import cache, partial
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor as Field
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message as Proto
from google.protobuf.struct_pb2 import ListValue, Struct, Value
from google.protobuf.timestamp_pb2 import Timestamp

from trunkline_protocols.a2a import exact

P = TypeVar("P", bound=Proto)
Fill = Callable[[Any, Any], None]
Number = Callable[[float], int | float]
Dump = Callable[[Any, Number], Any]

_DEEPEST = 16
_SCALARS = {Field.TYPE_STRING: str, Field.TYPE_BOOL: bool, Field.TYPE_INT32: int}
_IN_UTC = re.compile(r"(\d{4}-\d\d-\d\dT(?!24)\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?Z", re.ASCII)
_UNUSUAL = (LookupError, TypeError, ValueError, OverflowError)


def dump(proto: Proto) -> Any:
    return _dumped(proto, float)


def for_the_wire(proto: Proto) -> Any:
    """As `dump`, with each whole number as an `int`, so that `exact.dumps` need not look for it."""
    return _dumped(proto, exact.whole)


def _dumped(proto: Proto, number: Number) -> Any:
    try:
        return _dump(proto, number)
    except _UNUSUAL:
        return MessageToDict(proto)


def load(kind: type[P], value: Any, *, lenient: bool = False) -> P:
    """To be `lenient` is to pass over fields that are not known."""
    if (proto := load_if_usual(kind, value)) is None:
        return ParseDict(value, kind(), ignore_unknown_fields=lenient)
    return proto


def load_if_usual(kind: type[P], value: Any) -> P | None:
    """None unless each field is known, and has the name and the type that protobuf would write."""
    try:
        _fill(proto := kind(), value)
        return proto
    except _UNUSUAL:
        return None


def put(struct: Struct, key: str, value: Any) -> None:
    """As `struct[key] = value`, but no string in it can pass for a marked number."""
    value = exact.with_escapes(value)
    try:
        (item := struct.fields[key]).Clear()
        _fill_value(item, value)
    except _UNUSUAL:
        struct[key] = value


def spell_non_finite(proto: Proto) -> bool:
    """Turn each number that JSON lacks into "NaN", "Infinity" or "-Infinity". Was there any?"""
    if isinstance(proto, Value) and not math.isfinite(proto.number_value):
        proto.string_value = json.dumps(proto.number_value)
        return True
    return sum(map(spell_non_finite, inside(proto))) > 0


def depth(proto: Proto) -> int:
    """How many messages deep it goes, as protobuf counts when it reads one."""
    step = 2 if isinstance(proto, Struct) else 1  # each entry of a map is a message too
    return max(map(depth, inside(proto)), default=-step) + step


def inside(proto: Proto) -> Iterator[Proto]:
    """The messages that are directly in it."""
    for field, value in proto.ListFields():
        if isinstance(value, Proto):
            yield value
        elif field.message_type:
            items = value.values() if isinstance(value, Mapping) else value
            yield from (item for item in items if isinstance(item, Proto))


def _dump(proto: Any, number: Number) -> Any:
    if special := _DUMPS.get(type(proto)):
        return special(proto, number)
    written = {}
    for field, value in proto.ListFields():
        name, dumper = _dumper(field)
        written[name] = dumper(value, number) if dumper else value
    return written


@cache
def _dumper(field: Any) -> tuple[str, Dump | None]:
    """Its name in JSON, and what converts its value, if that needs any."""
    name, nested = field.json_name, field.message_type
    if nested and not nested.GetOptions().map_entry:
        return name, _dump_each if field.is_repeated else _dump
    if field.enum_type and not field.is_repeated:
        names = {each.number: each.name for each in field.enum_type.values}
        return name, lambda value, _: names[value]
    if field.type not in _SCALARS:
        raise TypeError
    return name, (lambda items, _: list(items)) if field.is_repeated else None


def _dump_each(items: Any, number: Number) -> Any:
    return [_dump(item, number) for item in items]


def _dump_struct(struct: Struct, number: Number) -> Any:
    fields = struct.fields
    return {key: fields[key].string_value or _dump_value(fields[key], number) for key in fields}


def _dump_list(items: ListValue, number: Number) -> Any:
    return [_dump_value(item, number) for item in items.values]


def _dump_value(value: Value, number: Number) -> Any:
    match value.WhichOneof("kind"):
        case "string_value":
            return value.string_value
        case "struct_value":
            return _dump_struct(value.struct_value, number)
        case "list_value":
            return _dump_list(value.list_value, number)
        case "bool_value":
            return value.bool_value
        case "number_value":
            return number(_finite(value.number_value))
    return None


def _dump_timestamp(moment: Timestamp, _: Number) -> str:
    seconds, nanos = moment.seconds, moment.nanos
    if not (0 <= seconds < 2**32 and 0 < nanos < 10**9):
        return moment.ToJsonString()
    fraction = f"{nanos:09}".removesuffix("000").removesuffix("000")
    return time.strftime(f"%Y-%m-%dT%H:%M:%S.{fraction}Z", time.gmtime(seconds))


def _fill(proto: Any, value: Any) -> None:
    if special := _FILLS.get(type(proto)):
        return special(proto, value)
    fillers = _fillers(proto.DESCRIPTOR)
    for key, item in _exactly(dict, value).items():
        name, scalar, fill = fillers[key]
        if type(item) is scalar:
            setattr(proto, name, item)
        else:
            fill(proto, item)
    return None


@cache
def _fillers(descriptor: Any) -> dict[str, tuple[str, type | None, Fill]]:
    """By each field's name in JSON: its own name, the type that it takes as it is, and a filler."""
    fillers = {}
    for field in descriptor.fields:
        is_plain = not (field.is_repeated or field.containing_oneof)
        scalar = _SCALARS.get(field.type) if is_plain else None
        fillers[field.json_name] = field.name, scalar, _filler(field)
    return fillers


def _filler(field: Any) -> Fill:
    name, repeated, nested = field.name, field.is_repeated, field.message_type
    choice = field.containing_oneof and field.containing_oneof.name
    scalar: Callable[[Any], Any] = partial(_exactly, _SCALARS.get(field.type))
    if field.enum_type:
        scalar = {each.name: each.number for each in field.enum_type.values}.__getitem__

    def fill(proto: Any, value: Any) -> None:
        if choice and proto.WhichOneof(choice):
            raise ValueError
        if repeated and nested:
            items = getattr(proto, name)
            for item in _exactly(list, value):
                _fill(items.add(), item)
        elif repeated:
            getattr(proto, name).extend(map(scalar, _exactly(list, value)))
        elif nested:
            (inner := getattr(proto, name)).SetInParent()
            _fill(inner, value)
        else:
            setattr(proto, name, scalar(value))

    return fill


def _fill_timestamp(proto: Timestamp, value: Any) -> None:
    if found := _IN_UTC.fullmatch(_exactly(str, value)):
        proto.seconds = int(datetime.fromisoformat(f"{found[1]}Z").timestamp())
        proto.nanos = int((found[2] or "").ljust(9, "0"))
    else:
        proto.FromJsonString(value)


def _fill_struct(struct: Struct, value: Any, depth: int = 0) -> None:
    fields = struct.fields
    for key, item in _exactly(dict, value).items():
        if type(item) is str:
            fields[key].string_value = item
        else:
            _fill_value(fields[key], item, depth)


def _fill_value(proto: Value, value: Any, depth: int = 0) -> None:
    kind = type(value)
    if kind is str:
        proto.string_value = value
    elif kind is dict and depth < _DEEPEST:
        proto.struct_value.SetInParent()
        _fill_struct(proto.struct_value, value, depth + 1)
    elif kind is list and depth < _DEEPEST:
        proto.list_value.SetInParent()
        for item in value:
            _fill_value(proto.list_value.values.add(), item, depth + 1)
    elif kind is bool:
        proto.bool_value = value
    elif value is None:
        proto.null_value = 0  # type: ignore[assignment]
    else:
        proto.number_value = _finite(float(value) if kind is int else _exactly(float, value))


def _exactly(kind: type | None, value: Any) -> Any:
    if type(value) is not kind:
        raise TypeError
    return value


def _finite(number: float) -> float:
    if not math.isfinite(number):
        raise ValueError
    return number


_DUMPS: dict[type, Dump] = {
    Struct: _dump_struct,
    ListValue: _dump_list,
    Value: _dump_value,
    Timestamp: _dump_timestamp,
}
_FILLS: dict[type, Fill] = {Struct: _fill_struct, Value: _fill_value, Timestamp: _fill_timestamp}
