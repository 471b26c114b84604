"""Finding what is written as it is stored: email addresses, patterns and choices."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from trunkline.fields.field import Field, Kind
from trunkline.fields.passage import NAMED, Mention, Passage, Sort
from trunkline.fields.vocabulary import FUNCTION_WORDS, GENERIC, stem, words

_EMAIL = r"(?<![\w.+%-])\w[\w.+%'-]{0,63}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}"
_URL = r"\b(?:https?://|www\.)\S+"
_EVERYDAY = FUNCTION_WORDS | {"other", "none", "one", "help", "new", "good", "right", "back"}
_PROSE = ("hello", "Please", "no thanks")

Fits = dict[tuple[int, int], dict[str, Any]]


def find_emails(passage: Passage) -> list[Mention]:
    found = [
        Mention(Sort.EMAIL, *passage.locate(*match.span()), (match[0],))
        for match in re.finditer(_EMAIL, passage.text)
    ]
    for mention in found:
        passage.claim(mention.start, mention.end)
    return found


def find_patterns(passage: Passage, fields: Sequence[Field], asked: Field | None) -> list[Mention]:
    fits: Fits = defaultdict(dict)
    for field in fields:
        if field.kind is Kind.PATTERN:
            for span, value in _matches(passage, field, asked=field == asked):
                fits[span][field.name] = value
    found = _longest(Sort.PATTERN, fits)
    for mention in found:
        # Plain digits may yet be a count or an amount, if their words say so.
        if not passage.plain[mention.start : mention.end].isdecimal():
            passage.claim(mention.start, mention.end, NAMED)
    passage.ignore(_URL)
    return found


def find_choices(passage: Passage, fields: Sequence[Field], asked: Field | None) -> list[Mention]:
    said = [(stem(m[0]), *m.span()) for m in re.finditer(r"[^\W_]+[+#]*", passage.free)]
    places = defaultdict(list)
    for at, (word, _, _) in enumerate(said):
        places[word].append(at)

    def spans(option: object) -> Iterator[tuple[int, int]]:
        for name in _names(passage, option):
            for at in places.get(name[0], ()):
                if [word for word, _, _ in said[at : at + len(name)]] == name:
                    yield said[at][1], said[at + len(name) - 1][2]

    fits: Fits = defaultdict(dict)
    for field in fields:
        for option in field.options if not field.is_numeric else ():
            for span in spans(option):
                exact = passage.source(*span).lower() == str(option).lower()
                is_best = exact or field.name not in fits.get(span, ())
                if is_best and _is_meant(passage, span, option, field, asked=field == asked):
                    fits[span][field.name] = option
    found = [_in_doubt(passage, each) for each in _longest(Sort.CHOICE, fits)]
    for mention in found:
        if re.search(r"\d", passage.plain[mention.start : mention.end]):
            passage.claim(mention.start, mention.end)
    return found


def _in_doubt(passage: Passage, mention: Mention) -> Mention:
    """For `priority`, "my battery is low" says something of another thing."""
    subject = re.search(
        r"\b(?:my|our|the) (\w+) (?:is|are|was|were) $", passage.before(mention.start)
    )
    own = {word for name in mention.fits for word in words(name)} | GENERIC
    is_another = subject and own.isdisjoint(words(subject[1]))
    return replace(mention, sure=False, faint=True) if is_another else mention


def _names(passage: Passage, option: object) -> list[list[str]]:
    """An option's words, as the passage would have them, and run together: "fullsize"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", str(option))
    parts = re.findall(r"[^\W_]+[+#]*", passage.alike(spaced))
    names = [[stem(part) for part in parts], *([[stem("".join(parts))]] if parts[1:] else [])]
    return names if parts else []


def _is_meant(
    passage: Passage, span: tuple[int, int], option: object, field: Field, *, asked: bool
) -> bool:
    """An option that is also an everyday word, such as "IT", "US" or "A", needs more to go on."""
    said, name = passage.source(*span), str(option).lower()
    if name not in _EVERYDAY and len(name) > 2 and said.lower() not in _EVERYDAY:
        return True
    if said.lower() != name or passage.follows("'", span[0]) or passage.after(span[1], 1) == "'":
        return False
    rest = words(passage.plain[: span[0]] + " " + passage.plain[span[1] :])
    if asked and set(rest) <= set(words("the one please thanks it is s")):
        return True
    own = set(words(field.name))
    beside = [*words(passage.before(span[0], 30))[-1:], *words(passage.after(span[1], 30))[:1]]
    stands_out = said.isupper() and said != "I" and (span[0] > 0 or len(said) > 1)
    labelled = bool(own & set(beside)) and (name not in FUNCTION_WORDS or name in ("s", "m"))
    return (stands_out and not passage.text.isupper()) or labelled


def _matches(
    passage: Passage, field: Field, *, asked: bool
) -> Iterator[tuple[tuple[int, int], str]]:
    body = field.pattern.removeprefix("^").removesuffix("$")
    try:
        exact = re.compile(body)
        anywhere = re.compile(rf"(?<![\w@/-])(?<!\d[.,:])(?:{body})(?![\w@]|[-/.,:]\d)", re.I)
    except re.error:  # pydantic's patterns are Rust's, and a few are not Python's
        return
    whole = passage.text.strip()
    is_loose = any(exact.fullmatch(each) for each in _PROSE)
    if asked and exact.fullmatch(whole) and not field.many:
        yield (0, len(passage.plain)), whole
        return
    own = set(words(field.name)) - GENERIC
    for match in anywhere.finditer(passage.text):
        spellings = [each for each in (match[0], match[0].upper()) if exact.fullmatch(each)]
        has_digits = bool(re.search(r"\d", match[0]))
        if (
            not match[0].strip()
            or not spellings
            or (spellings[0] != match[0] and not has_digits and match[0] != whole)
        ):
            continue
        span = passage.locate(*match.span())
        # A pattern that fits any word is read only after the field's name: "username: ada".
        label = re.search(r"(\w+) ?(?::|=| is) ?$", passage.before(span[0], 40))
        if not is_loose or (label and own & set(words(label[1]))):
            yield span, spellings[0]


def _longest(sort: Sort, fits: Fits) -> list[Mention]:
    """Of matches that overlap, "premium economy" stands and "economy" does not."""
    found: list[Mention] = []
    for start, end in sorted(fits, key=lambda span: (span[0], -span[1])):
        if not found or end > found[-1].end:
            found.append(Mention(sort, start, end, (), fits=fits[start, end]))
    return found
