"""One turn of an agent's task, read so that its answer is whole wherever the agent put it.

A2A means an answer to be an artifact. Agents also give it as messages, as progress, or only in
the task's history. Each of those becomes an artifact here, before the task is said to have ended.
"""

from collections.abc import Awaitable, Callable, Mapping, Sequence

from trunkline_protocols import a2a
from trunkline_protocols.a2a import Artifact, Event, Message, Part, Task, pieces, tasks
from trunkline_protocols.a2a.parts import new_id, text_of
from trunkline_protocols.a2a.replies import UNLIMITED, ReplyLimit
from trunkline_protocols.a2a.slips import Reply
from trunkline_protocols.a2a.transcript import Transcript

Headers = Mapping[str, str]
Ending = Task | a2a.TaskStatusUpdateEvent


class Turn:
    """All that has been heard since a message was sent, over however many connections."""

    def __init__(
        self,
        limit: ReplyLimit = UNLIMITED,
        task_id: str = "",
        before: Task | None = None,
        renew: Callable[[], Awaitable[Headers]] | None = None,
    ) -> None:
        """`before` is the task as earlier turns left it. `renew` gives headers with a new token."""
        self.limit, self.task_id, self.context_id = limit, task_id, ""
        self.activated: tuple[str, ...] | None = None
        """The extensions that the agent said it would use, if it said."""
        self.denials = 0
        """How many times running the agent has said that it has no such task."""
        self.has_status = self.has_settled = self.last_was_message = False
        self.messages = Transcript(streamed=True)
        """Those outside any status. They are passed on as the chunks of one artifact."""
        self.answer_id = new_id()
        self._renew = renew
        self._old = _fingerprints(before) if before else set()
        self._asked = {each.message_id for each in before.history} if before else set()
        self._progress = Transcript(streamed=False)
        self._history = Transcript(streamed=False)
        self._last_polled: Message | None = None
        self._artifacts: set[str] = set()
        """The ids of those that are new, and have content."""
        self._written: list[str] = []
        """The text of the last that had any."""
        self._unfinished: set[str] = set()
        self._missed_chunks = self._missed_messages = False

    async def renewed(self, headers: Headers) -> Headers:
        """A token does not outlast a long stream."""
        return await self._renew() if self._renew else headers

    def resume(self) -> None:
        """We were not listening for a time."""
        self._missed_chunks = self._missed_messages = True
        self.last_was_message = False

    def note_extensions(self, headers: list[str]) -> None:
        if headers and self.activated is None:
            named = (uri.strip() for header in headers for uri in header.split(","))
            self.activated = tuple(dict.fromkeys(uri for uri in named if uri.isascii() and uri))

    def hear(self, reply: Reply) -> Event | None:
        """The event to pass on for this reply, unless it adds nothing."""
        self.last_was_message = isinstance(reply, Message)
        if isinstance(reply, Message):
            return self._as_chunk(reply)
        if isinstance(reply, a2a.TaskArtifactUpdateEvent):
            self._note_chunk(reply)
            return reply
        self.has_status, self.has_settled = True, reply.status.state in tasks.SETTLED
        said = reply.status.message
        if isinstance(reply, Task):
            self._note_task(reply)
        elif said.parts and said.role != a2a.Role.ROLE_USER and not self.has_settled:
            return reply if self._progress.add(said) else None
        return reply

    @property
    def has_one_whole_message(self) -> bool:
        """Which is all that A2A means a stream with a message to have."""
        return len(self.messages) == 1 and pieces.is_sentence(self.messages.text())

    @property
    def is_in_doubt(self) -> bool:
        """Whether what we have may be only a part of what the agent sent."""
        return self._missed_chunks or self._is_cut_short

    @property
    def _is_cut_short(self) -> bool:
        """Its answer was coming in pieces, some were missed, and nothing else has it."""
        if not self._missed_messages or self._history:
            return False
        if self._artifacts:
            return bool(self._unfinished)
        sample = text_of(self._last_polled) if self._last_polled else ""
        return bool(self.messages) or self._progress.in_tokens or sample.startswith(" ")

    def is_stale(self, event: Ending) -> bool:
        """It shows the very question that has just been answered."""
        said = event.status.message
        is_same = said.message_id in self._asked and self._is_old(said)
        return isinstance(event, Task) and event.status.state in tasks.WAITING and is_same

    def is_empty(self, ending: Ending) -> bool:
        heard = self._artifacts or self.messages or self._history or self._progress
        return not (heard or pieces.has_content(ending.status.message.parts))

    def lacks(self, ending: Ending) -> bool:
        """Whether the agent's own copy of the task may have more of the answer than we do."""
        if ending.status.state not in (tasks.COMPLETED, *tasks.WAITING):
            return False
        has_answer = (
            self._artifacts or self._history or (self.messages and not self._missed_messages)
        )
        return self.is_in_doubt or not (has_answer or _says_something(ending.status.message))

    def is_partial(self, ending: Ending) -> bool:
        completed = ending.status.state == tasks.COMPLETED
        return completed and self._is_cut_short and not _says_something(ending.status.message)

    def conclude(self, ending: Ending) -> list[Event]:
        """The last events, with the answer in an artifact, or the question in the status."""
        status = ending.status
        if status.state in tasks.WAITING and not status.message.parts:
            written = [Part(text="".join(self._written))] if self._written else []
            if parts := self.messages.parts() or self._heard().parts() or written:
                status.message.CopyFrom(
                    Message(message_id=new_id(), role=a2a.Role.ROLE_AGENT, parts=parts)
                )
        if status.state != tasks.COMPLETED:
            return [ending]
        if self.messages and not self._missed_messages:
            if not self.messages.is_continued_by(status.message):
                return [ending]
            last_chunk = self._as_chunk(status.message)
            status.ClearField("message")
            return [last_chunk, ending]
        if not (parts := self._answer_beside(status)):
            return [ending]
        self.messages = Transcript(streamed=True)  # this takes the place of any chunks
        answer = Artifact(artifact_id=self.answer_id, name="result", parts=parts)
        if isinstance(ending, Task):
            ending.artifacts.append(answer)
            return [ending]
        return [tasks.artifact_event(Task(id=self.task_id), answer), ending]

    def _answer_beside(self, status: a2a.TaskStatus) -> list[Part]:
        """What neither the artifacts that were passed on nor the last status will give."""
        if self._written and not self.messages:
            return []
        said, heard = status.message, self._heard()
        if self.messages:
            return self._history.parts() or list(said.parts)
        if self._artifacts:
            is_needed = heard.in_tokens and not _says_something(said)
            return heard.parts() if is_needed else []
        if not pieces.has_content(said.parts):
            return heard.parts()
        if heard.is_restated_by(text_of(said)):
            return []
        if heard.in_tokens and heard.is_continued_by(said):
            heard.add(said)
            status.ClearField("message")
        is_answer = heard.in_tokens or (
            not _says_something(said) and pieces.is_sentence(heard.text())
        )
        return heard.parts() if is_answer else []

    def _heard(self) -> Transcript:
        """The fullest record of what it said as it worked. A history may be only the last of it."""
        if self._progress and not self._missed_messages:
            return (
                self._progress if self._history.text() in self._progress.text() else self._history
            )
        if self._history:
            return self._history
        last = Transcript(streamed=False)
        if self._last_polled and pieces.is_sentence(text_of(self._last_polled)):
            last.add(self._last_polled)
        elif pieces.is_sentence(self._progress.text()):
            return self._progress
        return last

    def _as_chunk(self, message: Message) -> Event:
        """A message outside any status is the answer, or the next piece of it."""
        begun = bool(self.messages)
        chunk = Artifact(artifact_id=self.answer_id, name="result")
        if message.role != a2a.Role.ROLE_USER:
            chunk.parts.extend(self.messages.add(message))
        at = Task(id=self.task_id, context_id=self.context_id)
        if not chunk.parts:
            return tasks.status_event(at, tasks.status(tasks.WORKING))
        chunk.extensions.extend(message.extensions)
        if message.metadata.fields:
            chunk.metadata.CopyFrom(message.metadata)
        return tasks.artifact_event(at, chunk, append=begun, last=False)

    def _note_chunk(self, chunk: a2a.TaskArtifactUpdateEvent) -> None:
        artifact = chunk.artifact
        if not pieces.has_content(artifact.parts):  # such as one that only says it is the last
            chunk.append |= artifact.artifact_id in self._artifacts
        elif not chunk.append:
            self._note_whole(artifact)
        else:
            self._artifacts.add(artifact.artifact_id)
        if chunk.append:
            self._written += (part.text for part in artifact.parts if part.text)
        if chunk.last_chunk:
            self._unfinished.discard(artifact.artifact_id)
        else:
            self._unfinished.add(artifact.artifact_id)

    def _note_whole(self, artifact: Artifact) -> None:
        if text := text_of(tasks.readable(artifact)):
            self._written = [text]
        if (begun := self.messages.text().strip()) and text.strip().startswith(begun):
            artifact.artifact_id = self.answer_id  # so that it is not there twice
            self.messages = Transcript(streamed=True)
        self._artifacts.add(artifact.artifact_id)

    def _note_task(self, task: Task) -> None:
        self._missed_chunks = False
        for artifact in list(task.artifacts):
            if not pieces.has_content(artifact.parts):
                if artifact.artifact_id in self._artifacts:  # it would take the place of chunks
                    task.artifacts.remove(artifact)
            elif not self._is_old(artifact):
                self._note_whole(artifact)
                self._unfinished.clear()
        if self.has_settled:
            self._history = self._latest_in(task.history)
        elif task.status.message.parts and not self._is_old(task.status.message):
            self._last_polled = task.status.message
            if not (self._missed_messages or self._progress):
                self._progress.add(task.status.message)

    def _latest_in(self, history: Sequence[Message]) -> Transcript:
        """What the agent has said since it was last spoken to."""
        asked = [n for n, each in enumerate(history) if each.role == a2a.Role.ROLE_USER]
        latest = Transcript(streamed=False)
        for message in history[asked[-1] :] if len(asked) > 1 else history:
            if message.role != a2a.Role.ROLE_USER and not self._is_old(message):
                latest.add(message)
        return latest

    def _is_old(self, holder: Artifact | Message) -> bool:
        return bool(self._old) and _fingerprint(holder) in self._old


def _fingerprints(task: Task) -> set[int]:
    asked = [each for each in task.history if each.role != a2a.Role.ROLE_USER]
    return {*map(_fingerprint, asked), *map(_fingerprint, task.artifacts)}


def _fingerprint(holder: Artifact | Message) -> int:
    """By its content, since agents both reuse ids and make new ones for what is old."""
    return hash(b"".join(p.text.encode() or p.SerializeToString() for p in holder.parts))


def _says_something(said: Message) -> bool:
    signs_off = len(said.parts) == 1 and pieces.is_sign_off(said.parts[0].text)
    return pieces.has_content(said.parts) and not signs_off
