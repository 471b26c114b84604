"""Which stored turn a history follows. A chat client resends its history, and names no task."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from trunkline_gateway.chat import markers
from trunkline_gateway.chat.news import UNTOLD
from trunkline_gateway.chat.request import RECENT, ChatMessage
from trunkline_gateway.chat_turns import ChatTurn, ChatTurns
from trunkline_protocols.a2a.parts import derived_id


@dataclass(frozen=True)
class Parent:
    """The turn that a message follows."""

    turn: ChatTurn
    intact: bool
    """The history has its reply, and what led to it, as they were. If not, it answers nothing."""


@dataclass(frozen=True)
class History:
    """The last messages of a chat, ending with the user's that is to be answered."""

    messages: Sequence[ChatMessage]
    model: str
    chat_name: str = ""
    """The client's own name for the chat, if it sends one."""
    salt: str = field(default="", repr=False)
    """Its owner's, which goes into every digest of a user's words that is stored."""

    @property
    def said(self) -> ChatMessage:
        return self.messages[-1]

    @property
    def digests(self) -> tuple[str, ...]:
        return tuple(self.salted(each.digest) for each in self.messages[-RECENT:])

    def salted(self, digest: str) -> str:
        return hmac.digest(self.salt.encode(), digest.encode(), "sha256")[:12].hex()

    def key(self, parent: Parent | None) -> str:
        """The same for a request that is sent again, however much of the history it then has."""
        before = (parent.turn.id, parent.intact) if parent else (self.chat_name, self.digests)
        return self.salted(derived_id(self.model, before, self.said.fingerprint))

    def up_to(self, position: int) -> "History":
        return replace(self, messages=self.messages[: position + 1])


def exchange(said: str, reply: str) -> str:
    """From the digests of a message and of its reply."""
    return said + reply


def parent_of(turns: ChatTurns, history: History) -> Parent | None:
    """None if the history has no reply of ours, so that its last message opens a chat."""
    messages, last = history.messages, len(history.messages) - 1
    parent, position = None, -1
    for at in reversed(range(max(0, last - RECENT), last)):
        if messages[at].role == "assistant" and (parent := _replied(turns, history, at)):
            position = at
            break
    unanswered = [at for at in range(position + 1, last) if messages[at].role == "user"]
    for at in unanswered:
        parent = _interrupted(turns, history.up_to(at), parent) or parent
    if parent and position < last - 1:
        return replace(parent, intact=False)
    return parent


def _replied(turns: ChatTurns, history: History, at: int) -> Parent | None:
    """The turn whose reply is at this position."""
    reply = history.messages[at]
    if turn_id := markers.turn_named_in(reply.text):
        turn = turns.get(turn_id)
        return Parent(turn, _is_intact(turn, history.up_to(at))) if turn else None
    said = history.salted(history.messages[at - 1].digest)
    found = turns.with_exchange(exchange(said, reply.digest)) if at else []
    alike = [Parent(turn, True) for turn in found if _is_intact(turn, history.up_to(at))]
    # With no marker, chats that have been alike so far are told apart by how they go on.
    for parent in alike if alike[1:] else ():
        last = turns.last_after(parent.turn)
        if not last or last.id == parent.turn.id or turns.with_key(history.key(parent)):
            return parent
    return next(iter(alike), None)


def _is_intact(turn: ChatTurn, shown: History) -> bool:
    """A client may send only the last few messages, so those that both have are compared."""
    if turn.reply is None:
        return False
    stored = (*turn.heard, shown.salted(markers.digest(turn.reply)))
    return all(a == b for a, b in zip(reversed(stored), reversed(shown.digests), strict=False))


def _interrupted(turns: ChatTurns, history: History, parent: Parent | None) -> Parent | None:
    """The turn of a message whose reply the client does not have, so its task is yet to be told."""
    turn = turns.with_key(history.key(parent))
    if not (turn and turn.task_id):
        return None
    if not parent and turn.reply is not None:
        return None  # it may be another chat that began alike
    untold = (parent.turn.open_tasks if parent else {}) | {turn.task_id: UNTOLD}
    return Parent(replace(turn, open_tasks=untold), intact=False)
