"""The guardrails on a call to a model: its prompt before it is admitted, and its whole reply."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from trunkline.fleet.guardrails import InputType
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.admission.metering import audit_call
from trunkline_gateway.callers import Caller
from trunkline_gateway.guardrails.check import Blocked, Check
from trunkline_gateway.guardrails.notes import note_verdicts
from trunkline_gateway.guardrails.prompts import in_body, in_events, without_logprobs
from trunkline_gateway.guardrails.texts import Change
from trunkline_gateway.hops import Hop
from trunkline_gateway.models.formats import EMBEDDINGS
from trunkline_gateway.models.meter import OpenCall
from trunkline_gateway.models.provider import Reply
from trunkline_gateway.models.request import ModelRequest, as_json
from trunkline_gateway.models.streams import Event, stream_for
from trunkline_protocols.errors import Invalid

_DATA_LINE = re.compile(rb"^(\xef\xbb\xbf)?data:[^\n]*\n?", re.MULTILINE)


@dataclass(frozen=True)
class ModelGuard:
    """The fleet's guardrails and the calling agent's own, for one call and all its tries."""

    _engine: TaskEngine[Hop]
    _check: Check
    _caller: Caller
    _request: ModelRequest

    @property
    def holds_replies(self) -> bool:
        """Whether nothing of a reply may be passed on, or stored, until `reply` has had it."""
        return self._request.format is not EMBEDDINGS and self._check.covers("response")

    async def prompt(self) -> ModelRequest:
        """The request as it may be stored and sent."""
        request = self._request
        if not self._check.covers("request"):
            return request
        if request.format is EMBEDDINGS and not _is_text(request.body["input"]):
            raise Invalid(
                "a guardrail cannot read `input` that is given as tokens; send it as text "
                "(in LangChain, set check_embedding_ctx_length=False)"
            )
        try:
            masked = await self._masks("request", lambda change: in_body(request.body, change))
        except Blocked as refusal:
            raise refusal.for_the_sender from None
        return replace(request) if masked else request  # a copy, which has measured nothing yet

    async def reply(self, reply: Reply, made: OpenCall, to_keep: bytes) -> Reply:
        """It has been paid for, so a refusal changes only what is stored, and invites no retry."""
        kept = json.loads(to_keep)
        events = (
            stream_for(self._request).feed(reply.body + b"\n\n") if self._request.streams else []
        )
        data = [event.data for event in events if event.data]

        def rewrite(change: Change) -> None:
            in_events(data, change)
            in_body(kept, change)

        try:
            masked = await self._masks("response", rewrite)
        except Blocked as refusal:
            made.end = made.end._replace(status=refusal.wire.kind)
            raise
        if masked:
            without_logprobs([kept, *data])
            to_keep = as_json(kept)
            reply = replace(reply, body=b"".join(map(_written, events)) if events else to_keep)
        made.end = made.end._replace(reply=to_keep)
        return reply

    async def error(self, theirs: Reply) -> Reply | None:
        """A provider's error can quote what its model wrote. None if it is not to be passed on."""
        with suppress(Blocked, ValueError, RecursionError):
            said = {"error": json.loads(theirs.body)}
            masked = await self._masks("response", lambda change: in_body(said, change))
            return replace(theirs, body=as_json(said["error"])) if masked else theirs
        return None

    async def _masks(self, input_type: InputType, rewrite: Callable[[Change], None]) -> bool:
        """Whether `rewrite`, which works in place, has changed anything. Raises `Blocked`."""
        masked = False

        def noting(change: Change) -> None:
            def noted(text: str) -> str:
                nonlocal masked
                masked |= (changed := change(text)) != text
                return changed

            rewrite(noted)

        try:
            await self._check.apply(input_type, noting)
        except Blocked as refusal:
            await self._engine.query(audit_call, self._caller, self._request.model, refusal)
            raise
        finally:
            await note_verdicts(self._engine, self._caller.parent, self._check)
        return masked


def _is_text(given: object) -> bool:
    return all(isinstance(each, str) for each in (given if isinstance(given, list) else [given]))


def _written(event: Event) -> bytes:
    """With its name and its id as they came."""
    if event.data is None:
        return event.raw
    lines = [*_DATA_LINE.sub(b"", event.raw).strip().splitlines(), b"data: " + as_json(event.data)]
    return b"\n".join(lines) + b"\n\n"
