"""One turn of a chat: place it, send it as any A2A client would, and write the reply."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

import sqlalchemy as sa

from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.callers import Caller
from trunkline_gateway.chat import markers
from trunkline_gateway.chat.history import History, exchange
from trunkline_gateway.chat.news import UNTOLD, News, standing
from trunkline_gateway.chat.placing import Placed, Shared, place
from trunkline_gateway.chat.request import ChatMessage
from trunkline_gateway.chat.text import ReplyWriter, paragraphs
from trunkline_gateway.chat_turns import NO_QUESTION, ChatTurn, ChatTurns
from trunkline_gateway.gateway import Gateway
from trunkline_gateway.hops import Hop
from trunkline_protocols.a2a import Message, Part, Role, SendMessageRequest, Task, tasks
from trunkline_protocols.a2a.parts import user_message
from trunkline_protocols.errors import TrunklineError, Unavailable
from trunkline_protocols.extension import IN_REPLY_TO

_ASKED_AGAIN = "That was not taken as an answer, since this chat has changed. The question is:"


@dataclass(frozen=True)
class Chats:
    """The service that answers chat clients. All that it remembers is in the database."""

    _gateway: Gateway
    _engine: TaskEngine[Hop]

    async def take(self, caller: Caller, history: History, *, is_retry: bool) -> Placed:
        """Store the turn, and send its message unless that has been done."""
        parts = history.said.parts()
        placed = await self._engine.commit(place, caller, history, is_retry=is_retry)
        while isinstance(placed, Shared):
            await self._open_again(caller, placed.turn, placed.said)
            placed = await self._engine.commit(place, caller, history, is_retry=is_retry)
        if (turn := placed.turn).task_id:
            return placed
        try:
            task_id = await self._send(caller, turn, parts)
        except Unavailable:
            raise  # it may have been taken, so a retry must find the same message id
        except TrunklineError:
            await self._engine.query(lambda db: ChatTurns(db, turn.owner).drop_unsent(turn.id))
            raise
        await self._change(turn, task_id=task_id)
        return replace(placed, turn=replace(turn, task_id=task_id))

    async def reply(self, placed: Placed, *, streamed: bool) -> AsyncGenerator[str, None]:
        """The reply in pieces. It is stored before its marker is given."""
        turn, news = placed.turn, placed.news
        if turn.reply is not None:
            yield turn.reply + markers.marker(turn.id)
            return
        writer, task = ReplyWriter(news.seen_of(turn.task_id)), Task()
        positions: dict[str, int] = {}
        async with aclosing(self._gateway.watch(turn.task_id, tasks.SETTLED)) as events:
            async for event in events:
                is_first, task = not task.id, tasks.fold(task, event, positions)
                if is_first:
                    yield "".join(map(writer.paragraph, _to_tell(news, task)))
                    yield writer.paragraph(_ASKED_AGAIN) if _asks_again(placed, task) else ""
                if streamed and task.status.state not in tasks.SETTLED:
                    yield writer.hear(event)
        ending = writer.finish(task)
        await self._engine.query(_store_reply, placed, task, writer.text)
        yield ending + markers.marker(turn.id)

    async def _send(self, caller: Caller, turn: ChatTurn, parts: list[Part]) -> str:
        message = Message(
            message_id=turn.message_id,
            context_id=turn.context_id,
            role=Role.ROLE_USER,
            parts=parts,
            metadata={IN_REPLY_TO: turn.in_reply_to} if turn.in_reply_to else None,
        )
        if turn.approval_id:
            message.parts.extend(user_message("", {"approval": turn.approval_id}).parts)
        return await self._gateway.send(caller, SendMessageRequest(message=message))

    async def _open_again(self, caller: Caller, opening: ChatTurn, said: ChatMessage) -> None:
        """What it asks now can be answered only if that is, word for word, what was shown."""
        task = await self._gateway.settled(await self._send(caller, opening, said.parts()))
        now, shown = ReplyWriter().finish(task), opening.reply or ""
        is_as_shown = markers.digest(now) == markers.digest(shown)
        open_tasks = News().open_after(task) if is_as_shown else {task.id: UNTOLD}
        await self._change(opening, task_id=task.id, open_tasks=open_tasks)

    async def _change(self, turn: ChatTurn, **values: object) -> None:
        await self._engine.query(lambda db: ChatTurns(db, turn.owner).change(turn.id, **values))


def _to_tell(news: News, answer: Task) -> list[str]:
    """Without what the answer says itself, as it does to "any news?"."""
    said = "\n".join(paragraphs(answer)) if answer.status.state in tasks.SETTLED else ""
    told: list[str] = []
    for update in news.updates:
        rest = [text for text in update.paragraphs if text not in said]
        if rest or update.approved:
            told.append("\n\n".join([update.heading, *rest]))
    return told


def _asks_again(placed: Placed, answer: Task) -> bool:
    """The message could answer nothing, and has only brought back a question for its user."""
    before = placed.news.unfinished.get(answer.id)
    is_unmoved = before is not None and standing(before) == standing(answer)
    is_theirs = answer.status.state in tasks.WAITING and not tasks.awaits_another(answer)
    return placed.turn.in_reply_to == NO_QUESTION and is_unmoved and is_theirs


def _store_reply(db: sa.Connection, placed: Placed, task: Task, reply: str) -> None:
    """If a retry has stored one meanwhile, that one stands."""
    turns = ChatTurns(db, placed.turn.owner)
    if (turn := turns.get(placed.turn.id)) is None or turn.reply is not None:
        return
    digests = exchange(turn.heard[-1], markers.digest(reply))
    turns.change(turn.id, reply=reply, exchange=digests, open_tasks=placed.news.open_after(task))
