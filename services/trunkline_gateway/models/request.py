"""An agent's request to a model: what the gateway reads of it, and the few fields that it sets."""

import json
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

from trunkline.fleet.models import GatewayModel
from trunkline.models.prices import pricing
from trunkline_gateway.admission.metering import WantedCall
from trunkline_gateway.admission.reservations import Need
from trunkline_gateway.models.formats import CHAT, MESSAGES, Format
from trunkline_gateway.models.sizes import Size, size_of
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json

_MOST_COUNT = 10**9
_REFUSED = {
    "background": "the provider would give no counts; stream the response instead",
    "models": "it could reach a model that is not in the fleet file; use the entry's `fallback`",
    "fallbacks": "it could reach a model that is not in the fleet file; use the entry's `fallback`",
}
_NAMES_OF_A_LIMIT = "max_tokens", "max_completion_tokens"
_READ = {"model", "stream", "stream_options", "n", "max_output_tokens", *CHAT.limits, *_REFUSED}


def as_json(value: object) -> bytes:
    """Compact. Half of a surrogate pair is escaped, as it came."""
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    return text.encode(errors="backslashreplace")


@dataclass(frozen=True)
class ModelRequest:
    """A request as its agent sent it."""

    format: Format
    body: Json
    step: str = ""

    @classmethod
    def read(cls, format: Format, raw: bytes, step: str) -> Self:
        try:
            request = cls(format, json.loads(raw), step[:200])
            _ = request._compact
        except (ValueError, RecursionError):
            raise Invalid("bad request body: it is not JSON, or is nested too deeply") from None
        if problem := request._problem():
            raise Invalid(f"bad request body: {problem}")
        return request

    def _problem(self) -> str | None:
        if not isinstance(body := self.body, dict):
            return "it must be an object"
        if not isinstance(body.get("model"), str):
            return "`model` must be a name under `models` in the fleet file"
        if self.format.input and self.format.input not in body:
            return f"/{self.format.path} needs `{self.format.input}`"
        for key in body.keys() - _READ:
            if key.casefold() in _READ:  # a server that is written in Go would take it for ours
                return f"`{key.casefold()}` must be in small letters"
        for key in "n", *self.format.limits:
            value = body.get(key)
            if value is not None and not (type(value) is int and 0 < value <= _MOST_COUNT):
                return f"`{key}` must be a whole number from 1 to {_MOST_COUNT}"
        if not isinstance(body.get("stream"), bool | None):
            return "`stream` must be true or false"
        if not isinstance(body.get("stream_options"), dict | None):
            return "`stream_options` must be an object"
        refused = (f"`{key}` is not taken: {why}" for key, why in _REFUSED.items() if body.get(key))
        return next(refused, None)

    @property
    def model(self) -> str:
        return str(self.body["model"])

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream") and self.format.limits)

    @property
    def wants_usage(self) -> bool:
        return bool((self.body.get("stream_options") or {}).get("include_usage"))

    @cached_property
    def size(self) -> Size:
        return size_of(self._compact)

    def call_of(self, name: str, entry: GatewayModel) -> WantedCall:
        own = [self.body[key] for key in self.format.limits if self.body.get(key)]
        need = Need(
            least_input=self.size.least,
            most_input=self.size.most,
            output=max(own, default=entry.max_tokens if self.format.limits else 0),
            is_own_limit=bool(own),
            replies=self.body.get("n") or 1,
            dearer=self._dearer,
            price=pricing(entry),
        )
        body = partial(self._for_provider, entry)
        return WantedCall(
            model=name,
            name=entry.name,
            format=self.format.name,
            need=need,
            body=body,
            step=self.step,
        )

    @cached_property
    def _compact(self) -> bytes:
        return as_json(self.body)

    @property
    def _dearer(self) -> frozenset[str]:
        """OpenAI writes to its cache unasked, and Anthropic only when it is told to."""
        if b'"input_audio"' in self._compact:
            return frozenset({"input_audio"})
        if self.format is MESSAGES and b'"cache_control":' not in self._compact:
            return frozenset()
        long = {"cache_written_1h"} if b'"ttl":"1h"' in self._compact else set()
        return frozenset({"cache_written", *long})

    def _for_provider(self, entry: GatewayModel, limit: int) -> bytes:
        body: Json = self.body | {"model": entry.name}
        if self.format is CHAT:
            # OpenAI and others refuse a request that has both names for the limit.
            if entry.limit_field or not any(map(body.get, _NAMES_OF_A_LIMIT)):
                body = {key: value for key, value in body.items() if key not in _NAMES_OF_A_LIMIT}
                body[entry.token_limit_field] = limit
            if self.streams:
                body["stream_options"] = (body.get("stream_options") or {}) | {
                    "include_usage": True
                }
        elif self.format.limits:
            body[self.format.limits[0]] = limit
        if entry.reasoning_effort and self.format.effort:
            body = _with_default(body, self.format.effort, entry.reasoning_effort)
        return as_json(body)


def _with_default(holder: Json, path: tuple[str, ...], value: str) -> Json:
    key, given = path[0], holder.get(path[0])
    if path[1:] and isinstance(given, dict | None):
        return holder | {key: _with_default(given or {}, path[1:], value)}
    return holder | {key: value} if given is None else holder
