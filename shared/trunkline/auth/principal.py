"""Whom a request is for."""

from typing import Literal, Self

from pydantic import Field

from trunkline_protocols.extension import Value

CLIENT = "client"
"""A service account's subject is this, a colon and its name. No other user's begins so."""


class Principal(Value):
    """A user, or an agent acting as itself. It only ever comes from a verified token."""

    subject: str
    """The name of the user or the agent."""
    kind: Literal["user", "agent"] = "user"
    """Whether it is a user, or an agent acting as itself."""
    roles: tuple[str, ...] = ()
    """The roles that the user has."""
    chain: tuple[str, ...] = ()
    """The agents that the request has come through, outermost first."""
    machine: bool = Field(default=False, exclude_if=lambda machine: not machine)
    """Whether it is a service account, of the fleet or of its provider. It approves nothing."""

    @classmethod
    def of_client(cls, name: str, roles: tuple[str, ...] = ()) -> Self:
        """The principal of the service account with this name."""
        return cls(subject=f"{CLIENT}:{name}", roles=roles, machine=True)

    @property
    def client(self) -> str:
        """Its name under `clients` in the fleet file, or "" if it is no such service account."""
        mark, _, name = self.subject.partition(":")
        return name if mark == CLIENT and self.kind == "user" else ""

    @property
    def id(self) -> str:
        """Its kind and its name. Unlike `subject`, it is never the same for a user and an agent."""
        return f"{self.kind}:{self.subject}"

    @property
    def via(self) -> str:
        """The agent that is acting for the subject, or "" if the subject is calling."""
        return self.chain[-1] if self.chain else ""

    @property
    def direct(self) -> bool:
        """Whether it is a user, even a machine, calling with its own token through nobody."""
        return self.kind == "user" and not self.chain

    @property
    def in_person(self) -> bool:
        """Whether it is a person who is calling directly. Nobody else can approve."""
        return self.direct and not self.machine
