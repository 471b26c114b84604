"""What words such as "size XL" or "not the blue one" say of a thing's options."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from trunkline.words.names import stems

Options = Mapping[str, str]
Setting = tuple[str, str]
"""An option and one of its values."""

_LONGEST = 8
_ALSO = {
    "xs": ("extrasmall", "xsmall"),
    "s": ("small",),
    "m": ("medium",),
    "l": ("large",),
    "xl": ("extralarge", "xlarge"),
    "xxl": ("extraextralarge", "xxlarge", "2xl"),
    "navy": ("navyblue",),
    "waterresistance": ("waterproof",),
    "waterproof": ("waterresistance",),
}
_TOO_VAGUE = frozenset(
    "a b c l w k p x in on over not non back side built ml gb tb mp mah ft lb inch hour cup bar "
    "piece degree card ear neck mode set".split()
)
"""Parts of a value that do not stand for it."""
_NEGATORS = frozenset("no not non without except than instead don't dont isn't too".split())
_SEEN_THROUGH = frozenset("a an the be in of any want need like one size color".split())
_COLOURS_AND_SIZES = frozenset(
    "red orange yellow green blue purple pink brown black white gray silver gold navy beige "
    "xs xl xxl xxxl small medium large".split()
)


@dataclass
class Description:
    """The options that a text asks for, and those that it refuses."""

    asked: list[set[Setting]] = field(default_factory=list)
    """The options that it asks for, as names and values. Of each set, one must hold."""
    refused: set[Setting] = field(default_factory=set)
    """The options that it refuses, each as a name and a value."""
    unknown: bool = False
    """It names a colour, a size or a figure that none of them has."""

    def __bool__(self) -> bool:
        return bool(self.asked or self.refused)

    def fits(self, options: Options) -> bool:
        """Whether a variant with these options is what the text asks for."""
        settings = set(options.items())
        return all(each & settings for each in self.asked) and not self.refused & settings

    def ask_for(self, settings: set[Setting]) -> None:
        """Add options that are asked for. Two values of one option are alternatives."""
        for earlier in self.asked:
            if {option for option, _ in earlier} == {option for option, _ in settings}:
                earlier |= settings
                return
        self.asked.append(set(settings))


def described(text: str, variants: Sequence[Options]) -> Description:
    """What the text asks for and refuses, of the options that these variants have."""
    settings = {setting for options in variants for setting in options.items()}
    lacks = _lacks(settings)
    vocabulary, said = lacks | _vocabulary(settings), stems(text)
    description, at, unread = Description(), 0, 0
    while at < len(said):
        denied = _negated(said[unread:at])
        ends = range(min(at + _LONGEST, len(said)), at, -1)
        end = next((end for end in ends if _key(said[at:end]) in vocabulary), None)
        if end is None:
            telling = said[at] in _COLOURS_AND_SIZES or said[at][0].isdigit()
            description.unknown |= telling and not denied
            at += 1
            continue
        key = _key(said[at:end])
        meant = _by_label(vocabulary[key], said[unread:at], said[end:])
        if denied != (key in lacks):  # to ask for a feature is to refuse the lack of it
            description.refused |= meant
        else:
            description.ask_for(meant)
        at = unread = end
    return description


def _vocabulary(settings: set[Setting]) -> dict[str, set[Setting]]:
    """Each way to name a setting. A whole value outranks a part of another."""
    labels = {word for option, _ in settings for word in stems(option)}
    whole: dict[str, set[Setting]] = defaultdict(set)
    partial: dict[str, set[Setting]] = defaultdict(set)
    for setting in settings:
        option, value = map(stems, setting)
        names = [_key([*option, *link, *value]) for link in ([], [":"], ["to"], ["is"])]
        if setting[1].lower() not in ("yes", "no"):
            names += [_key(value), *_ALSO.get(_key(value), ())]
        for name in names:
            whole[name].add(setting)
        for part in _parts(value):
            if not set(part) <= _TOO_VAGUE | labels:
                partial[_key(part)].add(setting)
    return partial | whole


def _lacks(settings: set[Setting]) -> dict[str, set[Setting]]:
    """By the name of each feature that a variant may be without, the setting that says so."""
    return {
        name: {(option, value)}
        for option, value in settings
        if value.lower().partition(" ")[0] in ("no", "none", "not")
        for label in [_key(stems(option))]
        for name in (label, *_ALSO.get(label, ()))
    }


def _parts(value: list[str]) -> Iterator[list[str]]:
    for size in range(1, len(value)):
        for start in range(len(value) - size + 1):
            yield value[start : start + size]


def _key(said: Sequence[str]) -> str:
    """Joined up, "hard cover" is "hardcover". Two figures stay apart."""
    if len(said) > 1 and said[0][0].isdigit() and said[1][0].isdigit():
        return f"{said[0]}-{_key(said[1:])}"
    return "".join(said)


def _by_label(meant: set[Setting], before: list[str], after: list[str]) -> set[Setting]:
    """Sunglasses may be black in the frame or in the lens: the nearest label says which."""
    for word in (*after[:1], *before[:-4:-1]):
        named = {(option, value) for option, value in meant if word in stems(option)}
        if named and named != meant:
            return named
    return meant


def _negated(before: list[str]) -> bool:
    telling = [word for word in before[-4:] if word not in _SEEN_THROUGH]
    return bool(telling) and telling[-1] in _NEGATORS
