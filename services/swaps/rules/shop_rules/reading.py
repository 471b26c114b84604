"""What a plain text is about."""

import re

from shop_rules.facts import Change, Status
from shop_rules.rulebook import BOOK

_LONGEST = 2000


def status_named(text: str) -> Status | None:
    claimed = re.sub(BOOK.unclaimed, "", _plain(text))
    return next((each.status for each in BOOK.statuses if _has(each.words, claimed)), None)


def change_named(text: str) -> Change | None:
    """In "can a cancelled order be returned?", the cancelling is only the order's state."""
    status, said = status_named(text), _plain(text)
    for each in BOOK.statuses:
        if each.status == status:
            said = re.sub(each.words, "", said) or said
    said = re.sub(BOOK.set_aside, "", said).replace("_", " ")
    for named in BOOK.changes:
        if _has(named.words, said):
            return (named.once_delivered if status == "delivered" else None) or named.change
    return None


def rules_named(text: str) -> list[str]:
    said = _plain(text)
    return [id for each in BOOK.subjects if _has(each.words, said) for id in each.rules]


def _plain(text: str) -> str:
    """Reading costs the square of the length. A cut could lose a "not", so it is all or nothing."""
    whole = text if len(text) <= _LONGEST else ""
    return " ".join(whole.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())


def _has(words: str, text: str) -> bool:
    return bool(re.search(rf"\b(?:{words})", text))
