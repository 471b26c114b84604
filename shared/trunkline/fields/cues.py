"""The words around a mention that say what it is for."""

import re
from dataclasses import dataclass

from trunkline.fields.denials import clause_after, clause_before
from trunkline.fields.passage import QUANTITIES, Mention, Passage, Role, Sort
from trunkline.fields.senses import first_role
from trunkline.fields.vocabulary import FILLER, stems, words

_CALENDAR = (Sort.DATE, Sort.TIME)
_PREPOSITIONS = {
    Role.START: r"from|since|as of|after",
    Role.END: r"until|till?|through|thru|up to|by|before|back(?: on| by)?|no later than",
}
_THE_WAY_BACK = r"\b(?:(?:the|my|our) return|way back)\b"
_TRANSFER = {Role.START: r"from|out of", Role.END: r"to|into"}
_AT_LEAST = r"at least|no(?:t)? less than|min(?:imum)?(?: of)?|from|starting at"
_AT_MOST = r"at most|no(?:t)? more than|max(?:imum)?(?: of)?|up to|within"
_MORE, _LESS = (
    r"(?:more|greater|higher) than|over|above",
    r"(?:less|fewer|cheaper|lower) than|under|below",
)
_LABEL = re.compile(
    r"((?:[^\W\d]+[ -]){0,2}?[^\W\d]+)(?:'s)? ?[:=]? ?"
    r"(?:(?:is|was|are|of|be|to|at|will|should|would|an?|the|just|only|about|around|least|most"
    r"|under|over|between|from|up|than|more|less) )*$"
)


@dataclass(frozen=True)
class Cues:
    """What stands around one mention."""

    label: tuple[str, ...]
    """What it is called just before: "tip" in "a tip of $5"."""
    nearby: tuple[str, ...]
    """The other words of its clause, nearest first."""
    role: Role | None
    is_a_limit: bool
    """As in "after Friday" and "under $50", which exclude the value that they name."""
    is_a_deadline: bool
    """As in "by Friday", which may be said of a start too."""

    @classmethod
    def of(cls, passage: Passage, mention: Mention, peers: list[Mention], *, stays: bool) -> "Cues":
        """`peers` are the mentions of its sort, whose words are not its own."""
        start, end = mention.opening, mention.end
        since = max((peer.end for peer in peers if peer.end <= start), default=0)
        before = clause_before(passage, start)
        before = before[max(len(before) - (start - since), 0) :]
        after = clause_after(passage, end)
        if any(end <= peer.opening <= end + len(after) for peer in peers):
            after = ""
        nearby = (*reversed(words(before)), *words(after))
        named = _LABEL.search(before[-60:])
        label = _last_phrase(words(named[1].replace("family", "group"))) if named else ()
        role, is_a_limit = _role(mention, before, after, nearby, stays=stays)
        nearby = tuple(word for word in nearby if word not in FILLER)
        is_a_deadline = passage.follows("by(?: the)?", start) and not first_role(
            nearby, stays=stays
        )
        return cls(label, nearby, mention.role or role, is_a_limit, is_a_deadline)


def _last_phrase(said: list[str]) -> tuple[str, ...]:
    phrase: list[str] = []
    for word in reversed(said):
        if word in FILLER:
            break
        phrase.append(word)
    return tuple(phrase)


def _role(
    mention: Mention, before: str, after: str, nearby: tuple[str, ...], *, stays: bool
) -> tuple[Role | None, bool]:
    def just(pattern: str, between: str = "") -> bool:
        return bool(re.search(rf"\b(?:{pattern}) (?:{between})*$", before))

    if mention.sort in QUANTITIES:
        if just(_AT_LEAST) or re.match(r"\+|(?: \w+)? or (?:more|higher|better|above)", after):
            return Role.START, False
        if just(_AT_MOST) or re.match(
            r"(?: \w+)? (?:or (?:less|fewer|under)|max|tops|at most)", after
        ):
            return Role.END, False
        if just(_MORE) or just(_LESS):
            return Role.START if just(_MORE) else Role.END, True
        return None, False
    if mention.sort not in _CALENDAR:
        near = [
            r
            for r, said in _TRANSFER.items()
            if just(said, r"(?!to |from )[\w']+ (?=(?:[\w']+ )?$)")
        ]
        return (near[0] if near else first_role(nearby[:1], stays=stays)), False
    is_a_limit = just("before|after|(?<!no )(?:later|earlier) than", "the ")
    # "Pick up by 5" is about the pickup, and "pick up Monday until Friday" is not.
    verb = first_role((w for w in nearby if w not in stems("new old")), stays=stays)
    if re.search(_THE_WAY_BACK, f"{before} {after}"):
        verb = Role.END
    if verb and (is_a_limit or just("by", "the ")):
        return verb, is_a_limit
    skipped = r"the |on |at |about |around |later |\0+,? "
    near = [role for role, said in _PREPOSITIONS.items() if just(said, skipped)]
    if not (near or verb) and re.search(
        r"\b(?:(?:come|coming|fly|flying|be|get|it) back|home)\b", before
    ):
        return Role.END, is_a_limit
    return (near[0] if near else verb), is_a_limit
