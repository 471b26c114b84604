"""Text as words that compare equal however they were spelled, and the things that they name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

_WORD = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?|[^\W\d_]+(?:'[a-z]+)?|[,;:.!?\n]|(?<=\d)\"")
Synonyms = Mapping[str, Sequence[str]]
"""By a name, other words for it."""

_PLURAL = re.compile(r"(?<=[cs]h)e$|(?<=ss)e$|(?<=x)e$")
_SPELLINGS = {
    "grey": "gray",
    "colour": "color",
    "liter": "l",
    "litre": "l",
    "milliliter": "ml",
    '"': "inch",
    "feet": "ft",
    "foot": "ft",
    "hr": "hour",
    "pound": "lb",
    "percent": "",
    "watt": "w",
    "gig": "gb",
    "gigabyte": "gb",
    "terabyte": "tb",
    "megapixel": "mp",
    "resistant": "resistance",
    "backlit": "backlight",
    "lense": "len",
    "mice": "mouse",
    "wooden": "wood",
    "robot": "robotic",
}


class Word(NamedTuple):
    """A word's stem, and its place in the text."""

    stem: str
    start: int
    end: int


def words(text: str) -> list[Word]:
    """Punctuation that ends a clause counts as a word, so that no match runs across it."""
    found = (Word(_stem(match[0].lower()), *match.span()) for match in _WORD.finditer(text))
    return [word for word in found if word.stem]


def stems(text: str) -> list[str]:
    """A text's words, each in a form that can be compared."""
    return [word.stem for word in words(text)]


def _stem(word: str) -> str:
    if word[0].isdigit():
        return word.replace(",", "")
    word = word.removesuffix("'s")
    if len(word) > 2 and not word.endswith("ss"):
        word = word.removesuffix("s")
    word = re.sub(r"(?<=\w\w)ie$", "y", re.sub("lve$", "lf", _PLURAL.sub("", word)))
    return _SPELLINGS.get(word, word)


_LONGEST = 4
_TOO_VAGUE = frozenset("set kit machine maker".split())


class Mention(NamedTuple):
    """A place in a text that names something."""

    start: int
    end: int
    names: frozenset[str]
    """The names that it may be. "The kettle" could be either of two."""


def mentions(text: str, names: Iterable[str], also: Synonyms | None = None) -> list[Mention]:
    """Where the text has one of the names, in any number or spelling, or cut short."""
    others = {_joined(name): each for name, each in (also or {}).items()}
    vocabulary: dict[str, set[str]] = defaultdict(set)
    for name in names:
        for spelling in _spellings(name):
            for way in (spelling, *map(_joined, others.get(spelling, ()))):
                vocabulary[way].add(name)
    said, found, at = words(text), list[Mention](), 0
    while at < len(said):
        for end in range(min(at + _LONGEST, len(said)), at, -1):
            if meant := vocabulary.get("".join(word.stem for word in said[at:end])):
                if found and text[found[-1].end : said[at].start] == " ":
                    found.pop()  # "laptop backpack" is a backpack
                found.append(Mention(said[at].start, said[end - 1].end, frozenset(meant)))
                at = end - 1
                break
        at += 1
    return found


def _spellings(name: str) -> list[str]:
    """A name may lose its first words or, if it ends in "set" or the like, its last."""
    parts = stems(name)
    spellings = ["".join(parts[start:]) for start in range(len(parts))]
    if len(parts) > 1 and parts[-1] in _TOO_VAGUE:
        spellings[-1] = "".join(parts[:-1])
    return spellings


def _joined(name: str) -> str:
    return "".join(stems(name))
