"""The words that a wish for a person nearly always has. They prove nothing, and cost little."""

import re
from functools import lru_cache

from trunkline.dialogue.forms import is_request
from trunkline.dialogue.refusals.spelling import clauses
from trunkline.dialogue.small_talk.person import ends_of, mended, mentions_a_wish

_REACHING = {
    "talk": r"talk(?:ing)?|speak(?:ing)?|chat(?:ting)?|discuss|a word with",
    "call": r"call ?back|(?:call|ring|phone|contact) (?:me|us)|a (?:call|ring)",
    "escalate": r"escalat\w+|higher up|up the chain",
    "connect": r"(?:connect|transfer|put|pass|hand|patch|forward) (?:me|us)|reach|in touch|hold of"
    r"|be (?:transferred|connected|put through)",
}
_PEOPLE = {
    "human": r"humans?|flesh|pulse|(?:real|actual|live|living) (?:\w+ )?(?:person|people)",
    "bot": r"(?:chat|ro)?bots?|machine|automated",
    "someone": r"(?:some|any)(?:one|body)(?! else)|(?<!one )person|whoever|take over",
    "staff": r"staff|employees?|colleagues?|agents?|operators?|rep|representatives?"
    r"|(?:to|with) (?:\w+ )?support|associates?|advis[eo]rs?"
    r"|customer (?:service|support|care)|team",
    "expert": r"specialists?|experts?",
    "manager": r"managers?|management|supervisors?|superiors?|boss|in charge",
}
_HINT = re.compile(
    "|".join(rf"\b(?P<{name}>{words})\b" for name, words in (_REACHING | _PEOPLE).items())
)
_REFUSED = re.compile(
    r"\b(?:dont|do not|no need|never|not|without|wont|stop)"
    r"(?: (?:really|want|wanna|need|wish|have to|to|for|you|be|this|it|an?|any))* $"
)
_JOINT = re.compile(r" (?:and|so|but|because|or|just) ")
_MOST = 4


def could_be_an_answer(text: str) -> bool:
    """As "a specialist" or "someone in sales" could, to a question that has just been asked."""
    hints = _hints_in(text)
    is_wish = hints & {*_REACHING, "human", "bot"} or (is_request(text) and hints != {"expert"})
    return not is_wish


def is_in_the_words_of(text: str, examples: tuple[str, ...]) -> bool:
    """Whether a skill with these examples, such as "talk to a doctor", offers what it asks for."""
    hints = _hints_in(text)
    shared = hints & _hints_in_any(examples)
    left_to_the_skill = (
        {"expert", "manager", "someone", "staff"} if "escalate" in shared else {"expert"}
    )
    return bool(shared) and hints - shared <= left_to_the_skill


def possible_wishes(text: str) -> list[str]:
    """The last few clauses that have such a word, but for those that plainly wish for nobody."""
    found: list[str] = []
    for said in _clauses(text):
        if _HINT.search(said) and not mentions_a_wish(said):
            found += filter(_may_wish, (said, *_JOINT.split(said)))
    return [*dict.fromkeys(found)][-_MOST:]


def _may_wish(said: str) -> bool:
    """An encoder makes little of a "not", so that is read here. Refusing a bot is a wish."""
    hints = list(_HINT.finditer(said))
    if not hints or (" " not in said and hints[0].lastgroup != "escalate"):
        return False
    return hints[-1].lastgroup == "bot" or not _REFUSED.search(said[: hints[0].start()][-80:])


@lru_cache(maxsize=1024)
def _hints_in_any(texts: tuple[str, ...]) -> frozenset[str]:
    return frozenset().union(*map(_hints_in, texts))


def _hints_in(text: str) -> set[str]:
    """The kinds of such words that it has. "Speak" and "talk" are one kind."""
    return {hint.lastgroup or "" for said in _clauses(text) for hint in _HINT.finditer(said)}


def _clauses(text: str) -> list[str]:
    return [mended(" ".join(words)) for words in clauses(ends_of(text))]
