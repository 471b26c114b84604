"""Deciding which field each mention is for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from trunkline.fields.asides import unless_an_aside
from trunkline.fields.claims import Claim
from trunkline.fields.counts import claim_number
from trunkline.fields.cues import Cues
from trunkline.fields.field import Field, Kind
from trunkline.fields.measures import claim_amount, claim_length
from trunkline.fields.passage import QUANTITIES, Mention, Passage, Role, Sort
from trunkline.fields.senses import Sense, senses_of
from trunkline.fields.vocabulary import CHILDREN

Assigned = list[tuple[Sense, list[Mention]]]

_KINDS = {
    Sort.DATE: (Kind.DATE, Kind.DATETIME),
    Sort.TIME: (Kind.TIME, Kind.DATETIME),
    Sort.EMAIL: (Kind.EMAIL,),
}


def assign(
    passage: Passage, mentions: list[Mention], fields: Sequence[Field], asked: Field | None
) -> Assigned:
    """Each field with its mentions. One that may be for several fields is unsure in each."""
    senses, stays = senses_of(fields, passage.plain)
    groups = defaultdict(list)
    for mention in mentions:
        groups[Sort.NUMBER if mention.sort in QUANTITIES else mention.sort].append(mention)
    claims = []
    for sort, peers in groups.items():
        own = [Claim(each, Cues.of(passage, each, peers, stays=stays), senses) for each in peers]
        if sort is Sort.NUMBER:
            own = [claim.by_role(asked) for claim in _quantities(passage, own, asked)]
        else:
            own = [_of_its_kind(claim, asked) for claim in own]
        claims += [_settled(claim, own, asked) for claim in own if claim.senses]
    claims = _without_doubles(claims)
    claims = [unless_an_aside(passage, claim, claims, asked) for claim in claims]
    return [(sense, found) for sense in senses if (found := _mentions_for(sense, claims))]


def _quantities(passage: Passage, claims: list[Claim], asked: Field | None) -> Iterator[Claim]:
    numeric = [s for s in claims[0].senses if s.field.is_numeric or s.field.kind is Kind.DURATION]
    claims = [claim.among(numeric) for claim in claims]
    # In "adults 2 children 3" a word belongs to the number after it, and in "2 adults 3 children"
    # to the one before.
    labelled = all(claim.matching(claim.cues.label[:1]).strength > 1 for claim in claims)
    labels_lead = labelled and not claims[-1].mention.unit
    counted: tuple[str, ...] = ()
    for claim in claims:
        if claim.cues.label[:1] == counted[-1:] and not labels_lead:
            claim = replace(claim, cues=replace(claim.cues, label=()))
        counted = claim.mention.unit
        if claim.mention.sort is Sort.DURATION:
            yield claim_length(claim, asked)
        else:
            narrow = claim_amount if claim.mention.sort is Sort.MONEY else claim_number
            yield narrow(passage, claim.changed(unit=()) if labels_lead else claim, asked)


def _of_its_kind(claim: Claim, asked: Field | None) -> Claim:
    mention, kinds = claim.mention, _KINDS.get(claim.mention.sort, ())
    able = [s for s in claim.senses if s.field.kind in kinds or s.field.name in mention.fits]
    roles = [sense.role for sense in able if sense.role]
    if len(able) == 2 and len(roles) == 1:  # beside `return_date`, a plain `date` is the start
        opposite = Role.START if roles[0] is Role.END else Role.END
        able = [replace(sense, role=sense.role or opposite) for sense in able]
    return claim.among(able).by_role(asked).by_a_telling_word()


def _settled(claim: Claim, claims: list[Claim], asked: Field | None) -> Claim:
    """For a mention whose own words leave several fields open."""
    if len(claim.senses) == 1:
        return claim
    taken = {c.senses[0].field for c in claims if len(c.senses) == 1 and not c.mention.denied}
    senses = [sense for sense in claim.senses if sense.field not in taken] or claim.senses
    sort, has_roles = claim.mention.sort, any(sense.role for sense in senses)
    is_a_range = sort in (Sort.DATE, Sort.TIME) and len(senses) == 2
    for likely in (
        senses,
        [sense for sense in senses if sense.field == asked],
        [sense for sense in senses if is_a_range and sense.role is Role.START],
        [sense for sense in senses if sort in QUANTITIES and sense.is_the_main_amount],
        [sense for sense in senses if sense.field.required and not has_roles],
    ):
        if len(likely) == 1:
            return claim.among(likely, claim.strength)
    is_anything = sort is Sort.NUMBER and not claim.strength
    return claim.among(() if is_anything else senses).changed(sure=False, faint=True)


def _without_doubles(claims: list[Claim]) -> list[Claim]:
    """Digits that fit a pattern and are also a quantity are the one that their words name."""
    codes = [claim for claim in claims if claim.mention.sort is Sort.PATTERN]
    lost = set()
    for other in (claim for claim in claims if not claim.mention.fits):
        for code in codes:
            if code.mention.start < other.mention.end and other.mention.start < code.mention.end:
                wins = other.mention.sort is not Sort.NUMBER or other.strength > code.strength
                lost.add(code.mention if wins else other.mention)
    return [claim for claim in claims if claim.mention not in lost]


def _mentions_for(sense: Sense, claims: list[Claim]) -> list[Mention]:
    own = [claim for claim in claims if any(each.field == sense.field for each in claim.senses)]
    # For `adults`, "2 adults" outweighs "3 tickets". Nothing else outweighs a second value.
    counted = [claim for claim in own if claim.mention.unit and not claim.mention.denied]
    if not sense.is_money and any(claim.strength == 3 for claim in counted):
        weaker = [c for c in counted if 0 < c.strength < 3 and CHILDREN.isdisjoint(c.mention.unit)]
        own = [claim for claim in own if claim not in weaker]
    mentions = sorted((claim.mention for claim in own), key=lambda mention: mention.start)
    if not all(mention.faint for mention in mentions):
        mentions = [mention for mention in mentions if mention.implied or not mention.faint]
    groups = {m.unit[0]: m.values[0] for m in mentions if m.unit and len(m.values) == 1}
    if sense.counts_people and CHILDREN & groups.keys() and len(groups) > 1:
        return [*mentions, replace(mentions[-1], values=(sum(groups.values()),))]  # everyone
    return mentions
