"""Whether a reply backs out of what was asked, from its words alone."""

import re
from enum import Enum, auto
from itertools import accumulate, pairwise

from trunkline.dialogue.refusals import english, languages
from trunkline.dialogue.refusals.spelling import any_of, clauses, plain

_ENDS = 300
"""People back out first or last, so only this many characters are read at each end."""
_LONGEST_PHRASE = 14
_SHORT = 6


class ReplyKind(Enum):
    """What a reply says about going on, whatever the question was."""

    STOP = auto()
    """It backs out, and says nothing else: "no, cancel that"."""
    REASON = auto()
    """The same, in words that could also say why: "I changed my mind"."""
    NO = auto()
    """A plain no: "no thanks"."""
    DENIAL = auto()
    """A no at more length, with nothing about stopping: "no, the blue one", "that is wrong"."""
    UNCLEAR = auto()
    """It may back out: "cancel the dentist"."""
    OTHER = auto()


REFUSALS = (ReplyKind.STOP, ReplyKind.REASON, ReplyKind.NO)


_PHRASES = {
    ReplyKind.NO: re.compile(f"{english.NO}|{any_of(languages.NO)}"),
    ReplyKind.REASON: re.compile(f"{english.REASON}|{any_of(languages.REASON)}"),
    ReplyKind.STOP: re.compile(f"{english.STOP}|{any_of(*languages.STOP.values())}"),
    ReplyKind.OTHER: re.compile(f"{english.COURTESY}|{any_of(languages.COURTESY)}"),
}
_TURNED_ROUND = re.compile(
    rf"\b(?:{english.NEGATORS}|{any_of(languages.NEGATORS)}) (?!dont|do not)"
    rf"(?:{_PHRASES[ReplyKind.STOP].pattern})\b"
)
_OPENING = re.compile(rf"(?:{english.OPENING}|{any_of(languages.MILD)})(?!\S)")
_DECLINING = re.compile(english.DECLINING)
_INNOCENT = re.compile(rf"(?:{english.INNOCENT})\b")
_ANYWHERE = re.compile(rf"\b(?:{english.ANYWHERE})\b")
_FOREIGN_NEGATIVE = frozenset(plain(languages.NEGATIVE))


def classify(text: str) -> ReplyKind:
    text = text.strip()
    whole = len(text) <= 2 * _ENDS
    parts = clauses(text if whole else f"{text[:_ENDS]} {text[-_ENDS:]}")
    said = [word for clause in parts for word in clause]
    if not said:
        return ReplyKind.NO if set(text[:_ENDS]) & set(languages.SIGNS) else ReplyKind.OTHER
    found = _phrases(said).get(len(said), set())
    if whole and (sure := [kind for kind in REFUSALS if kind in found]):
        turned = any(_TURNED_ROUND.search(" ".join(clause)) for clause in parts)
        return ReplyKind.UNCLEAR if turned else sure[0]
    content = [clause for clause in parts if _phrases(clause).get(len(clause)) != set()]
    signs = {_tone(said)}
    if not content and _DECLINING.search(" ".join(said)):
        signs.add(ReplyKind.DENIAL)
    for n, clause in enumerate(content):
        signs.add(_opening(clause, first=n == 0 or ReplyKind.DENIAL in signs))
    if ReplyKind.UNCLEAR in signs or _ANYWHERE.search(" ".join(said)):
        return ReplyKind.UNCLEAR
    return ReplyKind.DENIAL if ReplyKind.DENIAL in signs else ReplyKind.OTHER


def ending_verbs(text: str) -> set[str]:
    """Its words such as "cancel" and "drop"."""
    return set(plain(text)) & english.ENDING


def _phrases(said: list[str]) -> dict[int, set[ReplyKind]]:
    """Each length to which the words are known phrases from their start, with those kinds."""
    reached: dict[int, set[ReplyKind]] = {0: set()}
    for start in range(len(said)):
        if start not in reached:
            continue
        spans = accumulate(said[start : start + _LONGEST_PHRASE], lambda a, b: f"{a} {b}")
        for end, span in enumerate(spans, start + 1):
            # The longest phrase comes first and stands: "no need" is not "no" and more.
            if end not in reached:
                kind = next((k for k, phrase in _PHRASES.items() if phrase.fullmatch(span)), None)
                if kind:
                    reached[end] = reached[start] | {kind} - {ReplyKind.OTHER}
    return reached


def _opening(clause: list[str], *, first: bool) -> ReplyKind:
    """A later clause counts if it is all refusal, or begins with a word such as "actually"."""
    reached = _phrases(clause)
    if len(clause) in reached:
        return ReplyKind.DENIAL if reached[len(clause)] == {ReplyKind.NO} else ReplyKind.UNCLEAR
    rests = [" ".join(clause[end:]) for end, kinds in reached.items() if kinds <= {ReplyKind.NO}]
    if not (first or clause[0] in english.SECOND_THOUGHTS) or any(map(_INNOCENT.match, rests)):
        return ReplyKind.OTHER
    if any(map(_OPENING.match, rests)) or any(kinds - {ReplyKind.NO} for kinds in reached.values()):
        return ReplyKind.UNCLEAR
    # "No I meant" says no, and "no sugar" does not.
    runs_on = any(kinds and clause[end] in english.EMPTY for end, kinds in reached.items())
    return ReplyKind.DENIAL if runs_on else ReplyKind.OTHER


def _tone(said: list[str]) -> ReplyKind:
    """For wording that no phrase covers: whether it is against something, and names nothing."""
    meaning = set(said) - english.EMPTY
    if len(said) <= _SHORT and meaning & _FOREIGN_NEGATIVE:
        return ReplyKind.DENIAL
    names = meaning - english.DENYING - english.RELUCTANT
    # One word that we do not know leaves an order to stop in doubt, unless as in "bus stop".
    orders = any(b in english.STOPPING and a not in names for a, b in pairwise(said))
    if not meaning or len(names) > orders:
        return ReplyKind.OTHER
    return ReplyKind.UNCLEAR if meaning & english.RELUCTANT else ReplyKind.DENIAL
