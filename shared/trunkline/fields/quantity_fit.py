"""Which fields a number, an amount or a length of time may be for."""

import re
from collections.abc import Iterator
from dataclasses import replace

from trunkline.fields.cues import Cues
from trunkline.fields.field import Field, Kind
from trunkline.fields.passage import Mention, Passage, Sort
from trunkline.fields.senses import Sense
from trunkline.fields.vocabulary import (
    CHILDREN,
    COMPANIONS,
    GENERIC,
    MAIN_AMOUNT,
    MEASURES,
    MONEY,
    MULTIPLES,
    PEOPLE,
    SPANS,
    UNITS,
    stem,
    stems,
)

Fit = tuple[Mention, list[Sense], int]

_HEDGE = r"(?: (?:just|only|about|around|like|exactly|maybe|me|us|him|her|them|another|an?))*"
_COUNTING = (
    r"(?:want|need|get|buy|book|reserve|take|add|have|like|make (?:it|that)|(?:change"
    rf"|set) (?:it|that) to|just|only|are|be|we're|between|^){_HEDGE}"
)
_PAYING = (
    r"(?:send|sent|transfer|pay|paid|spent|spend|costs?|was|is|refund|deposit|withdraw|charged?"
    rf"|owe|donate|give|move|wire|for|of|between|under|over|than|to|make (?:it|that)|^){_HEDGE}"
)
_SETTING = r"\b(?:set|chang|updat|increas|reduc|rais|lower|turn|adjust|bump|put|keep|rated)"
_NUMBERED = stems(
    "order room flight gate number no id invoice ticket account version page line route table seat"
)
_LASTING = stems("duration length stay long period term")
_NOT_THINGS = UNITS.keys() | SPANS.keys() | MULTIPLES | stems("min more less extra fewer star")


def fitting(
    passage: Passage,
    mentions: list[Mention],
    cues: list[Cues],
    senses: list[Sense],
    asked: Field | None,
) -> Iterator[Fit]:
    """For each mention, its fields and how plainly its words name them."""
    numeric = [s for s in senses if s.field.is_numeric or s.field.kind is Kind.DURATION]
    # In "adults 2 children 3", the word after a number belongs to the next.
    labels_lead = not mentions[-1].unit and all(
        _best(numeric, each.label[:1])[1] > 1 for each in cues
    )
    counted: tuple[str, ...] = ()
    for mention, around in zip(mentions, cues, strict=True):
        label = () if around.label[:1] == counted[-1:] and not labels_lead else around.label
        mention = (
            replace(mention, unit=())
            if labels_lead and mentions[1:] and mention.sort is not Sort.DURATION
            else mention
        )
        around, counted = replace(around, label=label), mention.unit
        if mention.sort is Sort.MONEY:
            yield _amount(passage, mention, around, numeric, asked)
        elif mention.sort is Sort.DURATION:
            yield _length(mention, around, numeric, asked)
        else:
            yield _number(passage, mention, around, numeric, asked)


def _best(senses: list[Sense], said: tuple[str, ...]) -> tuple[list[Sense], int]:
    scores = [(sense.affinity(said), len(sense.named & set(said))) for sense in senses]
    best = max(scores, default=(0, 0))
    return [s for s, score in zip(senses, scores, strict=True) if best[0] and score == best], best[
        0
    ]


def _named(senses: list[Sense], mention: Mention, cues: Cues) -> tuple[list[Sense], int]:
    """By the words just after it, those just before it, or else the rest of its clause."""
    for said in (mention.unit, cues.label, *((word,) for word in cues.nearby)):
        found, strength = _best(senses, said)
        if found and (len(found) < len(senses) or strength > 1):
            return found, strength
    return senses, 0


def _amount(
    passage: Passage, mention: Mention, cues: Cues, numeric: list[Sense], asked: Field | None
) -> Fit:
    able = [s for s in numeric if s.is_money]
    if not able and asked and asked.kind is not Kind.INTEGER:
        able = [s for s in numeric if s.field == asked and not s.named - GENERIC]
    senses, strength = _named(able, mention, cues)
    is_a_rate = passage.precedes(r"each|apiece|per|an? (?:night|day|head|person)", mention.end)
    if is_a_rate and any(sense.named <= MAIN_AMOUNT - stems("price") for sense in senses):
        mention = replace(mention, sure=False)
    if passage.precedes("bills|notes|coins|more|less|extra", mention.end):
        mention = replace(mention, sure=False)
    return mention, senses, strength


def _length(mention: Mention, cues: Cues, numeric: list[Sense], asked: Field | None) -> Fit:
    able = [s for s in numeric if s.field.kind is Kind.DURATION or (s.span and not s.is_money)]
    same = [
        s
        for s in able
        if s.span and mention.unit and SPANS[s.span] == SPANS.get(mention.unit[0], 60)
    ]
    if able:
        senses, strength = _named(same or able, mention, cues)
        return mention, senses, max(strength, 1)
    # The field does not say in what it is counted, so the number stands only for days.
    vague = [
        s for s in numeric if s.words & _LASTING or (s.field == asked and not s.named - GENERIC)
    ]
    in_days = bool(mention.unit) and SPANS.get(mention.unit[0]) == SPANS["day"]
    return replace(mention, sure=mention.sure and in_days), vague, 1


def _number(
    passage: Passage, mention: Mention, cues: Cues, numeric: list[Sense], asked: Field | None
) -> Fit:
    numeric = [
        sense for sense in numeric if sense.field.kind is not Kind.DURATION or sense.field == asked
    ]
    unit, start = mention.unit, mention.opening
    if (
        passage.follows("to|at", start)
        and re.match(r" [A-Z][a-z]", passage.written_after(mention.end))
        and not _best(numeric, unit)[0]
    ):
        return mention, [], 0  # "to 25 Broadway"
    if set(unit[:1]) & stems("more less extra fewer additional") or passage.follows(
        "another", start
    ):
        mention = replace(mention, sure=False)  # a change, and not the new number
    if _leaves_out_the_speaker(passage, mention):
        values = tuple(value + more for value in mention.values for more in (0, 1))
        return (
            replace(mention, values=values, sure=False),
            [s for s in numeric if s.counts_people],
            2,
        )
    by_unit, strength = _best([s for s in numeric if not s.is_money or s.affinity(unit) > 1], unit)
    if unit[:1] and unit[0] in UNITS and not by_unit:
        return _measure(mention, cues, numeric, asked)
    by_label, label_strength = _best(numeric, cues.label)
    if by_unit and (strength > 1 or label_strength < 2):
        return mention, by_unit, strength
    if (
        by_label
        and not set(unit) & _NOT_THINGS
        and _is_a_label(passage, mention, cues, by_label, label_strength)
    ):
        return mention, by_label, label_strength
    if set(unit) & CHILDREN:  # "2 adults and 3 children", for one field that counts everyone
        everyone = [s for s in numeric if s.counts_people and "adult" not in s.named]
        return mention, everyone, 2
    return _unnamed(passage, mention, cues, numeric, asked)


def _is_a_label(
    passage: Passage, mention: Mention, cues: Cues, senses: list[Sense], strength: int
) -> bool:
    """It is in "party of 4" and "rooms: 2". It is not in "room 12" or "rooms for 2"."""
    start, word = mention.opening, cues.label[0]
    said = (re.findall(r"\w+", passage.before(start, 30)) or [""])[-1]
    if stem(said) == word and word in _NUMBERED and not said.endswith("s"):
        is_given = passage.follows("[:=]", start)
        return is_given or any(_names_one(sense, word) for sense in senses)
    if said in ("to", "at", "from") and not re.search(_SETTING, passage.before(start)):
        return any(sense.role or "year" in sense.named for sense in senses) and strength > 1
    return strength > 1 or word in GENERIC | MONEY


def _names_one(sense: Sense, thing: str) -> bool:
    """`room` and `room_number` do. `rooms` and `number_of_rooms` count them."""
    return sense.field.many or bool(
        re.search(rf"{thing}e?(?: ?(?:number|no|id))?$", sense.field.label.lower())
    )


def _leaves_out_the_speaker(passage: Passage, mention: Mention) -> bool:
    if set(mention.unit[:2]) & COMPANIONS:
        return True
    with_me = passage.follows(r"(?:me|myself|i) (?:and|plus|\+)", mention.start)
    return with_me or passage.precedes(r"(?:\w+ )?(?:and|plus|besides) (?:me|myself)", mention.end)


def _measure(mention: Mention, cues: Cues, numeric: list[Sense], asked: Field | None) -> Fit:
    """Such as "5 lb", where no field is in pounds. Nothing is converted."""
    what = next(
        stems(k)
        for k, units in MEASURES.items()
        if mention.unit[0] in stems(units.replace(",", " "))
    )
    able = [s for s in numeric if s.words & what or s.field == asked or s.affinity(cues.label) > 1]
    if any(sense.words & UNITS.keys() or sense.is_money or sense.span for sense in able):
        return replace(mention, values=(), faint=True), able, 0
    return replace(mention, sure=mention.sure and any(s.words & what for s in able)), able, 1


def _unnamed(
    passage: Passage, mention: Mention, cues: Cues, numeric: list[Sense], asked: Field | None
) -> Fit:
    """For a number whose words name no field."""
    unit, start = mention.unit, mention.opening
    is_one = mention.values == (1,) and passage.spelled(mention.start)
    is_a_name = (
        bool(cues.label)
        and passage.follows(r"\w+", start)
        and cues.label[0] in _NUMBERED - stems("order")
    )
    is_an_age = bool(set(cues.label[:1]) & stems("age aged"))
    if (
        is_a_name
        or is_an_age
        or passage.follows("(?:my|the|for|of|about|on) order", start)
        or set(unit) & _NOT_THINGS - stems("more extra")
    ):
        return mention, [], 0
    whole = [s for s in numeric if not s.is_money and s.field.kind is not Kind.DURATION]
    for_people = [s for s in whole if s.counts_people]
    wanted = [sense for sense in numeric if sense.field == asked]
    if (
        not unit
        and for_people
        and passage.follows(f"for{_HEDGE}", start)
        and not (
            wanted
            and (
                wanted[0].span
                or wanted[0].is_money
                or wanted[0].words & _LASTING
                or wanted[0].counts_people
            )
        )
    ):
        return mention, for_people, 1
    if wanted:
        is_other = (bool(set(unit) & PEOPLE) and bool(wanted[0].named - GENERIC)) or (
            bool(unit) and wanted[0].is_money
        )
        is_a_code = (
            not unit
            and passage.follows("order", start)
            and not passage.follows("(?:to|ll|please|^) ?order", start)
        )
        may_point = (
            is_one and not unit and passage.precedes("with|that|which|in|on|at|near", mention.end)
        )
        mention = replace(mention, faint=mention.faint or may_point)
        return (
            replace(mention, sure=mention.sure and not is_other and not may_point),
            [] if is_a_code else wanted,
            0,
        )
    if (
        not unit
        and mention.values
        and mention.values[0] in range(1900, 2100)
        and passage.follows("in|from|of|since", start)
    ):
        return mention, [sense for sense in numeric if "year" in sense.named], 1
    if unit:  # "3 lamps", for `quantity`
        is_a_noun = not cues.label or passage.follows(
            rf"{_COUNTING}|order(?:ed)?|bought|return|send|ship|sell|purchase|reorder|for|of", start
        )
        is_plural = re.match(
            r"(?: [\w-]+){1,4}?(?<=[^s]s)\b| ?x\b", passage.written_after(mention.end), re.I
        )
        is_a_noun = is_a_noun and (bool(is_plural) or mention.values[:1] < (100,))
        things = [s for s in whole if not s.named - GENERIC and s.field.kind is not Kind.FLOAT]
        return mention, things if is_a_noun else [], 0
    if is_one and not passage.follows("just|only|make (?:it|that)|to", start):
        return mention, [], 0
    money = [s for s in numeric if s.is_money] if passage.follows(_PAYING, start) else []
    counts = whole if passage.follows(_COUNTING, start) else []
    able = [
        s
        for s in (*money, *counts)
        if s.field.kind is not Kind.INTEGER or all(v == int(v) for v in mention.values[:1])
    ]
    if money and not counts:
        return mention, *_named(able, mention, cues)
    return mention, able, 0
