"""Several choices from a numbered list: "1 and 3", "the first two", "both"."""

import re

_ORDINALS = "first second third fourth fifth sixth seventh eighth ninth tenth".split()
_AMOUNTS = {"two": 2, "three": 3, "four": 4}
_FILLER = re.compile(r"\b(?:the|and|items?|numbers?|ones?|of|them|just|only|please)\b|[,&+#.!]")


def positions_in(answer: str, length: int) -> list[int]:
    """Counted from 1. Empty unless the whole answer is such a list, and all of it in range."""
    said = _FILLER.sub(" ", answer.lower()).split()
    if said == ["all"] or (said == ["both"] and length == 2):
        return list(range(1, length + 1))
    if len(said) == 2 and said[0] == "first" and said[1] in _AMOUNTS:
        said = [f"1-{_AMOUNTS[said[1]]}"]
    found: list[int] = []
    for word in said:
        if span := re.fullmatch(r"(\d{1,3})(?:-(\d{1,3})|st|nd|rd|th)?", word):
            found += range(int(span[1]), int(span[2] or span[1]) + 1)
        elif word in (*_ORDINALS, "last"):
            found.append(length if word == "last" else _ORDINALS.index(word) + 1)
        else:
            return []
    return list(dict.fromkeys(found)) if all(1 <= n <= length for n in found) else []
