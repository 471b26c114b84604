"""Reduce a message to what bears on its routing, and split it into words."""

import re
import unicodedata

HEAD, TAIL = 400, 200

# These scripts put no spaces between words, so each character stands for one.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# The vowel signs of the Indic scripts are not letters to `re`.
LETTER = rf"(?:[^\W_{UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])"

_WORD = re.compile(rf"[{UNSPACED}]|{LETTER}+")
_ID = re.compile(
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
_LINE_BREAK = re.compile(r"(?<=\w)[ \r]*\n\s*")
_NAME_BREAK = re.compile(r"[._/-]+|(?<=[a-z])(?=[A-Z])")
_APOSTROPHES = str.maketrans("\u2018\u2019`_", "''' ")


def normalize(text: str) -> str:
    """Fold case and width, drop ids, and make every number the same number."""
    text = unicodedata.normalize("NFKC", _ends(text)).casefold().translate(_APOSTROPHES)
    text = _LINE_BREAK.sub(". ", _ends(text))
    text = "".join(char for char in text if char.isprintable() or char.isspace())
    return " ".join(_NUMBER.sub("2", _ID.sub(" ", text)).split())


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


def spoken(skill: str) -> str:
    """A skill's name as a phrase: `orders.change_address` is "orders change address"."""
    return _NAME_BREAK.sub(" ", skill)
