"""Single calls to one agent, by whichever way it has, with each reply checked."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from a2a.types import CancelTaskRequest, GetTaskRequest, SubscribeToTaskRequest

from trunkline_protocols import a2a, errors
from trunkline_protocols.a2a import Task, storable
from trunkline_protocols.a2a.bindings import Binding, Call, Operation, Request
from trunkline_protocols.a2a.failures import NeedsExtension, Unsupported, calling, reading
from trunkline_protocols.a2a.parts import copy
from trunkline_protocols.a2a.replies import BadReply, Oversize, aside_if_heavy
from trunkline_protocols.a2a.slips import Reply
from trunkline_protocols.a2a.turn import Headers, Turn

Replies = AsyncGenerator[Reply, None]

_QUICK_SECONDS = 10
_LONGEST_ID = 2_000


class Calls:
    """A2A's operations on one agent. Each reply is within its limit, and is of the right task."""

    def __init__(
        self, name: str, card: a2a.AgentCard, bindings: list[Binding], silence: float | None
    ) -> None:
        """`silence` is for how many seconds it may send nothing."""
        self.name = name
        self._silence = silence
        self._opened = bindings
        self._required = [each.uri for each in card.capabilities.extensions if each.required]
        streams = (True, False) if card.capabilities.streaming else (False,)
        self._ways = [(binding, each) for each in streams for binding in bindings]
        """Each binding, and whether to stream. Once one has worked, it is the only one."""

    @property
    def streams(self) -> bool:
        return self._ways[0][1]

    @property
    def _bindings(self) -> list[Binding]:
        return list(dict.fromkeys(binding for binding, _ in self._ways))

    async def send(self, request: a2a.SendMessageRequest, headers: Headers, turn: Turn) -> Replies:
        """By the first way that the agent has. A refusal of the method itself has done nothing."""
        turn.limit = replace(turn.limit, echo=request.ByteSize())
        refusals: list[Unsupported] = []
        for way in self._ways:
            binding, streams = way
            sent, heard = request if streams else _for_polling(request), False
            call = self._call("stream" if streams else "send", sent, headers, turn)
            try:
                async with aclosing(self._checked(binding, call, turn)) as replies:
                    async for reply in replies:
                        self._ways, heard = [way], True
                        yield reply
                return
            except Unsupported as refusal:
                if heard:
                    raise
                refusals.append(refusal)
        raise refusals[0]

    def subscribe(self, headers: Headers, turn: Turn) -> Replies:
        call = self._call("subscribe", SubscribeToTaskRequest(id=turn.task_id), headers, turn)
        return self._checked(self._ways[0][0], call, turn)

    async def get(self, headers: Headers, turn: Turn, *, history: bool = True) -> Task:
        request = GetTaskRequest(id=turn.task_id, history_length=None if history else 0)
        return await self._task(self._call("get", request, headers, turn), turn)

    async def quickly(self, operation: Operation, headers: Headers, turn: Turn) -> Task:
        """Get or cancel a task, where no task's deadline bounds the wait."""
        request = (GetTaskRequest if operation == "get" else CancelTaskRequest)(id=turn.task_id)
        call = Call(operation, request, headers, turn.limit, _QUICK_SECONDS)
        try:
            async with asyncio.timeout(3 * _QUICK_SECONDS):
                return await self._task(call, turn)
        except TimeoutError:
            raise errors.Unavailable(f"{self.name} is unavailable: it stopped answering") from None

    async def close(self) -> None:
        for binding in self._opened:
            await binding.close()

    def _call(self, operation: Operation, request: Request, headers: Headers, turn: Turn) -> Call:
        return Call(operation, request, headers, turn.limit, self._silence)

    async def _task(self, call: Call, turn: Turn) -> Task:
        """A card may be wrong about its version, and no message may have shown that yet."""
        refusals: list[Unsupported] = []
        for binding in self._bindings:
            try:
                async with aclosing(self._checked(binding, call, turn)) as replies:
                    if isinstance(task := await anext(replies, None), Task):
                        return task
                raise Unsupported(f"{self.name} did not answer in A2A: its reply is not a task")
            except Unsupported as refusal:
                refusals.append(refusal)
        raise refusals[0]

    async def _checked(self, binding: Binding, call: Call, turn: Turn) -> Replies:
        total = 0
        try:
            with calling(self.name, call.limit), reading(self.name):
                async with aclosing(binding.replies(call)) as replies:
                    async for reply in replies:
                        total += (size := reply.ByteSize())
                        if total > call.limit.stream_bytes:
                            raise Oversize(call.limit.over())
                        self._note_ids(reply, turn)
                        turn.note_extensions(call.activated)
                        await aside_if_heavy(size, partial(self._repair, reply))
                        yield reply
        except NeedsExtension as error:
            needed = f" Name {', '.join(self._required)} in A2A-Extensions." * bool(self._required)
            raise errors.Invalid(f"{str(error).rstrip('.')}.{needed}") from None

    def _note_ids(self, reply: Reply, turn: Turn) -> None:
        """What the agent calls the task cannot change once it has said."""
        named = reply.id if isinstance(reply, Task) else reply.task_id
        if max(len(named), len(reply.context_id)) > _LONGEST_ID:
            raise BadReply(f"{self.name} gave its task an id of over {_LONGEST_ID} characters")
        if named and turn.task_id and named != turn.task_id:
            raise BadReply(f"{self.name} answered with the id of another task")
        turn.task_id, turn.context_id = turn.task_id or named, turn.context_id or reply.context_id

    def _repair(self, reply: Reply) -> None:
        try:
            storable.repair(reply)
        except errors.Invalid as error:
            raise BadReply(f"{self.name}'s reply cannot be kept: {error}") from None


def _for_polling(request: a2a.SendMessageRequest) -> a2a.SendMessageRequest:
    """A task can be cancelled only once we have its id. And the answer may be in its history."""
    request = copy(request)
    request.configuration.return_immediately = not request.message.task_id
    request.configuration.ClearField("history_length")
    return request
