"""Money: `Decimal` in code, a two-place string on the wire, whole cents in SQL."""

import os
from collections.abc import Iterable
from decimal import Decimal
from typing import Annotated

from pydantic import AfterValidator, Field, TypeAdapter, ValidationError

from trunkline import Invalid

_CENT = Decimal("0.01")
_LIMIT_SETTING = "RETAIL_REFUND_LIMIT"

Money = Annotated[
    Decimal,
    Field(gt=-(10**12), lt=10**12, decimal_places=2),
    AfterValidator(lambda amount: amount.quantize(_CENT)),
]
Amount = Annotated[Money, Field(ge=0)]


def total(amounts: Iterable[Decimal]) -> Decimal:
    return sum(amounts, Decimal("0.00"))


def dollars(amount: Decimal) -> str:
    return f"${amount:,.2f}"


def to_cents(amount: Decimal) -> int:
    return int(amount / _CENT)


def from_cents(cents: int) -> Decimal:
    return cents * _CENT


def refund_limit() -> Decimal:
    """The most that one approval may refund without a manager."""
    setting = os.environ.get(_LIMIT_SETTING) or "1000"
    try:
        return TypeAdapter[Decimal](Amount).validate_python(setting)
    except ValidationError:
        raise Invalid(
            f"{_LIMIT_SETTING} must be an amount such as 1000 or 250.50, not {setting!r}"
        ) from None
