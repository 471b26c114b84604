"""Whether a request goes on about the thing that was last spoken of, or turns to another.

"Cancel it" goes on. "Cancel my other order" and "cancel the lamp" turn. Words that these rules do
not know count as a turn, which costs only a question.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

_LONGEST = 2000
_WORD = re.compile(r"[^\W_]+(?:'[a-z]+)?")
_PLAIN = frozenset(
    """a about actually after again all already also am an and any anyway are arrive arrived as at
    back be because been before but by can can't come could did do does don't fine for from get give
    go going good got great had has have hello help here hey hi how how's i i'd i'll i'm i've if in
    instead is isn't it it's its just kindly know let let's like long make may me much must my need
    no not now of off ok okay on one only or our out please really right same see send shall should
    show so sorry still sure take tell thank thanks that that's the their them then there they this
    to too up us want was we well were what what's when when's where where's whether which who why
    will with would yeah yes yet you your case changed mind possible late able allowed""".split()
)
_OF_AN_ID = frozenset("id ids number no code ref reference key name".split())
_OTHERS = (
    r"other|another|different|separate|last|latest|previous|prior|earlier|first|second|third|next"
    r"|new|newer|newest|old|older|oldest|recent|remaining|wrong"
)
_ANYTHING_ELSE = (
    r"\b(?:else|elsewhere|everything|something|anything|somewhere|both|the rest|(?:them|they) all"
    r"|all of|(?:an)?others?(?= *(?:$|[,.;!?]))|(?:not|except|instead of|than) (?:that|this|it)\b"
    r"|the one (?!i just\b|we just\b)\w+)\b"
)
_EMPTY_IT = re.compile(
    r"\b(?:(?:is|would) it(?: be)?|it(?:'s| is))(?: still)? (?:possible|too late|ok|okay)\b"
)
_BACK = r"\b(?:it|its|it's|them|they|their|there)\b|\b(?:that|this)(?: one)?(?= *(?:$|[,.;!?]))"
_ASIDE = re.compile(r"\d|\b(?:because|since)\b")
_DETERMINED = re.compile(r"\b(?:the|my|our|that|this|those|these) ([\w'-]+)")
_NAMED = re.compile(r"\b(?:in|at|for|about|to|from|near|with|of|on) (?:the |my )?([\w'-]+)")


def own_words(description: str, examples: Sequence[str]) -> set[str]:
    """What is said of a skill itself. A word in only one example may be a value, such as a city."""
    counts = Counter(word for example in examples for word in set(_stems(example)))
    return {*_stems(description), *(word for word, count in counts.items() if count > 1)}


def goes_on(text: str, field: str, value: object, known: Collection[str]) -> bool:
    """`value` is the `field` last spoken of, and `known` is the skill's `own_words`."""
    if len(text) > _LONGEST:
        return False
    names = [word for word in _WORD.findall(field.lower()) if word not in _OF_AN_ID]
    noun = re.escape(names[-1] if names else field)
    known = {*known, *_stems(f"{field} {value}")}
    typed = " ".join(text.replace("\u2019", "'").split())
    said = _EMPTY_IT.sub("", typed.lower())
    if re.search(_ANYTHING_ELSE, said) or _sets_aside(said, value) or _picks_another(said, noun):
        return False
    back = re.search(rf"{_BACK}|\b(?:the|my|that|this|same) (?:{noun}|one)\b", said)
    if not _all_known(_DETERMINED.findall(said[: back.start()] if back else said), known):
        return False
    if digits := sum(map(str.isdigit, str(value))):
        rest = said.replace(str(value).lower(), "")
        head = "" if back else _ASIDE.split(said)[0]
        return not _has_another_id(rest, noun, digits) and _all_known([head], known)
    # A name has no shape to be told by, so any strange word in a name's place may be another.
    proper = re.findall(r"(?<=[\w,] )[A-Z]\w+", typed)
    clause = re.split(r"\b(?:because|since)\b", said)[0]
    is_named = back and not back[0].startswith("it")  # "make it green" says nothing of the colour
    rest = clause[back.end() :].partition(",")[2] if back and is_named else clause
    return _all_known([*proper, *_NAMED.findall(said), rest], known)


def _sets_aside(said: str, value: object) -> bool:
    aside = r"\b(?:not|n't|except|keep|leave|instead of|than)\b[^,.;]{0,30}"
    return bool(re.search(aside + re.escape(str(value).lower().lstrip("#")), said))


def _picks_another(said: str, noun: str) -> bool:
    """The noun has words with it that choose among several."""
    before = rf"\b(?:{_OTHERS}|all|every|each|any|an?|which|\w+(?<!\bit)(?<!what)(?<!where)'s)"
    adjective = r"(?!(?:same|of|on|for|in|to|the|my)\b)[\w'-]+"
    choosing = (
        rf"{before} {noun}\b|\b(?:{_OTHERS}) one\b|\b{noun}s\b",
        rf"\b(?:the|my|our|that|this) (?:{adjective} ){{1,3}}{noun}\b",
        rf"\b{noun} (?:with|for|from|of|that|which|containing|before|after|placed|made|i \w+ed)\b",
    )
    return any(re.search(pattern, said) for pattern in choosing)


def _has_another_id(said: str, noun: str, digits: int) -> bool:
    """Even one that is mistyped."""
    numbers = re.findall(r"\d+", said)
    marked = re.search(rf"(?:\b{noun} (?:number |no\.? )?|#|\b[a-z]{{1,4}}-?)\d", said)
    return bool(marked) or any(abs(len(number) - digits) <= digits // 4 for number in numbers)


def _all_known(texts: Sequence[str], known: Collection[str]) -> bool:
    words = (word for text in texts for word in _WORD.findall(text.lower()))
    return all(word in _PLAIN or _stem(word) in known for word in words)


def _stems(text: str) -> list[str]:
    return [_stem(word) for word in _WORD.findall(text.lower())]


def _stem(word: str) -> str:
    return re.sub(r"(?<=\w{3})(?:'s|l?ing|l?ed|e?s|e)$", "", word).rstrip("l")
