"""Whether a message asks to be put through to a person."""

import re

from trunkline.dialogue.refusals.spelling import plain

_WISH = re.compile(
    r"(?:^|\b(?:talk|speak) (?:to|with) |\bi (?:want|need) |\bget me )(?:an? )?(?:real |live )?"
    r"(?:person|human(?: agent)?|representative)(?: please)?$"
)


def asks_for_a_person(text: str) -> bool:
    return bool(_WISH.search(" ".join(plain(text[:600]))))
