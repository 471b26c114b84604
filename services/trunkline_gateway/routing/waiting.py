"""Whether words that name no task are meant for one that is waiting. These are pure functions."""

from collections.abc import Sequence

from trunkline.dialogue import forms
from trunkline.dialogue.choices import chosen, gives_up, named_choice
from trunkline.dialogue.consent import code_of, named_approval, read_answer
from trunkline.dialogue.refusals import ReplyKind, classify, ending_verbs
from trunkline.dialogue.small_talk import Talk
from trunkline_gateway.hop_parts import Route
from trunkline_gateway.hops import Hop
from trunkline_gateway.registry import Snapshot
from trunkline_gateway.routing.recent import Awaited, awaited
from trunkline_gateway.routing.trainer import READ
from trunkline_protocols.a2a import Message, Role
from trunkline_protocols.a2a.parts import data_of, text_of
from trunkline_protocols.a2a.tasks import approval_of

_CLEAR = 0.8
"""The confidence that a request needs before it interrupts a question."""
_EACH = 280
_FROM_THE_WORDS = ("rule", "classifier", "several", "model", "named")
_YES_OR_NO = (Talk.ASSENT, Talk.DECLINE)


def named_outright(tasks: Sequence[Hop], message: Message) -> Hop | None:
    """The task whose approval the message decides by its code, or by its id with no words."""
    text = text_of(message)[:READ].casefold()
    for task in tasks:
        if approval_id := task.consent.approval_id:
            by_id = named_approval(message) == approval_id and not text.strip()
            if by_id or (code_of(approval_id) in text and _decision(task, message) is not None):
                return task
    return None


def is_meant_for(task: Hop, needs: Awaited, message: Message, talk: Talk | None) -> bool | None:
    """For the task in hand. None if that depends on where else the words could go."""
    text = text_of(message)[:READ]
    if not text.strip() or named_choice(text, _choices(task)):
        return True
    match needs:
        case Awaited.APPROVER:  # it asks its user nothing, so "no thanks" is only good manners
            declines = talk is Talk.DECLINE and classify(text) is not ReplyKind.STOP
            if declines and text.split()[1:]:
                return False
            return _decision(task, message) is not None or _only_says_to_stop(text)
        case Awaited.CONSENT if talk is Talk.PERSON:  # as in "no, let me talk to someone"
            return False
        case Awaited.CONSENT if _decision(task, message) is not None or forms.opens_as_a_decision(
            text
        ):
            return True
        case Awaited.CONSENT | Awaited.SIGN_IN if talk:
            return talk in (*_YES_OR_NO, Talk.THANKS)
        case Awaited.ANSWER if talk or gives_up(text):
            is_offered = talk is Talk.PERSON and chosen(text, _choices(task))
            says_go_on = talk is Talk.BACK and not text.split()[1:]  # as to "Continue?"
            return bool(is_offered) or says_go_on or talk in _YES_OR_NO or gives_up(text)
        case Awaited.NEXT_TURN | Awaited.STAFF:
            return False  # it gets what is routed to it
    return None


def is_interrupted(task: Hop, needs: Awaited, text: str, alone: Route) -> bool:
    """Whether the words are a request of their own. `alone` is where they would go as one."""
    asked, choices = text_of(task.task.status.message), _choices(task)
    skill = alone.skill if alone.stage in _FROM_THE_WORDS else None
    asks, requests = forms.asks_something(text), forms.is_request(text, skill or "")
    if needs is Awaited.STAFF:  # more about the same matter is said for them to read
        is_new = skill and all(skill != leg.summary["skill"] for leg in task.legs)
        return bool(is_new) and requests and (alone.confidence or 1) >= _CLEAR
    if skill is None:
        is_strange = asks and alone.stage != "owner" and not chosen(text, choices)
        return is_strange and not (needs is Awaited.ANSWER and forms.invites_a_question(asked))
    if skill == task.skill:
        unseen = forms.ids_in(text) - forms.ids_in(_all_said(task))
        return needs is Awaited.CONSENT and requests and bool(unseen)
    if asks:
        return True
    came_back_to_answer = needs is Awaited.ANSWER and task.heard_ns > task.status_ns
    if came_back_to_answer or (alone.confidence or 1) < _CLEAR or chosen(text, choices):
        return False
    if skill.partition(".")[0] == task.agent or alone.stage == "several":
        # "Send it to 12 Elm Street" reads like a neighbouring skill, and answers this one.
        is_rival = alone.runners_up.get(task.skill, 0) > 0.05 or forms.refers_back(text)
        return requests and not (is_rival or forms.subjects(text) & forms.subjects(asked))
    takes_any_text = needs is Awaited.ANSWER and not choices
    return requests or not takes_any_text


def is_late_answer(task: Hop, text: str, alone: Route) -> bool:
    """Whether it answers a question that was asked before the user's detour."""
    if named_choice(text, _choices(task)):
        return True
    if forms.is_request(text, alone.skill or "") or forms.ends_with_a_question(text):
        return False
    if alone.skill == task.skill:
        return True
    is_clear = alone.stage == "classifier" and alone.skill
    fits = not _choices(task) or chosen(text, _choices(task))
    return bool(fits) and not (is_clear and (alone.confidence or 1) >= _CLEAR)


def takes_a_guess(task: Hop, needs: Awaited, text: str, talk: Talk | None) -> bool:
    """Whether a message may answer it although its question was not the last thing shown."""
    if needs is Awaited.NEXT_TURN:
        return True
    # A task confirms its write once. After that, nothing would show the user a wrong guess.
    confirmed = any(map(_shows_approval, task.turns))
    says_little = talk in (*_YES_OR_NO, Talk.BACK) or gives_up(text)
    return needs is Awaited.ANSWER and not (says_little or confirmed or task.beneath.showing)


def spoken_of(tasks: Sequence[Hop], text: str, route: Route, config: Snapshot) -> Hop | None:
    """The task that "never mind the refund" or "and my ticket?" means, or that it only repeats."""
    ours = [task for task in tasks if awaited(task, config) is not Awaited.NEXT_TURN]
    if ours and (route.finds_no_home or forms.takes_back(text)):
        return mentioned(ours, text)
    return next((task for task in ours if task.skill == route.skill and _repeats(task, text)), None)


def _repeats(task: Hop, text: str) -> bool:
    said = _all_said(task)
    is_more = forms.subjects(text) - forms.subjects(said) or forms.ids_in(text) - forms.ids_in(said)
    return gives_up(text) or not (is_more or forms.wants_another(text))


def no_longer_wants_a_person(text: str) -> bool:
    return forms.drops_a_person(text) or (
        classify(text) is ReplyKind.STOP and not ending_verbs(text)
    )


def mentioned(tasks: Sequence[Hop], text: str) -> Hop | None:
    said = forms.subjects(text)

    def shared(task: Hop) -> int:
        return len(said & forms.subjects(_all_said(task)))

    return max(filter(shared, tasks), key=shared, default=None)


def staff_have_answered(task: Hop) -> bool:
    said = [m for m in (*task.turns, task.task.status.message) if m.role == Role.ROLE_AGENT]
    notices = [isinstance(data := data_of(m), dict) and "queue" in data for m in said]
    return True in notices and not all(notices[notices.index(True) :])


def _decision(task: Hop, message: Message) -> bool | None:
    """What it would say to the task's approval, if it were sent to that."""
    approval_id = named_approval(message) or task.consent.approval_id or ""
    shown, asked = approval_of(task.task), text_of(task.task.status.message)
    return read_answer(message, approval_id, asked, shown.action if shown else "").approves


def _only_says_to_stop(text: str) -> bool:
    """As "cancel it" does, which to a cancellation could be a yes or a no."""
    return bool(ending_verbs(text)) and gives_up(text)


def _shows_approval(message: Message) -> bool:
    data = data_of(message)
    return isinstance(data, dict) and "approval" in data


def _choices(task: Hop) -> dict[str, str]:
    data = data_of(task.task.status.message)
    offered = data.get("choices") if isinstance(data, dict) else None
    listed = offered if isinstance(offered, list) else []
    return {str(c.get("value")): str(c.get("label")) for c in listed if isinstance(c, dict)}


def _all_said(task: Hop) -> str:
    """Its skill's name, its request, and the question that is showing."""
    said = (text_of(each)[:_EACH] for each in (*task.turns[:1], task.task.status.message))
    return " ".join([task.skill.replace("_", " "), *said])
