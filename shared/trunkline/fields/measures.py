"""Which fields an amount of money, a length of time or a measurement may be for."""

from trunkline.fields.claims import Claim
from trunkline.fields.field import Field, Kind
from trunkline.fields.passage import Passage
from trunkline.fields.vocabulary import MAIN_AMOUNT, MEASURES, SPANS, UNITS, stems

_A_RATE = r"each|apiece|per|an? (?:night|day|head|person)"
_A_PART = r"(?:half|third|quarter|part|rest|some|percent|\d+%|\0%) (?:of|off)(?: \w+)?"


def claim_amount(passage: Passage, claim: Claim, asked: Field | None) -> Claim:
    mention, able = claim.mention, [sense for sense in claim.senses if sense.is_money]
    if not able and asked and asked.kind is not Kind.INTEGER:
        able = [sense for sense in claim.senses if sense.field == asked and sense.is_generic]
    claim = claim.among(able).by_its_words()
    is_a_total = any(sense.named <= MAIN_AMOUNT - stems("price") for sense in claim.senses)
    return claim.doubted(
        (is_a_total and passage.precedes(_A_RATE, mention.end))
        or passage.precedes("bills|notes|coins|more|less|extra", mention.end)
        or passage.follows(f"by|another|twice|double|half an?|{_A_PART}", mention.opening)
    )


def claim_length(claim: Claim, asked: Field | None) -> Claim:
    unit, senses = claim.mention.unit, claim.senses
    size = SPANS.get(unit[0], 60) if unit else None  # "min" is not in SPANS
    able = [s for s in senses if s.field.kind is Kind.DURATION or (s.span and not s.is_money)]
    if able:
        same = [sense for sense in able if sense.span and SPANS[sense.span] == size]
        return claim.among(same or able, 1).by_its_words()
    # Where a field does not say in what it is counted, only a number of days is taken as it is.
    vague = [s for s in senses if s.is_a_length or (s.field == asked and s.is_generic)]
    return claim.among(vague, 1).doubted(size != SPANS["day"])


def claim_measurement(claim: Claim, asked: Field | None) -> Claim:
    """Such as "5 lb", where no field is in pounds. Nothing is converted."""
    unit = claim.mention.unit[0]
    what = next(stems(k) for k, names in MEASURES.items() if unit in stems(names.replace(",", "")))
    able = [
        sense
        for sense in claim.senses
        if sense.words & what or sense.field == asked or sense.affinity(claim.cues.label) > 1
    ]
    if any(sense.words & UNITS.keys() or sense.is_money or sense.span for sense in able):
        return claim.among(able).changed(values=(), faint=True)
    return claim.among(able, 1).doubted(not any(sense.words & what for sense in able))
