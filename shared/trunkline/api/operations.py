"""What operators see and do: the fleet file's standing, keys, revocations and erasure."""

from typing import Annotated, Literal

from pydantic import Field

from trunkline_protocols.extension import CamelValue, Value

_Subject = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$")]


class Done(Value, extra="forbid"):
    """The reply to a request that has nothing to report."""


class Refusal(Value):
    error: str
    """Its kind, such as `denied`."""
    message: str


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
    id: str
    signing: bool


class Force(Value, extra="forbid"):
    force: bool = False


class Revocation(Value, extra="forbid"):
    kind: Literal["user", "agent", "client"]
    subject: _Subject


class Erasure(Value, extra="forbid"):
    user: _Subject


class ErasureReport(CamelValue):
    tasks: int
    memories: int
    corrections: int = Field(0, exclude_if=lambda count: not count)
    """The routing corrections that quoted the user."""
    pending: list[str]
    """The services that are down, and will erase when they are back."""
    not_reached: list[str]
