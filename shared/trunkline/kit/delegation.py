"""Calling another agent through the gateway, and relaying what it asks."""

from contextlib import aclosing
from typing import Any

from trunkline.backoff import Backoff
from trunkline.kit.runs import Question, Turn
from trunkline.kit.steps import Pause, Steps
from trunkline.kit.uplink import Uplink
from trunkline_protocols.a2a import Message, SendMessageRequest, Task
from trunkline_protocols.a2a.parts import data_of, derived_id, text_of, to_json, user_message
from trunkline_protocols.a2a.tasks import COMPLETED, SETTLED, WAITING, error_of, fold
from trunkline_protocols.errors import Unavailable
from trunkline_protocols.extension import Provenance, Value

_PATIENCE_SECONDS = 10
"""How long to wait for a gateway that is restarting."""


class Result(Value):
    """What another agent answered."""

    task_id: str
    text: str
    data: Any
    provenance: Provenance | None


class Delegation:
    def __init__(self, uplink: Uplink, turn: Turn, steps: Steps, request: Message) -> None:
        self._uplink = uplink
        self._turn = turn
        self._steps = steps
        self._request = request

    async def run(self) -> Result:
        """The message ids are the same on every rerun, so the gateway runs the child once."""
        task = await self._send(self._request)
        relayed = set()
        while task.status.state in WAITING:
            question = _question(task)
            if question.key in relayed:
                raise Pause(question)
            relayed.add(question.key)
            answer = self._steps.answer(question)
            reply_id = derived_id(question.key, "reply")
            task = await self._send(
                user_message(answer["text"], answer["data"], id=reply_id, task_id=task.id)
            )
        if task.status.state != COMPLETED:
            # That child is over, so a further try must be a new one.
            self._request.message_id = derived_id(self._request.message_id, "again")
            raise error_of(task)
        return _result(task)

    async def _send(self, message: Message) -> Task:
        backoff = Backoff(_PATIENCE_SECONDS)
        while True:
            task = None
            try:
                headers = await self._uplink.headers(self._turn)
                events = self._uplink.gateway.send(SendMessageRequest(message=message), headers)
                async with aclosing(events):
                    async for event in events:
                        task = fold(task, event)
                        backoff.reset()
                if task and task.status.state in SETTLED:
                    return task
                raise Unavailable("the gateway is unavailable: it stopped answering")
            except Unavailable:
                if not await backoff.wait():
                    raise


def _question(task: Task) -> Question:
    asked = task.status.message
    data = data_of(asked)
    return Question(
        key=derived_id(task.id, asked.message_id, task.status.timestamp.ToNanoseconds()),
        text=text_of(asked),
        data=data if isinstance(data, dict) else None,
    )


def _result(task: Task) -> Result:
    """The last artifact is the result. Some frameworks answer in the status alone."""
    answer = task.artifacts[-1] if task.artifacts else task.status.message
    return Result(
        task_id=task.id,
        text=text_of(answer),
        data=data_of(answer),
        provenance=to_json(answer.metadata).get("provenance"),
    )
