"""What a field is about, as its name and its description tell."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from trunkline.fields.field import Field, Kind
from trunkline.fields.passage import Role
from trunkline.fields.vocabulary import (
    ALIKE,
    ARRIVING,
    ENDING,
    FILLER,
    GENERIC,
    LEAVING,
    MAIN_AMOUNT,
    MEASURES,
    MONEY,
    PEOPLE,
    SPANS,
    STARTING,
    UNITS,
    stems,
    words,
)

_NOT_MONEY = stems(
    f"""{" ".join(MEASURES)} height length width depth size area speed ratio score rating quantity
    qty count number latitude longitude age duration"""
).union(UNITS) - stems("rate")
_COUNTED = frozenset(SPANS).union(*ALIKE)
_LASTING = stems("duration length stay long period term")
_BOUNDS = stems("min minimum max maximum budget limit earliest latest after before")
_IN_A_NAME = {
    Role.START: STARTING | stems("from since after first"),
    Role.END: ENDING | stems("to until till before last"),
}


@dataclass(frozen=True)
class Sense:
    """A field with the words that point to it."""

    field: Field
    named: frozenset[str]
    """The stems of its name."""
    described: frozenset[str]
    role: Role | None

    @classmethod
    def of(cls, field: Field, *, stays: bool) -> "Sense":
        name, description = words(field.name), words(field.description)
        role = next((r for r, said in _IN_A_NAME.items() if said & set(name)), None)
        role = role or first_role(name, stays=stays)
        if not role and not field.is_numeric:
            role = first_role(description, stays=stays)
        return cls(field, frozenset(name) - FILLER, frozenset(description) - FILLER, role)

    @property
    def words(self) -> frozenset[str]:
        return self.named | self.described

    @property
    def is_generic(self) -> bool:
        """Its name, such as `quantity` or `n`, does not say what it counts."""
        return self.named <= GENERIC

    @property
    def is_money(self) -> bool:
        named, described, kind = self.named, self.described, self.field.kind
        if named & (_NOT_MONEY | SPANS.keys()) - stems("pound"):  # but `price_per_night` is
            return bool(named & MONEY - stems("amount total")) and "percent" not in named
        if kind is Kind.DECIMAL:
            return bool(self.words & MONEY) or not described & _NOT_MONEY
        if named & MONEY:
            return not named & PEOPLE
        says_so = described & MONEY or re.search(r"how much|[$€£]", self.field.description, re.I)
        return bool(says_so) and (kind is Kind.FLOAT or self.is_generic)

    @property
    def is_the_main_amount(self) -> bool:
        """Such as `total`, and unlike `tip_amount`."""
        return self.is_money and bool(self.named & MAIN_AMOUNT) and self.named <= MAIN_AMOUNT

    @property
    def is_a_length(self) -> bool:
        return bool(self.words & _LASTING)

    @property
    def is_a_bound(self) -> bool:
        """Such as `max_price` or `created_after`."""
        return bool(set(words(self.field.name)) & _BOUNDS)

    @property
    def counts_people(self) -> bool:
        if self.named & PEOPLE:
            return not self.is_money
        counts_other = self.is_money or self.named & _COUNTED
        return bool(self.described & PEOPLE) and not counts_other

    @property
    def span(self) -> str | None:
        """Its unit of time, as in `duration_minutes`."""
        for said in (self.named, self.described):
            if len(spans := said & SPANS.keys()) == 1:
                return min(spans)
        return None

    def affinity(self, said: Iterable[str]) -> int:
        """3 for a word of its name, 2 for a word like one, 1 for one of its description."""
        exact = set(said) - (FILLER - UNITS.keys())
        similar = exact.union(*(group for group in (*ALIKE, *map(_units, exact)) if group & exact))
        if exact & self.named - GENERIC:
            return 3
        if similar & self.named - GENERIC or (exact & PEOPLE and self.counts_people):
            return 2
        return 1 if exact & self.named or similar & self.described - GENERIC else 0


def senses_of(fields: Sequence[Field], text: str) -> tuple[list[Sense], bool]:
    """With whether this is a stay, which one arrives at and then leaves, and not a journey."""
    said = words(" ".join([*(field.name for field in fields), text]))
    stays = next((word in ARRIVING for word in said if word in ARRIVING | LEAVING), False)
    return [Sense.of(field, stays=stays) for field in fields], stays


def first_role(said: Iterable[str], *, stays: bool) -> Role | None:
    for word in said:
        if word in STARTING | (ARRIVING if stays else LEAVING):
            return Role.START
        if word in ENDING | ARRIVING | LEAVING:
            return Role.END
    return None


def _units(word: str) -> frozenset[str]:
    return UNITS.get(word, frozenset())
