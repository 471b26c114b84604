"""Changed copies of frozen dataclasses."""

import dataclasses
from typing import TYPE_CHECKING

__all__ = ["replace"]

if TYPE_CHECKING:  # mypy checks the names and types of the changes only for this one
    from dataclasses import replace
else:

    def replace(value, /, **changes):
        """As `dataclasses.replace` at a fifth of the cost, since a hop is copied at each stage.

        It is not for a class with a `__post_init__`, since it runs none.
        """
        copy = object.__new__(type(value))
        (held := copy.__dict__).update(value.__dict__, **changes)
        if len(held) == len(value.__dataclass_fields__):
            return copy
        return dataclasses.replace(value, **changes)  # which drops what is cached, or finds a slip
