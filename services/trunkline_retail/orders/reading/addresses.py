"""Which address is meant: one that is typed out, or one that the shop knows."""

import re
from collections.abc import Sequence

from pydantic import ValidationError

from trunkline.words import plain, sides, us_address_in
from trunkline_retail.domain.shop import Address

_NEW_UNIT = re.compile(
    r"\b(suite|ste|apartment|apt|unit|floor|room|rm|building|bldg)\b\.?"
    r"(?: number)?(?: (?:to|is|should be))? #?(\d+[a-z]?)\b"
)
_DEFAULT = re.compile(
    r"\b(?:default|(?:profile|account|home|saved|usual|primary|main) address|on file"
    r"|address (?:on|in|from) my (?:profile|account))\b"
)


def address_in(text: str) -> Address | None:
    try:
        return Address(**typed._asdict()) if (typed := us_address_in(text)) else None
    except ValidationError:
        return None


def means_default(text: str) -> bool:
    return bool(_DEFAULT.search(sides(text).affirmed))


def with_new_unit(text: str, current: Address) -> Address | None:
    """For "the suite should be 641"."""
    units = {f"{name.title()} {n.upper()}" for name, n in _NEW_UNIT.findall(sides(text).affirmed)}
    units -= {current.address2}
    return current.model_copy(update={"address2": units.pop()}) if len(units) == 1 else None


def known_by_city(text: str, known: Sequence[Address]) -> Address | None:
    """For "my Seattle address", if the shop knows just one there."""
    said = sides(text).affirmed
    fitting = {
        address
        for address in known
        if re.search(rf"(?<!from )\b(?:my|the) {re.escape(plain(address.city))} \w", said)
    }
    return fitting.pop() if len(fitting) == 1 else None
