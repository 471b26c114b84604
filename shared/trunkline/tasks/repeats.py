"""Telling a message that is sent again from another with its id, even once it is erased."""

from trunkline_protocols import a2a
from trunkline_protocols.a2a.parts import derived_id, to_json
from trunkline_protocols.errors import Conflict
from trunkline_protocols.extension import MASKED, SKILL_ID

ERASED = "erased-"


def erased_id(scope: str, chosen: str) -> str:
    """What is kept in place of an id that someone chose. It is the same for the same id."""
    return ERASED + derived_id(scope, chosen)


def reused(message: a2a.Message) -> Conflict:
    why = "was used for another message; give each message an id of its own"
    return Conflict(f"messageId {message.message_id!r} {why}", rule="messageId")


def is_repeat(message: a2a.Message, owner: str, task: a2a.Task) -> bool:
    """By the task's history, so that nothing is kept of a message once that is erased."""
    contexts = message.context_id, erased_id(owner, message.context_id)
    if message.task_id not in ("", task.id) or (contexts[0] and task.context_id not in contexts):
        return False
    for position, kept in enumerate(task.history):
        if kept.message_id == message.message_id and kept.role == message.role:
            to_same_task = bool(message.task_id or message.context_id) or position == 0
            skills = [each.metadata.fields.get(SKILL_ID) for each in (kept, message)]
            if MASKED in kept.metadata or MASKED in message.metadata:
                return to_same_task and fingerprint(kept) == fingerprint(message)
            return to_same_task and skills[0] == skills[1] and _same_parts(kept, message)
    return True


def fingerprint(message: a2a.Message) -> str:
    """Of a message as it came, before any guardrail masked it.

    It is long enough to catch an id that is reused by mistake, and too short to give a value away.
    """
    if MASKED in message.metadata:
        return message.metadata.fields[MASKED].string_value
    skill = message.metadata.fields.get(SKILL_ID)
    return derived_id(skill and skill.string_value, [*map(to_json, message.parts)])[:4]


def _same_parts(one: a2a.Message, other: a2a.Message) -> bool:
    """By value, since 3 and 3.0 are stored differently."""
    return one.parts == other.parts or [*map(to_json, one.parts)] == [*map(to_json, other.parts)]
