"""Where small talk goes: to the agent in hand, a waiting task, a queue, or the gateway itself."""

from trunkline.dialogue.forms import ends_with_a_question
from trunkline.dialogue.refusals import ReplyKind, classify
from trunkline.dialogue.small_talk import Talk
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.hops import Hop
from trunkline_gateway.routing import reminders, waiting
from trunkline_gateway.routing.incoming import Incoming, Placement
from trunkline_gateway.routing.recent import Awaited, awaited, reads_for_itself
from trunkline_gateway.routing.small_talk import claimed_by_a_skill, queue_for, reply_to
from trunkline_protocols.a2a.parts import text_of
from trunkline_protocols.a2a.tasks import answer_of

_PART_OF_A_TALK = (Talk.THANKS, Talk.GOODBYE, Talk.ASSENT, Talk.DECLINE)
"""These go to an agent that reads words for itself, while it is in hand."""


async def place_small_talk(turn: Incoming) -> Placement | None:
    caller, talk, in_hand = turn.caller, turn.talk, turn.recent.in_hand
    if talk is None or await _is_routed_as_it_is(turn, talk):
        return None
    if talk is Talk.PERSON:
        return await _to_a_person(turn)
    reader = in_hand if in_hand and reads_for_itself(in_hand.agent, caller.config) else None
    just_asked = reader and (reader.waiting or ends_with_a_question(turn.reply))
    stops = talk is Talk.DECLINE and classify(turn.text) is ReplyKind.STOP
    goes_back = talk is Talk.BACK or ((talk is Talk.ASSENT or stops) and not just_asked)
    if goes_back and (task := _to_return_to(turn, talk)):
        return Placement(task.route, task, returns=True)
    if reader and just_asked and talk is Talk.ASSENT and _has_lost_sight_of(turn, reader):
        if reader.waiting:
            return Placement(reader.route, reader, returns=True)
        return turn.gateway_says(reminders.last_asked(reader.agent, turn.reply))
    if reader and talk in _PART_OF_A_TALK:
        why = "Small talk stays with an agent that reads words for itself."
        stay = Route(skill=reader.skill, stage="conversation", unconfirmed=True, why=why)
        return turn.new_or_next_turn(stay)
    if talk in (Talk.NEWS, Talk.BACK):
        news = await _news(turn)
        if news or turn.reminder:
            return turn.gateway_says(news)
        if reader:
            return None
    if skill := claimed_by_a_skill(talk, caller.principal, caller.config, caller.door):
        return turn.new_or_next_turn(Route(skill=skill, stage="small_talk", unconfirmed=True))
    return turn.gateway_says(reply_to(talk, caller.principal, caller.config, caller.door))


def _has_lost_sight_of(turn: Incoming, task: Hop) -> bool:
    """The gateway has spoken since, and not to show that task's question again."""
    last = turn.recent.last
    said = text_of(answer_of(last.task)) if last and last.id != task.id else None
    return said is not None and reminders.last_asked(task.agent, turn.reply) not in said


async def _is_routed_as_it_is(turn: Incoming, talk: Talk) -> bool:
    """A rule, a door or a handoff leads it to a skill. Unless that is a kit write."""
    route, config = await turn.route_alone(), turn.caller.config
    is_owners = route.stage == "owner" and talk in _PART_OF_A_TALK
    if not (route.skill and (is_owners or route.stage in ("rule", "named"))):
        return False
    member = config.members.get(route.skill.partition(".")[0])
    writes = member and member.kit and config.effect_of(route.skill) == "write"
    return not writes or (talk is Talk.PERSON and route.stage == "rule")


async def _to_a_person(turn: Incoming) -> Placement | None:
    caller, agent = turn.caller, turn.recent.in_hand.agent if turn.recent.in_hand else ""
    if queue := queue_for(turn.text, caller.principal, caller.config, agent):
        return turn.new(Route(skill=queue, stage="person", why="The user asked for a person."))
    if skill := claimed_by_a_skill(Talk.PERSON, caller.principal, caller.config, caller.door):
        return turn.new_or_next_turn(Route(skill=skill, stage="small_talk", unconfirmed=True))
    if (await turn.route()).skill and turn.recent.in_hand:
        return None
    nobody = reply_to(Talk.PERSON, caller.principal, caller.config, caller.door)
    return turn.gateway_says(nobody)


def _to_return_to(turn: Incoming, talk: Talk) -> Hop | None:
    config = turn.caller.config
    ours = (Awaited.ANSWER, Awaited.CONSENT, Awaited.SIGN_IN)
    tasks = [t for t in turn.recent.waiting if talk is Talk.BACK or awaited(t, config) in ours]
    return waiting.mentioned(tasks, turn.text) or next(iter(tasks), None)


async def _news(turn: Incoming) -> str:
    """What became of the last task that had to be approved."""
    task_id = turn.recent.approved
    is_settled = task_id and all(task.id != task_id for task in turn.recent.waiting)
    return reminders.outcome(await turn.engine.get(task_id)) if is_settled else ""
