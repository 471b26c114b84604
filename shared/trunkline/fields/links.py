"""How mentions stand to each other and to their sentence: ranges, corrections and denials."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from trunkline.fields.field import CALENDAR, Field
from trunkline.fields.passage import Mention, Passage, Role, Sort
from trunkline.fields.vocabulary import ARRIVING, ENDING, LEAVING, STARTING, stems, words

_SECOND_THOUGHT = (
    r"no+|nope|sorry|wait|oops|actually|i meant?|(?:or )?rather|make (?:that|it)|correction"
    r"|(?:scratch|strike) that|my (?:bad|mistake)|nein|non|perdón"
)
_AROUND_IT = r"oh|uh|um|er|hmm|it|'s|is|was|the|on|at|for|let's|say|that|should|be|just|only|a"
_CORRECTION = re.compile(
    rf"(?:\W|\b(?:{_AROUND_IT})\b)*\b(?:{_SECOND_THOUGHT})\b"
    rf"(?:\W|\b(?:{_SECOND_THOUGHT}|{_AROUND_IT})\b)*"
)
_RANGE = re.compile(r" ?(?:-+|—|~|\.\.|,? ?(?:up )?(?:to|until|till?|through|thru|bis)) ?(?:the )?")
_OR = re.compile(r"(?: ?/ ?|,? (?:or|oder|ou) (?:(?:maybe|perhaps|else|even|on|at|the|an?|by) )*)")
_AND = re.compile(r"(?: ?[,;+\n] ?|,? ?(?:\band\b|&) ?)(?:the )?")
_CHANGING = (
    r"\b(?:chang|mov|reschedul|switch|push|shift|postpon|updat|increas|reduc|rais"
    r"|lower).* from (?:the )?$"
)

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
    r"(?: (?:work|good|suit|possible|ok|okay|right|correct|an option|do|going)|(?<!t)\b|\W*$)"
)
_CLAUSE = re.compile(r"[!?;\n]|[.,](?!\d)|\b(?:but|so|and|because|though)\b")
_OLD = stems("old original current from source")
_ENDS = STARTING | ENDING | ARRIVING | LEAVING
_CODES = (Sort.PATTERN, Sort.EMAIL)


class Link(Enum):
    """What the words between two mentions make of them."""

    CORRECTION = auto()
    RANGE = auto()
    OR = auto()
    AND = auto()


def link(passage: Passage, a: Mention, b: Mention) -> Link | None:
    gap = passage.plain[a.end : b.start]
    if len(gap) > 60 or b.start < a.end:
        return None
    bare = re.sub(rf"^(?:[ -]\w+){{{len(a.unit[:2])}}}", "", gap)
    for each in (gap, bare):
        # "Cheese, no onions" corrects nothing.
        if _CORRECTION.fullmatch(each) and not (b.sort is Sort.CHOICE and each.endswith("no ")):
            return Link.CORRECTION
        if _OR.fullmatch(each):
            return Link.OR
    if _RANGE.fullmatch(gap) or (_RANGE.fullmatch(bare) and passage.follows("from", a.start)):
        return Link.RANGE
    if _AND.fullmatch(gap):
        between = passage.follows("between(?: the)?", a.start) and "and" in gap
        return Link.RANGE if between else Link.AND
    return None


def in_context(passage: Passage, mentions: list[Mention], fields: Sequence[Field]) -> list[Mention]:
    """Without those that were corrected, and with each one's denial and its end of a range."""
    kept: list[Mention] = []
    latest: dict[Sort, int] = {}
    dropped = set()
    for mention in sorted(mentions, key=lambda each: each.start):
        mention = _denial(passage, mention)
        sort = Sort.NUMBER if mention.sort is Sort.DURATION else mention.sort
        if (at := latest.get(sort)) is not None and _are_alike(earlier := kept[at], mention):
            how = link(passage, earlier, mention) or _link_across(passage, kept[at:], mention)
            if how is Link.RANGE and _is_a_change(passage, earlier, fields):
                how = Link.CORRECTION
            if how is Link.CORRECTION and _counts_the_same(earlier, mention):
                dropped.add(at)
                mention = _instead_of(earlier, mention)
            elif how:
                kept[at], mention = _joined(passage, earlier, mention, how, fields)
        latest[sort] = len(kept)
        kept.append(mention)
    return [each for at, each in enumerate(kept) if at not in dropped]


def clause_before(passage: Passage, at: int) -> str:
    return str(_CLAUSE.split(passage.before(at, 160))[-1])


def clause_after(passage: Passage, at: int) -> str:
    return str(_CLAUSE.split(passage.after(at, 160))[0])


def is_negative(clause: str) -> bool:
    harmless = r"(?:n'?t|not) (?:mind|matter|care|forget|wait|only)|why (?:not|don'?t)|if not"
    return bool(re.search(rf"\b(?:{_NOT}|{_RATHER_THAN})\b", re.sub(harmless, "", clause)))


def _are_alike(a: Mention, b: Mention) -> bool:
    return not a.fits or not a.fits.keys().isdisjoint(b.fits)


def _counts_the_same(a: Mention, b: Mention) -> bool:
    return not (a.unit and b.unit) or a.unit[0] == b.unit[0] or a.sort is Sort.MONEY


def _link_across(passage: Passage, since: list[Mention], mention: Mention) -> Link | None:
    """For "Monday at 2 to Friday at 4", where a time stands between the dates."""
    if len(since) != 2 or {since[1].sort, mention.sort} != {Sort.DATE, Sort.TIME}:
        return None
    first, between = since
    for (a, b), (c, d) in (
        ((first, between), (between, mention)),
        ((between, mention), (first, between)),
    ):
        if re.fullmatch(r",? ?(?:at |on )?", passage.plain[a.end : b.start]):
            return link(passage, c, d)
    return None


def _instead_of(earlier: Mention, mention: Mention) -> Mention:
    unit, role = mention.unit or earlier.unit, earlier.role
    return replace(mention, lead=earlier.opening, role=role, unit=unit)


def _joined(
    passage: Passage, a: Mention, b: Mention, how: Link, fields: Sequence[Field]
) -> tuple[Mention, Mention]:
    if how is Link.RANGE:
        # "Move my stay from the 3rd to the 10th" may give its two ends, or its old and new start.
        clause = clause_before(passage, a.opening)
        moves = a.sort in (Sort.DATE, Sort.TIME) and re.search(_CHANGING, clause)
        doubtful = bool(moves) and " to from " not in clause and _has_ends(fields)
        b = replace(
            b, role=Role.END, sure=a.sure and b.sure and not doubtful, denied=a.denied or b.denied
        )
        if a.sort not in (Sort.DATE, Sort.TIME):
            b = replace(b, lead=a.opening)
        return replace(a, role=Role.START, sure=a.sure and not doubtful), b
    if how is Link.AND and a.unit != b.unit and (a.unit or a.sort is not b.sort):
        return a, b
    # "Not Monday or Tuesday" denies both, and "not Monday, Tuesday" only the first.
    denied = b.denied or (a.denied and "," not in passage.plain[a.end : b.start])
    either = how is Link.OR
    b = replace(b, lead=a.opening, denied=denied, role=a.role, either=either)
    return replace(a, either=a.either or either), b


def _is_a_change(passage: Passage, first: Mention, fields: Sequence[Field]) -> bool:
    """As in "move it from the 3rd to the 5th", where no field is for the 3rd."""
    clause, names = clause_before(passage, first.opening), _names(fields)
    if not re.search(_CHANGING, clause) or names & _OLD:
        return False
    if first.sort in (Sort.DATE, Sort.TIME) and _has_ends(fields):
        return not _ENDS.isdisjoint(words(clause)[-4:])  # "change the check-in from"
    return not (first.fits.keys() - {min(first.fits, default="")})


def _names(fields: Sequence[Field]) -> set[str]:
    return {word for field in fields for word in words(field.name)}


def _has_ends(fields: Sequence[Field]) -> bool:
    timed = [field for field in fields if field.kind in CALENDAR]
    return len({field.kind for field in timed}) < len(timed) and not _names(timed) & _OLD


def _denial(passage: Passage, mention: Mention) -> Mention:
    before, after = clause_before(passage, mention.start), passage.after(mention.end)
    if mention.sort in _CODES:  # "I have not received ORD-12" is about that order
        return replace(mention, denied=bool(_DENIED_CODE.search(before)))
    none_of = mention.sort is Sort.CHOICE and re.search(r"\bno $|\bnon-?$", before)
    near = passage.before(mention.start, 50)
    if none_of or (_DENIED.search(near) and is_negative(near)) or _REJECTED.match(after):
        return replace(mention, denied=True)
    taken_back = re.match(r"\W+(?:no,? wait|wait,? no|(?:scratch|strike|forget) that)\W*$", after)
    before = re.sub(r"\bnot? (?:more|less|later|earlier) than", "", before)
    doubtful = taken_back or is_negative(before)
    return replace(mention, sure=False) if doubtful else mention
