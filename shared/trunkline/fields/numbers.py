"""Finding plain numbers and lengths of time, with the words that say what they count."""

import re
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from babel import Locale

from trunkline.fields.numerals import QUANTITY, numeral_values, quantity_values
from trunkline.fields.passage import NAMED, Mention, Passage, Sort
from trunkline.fields.vocabulary import FUNCTION_WORDS, SECONDS, words

_SPAN = "|".join(SECONDS)
_PART = (
    rf"(?:(?P<count>\d{{1,5}}(?:[.,]\d{{1,2}})?)(?P<half> and a half| ?½| 1/2)?"
    rf"[ -]?(?:more |full |whole )?|(?P<part>half an? |(?:a )?half[ -]|(?:a )?quarter of an )|an? )"
    rf"(?P<span>{_SPAN})s?(?P<more> and a half)?(?![a-z])"
)
_ANY_PART = re.sub(r"\?P<\w+>", "?:", _PART)
LENGTH = rf"{_ANY_PART}(?:,? ?(?:and )?(?=\d+ ?(?:h|min|sec|day)){_ANY_PART}){{0,3}}"

_STREETS = (
    "street|st|avenue|ave|road|rd|boulevard|blvd|lane|ln|drive|court|plaza|square|highway|parkway"
)
_NAME = rf"(?!(?:{'|'.join(sorted(FUNCTION_WORDS))})\b)[a-z]+"
ADDRESS = rf"\b\d{{1,6}}(?: (?:{_NAME}|\d{{1,3}}(?:st|nd|rd|th))){{1,3}} (?:{_STREETS})\b"
CODE = (
    r"#\s?\d+|(?<![\w-])(?!minus|plus)[a-z]{1,12}[-_]\d[\w-]{0,40}|\+\d[\d ()-]{7,18}\d"
    r"|\(\d{3}\) ?\d{3}[ -]\d{4}|\b\d{1,9}(?:-\d{1,9}){2,9}\b|\b\d{3}-\d{4}\b|\b24/7\b"
    r"|\b\d{4}(?: \d{4}){2,4}\b|\b\d{1,3}\.\d\d?(?:\.\d{1,9}){1,3}\b"
)
"""Ids, versions, and phone and card numbers."""

_NOT_COUNTED = FUNCTION_WORDS - {"m"} | set(
    "going leaving departing arriving returning traveling travelling staying starting".split()
)
_IDIOMS = {
    r"half a dozen|a half dozen": "6",
    r"a dozen": "12",
    r"a grand": "1000",
    r"a single": "1",
    r"a pair of(?= tickets| seats)": "2",
}
_ALONE = r"(?:just|only)(?: for)? (?:me|myself)|(?:by|for) myself|me (?:only|alone)"
_PARTNER = r"(?:wife|husband|partner|spouse|(?:boy|girl)?friend|son|daughter|colleague)"
_TWO_OF_US = rf"(?:me|myself) and my {_PARTNER}|my {_PARTNER} and (?:i|me|myself)|both of us"
_NOT_A_COUNT = r"[ -]?(?:off|moment|sec|thing|more (?:thing|question|time))|of (?!us|them)\w+"
_POINTING = r"that|this|the|which|another|no|any|every|each|some|other"


def unit_after(passage: Passage, at: int) -> tuple[str, ...]:
    """The stems of "checked bags" in "2 checked bags to Rome"."""
    rest = passage.after(at)
    if re.match(r" (?:of (?:us|them)|in (?:my|our|the) (?:party|group))\b", rest):
        return ("person",)
    if re.match(rf"(?: ?x| of)? {NAMED}", rest):
        return ("item",)
    phrase = re.match(r"(?: ?x\b)?(?: ?%|(?:[ -]?[^\W\d_]+\b(?!:|=)){1,5})", rest)
    counted = []
    for word in re.findall(r"%|\w+", phrase[0]) if phrase else ():
        if word in _NOT_COUNTED:
            break
        counted.append(word)
    return tuple(words(" ".join(counted)))


def length_of(said: str) -> timedelta:
    """For a match of `LENGTH`."""
    seconds = Decimal(0)
    for part in re.finditer(_PART, said):
        count = Decimal((part["count"] or "1").replace(",", "."))
        if part["part"]:
            count /= 4 if "quarter" in part["part"] else 2
        count += Decimal("0.5") if part["half"] or part["more"] else 0
        seconds += count * SECONDS[part["span"]]
    return timedelta(seconds=float(seconds))


def find_durations(passage: Passage) -> list[Mention]:
    def read(match: re.Match[str]) -> Mention | None:
        # "$50 a night" and "have a day off" give no length.
        lasting = r"for|lasts?|takes?|stay(?:ing)?|about|around|just|only|of|by|be|is|it|in|^"
        if re.fullmatch(r"an? \w+", match[0]) and not passage.follows(lasting, match.start()):
            return None
        spans = re.findall(rf"(?<![a-z])({_SPAN})s?(?![a-z])", match[0])
        unit = tuple(words(spans[0])) if len(spans) == 1 else ()
        return Mention(Sort.DURATION, *match.span(), (length_of(match[0]),), unit)

    def clipped(match: re.Match[str]) -> Mention:
        length = timedelta(hours=int(match[1]), minutes=int(match[2]))
        return Mention(Sort.DURATION, *match.span(), (length,))

    hours_and_minutes = r"(\d{1,3}) ?(?:h|hours?) ?([0-5]?\d)(?:m|(?! ?[a-z]))"
    return [*passage.scan(hours_and_minutes, clipped), *passage.scan(LENGTH, read)]


def find_numbers(passage: Passage, locale: Locale | None) -> list[Mention]:
    def number(match: re.Match[str], *values: Decimal, sure: bool = True) -> Mention:
        times = match[0].startswith("x") or passage.follows("x", match.start())
        unit = unit_after(passage, match.end()) or (("item",) if times else ())
        return Mention(Sort.NUMBER, *match.span(), values, unit, sure=sure)

    def read(match: re.Match[str]) -> Mention | None:
        start, end = match.span()
        if match[0] == "1" and passage.spelled(start) and _is_pronoun(passage, start, end):
            return None
        if " " in match["numeral"] and passage.spelled(end - 1):  # "two hundred-dollar notes"
            return number(match)
        sign = -1 if match["minus"] else 1
        return number(match, *(sign * value for value in quantity_values(match, locale)))

    def people(count: int, pattern: str, *, sure: bool) -> list[Mention]:
        values = (Decimal(count),)
        return passage.scan(
            pattern,
            lambda m: Mention(Sort.NUMBER, *m.span(), values, ("person",), sure=sure, faint=True),
        )

    def fraction(match: re.Match[str]) -> Mention:
        return number(match, Decimal(match[1]) / Decimal(match[2]), sure=False)

    found = passage.scan(r"([1-9])/([248])", fraction)
    for idiom, value in _IDIOMS.items():
        found += passage.scan(idiom, lambda m, value=value: number(m, Decimal(value)))  # type: ignore[misc]
    found += passage.scan(r"a couple(?: of)?", lambda m: number(m, Decimal(2), sure=False))
    found += _run_together(passage, locale)
    minus = r"(?P<minus>(?<![\w\0])(?<![\d\0] )-|minus |negative )?"
    glued = r"(?:(?=[a-z]{1,5}\b)(?!st|nd|rd|th)|(?!\w))"  # "5kg" and "2x", but not "5th"
    for match in re.finditer(
        rf"(?<!\w)(?<!\d[.,:/])x?{minus}{QUANTITY}(?![.,:/]?\d){glued}", passage.free
    ):
        if mention := read(match):
            found.append(mention)
    for mention in found:
        passage.claim(mention.start, mention.end)
    for word, count in ((r"no(?= [a-z])|none", 0), (r"(?:(?<=and )|(?<=with )|(?<=plus ))an?", 1)):
        for match in re.finditer(rf"\b(?:{word})\b", passage.free):
            found.append(replace(number(match, Decimal(count)), faint=True, implied=True))
    return [*found, *people(2, _TWO_OF_US, sure=False), *people(1, _ALONE, sure=True)]


def _run_together(passage: Passage, locale: Locale | None) -> list[Mention]:
    """Each of "1,2,3", which is no one number."""
    found = []
    for run in re.finditer(r"(?<![\w.,])\d{1,9}(?:,\d{1,9}){2,99}(?![\w.]\d|\w)", passage.free):
        if not numeral_values(run[0], locale):
            passage.claim(*run.span())
            for each in re.finditer(r"\d+", run[0]):
                start, end = (run.start() + at for at in each.span())
                found.append(Mention(Sort.NUMBER, start, end, (Decimal(each[0]),)))
    return found


def _is_pronoun(passage: Passage, start: int, end: int) -> bool:
    """As in "that one", "a cheaper one" and "one-way"."""
    if passage.precedes(_NOT_A_COUNT, end):
        return True
    if unit_after(passage, end):
        return passage.follows("that|this|which|no", start)
    return passage.follows(rf"(?:{_POINTING}|an?)(?: (?!for|of|just|only|is)\w+)?", start)
