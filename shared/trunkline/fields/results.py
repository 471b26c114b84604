"""What reading is given besides the words, and what it gives back for a field."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class Setting:
    """When and where the words were written."""

    now: datetime
    """In the writer's time zone."""
    locale: str | None = None
    """Such as "en-GB". It settles "03/04/2026" and "1.234"."""
    topic: str = ""
    """What the talk is about, such as the request that an answer follows. It tells whether a
    date with no year is behind or ahead, if its own sentence and its field do not."""


@dataclass(frozen=True)
class Found:
    """The words state this value, and no other."""

    value: Any
    """As JSON. It may be out of the field's bounds: the caller validates it."""
    words: str


@dataclass(frozen=True)
class Reading:
    """One thing that the words may mean."""

    value: Any
    label: str


@dataclass(frozen=True)
class Ambiguous:
    """The words speak of the field and do not settle it, so the person must be asked."""

    readings: tuple[Reading, ...]
    """To offer. There is one if it only needs confirming, and none for "not Friday"."""
    words: str


Result = Found | Ambiguous
