"""A user's own sign-ins to tool servers. No token is ever among them."""

from typing import Literal

from trunkline_protocols.extension import CamelValue


class Connection(CamelValue):
    """A user's sign-in to one tool server."""

    agent: str
    """The server's name in the fleet."""
    url: str
    """The server's URL."""
    state: Literal["connected", "waiting", "expired"]
    """`waiting`: a call needs you to sign in now. `expired`: the next call will."""
    provider: str | None
    """Where the user signs in, if that is known."""
    scopes: tuple[str, ...]
    """What was allowed or, while it is waiting, what will be asked for."""
    since: float | None = None
    """When you signed in, in seconds since 1970."""
    link: str | None = None
    """While it is waiting, where to sign in."""


class Removed(CamelValue):
    """A connection that has been removed."""

    agent: str
    """The server's name in the fleet."""
    revoked: bool
    """Whether its provider has confirmed that the tokens are no longer good."""
