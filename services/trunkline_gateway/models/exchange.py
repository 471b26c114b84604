"""One admitted call: sent to its provider, passed back as it comes, and counted."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import aiohttp

from trunkline.api.models import Basis
from trunkline.models.prices import Tokens
from trunkline_gateway.admission.metering import Settlement
from trunkline_gateway.models.formats import EMBEDDINGS
from trunkline_gateway.models.meter import OpenCall
from trunkline_gateway.models.outlet import Outlet
from trunkline_gateway.models.provider import NoReply, Provider, Reply
from trunkline_gateway.models.request import ModelRequest
from trunkline_gateway.models.sizes import BYTES_PER_TOKEN
from trunkline_gateway.models.streams import Babble, Stream, stream_for
from trunkline_protocols.a2a.replies import aside_if_heavy
from trunkline_protocols.a2a.transport import EVENTS
from trunkline_protocols.errors import Canceled, TimedOut, TrunklineError, Unavailable
from trunkline_protocols.extension import Json

CALL_HEADER = "Trunkline-Call"
_UNBUFFERED = {"content-type": EVENTS, "cache-control": "no-store", "x-accel-buffering": "no"}


@dataclass
class Exchange:
    """A request and its reply. However it ends, `made.end` says what it is to be charged."""

    request: ModelRequest
    provider: Provider
    made: OpenCall
    outlet: Outlet
    holds: bool = False
    """A guardrail is to see the reply first, so none of it is passed on or stored from here."""
    held: bytes = b""
    """What would have been stored."""
    _stream: Stream | None = None

    async def run(self, headers: Mapping[str, str], deadline: float, seconds: float) -> Reply:
        """Gives all that is left to send, which waits until the call has been settled."""
        streams, path = self.request.streams, self.request.format.path
        try:
            async with (
                self.outlet.until(deadline, streams=streams),
                self.provider.asking(path, headers, self.made.admitted.body) as response,
            ):
                headers = self.provider.headers_of(response)
                headers[CALL_HEADER] = self.made.admitted.call.id
                if streams and response.content_type != "application/json":
                    return await self._streamed(response, headers | _UNBUFFERED)
                return await self._whole(response, headers)
        except TimeoutError:
            begun = self.outlet.begun or (self.holds and self._stream and self._stream.begun)
            failure = NoReply(self._why_cut_short(seconds), "estimate" if begun else "reservation")
        except Babble:
            failure = self.provider.babble(f"was not a stream of /{path}")
        except NoReply as given:
            failure = given
        reply = self._stream.reply() if self._stream and self._stream.begun else {}
        self._end(
            failure.error.wire.kind,
            failure.basis,
            reply,
            failure.theirs.body if failure.theirs else None,
        )
        raise failure

    def _why_cut_short(self, seconds: float) -> TrunklineError:
        if self.outlet.gone:
            return Canceled("the caller hung up")
        if self.outlet.stopped:
            return self.provider.failure(Unavailable, "the gateway shut down while it was asked")
        return self.provider.failure(TimedOut, f"it took over {seconds:g} s; raise its `seconds`")

    async def _whole(self, response: aiohttp.ClientResponse, headers: dict[str, str]) -> Reply:
        format, pieces = self.request.format, self.provider.pieces(response)
        body = self.provider.without_key(b"".join([piece async for piece in pieces]))
        reply = await aside_if_heavy(len(body), lambda: _object_in(body))
        if not isinstance(reply.get(format.output), list):
            raise self.provider.babble(f"was not a reply of /{format.path}")
        kept = _dumped(reply | {"data": []}) if format is EMBEDDINGS else body
        self._end("ok", "provider", reply, kept)
        if self.request.streams:
            raise replace(self.provider.babble("was not streamed"), basis="provider")
        return Reply(200, headers | {"content-type": "application/json"}, body)

    async def _streamed(self, response: aiohttp.ClientResponse, headers: dict[str, str]) -> Reply:
        """The caller is sent nothing until an event has come, so until then it can be retried."""
        stream = self._stream = stream_for(self.request)
        due = bytearray()
        async for piece in self.provider.pieces(response):
            try:
                events = stream.feed(piece)
            except Babble:
                if piece:
                    raise
                break  # it was cut off within an event
            due += self.provider.without_key(b"".join(event.raw for event in events))
            if stream.ended:
                break
            if stream.begun and due and not self.holds:
                if not self.outlet.begun:
                    await self.outlet.begin(200, headers)
                await self.outlet.write(bytes(due))
                due.clear()
        if stream.error:
            failure = self.provider.error_event(stream.error, billed=stream.begun)
            if self.outlet.begun:
                failure.theirs = Reply(200, headers, self.provider.error_without_key(bytes(due)))
            raise failure
        if not stream.begun:
            raise Babble
        if not (stream.whole or stream.ended):
            why = "its stream was cut off before the reply had ended"
            raise NoReply(self.provider.failure(Unavailable, why), "estimate")
        self._end("ok", "provider", stream.reply(), None)
        return Reply(200, headers, bytes(due))

    def _end(self, status: str, basis: Basis, reply: Json, kept: bytes | None) -> None:
        if self.made.end.basis == "provider":  # a whole reply that cannot be passed on
            self.made.end = self.made.end._replace(status=status)
            return
        counted, used = self.request.format.counted(reply), None
        if reply:
            kept = self.provider.without_key(kept if status == "ok" and kept else _dumped(reply))
        if counted and (status == "ok" or (self._stream and self._stream.whole)):
            basis, used = "provider", counted
        elif basis == "unbilled":
            used = Tokens(0, 0)
        elif basis != "reservation":
            basis, used = "estimate", self._estimate(reply, counted)
        if status == "ok" and reply.get("status") == "failed":  # the responses format, with a 200
            status = "unavailable"
        if self.holds:
            self.held, kept = kept or b"", None
        self.made.end = Settlement(status, basis, used, kept)

    def _estimate(self, reply: Json, so_far: Tokens | None) -> Tokens:
        """From the sizes of what went and came, where the provider has not said more."""
        format, reserved = self.request.format, self.made.admitted.call.used
        known = so_far or Tokens(min(self.request.size.likely, reserved.input), 0)
        written = -(-_bytes_in(reply.get(format.output)) // BYTES_PER_TOKEN)
        return replace(known, output=max(known.output, min(written, reserved.output)))


def _object_in(body: bytes) -> Json:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def _dumped(reply: Json) -> bytes:
    return json.dumps(reply, ensure_ascii=False).encode(errors="backslashreplace")


def _bytes_in(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_bytes_in, value.values() if isinstance(value, dict) else value))
    return len(value.encode(errors="replace")) if isinstance(value, str) else 0
