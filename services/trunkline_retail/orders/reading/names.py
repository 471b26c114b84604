"""Where a text names a product: "the kettle", "my bike", "both T-shirts"."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from trunkline_retail.orders.reading.words import stems, words

_LONGEST = 4
_TOO_VAGUE = frozenset("set kit machine maker".split())
_ALSO = {
    "bicycle": ("bike",),
    "bookshelf": ("shelf", "bookcase"),
    "earbud": ("earphone",),
    "ereader": ("ebookreader", "kindle"),
    "grill": ("barbecue", "bbq"),
    "headphone": ("headset",),
    "jigsawpuzzle": ("jigsaw",),
    "laptop": ("computer",),
    "luggageset": ("suitcase",),
    "coffeemaker": ("coffeemachine",),
    "perfume": ("fragrance", "cologne"),
    "portablecharger": ("powerbank",),
    "smartphone": ("phone",),
    "sneaker": ("shoe", "trainer"),
    "tshirt": ("tee",),
    "vacuumcleaner": ("vacuum",),
    "wristwatch": ("watch",),
}


class Mention(NamedTuple):
    start: int
    end: int
    names: frozenset[str]
    """The products that it may be. "The kettle" could be either of two."""


def mentions(text: str, names: Iterable[str]) -> list[Mention]:
    vocabulary: dict[str, set[str]] = defaultdict(set)
    for name in names:
        for spelling in _spellings(name):
            vocabulary[spelling].add(name)
    said, found, at = words(text), list[Mention](), 0
    while at < len(said):
        for end in range(min(at + _LONGEST, len(said)), at, -1):
            if meant := vocabulary.get("".join(word.stem for word in said[at:end])):
                if found and text[found[-1].end : said[at].start] == " ":
                    found.pop()  # "laptop backpack" is a backpack
                found.append(Mention(said[at].start, said[end - 1].end, frozenset(meant)))
                at = end - 1
                break
        at += 1
    return found


def _spellings(name: str) -> Iterator[str]:
    """A name may lose its first words or, if it ends in "set" or the like, its last."""
    parts = stems(name)
    spellings = ["".join(parts[start:]) for start in range(len(parts))]
    if len(parts) > 1 and parts[-1] in _TOO_VAGUE:
        spellings[-1] = "".join(parts[:-1])
    for spelling in spellings:
        yield spelling
        yield from _ALSO.get(spelling, ())
