"""Order ids as customers type them."""

import re

from trunkline_retail.language import plain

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
