"""Messages that ask nothing of any skill: a greeting, thanks, a goodbye, a wish for a person."""

import re
from enum import StrEnum, auto

from trunkline.dialogue.refusals.spelling import clauses, plain
from trunkline.dialogue.small_talk import english, languages
from trunkline.dialogue.small_talk.person import asks_for_a_person

_LONGEST = 240


class Talk(StrEnum):
    """A kind of message that is about the conversation, and not for a skill."""

    GREETING = auto()
    THANKS = auto()
    GOODBYE = auto()
    HELP = auto()
    """Such as "what can you do?" or "who are you?"."""
    ASSENT = auto()
    """A bare "ok" or "sounds good". It is no consent: `dialogue.consent` reads that."""
    DECLINE = auto()
    """A bare "no thanks" or "that's all"."""
    NEWS = auto()
    """Such as "any news?" or "is it done yet?"."""
    BACK = auto()
    """Such as "where were we?" or "back to my ticket"."""
    PERSON = auto()


def _cue(pattern: str, *lists: str) -> re.Pattern[str]:
    phrases = {" ".join(plain(phrase)) for each in lists for phrase in each.split(",")}
    longest_first = sorted(phrases, key=lambda phrase: (-len(phrase), phrase))
    return re.compile(rf"(?<!\S)(?:{'|'.join([pattern, *longest_first])})(?!\S)")


_CUES = [
    (Talk.NEWS, _cue(english.NEWS, languages.NEWS)),
    (Talk.BACK, _cue(english.BACK, languages.BACK)),
    (Talk.HELP, _cue(english.HELP, languages.HELP)),
    (Talk.GOODBYE, _cue(english.GOODBYE, languages.GOODBYE)),
    (Talk.DECLINE, _cue(english.DECLINE, languages.DECLINE)),
    (Talk.ASSENT, _cue(english.YES, languages.YES)),
    (Talk.THANKS, _cue(english.THANKS, languages.THANKS)),
    (Talk.GREETING, _cue(english.GREETING, languages.GREETING)),
    (Talk.ASSENT, _cue(english.PRAISE, languages.PRAISE)),
]
"""In a message with several, the first here decides: "hi, any news?" asks for news."""

_FILLER = english.FILLER | frozenset(plain(languages.FILLER))
_ASKING = re.compile(english.ASKING)


def small_talk(text: str) -> Talk | None:
    """None if it also holds a request or a detail. Only a wish for a person may come with more."""
    if asks_for_a_person(text):
        return Talk.PERSON
    if len(text) > _LONGEST:
        return None
    said = clauses(text)
    if not said:
        return next((Talk(kind) for kind, signs in languages.SIGNS if set(text) & set(signs)), None)
    rest, found = " , ".join(map(" ".join, said)), []
    for talk, cue in _CUES:
        rest, times = cue.subn(",", rest)
        found += [talk] * times
    if not found or set(rest.split()) - _FILLER - {","} or _ASKING.search(rest):
        return None
    return found[0]
