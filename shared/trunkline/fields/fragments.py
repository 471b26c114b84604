"""Values that may be only part of what was meant, as the 5 of "twnety five" is."""

import re
from dataclasses import replace
from difflib import get_close_matches

from trunkline.fields.passage import QUANTITIES, Mention, Passage, Sort
from trunkline.fields.vocabulary import FUNCTION_WORDS

_SCALES = "hundred thousand million billion".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_MONTHS = """january february march april june july august september october november
    december""".split()
_SHIFTS = "before after next last".split()
_OTHER_WORDS = FUNCTION_WORDS | {"least", "latest", "east", "net", "later", "afternoon"}
_THE_REST = re.compile(r" and a (?:half|quarter)\b|[.,]? \d{2,3}(?:\W*$|[.,] | (?:to|for|on)\b)")
_ANOTHER_WEEK = re.compile(r",? (?:of |in )?the week (?:after|before)\b")


def unless_a_fragment(passage: Passage, mention: Mention) -> Mention:
    before = passage.plain[max(mention.start - 40, 0) : mention.start]
    after = passage.plain[mention.end : mention.end + 40]
    last = re.search(r"([a-z]+)(?: and| the)?[ -]$", before)
    following = re.match(r"(?: of)? ([a-z]+)", after)
    if mention.sort in QUANTITIES:
        goes_on = mention.sort is not Sort.NUMBER and bool(_THE_REST.match(after))
        doubtful = goes_on or _is_like(last, _TENS + _SCALES) or _is_like(following, _SCALES)
    elif mention.sort is Sort.DATE:
        months = [] if any(getattr(day, "month", 1) for day in mention.values) else _MONTHS
        misspelt = _is_like(last, _SHIFTS + months) or _is_like(following, months)
        doubtful = misspelt or bool(_ANOTHER_WEEK.match(after))
    else:
        return mention
    return replace(mention, sure=False) if doubtful else mention


def _is_like(word: re.Match[str] | None, known: list[str]) -> bool:
    """Whether it is a misspelling of one of these."""
    if not word or word[1] in known or word[1] in _OTHER_WORDS:
        return False
    return bool(get_close_matches(word[1], known, n=1, cutoff=0.8))
