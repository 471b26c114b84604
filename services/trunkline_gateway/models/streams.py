"""Reading a provider's event stream as it passes: whole events, its end, and the reply so far."""

import json
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, NamedTuple

from trunkline_gateway.models.formats import CHAT, RESPONSES
from trunkline_gateway.models.request import ModelRequest
from trunkline_protocols.extension import Json

_EVENT_END = re.compile(rb"\r?\n\r?\n")
_DATA = re.compile(rb"^data: ?([^\r\n]*)", re.MULTILINE)
_DONE = b"[DONE]"
_TEXTS = {"content", "refusal", "arguments", "reasoning", "reasoning_content", "transcript"}
_TEXTS |= {"text", "thinking", "partial_json", "data"}
"""The fields that a stream gives in pieces."""


class Babble(Exception):
    """An event that is not of the format."""


class Event(NamedTuple):
    """One event, as its bytes and as the object in its `data`, if it has one."""

    raw: bytes
    data: Json | None


class Stream(ABC):
    """One streamed reply. It is fed the provider's bytes, and gives the events to pass on."""

    def __init__(self) -> None:
        self.begun = False
        """It has had an event with data, other than an error."""
        self.whole = False
        """The model has finished, whether or not the provider has said all."""
        self.ended = False
        """The last event has come."""
        self.error: Json | None = None
        """The event in which the provider gave up, if it did."""
        self._buffer = bytearray()

    def feed(self, piece: bytes) -> list[Event]:
        """Pass b"" at the end, since some servers leave their last event open."""
        buffer, events, start = self._buffer, [], 0
        searched = max(0, len(buffer) - 3)
        buffer += piece or b"\n\n"
        for end in [found.end() for found in _EVENT_END.finditer(buffer, searched)]:
            raw, start = bytes(buffer[start:end]), end
            if not self.ended and raw.strip() and (event := self._event(raw)):
                events.append(event)
        del buffer[:start]
        return events

    def _event(self, raw: bytes) -> Event | None:
        if not (text := b"\n".join(_DATA.findall(raw.removeprefix(b"\xef\xbb\xbf"))).strip()):
            return Event(raw, None)
        if text == _DONE:
            self.ended = True
            return Event(raw, None)
        try:
            data = json.loads(text)
            if data.get("error") or data.get("type") == "error":
                self.error, self.ended = data, True
                return Event(raw, data)
            if not self._take(data):
                return None
        except (ValueError, RecursionError, TypeError, AttributeError, LookupError):
            raise Babble from None
        self.begun = True
        return Event(raw, data)

    @abstractmethod
    def _take(self, data: Json) -> bool:
        """Says whether the caller is to have it."""

    @abstractmethod
    def reply(self) -> Json:
        """What has come so far, as a reply that was not streamed would have it."""


def stream_for(request: ModelRequest) -> Stream:
    if request.format is CHAT:
        return _Chat(request.wants_usage)
    return _Responses() if request.format is RESPONSES else _Messages()


class _Chat(Stream):
    def __init__(self, wants_usage: bool) -> None:
        super().__init__()
        self._wants_usage = wants_usage
        self._top: Json = {}
        self._choices: dict[object, Json] = {}

    def _take(self, data: Json) -> bool:
        choices = (data.get("choices") if data.get("usage") else data["choices"]) or ()
        self._top |= {key: value for key, value in data.items() if value}
        for choice in choices:
            into = self._choices.setdefault(index := choice.get("index", 0), {"index": index})
            _merge(into.setdefault("message", {}), choice.get("delta") or {})
            if reason := choice.get("finish_reason"):
                into["finish_reason"] = reason
                self.whole = all("finish_reason" in each for each in self._choices.values())
        # A client that did not ask for the counts may expect a choice in every chunk.
        return bool(choices) or self._wants_usage or not data.get("usage")

    def reply(self) -> Json:
        choices = _joined(list(self._choices.values()))
        return self._top | {"object": "chat.completion", "choices": choices}


class _Responses(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._response: Json = {}
        self._pieces = _Pieces()

    def _take(self, data: Json) -> bool:
        kind = data["type"]
        if isinstance(response := data.get("response"), dict):
            self._response = response
            ends = ("response.completed", "response.incomplete", "response.failed")
            self.whole = self.ended = kind in ends
        elif kind.endswith(".delta") and isinstance(data.get("delta"), str):
            self._pieces.append(data["delta"])
        return True

    def reply(self) -> Json:
        so_far = {} if self.whole else {"output": [{"text": "".join(self._pieces)}]}
        return self._response | so_far


class _Messages(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {}
        self._usage: Json = {}
        self._blocks: dict[object, Json] = {}

    def _take(self, data: Json) -> bool:
        match data["type"]:
            case "message_start":
                self._message = dict(data["message"])
                self._usage = dict(self._message.get("usage") or {})
            case "content_block_start":
                _merge(self._blocks.setdefault(data["index"], {}), data["content_block"])
            case "content_block_delta":
                delta = {key: value for key, value in data["delta"].items() if key != "type"}
                if "citation" in delta:
                    delta["citations"] = [delta.pop("citation")]
                _merge(self._blocks.setdefault(data["index"], {}), delta)
            case "message_delta":  # its counts are the totals so far, so they are never added
                self._message |= data["delta"]
                self._usage |= {k: v for k, v in (data.get("usage") or {}).items() if v is not None}
                self.whole = bool(self._message.get("stop_reason"))
            case "message_stop":
                self.whole = self.ended = True
        return True

    def reply(self) -> Json:
        content = _joined(list(self._blocks.values()))
        for block in content:
            with suppress(KeyError, TypeError, ValueError, RecursionError):
                block["input"] = json.loads(block["partial_json"] or "{}")
                del block["partial_json"]
        return self._message | {"content": content, "usage": self._usage}


class _Pieces(list[str]):
    """A text that is still growing."""


def _merge(into: Json, delta: Json) -> None:
    for key, value in delta.items():
        known = into.get(key)
        # Mistral gives `content` as text in some chunks, and as a list of parts in others.
        if isinstance(known, _Pieces) and isinstance(value, list) and value:
            into[key] = [{"type": "text", "text": known}] if any(known) else []
            _merge_items(into[key], value)
        elif type(known) is list and known and isinstance(value, str):
            known.append({"type": "text", "text": value})
        elif key in _TEXTS and isinstance(value, str):
            into[key] = known = known if isinstance(known, _Pieces) else _Pieces()
            known.append(value)
        elif isinstance(value, dict):
            _merge(into.setdefault(key, {}), value)
        elif isinstance(value, list):
            _merge_items(into.setdefault(key, []), value)
        elif value is not None and value != "":
            into[key] = value


def _merge_items(into: list[Any], items: list[Any]) -> None:
    """An item with an `index`, such as a tool call, goes on from the last one that had it."""
    for item in items:
        if not (isinstance(item, dict) and "index" in item):
            into.append(item)
            continue
        earlier = (each for each in reversed(into) if each.get("index") == item["index"])
        if (known := next(earlier, None)) is None or item.get("id") not in (
            None,
            "",
            known.get("id"),
        ):
            into.append(known := {})
        _merge(known, item)


def _joined(value: Any) -> Any:
    if isinstance(value, _Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: _joined(each) for key, each in value.items()}
    return list(map(_joined, value)) if isinstance(value, list) else value
