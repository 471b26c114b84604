"""Whether words have the form of a new request, or could be the answer to a question."""

import re

from trunkline.dialogue.refusals.spelling import plain

_READ = 600
_LONGEST_ASIDE = 3
"""Words, as in "one more thing"."""
_ASIDE = re.compile(r"\b(?:before|first|later|while|meantime|something else|thing|moment)\b")
_SENTENCE_END = re.compile(r"[.!?;:,\n。\uff01\uff0c\uff1f]+")
_LEAD_IN = re.compile(
    r"^(?:(?:actually|also|and|anyway|before that|but|btw|by the way|first(?: of all)?|hang on|hey"
    r"|hi|hm+|hold on|in the meantime|just|meanwhile|now|oh|ok|okay|please|pls|quickly|so|sorry"
    r"|thanks|then|um+|wait|while i wait) )+"
)
_OPEN_QUESTION = re.compile(
    r"(?!(?:how|what) about |what if |whatever|when(?:ever| (?:i|you|it|we|possible)\b))"
    r"(?:whats?|wheres?|when|whos?|why|hows?|which)\b"
    r"|(?:is|are|was|were|does|did|has|will|do i|have i|am i) "
    r"(?!.*\b(?:ok|okay|fine|possible|available|alright|enough|work|do)$)"
    r"|(?:wie|wo|wann|warum|welche\w?|quel\w*|combien|donde|cual|cuando|cuanto) "
)
_WISH = re.compile(
    r"(?:can|could|would|will|may) (?:you|i|we) |(?:i|we|id|wed)(?: would| also| just)* "
    r"(?:want|wanna|need|like|wish|have to)\b|(?:im|i am) looking |lets |help me "
    r"|ich (?:mochte|will|brauche)|bitte |je (?:veux|voudrais)|quiero |necesito "
)
_COMMANDS = frozenset(
    """add book buy call cancel change check close create delete exchange file find get give grant
    list look make open pay play raise refund remind remove report request reserve reset return
    revoke schedule search send set show start submit swap switch tell track transfer translate
    turn unlock update""".split()
)
_CHINESE_QUESTION = re.compile("什么|哪|怎么|多少|几点|吗")
_CHINESE_WISH = re.compile("请|帮我|我想|我要")
_INVITES = re.compile(r"\b(?:questions?|ask|search|query|look(?:ing)? (?:up|for)|know|help)\b")
_QUALIFIED = re.compile(
    r"^(?:y|yes|yeah|yep|ok|okay|sure|fine|no|nope)(?: \w+){0,3}? "
    r"(?:but|only|if|except|unless|provided|as long|although|though)\b"
)
_DECIDING = re.compile(r"(?:yes|yeah|yep|no|nope|dont|do not)\b")
_TAKES_BACK = re.compile(
    r"\b(?:never ?mind|forget|withdraw|call off|take back|dont bother)\b"
    r"|\b(?:cancel|stop|drop) (?:my|the|that|this) (?:\w+ )?(?:request|cancellation|refund)$"
)
_DROPS_A_PERSON = re.compile(
    r"\b(?:no need|no longer need|(?:dont|do not) need|never ?mind|forget|cancel)"
    r"(?: (?:for|about|to|talk|speak|with|an?|the|real|live)){0,5} (?:human|person|agent|anyone)\b"
)
_ABOUT_A_DECISION = re.compile(
    r"(?:has|have|did|is|was|any|when will|how long)\b.*\b(?:approv|manager|decid|decision)"
)
_TOO_COMMON = frozenset(
    """about after again also back been before could does from have into just like make mind
    more need never only please should some stop that them then there they this want what when where
    which will with would your""".split()
)


def asks_something(text: str) -> bool:
    """It wants to be told something. "How about Tuesday?" and "is noon ok?" are answers."""
    return any(map(_OPEN_QUESTION.match, _sentences(text))) or bool(
        _CHINESE_QUESTION.search(text[:_READ])
    )


def is_request(text: str, skill: str = "") -> bool:
    """It asks something, or opens with a wish or a command. A skill's name gives one more verb.

    "My printer is on fire, can you fix it?" opens by telling something, as an answer does.
    """
    verbs = _COMMANDS | {*plain(skill.partition(".")[2].replace("_", " "))[:1]} - {"order"}
    for sentence in _sentences(text):
        if _WISH.match(sentence) or sentence.split()[0] in verbs:
            return True
        if sentence.split()[_LONGEST_ASIDE:] and not _ASIDE.search(sentence):
            break
    return asks_something(text) or bool(_CHINESE_WISH.search(text[:_READ]))


def refers_back(text: str) -> bool:
    return not {"it", "them"}.isdisjoint(plain(text[:_READ]))


def invites_a_question(question: str) -> bool:
    """As "What do you want to ask?" does, to which a question is the answer."""
    return bool(_INVITES.search(question[-_READ:].casefold().replace("_", " ")))


def opens_as_a_decision(text: str) -> bool:
    """A yes or a no with more after it: "yes, but only the lamp", and not "no, where is it?"."""
    said = " ".join(plain(text[:_READ]))
    return bool(_QUALIFIED.match(said) or (_DECIDING.match(said) and not asks_something(text)))


def takes_back(text: str) -> bool:
    """It is about dropping an earlier request: "never mind the refund"."""
    return any(map(_TAKES_BACK.search, _sentences(text)))


def asks_about_a_decision(text: str) -> bool:
    return any(map(_ABOUT_A_DECISION.match, _sentences(text)))


def wants_another(text: str) -> bool:
    return not {"also", "too", "again", "new", "more", "next"}.isdisjoint(plain(text[:_READ]))


def drops_a_person(text: str) -> bool:
    """As "no need for a human any more" does."""
    return bool(_DROPS_A_PERSON.search(" ".join(plain(text[:_READ]))))


def ends_with_a_question(reply: str) -> bool:
    return bool(re.search("[?\uff1f]", reply.rstrip()[-120:]))


def subjects(text: str) -> set[str]:
    """The stems of the words by which someone could refer to what it is about."""
    return {word[:6] for word in plain(text[:_READ]) if len(word) > 3 and word not in _TOO_COMMON}


def ids_in(text: str) -> set[str]:
    return set(re.findall(r"\b[a-z]*\d{3,}\w*", text.casefold()))


def _sentences(text: str) -> list[str]:
    """Those of two words or more, without their lead-ins."""
    each = (" ".join(plain(sentence)) for sentence in _SENTENCE_END.split(text[:_READ]))
    return [said for sentence in each if " " in (said := _LEAD_IN.sub("", sentence))]
