"""An agent's events, as updates to the public task."""

from collections.abc import Iterator

from trunkline_gateway.hops import Hop
from trunkline_protocols.a2a import (
    Artifact,
    Event,
    Message,
    Task,
    TaskArtifactUpdateEvent,
    Update,
    protojson,
)
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.a2a.tasks import (
    COMPLETED,
    SETTLED,
    WORKING,
    artifact_event,
    reported_provenance,
    status,
    status_event,
)
from trunkline_protocols.extension import PROVENANCE, Provenance

Sources = tuple[Provenance, ...] | None
"""The calls that the gateway saw, or None for an agent that reports its own."""


def relay(hop: Hop, event: Event, sources: Sources) -> Iterator[Update]:
    """An end or a question is left out: the client hears of it once it is stored."""
    if isinstance(event, TaskArtifactUpdateEvent):
        chunk = copy(event)
        chunk.task_id, chunk.context_id = hop.id, hop.task.context_id
        if not chunk.append or PROVENANCE in chunk.artifact.metadata:
            sign(chunk.artifact, hop, sources)
        yield chunk
        return
    if isinstance(event, Task):
        for artifact in map(copy, event.artifacts):
            sign(artifact, hop, sources)
            if artifact not in hop.task.artifacts:
                yield artifact_event(hop.task, artifact)
    if not event.status.HasField("message"):
        return
    is_result = event.status.state == COMPLETED and not hop.task.artifacts
    if is_result or PROVENANCE in event.status.message.metadata:
        sign(event.status.message, hop, sources)
    if event.status.state not in SETTLED:
        yield status_event(hop.task, status(WORKING, event.status.message))


def sign(holder: Artifact | Message, hop: Hop, sources: Sources) -> None:
    """The gateway knows who made it. Its tools and its doubts are the agent's own report."""
    reported = reported_provenance(holder)
    known = {
        "agent": hop.agent,
        "version": hop.agent_version,
        "skill": hop.skill,
        "task": hop.id,
        "sources": reported.sources if sources is None else sources,
    }
    signed = reported.model_copy(update=known).model_dump(mode="json")
    protojson.put(holder.metadata, PROVENANCE, signed)
