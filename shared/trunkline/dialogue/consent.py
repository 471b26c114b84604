"""A person's answer to an approval: how a client sends it, and how the gateway reads it."""

import re
import unicodedata
from dataclasses import dataclass

from trunkline.dialogue import agreement
from trunkline.dialogue.choices import gives_up
from trunkline.dialogue.refusals import ending_verbs
from trunkline.dialogue.refusals.spelling import any_of
from trunkline.dialogue.restating import Shown, words_of
from trunkline_protocols.a2a import Message, Task
from trunkline_protocols.a2a.parts import all_data, data_of, text_of, user_message
from trunkline_protocols.a2a.tasks import WAITING, approval_of
from trunkline_protocols.extension import IN_REPLY_TO

NOTHING_CHANGED = "Nothing was changed."
STOPPED = "Stopped, as you asked."

_A_YES = any_of(*agreement.YES.values()) + r"(?!\S)"
_MORE = any_of(*agreement.YES.values(), agreement.AFTER_A_YES) + r"(?!\S)"
_YES = re.compile(rf"(?!ja ja|ya ya|da da)(?>{_A_YES})(?: {_MORE})*+ ?(.*?)(?: {_MORE})*+")
"""It gives what else was said. Doubled, some yeses are laughter or a shrug."""
_NO = "n|no|nope|deny|stop|never ?mind|forget it|do not|dont( do it)?|不( 要)?|否"
_ONLY_NO = re.compile(f"({_NO})( ({_NO}|please|thanks|thank you))*")
_NOT_THAT = re.compile(
    r"(?:(?:no|nope|nah) )*(?:thanks |please |i |actually )?(?:dont|do not) (.+?)(?: please)?"
)
_KEEP_IT = re.compile(
    r"(?:no|nope|nah) (?:thanks |please )?(?:ill |i will |i want to )?keep (?:it|them|(?:the|my) "
    r"\w+)(?: as it is)?(?: please| thanks)?"
)
_UNWANTED = re.compile(r"\b(?:dont|not|no longer) (?:really )?(?:need|want)(?:ed)?\b(?! to\b)")
_HARMLESS = frozenset(""".,!"'-#$\u2019\u2013\u2014。、،।¡👍✅🙏🙂""")
"""Any other sign, such as a question mark, may turn a yes round."""
_DECISIONS = {"approve": True, "deny": False}
_LONGEST = 200


@dataclass(frozen=True)
class Answer:
    """What a message says to the approval that its task is showing."""

    approves: bool | None
    """None if it is neither a plain yes nor a plain no."""
    names_it: bool = False
    """It has the approval's id or its code, which only someone who saw it can have."""
    names_another: bool = False


def answer_to(task: Task, text: str, *, id: str = "") -> Message:
    """A reply to the task as it was shown. It counts for no question but the one shown."""
    if (approval := approval_of(task)) is None:
        asked = task.status.message.message_id if task.status.state in WAITING else ""
        metadata = {IN_REPLY_TO: asked} if asked else None
        return user_message(text, metadata=metadata, id=id, task_id=task.id)
    named = {"approval": approval.id}
    if (said := _yes_or_no(text)) is not None:  # anything more is the gateway's to read
        named["decision"] = "approve" if said else "deny"
    return user_message(text, named, id=id, task_id=task.id)


def code_of(approval_id: str) -> str:
    """What a person types after "yes" to name an approval in words."""
    return approval_id[-4:]


def named_approval(message: Message) -> str | None:
    data = data_of(message)
    named = data.get("approval") if isinstance(data, dict) else None
    return named if isinstance(named, str) else None


def read_answer(message: Message, approval_id: str, summary: str, action: str = "") -> Answer:
    """A yes approves alone, or with the action said again. "Yes, but…" and "yes?" are unclear."""
    named, data = named_approval(message), data_of(message)
    if named not in (None, approval_id):
        return Answer(None, names_another=True)
    is_decision = isinstance(data, dict) and {"decision", "approval"} >= {*data}
    if all_data(message)[1:] or not (data is None or is_decision):
        return Answer(None)
    said = " ".join(text_of(message).split())[: _LONGEST + 1]
    code = rf'(?i)(?<![^\s.,!"]){re.escape(code_of(approval_id))}(?![^\s.,!"])'
    text, coded = re.subn(code, "", said)
    readings: set[bool | None] = set()
    if said.strip('.,!。" '):
        readings.add(_in_words(text, summary, action) if len(said) <= _LONGEST else None)
    if data and "decision" in data:
        readings.add(_DECISIONS.get(str(data["decision"])))
    return Answer(readings.pop() if len(readings) == 1 else None, names_it=bool(named or coded))


def _in_words(text: str, summary: str, action: str) -> bool | None:
    if (plainly := _yes_or_no(text)) is not None:
        return plainly
    said, shown = " ".join(words_of(text)), Shown.of(summary, action)
    if _has_no_signs(text):
        if (yes := _YES.fullmatch(said)) and shown.is_restated_by(yes[1]):
            return True
        if _KEEP_IT.fullmatch(said) and "keep" not in shown.verbs:
            return False
        if (no := _NOT_THAT.fullmatch(said)) and shown.is_restated_by(no[1]):
            return False
    # To "Cancel your order?", "cancel it" could be either, and so could "I don't need it".
    echoes = ending_verbs(text) & ending_verbs(summary) or (shown.undoes and _UNWANTED.search(said))
    two_edged = echoes and not re.match(rf"({_NO})\b", said)
    return False if gives_up(text) and not two_edged else None


def _yes_or_no(text: str) -> bool | None:
    if len(text.strip()) > _LONGEST or not _has_no_signs(text):
        return None
    said = " ".join(words_of(text))
    if (yes := _YES.fullmatch(said)) and not yes[1]:
        return True
    return False if len(said) < 60 and _ONLY_NO.fullmatch(said) else None


def _has_no_signs(text: str) -> bool:
    return all(
        sign in _HARMLESS or sign.isspace() or unicodedata.category(sign)[0] in "LMN"
        for sign in unicodedata.normalize("NFKC", text)
    )
