"""One tool call's dealings with a task. It does only what an A2A client could do."""

import asyncio
from collections.abc import Awaitable
from contextlib import aclosing, suppress
from functools import partial

import rfc8785

from trunkline_gateway.approvals.wording import verdict
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.identify import Caller
from trunkline_gateway.mcp.questions import Question, moment, task_at
from trunkline_gateway.mcp.replies import reply
from trunkline_gateway.witness import note
from trunkline_protocols.a2a import Message, SendMessageRequest, Task
from trunkline_protocols.a2a.parts import derived_id, text_of, user_message
from trunkline_protocols.a2a.tasks import ENDED, SETTLED, WAITING, WORKING, fold
from trunkline_protocols.errors import Denied, Invalid, TrunklineError
from trunkline_protocols.extension import CONTEXT, SKILL_ID, Json
from trunkline_protocols.mcp.toolbox import Exchange, Filled, Form, Reply

_CONTEXT = "trunkline/context"


class Errand:
    def __init__(self, gateway: Gateway, exchange: Exchange[Caller]) -> None:
        self.gateway = gateway
        self.caller = exchange.caller
        self._exchange = exchange

    async def begin(self, skill: str | None, text: str, data: Json | None = None) -> Reply | Form:
        """Each is a conversation of its own, so its words can never answer a task that waits."""
        given = {SKILL_ID: skill, CONTEXT: self._exchange.meta.get(_CONTEXT)}
        metadata = {key: value for key, value in given.items() if value is not None}
        try:
            rfc8785.dumps([data, metadata])
        except ValueError:
            raise Invalid("a number must be finite, and an integer below 2^53") from None
        return await self._send(user_message(text, data, metadata))

    async def resume(self, filled: Filled) -> Reply | Form:
        """Go on with what the user put in a form."""
        task = await self._get(task_at(filled.state))
        question = Question.of(task)
        if not (question and question.moment == filled.state and filled.action):
            return self._outcome(await self._settled(task.id))
        if answer := question.answer_in(filled):
            return await self._send(_answer(task, answer))
        return await self.cancel(task.id) if filled.action == "decline" else self._reply(task)

    async def answer(self, task_id: str, text: str, approval_id: str) -> Reply | Form:
        """Go on with what a model wrote. It may approve only if its client cannot ask the user."""
        task = await self._get(task_id)
        question, message = Question.of(task), _answer(task, text)
        if not (text and task.status.state in WAITING):
            return self._outcome(await self._settled(task.id))
        if question and (approval := question.approval):
            if not self.caller.principal.in_person:
                raise Denied("only the user can decide an approval, with their own token")
            if self._exchange.shows_forms and verdict(message) is not False:
                return question.form
            if verdict(message):
                if approval_id != approval.id:
                    raise Invalid("a yes must name the `approval` that the task is waiting for")
                relayed = self.caller.principal, "relay yes", "mcp.no_forms", approval.action
                await self.gateway.board.query(note, *relayed, task.id)
        return await self._send(message)

    async def look(self, task_id: str, seconds: float) -> Reply:
        """Wait up to that long for the task to end, or to need its owner."""
        task = await self._get(task_id)
        with suppress(TimeoutError):
            async with (
                asyncio.timeout(seconds),
                aclosing(self.gateway.watch(task_id, ENDED)) as events,
            ):
                async for event in events:
                    if Question.of(task := fold(task, event)):
                        break
        return self._reply(task)

    async def cancel(self, task_id: str) -> Reply:
        return self._reply(await self.gateway.cancel(self.caller, _checked(task_id)))

    async def _get(self, task_id: str) -> Task:
        return await self.gateway.get(self.caller, _checked(task_id))

    async def _send(self, message: Message) -> Reply | Form:
        # A call that is taken back before we know its task must still stop that task.
        request = SendMessageRequest(message=message)
        sending = asyncio.ensure_future(self.gateway.send(self.caller, request))
        self._exchange.on_cancel = partial(self._withdraw, sending)
        return self._outcome(await self._settled(await asyncio.shield(sending)))

    async def _withdraw(self, sending: Awaitable[str]) -> None:
        with suppress(TrunklineError):  # it has ended, or is making an approved change
            await self.gateway.cancel(self.caller, await sending)

    async def _settled(self, task_id: str) -> Task:
        task, told = Task(), ""
        async with aclosing(self.gateway.watch(task_id, SETTLED)) as events:
            async for event in events:
                task = fold(task, event)
                said = text_of(task.status.message)
                if task.status.state == WORKING and said not in ("", told):
                    await self._exchange.progress(told := said)
        return task

    def _outcome(self, task: Task) -> Reply | Form:
        question = Question.of(task) if self._exchange.shows_forms else None
        if question and (self.caller.principal.in_person or not question.approval):
            return question.form
        return self._reply(task)

    def _reply(self, task: Task) -> Reply:
        return reply(task, self._exchange.shows_forms, self.caller.principal.in_person)


def _answer(task: Task, text: str) -> Message:
    """Its id is the question's, so a repeat, or a rival, cannot land on the next question."""
    return user_message(text, id=derived_id(moment(task)), task_id=task.id)


def _checked(task_id: str) -> str:
    if not (0 < len(task_id) <= 200 and task_id.isprintable()):
        raise Invalid("that is not the id of a task")
    return task_id
