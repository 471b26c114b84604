"""Cutting a request into one phrase for each item that it names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

from trunkline.words.names import Mention, Synonyms, mentions, stems
from trunkline.words.negation import SPARED, sides
from trunkline.words.options import Options

PIVOT = re.compile(
    r"\b(?:for|to|into|be|(?:want|need|like|prefer|send(?: me)?|get)(?= an? | the | size ))\b"
    r"(?! *(?:it|them|me|be|have|exchange|swap|change|replace)\b| *$)|-+>|=>|\u2192"
)
"""Where the words turn from the item that the user has to the one that they want."""

_BREAK = r"[,;:!?\n]|\.(?!\d)|\b(?:and|also|plus|but|then|as well as|along with)\b"
_LEAD = re.compile(
    rf"(?:{_BREAK})(?= *(?:the|my) (?:(?!and\b|ones?\b|for\b|to\b)[\w.-]+,? )*$"
    rf"|(?:(?!{_BREAK}).)*$)"
)
_GLUE = re.compile(r"(?:[ ,]|\b(?:and|or|nor|the|my|a|one|both|of)\b)*")
_BECOMES = re.compile(
    r".*(?:\b(?:for|to|with|into)\b|>)(?:(?!\b(?:and|ones?)\b|, (?:the|my|item)\b|, $)[^;])*"
)
_IN_PASSING = re.compile(
    r"(?<!along )\b(?:with|on|in|fits?|than|match(?:es)?|for) (?:my|our) $"
    r"|\b(?:because|since)\b(?:(?!\b(?:and|also)\b)[^,.;])*$"
)
_KEPT_BEFORE = re.compile(
    r"(?<!not )(?<!n't )\b(?:love|happy with|without|but i need|still (?:need|want)) (?:the|my) $"
)
_KEPT_AFTER = re.compile(
    r" (?:(?:is|are|was|were|works?) (?:fine|ok|okay|good|great|perfect)|(?:can |will )?stays?"
    r"|i(?:'ll|'m| will| am| want to|'d like to)? keep(?:ing)?"
    r"|(?:should|must|is|are)(?: not|n't) (?:to )?be(?:ing)?)\b"
)
_BEFORE_ONE = re.compile(r"(?:,? (?!(?:for|to|with|into|and|the)\b)[\w-]+){0,3} one\b")
_ANOTHER = re.compile(
    r"(?:,|\band) (?:\w+ )?the (other(?: one)?|second(?: one)?|(?:\S+ ){1,3}one)\b"
)


class Item(Protocol):
    """One of the things to pick from. Those that are alike have the same id."""

    @property
    def item_id(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def options(self) -> Options: ...


@dataclass(frozen=True)
class Phrase:
    """The words around one mention: "both blue" "mugs" "for red ones"."""

    lead: str
    noun: str
    tail: str
    names: frozenset[str]
    spared: bool
    """The user says to leave this one alone."""


def phrases(
    text: str,
    items: Sequence[Item],
    variants: Sequence[Options],
    known: Sequence[str],
    also: Synonyms,
) -> list[Phrase]:
    """`text` must be `plain`."""
    held = frozenset(item.name for item in items)
    named = [
        mention._replace(names=mention.names & held or mention.names)
        for mention in mentions(text, {*known, *held}, also)
        if not _is_option(text, mention, variants, held)
    ]
    found = _subjects(text, sorted(named + _typed_ids(text, items)))
    found = sorted(found + _pronouns(text, found, items))
    if not found:
        return []
    cuts = [0, *(_cut(text, one.end, other.start) for one, other in pairwise(found)), len(text)]
    affirmed = sides(text, SPARED).affirmed
    result: list[Phrase] = []
    for (start, end, names), (first, last) in zip(found, pairwise(cuts), strict=True):
        lead, tail = text[first:start], text[end:last]
        listed = bool(result and result[-1].spared and _GLUE.fullmatch(result[-1].tail + lead))
        kept = bool(_KEPT_BEFORE.search(lead) or _KEPT_AFTER.match(tail))
        spared = affirmed[start] == " " or listed or kept
        result.append(Phrase(lead, text[start:end], tail, names, spared))
    return result


def _is_option(
    text: str, mention: Mention, variants: Sequence[Options], held: frozenset[str]
) -> bool:
    """A backpack's "laptop compartment" is no laptop."""
    noun = stems(text[mention.start : mention.end])
    beside = {*stems(text[: mention.start].rstrip(": ="))[-1:], *stems(text[mention.end :])[:1]}
    adjective = _BEFORE_ONE.match(text, mention.end) or not mention.names & held
    return any(
        stems(value) == noun and (adjective or beside & set(stems(option)))
        for options in variants
        for option, value in options.items()
    )


def _typed_ids(text: str, items: Sequence[Item]) -> list[Mention]:
    names = {item.item_id.lower(): item.name for item in items}
    typed = re.finditer(r"\w+", text)
    return [Mention(*m.span(), frozenset({names[m[0]]})) for m in typed if m[0] in names]


def _subjects(text: str, found: list[Mention]) -> list[Mention]:
    """Drops a mention that only goes on about the last: "the red mug for a blue mug"."""
    kept = found[:1]
    for previous, mention in pairwise(found):
        gap = without_brackets(text[previous.end : mention.start])
        is_id = [text[each.start].isdigit() for each in (previous, mention)]
        restated = is_id[0] != is_id[1] and re.fullmatch(r"[ (#:_]*(?:item|id|[ #:])*", gap)
        same = mention.names & kept[-1].names and (restated or _BECOMES.fullmatch(gap))
        if not (same or _IN_PASSING.search(gap)):
            kept.append(mention)
    return kept


def _pronouns(text: str, found: list[Mention], items: Sequence[Item]) -> list[Mention]:
    """The "one" of "the red mug and the blue one", where the list has a second mug."""
    more = []
    for mention, end in zip(found, [*(m.start for m in found[1:]), len(text)], strict=False):
        if sum(item.name in mention.names for item in items) < 2:
            continue
        for match in _ANOTHER.finditer(text, mention.end, end):
            has_own_noun = match.end() + 1 == end < len(text)
            # In "for a large mug, the blue one", it is the new item that is being described.
            after_a_pivot = PIVOT.search(text, mention.end, match.start())
            is_the_new = after_a_pivot and not PIVOT.search(text, match.end(), end)
            if not (has_own_noun or is_the_new):
                start = match.end() - len(match[1].split()[-1])
                more.append(Mention(start, match.end(), mention.names))
    return more


def _cut(text: str, start: int, end: int) -> int:
    """Where, between two mentions, the words stop being about the first."""
    gap = without_brackets(text[start:end])
    lead = _LEAD.search(gap)
    return start + (lead.start() if lead else len(gap) - len(gap.lstrip(" _")))


def without_brackets(text: str) -> str:
    return re.sub(r"\([^()]*\)", lambda match: "_" * len(match[0]), text)
