"""Choosing from a numbered list by position, one choice or several."""

import re
from collections.abc import Mapping

from trunkline.dialogue.answers import stands_by_it
from trunkline.dialogue.choices import named_choice

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
COUNTS = {
    word: n for n, word in enumerate("one two three four five six seven eight nine ten".split(), 1)
}
_FILLER = re.compile(r"\b(?:the|and|items?|numbers?|ones?|of|them|just|only|please)\b|[,&+#.!]")


def positions_in(answer: str, length: int) -> list[int]:
    """Several choices from a numbered list, counted from 1: "1 and 3", "the first two", "both".

    Empty unless the whole answer is such a list, and all of it in range.
    """
    said = _FILLER.sub(" ", answer.lower()).split()
    if said == ["all"] or (said == ["both"] and length == 2):
        return list(range(1, length + 1))
    if len(said) == 2 and said[0] == "first" and said[1] in COUNTS:
        said = [f"1-{COUNTS[said[1]]}"]
    found: list[int] = []
    for word in said:
        if span := re.fullmatch(r"(\d{1,3})(?:-(\d{1,3})|st|nd|rd|th)?", word):
            found += range(int(span[1]), int(span[2] or span[1]) + 1)
        elif word in (*_ORDINALS, "last"):
            found.append(length if word == "last" else _ORDINALS.index(word) + 1)
        else:
            return []
    return list(dict.fromkeys(found)) if all(1 <= n <= length for n in found) else []


def outright(answer: str, choices: Mapping[str, str]) -> str | None:
    """The key of a choice that is given exactly, by its position, or as a yes to the only one."""
    keys = list(choices)
    if key := named_choice(answer, choices):
        return key
    if len(keys) == 1 and (stands_by_it(answer) or answer.lower().strip(" .!") == "that one"):
        return keys[0]
    positions = positions_in(answer, len(keys))
    return keys[positions[0] - 1] if len(positions) == 1 else None
