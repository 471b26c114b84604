"""Messages that ask nothing of any skill: a greeting, thanks, a goodbye, a wish for a person."""

import re
from enum import StrEnum, auto

from trunkline.dialogue.agreement import YES
from trunkline.dialogue.refusals.languages import NO
from trunkline.dialogue.refusals.spelling import any_of, clauses
from trunkline.dialogue.small_talk import english, languages
from trunkline.dialogue.small_talk.person import asks_for_a_person

_LONGEST = 240


class Talk(StrEnum):
    """A kind of message that is about the conversation. Of several, the first here counts."""

    PERSON = auto()
    NEWS = auto()
    """Such as "any news?" or "is it done yet?"."""
    BACK = auto()
    """Such as "where were we?" or "back to my ticket"."""
    HELP = auto()
    """Such as "what can you do?" or "who are you?"."""
    GOODBYE = auto()
    DECLINE = auto()
    """A bare "no thanks" or "that's all"."""
    ASSENT = auto()
    """A bare "ok" or "sounds good". It is no consent: `dialogue.consent` reads that."""
    THANKS = auto()
    GREETING = auto()


def _cue(pattern: str, *lists: str) -> re.Pattern[str]:
    either = f"{pattern}|{any_of(*lists)}" if lists else pattern
    return re.compile(rf"(?<!\S)(?:{either})(?!\S)")


_CUES = [
    (Talk.NEWS, _cue(english.NEWS, languages.NEWS)),
    (Talk.BACK, _cue(english.BACK, languages.BACK)),
    (Talk.HELP, _cue(english.HELP, languages.HELP)),
    (Talk.GOODBYE, _cue(english.GOODBYE, languages.GOODBYE)),
    (Talk.THANKS, _cue(english.THANKS, languages.THANKS)),
    (Talk.GREETING, _cue(english.GREETING, languages.GREETING)),
    (Talk.DECLINE, _cue(english.DECLINE, languages.DECLINE, NO)),
    (Talk.ASSENT, _cue(english.YES)),
    (None, _cue(english.PRAISE, *(YES[name] for name in YES if name != "English"))),
]
"""They are taken out in this order. The last is assent only if nothing else was said."""
_COURTESY = _cue(english.COURTESY, languages.COURTESY)
_ASKING = re.compile(english.ASKING)


def small_talk(text: str) -> Talk | None:
    """None if it also holds a request or a detail. Only a wish for a person may come with more."""
    if asks_for_a_person(text):
        return Talk.PERSON
    if len(text) > _LONGEST:
        return None
    if not (rest := " , ".join(map(" ".join, clauses(text)))):
        return next((Talk(k) for k, signs in languages.SIGNS.items() if {*text} & {*signs}), None)
    found: set[Talk | None] = set()
    for talk, cue in _CUES:
        rest, times = cue.subn(",", rest)
        found |= {talk} if times else set()
    rest = _COURTESY.sub(",", rest)
    filler = english.FILLER.union(*(english.BESIDE.get(talk or "", ()) for talk in found))
    if not found or {*rest.split()} - filler - {","} or _ASKING.search(rest):
        return None
    talk = next((talk for talk in Talk if talk in found), Talk.ASSENT)
    is_doubt = talk in (Talk.ASSENT, Talk.DECLINE) and "?" in text  # as in "that's all?"
    return None if is_doubt and Talk.GREETING not in found else talk
