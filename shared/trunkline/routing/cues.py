"""What the form of a message, or of the reply before it, says about whether it follows on.

These go by English wording. In other languages they find nothing but a question mark, and the
decision rests on the classifier and on the message's length.
"""

import re

from trunkline.routing.cards import stems
from trunkline.routing.lexical import content_words
from trunkline.routing.text import normalize, words

_QUESTION = re.compile(
    r"""
      [?\u061f] | \b(?:please|kindly)\ (?:provide|confirm|specify|enter|choose|describe|share)\b
    | \b(?:tell|give|send)\ me\b | \blet\ me\ know\ (?:wh|how|the|your)
    """,
    re.VERBOSE,
)
_SIGNING_OFF = re.compile(
    r"""
    \b(?: (?:any|some)thing\ (?:else|more|further) | (?:what|how)\ else
        | (?:that|this)\ (?:be\ )?all | (?:further|more|other)\ (?:help|assistance|questions)
        | (?:help|assist)\ (?:you\ )?(?:further|today) | how\ (?:can|may)\ i\ (?:help|assist) )\b
    """,
    re.VERBOSE,
)
_OPEN_QUESTION = re.compile(
    r"\b(?:what(?! about)|which|when|where|who|how (?:many|much|long)|describe)\b"
)
_SENTENCE_END = re.compile(r"(?<=[.?!。])\s")
_DECLINES = re.compile(
    r"\b(?:can(?:'t|not| only)|unable|not able|don't (?:have|know|handle)|outside)\b"
)
_YES_OR_NO = re.compile(r"\W*(?:yes|yeah|yep|yup|sure|no|nope)\b(?!\W*(?:thank|not\b))")
_REFERS_BACK = re.compile(
    r"""
    \b(?: it(?!\ (?:possible|going\ to|gonna|rain|snow)) | its | they | them | their | those | these
        | that | this(?!\ (?:week|month|year|morning|afternoon|evening|\w+day)) )\b
    """,
    re.VERBOSE,
)
_REVISES = re.compile(
    r"\b(?:else|others?|another|different|instead|more|alternatives?|change|rather)\b"
    r"(?! (?:thing|question|topic|note|matter|subject))"
)
_ADDS = re.compile(
    r"\b(?:also|now|as well|too|meanwhile|by the way|btw|back to|unrelated"
    r"|(?:another|other|different|more|new) (?:thing|question|topic|note|matter|subject))\b"
)
_WISHES = re.compile(r"\b(?:need|want|like|looking for|look for|find|search|get|book) .*?\ban?\b")

_LEAD_IN = re.compile(
    r"""
    ^\W*(?:(?:ok|okay|thanks|thank\ you|great|good|sorry|no|oh|so|now|then|also|and|or)\b\W*)*
    (?P<asks>(?:(?:what|how)\ about|(?:the\ )?same\ (?:thing\ )?(?=for|with|in)|i\ meant?)\b)?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_JOINS = re.compile(r"\b(?:and|or|also|about|same|meant?)\b", re.IGNORECASE)
_OBJECT = re.compile(r"\b(?=(?:my|our|the|this|that|these|those|an?) (?!one)(\w+))")
_SUM = re.compile(r"\d ?[+*=^] ?\d")
_VALUES = frozenset(
    words(
        "today tomorrow yesterday tonight morning afternoon evening night day week weekend month "
        "quarter year days weeks months years monday tuesday wednesday thursday friday saturday "
        "sunday january february march april may june july august september october november "
        "december next last previous other first second third latest one ones two three four five "
        "six seven eight nine ten before after then ago pm from too instead again"
    )
)
_MOST_IN_A_FRAGMENT = 6


def question_in(reply: str) -> str:
    """What a reply asks of the user, unless that is only "anything else?"."""
    sentences = _SENTENCE_END.split(normalize(reply))
    return " ".join(s for s in sentences if _QUESTION.search(s) and not _SIGNING_OFF.search(s))


def asks_for_details(question: str) -> bool:
    return bool(_OPEN_QUESTION.search(question))


def declines(reply: str) -> bool:
    return bool(_DECLINES.search(normalize(reply)))


def opens_with_yes_or_no(text: str) -> bool:
    """But "no thanks" and "no, not now" end an offer, and often go on to something else."""
    return bool(_YES_OR_NO.match(normalize(text)))


def refers_back(text: str) -> bool:
    """Only the last sentence counts: "That is fine. Find me a bus" has left "that" behind."""
    return bool(_REFERS_BACK.search(_SENTENCE_END.split(normalize(text))[-1]))


def revises(text: str) -> bool:
    return bool(_REVISES.search(normalize(text)))


def opens_a_topic(text: str) -> int:
    """How many signs of a new request it has: an "also", and a wish for something not yet named."""
    return sum(bool(sign.search(normalize(text))) for sign in (_ADDS, _WISHES))


def is_bare_value(text: str) -> bool:
    """Whether it is only ids and numbers."""
    return any(map(str.isdigit, text)) and set(words(normalize(text))) <= {"2"}


def subjects(text: str) -> frozenset[str]:
    """The stems of its words, but for those that only give a value."""
    said = content_words(normalize(text))
    return stems(" ".join(w for w in said if w not in _VALUES and not any(map(str.isdigit, w))))


def objects(text: str) -> frozenset[str]:
    """The stems of the things that it names, as "my flight" does."""
    return stems(" ".join(_OBJECT.findall(normalize(text))))


def is_elliptical(text: str, known: frozenset[str], takes_names: bool) -> bool:
    """Whether it is the last request again with another value, as "and in Paris?" is.

    A value is an id, a number, a date, a place or one of the `known` stems. So "what about the
    weather?" is no such thing to a skill that knows nothing of weather.
    """
    fragment = _LEAD_IN.sub("", text, count=1)
    lead_in, said = text.removesuffix(fragment), words(normalize(fragment))
    has_value = any(map(str.isdigit, fragment)) or content_words(normalize(fragment))
    if not has_value or len(said) > _MOST_IN_A_FRAGMENT or _SUM.search(fragment):
        return False
    rest = subjects(fragment)
    if not _JOINS.search(lead_in):
        return not rest and (fragment.rstrip().endswith("?") or not said)
    names = stems(" ".join(word for word in words(fragment) if takes_names and word.istitle()))
    is_place = len(said) > 1 and said[0] in ("in", "at", "from", "to") and not objects(fragment)
    return (is_place and len(said) <= 3) or rest <= names | known
