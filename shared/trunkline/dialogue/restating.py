"""Whether the words after a yes only say again what was shown, as "cancel it" may."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from trunkline.dialogue.agreement import DOING_IT
from trunkline.dialogue.refusals.english import ENDING
from trunkline.dialogue.refusals.spelling import plain

_READ = 2000
_NUMBER = re.compile(r"(?<=\d)[.,:](?=\d)")
_SENTENCE_END = re.compile(r"[.?!:](?:\s|$)| \(")
_NOTICES = re.compile(
    r"(?:(?:[^\n]* unavailable, and your request may be meant for |I assumed |I took (?!that as a )"
    r"|Sorry, I need a plain|That answer was to an earlier|This is a new question)[^\n]*\n+)*+"
)
"""The lines that the kit or the gateway puts before a summary."""
_FOR_A_SKILL = re.compile(
    r"(?:(?:I took that as|This is) a request for|Send this to) ([\w-]+\.\S+)[.?](?!\S)"
)
_REFUNDING = re.compile(r"\d (?:will be|is) refunded")
_ASKING = re.compile(
    r"(?:(?:shall|should|may|can) (?:i|we) |(?:are you sure |do |would )you (?:want|like|wish) "
    r"(?:me |us )?to |(?:i|we|this|it) will |(?:i am |im )?about to |(?:ok|okay|ready) to "
    r"|please |really |permanently )*"
)
_WISH = (
    r"(?:(?:and|just|please|do|lets|you can|you may|go ahead and"
    r"|(?:i |we )?(?:want|need|would like)(?: you)? to|id like(?: you)? to) )*"
)
_WITH_A_NOUN = r"(?:(?:go ahead |proceed |continue )?with|(?:i )?(?:confirm|approve)|make|do)"
_IT = re.compile(r"|it|that|this|them|those|these|(?:that|this) one|it all|all of it")
_DETERMINERS = frozenset("the a an my your our this that".split())
_PREPOSITIONS = frozenset("to from for on at in into with by of instead but except not".split())
_NEGATORS = frozenset("not no never cannot cant dont wont without instead undo".split())
_NEVER_A_YES = _NEGATORS | set("leave hold wait pause forget skip ignore check review".split())
_UNDOING = ENDING | set("return refund exchange delete close keep".split())
_CHANGING = frozenset("change update switch".split())
_NOUNS = {"cancel": ("cancellation", "cancelation"), "book": ("booking", "reservation")}
_ABROAD = {" ".join(plain(each)): verb for verb in DOING_IT for each in DOING_IT[verb].split(",")}


def words_of(text: str) -> list[str]:
    """A number such as 50.25 stays one word, so that 50 is no part of it."""
    return plain(_NUMBER.sub(lambda mark: f"x{ord(mark[0])}x", text))


@dataclass(frozen=True)
class Shown:
    """The action that an approval shows, in the words that can be used to say it again."""

    verbs: frozenset[str]
    headline: tuple[str, ...]
    """Its first sentence, after the verb and without articles."""
    names: tuple[tuple[str, ...], ...]
    """What else it is known by: its skill's nouns, its only id and its only listed item."""

    @classmethod
    def of(cls, summary: str, action: str = "") -> Self:
        summary = _NOTICES.sub("", summary[:_READ].strip(), count=1)
        first, *rest = summary.split("\n")
        verbs = set()
        if ours := _FOR_A_SKILL.match(first):  # then it is the whole skill that is approved
            action, first = ours[1], first[ours.end() :].partition("{")[0]
            verbs = {*_name_of(action)[:1], *(["send"] if ours[0].startswith("Send") else [])}
        sentence = " ".join(words_of(_SENTENCE_END.split(first.strip())[0]))
        verb, *headline = _ASKING.sub("", sentence, count=1).split() or [""]
        own, *nouns = _name_of(action) or [""]
        # One skill may ask about several things, so its name counts only where they cannot clash.
        spoken_of = any(word.startswith(own) for word in (verb, *headline))
        if not {own, verb} & _UNDOING or (spoken_of and not {verb, *headline} & _NEGATORS):
            verbs.add(own)
        verbs.add(verb)
        if verbs & _CHANGING:
            verbs |= _CHANGING
        if verbs & {"cancel", "return"} and _REFUNDING.search(summary):
            verbs.add("refund")
        items = [line for line in rest if line.startswith("- ")]
        ids = {word for word in words_of(summary) if re.fullmatch(r"[a-z]+\d\w*", word)}
        names = [nouns or [action.partition(".")[0].removesuffix("s")]] if own in verbs else []
        names += [words_of(items[0].partition("(")[0])] if len(items) == 1 else []
        names += [[*name, *ids] for name in [*names, []]] if len(ids) == 1 else []
        said = tuple(word for word in headline if word not in _DETERMINERS)
        return cls(frozenset(verbs - _NEVER_A_YES - {""}), said, tuple(map(tuple, names)))

    @property
    def undoes(self) -> bool:
        return bool(self.verbs & _UNDOING)

    def is_restated_by(self, said: str) -> bool:
        """`said` is what is left of an answer without its yes, as `words_of` gives it."""
        if said in _ABROAD:
            return _ABROAD[said] in self.verbs
        if named := re.fullmatch(rf"(?:{_WITH_A_NOUN} )?(?:the|my|this|that) (\w+)", said):
            return any(named[1] in _NOUNS.get(verb, (verb,)) for verb in self.verbs)
        verb, _, thing = re.sub(_WISH, "", said, count=1).partition(" ")
        thing = re.sub(r"(?:^| )(?:for me|now|right away)$", "", thing)
        if "refund" in self.verbs:
            thing = re.sub(r"(?:^| )and refund (?:me|it)$", "", thing)
        if self.headline[:1] == ("all",):
            thing = re.sub(r"\b(?:whole|entire) ", "", thing)
        return verb in self.verbs and self._is_about(thing)

    def _is_about(self, thing: str) -> bool:
        if _IT.fullmatch(thing):
            return True
        said = [word for word in thing.split() if word not in _DETERMINERS]
        if {"and", "or"} & {*self.headline}:  # to name a part of that is to leave the rest out
            return tuple(said) == self.headline
        what, *details = _phrases(said)
        headline = re.sub("^all (?:of )?", "", " ".join(self.headline)).split()
        subject, *shown = _phrases(headline)
        is_it = _IT.fullmatch(" ".join(what)) or any(
            _has(name, what) for name in (subject, *self.names)
        )
        before_any_but = shown[: next((n for n, p in enumerate(shown) if p[0] in _NEGATORS), None)]
        return bool(is_it) and all(
            detail[1:] and any(phrase[: len(detail)] == detail for phrase in before_any_but)
            for detail in details
        )


def _name_of(action: str) -> list[str]:
    return plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", action.partition(".")[2]))


def _phrases(said: list[str]) -> list[list[str]]:
    """Cut before each preposition."""
    phrases: list[list[str]] = [[]]
    for word in said:
        if word in _PREPOSITIONS:
            phrases.append([])
        phrases[-1].append(word)
    return phrases


def _has(whole: Sequence[str], part: list[str]) -> bool:
    return f" {' '.join(part)} " in f" {' '.join(whole)} "
