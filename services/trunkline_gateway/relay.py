"""An agent's events, as updates to the public task."""

from collections.abc import Iterator

from trunkline_gateway.hops import Hop
from trunkline_protocols.a2a import Artifact, Event, Task, TaskArtifactUpdateEvent, Update
from trunkline_protocols.a2a.parts import copy, to_json
from trunkline_protocols.a2a.tasks import SETTLED, WORKING, artifact_event, status, status_event


def relay(hop: Hop, event: Event) -> Iterator[Update]:
    """An end or a question is left out: the client hears of it once it is stored."""
    if isinstance(event, TaskArtifactUpdateEvent):
        chunk = copy(event)
        chunk.task_id, chunk.context_id = hop.id, hop.task.context_id
        if not chunk.append:
            _sign(chunk.artifact, hop)
        yield chunk
        return
    if isinstance(event, Task):
        for artifact in map(copy, event.artifacts):
            _sign(artifact, hop)
            if artifact not in hop.task.artifacts:
                yield artifact_event(hop.task, artifact)
    if event.status.HasField("message") and event.status.state not in SETTLED:
        yield status_event(hop.task, status(WORKING, event.status.message))


def _sign(artifact: Artifact, hop: Hop) -> None:
    """The gateway knows who made it. Its tools and sources are the agent's own report."""
    reported = to_json(artifact.metadata).get("provenance")
    known = {"agent": hop.agent, "version": hop.agent_version, "skill": hop.skill}
    artifact.metadata["provenance"] = (reported if isinstance(reported, dict) else {}) | known
