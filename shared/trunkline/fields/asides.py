"""Values that are said of something else, as in "my balance is $500". They are asked about."""

import re

from trunkline.fields.claims import Claim
from trunkline.fields.denials import clause_after, clause_before
from trunkline.fields.field import Field, Kind
from trunkline.fields.passage import Passage, Sort
from trunkline.fields.senses import Sense
from trunkline.fields.vocabulary import stems, words

_HABIT = r"last time|usually|normally|previously|used to|i (?:wonder|doubt)"
_GREETING = r"hope (?:you|all|every\w+)|how are you|how(?:'s| is) (?:it going|your day)"
_TIMETABLE = r"(?:my|his|her|their) \w+ (?:lands|arrives|leaves|departs|closes|opens|expires)"
_HOLDING = r"(?:i|we)(?: only| still)?(?: have| had|'ve)(?: only)?(?: got)?(?: about| just)? $"
_MEANS = r"balance|limit|budget|allowance|cap|salary|savings"
_BEFORE = {
    Sort.MONEY: rf"{_HOLDING}|(?:{_MEANS})(?: is| was| of|:)(?: \w+)? $",
    Sort.DATE: f"{_GREETING}|{_TIMETABLE}",
    Sort.TIME: _TIMETABLE,
}
_AFTER = {
    Sort.MONEY: r"left|remaining|cheaper|dearer|short|too (?:much|little|high|low)|enough",
    Sort.NUMBER: r"left|remaining|too (?:many|few|much)|enough",
    Sort.DURATION: r"late|early|away|old|behind|too (?:long|short)|enough",
}
_SUBJECT = re.compile(
    r"\b(?:i|we|you|he|she|they|(?:it|that|there)(?='s)"
    r"|\w+(?= (?:is|was|were|has|had|did|\w\w+[^e\W]ed)(?:n't)?\b))\b"
)
_WISH = re.compile(
    r"\b(?:want|wanted|wanna|need|needed|like|love|prefer|wish|looking|take|should|must|please"
    r"|meant?|can|could|would|fine|ok|okay|good)\b(?!')|'ll (?:have|go)\b|'d\b"
)
_ADDRESS = stems("email mail address e")


def unless_an_aside(
    passage: Passage, claim: Claim, claims: list[Claim], asked: Field | None
) -> Claim:
    if len(claim.senses) != 1 or claim.mention.sort is Sort.PATTERN:
        return claim
    sense = claim.senses[0]
    is_unbidden = not sense.field.required and sense.field != asked
    return claim.doubted(
        _is_of_another_thing(passage, claim, sense)
        or (is_unbidden and _is_in_passing(passage, claim, sense, claims))
    )


def _statement_start(passage: Passage, at: int) -> int | None:
    """Where the words begin that tell of something, and ask for nothing: "I paid", "it was"."""
    clause = clause_before(passage, at)
    subjects = list(_SUBJECT.finditer(clause))
    if not subjects or _WISH.search(clause, max(subjects[-1].start() - len("could "), 0)):
        return None
    return at - len(clause) + subjects[-1].start()


def _is_of_another_thing(passage: Passage, claim: Claim, sense: Sense) -> bool:
    """Unless the field is for that very thing, as `balance` and `minutes_late` are."""
    mention = claim.mention
    before = clause_before(passage, mention.start)
    said = re.search(rf"\b(?:{_HABIT}|{_BEFORE.get(mention.sort, _HABIT)})", before)
    if not said and mention.sort in _AFTER:
        said = re.match(rf" (?:{_AFTER[mention.sort]})\b", passage.after(mention.end))
    if not said or (sense.is_a_bound and mention.sort is Sort.MONEY):
        return False
    return sense.affinity(words(said[0])) < 2


def _is_in_passing(passage: Passage, claim: Claim, sense: Sense, claims: list[Claim]) -> bool:
    """An optional field is not named, and its value is in a remark beside the request."""
    mention = claim.mention
    after = clause_after(passage, mention.end)
    said = {*words(f"{clause_before(passage, mention.start)} {after}"), *mention.unit}
    if sense.field.kind is Kind.EMAIL:  # a signature's address is not the `manager_email`
        whose = sense.named - _ADDRESS
        return bool(whose) and whose.isdisjoint(said) and not passage.follows("to", mention.start)
    if sense.named & said or sense.affinity(said) > 1 or sense.counts_people:
        return False
    if mention.sort is Sort.MONEY and passage.follows("the|my|that|this", mention.start):
        return True  # "the $5 mug"
    start = _statement_start(passage, mention.start)
    return start is not None and not any(
        start <= other.mention.start <= mention.end + len(after)
        for other in claims
        if any(each.field.required for each in other.senses)
    )
