"""The fleet file's routing rules."""

import unicodedata
from collections.abc import Sequence

from trunkline.fleet.sections import Rule


def matching_rule(rules: Sequence[Rule], text: str, door: str = "") -> str | None:
    """The skill of the first rule that matches. At an agent's door, only its rules count."""
    # Full-width letters are read as ordinary ones. Some characters unfold into many.
    spellings = {text, unicodedata.normalize("NFKC", text)[: 2 * len(text)]}
    for rule in rules:
        if door in ("", rule.skill.partition(".")[0]) and any(map(rule.match.search, spellings)):
            return rule.skill
    return None
