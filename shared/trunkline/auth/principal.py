"""Whom a request is for."""

from typing import Literal

from trunkline_protocols.extension import Value


class Principal(Value):
    """A user, or an agent acting as itself. It only ever comes from a verified token."""

    subject: str
    kind: Literal["user", "agent"] = "user"
    roles: tuple[str, ...] = ()
    chain: tuple[str, ...] = ()
    """The agents that the request has come through, outermost first."""

    @property
    def id(self) -> str:
        """Unlike `subject`, never the same for a user and an agent."""
        return f"{self.kind}:{self.subject}"

    @property
    def via(self) -> str:
        """The agent that is acting for the subject, or "" if the subject is calling."""
        return self.chain[-1] if self.chain else ""

    @property
    def in_person(self) -> bool:
        return self.kind == "user" and not self.chain
