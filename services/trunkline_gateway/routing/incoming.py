"""A message as it arrives in its conversation, and the places where it can go."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from trunkline.dialogue.consent import named_approval
from trunkline.dialogue.forms import asks_about_a_decision, ends_with_a_question
from trunkline.dialogue.small_talk import Talk
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.callers import Caller
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.hops import Hop
from trunkline_gateway.routing import reminders, waiting
from trunkline_gateway.routing.recent import Awaited, Recent, awaited, reads_for_itself
from trunkline_gateway.routing.router import Router, Situation
from trunkline_gateway.routing.talk_kind import talk_in
from trunkline_gateway.routing.trainer import READ
from trunkline_protocols.a2a import Message
from trunkline_protocols.a2a.parts import all_data, copy, files_of, in_metadata, text_of
from trunkline_protocols.extension import IN_REPLY_TO

MAY_BE_AN_ANSWER = (None, Talk.GREETING, Talk.THANKS, Talk.GOODBYE)
"""To "What shall the card say?", for one."""


@dataclass(frozen=True)
class Placement:
    """Where a message goes."""

    route: Route
    task: Hop | None = None
    """The waiting task that it is for, which may be the gateway's own question."""
    guessed: bool = False
    """Other things were said since that task asked, so the answer is confirmed before a write."""
    returns: bool = False
    """It answers nothing. The task shows its question again, and the next message may answer."""
    ends: bool = False
    """The user no longer wants a person, and none has answered yet."""
    words: str = ""
    """The gateway's own reply to small talk, or what it adds when it is unsure."""


def as_a_new_request(message: Message) -> Message:
    """Without the data part by which a client says which approval it was showing."""
    if not (named_approval(message) and text_of(message).strip()):
        return message
    parts = [part for part in message.parts if "approval" not in part.data.struct_value.fields]
    del (message := copy(message)).parts[:]
    message.parts.extend(parts)
    return message


@dataclass(frozen=True)
class Incoming:
    """One message, with the conversation that it arrives in."""

    engine: TaskEngine[Hop]
    router: Router
    caller: Caller
    message: Message
    recent: Recent
    unsure: Hop | None
    talk: Talk | None = None
    _routes: dict[bool, Route] = field(default_factory=dict)

    @cached_property
    def text(self) -> str:
        return text_of(self.message)[:READ]

    async def with_its_talk(self) -> Self:
        """What comes with data or a file, or from an agent at work, is a request."""
        request, config = as_a_new_request(self.message), self.caller.config
        if self.caller.parent or all_data(request) or files_of(request):
            return self
        hand = self.recent.in_hand
        if hand and hand.id == self.recent.approved and asks_about_a_decision(self.text):
            return replace(self, talk=Talk.NEWS)
        is_waiting = self.asking and awaited(self.asking, config) is not Awaited.APPROVER
        has_asked = (
            hand and reads_for_itself(hand.agent, config) and ends_with_a_question(self.reply)
        )
        answers = bool(is_waiting or has_asked or self.queued)
        talk = await talk_in(
            self.text, self.router, config, self.route_alone, opens=not hand, answers=answers
        )
        return replace(self, talk=talk) if talk else self

    @cached_property
    def shown(self) -> Hop | None:
        """The waiting task whose question the user is looking at. A client may say which."""
        approval_id = named_approval(self.message)
        question_id = in_metadata(self.message, IN_REPLY_TO, str)
        for task in self.recent.waiting:
            asked = task.task.status.message.message_id
            if question_id == asked or (approval_id and approval_id == task.consent.approval_id):
                return task
        last = self.recent.last
        return next((task for task in self.recent.waiting if last and task.id == last.id), None)

    @cached_property
    def queued(self) -> Hop | None:
        """The task in which people have the conversation."""
        owner = self.recent.owner
        theirs = (task for task in self.recent.waiting if owner and task.id == owner.task_id)
        return next((task for task in theirs if task.queue), None)

    @cached_property
    def asking(self) -> Hop | None:
        """The task in hand, if it waits, and no person in a queue has spoken since."""
        in_hand = self.recent.in_hand
        open_still = (task for task in self.recent.waiting if in_hand and task.id == in_hand.id)
        task = self.shown or next(open_still, None)
        overtaken = task and self.queued and self.queued.status_ns >= task.status_ns
        return None if overtaken else task

    @property
    def passed_over(self) -> str:
        """The last words that were taken for something other than an answer to the task in hand."""
        said = self.recent.aside.task.history if self.recent.aside else []
        return text_of(said[-1])[:READ] if said else ""

    def back_to(self, task: Hop) -> Placement:
        """A yes or a no counts only for the question that its sender was last shown."""
        needs = awaited(task, self.caller.config)
        if waiting.takes_a_guess(task, needs, self.text, self.talk):
            return Placement(task.route, task, guessed=True)
        return Placement(task.route, task, returns=True)

    def new_or_next_turn(self, route: Route) -> Placement:
        """An agent that has asked in its own words gets the user's next turn on that same task."""
        config, agent = self.caller.config, (route.skill or "").partition(".")[0]
        for task in self.recent.waiting:
            is_next = task.agent == agent and awaited(task, config) is Awaited.NEXT_TURN
            if is_next and (config.members[agent].foreign or task.skill == route.skill):
                return Placement(task.route, task, guessed=task is not self.shown)
        return self.new(route)

    def new(self, route: Route) -> Placement:
        return Placement(route, self.unsure, words="" if route.skill else self.reminder)

    def gateway_says(self, text: str) -> Placement:
        words = "\n\n".join(filter(None, [text, self.reminder]))
        return Placement(Route(skill=None, stage="small_talk"), self.unsure, words=words)

    @cached_property
    def reminder(self) -> str:
        config, task = self.caller.config, self.asking
        reminder = reminders.still_open(self.recent.waiting, config)
        passed_over = (
            task and awaited(task, config) is Awaited.ANSWER and self.talk in MAY_BE_AN_ANSWER
        )
        return f"{reminder}\n{reminders.SAY_IT_AGAIN}" if passed_over else reminder

    @cached_property
    def _situation(self) -> Situation:
        caller, unsure = self.caller, self.unsure
        return Situation(
            caller,
            None if self.queued else self.recent.owner,
            unsure.content.choices if unsure else {},
            (unsure or caller).principal.chain,
            self.recent.for_the_router(caller.config),
        )

    @property
    def reply(self) -> str:
        return self._situation.in_hand.reply if self._situation.in_hand else ""

    async def route(self, *, alone: bool = False) -> Route:
        """Each is worked out at most once."""
        at = replace(self._situation, in_hand=None) if alone else self._situation
        if (key := at.in_hand is None) not in self._routes:
            self._routes[key] = await self.router.route(as_a_new_request(self.message), at)
        return self._routes[key]

    async def route_alone(self) -> Route:
        """Where the words would go by themselves."""
        return await self.route(alone=True)
