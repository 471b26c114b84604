"""One request on a terminal: its hops as they happen, its questions, and its result."""

import json
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from textwrap import indent

import typer

from trunkline.cli.output import say
from trunkline.cli.route import describe_route
from trunkline.client.connection import Connection
from trunkline.dialogue.consent import answer_to
from trunkline_protocols.a2a import (
    Artifact,
    Event,
    Message,
    Task,
    TaskArtifactUpdateEvent,
    pieces,
    tasks,
)
from trunkline_protocols.a2a.parts import all_data, files_of, text_of, to_json, user_message
from trunkline_protocols.extension import TEXT_TELLS_ALL, Json

_RECENT = 20


def _describe_hop(hop: Json) -> str:
    allowed = f"allowed by {hop['allowedBy']}" if hop["allowedBy"] else "not allowed"
    verb = "hands off to" if hop["stage"] == "handoff" else "→"
    arrow = f"{'  ' * hop['depth']}{hop['caller']} {verb} {hop['skill']}"
    route = describe_route(hop["decider"], hop["stage"], hop.get("confidence"))
    return f"{arrow}  [{route}; {allowed}]"


@dataclass
class Terminal:
    """The terminal that shows a task as it goes, and gives the answers to its questions."""

    connection: Connection
    answer: Callable[[Task], Message | None]
    """What to reply to a question, or None to leave it waiting."""
    typed: bool = False
    """A person may be typing the replies."""
    show_hops: bool = False
    aside: bool = False
    """Print to standard error, leaving standard output for JSON."""
    margin: str = ""
    _shown: set[str] = field(default_factory=set)
    _progress: list[str] = field(default_factory=list)
    """The last pieces on the line of progress that is still open."""

    async def begin(self, message: Message) -> Task:
        return await self.carry_on(await self.connection.send(message, self.show))

    async def carry_on(self, task: Task) -> Task:
        """Answer its questions, until it ends or waits for someone else."""
        self.show_outcome(task)
        while task.status.state in tasks.WAITING:
            if tasks.needs_no_answer(task) or (reply := self.answer(task)) is None:
                break
            task = await self.connection.send(reply, self.show)
            self.show_outcome(task)
        if tasks.awaits_sign_in(task) and sys.stdin.isatty():
            return await self.carry_on(await self.connection.next_change(task, self.show))
        return task

    def show(self, event: Event) -> None:
        if isinstance(event, TaskArtifactUpdateEvent):
            # A child's outcome comes after its agent's own words, which may still be in pieces.
            if event.last_chunk and not event.append and event.artifact.name != tasks.OUTCOME:
                self._show_artifact(tasks.readable(event.artifact))
            return
        hop = to_json(event.metadata).get("hop")
        if hop and hop["skill"] and hop["id"] + hop["skill"] not in self._shown:
            self._shown.add(hop["id"] + hop["skill"])
            if self.show_hops:
                self._end_progress()
                say(self.margin + _describe_hop(hop), "bright_black", aside=self.aside)
        elif not hop and event.status.state not in tasks.SETTLED and text_of(event.status.message):
            self._show_progress(text_of(event.status.message))

    def _show_progress(self, text: str) -> None:
        """An agent may send a token at a time, or all that it has written so far."""
        last = self._progress[-1] if self._progress else ""
        if last and text.startswith(last) and len(self._progress) == 1:
            more, self._progress = text.removeprefix(last), [text]
        elif last and pieces.runs_on(self._progress, text):
            more, self._progress = text, [*self._progress[-_RECENT:], text]
        else:
            self._end_progress()
            more, self._progress = f"{self.margin}… {text}", [text]
        say(more, "bright_black", aside=True, end_line=False)

    def _end_progress(self) -> None:
        if self._progress:
            say("", aside=True)
            self._progress = []

    def show_outcome(self, task: Task) -> None:
        self._end_progress()
        if task.status.state == tasks.COMPLETED:
            for result in tasks.results_of(task):
                self._show_artifact(result)
            return
        asked = Artifact(parts=pieces.whole_parts(task.status.message))
        said, colour = text_of(asked) or _in_words(asked), "yellow"
        if task.status.state not in tasks.WAITING:
            said, colour = f"{tasks.state_name(task.status.state)}: {said}", "red"
        elif self.typed and tasks.approval_of(task) and not tasks.awaits_another(task):
            _discard_typed_ahead()
        if said:
            say(indent(said, self.margin), colour, aside=self.aside)

    def _show_artifact(self, artifact: Artifact) -> None:
        words = _in_words(artifact)
        if words and (key := f"{artifact.artifact_id} {hash(words)}") not in self._shown:
            self._shown.add(key)
            self._end_progress()
            say(indent(words, self.margin), aside=self.aside)


def _in_words(artifact: Artifact) -> str:
    """Its text, its data and its files. A kit skill's text says what its data does."""
    is_kits = tasks.reported_provenance(artifact).tool_calls is not None
    is_kits |= TEXT_TELLS_ALL in artifact.metadata
    lines = [text_of(artifact)]
    is_told = "\n" in lines[0] if artifact.name == tasks.OUTCOME else is_kits and lines[0]
    if not is_told:
        lines += (json.dumps(data, ensure_ascii=False) for data in all_data(artifact))
    for file in files_of(artifact):
        where = file.url or f"{len(file.content or b'')} bytes; --json has them"
        lines.append(f"[{file.name or file.media_type or 'a file'}: {where}]")
    return "\n".join(filter(None, lines))


@dataclass
class Answers:
    """The answers of one `trunkline ask`: `--yes` for approvals, or else standard input.

    A flag or a pipe is written before anything is shown. It speaks for a request that this command
    made. On an earlier task it names no approval, or running the command again would give the next.
    """

    request_id: str
    yes: bool
    _said_yes: bool = False

    def __call__(self, task: Task) -> Message | None:
        ours = bool(task.history) and task.history[0].message_id == self.request_id
        if self.yes and tasks.approval_of(task):
            if ours:
                return answer_to(task, "yes")
            again, self._said_yes = self._said_yes, True
            return None if again else user_message("yes", task_id=task.id)
        if (line := _read_line()) is None:
            return None
        if ours or sys.stdin.isatty():
            return answer_to(task, line)
        return user_message(line, task_id=task.id)


def _discard_typed_ahead() -> None:
    """A "yes" that was typed before a question appeared is no answer to it."""
    with suppress(ImportError, OSError):  # there is no terminal
        import termios

        if os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp():  # a background job would be stopped
            termios.tcflush(sys.stdin, termios.TCIFLUSH)


def _read_line() -> str | None:
    """The next line that is not blank, or None at the end of the input."""
    # asyncio would hold a Ctrl-C until this blocking read had returned.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        while True:
            if sys.stdin.isatty():
                typer.echo("> ", nl=False, err=True)
            line = sys.stdin.readline()
            if not line or line.strip():
                return line.strip() or None
    finally:
        signal.signal(signal.SIGINT, handler)
