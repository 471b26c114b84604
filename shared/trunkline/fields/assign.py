"""Deciding which field each mention is for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from trunkline.fields.cues import Cues
from trunkline.fields.field import Field, Kind
from trunkline.fields.passage import Mention, Passage, Role, Sort
from trunkline.fields.quantity_fit import fitting
from trunkline.fields.senses import Sense, senses_of
from trunkline.fields.vocabulary import CHILDREN, GENERIC, MAIN_AMOUNT, stems

_KINDS = {
    Sort.DATE: (Kind.DATE, Kind.DATETIME),
    Sort.TIME: (Kind.TIME, Kind.DATETIME),
    Sort.EMAIL: (Kind.EMAIL,),
}
_QUANTITIES = (Sort.NUMBER, Sort.MONEY, Sort.DURATION)
_OPPOSITE = {Role.START: Role.END, Role.END: Role.START}


@dataclass(frozen=True)
class Claim:
    """A mention, and the fields that it may be for as far as its own words tell."""

    mention: Mention
    cues: Cues
    senses: list[Sense]
    strength: int = 0
    """How plainly its words name the field. Zero if they do not."""


def assign(
    passage: Passage, mentions: list[Mention], fields: Sequence[Field], asked: Field | None
) -> list[tuple[Sense, list[Mention]]]:
    """Each field with its mentions. One that may be for several fields is unsure in each."""
    senses, stays = senses_of(fields, passage.plain)
    groups = defaultdict(list)
    for mention in mentions:
        groups[Sort.NUMBER if mention.sort in _QUANTITIES else mention.sort].append(mention)
    claims = []
    for peers in groups.values():
        cues = [Cues.of(passage, mention, peers, stays=stays) for mention in peers]
        if peers[0].sort in _QUANTITIES:
            fits = fitting(passage, peers, cues, senses, asked)
            own = [
                _by_role(Claim(m, c, s, n), asked) for c, (m, s, n) in zip(cues, fits, strict=True)
            ]
        else:
            own = [_by_words(m, c, senses, asked) for m, c in zip(peers, cues, strict=True)]
        claims += [_settled(claim, own, asked) for claim in own if claim.senses]
    claims = _without_doubles(claims)
    return [(sense, found) for sense in senses if (found := _mentions_for(sense, claims))]


def _by_words(mention: Mention, cues: Cues, senses: list[Sense], asked: Field | None) -> Claim:
    kinds = _KINDS.get(mention.sort, ())
    able = [s for s in senses if s.field.kind in kinds or s.field.name in mention.fits]
    if len(able) == 2 and sum(sense.role is None for sense in able) == 1:
        # Beside `return_date`, a plain `date` is the start.
        role = _OPPOSITE[able[0].role or able[1].role or Role.END]
        able = [sense if sense.role else replace(sense, role=role) for sense in able]
    claim = _by_role(Claim(mention, cues, able), asked)
    shared = frozenset.intersection(*(s.words for s in claim.senses)) if claim.senses[1:] else ()
    for word in (*cues.label, *cues.nearby):
        if word in shared or word in GENERIC:
            continue
        # "Flight" does not point to `return_flight`, nor "trip" to "the end of the trip".
        scores = [
            0 if s.role and word in _subjects(s, able) and not cues.role else s.affinity([word])
            for s in claim.senses
        ]
        if (best := max(scores, default=0)) and (scores.count(best) == 1 or best > 1):
            chosen = [s for s, score in zip(claim.senses, scores, strict=True) if score == best]
            return replace(claim, senses=chosen, strength=best)
    return claim


def _subjects(sense: Sense, able: list[Sense]) -> frozenset[str]:
    """The words of one end of a range that may as well be said of the other."""
    is_paired = len(able) == 2 and sense.field.kind in (Kind.DATE, Kind.TIME, Kind.DATETIME)
    return sense.words - stems("invoice issue") if is_paired else frozenset()


def _by_role(claim: Claim, asked: Field | None) -> Claim:
    mention, role, senses = claim.mention, claim.cues.role, claim.senses
    if claim.cues.is_a_limit:
        bounds = stems("min minimum max maximum budget limit earliest latest")
        words = {"after", "before"}
        is_a_bound = any(
            s.role is role and (s.named & bounds or words & set(s.field.label.split()))
            for s in senses
        )
        mention = replace(mention, sure=mention.sure and is_a_bound)
    if role is None:
        return replace(claim, mention=mention)
    if same := [sense for sense in senses if sense.role is role]:
        return Claim(mention, claim.cues, same, max(claim.strength, 1))
    neutral = [sense for sense in senses if sense.role is None or claim.cues.is_a_deadline]
    if not neutral and not mention.role and [sense.field for sense in senses] == [asked]:
        return Claim(replace(mention, sure=False, faint=True), claim.cues, senses)
    return Claim(mention, claim.cues, neutral, claim.strength)


def _settled(claim: Claim, claims: list[Claim], asked: Field | None) -> Claim:
    """For a mention whose own words leave several fields open."""
    if len(claim.senses) == 1:
        return claim
    taken = {c.senses[0].field.name for c in claims if len(c.senses) == 1 and not c.mention.denied}
    senses = [sense for sense in claim.senses if sense.field.name not in taken] or claim.senses
    sort, has_roles = claim.mention.sort, any(sense.role for sense in senses)
    likely = [
        senses,
        [s for s in senses if s.field == asked],
        [
            s
            for s in senses
            if s.role is Role.START and sort in (Sort.DATE, Sort.TIME) and len(senses) == 2
        ],
        [
            s
            for s in senses
            if sort in _QUANTITIES
            and s.is_money
            and s.named & MAIN_AMOUNT
            and not s.role
            and not s.named - MAIN_AMOUNT - GENERIC
        ],
        [s for s in senses if s.field.required and not has_roles],
    ]
    if chosen := next((each for each in likely if len(each) == 1), None):
        return replace(claim, senses=chosen)
    return replace(claim, senses=senses, mention=replace(claim.mention, sure=False, faint=True))


def _without_doubles(claims: list[Claim]) -> list[Claim]:
    """Digits that fit a pattern and are also a quantity are the one that their words name."""
    codes = [claim for claim in claims if claim.mention.sort is Sort.PATTERN]
    lost = []
    for code in codes:
        for other in claims:
            a, b = code.mention, other.mention
            if (
                b.sort is not Sort.PATTERN
                and b.sort is not Sort.CHOICE
                and a.start < b.end
                and b.start < a.end
            ):
                is_more = b.sort is not Sort.NUMBER or other.strength > code.strength
                lost.append(code if is_more else other)
    return [claim for claim in claims if not any(claim is each for each in lost)]


def _mentions_for(sense: Sense, claims: list[Claim]) -> list[Mention]:
    own = [c for c in claims if any(each.field == sense.field for each in c.senses)]
    # For `adults`, "2 adults" outweighs "3 tickets". Nothing else outweighs a second value.
    named = [c for c in own if c.strength == 3 and c.mention.unit and not c.mention.denied]
    if named and not sense.is_money:
        own = [
            c
            for c in own
            if c.strength in (0, 3) or not c.mention.unit or set(c.mention.unit) & CHILDREN
        ]
    if any(not claim.mention.faint for claim in own):
        own = [claim for claim in own if not claim.mention.faint or claim.mention.implied]
    mentions = sorted((claim.mention for claim in own), key=lambda mention: mention.start)
    groups = {m.unit[0]: m.values[0] for m in mentions if m.unit and len(m.values) == 1}
    if (
        sense.counts_people
        and CHILDREN & groups.keys()
        and len(groups) > 1
        and not sense.field.many
    ):
        return [*mentions, replace(mentions[-1], values=(sum(groups.values()),))]  # everyone
    return mentions
