"""Delivering a hop to its agent, and following it to its end with or without a client."""

import logging
import math
import time
from contextlib import aclosing

from trunkline import tracing
from trunkline.auth.tokens import Issuer
from trunkline.backoff import Backoff
from trunkline.tasks.board import Board
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column, current
from trunkline_gateway.registry import Member, Registry
from trunkline_gateway.registry.passes import Passes
from trunkline_gateway.relay import Sources, relay
from trunkline_protocols.a2a import (
    Event,
    Role,
    TaskArtifactUpdateEvent,
    TaskStatus,
)
from trunkline_protocols.a2a.parts import agent_message, data_of, text_of
from trunkline_protocols.a2a.tasks import (
    INPUT_REQUIRED,
    SETTLED,
    WAITING,
    WORKING,
    error_status,
    provenance_of,
    reaches,
    status,
    status_event,
)
from trunkline_protocols.errors import (
    Failed,
    TrunklineError,
    Unauthenticated,
    Unavailable,
    Unreachable,
)
from trunkline_protocols.extension import PARENT_HEADER, URI

log = logging.getLogger(__name__)
_READ_PATIENCE = 3
_RESTART_PATIENCE = 20
"""Seconds for which a read waits for an agent that broke off, or that is starting as we are."""


class Forwarder:
    def __init__(
        self, board: Board[Hop], registry: Registry, issuer: Issuer, token_seconds: int
    ) -> None:
        self._board = board
        self._registry = registry
        self._issuer = issuer
        self._passes = Passes(registry)
        self._token_seconds = token_seconds
        self._started_ns = time.time_ns()

    async def headers(self, hop: Hop) -> dict[str, str]:
        """A fresh token for each delivery, good at this one agent only."""
        member = self._registry.member(hop.agent)
        token = member.token(self._issuer, hop.claims, self._token_seconds)
        declared = {k: v for k, v in hop.held.headers.items() if k in member.entry.headers}
        ours = {
            "Authorization": f"Bearer {token}",
            PARENT_HEADER: hop.handle,
            tracing.HEADER: hop.traceparent,
            "A2A-Extensions": URI,
        }
        return declared | ours | await self._passes.headers(hop.agent, member.entry)

    async def forward(self, hop: Hop) -> TaskStatus:
        """The status in which the agent left the task, or the reason why it did not answer."""
        resumed = hop.task.status.timestamp.ToNanoseconds() < self._started_ns
        promised = hop.committed or hop.approval_id is not None
        untouched = not (resumed or promised)
        patience = _RESTART_PATIENCE if resumed else _READ_PATIENCE
        backoff = Backoff(math.inf if promised or hop.effect == "write" else patience)
        said = ""
        while True:
            try:
                if outcome := await self._attempt(hop, self._registry.member(hop.agent)):
                    return outcome
                backoff.progressing()
                await backoff.wait()
            except TrunklineError as error:
                if untouched and isinstance(error, Unreachable):
                    return _undelivered(hop, error)
                unsure = Unavailable | Failed | Unauthenticated if hop.committed else Unavailable
                if not (isinstance(error, unsure) and await backoff.wait()):
                    return error_status(error)
                if said != (said := f"{error}; trying again"):
                    log.warning("task %s: %s", hop.id, said)
                    self._board.publish(
                        status_event(hop.task, status(WORKING, agent_message(said)))
                    )
            untouched = False

    async def _attempt(self, hop: Hop, member: Member) -> TaskStatus | None:
        """Send the outbox or, once the agent has it, follow its task. None if it is still at it."""
        remote, headers = member.remote(hop.version_key), await self.headers(hop)
        if hop.outbox and hop.upstream_id and hop.signing_in:
            theirs = await remote.get(hop.upstream_id, headers)
            if theirs.status.state not in WAITING:
                hop.outbox = None  # it saw the user sign in, and went on by itself
        once_only = member.foreign and hop.effect == "write" and hop.outbox is not None
        if hop.outbox is None:
            events = remote.follow(hop.upstream_id, headers)
        elif hop.sent:
            raise Failed(f"{hop.agent} broke off, and may or may not have done what it was sent")
        else:
            events = remote.send(hop.outbox, headers)
        outcome = None
        try:
            if once_only:
                await self._note(hop, sent=True)
            async with aclosing(events):
                async for event in events:
                    if hop.outbox is not None:
                        hop.outbox = None
                        hop.upstream_id = getattr(event, "task_id", None) or getattr(
                            event, "id", ""
                        )
                        if once_only:
                            await self._note(hop, sent=False)
                    for update in relay(hop, event, await self._sources(hop, member, event)):
                        self._board.publish(update)
                    if not isinstance(event, TaskArtifactUpdateEvent):
                        outcome = event.status if event.status.state in SETTLED else None
        except Unreachable:
            if once_only:
                await self._note(hop, sent=False)
            raise
        if hop.outbox is not None:
            raise Failed(f"{hop.agent} closed its stream without answering")
        return outcome

    async def _sources(self, hop: Hop, member: Member, event: Event) -> Sources:
        """A foreign agent does not report whom it called, but each call crossed the gateway."""
        if not member.foreign:
            return None
        has_result = isinstance(event, TaskArtifactUpdateEvent) or reaches(event, SETTLED)
        if not (has_result and self._registry.credentials.has(hop.agent)):
            return ()
        beneath = (column.root_id == hop.root_id) & (column.parent_id == hop.id) & ~IS_OPEN
        children = await self._board.commit(Hops.where, beneath)
        return tuple(
            provenance_of(each.task) for each in children if each.principal.via == hop.agent
        )

    async def _note(self, hop: Hop, *, sent: bool) -> None:
        """Only for an agent that would repeat a write. Any other is sent the outbox again."""

        def note(hops: Hops) -> None:
            stored = current(hops, hop)
            stored.sent, stored.outbox, stored.upstream_id = sent, hop.outbox, hop.upstream_id
            hops.save(stored, moved=False)

        await self._board.commit(note)
        hop.sent = sent


def _undelivered(hop: Hop, error: Unreachable) -> TaskStatus:
    """A new request fails. An answer leaves its question open, so that the task is not lost."""
    asked = [message for message in hop.task.history if message.role == Role.ROLE_AGENT]
    if not (hop.upstream_id and asked):
        return error_status(error)
    notice = f"{error}. Please answer again shortly.\n"
    again = agent_message(notice + text_of(asked[-1]).removeprefix(notice), data_of(asked[-1]))
    return status(INPUT_REQUIRED, again)
