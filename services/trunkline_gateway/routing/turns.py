"""What a message is in its conversation: an answer, a return, small talk or a new request."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from trunkline.dialogue.choices import gives_up, named_choice
from trunkline.dialogue.consent import named_approval
from trunkline.dialogue.forms import asks_about_a_decision, ends_with_a_question
from trunkline.dialogue.refusals import ReplyKind, classify
from trunkline.dialogue.small_talk import Talk
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.callers import Caller
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.hops import Hop, Hops
from trunkline_gateway.routing import reminders, waiting
from trunkline_gateway.routing.recent import Awaited, Recent, awaited, read_recent, reads_for_itself
from trunkline_gateway.routing.router import Router, Situation, named_skill
from trunkline_gateway.routing.small_talk import claimed_by_a_skill, queue_for, reply_to
from trunkline_gateway.routing.talk_kind import talk_in
from trunkline_gateway.routing.trainer import READ
from trunkline_protocols.a2a import Message
from trunkline_protocols.a2a.parts import all_data, copy, files_of, in_metadata, text_of
from trunkline_protocols.a2a.tasks import answer_of
from trunkline_protocols.extension import IN_REPLY_TO

_PART_OF_A_TALK = (Talk.THANKS, Talk.GOODBYE, Talk.ASSENT, Talk.DECLINE)
"""These go to an agent that reads words for itself, while it is in hand."""
_MAY_BE_AN_ANSWER = (None, Talk.GREETING, Talk.THANKS, Talk.GOODBYE)
"""To "What shall the card say?", for one."""
_TASKS_BACK = 4
"""A question is taken to be answered, unasked, only if it is among this many latest tasks."""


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


async def place(
    engine: TaskEngine[Hop], router: Router, caller: Caller, message: Message
) -> Placement:
    recent, context_id = Recent(), message.context_id
    named = None
    if message.task_id:
        named = await engine.commit(Hops.get, message.task_id, caller.owner, lock=False)
        if named.skill:
            return Placement(named.route, named)
        context_id = named.task.context_id
    if named_skill(message):
        return Placement(await router.route(message, Situation(caller.config, caller.door)), named)
    if context_id:
        recent = await engine.commit(read_recent, caller, context_id)
    if named:  # the gateway's own question, so the message is for no other task
        recent = replace(recent, last=named, waiting=(), owner=None)
    turn = _Turn(engine, router, caller, message, recent, named or recent.unsure)
    return await (await turn.with_its_talk()).place()


def as_a_new_request(message: Message) -> Message:
    """Without the data part by which a client says which approval it was showing."""
    if not (named_approval(message) and text_of(message).strip()):
        return message
    parts = [part for part in message.parts if "approval" not in part.data.struct_value.fields]
    del (message := copy(message)).parts[:]
    message.parts.extend(parts)
    return message


@dataclass(frozen=True)
class _Turn:
    """One message, with the conversation that it arrives in."""

    engine: TaskEngine[Hop]
    router: Router
    caller: Caller
    message: Message
    recent: Recent
    unsure: Hop | None
    talk: Talk | None = None
    _routes: dict[bool, Route] = field(default_factory=dict)

    async def place(self) -> Placement:
        if self.unsure and self._answers_the_gateway(self.unsure):
            return self._new(await self._route())
        if task := waiting.named_outright(self.recent.waiting, self.message):
            return Placement(task.route, task)
        if (task := self._asking) and (placed := await self._while_it_waits(task)):
            return placed
        if (queued := self._queued) and not await self._leaves_the_queue(queued):
            is_early = not waiting.staff_have_answered(queued)
            ends = is_early and waiting.no_longer_wants_a_person(self.text)
            return Placement(queued.route, queued, guessed=True, ends=ends)
        return await self._small_talk() or await self._afresh()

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
        is_waiting = self._asking and awaited(self._asking, config) is not Awaited.APPROVER
        has_asked = (
            hand and reads_for_itself(hand.agent, config) and ends_with_a_question(self._reply)
        )
        answers = bool(is_waiting or has_asked or self._queued)
        talk = await talk_in(
            self.text, self.router, config, self._route_alone, opens=not hand, answers=answers
        )
        return replace(self, talk=talk)

    @cached_property
    def _shown(self) -> Hop | None:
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
    def _queued(self) -> Hop | None:
        """The task in which people have the conversation."""
        owner = self.recent.owner
        theirs = (task for task in self.recent.waiting if owner and task.id == owner.task_id)
        return next((task for task in theirs if task.queue), None)

    @cached_property
    def _asking(self) -> Hop | None:
        """The task in hand, if it waits, and no person in a queue has spoken since."""
        in_hand = self.recent.in_hand
        open_still = (task for task in self.recent.waiting if in_hand and task.id == in_hand.id)
        task = self._shown or next(open_still, None)
        overtaken = task and self._queued and self._queued.status_ns >= task.status_ns
        return None if overtaken else task

    def _answers_the_gateway(self, unsure: Hop) -> bool:
        return bool(named_choice(self.text, unsure.content.choices)) or gives_up(self.text)

    async def _while_it_waits(self, task: Hop) -> Placement | None:
        """None if the message is about something else."""
        needs, direct = awaited(task, self.caller.config), task is self._shown
        is_repeat = bool(self.text.split()) and self.text.split() == self._passed_over.split()
        said_again = is_repeat and self.talk in _MAY_BE_AN_ANSWER
        meant = waiting.is_meant_for(task, needs, self.message, self.talk)
        if meant is None and not said_again:
            meant = not waiting.is_interrupted(task, needs, self.text, await self._route_alone())
        if not (meant or (said_again and needs is Awaited.ANSWER)):
            return None
        return Placement(task.route, task) if direct else self._back_to(task)

    @property
    def _passed_over(self) -> str:
        """The last words that were taken for something other than an answer to the task in hand."""
        said = self.recent.aside.task.history if self.recent.aside else []
        return text_of(said[-1])[:READ] if said else ""

    def _back_to(self, task: Hop) -> Placement:
        """A yes or a no counts only for the question that its sender was last shown."""
        needs = awaited(task, self.caller.config)
        if waiting.takes_a_guess(task, needs, self.text, self.talk):
            return Placement(task.route, task, guessed=True)
        return Placement(task.route, task, returns=True)

    async def _leaves_the_queue(self, queued: Hop) -> bool:
        """Once a person has answered, all that the user says is said to them."""
        if waiting.staff_have_answered(queued) or self.talk:
            return False
        return waiting.is_interrupted(queued, Awaited.STAFF, self.text, await self._route_alone())

    async def _small_talk(self) -> Placement | None:
        caller, talk, in_hand = self.caller, self.talk, self.recent.in_hand
        if talk is None or await self._is_routed_as_it_is(talk):
            return None
        if talk is Talk.PERSON:
            return await self._to_a_person()
        reader = in_hand if in_hand and reads_for_itself(in_hand.agent, caller.config) else None
        just_asked = reader and (reader.waiting or ends_with_a_question(self._reply))
        stops = talk is Talk.DECLINE and classify(self.text) is ReplyKind.STOP
        goes_back = talk is Talk.BACK or ((talk is Talk.ASSENT or stops) and not just_asked)
        if goes_back and (task := self._to_return_to(talk)):
            return Placement(task.route, task, returns=True)
        if reader and just_asked and talk is Talk.ASSENT and self._has_lost_sight_of(reader):
            if reader.waiting:
                return Placement(reader.route, reader, returns=True)
            return self._gateway_says(reminders.last_asked(reader.agent, self._reply))
        if reader and talk in _PART_OF_A_TALK:
            why = "Small talk stays with an agent that reads words for itself."
            stay = Route(skill=reader.skill, stage="conversation", unconfirmed=True, why=why)
            return self._new_or_next_turn(stay)
        if talk in (Talk.NEWS, Talk.BACK):
            news = await self._news()
            if news or self._reminder:
                return self._gateway_says(news)
            if reader:
                return None
        if skill := claimed_by_a_skill(talk, caller.principal, caller.config, caller.door):
            return self._new_or_next_turn(Route(skill=skill, stage="small_talk", unconfirmed=True))
        return self._gateway_says(reply_to(talk, caller.principal, caller.config, caller.door))

    def _has_lost_sight_of(self, task: Hop) -> bool:
        """The gateway has spoken since, and not to show that task's question again."""
        last = self.recent.last
        said = text_of(answer_of(last.task)) if last and last.id != task.id else None
        return said is not None and reminders.last_asked(task.agent, self._reply) not in said

    async def _is_routed_as_it_is(self, talk: Talk) -> bool:
        """A rule, a door or a handoff leads it to a skill. Unless that is a kit write."""
        route, config = await self._route_alone(), self.caller.config
        is_owners = route.stage == "owner" and talk in _PART_OF_A_TALK
        if not (route.skill and (is_owners or route.stage in ("rule", "named"))):
            return False
        member = config.members.get(route.skill.partition(".")[0])
        writes = member and member.kit and config.effect_of(route.skill) == "write"
        return not writes or (talk is Talk.PERSON and route.stage == "rule")

    async def _to_a_person(self) -> Placement | None:
        caller, agent = self.caller, self.recent.in_hand.agent if self.recent.in_hand else ""
        if queue := queue_for(self.text, caller.principal, caller.config, agent):
            return self._new(Route(skill=queue, stage="person", why="The user asked for a person."))
        if skill := claimed_by_a_skill(Talk.PERSON, caller.principal, caller.config, caller.door):
            return self._new_or_next_turn(Route(skill=skill, stage="small_talk", unconfirmed=True))
        if (await self._route()).skill and self.recent.in_hand:
            return None
        nobody = reply_to(Talk.PERSON, caller.principal, caller.config, caller.door)
        return self._gateway_says(nobody)

    def _to_return_to(self, talk: Talk) -> Hop | None:
        config = self.caller.config
        ours = (Awaited.ANSWER, Awaited.CONSENT, Awaited.SIGN_IN)
        tasks = [t for t in self.recent.waiting if talk is Talk.BACK or awaited(t, config) in ours]
        return waiting.mentioned(tasks, self.text) or next(iter(tasks), None)

    async def _news(self) -> str:
        """What became of the last task that had to be approved."""
        task_id = self.recent.approved
        is_settled = task_id and all(task.id != task_id for task in self.recent.waiting)
        return reminders.outcome(await self.engine.get(task_id)) if is_settled else ""

    async def _afresh(self) -> Placement:
        route, config = await self._route(), self.caller.config
        for task in self.recent.waiting:
            needs = awaited(task, config)
            if needs is Awaited.ANSWER and task is not self._asking and self._is_near(task):
                alone = await self._route_alone() if route.stage == "conversation" else route
                asked_since = bool(route.skill) and ends_with_a_question(self._reply)
                if not asked_since and waiting.is_late_answer(task, self.text, alone):
                    return self._back_to(task)
        if named := waiting.spoken_of(self.recent.waiting, self.text, route, config):
            return Placement(named.route, named, returns=True)
        asking = self._asking
        if route.finds_no_home and asking and awaited(asking, config) is Awaited.NEXT_TURN:
            return Placement(asking.route, asking, guessed=asking is not self._shown)
        return self._new_or_next_turn(route)

    def _is_near(self, task: Hop) -> bool:
        return task.agent in self.recent.agents[:_TASKS_BACK]

    def _new_or_next_turn(self, route: Route) -> Placement:
        """An agent that has asked in its own words gets the user's next turn on that same task."""
        config, agent = self.caller.config, (route.skill or "").partition(".")[0]
        for task in self.recent.waiting:
            is_next = task.agent == agent and awaited(task, config) is Awaited.NEXT_TURN
            if is_next and (config.members[agent].foreign or task.skill == route.skill):
                return Placement(task.route, task, guessed=task is not self._shown)
        return self._new(route)

    def _new(self, route: Route) -> Placement:
        return Placement(route, self.unsure, words="" if route.skill else self._reminder)

    def _gateway_says(self, text: str) -> Placement:
        words = "\n\n".join(filter(None, [text, self._reminder]))
        return Placement(Route(skill=None, stage="small_talk"), self.unsure, words=words)

    @cached_property
    def _reminder(self) -> str:
        config, task = self.caller.config, self._asking
        reminder = reminders.still_open(self.recent.waiting, config)
        passed_over = (
            task and awaited(task, config) is Awaited.ANSWER and self.talk in _MAY_BE_AN_ANSWER
        )
        return f"{reminder}\n{reminders.SAY_IT_AGAIN}" if passed_over else reminder

    @cached_property
    def _situation(self) -> Situation:
        caller, unsure = self.caller, self.unsure
        return Situation(
            caller.config,
            caller.door,
            None if self._queued else self.recent.owner,
            unsure.content.choices if unsure else {},
            (unsure or caller).principal.chain,
            self.recent.for_the_router(caller.config),
        )

    @property
    def _reply(self) -> str:
        return self._situation.in_hand.reply if self._situation.in_hand else ""

    async def _route(self, *, alone: bool = False) -> Route:
        """Each is worked out at most once."""
        at = replace(self._situation, in_hand=None) if alone else self._situation
        if (key := at.in_hand is None) not in self._routes:
            self._routes[key] = await self.router.route(as_a_new_request(self.message), at)
        return self._routes[key]

    async def _route_alone(self) -> Route:
        """Where the words would go by themselves."""
        return await self._route(alone=True)
