"""Whether a mention's own clause denies it: "not Friday", "Friday doesn't work"."""

import re
from dataclasses import replace

from trunkline.fields.passage import Mention, Passage, Sort

_NOT = r"not|never|cannot|\w+n't|dont|cant|wont|didnt|nicht|kein\w*|pas|não|不是?|不要"
_RATHER_THAN = (
    r"except|excluding|instead of|rather than|other than|(?:any|every)\w*(?: \w+)? but|besides"
    r"|neither|nor|avoid|without|apart from"
)
_BETWEEN = (
    r"(?: (?:on|at|for|the|an?|in|by|to|from|be|do|make|it|want|need|like|use|spend|pay|say|any"
    r"|this|with)\b)*"
)
_DENIED = re.compile(rf"\b(?:{_NOT}|{_RATHER_THAN}){_BETWEEN} ?$")
_DENIED_CODE = re.compile(rf"\b(?:not|{_RATHER_THAN})(?: (?:to|for|the|order))* ?$")
_REJECTED = re.compile(
    r"(?: \w+)? (?:(?:does|do|wo|would|is|was|are)(?:n'?t| not)|(?:is|'s) (?:no good|bad|out"
    r"|wrong|too)|will not)"
    r"(?: (?:work|needed|necessary|good|suit|possible|ok|okay|right|correct|an option|do|going)"
    r"|(?<!t)\b|\W*$)"
)
_UNAVAILABLE = re.compile(r"\b(?:busy|unavailable|impossible|away)\b")
_CLAUSE = re.compile(r"[!?;\n]|[.,](?!\d)|\b(?:but|so|and|because|though)\b")
_TAKEN_BACK = re.compile(
    r"\W+(?:no,? (?:wait|thanks)|wait,? no|(?:scratch|strike|forget) that)\W*$"
)


def with_denial(passage: Passage, mention: Mention) -> Mention:
    """Denied if a "not" is plainly about it, and unsure if one may be."""
    before, after = clause_before(passage, mention.start), passage.after(mention.end)
    if mention.sort in (Sort.PATTERN, Sort.EMAIL):  # "I have not received ORD-12" is about it
        return replace(mention, denied=bool(_DENIED_CODE.search(before)))
    none_of = mention.sort is Sort.CHOICE and re.search(r"\bno $|\bnon-?$", before)
    near = passage.before(mention.start, 50)
    if none_of or (_DENIED.search(near) and is_negative(near)) or _REJECTED.match(after):
        return replace(mention, denied=True)
    before = re.sub(r"\bnot? (?:more|less|later|earlier) than", "", before)
    clause = before + clause_after(passage, mention.end)
    is_ruled_out = mention.sort in (Sort.DATE, Sort.TIME) and _UNAVAILABLE.search(clause)
    doubtful = _TAKEN_BACK.match(after) or is_ruled_out or is_negative(before)
    return replace(mention, sure=False) if doubtful else mention


def clause_before(passage: Passage, at: int) -> str:
    return str(_CLAUSE.split(passage.before(at, 160))[-1])


def clause_after(passage: Passage, at: int) -> str:
    return str(_CLAUSE.split(passage.after(at, 160))[0])


def is_negative(clause: str) -> bool:
    harmless = r"(?:n'?t|not) (?:mind|matter|care|forget|wait|only)|why (?:not|don'?t)|if not"
    return bool(re.search(rf"\b(?:{_NOT}|{_RATHER_THAN})\b", re.sub(harmless, "", clause)))
