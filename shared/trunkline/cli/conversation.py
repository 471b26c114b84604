"""One request on a terminal: its hops as they happen, its questions, and its result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from textwrap import indent

from trunkline.cli.connection import Connection
from trunkline.cli.output import say
from trunkline_protocols.a2a import Event, Message, Task, TaskArtifactUpdateEvent
from trunkline_protocols.a2a.parts import named_part, text_of, to_json, user_message
from trunkline_protocols.a2a.tasks import COMPLETED, SETTLED, WAITING, state_name
from trunkline_protocols.extension import OWNER, Approval, Json


def approval_of(task: Task) -> Approval | None:
    waiting = task.status.state in WAITING
    return named_part(task.status.message, "approval", Approval) if waiting else None


def describe_hop(hop: Json) -> str:
    how = {
        "named": "named by the caller",
        "rule": "a routing rule",
        "classifier": f"the classifier, {hop.get('confidence') or 0:.0%} sure",
        "question": "chosen when asked",
    }.get(hop["stage"], hop["stage"])
    allowed = f"allowed by {hop['allowedBy']}" if hop["allowedBy"] else "not allowed"
    arrow = f"{'  ' * hop['depth']}{hop['caller']} → {hop['skill']}"
    return f"{arrow}  [decided by {hop['decider']}: {how}; {allowed}]"


@dataclass
class Conversation:
    connection: Connection
    answer: Callable[[Task], str | None]
    """What to reply to a question, or None to leave it waiting."""
    show_hops: bool = False
    aside: bool = False
    """Print to standard error, leaving standard output for JSON."""
    margin: str = ""
    _shown: set[str] = field(default_factory=set)

    async def begin(self, message: Message) -> Task:
        return await self.carry_on(await self.connection.send(message, self.show))

    async def carry_on(self, task: Task) -> Task:
        """Answer its questions, until it ends or waits for someone else."""
        self.show_outcome(task)
        while task.status.state in WAITING:
            approval = approval_of(task)
            if (approval and approval.approver != OWNER) or (reply := self.answer(task)) is None:
                break
            task = await self.connection.send(user_message(reply, task_id=task.id), self.show)
            self.show_outcome(task)
        return task

    def show(self, event: Event) -> None:
        if isinstance(event, TaskArtifactUpdateEvent):
            return
        hop = to_json(event.metadata).get("hop")
        if hop and hop["skill"] and hop["id"] not in self._shown:
            self._shown.add(hop["id"])
            if self.show_hops:
                say(self.margin + describe_hop(hop), "bright_black", aside=self.aside)
        elif not hop and event.status.state not in SETTLED and text_of(event.status.message):
            say(f"{self.margin}… {text_of(event.status.message)}", "bright_black", aside=True)

    def show_outcome(self, task: Task) -> None:
        said, colour = text_of(task.status.message), "yellow"
        if task.status.state == COMPLETED:
            said, colour = "\n".join(filter(None, [*map(text_of, task.artifacts), said])), ""
        elif task.status.state not in WAITING:
            said, colour = f"{state_name(task.status.state)}: {said}", "red"
        say(indent(said, self.margin), colour or None, aside=self.aside)
