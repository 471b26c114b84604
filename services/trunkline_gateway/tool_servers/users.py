"""What a tool server says when it turns a credential away, for whoever can find a better one."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Refusal:
    """A server's 401 or 403. The request did not run."""

    token: str = field(repr=False)
    """The user's token that it was sent, if any."""
    status: int
    www_authenticate: str
