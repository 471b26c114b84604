"""Text as words that compare equal however they were spelled."""

import re
from typing import NamedTuple

_WORD = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?|[^\W\d_]+(?:'[a-z]+)?|[,;:.!?\n]|(?<=\d)\"")
_SPELLINGS = {
    "grey": "gray",
    "colour": "color",
    "liter": "l",
    "litre": "l",
    "milliliter": "ml",
    "inche": "inch",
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
    "switche": "switch",
    "watche": "watch",
    "wristwatche": "wristwatch",
    "smartwatche": "smartwatch",
    "toothbrushe": "toothbrush",
    "bookshelve": "bookshelf",
    "shelve": "shelf",
    "lense": "len",
    "mice": "mouse",
    "wooden": "wood",
    "robot": "robotic",
    "batterie": "battery",
}


class Word(NamedTuple):
    stem: str
    start: int
    end: int


def words(text: str) -> list[Word]:
    """Punctuation that ends a clause counts as a word, so that no match runs across it."""
    found = (Word(_stem(match[0].lower()), *match.span()) for match in _WORD.finditer(text))
    return [word for word in found if word.stem]


def stems(text: str) -> list[str]:
    return [word.stem for word in words(text)]


def _stem(word: str) -> str:
    if word[0].isdigit():
        return word.replace(",", "")
    word = word.removesuffix("'s")
    if len(word) > 2 and not word.endswith("ss"):
        word = word.removesuffix("s")
    return _SPELLINGS.get(word, word)
