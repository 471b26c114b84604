"""Which fields a plain number may be for. Most numbers in a sentence are for none."""

import re

from trunkline.fields.claims import Claim
from trunkline.fields.field import Field, Kind
from trunkline.fields.measures import claim_amount, claim_measurement
from trunkline.fields.passage import Passage
from trunkline.fields.senses import Sense
from trunkline.fields.vocabulary import (
    CHILDREN,
    COMPANIONS,
    GENERIC,
    MONEY,
    PEOPLE,
    SPANS,
    UNITS,
    stem,
    stems,
)

_HEDGE = r"(?: (?:just|only|about|around|like|exactly|maybe|me|us|him|her|them|another|an?))*"
_SETTING = r"(?:set|chang|updat|increas|reduc|rais|lower|turn|adjust|bump|put|keep|rated|scal)"
_BOTH = rf"^|between|make (?:it|that)|{_SETTING}\w*(?: \w+)? to"
_COUNTING = (
    rf"(?:{_BOTH}|want|need|get|buy|purchase|book|reserve|take|add|have|like|just|only|are|be"
    r"|we're)"
)
_ORDERING = r"(?:order(?:ed)?|bought|return|send|ship|sell|reorder|for|of)"
_PAYING = (
    rf"(?:{_BOTH}|(?:send|pay|give|owe|lend|refund)(?: (?!invoice|bill|order|account)[a-z]+)?|sent"
    r"|transfer|paid|spen[dt]|costs?|was|is|deposit|withdraw|charged?|donate|move|wire|claim"
    r"|borrow|for|of|under|over|than|up to|c[ao]mes? to)"
)
_NUMBERED = stems(
    "order room flight gate number no id invoice ticket account version page line route table seat"
)
_CHANGES = stems("more less extra fewer additional")
_NOT_THINGS = (
    UNITS.keys()
    | SPANS.keys()
    | stems("min less fewer star pair couple family pack box case set time question issue problem")
)


def claim_number(passage: Passage, claim: Claim, asked: Field | None) -> Claim:
    """By what it counts, by what it is called, or else by how it is brought in."""
    mention, unit = claim.mention, claim.mention.unit
    claim = claim.among(
        s for s in claim.senses if s.field.kind is not Kind.DURATION or s.field == asked
    ).doubted(set(unit[:1]) & _CHANGES or passage.follows("another|by", mention.opening))
    people = [sense for sense in claim.senses if sense.counts_people]
    if _leaves_out_the_speaker(passage, claim):
        values = tuple(value + more for value in mention.values for more in (0, 1))
        return claim.among(people, 2).changed(values=values, sure=False)
    countable = [s for s in claim.senses if not s.is_money or s.affinity(unit) > 1]
    by_unit, by_label = claim.among(countable).matching(unit), claim.matching(claim.cues.label)
    if by_unit.senses and (by_unit.strength > 1 or by_label.strength < 2):
        return by_unit.by_its_words() if by_unit.senses[1:] else by_unit
    if unit and unit[0] in UNITS:
        return claim_measurement(claim, asked)
    if by_label.senses and _NOT_THINGS.isdisjoint(unit) and _is_a_label(passage, by_label):
        return by_label
    if CHILDREN.intersection(unit):  # for one field that counts everyone
        return claim.among((sense for sense in people if "adult" not in sense.named), 2)
    if _is_something_else(passage, claim):
        return claim.among(())
    wanted = next((sense for sense in claim.senses if sense.field == asked), None)
    is_for = not unit and passage.follows(f"for{_HEDGE}", mention.opening)
    is_for |= not unit and passage.follows(f"we(?: are|'re| will be|'ll be){_HEDGE}", mention.start)
    if people and is_for and not (wanted and _may_be_for(wanted)):
        return claim.among(people, 1)
    return _answer(passage, claim, wanted) if wanted else _unnamed(passage, claim)


def _leaves_out_the_speaker(passage: Passage, claim: Claim) -> bool:
    mention = claim.mention
    return (
        not COMPANIONS.isdisjoint(mention.unit[:2])
        or passage.follows(r"(?:me|myself|i) (?:and|plus|\+)", mention.start)
        or passage.precedes(r"(?:\w+ )?(?:and|plus|besides) (?:me|myself)", mention.end)
    )


def _is_a_label(passage: Passage, claim: Claim) -> bool:
    """It is in "party of 4" and "rooms: 2". It is not in "room 12" or "a cab to 25 Broadway"."""
    start, word = claim.mention.opening, claim.cues.label[0]
    said = (re.findall(r"\w+", passage.before(start, 30)) or [""])[-1]
    if stem(said) == word and word in _NUMBERED and not said.endswith("s"):
        # `room` and `room_number` name one. `rooms` and `number_of_rooms` count them.
        naming = re.compile(rf"{word}e?(?: ?(?:number|no|id))?$", re.I)
        names_one = any(s.field.many or naming.search(s.field.label) for s in claim.senses)
        return names_one or passage.follows("[:=]", start)
    if said in ("to", "at", "from") and not re.search(rf"\b{_SETTING}", passage.before(start)):
        return claim.strength > 1 and any(s.role or "year" in s.named for s in claim.senses)
    return claim.strength > 1 or word in GENERIC | MONEY


def _is_something_else(passage: Passage, claim: Claim) -> bool:
    """Such as "gate 5", "my order 1234", "aged 7", "2 pairs" and "at 25 Broadway"."""
    mention, start = claim.mention, claim.mention.opening
    called = set(claim.cues.label[:1])
    is_a_name = re.match(r" [A-Z][a-z]", passage.written_after(mention.end))
    return bool(
        (called & _NUMBERED - {"order"} and passage.follows(r"\w+", start))
        or called & stems("age aged")
        or passage.follows("(?:my|the|for|of|about|on) order", start)
        or _NOT_THINGS.intersection(mention.unit)
        or (is_a_name and passage.follows("to|at", start))
    )


def _may_be_for(sense: Sense) -> bool:
    """Whether "for 3" could answer a question about this field."""
    return bool(sense.span) or sense.is_money or sense.is_a_length or sense.counts_people


def _is_the_word_one(passage: Passage, claim: Claim) -> bool:
    mention = claim.mention
    return mention.values == (1,) and not mention.unit and passage.spelled(mention.start)


def _answer(passage: Passage, claim: Claim, wanted: Sense) -> Claim:
    mention, claim = claim.mention, claim.among([wanted])
    pointing = "with|that|which|in|on|at|near"  # "one with a garden"
    if _is_the_word_one(passage, claim) and passage.precedes(pointing, mention.end):
        return claim.changed(sure=False, faint=True)
    counts_others = PEOPLE.intersection(mention.unit) and not wanted.is_generic
    return claim.doubted(counts_others or (mention.unit and wanted.is_money))


def _unnamed(passage: Passage, claim: Claim) -> Claim:
    """For a number in a request, whose words name no field."""
    mention, start = claim.mention, claim.mention.opening
    size = max(mention.values, default=0)
    counts = [s for s in claim.senses if not s.is_money and s.field.kind is not Kind.DURATION]
    if mention.unit:  # "3 lamps", for `quantity`
        plural = r"(?: [\w-]+){1,4}?(?<=[^s]s)\b| ?x\b"
        counted = size < 100 or re.match(plural, passage.written_after(mention.end), re.I)
        ordered = passage.follows(f"(?:{_COUNTING}|{_ORDERING}){_HEDGE}", start)
        is_a_count = counted and (ordered or not claim.cues.label or mention.unit == ("item",))
        return claim.among(s for s in counts if s.is_generic and is_a_count)
    if 1900 <= size < 2100 and passage.follows("in|from|of|since", start):
        return claim.matching(["year"])
    if _is_the_word_one(passage, claim) and not passage.follows(f"just|only|{_BOTH}", start):
        return claim.among(())
    said = passage.plain[mention.start : mention.end]
    looks_like_money = re.search(r"[.,]\d\d$|k$", said) and not passage.follows(r"v\w*", start)
    is_called = MONEY.intersection(claim.cues.label[:1]) and not passage.follows("bill", start)
    is_paid = looks_like_money or is_called or passage.follows(_PAYING + _HEDGE, start)
    money = [s for s in claim.senses if s.is_money and is_paid and not re.search(r"\d{8}", said)]
    counts = counts if passage.follows(_COUNTING + _HEDGE, start) else []
    counts = [s for s in counts if s.field.kind is not Kind.INTEGER or size == int(size)]
    if not counts:
        return claim_amount(passage, claim.among(money), None)
    return claim.among([*money, *counts])
