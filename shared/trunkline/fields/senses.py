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
) - stems("rate")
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
    def is_money(self) -> bool:
        if self.named & (_NOT_MONEY | UNITS.keys() | SPANS.keys()) - stems("pound"):
            return bool(self.named & MONEY - stems("amount total")) and "percent" not in self.named
        if self.field.kind is Kind.DECIMAL:
            return bool(self.words & MONEY) or not self.described & (_NOT_MONEY | UNITS.keys())
        asks_how_much = re.search(r"how much|[$€£]", self.field.description, re.I)
        counts = self.field.kind is Kind.INTEGER and self.named - GENERIC - MONEY
        return bool(self.named & MONEY and not self.named & PEOPLE) or bool(
            not counts and (asks_how_much or self.described & MONEY)
        )

    @property
    def counts_people(self) -> bool:
        about = self.named - GENERIC
        return bool(
            about & PEOPLE
            or (
                not self.is_money
                and self.described & PEOPLE
                and not any(about & group for group in ALIKE)
                and not about & SPANS.keys()
            )
        )

    @property
    def span(self) -> str | None:
        """Its unit of time, as in `duration_minutes`."""
        for said in (self.named, self.described):
            if len(spans := said & SPANS.keys()) == 1:
                return min(spans)
        return None

    def affinity(self, said: Iterable[str]) -> int:
        """3 for a word of its name, 2 for a word like one, 1 for one of its description."""
        exact = set(said) - FILLER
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
