"""The links at which users sign in to tool servers: one for each hop that waits for that."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

import sqlalchemy as sa
from pydantic import BaseModel

from trunkline.storage import upsert
from trunkline.storage.columns import Mapper, Nanoseconds, Whole, as_it_is
from trunkline.storage.sealed import Sealed
from trunkline_gateway.hops import HOPS, Hop
from trunkline_protocols.a2a.parts import text_of
from trunkline_protocols.a2a.tasks import AUTH_REQUIRED

if TYPE_CHECKING:
    from trunkline_protocols.mcp.oauth import Flow
else:
    Flow = Any  # `Mapper` evaluates the annotations


class OAuthJson(Whole):
    """A column for one of `mcp.oauth`'s values. The SDK is imported when the first is read."""

    impl = sa.Text
    cache_ok = True

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name
        self.dump, self.load = BaseModel.model_dump_json, self._read

    def _read(self, stored: str) -> Any:
        from trunkline_protocols.mcp import oauth

        return getattr(oauth, self.name).model_validate_json(stored)


@dataclass(frozen=True, kw_only=True)
class Link:
    """One hop's request that its user sign in. Knowing its id gives no right."""

    id: str
    principal: str
    agent: str
    url: str
    """Of the server, when the link was made."""
    hop_id: str
    root_id: str
    heard: int
    """How many messages the hop had had by then."""
    expires_ns: Nanoseconds
    flow: Annotated[Flow, Sealed(OAuthJson("Flow"))]
    state: str = ""
    """A digest of the OAuth `state` of the attempt that is under way."""
    outcome: Annotated[Literal["open", "connected", "refused"], sa.Text()] = "open"
    reason: str = ""
    resumed: tuple[str, ...] = ()
    """The hops that have been told its outcome. None is told twice."""

    @property
    def is_open(self) -> bool:
        return self.outcome == "open" and time.time_ns() < self.expires_ns


_MAPPER = Mapper(Link)
LINKS = sa.Table(
    "sign_in_links",
    HOPS.metadata,
    *_MAPPER.columns,
    sa.PrimaryKeyConstraint("id"),
    sa.Index("sign_in_links_by_root", "root_id"),
    sa.Index("sign_in_links_by_principal", "principal", "agent"),
    sa.Index("sign_in_links_by_state", "state"),
    sa.Index("sign_in_links_by_expiry", "expires_ns"),
)
column = LINKS.c
IS_UNSETTLED = column.outcome == "open"


def where(db: sa.Connection, *conditions: sa.ColumnElement[bool]) -> list[Link]:
    """In the order in which they expire."""
    query = sa.select(*(as_it_is(each).label(each.key) for each in column)).where(*conditions)
    return [
        _MAPPER.load(dict(row)) for row in db.execute(query.order_by(column.expires_ns)).mappings()
    ]


def save(db: sa.Connection, link: Link) -> Link:
    upsert(db, LINKS, {name: getattr(link, name) for name in _MAPPER.names})
    return link


def shown_by(db: sa.Connection, hop: Hop) -> Link | None:
    """The link that a hop is waiting on: its own, or one from beneath that it has passed up."""
    if hop.task.status.state != AUTH_REQUIRED:
        return None
    said, in_tree = text_of(hop.task.status.message), where(db, column.root_id == hop.root_id)
    own = [each for each in in_tree if each.hop_id == hop.id]  # a guardrail may have masked it
    return next(reversed([each for each in in_tree if each.id in said] or own), None)
