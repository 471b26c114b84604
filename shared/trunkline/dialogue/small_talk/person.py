"""Whether a message asks to be put through to a person."""

import re

from trunkline.dialogue.refusals.spelling import any_of, clauses, slips, swaps
from trunkline.dialogue.small_talk import languages

_ENDS = 600
"""People ask first or last, so only this many characters are read at each end."""

_A = r"(?:(?:an?|the|some|any|another|your|one of (?:your|the)) )?(?:(?:damn|fucking|bloody) )?"
_REAL = r"(?:real|live|actual|living|human|proper)"
_STAFF = (
    r"(?:customer (?:service|support|care|assistance)(?: (?:agent|representative|rep|team|person))?"
    r"|(?:(?:support|service) )?(?:agent|representative|rep)|operator)"
)
_HUMAN = (
    rf"(?:(?:{_REAL} )+(?:{_STAFF}|person|people|humans?|beings?|employee|assistant|advis[eo]r"
    rf"|support|help|assistance|chat)|humans?|some(?:one|body) {_REAL})"
)
_SOMEONE = (
    rf"(?:{_HUMAN}|{_STAFF}|person|manager|supervisor|member of staff|staff member"
    rf"|some(?:one|body)(?: (?:from|in|on) (?:{_STAFF}|(?:your |the )?(?:team|staff|support)))?)"
)
_ANYONE = (
    rf"(?:{_SOMEONE}|any(?:one|body)|(?:agent|representative|operator|manager)s|advis[eo]r"
    r"|assistant|employee|(?:member of (?:your |the )?)?(?:support )?(?:staff|team)(?: member)?"
    r"|(?:it |tech |technical )?support|whoever is in charge"
    r"|(?<=your )(?:boss|superior|people|colleagues?))"
)
_SOON = r"please|now|right (?:now|away)|asap|immediately|instead|already|here|thanks?"
_STOPS = rf"(?= ,|$| (?:{_SOON}|not an?|about|regarding|because|for (?:me|my|this))\b)"
_GOES_ON = (
    rf"(?= ,|$| (?:{_SOON}|about|regarding|concerning|re|who|that|to|in|at|from|on|for|because|as"
    r"|since|so|and|or|not|if|else|how|i|can|could|today|directly|over|with|rather|this|it|my)\b)"
)
"""What may follow the noun, so that "human resources" is no person."""
_TO_HELP = (
    r"(?:to |who can (?:actually |really )?)?(?:help|assist)(?: me)?"
    r"(?: with (?:this|it|that))?(?= ,|$| please)"
    r"|(?:to |(?:that |who )?i can )(?:talk|speak|chat) (?:to|with)"
    r"|(?:to )?(?:look (?:at|into)|handle|deal with) (?:this|it|that)"
    r"|(?:to )?(?:call|contact) me"
)
_WANTING = (
    r"(?:want|wanna|need|(?:id|would) (?:like|prefer|rather have)|demand|ask(?:ing)? for"
    r"|(?:get|give|find|fetch) me|gimme|(?:can|could|may) (?:i|we|you) (?:please )?(?:get|have)"
    r"|(?:^|(?<=, ))get|please have|put)"
)

_WISHES = re.compile(
    r"\b(?:"
    + "|".join(
        [
            # "speak to someone"
            r"(?:(?:talk|speak|chat+)(?:ing)?|have a word|discuss (?:this|it)|complain|deal) "
            rf"(?:directly )?(?:(?:to|with|w) )?{_A}"
            rf"(?:{_ANYONE}{_GOES_ON}|{_HUMAN}\b(?! resources?| rights| capital))",
            # "get in touch with support"
            r"(?:contact(?:ing)?|reach(?: out to)?|(?:get|put me) (?:in touch with|through to"
            rf"|a?hold of)|escalated?(?: (?:this|it|that|my \w+))? to) {_A}{_ANYONE}{_GOES_ON}",
            # "put me through to a manager"
            r"(?:connect|transfer|put|pass|patch|hand|forward|direct|redirect|switch|route|send) "
            r"(?:me|us|(?:this|the|an?|my|our) (?:chat|call|conversation))"
            r"(?: through| over| on| off)? "
            rf"(?:to|with) {_A}{_ANYONE}{_GOES_ON}",
            # "transfer to an agent". Without "me", "to someone" may be about money.
            r"(?:connect(?:ed)?|transfer(?:red)?|switch(?! to another)|put through"
            r"|(?:pass|hand) (?:it|this)(?: over| on)?) "
            rf"(?:to|with) {_A}(?:{_HUMAN}|{_STAFF}){_GOES_ON}",
            # "I need a human", "can a person help?", "get me a manager now"
            rf"(?:{_WANTING}|help from|call) {_A}{_HUMAN}{_GOES_ON}",
            rf"(?:can|could) {_A}(?:{_STAFF}|person) (?:please )?(?:{_TO_HELP})",
            rf"(?:{_WANTING}|help from) {_A}{_SOMEONE}(?:{_STOPS}| (?:{_TO_HELP}))",
            # "is there anyone I can talk to?", "any humans here?"
            rf"(?:is there|are there|can|could) {_A}{_ANYONE} (?:there |here )?(?:i (?:can|could) "
            r"(?:talk|speak|chat)|to (?:talk|speak|chat) (?:to|with)|call me)",
            rf"(?:is there|are there|is|can|could|have|let|any) {_A}{_HUMAN}"
            r"(?: (?:there|here|working|available|around|help|look|take over|handle)\b"
            r"|(?<!is human)(?= ,|$))",
            # "real person", "operator", "manager, please"
            rf"(?:^|(?<=, ))(?:please |just )?{_A}(?:{_HUMAN}(?: hand(?:off|over))?{_STOPS}"
            rf"|{_SOMEONE} (?:please|now)(?= ,|$))",
            rf"^(?:{_A}(?:{_STAFF}|person)(?: ,)? ?){{1,5}}(?:please)?$",
            rf"^(?:{_A}{_SOMEONE} , (?:please|now)|some(?:one|body) (?:from|in) {_STAFF})$",
        ]
    )
    + ")"
)
_NO_WISH = re.compile(
    r"\b(?:(?:dont|do not|didnt|not|never|no longer|no need|wont|without|instead of|rather than)"
    r"(?: (?:really|even|want|wanna|need|wish|have|having|like|you|to|be|for))*"
    r"|(?:do|should|must|will|would) (?:i|we)(?: (?:need|have) to)?"
    r"|(?:am i|i am|im|are we|was|were|been|after|when|while|before|tried|already|ill|i will"
    r"|(?:told|asked|said|tried|going|had)(?: me)? to|no|what|thanks for)"
    r"|(?:a|the|my|our|your|emergency|as)|(?:does|do|will|would) (?:it|this|that|they|my|the)[^,]*"
    r"|(?:you say|translate|remind|reminder|schedule|hours|what time|number (?:that|to|i))\b[^,]*"
    r"|(?:book|reserve|arrange|set up|print) (?:an?|the) [^,]* to) $"
)
"""Just before one of those, these make it a refusal, a report or a part of another request."""
_WHETHER = re.compile(
    r"\b(?:when|which|what|why|whether|if|do|does|did|will|would|might)\b(?![^,]*\b(?:i|we)\b)"
    r" [^,]+ $"
)
"""Before "need a manager", this makes it a question about what needs one."""
_HOW_DO_I = re.compile(r"\b(?:how|where) (?:do|should|would) (?:i|we) $")
_UNABLE = re.compile(r"\b(?:cant|cannot|can not|couldnt|unable to|wont let me|fail\w* to) $")
"""Then it reports a fault, as "I can't talk to anyone" may, unless it names our own people."""
_OUR_PEOPLE = re.compile(rf"\b(?:{_HUMAN}|customer|an? (?:{_STAFF}|person|assistant))\b")

_ENDING = r"\S*"
_SPEAKING, _SOMEBODY = any_of(languages.SPEAKING), any_of(languages.SOMEONE)
_NEAR = r"(?: [^\s,]+){0,4} "
_POLITE = any_of(languages.WANTING)
_ABROAD = re.compile(
    rf"(?<!\S)(?:{_SPEAKING}{_ENDING}{_NEAR}{_SOMEBODY}|{_SOMEBODY}{_ENDING}{_NEAR}{_SPEAKING})"
    rf"|(?:^|, )(?:{_POLITE} ){{0,4}}{any_of(languages.A_HUMAN)}(?: {_POLITE})?(?= ,|$)"
)
_NOT_ABROAD = re.compile(rf"(?<!\S){any_of(languages.NOT_WANTING)}")

_MISTYPED = """
    human person agent operator representative someone somebody assistant supervisor customer
    speak speaking talking chatting contact connect transfer
""".split()
_OTHER_WORDS = "contract contacts hunan humane humans parson persona agente agents steak peak gent"
_GLUED = ("a", "an", "to", "with", "live", "real")
_MEANT = {
    **{slip: word for word in _MISTYPED for slip in slips(word) - {*_OTHER_WORDS.split()}},
    **{slip: word for word in "talk chat with live real need want".split() for slip in swaps(word)},
    **{f"{first}{word}": f"{first} {word}" for first in _GLUED for word in _MISTYPED},
    **{
        f"{verb}{to}": f"{verb} {to}" for verb in ("talk", "speak", "chat") for to in ("to", "with")
    },
    "wth": "with",
    "wit": "with",
    "2": "to",
    "pls": "please",
    "plz": "please",
    "ppl": "people",
}


def asks_for_a_person(text: str) -> bool:
    """As "I need a human" does. "I don't need a human" and "send it to my manager" do not."""
    typed = " , ".join(map(" ".join, clauses(ends_of(text))))
    said = mended(typed)
    if any(not _is_disowned(wish) for wish in _WISHES.finditer(said)):
        return True
    return bool(_ABROAD.search(typed)) and not _NOT_ABROAD.search(typed)


def mentions_a_wish(said: str) -> bool:
    """It has the words of a wish and is none, as "do I need to talk to someone?" has."""
    return any(map(_is_disowned, _WISHES.finditer(said)))


def mended(said: str) -> str:
    return " ".join(_MEANT.get(word, word) for word in said.split())


def ends_of(text: str) -> str:
    return text if len(text) <= 2 * _ENDS else f"{text[:_ENDS]}\n{text[-_ENDS:]}"


def _is_disowned(wish: re.Match[str]) -> bool:
    before = wish.string[: wish.start()][-120:]
    is_a_fault = _UNABLE.search(before) and not _OUR_PEOPLE.search(wish[0])
    is_about_rules = wish[0].startswith(("need", "want", "ask", "demand")) and _WHETHER.search(
        before
    )
    return not _HOW_DO_I.search(before) and bool(
        is_a_fault or is_about_rules or _NO_WISH.search(before)
    )
