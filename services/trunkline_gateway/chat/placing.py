"""Making a chat's message a stored turn: a repeat, the next of a conversation, or an opening."""

import re
import time
from dataclasses import dataclass, field, replace

from trunkline.dialogue.consent import read_answer
from trunkline.dialogue.forms import asks_something, ends_with_a_question
from trunkline_gateway.callers import Caller
from trunkline_gateway.chat import markers
from trunkline_gateway.chat.history import History, Parent, parent_of
from trunkline_gateway.chat.news import News, news_of
from trunkline_gateway.chat.request import ChatMessage
from trunkline_gateway.chat_turns import NO_QUESTION, ChatTurn, ChatTurns
from trunkline_gateway.hops import Hop, Hops, latest_in
from trunkline_gateway.routing.recent import MOST_TASKS, reads_for_itself
from trunkline_protocols.a2a import Task, tasks
from trunkline_protocols.a2a.parts import new_id, text_of, user_message

REPEAT_SECONDS = 600
"""For this long, an opening that may have changed something is not sent again."""


@dataclass(frozen=True)
class Placed:
    """A turn that is ready to be sent, or to be answered from what is stored."""

    turn: ChatTurn
    news: News = field(default_factory=News)


@dataclass(frozen=True)
class Shared:
    """An opening that has proved to be a chat of its own, and must be sent in its own context."""

    turn: ChatTurn
    said: ChatMessage


def place(hops: Hops, caller: Caller, history: History, *, is_retry: bool) -> Placed | Shared:
    hops.exclusive(f"chat {caller.owner}")
    turns = ChatTurns(hops.db, caller.owner)
    history = replace(history, salt=turns.salt())
    parent = parent_of(turns, history)
    key, turn_id = history.key(parent), markers.new_turn_id()
    earlier = turns.with_key(key)
    turn = ChatTurn(
        id=turn_id,
        owner=caller.owner,
        key=key,
        created_ns=time.time_ns(),
        opening=parent.turn.opening if parent else turn_id,
        heard=history.digests,
        context_id=new_id(),
        message_id=new_id(),
    )
    if parent is None:
        if earlier and _may_repeat(hops, caller, earlier, is_retry=is_retry):
            turn = replace(earlier, id=turn_id, opening=turn_id, created_ns=turn.created_ns)
        return Placed(turns.add(turn))
    if earlier and earlier.reply is not None:
        return Placed(earlier)
    last = turns.last_after(parent.turn)
    if last and last.opening != parent.turn.opening:
        parent, last = _set_apart(turns, parent), None
    if not parent.turn.task_id:
        for said in history.messages:
            if history.salted(said.digest) == parent.turn.heard[-1]:
                return Shared(parent.turn, said)
    news = news_of(hops, caller.owner, parent.turn.open_tasks)
    if earlier:
        return Placed(earlier, news)
    has_forked = not parent.intact or bool(last and last.id != parent.turn.id)
    text, is_shown = history.said.text, parent.turn.task_id in news.still_waiting
    if not has_forked or is_shown or not _could_agree(hops, caller, parent, text):
        turn = _following(turn, parent, news, text, has_forked=has_forked)
    return Placed(turns.add(turn), news)


def _may_repeat(hops: Hops, caller: Caller, opening: ChatTurn, *, is_retry: bool) -> bool:
    """The same first message may be a new chat or "regenerate", and nothing says which.

    Where sending it again does no harm, it is a new chat. Otherwise it gets the first one's reply
    under a marker of its own, and shares that context until both have been continued.
    """
    since_ns = time.time_ns() - REPEAT_SECONDS * 10**9
    if not opening.task_id:  # it is being sent, or the gateway stopped before it knew the task
        return opening.created_ns > since_ns
    hop = hops.brief(opening.task_id)
    if not (hop.working or hop.status_ns > since_ns):
        return False
    is_lost = is_retry and not ChatTurns(hops.db, caller.owner).last_after(opening)
    return is_lost or _may_have_written(hop, caller)


def _may_have_written(hop: Hop, caller: Caller) -> bool:
    """A kit service confirms a write that was asked for in words, and so do we if we hold it."""
    if hop.queue:
        return not hop.ended
    member = caller.config.members.get(hop.agent)
    confirms = hop.consent.approval_id or (member and member.kit)
    was_refused = not hop.admitted or tasks.state_name(hop.task.status.state) == "REJECTED"
    return not was_refused and hop.effect == "write" and not confirms


def _set_apart(turns: ChatTurns, parent: Parent) -> Parent:
    """Another chat has gone on from the same opening, so this one takes a context of its own.

    Its opening is to be sent there if the reply asked something, for the answer to make sense.
    """
    turn = parent.turn
    was_asked = turn.open_tasks or ends_with_a_question(turn.reply or "")
    apart = replace(turn, context_id=new_id(), message_id=new_id(), open_tasks={})
    apart = replace(apart, task_id="") if was_asked else apart
    names = ("context_id", "message_id", "task_id", "open_tasks")
    turns.change(turn.id, **{name: getattr(apart, name) for name in names})
    return replace(parent, turn=apart)


def _following(
    turn: ChatTurn, parent: Parent, news: News, text: str, *, has_forked: bool
) -> ChatTurn:
    """The turn in its parent's context, able to answer only a question that its history shows."""
    waiting = news.still_waiting
    shown = waiting.get(parent.turn.task_id)
    turn = replace(turn, context_id=parent.turn.context_id)
    if shown and parent.intact and shown.id not in news.queued:
        asked = shown.status.message.message_id
        return replace(turn, in_reply_to=asked, approval_id=_decided(shown, text))
    # Nothing that is added for staff is stale. Any other question must be one that was told.
    all_told = not has_forked and {*news.unfinished} <= {*waiting, *news.queued}
    if all_told and news.unfinished:
        return replace(turn, in_reply_to="")
    return replace(turn, in_reply_to=next(iter(news.queued.values()), NO_QUESTION))


def _decided(task: Task, text: str) -> str:
    """The id of the task's approval, if these words are a yes or a no to it."""
    if (approval := tasks.approval_of(task)) and not tasks.awaits_another(task):
        asked = text_of(task.status.message)
        answer = read_answer(user_message(text), approval.id, asked, approval.action)
        return "" if answer.approves is None else approval.id
    return ""


def _could_agree(hops: Hops, caller: Caller, parent: Parent, text: str) -> bool:
    """Whether an agent could take these words for a yes to a question that this history lacks.

    One that asks in ordinary replies remembers every branch, so then the turn needs a new context.
    """
    if any(map(_begins_with_yes, re.split(r"[,.;:!]", text[:500]))):
        return True
    if asks_something(text) or re.search(r"\d", text):
        return False
    latest: dict[str, Hop] = {}
    for hop in latest_in(hops, caller.owner, parent.turn.context_id, MOST_TASKS):
        latest.setdefault(hop.agent, hop)
    return any(
        (hop.heard_ns > parent.turn.created_ns and hop.id != parent.turn.task_id)
        or (hop.id == parent.turn.task_id and (hop.waiting or not parent.intact))
        for hop in latest.values()
        if reads_for_itself(hop.agent, caller.config) and _wants_a_yes(hop)
    )


def _wants_a_yes(hop: Hop) -> bool:
    reply = text_of(tasks.answer_of(hop.task)).rstrip()
    last_sentence = re.split(r"[.!\n]\s", reply[-300:])[-1]
    is_open = re.match(r"(?i)\W*(?:wh(?:at|ich|o|en|ere|y)|how (?!about))", last_sentence)
    return (hop.waiting or ends_with_a_question(reply)) and not is_open


def _begins_with_yes(text: str) -> bool:
    words = re.findall(r"[\w']+", text[:100])
    starts = (" ".join(words[:count]) for count in (1, 2, 3))
    return any(read_answer(user_message(each), "-", "").approves for each in starts)
