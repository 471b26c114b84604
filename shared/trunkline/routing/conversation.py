"""Whether a message stays with the agent in hand, or moves to another."""

from dataclasses import dataclass


@dataclass(frozen=True)
class InHand:
    """The agent that had the user's last turn, and how it left things."""

    skill: str
    kit: bool
    """If not, the agent reads the words and chooses among its own skills."""
    reply: str = ""
    waits: bool = False
    """Its task is waiting for an answer."""
    seconds: float = 0
    """Since its reply."""
    earlier: tuple[str, ...] = ()
    """The other agents that the conversation has been with, latest first."""

    @property
    def agent(self) -> str:
        return self.skill.partition(".")[0]
