"""What operators see and do: the fleet file's standing, keys, revocations and erasure."""

from typing import Annotated, Literal

from pydantic import Field

from trunkline_protocols.extension import CamelValue, Value

_Subject = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class Done(Value, extra="forbid"):
    """The reply to a request that has nothing to report."""


class Refusal(Value):
    """Why an operation failed."""

    error: str
    """Its kind, such as `denied`."""
    message: str
    """The reason, in words for the caller."""


class FleetStatus(CamelValue):
    """How the fleet file on disk differs from what the gateway has in force."""

    problem: str | None
    """Why it was not taken up."""
    needs_restart: tuple[str, ...]
    """The settings in it that wait for a restart."""
    draining: tuple[str, ...]
    """The agents that have left it, and still have open tasks."""
    team_problems: dict[str, str] = Field({}, exclude_if=lambda problems: not problems)
    """By team, why its own file was not taken up."""
    unpriced: tuple[str, ...] = Field((), exclude_if=lambda entries: not entries)
    """The entries in force whose model has no known price."""


class Key(Value):
    """One of the keys with which the gateway signs tokens and grants."""

    id: str
    """Its id, which tokens have as `kid`."""
    signing: bool
    """Whether new tokens are signed with it."""


class Force(Value, extra="forbid"):
    force: bool = False
    """Go ahead even while an approved change may need the key."""


class Revocation(Value, extra="forbid"):
    """A caller whose credentials are to stop working."""

    kind: Literal["user", "agent", "client"]
    """What it is. A `client` is a service account."""
    subject: _Subject
    """Its name."""


class Erasure(Value, extra="forbid"):
    """A request to erase a user."""

    user: _Subject
    """The user's name."""


class ErasureReport(CamelValue):
    """What an erasure removed, and what it could not."""

    tasks: int
    """How many tasks had their content erased."""
    memories: int
    """How many entries of memory were erased."""
    corrections: int = Field(0, exclude_if=lambda count: not count)
    """The routing corrections that quoted the user."""
    pending: list[str]
    """The services that are down, and will erase when they are back."""
    not_reached: list[str]
    """The agents that the gateway cannot tell to erase, which may still have content."""
