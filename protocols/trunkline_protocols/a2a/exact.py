"""JSON whose numbers stay as they were written, though protobuf holds each as a double.

In a `data` or a `metadata`, a number that a double would not write back the same, such as `3.0`
or `9007199254740993`, is held as a marked string: `MARK`, then the number. A string that itself
begins with `MARK` is given a second one, so no peer can forge a number. Marks are in every
protobuf message in the process and in the store, and on no wire.

    wire JSON     ──loads───▶ marked JSON, or protobuf ──dumps──▶ wire JSON
    Python values ──marked──▶ marked JSON, or protobuf ──plain──▶ Python values
"""

import json
import math
import os
import re
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn

from pydantic_core import to_json

MARK = "\x01number:"
SAFE = 2**53
"""A double holds every integer up to this."""

_ESCAPED = "\\u0001"
"""The only way in which JSON can write the first character of `MARK`."""
_FREE_FORM = ("data", "metadata")
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,308})(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_WHOLE_DOUBLE = re.compile(rb"\.0[,}\]]")


class _Tag:
    """Marks the strings that `dumps` turns into numbers. It never leaves the process."""

    def __init__(self) -> None:
        self._draw()
        os.register_at_fork(after_in_child=self._draw)  # `up` forks its services

    def _draw(self) -> None:
        self.text = secrets.token_hex(16)
        self.strings = re.compile(f'"{self.text}([^"]*)"'.encode())


_TAG = _Tag()

Leaf = Callable[[Any, bool], Any]
"""Given a scalar, and whether it is in a `data` or a `metadata`."""


class Written(float):
    """A number that knows how it was written. Give it to `json.loads` as `parse_float`."""

    __slots__ = ("text",)

    def __init__(self, text: str) -> None:
        self.text = text


def loads(data: bytes | str) -> Any:
    """Wire JSON as marked JSON. It raises what `json.loads` does."""
    return _read(data)[0]


def dumps(value: Any) -> bytes:
    """Marked JSON as wire JSON. A whole double is written as an integer."""
    written = to_json(value)
    return _unmarked(value) if _may_change(written) else written


def indented(value: Any) -> str:
    """As `dumps`, for a person to read: in ASCII, and with keys in order."""
    written = json.dumps(_walk(value, _to_write, False), indent=2, sort_keys=True)
    return _TAG.strings.sub(rb"\1", written.encode()).decode()


def incoming(body: bytes) -> bytes:
    """As `loads`, for a reader that does its own parsing, and will say if it is not JSON."""
    try:
        value, changed = _read(body)
        return json.dumps(value).encode() if changed else body
    except (ValueError, RecursionError):
        return body


def outgoing(body: bytes) -> bytes:
    """As `dumps`, for JSON that another has written from marked values."""
    return _unmarked(json.loads(body)) if _may_change(body) else body


def marked(value: Any, *, inside: bool = True) -> Any:
    """Python values as marked JSON. Unless `inside`, they are a whole message or part."""
    return _walk(value, _marked, inside)


def with_escapes(value: Any) -> Any:
    """As `marked`, for values of ours whose numbers any double will do for."""
    with suppress(ValueError):  # which is for what JSON cannot hold
        if _ESCAPED.encode() not in to_json(value):
            return value
    return _walk(value, _as_read, True)


def plain(value: Any, *, inside: bool = True, long: Callable[[str], Any] = str) -> Any:
    """Marked JSON as Python values, with keys in order. A whole number is an `int`.

    A decimal with more digits than a `float` holds is given to `long`, and so is never rounded
    by default: it is the string of its digits.
    """
    if isinstance(value, dict):
        return {
            key: plain(item, inside=inside or key in _FREE_FORM, long=long)
            for key, item in sorted(value.items())
        }
    if isinstance(value, list):
        return [plain(item, inside=inside, long=long) for item in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if inside and isinstance(value, str) and value.startswith(MARK):
        number = number_in(value)
        return _value_of(number, long) if number else unescaped(value)
    return value


def number_in(string: str) -> str | None:
    """The number that a marked string stands for, as it was written."""
    rest = string[len(MARK) :]
    return rest if string.startswith(MARK) and _NUMBER.fullmatch(rest) else None


def escaped(string: str) -> str:
    return MARK + string if string.startswith(MARK) else string


def unescaped(string: str) -> str:
    return string[len(MARK) :] if string.startswith(MARK * 2) else string


def as_double(number: str) -> float | None:
    """None if that would round it."""
    double = float(number)
    try:
        is_integer = number.lstrip("-").isdecimal()
        return (
            double if Decimal(number) == Decimal(double if is_integer else repr(double)) else None
        )
    except InvalidOperation:  # an exponent of twenty digits
        return None


def whole(double: float) -> int | float:
    return int(double) if double.is_integer() and abs(double) <= SAFE else double


def _value_of(number: str, long: Callable[[str], Any]) -> Any:
    if number.lstrip("-").isdecimal():
        return int(number)
    return long(number) if (double := as_double(number)) is None else whole(double)


def _read(data: bytes | str) -> tuple[Any, bool]:
    """The value, and whether it may differ from what `json.loads` gives."""
    if isinstance(data, bytes):
        data = data.decode(json.detect_encoding(data), "surrogatepass")
    if _ESCAPED not in data:
        try:
            return _UNMARKED.decode(data), False
        except _NeedsAMark:
            pass
    return _walk(_MARKING.decode(data), _as_read, False), True


def _decoder(otherwise: Callable[[str], Any]) -> json.JSONDecoder:
    """`otherwise` is given each number that a double would not write back the same."""

    def decimal(text: str) -> Any:
        double = float(text)
        is_same = "e" not in text and text[-1] != "0" and repr(double) == text
        return double if is_same or math.isinf(double) else otherwise(text)

    def integer(text: str) -> Any:
        number = int(text)
        is_same = abs(number) <= SAFE and text != "-0"
        return number if is_same or math.isinf(float(text)) else otherwise(text)

    return json.JSONDecoder(parse_float=decimal, parse_int=integer)


class _NeedsAMark(Exception):
    """Most JSON has no such number, and so is read without a walk."""


def _give_up(number: str) -> NoReturn:
    raise _NeedsAMark


_UNMARKED, _MARKING = _decoder(_give_up), _decoder(Written)


def _walk(value: Any, leaf: Leaf, inside: bool) -> Any:
    if isinstance(value, dict):
        return {key: _walk(item, leaf, inside or key in _FREE_FORM) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_walk(item, leaf, inside) for item in value]
    return leaf(value, inside)


def _as_read(value: Any, inside: bool) -> Any:
    if isinstance(value, Written):
        return MARK + value.text if inside else json.loads(value.text)
    return escaped(value) if inside and isinstance(value, str) else value


def _marked(value: Any, inside: bool) -> Any:
    if not inside:
        return value
    if isinstance(value, str):
        return escaped(value)
    if isinstance(value, Written) and math.isfinite(value):
        return MARK + value.text
    if isinstance(value, float) and value.is_integer():
        return f"{MARK}{float(value)!r}"
    if isinstance(value, int) and SAFE < abs(value) <= sys.float_info.max:
        return f"{MARK}{value:d}"
    return value


def _may_change(written: bytes) -> bool:
    return _ESCAPED.encode() in written or bool(_WHOLE_DOUBLE.search(written))


def _unmarked(value: Any) -> bytes:
    return _TAG.strings.sub(rb"\1", to_json(_walk(value, _to_write, False)))


def _to_write(value: Any, inside: bool) -> Any:
    if isinstance(value, float):
        return whole(value)
    if inside and isinstance(value, str) and value.startswith(MARK):
        number = number_in(value)
        return _TAG.text + number if number else unescaped(value)
    return value
