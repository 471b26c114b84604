"""The texts in a model's prompt and reply, in OpenAI's formats and in Anthropic's.

Providers add fields all the time, so these are found by one walk and not by a list for each format:
a string is left out only if it is known to be opaque, or is a name outside the fields for text.
Each function here changes its JSON in place.
"""

import binascii
import re
from base64 import b64decode, b64encode
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trunkline_gateway.guardrails.texts import Change, in_file, in_json, in_json_text, in_name
from trunkline_protocols.extension import Json

_TEXT = frozenset(
    "text content input instructions system prompt output refusal thinking reasoning "
    "reasoning_content transcript summary delta arguments partial_json".split()
)
_MAY_BE_JSON = frozenset({"arguments", "partial_json", "output", "content", "text", "delta"})
_OPAQUE = re.compile(
    r"id|model|logprobs|obfuscation|\w*(signature|fingerprint)|encrypted_\w+"
    r"|(tool_call|tool_use|call|item|file|response|previous_response|container)_id"
)
_FREE_FORM = frozenset({"input", "arguments", "metadata", "variables"})
"""An object under one of these is the caller's own, and none of its keys is a provider's."""
_FILES = frozenset({"data", "file_data", "result", "partial_image_b64"})
_DATA_URL = re.compile(r"data:([^;,]{0,200})[^,]{0,200};base64,")
_PLACE = ("type", "index", "output_index", "content_index", "summary_index")
"""What a stream's event has to say which text its piece belongs to."""


@dataclass(frozen=True)
class _Slot:
    """Where one string, or one free-form object, is in some JSON."""

    holder: Any
    at: str | int
    field: str
    """The nearest key above it."""
    path: tuple[Hashable, ...]

    @property
    def value(self) -> Any:
        return self.holder[self.at]

    def put(self, value: object) -> None:
        self.holder[self.at] = value


def in_body(body: Json, change: Change) -> None:
    """Of a request, or of a reply that came whole."""
    for slot in _slots(body):
        slot.put(_changed(slot, change))


def in_events(events: Sequence[Json], change: Change) -> None:
    """Of a whole stream. If a text changes, its first piece takes all of it, and the rest none."""
    texts: list[list[_Slot]] = []
    growing: dict[Hashable, list[_Slot]] = {}
    for event in events:
        place = tuple(str(event.get(key)) for key in _PLACE)
        for slot in _slots(event):
            if "delta" in slot.path and slot.field in _TEXT and isinstance(slot.value, str):
                key = place, slot.path
                if key not in growing or _begins_another(slot, growing[key]):
                    growing[key] = []
                    texts.append(growing[key])
                growing[key].append(slot)
            else:
                slot.put(_changed(slot, change))
    for first, *rest in texts:
        whole = "".join(piece.value for piece in (first, *rest))
        if (masked := in_json_text(whole, change)) != whole:
            first.put(masked)
            for piece in rest:
                piece.put("")


def _begins_another(slot: _Slot, earlier: list[_Slot]) -> bool:
    """Gemini sends each tool call whole, with its name, and gives them all one index."""
    is_named = slot.field == "arguments" and isinstance(slot.holder, dict) and "name" in slot.holder
    last = earlier[-1].value.strip()
    return is_named and len(earlier) == 1 and last.startswith("{") and last.endswith("}")


def without_logprobs(value: Any) -> None:
    """They spell out the text as it was before it was masked."""
    if isinstance(value, dict) and value.get("logprobs"):
        value["logprobs"] = [] if isinstance(value["logprobs"], list) else None
    for item in value.values() if isinstance(value, dict) else value:
        if isinstance(item, dict | list):
            without_logprobs(item)


def _slots(holder: Any, field: str = "", path: tuple[Hashable, ...] = ()) -> Iterator[_Slot]:
    for at, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(at, str):
            if _OPAQUE.fullmatch(at):
                continue
            name, step = at, at
        else:  # a chunk lists only the choices and tool calls that it adds to
            name, step = field, str(value.get("index", at) if isinstance(value, dict) else at)
        if isinstance(value, str) or (isinstance(value, dict) and at in _FREE_FORM):
            yield _Slot(holder, at, name, (*path, step))
        elif isinstance(value, dict | list):
            yield from _slots(value, name, (*path, step))


def _changed(slot: _Slot, change: Change) -> object:
    if not isinstance(value := slot.value, str):
        return in_json(value, change)
    if slot.field not in _TEXT and (header := _DATA_URL.match(value)):
        return header[0] + _in_base64(value[header.end() :], header[1], change)
    if slot.field in _FILES and isinstance(slot.holder, dict):
        if slot.holder.get("type") == "text":
            return change(value)
        return _in_base64(value, str(slot.holder.get("media_type", "")), change)
    if slot.field in _MAY_BE_JSON:
        return in_json_text(value, change)
    return change(value) if slot.field in _TEXT else in_name(value, change)


def _in_base64(encoded: str, media_type: str, change: Change) -> str:
    try:
        content = b64decode(encoded, validate=True)
    except (binascii.Error, ValueError):
        return change(encoded)
    masked = in_file(content, media_type, change)
    return encoded if masked == content else b64encode(masked).decode()
