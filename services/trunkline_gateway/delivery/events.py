"""An agent's events, as updates to the public task, for as long as they are fit to be."""

import asyncio
from collections.abc import Iterator

import sqlalchemy as sa
from google.protobuf.message import DecodeError

from trunkline.concurrency import persist
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.admission.ids import MOST_REFERENCES
from trunkline_gateway.delivery.guarding import ReplyGuard
from trunkline_gateway.hops import IS_OPEN, Hop, Hops, column
from trunkline_gateway.registry import Snapshot
from trunkline_protocols import a2a
from trunkline_protocols.a2a import pieces, tasks
from trunkline_protocols.a2a.parts import agent_message
from trunkline_protocols.a2a.replies import BadReply, ReplyLimit
from trunkline_protocols.a2a.turn import Turn
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import PROVENANCE, Provenance

Sources = tuple[Provenance, ...] | None
"""The calls that the gateway saw, or None for an agent that reports its own."""

_UPDATES_AT_ONCE = 32


class Relay:
    """The one way out for an agent's events, during one turn of a hop.

    It raises `BadReply` before it would pass on what the task cannot keep.
    """

    def __init__(
        self, hop: Hop, engine: TaskEngine[Hop], limit: ReplyLimit, guard: ReplyGuard | None
    ) -> None:
        self._hop = guard.hop if guard else hop
        self._guard = guard
        self._engine = engine
        self._limit = limit
        # Small things cost more time and memory than their bytes show.
        self._most_parts = max(limit.bytes // 64, 1024)
        self._most_artifacts = max(limit.bytes // 1024, 1024)
        self._positions: dict[str, int] = {}
        asked = [message for message in hop.task.history if message.role != a2a.Role.ROLE_USER]
        held: list[a2a.Artifact | a2a.Message] = [*hop.task.artifacts, *asked]
        self._bytes = sum(each.ByteSize() for each in held)
        self._parts = sum(len(each.parts) for each in held)
        self._last_said = asked[-1].parts if asked else []

    @property
    def task(self) -> a2a.Task:
        """With all that the agent has sent, even if that is being held back."""
        return self._hop.task

    async def pass_on(self, event: a2a.Event, config: Snapshot) -> None:
        """Nothing that an agent sends is shown to a client, or stored, until it has been here."""
        sources = await self._sources(event, config)
        if not isinstance(event, a2a.TaskArtifactUpdateEvent):
            said = event.status.message
            if said.reference_task_ids:
                await self._map_references(said)
        for count, update in enumerate(self._updates(event, sources), start=1):
            if self._guard:
                await self._guard.publish(update)
            else:
                self._engine.publish(update)
            if count % _UPDATES_AT_ONCE == 0:
                await asyncio.sleep(0)

    def join(self, turn: Turn) -> None:
        """Store in one piece what we made into chunks: clients put line breaks between parts."""
        held = tasks.find_artifact(self._hop.task, turn.answer_id, self._positions)
        if held and turn.messages and pieces.CHUNKED in held.metadata:
            del held.metadata[pieces.CHUNKED]
            del held.parts[:]
            held.parts.extend(turn.messages.parts())

    def notice(self, text: str) -> None:
        """The gateway's own word on how the delivery is going."""
        working = tasks.status(tasks.WORKING, agent_message(text.lstrip()))
        self._engine.publish(tasks.status_event(self._hop.task, working))

    async def _sources(self, event: a2a.Event, config: Snapshot) -> Sources:
        """A foreign agent does not report whom it called, but each call crossed the gateway."""
        hop = self._hop
        if not ((member := config.members.get(hop.agent)) and member.foreign):
            return None
        if not (_is_signed(event) and config.listing(hop.agent).digest):
            return ()
        beneath = (column.root_id == hop.root_id) & (column.parent_id == hop.id) & ~IS_OPEN
        children = await persist(lambda: self._engine.commit(Hops.briefs, beneath))
        own = [each.task for each in children if each.principal.via == hop.agent]
        return tuple(map(tasks.provenance_of, own))

    def _updates(self, event: a2a.Event, sources: Sources) -> Iterator[a2a.Update]:
        """An end or a question is left out: the client hears of it once it is stored."""
        task = self._hop.task
        if isinstance(event, a2a.TaskArtifactUpdateEvent):
            yield self._chunk(event, sources)
            return
        if isinstance(event, a2a.Task):
            for artifact in event.artifacts:
                self._sign(artifact, sources)
                held = tasks.find_artifact(task, artifact.artifact_id, self._positions)
                if held and pieces.CHUNKED in held.metadata and tasks.begins_with(artifact, held):
                    artifact.metadata[pieces.CHUNKED] = True
                if artifact != held:
                    self._count_whole(artifact, held)
                    yield tasks.artifact_event(task, artifact)
        else:
            self._count(0, 1)
        beside = self._note_metadata(event)
        if not event.status.HasField("message"):
            if beside and event.status.state not in tasks.SETTLED:
                unchanged = tasks.status_event(task)
                unchanged.metadata.CopyFrom(event.metadata)
                yield unchanged
            return
        said = event.status.message
        is_result = event.status.state == tasks.COMPLETED and not task.artifacts
        if is_result or PROVENANCE in said.metadata:
            self._sign(said, sources)
        is_news = not (isinstance(event, a2a.Task) and said.parts == self._last_said)
        if is_news:
            self._count(said.ByteSize(), max(0, len(said.parts) - 1))
            self._last_said = said.parts
        to_show = is_news or said.parts != task.status.message.parts
        if to_show and event.status.state not in tasks.SETTLED:
            progress = tasks.status_event(task, tasks.status(tasks.WORKING, said))
            if beside:
                progress.metadata.CopyFrom(event.metadata)
            yield progress

    def _note_metadata(self, event: a2a.Task | a2a.TaskStatusUpdateEvent) -> bool:
        """What an agent says of its task is kept on ours. Says whether it said anything."""
        event.metadata.fields.pop("hop", None)
        kept = self._hop.task.metadata.fields
        for key, value in event.metadata.fields.items():
            if key not in kept or kept[key] != value:
                self._count(len(key) + value.ByteSize(), 1)
                kept[key].CopyFrom(value)
        return bool(event.metadata.fields)

    async def _map_references(self, said: a2a.Message) -> None:
        """An agent's own ids mean nothing to its caller, so one that we cannot map is left out."""
        hop, theirs = self._hop, list(said.reference_task_ids)[:MOST_REFERENCES]
        its_own = sa.select(column.upstream_id, column.id).filter_by(
            owner=hop.owner, agent=hop.agent
        )
        query = its_own.where(column.upstream_id.in_(theirs))
        rows = await persist(lambda: self._engine.query(lambda db: db.execute(query).all()))
        ours = {row.upstream_id: row.id for row in rows}
        said.reference_task_ids[:] = [ours[each] for each in theirs if each in ours]

    def _chunk(self, chunk: a2a.TaskArtifactUpdateEvent, sources: Sources) -> a2a.Update:
        task, artifact = self._hop.task, chunk.artifact
        chunk.task_id, chunk.context_id = task.id, task.context_id
        held = tasks.find_artifact(task, artifact.artifact_id, self._positions)
        chunk.append &= held is not None
        if _is_signed(chunk):
            self._sign(artifact, sources)
        self._count(chunk.metadata.ByteSize(), 0)
        if not chunk.append:
            self._count_whole(artifact, held)
        else:
            repeated = len(artifact.artifact_id) + len(artifact.name)
            self._count(artifact.ByteSize() - repeated, len(artifact.parts) or 1)
        return chunk

    def _count_whole(self, artifact: a2a.Artifact, held: a2a.Artifact | None) -> None:
        if held is None:
            self._positions[artifact.artifact_id] = count = len(self._hop.task.artifacts)
            if count >= self._most_artifacts:
                raise self._over(f"{self._most_artifacts} artifacts")
        elif tasks.begins_with(artifact, held):
            artifact = tasks.beyond(artifact, held)
        self._count(artifact.ByteSize(), len(artifact.parts) or 1)

    def _count(self, size: int, parts: int) -> None:
        self._bytes += size
        self._parts += parts
        if self._bytes > self._limit.bytes:
            raise self._over()
        if self._parts > self._most_parts:
            raise self._over(f"{self._most_parts} parts and updates")

    def _over(self, what: str = "") -> BadReply:
        return BadReply(f"{self._hop.agent}'s reply is {self._limit.over(what)}")

    def _sign(self, holder: a2a.Artifact | a2a.Message, sources: Sources) -> None:
        try:
            sign(holder, self._hop, sources)
            if sources:  # they nest a little deeper at each hop
                a2a.storable.repair(holder)
        except (Invalid, OverflowError, DecodeError):
            raise BadReply(f"{self._hop.agent}'s provenance is too deep or too large") from None


def _is_signed(event: a2a.Event) -> bool:
    """It may have a result, which is to be given its provenance."""
    if isinstance(event, a2a.TaskArtifactUpdateEvent):
        return not event.append or PROVENANCE in event.artifact.metadata
    return tasks.reaches(event, tasks.SETTLED)


def sign(holder: a2a.Artifact | a2a.Message, hop: Hop, sources: Sources) -> None:
    """The gateway knows who made it. Its tools and its doubts are the agent's own report."""
    signed = tasks.reported_provenance(holder).model_dump(mode="json") | {
        "agent": hop.agent,
        "version": hop.delivery.agent_version,
        "skill": hop.skill,
        "task": hop.id,
    }
    if sources is not None:
        signed["sources"] = [each.model_dump(mode="json") for each in sources]
    a2a.protojson.put(holder.metadata, PROVENANCE, signed)
