"""Lists that come a page at a time. A reply's `Link` header has the URL of the next page."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from pydantic import Field

from trunkline_protocols.extension import Value

T = TypeVar("T")
U = TypeVar("U")


class PageQuery(Value):
    """A page of a list."""

    limit: int = Field(default=100, ge=1, le=1000)
    """The most that a page may have."""
    before: str | None = Field(default=None, pattern=r"^[0-9]{1,19}_[0-9A-Za-z_-]{1,100}$")
    """Where the page begins, as the `Link` header of the one before gave it."""


class ShortPageQuery(PageQuery, extra="forbid"):
    """A page of a list whose items are large."""

    limit: int = Field(default=20, ge=1, le=100)
    """The most that a page may have."""


class WorkPageQuery(PageQuery):
    """A page of the work that waits for a person. Most such lists fit in one."""

    limit: int = Field(default=1000, ge=1, le=1000)
    """The most that a page may have."""


class Page(list[T]):
    """The items of one page. One that is short, or empty, need not be the last."""

    def __init__(self, items: Iterable[T] = (), next: str | None = None) -> None:
        super().__init__(items)
        self.next = next
        """The `before` of the next page, if there is one."""

    def map(self, change: Callable[[T], U]) -> "Page[U]":
        return Page(map(change, self), self.next)
