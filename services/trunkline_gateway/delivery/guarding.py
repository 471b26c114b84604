"""The guardrails' part in a delivery: what the gateway adds to a request, and all that comes back.

While any guardrail checks an agent's responses, its turn is held back until it ends. Only then can
a guardrail see a value that was split between chunks, or block an answer before any of it is read.
"""

from google.protobuf.struct_pb2 import Struct

from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.guardrails.check import WITHHELD, Blocked, Check
from trunkline_gateway.guardrails.parts import METADATA, in_holder, in_struct
from trunkline_gateway.guardrails.replies import Reply, check_onward, check_reply
from trunkline_gateway.guardrails.texts import Change
from trunkline_gateway.hops import Hop
from trunkline_protocols import a2a
from trunkline_protocols.a2a import TaskStatus, tasks
from trunkline_protocols.a2a.parts import agent_message, copy, text_of
from trunkline_protocols.extension import CARRIED, CONTEXT, HISTORY, IN_DOUBT, Provenance

_ADDED = (CARRIED, CONTEXT, HISTORY)
"""The gateway reads these from other tasks, which an agent's own guardrails have not seen."""


class ReplyGuard:
    """What stands between an agent and its task for one turn, if any guardrail applies."""

    def __init__(self, hop: Hop, engine: TaskEngine[Hop], check: Check) -> None:
        self.check = check
        self.refusal: Blocked | None = None
        self.holds = check.covers("response")
        self.hop = hop.with_task(copy(hop.task)) if self.holds else hop
        """With the task that the agent's events are to go to."""
        self._task = hop.task
        self._engine = engine
        self._progress: list[a2a.Message] = []
        self._positions: dict[str, int] = {}
        self._said_last: dict[str, bool] = {}
        """By artifact, whether its latest chunk said so. Clients tell tokens from results by it."""

    async def check_outbox(self) -> None:
        """Raises `Blocked` or, if it may be too late to refuse, leaves the additions out."""
        hop, own = self.hop, self.check.without_the_fleets()
        if not (hop.content.outbox and own.covers("request")):
            return
        message = hop.content.outbox.message
        callers = [each.message_id[:100] for each in hop.turns if each.role == a2a.Role.ROLE_USER]
        is_from_us = not message.message_id.startswith(tuple(callers[-1:]))

        def rewrite(change: Change) -> None:
            if is_from_us and hop.delivery.upstream_id:  # such as how its own calls have ended
                for part in message.parts:
                    if part.text:
                        part.text = change(part.text)
            for key in _ADDED:
                if key in message.metadata:
                    in_struct(message.metadata.fields[key], change, METADATA.get(key))

        try:
            await own.apply("request", rewrite)
        except Blocked:
            if not (hop.takeovers or _is_approved(hop) or hop.delivery.upstream_id):
                raise
            rewrite(lambda _: WITHHELD)
            for key in _ADDED:
                message.metadata.fields.pop(key, None)

    async def publish(self, update: a2a.Update) -> None:
        """Only a kit service's progress goes on at once: another agent's may be tokens."""
        if not self.holds:
            self._engine.publish(update)
        elif isinstance(update, a2a.TaskArtifactUpdateEvent):
            tasks.fold(self.hop.task, update, self._positions)
            self._said_last[update.artifact.artifact_id] = update.last_chunk
        elif (said := update.status.message).parts and said != self.hop.task.status.message:
            self.hop.task.status.CopyFrom(update.status)
            member = self.check.config.members.get(self.hop.agent)
            if member and member.kit:
                await self._pass_progress(copy(said))
            else:
                self._hold_progress(copy(said))

    def _hold_progress(self, said: a2a.Message) -> None:
        """One that the next begins with may stop in the middle of a value."""
        if self._progress and text_of(said).startswith(text_of(self._progress[-1]) or "\0"):
            self._progress.pop()
        self._progress.append(said)

    async def _pass_progress(self, said: a2a.Message) -> None:
        """A refusal takes effect when the turn ends, so that no write is cut off half way."""
        if self.refusal:
            return
        try:
            await self.check.apply("response", lambda change: in_holder(said, change))
        except Blocked as refusal:
            self.refusal = refusal
        else:
            self._show(said)

    def _show(self, said: a2a.Message) -> None:
        self._engine.publish(tasks.status_event(self._task, tasks.status(tasks.WORKING, said)))

    async def release(self, outcome: TaskStatus, hop: Hop) -> TaskStatus:
        """Pass on what was held, and give the turn's outcome. `hop` is as the turn has left it."""
        held = self.hop.task
        earlier = {each.artifact_id: each for each in self._task.artifacts}
        new = [each for each in held.artifacts if each != earlier.get(each.artifact_id)]
        known = self._task.metadata.fields
        said = {k: v for k, v in held.metadata.fields.items() if k != "hop" and v != known.get(k)}
        reply = Reply(self._progress, new, Struct(fields=said), copy(outcome))
        try:
            if self.holds and not self.refusal:
                await check_reply(self.check, reply)
            if not self.refusal:
                await check_onward(self.check, reply.outcome, held.artifacts)
        except Blocked as refusal:
            self.refusal = refusal
        if self.refusal or not held.artifacts:  # or they could pass for a result
            del self._task.artifacts[:]
        if self.refusal:
            return _in_its_place(outcome, hop, self.refusal)
        for message in self._progress:
            if any(part.text or not part.HasField("text") for part in message.parts):
                self._show(message)
        for artifact in new:
            last = self._said_last.get(artifact.artifact_id, True)
            self._engine.publish(tasks.artifact_event(self._task, artifact, last=last))
        self._task.metadata.MergeFrom(reply.metadata)
        return reply.outcome


def _is_approved(hop: Hop) -> bool:
    return hop.consent.committed or hop.consent.approval_id is not None


def _in_its_place(outcome: TaskStatus, hop: Hop, refusal: Blocked) -> TaskStatus:
    """A reply can be withheld, but a change cannot, so nobody is told that one was not made."""
    why, is_done = str(refusal).rstrip("."), outcome.state == tasks.COMPLETED
    if hop.effect != "write":
        return tasks.error_status(refusal)
    if is_done and _is_approved(hop):
        done = f"{hop.skill} was done, and its result is withheld. {why}."
        return tasks.status(tasks.COMPLETED, agent_message(done))
    extent = "had finished, and any change that it made stands"
    said = f"{why}. {hop.agent} {extent if is_done else 'may have made a change'}."
    in_doubt = Provenance(agent=hop.agent, uncertainty=(IN_DOUBT,)).model_dump(mode="json")
    return tasks.error_status(Blocked(said, provenance=in_doubt))
