"""Telling what a text affirms from what it denies or sets aside."""

import re
from typing import NamedTuple

_LONGEST = 2000
_ASCII = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {0x2019: ord("'")}
"""Full-width forms, as Chinese keyboards type them, and the curly apostrophe."""
_NOT = r"(?:\bnot|n't|\bnever|\b(?:do|does|did|was|is|ca|wo)nt|\bcannot)\b"
_APART = (
    r"\b(?:except|excluding|other than|apart from|aside from|besides|instead of|rather than"
    r"|neither|minus|save for|with the exception of|leaving out|not counting)\b"
    r"|(?:(?<=everything )|(?<=anything )|(?<=all )|(?<=items )|(?<=them ))but\b"
)
_CLAUSE = r".*?(?=[,;!?)\n]|\.(?!\d)| - |\b(?:but|so|just|because|since|only|instead|{})\b|$)"
_NEW_THOUGHT = r"(?:and )?(?:i|please|use|make|give|send|put)(?= )|and (?!the\b|my\b)\w+"
_REST = _CLAUSE.format(_NEW_THOUGHT)
_ACT = r"(?:cancel|return|exchang|chang|swap|replac|touch|send|includ|mean|modif|updat)\w*"
_INTENDING = r"(?: (?:really|want|wish|need|like|have|going|planning|trying|you|to|be))*"
_SETTING_ASIDE = (
    _APART,
    r"(?<!not )(?<!n't )(?<!to )\b(?:keep|keeping|leave)\b",
    r"(?<!not )(?<!n't )\b(?:want|like|going|decided) to keep\b",
    rf"(?:{_NOT}|\bno need){_INTENDING} {_ACT}",
    rf"{_NOT} want(?=(?: \w+){{1,5}} (?:returned|exchanged|changed|cancell?ed|touched))",
    r"\b(?:that|which|what|whatever) (?:is|are)n'?t (?=(?:the|my|an?) (?!right|correct|same|one))",
    r"\bnot (?=(?:the|my|order|for|from|in)\b|#|w?\d)",
)

NEGATED = re.compile(rf"(?:(?:{_NOT}|{_APART})(?: \w+)?|(?<!: )\b(?:no|without) (?!and\b)){_REST}")
"""Any negation. Right for what is claimed: a reason, a status."""

SPARED = re.compile(rf"(?:{'|'.join(_SETTING_ASIDE)}){_REST}")
"""A `negation` for `sides` that counts only what is set aside, as in "all but the lamp".

Use it for things: "I don't want the lamp" is about the lamp.
"""


class Sides(NamedTuple):
    """A text twice over, each with the other's words blanked, so that positions still agree."""

    affirmed: str
    denied: str


def readable(text: str) -> str:
    """The text if it is short enough to read, or else "".

    Reading costs the square of the length. A cut could lose a "not", so it is all or nothing.
    """
    return text if len(text) <= _LONGEST else ""


def plain(text: str) -> str:
    """The text in lower case, with plain spaces and punctuation."""
    return re.sub(r"[^\S\n]+", " ", text.translate(_ASCII).lower())


def sides(text: str, negation: re.Pattern[str] = NEGATED) -> Sides:
    """Part what a text affirms from what it denies, as `.affirmed` and `.denied`."""
    text = plain(text)
    affirmed = negation.sub(lambda match: " " * len(match[0]), text)
    denied = "".join(c if c != a else " " for c, a in zip(text, affirmed, strict=True))
    return Sides(affirmed, denied)
