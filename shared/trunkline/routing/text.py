"""Reduce a message to what bears on its routing: its words, and what it asks for or forbids.

Embeddings barely see a "don't": "don't cancel it" lies next to "cancel it". So rules take such
clauses out, in English and Chinese. A complaint ("it didn't arrive") forbids nothing, and stays.
"""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

HEAD, TAIL = 400, 200

# These scripts put no spaces between words, so each character stands for one.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# The vowel signs of the Indic scripts are not letters to `re`.
LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])"

_WORD = re.compile(rf"[{UNSPACED}]|{LETTER}+")
ID = re.compile(
    r"""
      https?://\S+
    | \b[\w.+-]+@[\w.-]+
    | (?:\#|\b)(?=(?:[a-z-]*\d){5})[a-z\d-]+  # five digits or more: W6247578, a zip, a UUID
    | \#[a-z-]*\d[a-z\d-]*
    """,
    re.VERBOSE | re.ASCII,
)
_COURTESY = re.compile(
    r"""
      (?:^|(?<=[,.;:!?]\ ))
      (?:(?: hi\ there|hi|hello|hey|ok|okay|so|oh|um|please|pls|plz|kindly|just
           | (?:can|could|would|will)\ you(?=\ \w+\ \w)
           | (?:tell\ me|let\ me\ know|i(?:'d\ like|\ would\ like|\ want|\ need)\ to\ know)
             (?=\ (?:wh|how|if))
      )\b[ ,.!]*)+
    | [ ,]*\b(?:please|pls|plz|thanks|thank\ you)[ .!?]*$
    | 你好|您好|请问|麻烦你?|谢谢|请?帮我(?:[查看]一?下)?|告诉我
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(r"\b\d+(?:[.,:]\d+)*\b", re.ASCII)
_DETAILS = re.compile(r"(?<=\w) \([\w /-]{1,30}: [^()]*\)")  # the boots (size: 9, colour: tan)
_ADDRESS = re.compile(
    r"""
    \b\d{1,5}\ (?:[a-z]+\ ){1,3}
    (?:street|st|avenue|ave|road|rd|lane|ln|drive|dr|way|court|ct|boulevard|blvd)\b
    (?:\.?,?\ (?!(?:and|for|from|to|order)\b)[\w\#]+){1,8}?[.,]?\ \d{5}\b(?:,?\ usa\b)?
    """,
    re.VERBOSE,
)
_COMMAND = re.compile(
    r"(?:i(?:'d| would)? (?:want|need|like) to )?(\w+) (?:the|my|our|this|both|all|it|items?)\b"
)
_LINE_BREAK = re.compile(r"(?<=\w)[ \r]*\n\s*")
_NAME_BREAK = re.compile(r"[._/-]+|(?<=[a-z])(?=[A-Z])")
_APOSTROPHES = str.maketrans("\u2018\u2019`_", "''' ")


def normalize(text: str) -> str:
    """Fold case and width, drop ids and details, and make all numbers and addresses the same."""
    text = _ADDRESS.sub("2 main street", _DETAILS.sub("", fold(text)))
    return " ".join(_NUMBER.sub("2", ID.sub(" ", text)).split())


def fold(text: str) -> str:
    """One line, in one case and width."""
    text = unicodedata.normalize("NFKC", _ends(text)).casefold().translate(_APOSTROPHES)
    text = _LINE_BREAK.sub(". ", _ends(text))
    if not text.isprintable():
        text = "".join(char for char in text if char.isprintable() or char.isspace())
    return " ".join(text.split())


def _ends(text: str) -> str:
    """People say what they want first or last; the middle of a long message only costs time."""
    text = text.strip()
    return text if len(text) <= HEAD + TAIL else f"{text[: HEAD - 1]} {text[-TAIL:]}"


def without_courtesy(text: str) -> str:
    """An encoder gives "just tell me" as much weight as the "where it is" that follows."""
    rest = _COURTESY.sub("", text)
    return (rest if words(rest) else text).strip(" ,.!?。")


def words(text: str) -> list[str]:
    return _WORD.findall(text.replace("'", ""))


def with_capitals(text: str, typed: str) -> str:
    """The text with the capitals that its words were typed with. German marks its nouns so."""
    spelt = {word.casefold(): word for word in words(_ends(typed)) if word.istitle()}
    return _WORD.sub(lambda match: spelt.get(match[0], match[0]), text)


def command(text: str) -> str:
    """The verb of a plain command or wish: "return the boots" has one, "return policy" none."""
    return match[1] if (match := _COMMAND.match(text)) else ""


def spoken(skill: str) -> str:
    """A skill's name as a phrase: `orders.change_address` is "orders change address"."""
    return _NAME_BREAK.sub(" ", skill)


_FORBIDS = re.compile(
    r"""
    (?:
        \b(?:don'?t|do\ not|didn'?t|did\ not|never|no\ longer)\ (?:\w+ly\ |ever\ )?
            (?:want|wish|need|mean|meant|intend|ask|asked|have)\ (?:you\ )?to
      | \b(?:don'?t|do\ not)\ (?:\w+ly\ )?(?:want|need)\ (?:
            an?\b | (?:it|this|that|them|(?:my|the|this)\ \w+)\ (?:to\ be\ )?(?=\w{3,}ed\b))
      | \bdon'?t\ wanna
      | \bnot\ (?:asking|trying|looking|going)\ (?:you\ )?(?:to|for(?:\ an?\b)?)
      | \b(?:no\ need\ (?:to|for(?:\ an?\b)?)|rather\ not)
      | \b(?:without|instead\ of|rather\ than)(?=\ \w+ing\b)
      | (?:^|(?<=[,.;:!?])\ ?|\b(?:please|pls|but|and|so|no|just|wait|actually)\ )
            (?:don'?t|do\ not|never(?!\ \w+ed\b))\ (?:you\ )?
            (?!know|have|see|think|understand|remember|recogni|like|want|need|forget|let|got|came)
      | 不要(?![了啦这那它])|不用(?!了)|不想(?!要)|不是要
      | 不需要(?![了这那它])|无需|请勿|(?<![特区分识级类性差告])别(?![的人])
    )
    \s*(?:给我|帮我)?(?P<what>\w.*?)
    (?=[,.;:!?。、\u2013\u2014]|\ -|\ (?:just|but|only|instead|i|where|tell)\b|只|告诉|我[想要]|$)
    """,
    re.VERBOSE,
)
# "Don't return the boots, just the mug" asks to return the mug.
_SAME_VERB = re.compile(
    r"\b(?:don'?t|do not) (?P<verb>\w+) (?:the|my) [^,.;?]{1,60}?"
    r"[,;]? (?:just|only) (?=(?:the|my) )"
)
STEM = 5


@dataclass(frozen=True)
class Request:
    """A message, divided into what it asks for and what it forbids."""

    text: str
    """What is routed: the message without what it forbids, unless it says nothing else."""
    wanted: frozenset[str]
    """The stems of the words outside the forbidding clauses."""
    forbidden: frozenset[str]
    """The stems of the verbs that are forbidden and not also asked for."""


def read_request(text: str) -> Request:
    text = _SAME_VERB.sub(r"\g<verb> ", text)
    verbs = {stem for match in _FORBIDS.finditer(text) for stem in _stems(match["what"])[:1]}
    rest = _FORBIDS.sub(" ", text).strip(" ,;:.-") if verbs else text
    wanted = frozenset(_stems(rest)) - {"i", "im", "pleas", "我", "请"}
    return Request(without_courtesy(rest if wanted else text), wanted, frozenset(verbs - wanted))


def forbids(request: Request, examples: Sequence[Request]) -> bool:
    """Whether the request may be saying not to do what these examples ask for."""
    if not request.forbidden:
        return False
    # "Don't ship it" is how some people ask to cancel; only the skill's examples can show that.
    verbs = request.forbidden.difference(*(example.forbidden for example in examples))
    if not request.wanted:
        return bool(verbs)
    return any(verbs & example.wanted for example in examples)


def _stems(text: str) -> list[str]:
    return [word[:STEM] for word in words(text)]
