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
    """The request, file or setting is malformed."""


class TooLarge(Invalid):
    """The request is over a stated limit on its size."""


class Unauthenticated(TrunklineError):
    """There is no token, or it does not verify."""


class Denied(TrunklineError):
    """The caller is known, and may not do this."""


class NotFound(TrunklineError):
    """It does not exist, or it is someone else's."""


class Refused(TrunklineError):
    """A business rule or a person said no."""


class OverBudget(TrunklineError):
    """The call tree has used up what it may spend."""


class TimedOut(TrunklineError):
    """The task passed its deadline, and was stopped."""


class Breach(TrunklineError):
    """The agent's result is not what its contract asked for."""


class Conflict(TrunklineError):
    """The thing is no longer in the state that the request needs."""


class NotCancelable(TrunklineError):
    """The task has ended, or has gone too far to stop."""


class Canceled(TrunklineError):
    """The task was cancelled."""


class Unavailable(TrunklineError):
    """Something needed did not answer. What was sent to it may or may not have happened."""


class Unreachable(Unavailable):
    """No connection could be made, so nothing was sent."""


class Limited(Unavailable):
    """The caller is over a limit on its rate. Nothing was done, and it may try again."""

    retry_seconds = 1


class Busy(Limited):
    """It has no room for more work, or is shutting down. Nothing was done."""


class Failed(TrunklineError):
    """A fault of the service's own. Its log has the details."""


class Wire(NamedTuple):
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
