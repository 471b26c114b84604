"""Reading a request, or the answer to a question, into fields."""

import re
from collections.abc import Sequence

from trunkline.fields.assign import Assigned, assign
from trunkline.fields.field import CALENDAR, Field, Kind
from trunkline.fields.flags import read_flag, yes_or_no
from trunkline.fields.lengths import read_length
from trunkline.fields.links import in_context
from trunkline.fields.literals import find_choices, find_emails, find_patterns
from trunkline.fields.passage import Mention, Passage, Sort
from trunkline.fields.results import Ambiguous, Found, Result, Setting
from trunkline.fields.values import Read, readings_of, result_of
from trunkline.fields.vocabulary import FILLER, stems, words

LONGEST = 4000
"""Longer text is not read at all: the part left out could correct the rest."""
MOST_MENTIONS = 100
"""Nor is text with more values than this, which is a table and not a sentence."""


def read_request(text: str, fields: Sequence[Field], setting: Setting) -> dict[str, Result]:
    """What the text says of each field that it speaks of."""
    return _read(text, fields, None, setting)


def read_answer(
    text: str,
    asked: Field,
    others: Sequence[Field],
    setting: Setting,
    *,
    earlier: Ambiguous | None = None,
) -> dict[str, Result]:
    """The same, for the answer to a question about one field.

    `earlier` is what left that field open, which the answer may only complete: "pm" after "at 7".
    """
    if asked.kind is Kind.TEXT and not asked.is_currency:
        return _as_text(text, asked)
    if earlier and len(text) <= LONGEST and (picked := _picked(text, earlier)):
        return {asked.name: picked}
    fields = [*others, asked] if asked not in others else others
    results = _read(text, fields, asked, setting)
    if earlier and asked.kind in CALENDAR and not isinstance(results.get(asked.name), Found):
        results |= _completed(earlier, text, asked, setting)
    if asked.kind is Kind.PATTERN and not results and len(text) <= LONGEST:
        return _as_text(text, asked)  # for the validator, whose patterns are not quite Python's
    said = yes_or_no(text) if asked.kind is Kind.BOOLEAN and len(text) <= LONGEST else None
    if said is not None:
        results[asked.name] = Found(said, text.strip())
    return results


def _read(
    text: str, fields: Sequence[Field], asked: Field | None, setting: Setting
) -> dict[str, Result]:
    if len(text) > LONGEST or not text.strip():
        return {}
    passage, mentions = _find(text, fields, asked, setting)
    if len(mentions) > MOST_MENTIONS:
        return {}
    mentions = in_context(passage, mentions, fields)
    assigned = assign(passage, mentions, fields, asked)
    read = _readings(passage, assigned, fields, asked, setting)
    results = {f.name: result_of(passage, f, read[f.name]) for f in fields if read.get(f.name)}
    results |= {f.name: read_flag(passage, f) for f in fields if f.kind is Kind.BOOLEAN}
    stated = {name: result for name, result in results.items() if result}
    return read_length(passage, mentions, fields) | stated


def _find(
    text: str, fields: Sequence[Field], asked: Field | None, setting: Setting
) -> tuple[Passage, list[Mention]]:
    quantified = any(field.is_quantified for field in fields)
    if quantified:  # the libraries load only for a skill that needs them
        from trunkline.fields import quantities
    passage = quantities.passage_of(text, setting) if quantified else Passage(text)
    mentions = [
        *find_emails(passage),
        *find_patterns(passage, fields, asked),
        *find_choices(passage, fields, asked),
    ]
    if quantified:
        mentions += quantities.find_quantities(passage, fields, asked, setting)
    return passage, mentions


def _readings(
    passage: Passage,
    assigned: Assigned,
    fields: Sequence[Field],
    asked: Field | None,
    setting: Setting,
) -> dict[str, list[Read]]:
    read: dict[str, list[Read]] = {}
    if any(field.is_quantified for field in fields):
        from trunkline.fields import currencies, moments

        timed = [pair for pair in assigned if pair[0].field.kind in CALENDAR]
        read |= moments.read_moments(passage, timed, fields, setting)
        assigned = [(s, [currencies.in_own_currency(s, m) for m in ms]) for s, ms in assigned]
        amounts = [m for _, mentions in assigned for m in mentions if m.sort is Sort.MONEY]
        held = [field for field in fields if field.is_currency]
        if len(held) == 1:
            own = currencies.read_currency(passage, held[0], amounts, asked=held[0] == asked)
            read |= {held[0].name: own} if own else {}
    for sense, mentions in assigned:
        if sense.field.name not in read:
            read[sense.field.name] = [(each, readings_of(sense, each)) for each in mentions]
    return read


def _as_text(text: str, asked: Field) -> dict[str, Result]:
    if not asked.many:
        return {asked.name: Found(text.strip(), text.strip())} if text.strip() else {}
    # "And" parts only the last two, so "salt and pepper, oil" has two items.
    *items, last = re.split(r"[;\n]" if re.search(r"[;\n]", text.strip()) else ",", text.strip())
    items = [each.strip() for each in (*items, *re.split(r"\band\s", last, maxsplit=1))]
    return {asked.name: Found(list(filter(None, items)), text.strip())} if any(items) else {}


def _picked(text: str, earlier: Ambiguous) -> Found | None:
    """The reading that the answer gives, agrees to, or alone has the words of: "the April one"."""
    said = set(words(text)) - (FILLER - {"am", "may", "no", "not"}) - stems("one mean meant")
    exact = [each for each in earlier.readings if each.label.lower() == text.strip().lower()]
    agreed = earlier.readings if len(earlier.readings) == 1 and yes_or_no(text) else ()
    described = [each for each in earlier.readings if said and said <= set(words(each.label))]
    fitting = exact or (
        () if re.search(r"\d", text) else described or (agreed if len(text.split()) < 4 else ())
    )
    return Found(fitting[0].value, text.strip()) if len(fitting) == 1 else None


def _completed(earlier: Ambiguous, text: str, asked: Field, setting: Setting) -> dict[str, Result]:
    """The two texts read as one: "at 7" and "pm", or "tomorrow at 7" and "8 pm"."""
    before = _read(earlier.words, [asked], asked, setting)
    joints = (" ", ", no, ") if asked.kind is Kind.DATETIME else (" ",)
    together = [_read(f"{earlier.words}{joint}{text}", [asked], asked, setting) for joint in joints]
    news = [each for each in together if each and _values(each) != _values(before)]
    settled = [each for each in news if isinstance(each[asked.name], Found)]
    return (settled or (news[-1:] if asked.kind is Kind.DATETIME else []) or [{}])[0]


def _values(results: dict[str, Result]) -> list[object]:
    return [each.value if isinstance(each, Found) else each.readings for each in results.values()]
