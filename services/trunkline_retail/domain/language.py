"""What the services read in a customer's words: the change meant, and order ids."""

import re

from shop_rules.verdicts import Change
from trunkline.words import SPARED, plain, sides

_PERMISSION = re.compile(
    r"\b(?:(?:can|could|may) (?:i|we)|(?:i|we) (?:can|could)|too late|possible|able|allowed"
    r"|eligible|still (?:have )?time|can (?:\S+ ){1,4}be)\b"
)
_NAMES: tuple[tuple[str, Change, Change], ...] = (
    # The most telling words first, then what they mean before delivery and after it.
    (r"cancel|call(?:ed)? off", "cancel", "cancel"),
    (
        r"return|(?:send|sent|give|take|ship) (?:\w+ ){0,4}(?<!money )back",
        "return_items",
        "return_items",
    ),
    (r"exchang", "exchange_items", "exchange_items"),
    (
        r"(?:default|profile|account|home) address",
        "change_default_address",
        "change_default_address",
    ),
    (
        r"address|redirect|reroute|(?:some|else)where|destination",
        "change_address",
        "change_address",
    ),
    (r"refund|money back", "cancel", "return_items"),
    (r"pay|card\b|visa|mastercard", "change_payment", "change_payment"),
    (
        r"swap|replac|trade|size|colou?r|variant|(?:chang|modif|switch)\w* .*\b(?:items?|to|for)\b"
        r"|items? .*(?:chang|modif)|(?:different|another) (?:one|model|version)",
        "change_items",
        "exchange_items",
    ),
)


def asks_permission(text: str) -> bool:
    return bool(_PERMISSION.search(plain(text)))


def change_named(text: str, *, delivered: bool = False) -> Change | None:
    """The change that the text is about. To "swap" is to exchange only once it has arrived."""
    said = sides(text, SPARED).affirmed.replace("_", " ")
    for pattern, before, after in _NAMES:
        if re.search(rf"\b(?:{pattern})", said):
            return after if delivered else before
    return None


ORDER_ID = re.compile(
    r"(?<![\w#])(?:#? ?w(\d{3,20})|(?:#? ?w[ -]|# ?)?(\d{7})|(?<=order )#?(\d{4,9}))\b",
    re.I | re.ASCII,
)
_SET_ASIDE = re.compile(
    r"(?:\bnot|(?:\bnot|\bdon'?t) (?:cancel|change|touch|return)|\bexcept|\binstead of"
    r"|\brather than|\bkeep|\bleave)(?: (?:from|in|my|order))* ?$"
)


def order_ids(text: str) -> list[str]:
    """Each id that is typed and not set aside, in the shop's own spelling."""
    text = plain(text)
    typed = (m for m in ORDER_ID.finditer(text) if not _SET_ASIDE.search(text[: m.start()]))
    return list(dict.fromkeys(f"#W{match[match.lastindex or 0]}" for match in typed))
