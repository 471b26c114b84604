"""Why an order is being cancelled."""

import re

from trunkline.words import plain, sides

REASONS = ("no longer needed", "ordered by mistake")

_UNWANTED = re.compile(
    r"""(?<!not\ )(?<!n't\ )(?<!not\ because\ i\ )\b(?:
        no[ _]longer[ _](?:\w+\ )?(?:need|want|requir|necessary|use)
      | (?:do\ ?n[o']?t|does\ ?n[o']?t|won'?t|not)\ (?:really\ |be\ )?(?:need|requir|necessary)
        (?!\w*\ to\b)
      | (?:do\ ?n[o']?t|not)\ want(?:ed)?\ (?!to\b)(?:[^,.;]*\ )?any\ ?(?:more|longer)
      | do\ ?n[o']?t\ want\ (?:it|them|this|that)\b(?!\ to\b)
      | changed?\ (?:my|our|of)\ (?:mind|heart) | no\ (?:more\ )?(?:need|use)\ for
      | un(?:needed|wanted)
    ) | 不需要了|不想要了|不要了""",
    re.VERBOSE,
)
_MISTAKE = re.compile(
    r"\b(?:mistak|accident|in error|an error|unintention|duplicate|twice\b"
    r"|(?:ordered|bought|picked|chose|clicked|selected) (?:\w+ )?wrong)|[下买拍]错"
)
_UNACCEPTED = re.compile(
    r"\b(?:too (?:expensive|dear|pricey|costly|slow|late)|(?:cheaper|better price)(?: elsewhere)?"
    r"|(?:takes?|taking|costs?) too (?:long|much)|can(?:'t|not) afford)"
)
_UNMEANT = re.compile(r"\b(?:did ?n[o']?t|never) (?:mean|intend)\w* to (?:order|buy|place)")


def reason_in(text: str) -> str | None:
    """One of the shop's two reasons, unless the text gives neither or both."""
    text = plain(text)
    unwanted = bool(_UNWANTED.search(text))
    rest = _UNWANTED.sub(",", text)  # "no longer needed" negates nothing after it
    mistake = bool(_MISTAKE.search(sides(rest).affirmed) or _UNMEANT.search(text))
    return None if unwanted == mistake else REASONS[mistake]


def unaccepted_reason_in(text: str) -> str | None:
    """A common reason that is not one of the two, for `policy` to refuse."""
    found = _UNACCEPTED.search(plain(text))
    return found[0] if found else None
