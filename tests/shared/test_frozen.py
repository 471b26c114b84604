"""A changed copy is what `dataclasses.replace` would give."""

from dataclasses import FrozenInstanceError, dataclass
from functools import cached_property

import pytest

from trunkline.frozen import replace


@dataclass(frozen=True)
class Pair:
    value: int
    other: int = 0

    @cached_property
    def total(self):
        return self.value + self.other


def test_a_copy_has_the_changes_and_is_frozen_too():
    copy = replace(first := Pair(1, 2), value=3)
    assert (first, copy) == (Pair(1, 2), Pair(3, 2))
    with pytest.raises(FrozenInstanceError):
        copy.other = 4


def test_a_field_that_does_not_exist_is_refused():
    with pytest.raises(TypeError, match="third"):
        replace(Pair(1), third=3)


def test_what_was_worked_out_for_the_original_is_not_copied():
    first = Pair(1, 2)
    assert (first.total, replace(first, other=5).total) == (3, 6)
