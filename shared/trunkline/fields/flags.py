"""Reading a yes or a no: as an answer, or from words such as "with insurance"."""

import re

from trunkline.dialogue.agreement import YES
from trunkline.dialogue.refusals import ReplyKind, classify
from trunkline.dialogue.refusals.spelling import clauses, plain
from trunkline.fields.denials import clause_after, clause_before, is_negative
from trunkline.fields.field import Field
from trunkline.fields.passage import Passage
from trunkline.fields.results import Ambiguous, Found, Reading, Result
from trunkline.fields.vocabulary import FILLER, stem, stems, words

_YES = frozenset(
    " ".join(plain(phrase))
    for phrases in (*YES.values(), "true, on, 1, please, i do, i would, i am, it is, why not")
    for phrase in phrases.split(",")
)
_NO = frozenset({"false", "n", "off", "0", "i dont", "i do not", "it is not", "it isnt"})
_HEDGING = re.compile(r"\b(?:but|if|unless|maybe|perhaps|or|wait|actually)\b|\?")
_OF_ANY_FLAG = stems("is has have include need want allow add use require enable with flag option")
_WANTED = (
    r"with|add|includ\w+|want|need|like|allows?|is|it's|be|as|it|an?|the|plus|and|enable|has"
    r"|(?:must|should|to) have"
)
_ASKING = re.compile(
    r"\s*(?:is|are|does|do (?!it|not)|what|how|which|why)\b|.*\b(?:whether|if|about)\b"
)
_COMPLAINT = re.compile(r"\b(?:did|had|ha(?:s|ve)|was|were)(?:n'?t| not) $|\b(?:you|they) \w*n't $")
_BOTH = (Reading(True, "yes"), Reading(False, "no"))


def yes_or_no(answer: str) -> bool | None:
    """For an answer that opens with one, and does not go on to take it back."""
    parts = [" ".join(clause) for clause in clauses(answer)]
    if not parts:
        return {"👍": True, "👎": False}.get(answer.strip()[:1])
    if classify(answer) is ReplyKind.NO or " ".join(parts) in _NO:
        return False
    if _HEDGING.search(answer.lower()):
        return None
    opens_with_yes = parts[0] in _YES or re.match(r"(?:yes|yeah|yep|sure)\b", parts[0])
    if opens_with_yes and (parts[0] != "please" or not parts[1:]):
        return None if is_negative(answer.lower()) or "no" in plain(answer) else True
    says_no = classify(parts[0]) is ReplyKind.NO and not re.match(
        "no (?:problem|worries)", parts[0]
    )
    return False if says_no and _YES.isdisjoint(parts[1:]) else None


def read_flag(passage: Passage, field: Field) -> Result | None:
    """What the text says of a flag that it names."""
    name = [word for word in words(field.name) if word not in _OF_ANY_FLAG | FILLER]
    said = [(stem(match[0]), *match.span()) for match in re.finditer(r"[^\W_]+", passage.plain)]
    spans = [
        (said[at][1], said[at + len(name) - 1][2])
        for at in range(len(said))
        if name and [word for word, _, _ in said[at : at + len(name)]] == name
    ]
    inverted = bool({"no", "not", "non", "without"} & set(field.label.lower().split()))
    values = {_stated(passage, *span) for span in spans}
    if not spans:
        return None
    source = passage.source(spans[0][0], spans[-1][1])
    if values in ({True}, {False}) and not inverted:
        return Found(values.pop(), source)
    return Ambiguous(_BOTH, source) if field.required or values != {None} else None


def _stated(passage: Passage, start: int, end: int) -> bool | None:
    before, after = clause_before(passage, start), clause_after(passage, end)
    if given := re.match(r"(?: \w+)? ?[:=] ?(\w+)", passage.after(end)):
        return yes_or_no(given[1])
    if _ASKING.match(before) or _COMPLAINT.search(before):
        return None
    unwanted = r"\b(?:no|non|not|without|skip|(?:n't|not|dont) (?:want|need|add|include))"
    if re.search(
        rf"(?:{unwanted}|n't(?: want| need| add| include)?)(?: (?:an?|the|any))?[ -]$", before
    ):
        return False
    if re.match(r" (?:is |are )?(?:not|isn't|aren't) (?:needed|necessary|required|allowed)", after):
        return False
    if is_negative(before + after) or re.search(r"\b(?:no|remove|cancel|drop|disable)\b", before):
        return None
    is_alone = not before.strip() and set(words(after)) <= FILLER | stems("allowed included")
    wanted = is_alone or re.search(rf"\b(?:{_WANTED})\W*$", before)
    return True if wanted else None
