"""What a waiting task asks of its owner, as a form."""

import re
from dataclasses import dataclass
from typing import Self

from trunkline_protocols.a2a import Task
from trunkline_protocols.a2a.parts import derived_id, text_of
from trunkline_protocols.a2a.tasks import INPUT_REQUIRED, approval_of, awaits_another
from trunkline_protocols.extension import Approval
from trunkline_protocols.mcp.toolbox import BadCall, Filled, Form

# Words even where there are choices: the text lists them, and an agent may take more than those.
_ANSWER = {"answer": {"type": "string", "title": "Answer", "minLength": 1}}
_APPROVE = {"approve": {"type": "boolean", "title": "Approve", "default": False}}


def moment(task: Task) -> str:
    """Names the task as it stands, so that an answer is taken only for what was asked."""
    return f"{task.id}.{derived_id(task.status.timestamp.ToNanoseconds())}"


def task_at(moment: str) -> str:
    if match := re.fullmatch(r"([\da-f-]{36})\.[\da-f-]{36}", moment):
        return match[1]
    raise BadCall("requestState must be sent back as it was given")


@dataclass(frozen=True)
class Question:
    text: str
    approval: Approval | None
    moment: str

    @classmethod
    def of(cls, task: Task) -> Self | None:
        """None unless it is the owner's turn, as it is not while a role or a queue is awaited."""
        if task.status.state != INPUT_REQUIRED or awaits_another(task):
            return None
        return cls(text_of(task.status.message), approval_of(task), moment(task))

    @property
    def form(self) -> Form:
        fields = _APPROVE if self.approval else _ANSWER
        schema = {"type": "object", "properties": fields, "required": list(fields)}
        return Form(self.text, schema, self.moment)

    def answer_in(self, filled: Filled) -> str | None:
        """None if the form says nothing. Only a box that was ticked is a yes."""
        if self.approval and filled.action == "decline":
            return "no"
        if filled.action != "accept":
            return None
        given = filled.content.get("approve" if self.approval else "answer")
        if self.approval:
            return ("yes" if given else "no") if isinstance(given, bool) else None
        return given if isinstance(given, str) and given.strip() else None
