"""Whether a request that has no order id is about the order that was last spoken of."""

import re

_OF_ANY_ORDER = (
    "order|one|charges?|amount|total|price|money|payments?|bill|receipt|invoice|statement|ledger"
    "|card|account|bank|credit|debit|gift|paypal|refund|same|wrong"
)
_ELSEWHERE = re.compile(
    r"\b(?:another|other|different|separate|previous|earlier|older|new|first|second|last)"
    r" (?:\w+ )?(?:orders?|one|purchase)\b|\bsomething else\b"
    rf"|\b(?:for|on|about|with) (?:the|my|an?|that|this|those|these) (?!(?:{_OF_ANY_ORDER})\b)\w",
    re.IGNORECASE,
)


def names_something_else(text: str) -> bool:
    """As "my other order" and "for the lamp" do, and "for it" does not."""
    return bool(_ELSEWHERE.search(text))
