"""What a message is in its conversation: an answer, a return, small talk or a new request."""

from dataclasses import replace

from trunkline.dialogue.choices import gives_up, named_choice
from trunkline.dialogue.forms import ends_with_a_question
from trunkline.tasks.engine import TaskEngine
from trunkline_gateway.callers import Caller
from trunkline_gateway.hops import Hop, Hops
from trunkline_gateway.routing import waiting
from trunkline_gateway.routing.incoming import MAY_BE_AN_ANSWER, Incoming, Placement
from trunkline_gateway.routing.recent import Awaited, Recent, awaited, read_recent
from trunkline_gateway.routing.router import Router, Situation, named_skill
from trunkline_gateway.routing.talk_turns import place_small_talk
from trunkline_protocols.a2a import Message

_TASKS_BACK = 4
"""A question is taken to be answered, unasked, only if it is among this many latest tasks."""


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
        return Placement(await router.route(message, Situation(caller)), named)
    if context_id:
        recent = await engine.commit(read_recent, caller, context_id)
    if named:  # the gateway's own question, so the message is for no other task
        recent = replace(recent, last=named, waiting=(), owner=None)
    turn = Incoming(engine, router, caller, message, recent, named or recent.unsure)
    return await _in_its_conversation(await turn.with_its_talk())


async def _in_its_conversation(turn: Incoming) -> Placement:
    if turn.unsure and _answers_the_gateway(turn, turn.unsure):
        return turn.new(await turn.route())
    if task := waiting.named_outright(turn.recent.waiting, turn.message):
        return Placement(task.route, task)
    if (task := turn.asking) and (placed := await _while_it_waits(turn, task)):
        return placed
    if (queued := turn.queued) and not await _leaves_the_queue(turn, queued):
        is_early = not waiting.staff_have_answered(queued)
        ends = is_early and waiting.no_longer_wants_a_person(turn.text)
        return Placement(queued.route, queued, guessed=True, ends=ends)
    return await place_small_talk(turn) or await _afresh(turn)


def _answers_the_gateway(turn: Incoming, unsure: Hop) -> bool:
    return bool(named_choice(turn.text, unsure.content.choices)) or gives_up(turn.text)


async def _while_it_waits(turn: Incoming, task: Hop) -> Placement | None:
    """None if the message is about something else."""
    needs, direct = awaited(task, turn.caller.config), task is turn.shown
    is_repeat = bool(turn.text.split()) and turn.text.split() == turn.passed_over.split()
    said_again = is_repeat and turn.talk in MAY_BE_AN_ANSWER
    meant = waiting.is_meant_for(task, needs, turn.message, turn.talk)
    if meant is None and not said_again:
        meant = not waiting.is_interrupted(task, needs, turn.text, await turn.route_alone())
    if not (meant or (said_again and needs is Awaited.ANSWER)):
        return None
    return Placement(task.route, task) if direct else turn.back_to(task)


async def _leaves_the_queue(turn: Incoming, queued: Hop) -> bool:
    """Once a person has answered, all that the user says is said to them."""
    if waiting.staff_have_answered(queued) or turn.talk:
        return False
    return waiting.is_interrupted(queued, Awaited.STAFF, turn.text, await turn.route_alone())


async def _afresh(turn: Incoming) -> Placement:
    route, config = await turn.route(), turn.caller.config
    for task in turn.recent.waiting:
        needs = awaited(task, config)
        if needs is Awaited.ANSWER and task is not turn.asking and _is_near(turn, task):
            alone = await turn.route_alone() if route.stage == "conversation" else route
            asked_since = bool(route.skill) and ends_with_a_question(turn.reply)
            if not asked_since and waiting.is_late_answer(task, turn.text, alone):
                return turn.back_to(task)
    if named := waiting.spoken_of(turn.recent.waiting, turn.text, route, config):
        return Placement(named.route, named, returns=True)
    asking = turn.asking
    if route.finds_no_home and asking and awaited(asking, config) is Awaited.NEXT_TURN:
        return Placement(asking.route, asking, guessed=asking is not turn.shown)
    return turn.new_or_next_turn(route)


def _is_near(turn: Incoming, task: Hop) -> bool:
    return task.agent in turn.recent.agents[:_TASKS_BACK]
