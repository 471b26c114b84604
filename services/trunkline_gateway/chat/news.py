"""What has become of a chat's unfinished tasks since its user was last told of them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from textwrap import shorten

from trunkline_gateway.approvals import store
from trunkline_gateway.approvals.waiting import approved_by
from trunkline_gateway.chat.text import made_by, paragraphs
from trunkline_gateway.hops import Hop, Hops
from trunkline_gateway.queued import turn_in
from trunkline_protocols.a2a import Task, tasks
from trunkline_protocols.a2a.parts import text_of
from trunkline_protocols.errors import NotFound

UNTOLD = "untold"
"""How a task stands whose reply its user never got."""
_MOST_OPEN = 20


def standing(task: Task) -> str:
    """Names what an unfinished task waits for. An approval that is shown again is the same."""
    if approval := tasks.approval_of(task):
        return f"approval {approval.id} {approval.approver}"
    if task.status.state in tasks.WAITING:
        return f"question {task.status.message.message_id}"
    return "working"


@dataclass(frozen=True)
class Update:
    """One task's news."""

    task: Task
    heading: str
    paragraphs: list[str]
    approved: bool = False
    """The heading says so, and is news in itself."""


@dataclass(frozen=True)
class News:
    """How the tasks stand that a chat left unfinished."""

    updates: tuple[Update, ...] = ()
    unchanged: tuple[Task, ...] = ()
    queued: Mapping[str, str] = field(default_factory=dict)
    """Those that are with people, each with the id of its status message."""

    @property
    def unfinished(self) -> dict[str, Task]:
        every = [*self.unchanged, *(each.task for each in self.updates)]
        return {each.id: each for each in every if each.status.state not in tasks.ENDED}

    @property
    def still_waiting(self) -> dict[str, Task]:
        """Those that wait as they did when the user was last told."""
        return {each.id: each for each in self.unchanged if each.status.state in tasks.WAITING}

    def open_after(self, answered: Task) -> dict[str, str]:
        """Those to look at in the next turn."""
        earlier = [each for each in self.unfinished.values() if each.id != answered.id]
        unfinished = earlier if answered.status.state in tasks.ENDED else [*earlier, answered]
        return {each.id: standing(each) for each in unfinished[-_MOST_OPEN:]}

    def seen_of(self, task_id: str) -> list[str]:
        """What a task had made when it last stopped to ask."""
        return [text for each in self.unchanged if each.id == task_id for text in made_by(each)]


def news_of(hops: Hops, owner: str, open_tasks: Mapping[str, str]) -> News:
    updates, unchanged, queued = [], [], {}
    for task_id, told in open_tasks.items():
        with suppress(NotFound):  # it is past its retention
            hop = hops.get(task_id, owner, lock=False)
            if hop.queue and hop.waiting:
                queued[hop.id] = hop.task.status.message.message_id
            if not hop.ended and standing(hop.task) == told:
                unchanged.append(hop.task)
            elif not hop.content.blank and (hop.route.skill or told == UNTOLD):
                updates.append(_update(hops, hop, told))
    return News(tuple(updates), tuple(unchanged), queued)


def _update(hops: Hops, hop: Hop, told: str) -> Update:
    asked = next(iter(hop.turns or hop.task.history), None)
    about = shorten(text_of(asked)[:400], 80, placeholder="…") if asked else ""
    heading = f'An update on "{about}":' if about.strip("…") else "An update on your request:"
    if who := _approved_by(hops, told):
        heading += f" {who} approved it."
    elif hop.queue and hop.task.status.state == tasks.COMPLETED:
        heading += f" a person in {hop.queue} answered, and closed it."
    elif hop.queue and hop.waiting and turn_in(hop) == "user":
        heading += f" a person in {hop.queue} answered."
    said = ["It is under way."] if hop.working else paragraphs(hop.task)
    return Update(hop.task, heading, said, approved=bool(who))


def _approved_by(hops: Hops, told: str) -> str:
    """By the approval's own record, since an agent may complete its task after a no as well."""
    kind, _, rest = told.partition(" ")
    if kind != "approval":
        return ""
    approval = store.get(hops.db, rest.partition(" ")[0])
    return approved_by(approval) if approval.given else ""
