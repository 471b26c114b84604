"""Find where in a message one request may end and the next begin.

This goes by form alone, in English and Chinese, and so costs almost nothing. Whether the pieces
really ask for different things is for the classifier to say.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from trunkline.routing.lexical import content_words
from trunkline.routing.text import normalize, read_request, words

_SENTENCE_END = re.compile(r"[.?!;](?=\s)|[\n。\uff01\uff1b\uff1f]")
_JOINER = re.compile(
    r"""
      \b(?:and|then|plus)\b | (?<!\bi\ )(?<!\bwe\ )(?<!you\ )(?<!d\ )\balso\b | &
    | 并且|而且|然后|另外|还有(?!多|没)|顺便|以及|同时
    """,
    re.IGNORECASE | re.VERBOSE,
)
_BULLET = r"(?<=\n)\s*(?:[-*•]|\d[.)])\s"
_BREAK = re.compile(
    rf"(?:(?:{_BULLET}|{_SENTENCE_END.pattern}|{_JOINER.pattern}|,(?!\d)|\uff0c)\s*)+",
    re.IGNORECASE | re.VERBOSE,
)

_FILLER = re.compile(r"^(?:(?:oh|ok|okay|so|but|just|now|please|pls|hi|hey|hello|finally) )+")
_WISH = re.compile(
    r"\b(?:i|we)(?:'d|'ll| would)?(?: also| just)? (?:want|wanna|need|like to|wish|wonder)\b"
    r"|\b(?:i|we)(?:'d| would)(?: also)? like\b"
)
# Commands can open with any verb, so it is the statements and fragments that are listed.
_NO_REQUEST = frozenset(
    words(
        "i i'm i've i'd i'll we we're we've you you're he she it it's they they're there there's "
        "this that that's these those the a an my our your his her their some all both one "
        "if when unless because since as though although while after before once or not no "
        "in on at to for from of with without by about thanks thank sorry 2"
    )
)
# A statement counts where it is marked as one more thing: "also, I was charged twice".
_ADDED = re.compile(
    r"(?:\W*\b(?:also|plus|and)\b)+\W*(?:i|you|my \w+) (?:was|were|have|has|got|\w+ed)\b",
    re.IGNORECASE,
)
# "The mug white" borrows its verb from the clause before it. "The mug is chipped" has its own.
_NOUN_PHRASE = re.compile(
    r"(?:the|an?|my|our|both|all|one|2)\b"
    r"(?!.*(?:\b(?:is|are|was|were|has|have|had|do|does|did|came|got|broke|\w{3,}ed)\b|n't))"
)
# The lines of an address are no commands: "Suite 12, New York, NY 10001".
_PLACE = re.compile(r"(?:(?:[A-Z][a-z]+|[A-Za-z]{2}) ){1,4}(?:[A-Z][a-z]+|\d{1,5})\W*")
_ALSO = re.compile(r"\b(?:also|plus)\b|另外|还有|顺便", re.IGNORECASE)
_WHEN_QUESTION = re.compile(r"when(?:'s| (?:is|are|was|were|will|would|do|does|did|can|should))\b")
_CHINESE_STATEMENT = re.compile(r"^(?:因为|如果|谢谢|你好)|^[^请帮把想要]*了$")


class Span(NamedTuple):
    """A stretch of a message, as the bounds of a slice."""

    start: int
    end: int


def possible_requests(text: str) -> list[Span]:
    """A span for each question, command or wish, with the statements that go with it."""
    breaks = list(_BREAK.finditer(text))
    if not breaks:
        return [Span(0, len(text))]
    leads = ["", *(found[0] for found in breaks)]
    clauses = _BREAK.split(text)
    asking = [
        index
        for index, clause in enumerate(clauses)
        if _asks(clause) or _ADDED.match(f"{leads[index]}{clause}")
        if not (leads[index].strip() == "," and _PLACE.fullmatch(clause))
    ]
    spans, start = [], 0
    for first, second in pairwise(asking):
        between = (n for n in range(first, second) if not _goes_on(leads[n + 1], clauses[n + 1]))
        cut = max((breaks[n] for n in between), key=_strength, default=breaks[second - 1])
        spans.append(Span(start, cut.start()))
        start = cut.end()
    return [*spans, Span(start, len(text))]


def repeats_a_sequel(clause: str, examples: Iterable[str]) -> bool:
    """Whether some example goes on as this clause does: "cancel it, and refund me"."""
    said = set(content_words(normalize(clause)))
    sequels = (text[start:end] for text in examples for start, end in possible_requests(text)[1:])
    return any(2 * len(said.intersection(words(sequel))) >= len(said) for sequel in sequels)


def adds_a_request(joint: str, clause: str) -> bool:
    """Whether the words that lead to a clause say outright that it is one more thing."""
    return bool(_ALSO.search(joint) or _ALSO.match(clause))


def _goes_on(lead: str, clause: str) -> bool:
    return not _SENTENCE_END.search(lead) and bool(_NOUN_PHRASE.match(normalize(clause)))


def _strength(found: re.Match[str]) -> tuple[bool, bool, int]:
    return bool(_SENTENCE_END.search(found[0])), bool(_JOINER.search(found[0])), found.start()


def _asks(clause: str) -> bool:
    # An id is dropped from what is routed, but "cancel #W6247578" is no bare word.
    length = max(len(clause.split()), len(words(clause)))
    text = _FILLER.sub("", normalize(clause))
    said = words(text)
    if length < 2 or not said or read_request(text).forbidden or _CHINESE_STATEMENT.search(text):
        return False
    return said[0] not in _NO_REQUEST or bool(_WISH.search(text) or _WHEN_QUESTION.match(text))
