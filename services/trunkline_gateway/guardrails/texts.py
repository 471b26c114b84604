"""The texts in JSON and in files. Each function here passes all of them through a `Change`."""

import codecs
import re
from collections.abc import Callable, Mapping
from typing import Any

from pydantic_core import from_json, to_json

from trunkline_protocols.a2a import exact

Change = Callable[[str], str]

NAME, OURS = "name", "ours"
Shape = Mapping[str, "Shape"] | str | None
"""Where a protocol's own values are in some JSON. Masking one would break the protocol.

At `NAME`, a string is left out if it looks like a name or an id. At `OURS`, everything is.
A list has the shape of each of its items.
"""

_NAME = re.compile(r"[A-Za-z_][\w.:-]{0,199}|[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.ASCII)
_FIELD_NAME = re.compile(r"[$A-Za-z_-]{1,64}(\d{1,2}[A-Za-z_-]{0,64})?")
_MEDIA_TYPE = re.compile(r"[a-z*]{1,20}(/[a-z*][\w.+-]{0,80})?(; ?charset=[\w-]{1,12})?", re.ASCII)
_LONG_NUMBER = 10**8
"""From here a whole number may be that of a card, a phone or a passport."""


def in_json(value: Any, change: Change, shape: Shape = None) -> Any:
    """Its strings, its long whole numbers, and each key that is more than a field's name."""
    if shape == OURS:
        return value
    if isinstance(value, dict):
        return _in_object(value, change, shape if isinstance(shape, Mapping) else {})
    if isinstance(value, list):
        return [in_json(item, change, shape) for item in value]
    if isinstance(value, str):
        return in_name(value, change) if shape == NAME else change(value)
    if isinstance(value, int | float) and abs(value) >= _LONG_NUMBER and value % 1 == 0:
        digits = str(int(value))
        return value if (masked := change(digits)) == digits else masked
    return value


def _in_object(value: dict[str, Any], change: Change, shape: Mapping[str, Shape]) -> dict[str, Any]:
    changed: dict[str, Any] = {}
    for number, (key, item) in enumerate(value.items(), start=1):
        name = key if _FIELD_NAME.fullmatch(key) else change(key)
        while name != key and (name in changed or name in value):  # two were masked alike
            name = f"{name} ({number})"
        changed[name] = in_json(item, change, shape.get(key))
    return changed


def in_marked_json(value: Any, change: Change, shape: Shape = None) -> Any:
    """As `in_json`, for JSON whose numbers are kept as they were written."""

    def unmarking(text: str) -> str:
        if not text.startswith(exact.MARK):
            return exact.marked(change(text))  # type: ignore[no-any-return]
        plain = text.removeprefix(exact.MARK)
        if exact.number_in(text):
            plain = plain.removesuffix(".0")
            if not (plain.isdigit() and int(plain) >= _LONG_NUMBER):
                return text
        return text if (masked := change(plain)) == plain else exact.marked(masked)

    return in_json(value, unmarking, shape)


def in_json_text(text: str, change: Change) -> str:
    """For text that may be JSON, which must stay JSON, and whose escapes could hide a value."""
    try:
        value = from_json(text)
    except ValueError:
        return change(text)
    if not isinstance(value, dict | list):
        return change(text)
    changed = in_json(value, change)
    return text if changed == value else to_json(changed).decode()


def in_name(name: str, change: Change) -> str:
    return name if _NAME.fullmatch(name) else change(name)


def in_media_type(media_type: str, change: Change) -> str:
    return media_type if _MEDIA_TYPE.fullmatch(media_type) else change(media_type)


def in_file(content: bytes, media_type: str, change: Change) -> bytes:
    """Whatever reads as text is text, whichever type it claims. Any other file is left as it is."""
    if (encoding := _encoding(content, media_type)) is None:
        return content
    text = content.decode(encoding)
    masked = in_json_text(text, change) if "json" in media_type else change(text)
    return content if masked == text else masked.encode(encoding, "replace")


def _encoding(content: bytes, media_type: str) -> str | None:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        if not content.decode(encoding := "utf-16" if is_wide else "utf-8").startswith("%PDF-"):
            return encoding
    except UnicodeDecodeError:
        if media_type.lower().startswith("text/"):
            return "latin-1"  # which reads any bytes, and writes them back the same
    return None
