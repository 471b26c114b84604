"""Task states, and how a stream of events adds up to a task."""

import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import groupby

from a2a.utils.constants import INTERRUPTED_TASK_STATES as WAITING
from a2a.utils.constants import TERMINAL_TASK_STATES as ENDED
from pydantic import ValidationError

from trunkline_protocols import a2a, extension
from trunkline_protocols.a2a import Artifact, Event, Message, Task, TaskState, TaskStatus, pieces
from trunkline_protocols.a2a.parts import agent_message, copy, data_of, named_part, text_of, to_json
from trunkline_protocols.errors import Canceled, Failed, Refused, TrunklineError, from_kind
from trunkline_protocols.extension import OWNER, PROVENANCE, Approval, Json, Provenance

__all__ = ["ENDED", "WAITING"]

WORKING = TaskState.TASK_STATE_WORKING
INPUT_REQUIRED = TaskState.TASK_STATE_INPUT_REQUIRED
AUTH_REQUIRED = TaskState.TASK_STATE_AUTH_REQUIRED
COMPLETED = TaskState.TASK_STATE_COMPLETED
SETTLED = ENDED | WAITING
"""The states in which nothing more happens unless the caller acts."""
OUTCOME = "outcome"
"""The name of an artifact in which the gateway says how a task beneath this one ended."""
_NO_REPORT = Provenance(agent="")
_FOR_ONE_DELIVERY = (extension.CONTEXT, extension.GRANT, extension.HISTORY)  # not for the record


@cache
def state_name(state: int) -> str:
    return TaskState.Name(state).removeprefix("TASK_STATE_")


def status(state: TaskState, message: Message | None = None) -> TaskStatus:
    new = TaskStatus(state=state, message=message)
    new.timestamp.seconds, microseconds = divmod(time.time_ns() // 1000, 10**6)
    new.timestamp.nanos = microseconds * 1000
    return new


def error_status(error: TrunklineError) -> TaskStatus:
    """The end of a task that met this error."""
    state = getattr(TaskState, f"TASK_STATE_{error.wire.task_state}")
    metadata = {extension.ERROR: error.wire.kind}
    if error.provenance:
        metadata[PROVENANCE] = error.provenance
    return status(state, agent_message(str(error), metadata=metadata))


def error_of(task: Task) -> TrunklineError:
    """The reverse of `error_status`, which also reads other frameworks' tasks."""
    name = state_name(task.status.state)
    default = {"REJECTED": Refused, "CANCELED": Canceled}.get(name, Failed)
    said, metadata = text_of(task.status.message), to_json(task.status.message.metadata)
    kind, provenance = metadata.get(extension.ERROR), metadata.get(PROVENANCE)
    return from_kind(kind, said or f"the task ended {name}", default, provenance)


def results_of(task: Task) -> list[Artifact]:
    """All that a task has to show, to be read: its artifacts, then anything more in its status."""
    shown: list[Artifact] = []
    for _, alike in groupby(task.artifacts, lambda each: each.name):
        run = [readable(each) for each in alike]
        texts = [each.parts[0].text for each in run if len(each.parts) == 1]
        if len(texts) == len(run) > 1 and pieces.share_a_space(texts):
            tokens = pieces.glued(each.parts[0] for each in run)  # each was sent as an artifact
            run = [_with_parts(run[-1], tokens)]
        shown += run
    said = task.status.message
    more = list(pieces.whole_parts(said))
    if shown and more:
        answer = text_of(shown[-1])
        had = {part.SerializeToString() for each in shown for part in each.parts}
        more = [
            part
            for part in more
            if part.SerializeToString() not in had
            and not (part.HasField("text") and _adds_nothing(part.text, answer))
        ]
    if more:
        shown.append(Artifact(artifact_id=said.message_id, parts=more))
    return shown


def _adds_nothing(text: str, answer: str) -> bool:
    return pieces.says_only_done(text) or text.strip() in ("", answer.strip())


def readable(artifact: Artifact) -> Artifact:
    """With its text in one piece, if that came in tokens."""
    if len(artifact.parts) < 2:
        return artifact
    return _with_parts(artifact, pieces.whole_parts(artifact))


def _with_parts(like: Artifact, parts: Iterable[a2a.Part]) -> Artifact:
    return Artifact(
        artifact_id=like.artifact_id, name=like.name, parts=parts, metadata=like.metadata
    )


def answer_of(task: Task) -> Artifact:
    """The whole answer as one artifact. Its first data part is that of the last with any.

    A kit skill's is its result alone: what it sent ahead of that is drafts and plans.
    """
    said = task.status.message
    last = task.artifacts[-1] if task.artifacts else Artifact(metadata=said.metadata)
    if (len(task.artifacts) == 1 and not said.parts) or _is_kit_result(last, task):
        return readable(last)
    shown = results_of(task)
    rest = [part for each in shown for part in each.parts if not part.HasField("data")]
    made = len(shown) - bool(shown and shown[-1].artifact_id == said.message_id)
    latest_first = [*reversed(shown[:made]), *shown[made:]]
    data = [part for each in latest_first for part in each.parts if part.HasField("data")]
    return _with_parts(last, [*rest, *data])


def _is_kit_result(artifact: Artifact, task: Task) -> bool:
    made = reported_provenance(artifact)
    return bool(artifact.parts) and made.tool_calls is not None and made.task in ("", task.id)


def approval_of(task: Task) -> Approval | None:
    waiting = task.status.state in WAITING
    return named_part(task.status.message, "approval", Approval) if waiting else None


def awaits_another(task: Task) -> bool:
    """It waits for a manager, or in a queue, and not for its owner."""
    approval, data = approval_of(task), data_of(task.status.message)
    return approval.approver != OWNER if approval else isinstance(data, dict) and "queue" in data


def awaits_sign_in(task: Task) -> bool:
    """It has given its user a link, and goes on by itself once they have signed in there."""
    data = data_of(task.status.message) if task.status.state == AUTH_REQUIRED else None
    return isinstance(data, dict) and "elicitation" in data


def needs_no_answer(task: Task) -> bool:
    return awaits_another(task) or awaits_sign_in(task)


def reported_provenance(holder: Artifact | Message) -> Provenance:
    """What an agent says of its own work. If that is malformed, it has said nothing."""
    if PROVENANCE in holder.metadata.fields:
        with suppress(TypeError, ValidationError):
            return Provenance.model_validate({"agent": ""} | to_json(holder.metadata)[PROVENANCE])
    return _NO_REPORT


def provenance_of(task: Task) -> Provenance:
    """Of a gateway's task that has ended: what its agent reported, under what the gateway knows."""
    completed = task.status.state == COMPLETED
    hop = task.metadata.fields["hop"].struct_value.fields if "hop" in task.metadata else {}
    skill, version = (str((key in hop and to_json(hop[key])) or "") for key in ("skill", "version"))
    known = {
        "agent": skill.partition(".")[0],
        "version": version,
        "skill": skill,
        "task": task.id,
        "status": state_name(task.status.state),
        "error": None if completed else error_of(task).wire.kind,
    }
    holder = answer_of(task) if completed else task.status.message
    return reported_provenance(holder).model_copy(update=known)


def set_status(task: Task, new: TaskStatus) -> None:
    """Move a task on. A question stays in its history once it is no longer the status."""
    if task.status.state in WAITING and task.status.HasField("message"):
        task.history.append(task.status.message)
    task.status.CopyFrom(new)
    if task.status.HasField("message"):
        _address(task.status.message, task)


def add_turn(task: Task, message: Message) -> None:
    """Put the caller's message in the history, and the task to work."""
    set_status(task, status(WORKING))
    task.history.append(message)
    kept = task.history[-1]
    _address(kept, task)
    for private in _FOR_ONE_DELIVERY:
        kept.metadata.fields.pop(private, None)


def _address(sent: Message | a2a.Update, task: Task) -> None:
    sent.task_id, sent.context_id = task.id, task.context_id


def status_event(
    task: Task, status: TaskStatus | None = None, metadata: Json | None = None
) -> a2a.TaskStatusUpdateEvent:
    event = a2a.TaskStatusUpdateEvent(status=status or task.status, metadata=metadata)
    _address(event, task)
    if event.status.HasField("message"):
        _address(event.status.message, task)
    return event


def artifact_event(
    task: Task, artifact: Artifact, *, append: bool = False, last: bool = True
) -> a2a.TaskArtifactUpdateEvent:
    event = a2a.TaskArtifactUpdateEvent(artifact=artifact, append=append, last_chunk=last)
    _address(event, task)
    return event


def fold(task: Task | None, event: Event, positions: dict[str, int] | None = None) -> Task:
    """The task after one more event. It changes `task` in place.

    Give the same `positions` with each of a task's events, and no artifact is searched for.
    """
    positions = {} if positions is None else positions
    if isinstance(event, Task):
        positions.clear()
        return copy(event)
    task = task or Task(id=event.task_id, context_id=event.context_id)
    if isinstance(event, a2a.TaskStatusUpdateEvent):
        set_status(task, event.status)
        return task
    new = event.artifact
    held = find_artifact(task, new.artifact_id, positions)
    if held is None:
        positions[new.artifact_id] = len(task.artifacts)
        task.artifacts.add().CopyFrom(new)
    elif event.append:
        held.parts.extend(new.parts)
        if new.metadata.fields:
            held.metadata.MergeFrom(new.metadata)
        if new.extensions:
            held.extensions.extend([uri for uri in new.extensions if uri not in held.extensions])
        if pieces.CHUNKED not in held.metadata:
            held.metadata[pieces.CHUNKED] = True
    elif begins_with(new, held):  # protobuf frees nothing that is written over, so they stay
        held.ClearField("metadata")
        held.ClearField("extensions")
        held.MergeFrom(beyond(new, held))
    else:
        held.CopyFrom(new)
    return task


def keeping_artifacts(task: Task | None, event: Event) -> Event:
    """The event, with any artifacts that it would drop: some agents' snapshots leave them out."""
    if task and isinstance(event, Task):
        given = {each.artifact_id for each in event.artifacts}
        for position, each in enumerate(task.artifacts):
            if each.artifact_id not in given:
                event.artifacts.insert(position, each)
    return event


def find_artifact(task: Task, artifact_id: str, positions: dict[str, int]) -> Artifact | None:
    """`positions` is an index of the task's artifacts, which this brings up to date."""
    if len(positions) != len(task.artifacts):
        if task.artifacts and task.artifacts[-1].artifact_id == artifact_id:
            return task.artifacts[-1]
        positions.clear()
        positions.update((each.artifact_id, n) for n, each in enumerate(task.artifacts))
    return task.artifacts[positions[artifact_id]] if artifact_id in positions else None


def begins_with(artifact: Artifact, earlier: Artifact) -> bool:
    """It has the name and all the parts of the earlier one, and perhaps more parts."""
    start = copy(earlier)
    start.ClearField("metadata")
    start.ClearField("extensions")
    # In binary the fields come in order, and a great many parts are compared at once.
    whole = artifact.SerializeToString(deterministic=True)
    return whole.startswith(start.SerializeToString(deterministic=True))


def beyond(artifact: Artifact, earlier: Artifact) -> Artifact:
    """An artifact without the parts of the earlier one that it `begins_with`."""
    rest = copy(artifact)
    del rest.parts[: len(earlier.parts)]
    return rest


def reaches(event: Event, states: frozenset[TaskState]) -> bool:
    return not isinstance(event, a2a.TaskArtifactUpdateEvent) and event.status.state in states
