"""Words that take back some of a request, where an answer to a question was expected."""

import re

from trunkline.words.negation import plain
from trunkline_protocols.extension import Json

_SECOND_THOUGHT = (
    r"\b(?:actually|sorry|oops|wait|hold on|scratch that|correction|on second thoughts?"
    r"|i meant?(?! to (?:order|buy|get))|my bad)\b"
)
_OPENING = re.compile(rf"^(?:\W*(?:{_SECOND_THOUGHT}|\b(?:no|oh|hm+)\b(?= *[,.!]| wait)))+\W*")
_MARKED = re.compile(rf"{_SECOND_THOUGHT}|^no[,.!]|\b(?:just|only) (?:one|two|\d)\b")
_ADDS = re.compile(r"^(?:and|plus)\b|\b(?:also|add|as well|too(?= *(?:$|[,.!])))\b")
_NARROWS = re.compile(r"\b(?:just|only|not|except|keep)\b|n't\b")


class Corrected(Exception):
    """Raise it to begin `understand` again, with the answer as the text, and these fields."""

    def __init__(self, answer: str, kept: Json) -> None:
        self.text, self.kept = restated(answer), kept


def has_second_thoughts(answer: str) -> bool:
    """Whether an answer goes back on the request, as with "no, wait"."""
    return bool(_MARKED.search(plain(answer).strip()))


def restated(answer: str) -> str:
    """The answer without its "no, wait", which would make the rest doubtful in a new request."""
    return _OPENING.sub("", plain(answer).strip())


def adds(answer: str) -> bool:
    """Whether an answer adds to what was asked for."""
    return bool(_ADDS.search(restated(answer)))


def narrows(answer: str) -> bool:
    """Whether an answer cuts down what was asked for."""
    return bool(_NARROWS.search(plain(answer)))
