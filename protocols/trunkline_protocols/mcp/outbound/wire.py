"""What the two transports share: JSON-RPC messages as bytes, and the errors of a request."""

import re
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from trunkline_protocols.a2a import exact
from trunkline_protocols.a2a.replies import ReplyLimit, aside_if_heavy
from trunkline_protocols.errors import Failed
from trunkline_protocols.extension import Json

Headers = Mapping[str, str]
Listener = Callable[[Json], None]
"""Is given each request and notification that the server sends."""

INVALID_PARAMS, METHOD_NOT_FOUND = -32602, -32601
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\(?:u[dD][89abAB]..\\u[dD][c-fC-F]..|(u[dD][89a-fA-F]..)|.)")


class RpcError(Failed):
    """A server's answer to a request, when that is a JSON-RPC error."""

    def __init__(self, server: str, error: Any) -> None:
        self.error: Json = error if isinstance(error, dict) else {"message": str(error)}
        self.code = self.error.get("code")
        said = str(self.error.get("message", ""))[:2000]
        super().__init__(f"{server} answered with an error: {said} (code {self.code})")


class Unauthorized(Failed):
    """A server's refusal of the credential, or of the lack of one. The request did not run."""

    def __init__(self, server: str, status: int, challenge: str) -> None:
        super().__init__(f"{server} does not take the credential that it was sent (HTTP {status})")
        self.status, self.challenge = status, challenge


class Transport(Protocol):
    """A way to one server. `Unreachable` means that a message did not leave."""

    @property
    def closed(self) -> bool: ...

    async def request(
        self, message: Json, headers: Headers, limit: ReplyLimit, listener: Listener
    ) -> Json:
        """The response. `listener` is given what is known to be about this request."""

    async def send(self, message: Json, headers: Headers) -> None:
        """A notification, or a response."""

    def listen(self, headers: Headers) -> None:
        """Make sure to hear what the server says outside of any request."""

    async def close(self) -> None: ...


def encoded(message: Json) -> bytes:
    """`exact` keeps numbers as they were written only beneath a key `data`."""
    return exact.dumps({"data": message})[len(b'{"data":') : -1]


async def decoded(written: bytes) -> Json | None:
    """None if it is not a JSON object."""
    return await aside_if_heavy(len(written), lambda: _decoded(written))


def _decoded(written: bytes) -> Json | None:
    text = written.decode(errors="replace")
    if _SURROGATE.search(text):  # protobuf cannot hold half of a pair
        text = _ESCAPE.sub(lambda found: "\ufffd" if found[1] else found[0], text)
    try:
        message = exact.loads(f'{{"data":{text}}}')["data"]
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None
