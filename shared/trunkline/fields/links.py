"""How mentions stand to each other: as a range, a list, alternatives or a correction."""

import re
from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from trunkline.fields.denials import clause_before, with_denial
from trunkline.fields.field import CALENDAR, Field
from trunkline.fields.fragments import unless_a_fragment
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

_OLD = stems("old original current from source")
_ENDS = STARTING | ENDING | ARRIVING | LEAVING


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
        mention = with_denial(passage, unless_a_fragment(passage, mention))
        sort = Sort.NUMBER if mention.sort is Sort.DURATION else mention.sort
        if (at := latest.get(sort)) is not None and _are_alike(earlier := kept[at], mention):
            how = link(passage, earlier, mention) or _link_across(passage, kept[at:], mention)
            if how is Link.RANGE and _is_a_change(passage, earlier, fields):
                how, earlier = Link.CORRECTION, _before_from(passage, earlier)
            if how is Link.CORRECTION and _counts_the_same(earlier, mention):
                dropped.add(at)
                mention = _instead_of(earlier, mention)
            elif how:
                kept[at], mention = _joined(passage, earlier, mention, how, fields)
        latest[sort] = len(kept)
        kept.append(mention)
    return [each for at, each in enumerate(kept) if at not in dropped]


def _are_alike(a: Mention, b: Mention) -> bool:
    return not a.fits or not a.fits.keys().isdisjoint(b.fits)


def _counts_the_same(a: Mention, b: Mention) -> bool:
    return not (a.unit and b.unit) or a.unit[0] == b.unit[0] or a.sort is Sort.MONEY


def _link_across(passage: Passage, since: list[Mention], mention: Mention) -> Link | None:
    """For "Monday at 2 to Friday at 4", where a time stands between the dates."""
    if len(since) != 2 or {since[1].sort, mention.sort} != {Sort.DATE, Sort.TIME}:
        return None
    first, between = since
    joins = re.compile(r",? ?(?:at |on )?")
    if joins.fullmatch(passage.plain, first.end, between.start):
        return link(passage, between, mention)
    is_joined = joins.fullmatch(passage.plain, between.end, mention.start)
    return link(passage, first, between) if is_joined else None


def _before_from(passage: Passage, old: Mention) -> Mention:
    """So that the "from" of "move it from" does not make a start of what replaces it."""
    return replace(old, lead=max(passage.free.rfind("from", 0, old.opening), 0))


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
        sure, denied = a.sure and b.sure and not doubtful, a.denied or b.denied
        b = replace(b, role=Role.END, sure=sure, denied=denied)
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
    return len(first.fits) < 2  # with two such fields, it is from one to the other


def _names(fields: Sequence[Field]) -> set[str]:
    return {word for field in fields for word in words(field.name)}


def _has_ends(fields: Sequence[Field]) -> bool:
    timed = [field for field in fields if field.kind in CALENDAR]
    return len({field.kind for field in timed}) < len(timed) and not _names(timed) & _OLD
