"""Every error that crosses a process boundary, and what each looks like on each wire."""

from typing import Any, Literal, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails


class TrunklineError(Exception):
    """An error whose message is written for the caller, and is safe to show to them."""

    def __init__(self, message: str, *, rule: str = "", provenance: Any = None) -> None:
        super().__init__(message)
        self.rule = rule
        """The check that refused, for the audit log, which keeps no message."""
        self.provenance = provenance
        """For the error of another agent's task, that task's provenance as JSON."""

    @property
    def wire(self) -> "Wire":
        return next(WIRE[kind] for kind in type(self).__mro__ if kind in WIRE)


class Invalid(TrunklineError):
    """A malformed request, file or setting.

    It ends a task `REJECTED`.
    """


class TooLarge(Invalid):
    """A request that is over a stated limit on its size."""


class Unauthenticated(TrunklineError):
    """A missing token, or one that does not verify."""


class Denied(TrunklineError):
    """A refusal of a known caller, who may not do this.

    It ends a task `REJECTED`.
    """


class NotFound(TrunklineError):
    """A request for something that does not exist, or is someone else's.

    It ends a task `REJECTED`.
    """


class Refused(TrunklineError):
    """A no from a business rule or a person.

    It ends a task `REJECTED`.
    """


class OverBudget(TrunklineError):
    """A refusal of a call tree that has used up what it may spend.

    It ends a task `REJECTED`.
    """


class TimedOut(TrunklineError):
    """The end of a task that passed its deadline, and was stopped.

    It ends a task `FAILED`.
    """


class Breach(TrunklineError):
    """A result that is not what the agent's contract asked for.

    It ends a task `FAILED`.
    """


class Conflict(TrunklineError):
    """A request for something that is no longer in the state that it needs.

    It ends a task `REJECTED`.
    """


class NotCancelable(TrunklineError):
    """A refusal to cancel a task that has ended, or has gone too far to stop."""


class Canceled(TrunklineError):
    """The end of a task that was cancelled."""


class Unavailable(TrunklineError):
    """No answer from something needed. What was sent to it may or may not have happened.

    It ends a task `FAILED`.
    """


class Unreachable(Unavailable):
    """A failure to connect, so nothing was sent."""


class Limited(Unavailable):
    """A refusal of a caller who is over a rate limit. Nothing was done; it may try again."""

    retry_seconds = 1


class Busy(Limited):
    """A refusal for lack of room, or while shutting down. Nothing was done."""


class Failed(TrunklineError):
    """A fault of the service's own. Its log has the details.

    It ends a task `FAILED`.
    """


class Wire(NamedTuple):
    """How one kind of error is written in each protocol."""

    kind: str
    http_status: int
    rpc_code: int
    grpc_status: str
    task_state: Literal["REJECTED", "FAILED", "CANCELED"]


WIRE: dict[type, Wire] = {
    Invalid: Wire("invalid", 400, -32602, "INVALID_ARGUMENT", "REJECTED"),
    TooLarge: Wire("too_large", 413, -32602, "RESOURCE_EXHAUSTED", "REJECTED"),
    Unauthenticated: Wire("unauthenticated", 401, -32600, "UNAUTHENTICATED", "FAILED"),
    Denied: Wire("denied", 403, -32600, "PERMISSION_DENIED", "REJECTED"),
    NotFound: Wire("not_found", 404, -32001, "NOT_FOUND", "REJECTED"),
    Refused: Wire("refused", 422, -32600, "FAILED_PRECONDITION", "REJECTED"),
    OverBudget: Wire("over_budget", 429, -32600, "RESOURCE_EXHAUSTED", "REJECTED"),
    TimedOut: Wire("timed_out", 504, -32603, "DEADLINE_EXCEEDED", "FAILED"),
    Breach: Wire("breach", 502, -32006, "INTERNAL", "FAILED"),
    Conflict: Wire("conflict", 409, -32004, "FAILED_PRECONDITION", "REJECTED"),
    NotCancelable: Wire("not_cancelable", 409, -32002, "FAILED_PRECONDITION", "REJECTED"),
    Canceled: Wire("canceled", 409, -32004, "CANCELLED", "CANCELED"),
    Unavailable: Wire("unavailable", 503, -32603, "UNAVAILABLE", "FAILED"),
    Limited: Wire("limited", 429, -32603, "RESOURCE_EXHAUSTED", "FAILED"),
    Busy: Wire("busy", 503, -32603, "UNAVAILABLE", "FAILED"),
    Failed: Wire("failed", 500, -32603, "INTERNAL", "FAILED"),
}

_BY_KIND: dict[object, type[TrunklineError]] = {wire.kind: error for error, wire in WIRE.items()}


def from_kind(
    kind: object, message: str, default: type[TrunklineError] = Failed, provenance: Any = None
) -> TrunklineError:
    """Rebuild an error that another process sent."""
    return _BY_KIND.get(str(kind), default)(message, provenance=provenance)


def explain(error: ValidationError | list[ErrorDetails], *, most: int = 5) -> str:
    """Say in one line which fields are wrong, without repeating their values."""
    problems = error if isinstance(error, list) else error.errors()
    causes = []
    for problem in problems[:most]:
        where = ".".join(map(str, problem["loc"]))
        unknown = problem["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        what = "unknown field" if unknown else problem["msg"].removeprefix("Value error, ")
        causes.append(f"{where}: {what}" if where else what)
    if len(problems) > most:
        causes.append(f"and {len(problems) - most} more")
    return "; ".join(causes)
