"""Numbers as they are written: in words, or in digits with any usual separators."""

import re
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, InvalidOperation
from functools import lru_cache

from babel import Locale, UnknownLocaleError
from babel.numbers import NumberFormatError, get_decimal_symbol, parse_decimal
from text_to_num import find_numbers  # type: ignore[import-untyped]

from trunkline.fields.passage import Token

NUMERAL = (
    r"(?:\d{1,3}(?:[ ']\d{3}){1,5}(?:[.,]\d{1,9})?(?!\d)|\d{1,18}(?:[.,']\d{1,18}){0,6}|\.\d{1,9})"
)
SCALES = {
    "dozen": 12,
    "hundred": 100,
    "k": 10**3,
    "grand": 10**3,
    "thousand": 10**3,
    "千": 10**3,
    "万": 10**4,
    "lakh": 10**5,
    "lakhs": 10**5,
    "million": 10**6,
    "mil": 10**6,
    "mn": 10**6,
    "crore": 10**7,
    "crores": 10**7,
    "billion": 10**9,
    "bn": 10**9,
}
QUANTITY = (
    rf"(?P<numeral>{NUMERAL})(?P<half> and a half| ?½| 1/2)?"
    rf"(?: ?(?P<scale>{'|'.join(SCALES)})(?![a-z]))?"
)

_CONVENTIONS = ("en", "de", "en_IN")  # 1,234.5 and 1.234,5 and 1,23,456.5
_SPELLED_IN = ("de", "es", "fr", "it", "nl", "pt")


@lru_cache(maxsize=64)
def locale_of(tag: str | None) -> Locale | None:
    """None for one that is not known, since a caller's context may hold anything."""
    with suppress(ValueError, UnknownLocaleError):
        if tag and re.fullmatch(r"[A-Za-z0-9_-]{2,35}", tag):
            return Locale.parse(tag.replace("-", "_"))
    return None


def numeral_values(numeral: str, locale: Locale | None) -> tuple[Decimal, ...]:
    """Each number that it may be, largest first: two for "1,234", and none for "1,2,3"."""
    if re.fullmatch(r"\d+(?:[ ']\d{3})+(?:[.,]\d+)?|0?[.,]\d+|\d+", numeral):
        return (Decimal(re.sub("[ ']", "", numeral).replace(",", ".")),)
    values = {}
    for convention in _CONVENTIONS:
        with suppress(NumberFormatError, InvalidOperation):
            value = parse_decimal(numeral, convention, strict=True)
            values[get_decimal_symbol(convention)] = value
    if locale and (mark := get_decimal_symbol(locale)) in values:
        return (values[mark],)
    ordered = tuple(sorted(set(values.values()), reverse=True))
    return ordered[:1] if numeral.endswith(",000") else ordered


def quantity_values(match: re.Match[str], locale: Locale | None) -> tuple[Decimal, ...]:
    """For a match of `QUANTITY`."""
    half = Decimal("0.5") if match["half"] else 0
    values = [value + half for value in numeral_values(match["numeral"], locale)]
    if match["scale"]:
        return tuple(tidy(value * SCALES[match["scale"]]) for value in values)
    return tuple(values)


def tidy(number: Decimal) -> Decimal:
    """Without the zeros that arithmetic leaves: 2500, not 2500.0."""
    return Decimal(f"{number.normalize():f}")


def with_digits(parts: list[Token], locale: Locale | None) -> list[Token]:
    """The tokens with numbers in words put in digits: in English, and the locale's language."""
    parts = _with_articles(_in_digits(parts, "en"))
    if locale and locale.language in _SPELLED_IN:
        return _in_digits(parts, locale.language)
    return parts


def _with_articles(parts: list[Token]) -> list[Token]:
    """With "a dollar" as "1 dollar", and "half a million" as "500000"."""
    done: list[Token] = []
    for part in parts:
        before = "".join(each.plain for each in done[-4:])
        if before == "half a " and part.spelled and re.fullmatch("10{2,15}", part.plain):
            done[-4:] = [replace(part, plain=str(int(part.plain) // 2), start=done[-4].start)]
            continue
        if part.plain in ("dollar", "euro", "buck", "quid") and re.search(r"\ba $", before):
            done[-2] = replace(done[-2], plain="1", spelled=True)
        done.append(part)
    return done


class _Word:
    """A token as text2num wants it."""

    def __init__(self, plain: str, *, is_apart: bool) -> None:
        self._plain, self._is_apart = plain, is_apart

    def text(self) -> str:
        return self._plain

    def nt_separated(self, previous: "_Word") -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return self._is_apart


def _stays_a_word(said: list[str], at: int) -> bool:
    """As in "o'clock", "one-way" and "3 million", whose scale is read with its digits."""
    word, previous = said[at], said[at - 1] if at else ""
    if word in SCALES:
        return previous.isdecimal() or previous == "half"
    is_one_way = re.match(r"one-?way", "".join(said[at : at + 3]))
    return word in ("o", "ones") or bool(is_one_way and word == "one")


def _in_digits(parts: list[Token], language: str) -> list[Token]:
    places = [at for at, part in enumerate(parts) if part.plain != " "]
    said = [parts[at].plain for at in places]
    stream = [_Word(word, is_apart=_stays_a_word(said, at)) for at, word in enumerate(said)]
    parts = list(parts)
    for number in reversed(find_numbers(stream, language, 0)):
        first, last = places[number.start], places[number.end - 1]
        is_article = language != "en" and number.value == 1 and len(said) > 1
        if not is_article:
            digits = Token(number.text, parts[first].start, parts[last].end, spelled=True)
            parts[first : last + 1] = [digits]
    return parts
