"""Delivering a hop to an MCP server, as a `tools/call`.

A write is noted as sent before it leaves. After that, only the server's own word that it did not
run, or its own request to be called again with an answer, lets it leave again.
"""

import logging
import math

from trunkline.concurrency import Backoff
from trunkline.fleet.tools import CONNECT
from trunkline.frozen import replace
from trunkline.tasks.engine import TaskEngine
from trunkline.telemetry import tracing
from trunkline_gateway.delivery import tool_replies
from trunkline_gateway.delivery.guarding import ReplyGuard
from trunkline_gateway.delivery.parked import OpenCall, ParkedCalls
from trunkline_gateway.delivery.sending import Sender
from trunkline_gateway.hop_parts import DeliveryState, ToolCall
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Registry, Snapshot
from trunkline_gateway.tool_servers.sessions import FRESH_SECONDS
from trunkline_gateway.tool_servers.users import Refusal
from trunkline_protocols.a2a import Event, TaskStatus, tasks
from trunkline_protocols.a2a.replies import BadReply
from trunkline_protocols.errors import (
    Invalid,
    Limited,
    Refused,
    TrunklineError,
    Unavailable,
    Unreachable,
)
from trunkline_protocols.extension import Json
from trunkline_protocols.mcp import questions, results
from trunkline_protocols.mcp.outbound.calls import Asked, Progress
from trunkline_protocols.mcp.outbound.wire import RpcError, Unauthorized

log = logging.getLogger(__name__)
_READ_TRIES, _MOST_REFUSALS, _MOST_ROUNDS = 3, 2, 20
_RESTART_PATIENCE = 20


class ToolSender(Sender):
    """The delivery of one turn of a hop to a tool server."""

    def __init__(
        self,
        hop: Hop,
        engine: TaskEngine[Hop],
        registry: Registry,
        parked: ParkedCalls,
        guard: ReplyGuard | None,
    ) -> None:
        super().__init__(hop, engine, registry, guard)
        self._parked = parked
        self._call = hop.content.tool_call or tool_replies.first_call(hop)
        self._open: OpenCall | None = None
        self._has_left = False
        """The request has left in this turn, and may have run."""

    async def _keep_trying(self) -> TaskStatus:
        hop = self.hop
        if hop.delivery.state is DeliveryState.SENT:
            return tool_replies.in_doubt(
                hop, f"the gateway was stopped while it called {hop.agent}"
            )
        if self._call.replica and not (parked := self._parked.take(hop.id)):
            await self._parked.hand_over(hop.id, self._call.replica)
            if hop.effect == "write":
                return tool_replies.in_doubt(hop, f"the call in which {hop.agent} asked was lost")
            self._call = ToolCall(arguments=self._call.arguments)  # it will ask again
        elif self._call.replica:
            self._open = parked
        try:
            outcome = await self._answered_or_called()
            if outcome.state in tasks.WAITING:
                self._pause()
            return outcome
        finally:
            await self._stop_agent()

    async def _stop_agent(self) -> None:
        if self._open:
            self._open.withdraw()

    def _pause(self) -> None:
        """What the next turn needs is stored with this one's outcome."""
        if self._open:
            self._parked.park(self.hop.id, self._open)
            self._open = None
        at = replace(self.hop.delivery, upstream_id=self.hop.id)
        content = replace(self.hop.content, tool_call=self._call)
        self.advance(replace(self.hop, delivery=at, content=content))

    async def _answered_or_called(self) -> TaskStatus:
        if self._call.questions and (outbox := self.hop.content.outbox):
            try:
                self._call = tool_replies.with_answer(self._call, outbox.message)
            except Invalid as error:
                return await self._ask(str(error))
        if self._call.questions:
            return await self._ask()
        if self._call.only_links and any(
            each["action"] != "accept" for each in self._call.answers.values()
        ):
            return tasks.error_status(Refused(f"{self.hop.skill} needs its link to be visited"))
        return await self._called()

    async def _called(self) -> TaskStatus:
        """Each try takes a new snapshot, since an approved call waits for its server."""
        hop, refused, refusals, tries = self.hop, None, 0, 1
        promised = hop.consent.committed or hop.consent.approval_id is not None
        backoff = Backoff(math.inf if promised else _RESTART_PATIENCE if hop.takeovers else 0)
        while True:
            config, users = self._registry.current, self._registry.tool_servers.users
            try:
                listing = config.listing(hop.agent)
                users = users if listing.entry.signs_users_in else None
                token = await users.bearer(self.hop, config, refused) if users else None
            except TrunklineError as error:
                return tasks.error_status(error)
            if isinstance(token, TaskStatus):
                return token
            instance, refused = listing.versions[0].speaker, None
            try:
                with instance.counting():
                    outcome = await self._attempt(config, token or "")
                instance.answered()
                return outcome
            except BadReply:
                raise
            except Unauthorized as error:
                if not users or refusals >= _MOST_REFUSALS or self._has_left:
                    return await self._failed(error)
                refused, refusals = (
                    Refusal(token or "", error.status, error.challenge),
                    refusals + 1,
                )
            except Unavailable as error:
                is_worth_it = tries < _READ_TRIES and not isinstance(error, Limited)
                if self._has_left and hop.effect == "read" and is_worth_it:
                    await self._stop_agent()
                    self._has_left, tries = False, tries + 1
                    self._call, self._open = ToolCall(arguments=self._call.arguments), None
                elif self._has_left or not await backoff.wait():
                    return await self._failed(error)
                elif not self.stalled:
                    self.stalled = True
                    self._relay.notice(f"{hop.agent} is unavailable; trying again")
            except TrunklineError as error:
                return await self._failed(error)

    async def _attempt(self, config: Snapshot, token: str) -> TaskStatus:
        hop, servers = self.hop, self._registry.tool_servers
        credential = await servers.credential(hop.agent, config.listing(hop.agent).entry, token)
        if self._open:
            self._open.session.present(credential)
            return await self._follow(await self._send_answers(self._open))
        kept = servers.session(hop.agent, config, hop.principal.id if token else "")
        # A write lists first, which also finds a lost session before the write could be lost in it.
        is_known = hop.effect == "read" and kept.has_listed(hop.delivery.agent_version)
        ready = await kept.ready(credential, max_age=FRESH_SECONDS if is_known else 0)
        if not (is_known and ready.listed is kept.taken_up):
            await servers.take_up(hop.agent, ready.listed, by_user=bool(token))
            kept.taken_up = ready.listed
        if (hop.delivery.agent_version, hop.skill) == (CONNECT, f"{hop.agent}.{CONNECT}"):
            return await self._passed(tool_replies.connected(self._registry.current, hop.agent))
        tool = tool_replies.definition_for(hop, self._registry.current, ready.digests)
        for _ in range(_MOST_ROUNDS):
            params = self._call.params | {"_meta": {tracing.HEADER: hop.lineage.traceparent}}
            try:
                async with (session := ready.session).calls.turn_of(tool["name"]):
                    await self._leaving()
                    self._open = OpenCall(session, session.call(tool, params, self._limit))
                    outcome = await self._follow(self._open)
            except (Unreachable, Unauthorized):
                kept.doubt()
                await self._stayed(hop)
                raise
            except Unavailable:
                kept.doubt()
                raise
            except RpcError:  # which is how many older servers say that a session is gone
                if hop.effect == "read" and await kept.has_replaced(session):
                    raise Unavailable(f"{hop.agent} has ended the gateway's session") from None
                raise
            if outcome.state != tasks.WORKING:
                return outcome
        raise BadReply(f"{hop.agent} asked to be called again {_MOST_ROUNDS} times")

    async def _leaving(self) -> None:
        self.stalled = False
        if self.hop.effect == "write" or self.hop.consent.approval_id:
            state = DeliveryState.SENT if self.hop.effect == "write" else self.hop.delivery.state
            at = replace(self.hop.delivery, state=state, upstream_id=self.hop.id)
            await self._store(replace(self.hop, delivery=at))
        self._has_left = True

    async def _stayed(self, before: Hop) -> None:
        """It is known not to have run."""
        self._has_left, self._open = False, None
        if self.hop.delivery.state is DeliveryState.SENT:
            at = replace(self.hop.delivery, state=before.delivery.state)
            at = replace(at, upstream_id=before.delivery.upstream_id)
            await self._store(replace(self.hop, delivery=at))

    async def _send_answers(self, open: OpenCall) -> OpenCall:
        await self._leaving()
        ((key, answer),) = self._call.answers.items()
        await open.session.answer(open.call, tool_replies.question_id(key), answer)
        return open

    async def _follow(self, open: OpenCall) -> TaskStatus:
        """WORKING if the server wants the call made again."""
        while isinstance(event := await open.call.events.get(), Progress):
            working = tasks.status(tasks.WORKING, results.progress_message(event.params))
            await self._pass_on(tasks.status_event(self._relay.task, working))
        if isinstance(event, Asked):
            self._call = tool_replies.asked_within(self.hop, self._call, event)
            self._call = self._call.model_copy(update={"replica": self._engine.replicas.id})
            return await self._ask()
        self._open = None
        if again := tool_replies.to_call_again(self.hop, self._call, event):
            self._call = again
            return await self._ask() if again.questions else tasks.status(tasks.WORKING)
        failed = isinstance(event, TrunklineError) or event.get("isError")
        if failed and open.call.crossed and self.hop.effect == "read":
            raise Unavailable(f"{self.hop.agent} asked two callers at once; call it again")
        if isinstance(event, TrunklineError):
            raise event
        return await self._passed(event)

    async def _passed(self, result: Json) -> TaskStatus:
        artifact, outcome = tool_replies.ending(self.hop, result)
        await self._pass_on(tasks.artifact_event(self._relay.task, artifact))
        return outcome

    async def _ask(self, preface: str = "") -> TaskStatus:
        question = next(iter(self._call.questions.values()))
        asked = tasks.status(
            tasks.INPUT_REQUIRED, questions.asking(self.hop.agent, question, preface)
        )
        await self._pass_on(tasks.status_event(self._relay.task, asked))
        return asked

    async def _failed(self, error: TrunklineError) -> TaskStatus:
        log.warning(
            "task %s: the call of %s failed (%s)", self.hop.id, self.hop.skill, error.wire.kind
        )
        outcome = tool_replies.failure(self.hop, error, has_left=self._has_left)
        await self._pass_on(tasks.status_event(self._relay.task, outcome))
        return outcome

    async def _pass_on(self, event: Event) -> None:
        await self._relay.pass_on(event, self._registry.current)
