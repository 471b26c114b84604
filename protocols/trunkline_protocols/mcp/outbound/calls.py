"""The calls that are under way in one session, and which of them a server's message is for."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from trunkline_protocols.errors import TrunklineError
from trunkline_protocols.extension import Json

_PROGRESS_AT_ONCE, _MOST_PROGRESS, _PROGRESS_SECONDS = 100, 500, 2
_MOST_QUESTIONS = 20
_PLACING_SECONDS, _TURN_SECONDS = 30, 5
UNPLACED = (
    "the gateway cannot tell which of several calls this question is for, "
    "and will not risk showing it to the wrong user; call again"
)


@dataclass(frozen=True)
class Progress:
    params: Json


@dataclass(frozen=True)
class Asked:
    """An elicitation in one of the older protocols, where the call stays open for the answer."""

    id: Any
    params: Any


Event = Progress | Asked | Json | TrunklineError
"""A call ends with its result, or an error."""


@dataclass(eq=False)
class Call:
    """One `tools/call` that has been begun."""

    id: int
    tool: str
    events: asyncio.Queue[Event] = field(default_factory=asyncio.Queue)
    task: asyncio.Task[None] | None = None
    open_questions: list[Any] = field(default_factory=list)
    crossed: bool = False
    """A question that may have been this call's was refused, since it may have been another's."""
    _told: int = 0
    _told_at: float = 0

    def progressed(self, params: Json) -> None:
        """A flood is thinned, so that it cannot use up the limit on the reply."""
        is_due = time.monotonic() - self._told_at >= _PROGRESS_SECONDS
        if self._told < _PROGRESS_AT_ONCE or (is_due and self._told < _MOST_PROGRESS):
            self._told, self._told_at = self._told + 1, time.monotonic()
            self.events.put_nowait(Progress(params))


@dataclass(eq=False)
class _Unplaced:
    asked: Asked
    among: set[Call]
    timer: asyncio.TimerHandle | None = None


class Calls:
    """The open calls of a session.

    On stdio, and on a session's own stream, a question does not say which call it is for. It is
    held until only one of the calls that could have asked it is left.
    """

    def __init__(self, refuse: Callable[[Any, str], None]) -> None:
        self.open: dict[int, Call] = {}
        self.cancelled: set[Call] = set()
        """Those that the server may not yet know to have been cancelled, and so may ask about."""
        self._refuse = refuse
        self._unplaced: list[_Unplaced] = []
        self._askers: set[str] = set()
        self._turn = asyncio.Lock()

    @asynccontextmanager
    async def turn_of(self, tool: str) -> AsyncIterator[None]:
        """Around a call, until it asks or ends. Tools that have asked in that way take turns."""
        has_turn = False
        if tool in self._askers:
            with suppress(TimeoutError):  # one that is slow must not hold up the rest
                async with asyncio.timeout(_TURN_SECONDS):
                    has_turn = await self._turn.acquire()
        try:
            yield
        finally:
            if has_turn:
                self._turn.release()

    @property
    def at_work(self) -> set[Call]:
        """Those that are not waiting for an answer."""
        return {each for each in self.open.values() if not each.open_questions}

    def ask(self, asked: Asked, call: Call | None) -> None:
        if len(call.open_questions if call else self._unplaced) >= _MOST_QUESTIONS:
            self._refuse(asked.id, "too many questions are open")
        elif call:
            call.open_questions.append(asked.id)
            call.events.put_nowait(asked)
        elif self.cancelled:
            self._unplaced.append(held := _Unplaced(asked, self.at_work))
            self._give_up(held)
        else:
            self._unplaced.append(held := _Unplaced(asked, self.at_work))
            later = asyncio.get_running_loop().call_later
            held.timer = later(_PLACING_SECONDS, self._give_up, held)
            self._place()

    def taken_back(self, question_id: Any) -> None:
        """The server has stopped waiting for an answer."""
        for held in [each for each in self._unplaced if each.asked.id == question_id]:
            self._forget(held)
        for call in self.open.values():
            if question_id in call.open_questions:
                call.open_questions.remove(question_id)

    def ended(self, call: Call, *, answered: bool) -> None:
        """One that was cut off may have been the asker, so its question must go to no other."""
        del self.open[call.id]
        for held in [each for each in self._unplaced if call in each.among]:
            held.among.remove(call)
            if not answered:
                self._give_up(held)
        self._place()

    def _place(self) -> None:
        for held in [*self._unplaced]:
            rivals = [each for each in self._unplaced if each.among <= held.among]
            if len(rivals) >= len(held.among):
                self._askers.update(each.tool for each in held.among)
            if len(held.among) == 1:
                self._forget(held)
                self.ask(held.asked, *held.among)
            elif len(rivals) >= len(held.among):  # they are all waiting, so none will end
                self._give_up(held)

    def _give_up(self, held: _Unplaced) -> None:
        self._forget(held)
        for call in held.among:
            call.crossed = True
        self._refuse(held.asked.id, UNPLACED)

    def _forget(self, held: _Unplaced) -> None:
        self._unplaced.remove(held)
        if held.timer:
            held.timer.cancel()
