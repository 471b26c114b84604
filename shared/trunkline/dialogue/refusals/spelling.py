"""A reply as clauses of plain words, whatever its case, accents, emoji and slips."""

import re
import unicodedata
from string import ascii_lowercase

from trunkline.dialogue.refusals import english

# Thai, Japanese and Chinese put no spaces between words, and Indic vowels are not letters to `re`.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0980-\u0dff])+")
_UNSAID = re.compile("[\u0300-\u036f\u064b-\u0655'`\u2018\u2019\u02bc\u200b-\u200d\u00ad]")
_BREAK = re.compile(r"[,.;:!?()\n\u060c\u0964\u2013\u2014\u3001\u3002]|\s-+\s")
_DRAWN_OUT = re.compile(r"([a-z])\1{2,}|(?<=^no)o$|(?<=^stop)p$")


def plain(text: str) -> list[str]:
    apart = unicodedata.normalize("NFKD", text.replace("\u00b4", "'")).casefold()
    bare = _UNSAID.sub("", apart).replace("\u0131", "i")
    return _WORD.findall(unicodedata.normalize("NFC", bare))


def clauses(text: str) -> list[list[str]]:
    parts = _BREAK.split(unicodedata.normalize("NFKC", text.replace("\u00b4", "'")))
    return [[_meant(word) for word in said] for part in parts if (said := plain(part))]


def any_of(*lists: str) -> str:
    """A pattern for the phrases in lists with commas, as plain words, longest first."""
    phrases = {" ".join(plain(phrase)) for each in lists for phrase in each.split(",")}
    return f"(?:{'|'.join(sorted(phrases, key=lambda phrase: (-len(phrase), phrase)))})"


def _meant(word: str) -> str:
    word = _DRAWN_OUT.sub(lambda run: run[1] or "", word)
    return _SLIPS.get(word, word)


def swaps(word: str) -> set[str]:
    return {word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(len(word) - 1)}


def slips(word: str) -> set[str]:
    """Each spelling that is one slip of the finger away."""
    return swaps(word) | {
        word[:i] + letter + word[i + dropped :]
        for i in range(len(word) + 1)
        for letter in ("", *ascii_lowercase)
        for dropped in (0, 1)
    }


_SLIPS = {
    **{slip: word for word in english.OFTEN_MISTYPED for slip in slips(word) - english.NOT_SLIPS},
    **{slip: word for word in english.SOMETIMES_MISTYPED for slip in swaps(word)},
    **english.SLIPS,
}
