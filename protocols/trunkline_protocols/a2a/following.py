"""Following one turn of a task to its end, through what an agent streams and what it stores."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass

from trunkline_protocols import a2a, errors
from trunkline_protocols.a2a import Event, Message, Task, tasks
from trunkline_protocols.a2a.calls import Calls, Replies
from trunkline_protocols.a2a.failures import Unsupported, Unsure
from trunkline_protocols.a2a.parts import agent_message
from trunkline_protocols.a2a.replies import BadReply, OverLimit
from trunkline_protocols.a2a.slips import Reply
from trunkline_protocols.a2a.tasks import COMPLETED, SETTLED, WAITING, WORKING, reaches
from trunkline_protocols.a2a.turn import Ending, Headers, Turn

Events = AsyncGenerator[Event, None]

_MOST_DENIALS = 5
"""How often an agent may say that it has no such task. Some store one a little late."""
_DENIALS = (errors.NotFound, errors.Invalid, errors.Conflict, Unsupported)
_STORE_PAUSES = (0, 0.1, 0.3, 0.6, 2)
_BRIEF_SECONDS, _TRAILING_SECONDS, _QUIET_SECONDS = 0.1, 1, 5


@dataclass(frozen=True)
class OwnFollower:
    """For a kit service or a gateway, whose events are all that there is to know."""

    _calls: Calls
    _headers: Headers
    _turn: Turn

    def send(self, request: a2a.SendMessageRequest) -> Events:
        replies = self._calls.send(request, self._headers, self._turn)
        return self._until_settled(_without_stale(replies) if request.message.task_id else replies)

    def follow(self) -> Events:
        return self._until_settled(self.subscribe())

    async def subscribe(self) -> Events:
        """The task and its updates, past any wait."""
        with suppress(errors.Conflict):  # it has ended already
            async with aclosing(self._calls.subscribe(self._headers, self._turn)) as replies:
                async for reply in replies:
                    if not isinstance(reply, Message):
                        yield reply
            return
        yield await self._calls.get(self._headers, self._turn)

    async def _until_settled(self, replies: Replies) -> Events:
        async with aclosing(replies):
            async for reply in replies:
                if not isinstance(reply, Message):
                    yield reply
                    if reaches(reply, SETTLED):
                        await _soon(replies, _BRIEF_SECONDS)  # then the connection can be reused
                        return


@dataclass(frozen=True)
class ForeignFollower:
    """For any other agent. The end of its turn is held back until its answer is whole."""

    _calls: Calls
    _headers: Headers
    _turn: Turn

    def send(self, request: a2a.SendMessageRequest) -> Events:
        replies = self._sending(request)
        return self._until_settled(_without_stale(replies) if request.message.task_id else replies)

    def follow(self) -> Events:
        return self._until_settled(self._catching_up())

    async def _sending(self, request: a2a.SendMessageRequest) -> Replies:
        heard = False
        try:
            async with aclosing(self._calls.send(request, self._headers, self._turn)) as replies:
                async for reply in replies:
                    heard = True
                    yield reply
        except (BadReply, errors.Unavailable):
            raise
        except errors.TrunklineError:  # it may be the stream's, and not the task's
            if not (heard and (task := await self._if_it_succeeded())):
                raise
            yield task

    async def _if_it_succeeded(self) -> Task | None:
        if not self._turn.task_id or self._turn.has_settled:
            return None
        self._turn.resume()
        task = await self._once_settled()
        return task if task and reaches(task, WAITING | {COMPLETED}) else None

    async def _catching_up(self) -> Replies:
        """Each SDK has its own error for a task that cannot be subscribed to, so none is read."""
        turn, trouble = self._turn, None
        turn.resume()
        try:
            yield await self._calls.get(self._headers, turn, history=False)
            turn.denials = 0
        except (BadReply, errors.Unavailable):
            raise
        except errors.TrunklineError as error:
            trouble = error
        if self._calls.streams and (trouble or not turn.has_settled):
            turn.resume()
            with suppress(errors.TrunklineError):
                async with aclosing(self._calls.subscribe(self._headers, turn)) as replies:
                    async for reply in replies:
                        trouble = None
                        yield reply
        if trouble:
            raise self._unsure(trouble)

    async def _until_settled(self, replies: Replies) -> Events:
        ending: Ending | None = None
        told = False
        async with aclosing(replies):
            while reply := await self._next(replies, ending):
                event = self._turn.hear(reply)
                if isinstance(event, Ending) and (ending or reaches(event, SETTLED)):
                    ending = _later(ending, event)
                elif event:
                    told = bool(self._turn.task_id and self._turn.context_id)
                    yield event
        if ending or self._turn.last_was_message:
            if self._turn.task_id and not told:  # it has arrived, whatever comes of later calls
                yield self._status(WORKING)
            for event in await self._conclusion(ending):
                yield event

    async def _next(self, replies: Replies, ending: Ending | None) -> Reply | None:
        """Some agents send more after a task's end, and some never close a stream."""
        turn = self._turn
        if ending:
            completed = ending.status.state == COMPLETED
            return await _soon(replies, _TRAILING_SECONDS if completed else _BRIEF_SECONDS)
        may_be_all = not turn.has_status and turn.has_one_whole_message
        if not may_be_all:
            return await anext(replies, None)
        with suppress(TimeoutError):
            async with asyncio.timeout(_QUIET_SECONDS):
                return await anext(replies, None)
        return None

    async def _conclusion(self, said: Ending | None) -> list[Event]:
        """Nothing, if the task turns out to be going on. With no end `said`, a message was last."""
        turn, ending = self._turn, said or self._status(COMPLETED)
        if turn.is_stale(ending) and (later := await self._once_settled()):
            turn.hear(ending := later)
        may_go_on = not said and turn.has_status and not turn.has_one_whole_message
        may_have_more = turn.lacks(ending) or (not said and turn.has_status)
        if turn.task_id and may_have_more:
            stored = await self._stored_if_any(patiently=turn.is_empty(ending), needed=may_go_on)
            if stored and reaches(stored, SETTLED):
                turn.hear(stored)
                ending = _later(said, stored)
            elif stored and (turn.is_in_doubt or (may_go_on and stored.status.state == WORKING)):
                return []
        name, status = self._calls.name, ending.status
        if turn.is_partial(ending):
            raise BadReply(f"{name} broke off in its answer, and has not kept the rest")
        if status.state in tasks.ENDED - {COMPLETED} and not status.message.parts:
            why = f"{name} ended the task {tasks.state_name(status.state)}, and gave no reason"
            status.message.CopyFrom(agent_message(why))
        return turn.conclude(ending)

    async def _stored(self) -> Task:
        return await self._calls.get(await self._turn.renewed(self._headers), self._turn)

    async def _once_settled(self) -> Task | None:
        """The stored task, if it settles in a few seconds. A store may be behind its stream."""
        for pause in _STORE_PAUSES:
            await asyncio.sleep(pause)
            try:
                if reaches(task := await self._stored(), SETTLED) and not self._turn.is_stale(task):
                    return task
            except (BadReply, *_DENIALS):
                break
            except errors.TrunklineError:
                continue
        return None

    async def _stored_if_any(self, *, patiently: bool, needed: bool) -> Task | None:
        """The agent has said how the task ended, so an error counts only if we may lack a part."""
        if patiently and (task := await self._once_settled()):
            return task
        try:
            return await self._stored()
        except (errors.Unavailable, OverLimit):
            raise
        except errors.TrunklineError as error:
            if self._turn.is_in_doubt or (needed and not isinstance(error, _DENIALS)):
                raise self._unsure(error) from None
            return None

    def _unsure(self, error: errors.TrunklineError) -> errors.TrunklineError:
        self._turn.denials += isinstance(error, _DENIALS)
        if self._turn.denials > _MOST_DENIALS:
            name = self._calls.name
            return BadReply(f"{name} broke off, and cannot say how its task ended ({error})")
        return Unsure(str(error))

    def _status(self, state: a2a.TaskState) -> a2a.TaskStatusUpdateEvent:
        at = Task(id=self._turn.task_id, context_id=self._turn.context_id)
        return tasks.status_event(at, tasks.status(state))


async def _without_stale(replies: Replies) -> Replies:
    """Some agents meet an answer with the task as it stood. That counts only if it is the last."""
    stale, answered = None, True
    async with aclosing(replies):
        async for reply in replies:
            if answered and isinstance(reply, Task) and reaches(reply, WAITING):
                stale = reply
                continue
            stale, answered = None, False
            yield reply
    if stale:
        yield stale


async def _soon(replies: Replies, seconds: float) -> Reply | None:
    try:
        async with asyncio.timeout(seconds):
            return await anext(replies, None)
    except OverLimit:
        raise
    except (TimeoutError, errors.TrunklineError):
        return None


def _later(ending: Ending | None, event: Ending) -> Ending:
    """A task that follows its own end may add artifacts, and does not change how it ended."""
    if ending is None:
        return event
    if not (isinstance(event, Task) and event.status.state == ending.status.state):
        return ending
    if ending.status.HasField("message"):
        event.status.CopyFrom(ending.status)
    return event
