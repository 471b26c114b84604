"""A text made plain for searching, and the things that it is found to mention."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

CLAIMED = "\0"
"""Stands for each character of something already read, so that it is not read twice."""
NAMED = "\1"
"""The same, for a match of a field's pattern, which a number beside it may count."""

_TOKEN = re.compile(r"[^\W\d_]+|\d+|\s+|.", re.S)
_SIGNS = str.maketrans(
    "\u2018\u2019\u02bc`\u2010\u2011\u2013\u2212\u3002\u3001\0\1\u066b\u066c",
    "''''----.,  .,",
    "\u200b\u200e\u200f",
)
_UNSPACED = "\u2e80"  # scripts from here on put no space between words


class Sort(Enum):
    """What a mention is of."""

    NUMBER = auto()
    MONEY = auto()
    DURATION = auto()
    DATE = auto()
    TIME = auto()
    EMAIL = auto()
    PATTERN = auto()
    CHOICE = auto()


QUANTITIES = (Sort.NUMBER, Sort.MONEY, Sort.DURATION)


class Role(Enum):
    """Which end of a range, a journey or a transfer something is."""

    START = auto()
    END = auto()


@dataclass(frozen=True)
class Mention:
    """Words that may be the value of a field."""

    sort: Sort
    start: int
    end: int
    values: tuple[Any, ...]
    """Each thing that it may mean."""
    unit: tuple[str, ...] = ()
    """What a number counts: the words after it."""
    currencies: tuple[str, ...] = ()
    fits: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """For a choice or a pattern, its value in each field that it fits."""
    sure: bool = True
    """If not, the person must confirm it."""
    faint: bool = False
    """It may be no value at all, so it is no reason to ask for an optional field."""
    implied: bool = False
    """It is the "no" of "no children", or the "a" of "and a child"."""
    denied: bool = False
    either: bool = False
    """It is one side of an "or"."""
    role: Role | None = None
    """Its end of a range such as "3 to 5"."""
    lead: int | None = None
    """Where the first of "3, 4 or 5" starts. The words before that are about them all."""

    @property
    def opening(self) -> int:
        return self.start if self.lead is None else self.lead


@dataclass(frozen=True)
class Token:
    """A word, a run of digits or a sign, with its place in the original."""

    plain: str
    start: int
    end: int
    spelled: bool = False
    """It is a number that was written in words."""


class Passage:
    """The text in lower case with plain digits and signs, and what of it is still unread."""

    def __init__(self, text: str, respell: Callable[[list[Token]], list[Token]] = list) -> None:
        self.text, self._respell = text, respell
        self.plain = ""
        self._origins: list[Token] = []
        for part in respell([Token(_plain(m[0]), *m.span()) for m in _TOKEN.finditer(text)]):
            joins = self.plain and part.plain and _needs_space(self.plain[-1], part.plain[0])
            piece = f" {part.plain}" if joins else part.plain
            self.plain += piece
            self._origins += [part] * len(piece)
        self.free = self.plain

    def alike(self, text: str) -> str:
        """Other text, made plain in the same way."""
        return Passage(text.replace("_", " "), self._respell).plain

    def source(self, start: int, end: int) -> str:
        """The words as they were written."""
        return self.text[self._origins[start].start : self._origins[end - 1].end]

    def written_after(self, at: int) -> str:
        """What follows, in the case in which it was written."""
        return self.text[self._origins[at - 1].end :][:80]

    def locate(self, start: int, end: int) -> tuple[int, int]:
        """Where a part of the original is in the plain text."""
        first = bisect_left(self._origins, start + 1, key=lambda token: token.end)
        return first, bisect_left(self._origins, end, key=lambda token: token.start)

    def spelled(self, at: int) -> bool:
        return self._origins[at].spelled

    def before(self, at: int, reach: int = 80) -> str:
        return self.free[max(at - reach, 0) : at]

    def after(self, at: int, reach: int = 80) -> str:
        return self.free[at : at + reach]

    def follows(self, words: str, at: int) -> bool:
        """Whether this pattern comes just before that place."""
        return bool(re.search(rf"(?<![\w'])(?:{words}) ?$", self.before(at, 40)))

    def precedes(self, words: str, at: int) -> bool:
        return bool(re.match(rf" ?(?:{words})(?!\w)", self.after(at)))

    def claim(self, start: int, end: int, mark: str = CLAIMED) -> None:
        self.free = self.free[:start] + mark * (end - start) + self.free[end:]

    def ignore(self, pattern: str) -> None:
        self.free = re.sub(pattern, lambda match: CLAIMED * len(match[0]), self.free)

    def scan(self, pattern: str, read: Callable[[re.Match[str]], Mention | None]) -> list[Mention]:
        """Claim each whole match that `read` makes something of. None starts within a number."""
        whole = re.compile(rf"(?<!\w)(?<!\d[.,:/])(?:{pattern})(?!\w)(?![.:']\d|/\d(?!\d{3}-))")
        found, at = [], 0
        while match := whole.search(self.free, at):
            at = match.start() + 1
            if mention := read(match):
                found.append(mention)
                self.claim(mention.start, mention.end)
        return found


def _plain(token: str) -> str:
    if token.isspace():
        return "\n" if "\n" in token else " "
    if token.isdecimal():
        return "".join(str(unicodedata.decimal(digit)) for digit in token)
    narrow = unicodedata.normalize("NFKC", token)
    return (narrow if len(narrow) == len(token) else token).lower().translate(_SIGNS)


def _needs_space(left: str, right: str) -> bool:
    return left.isalnum() and right.isalnum() and (left >= _UNSPACED) != (right >= _UNSPACED)
