"""An error as a plain HTTP response."""

from starlette.responses import JSONResponse, Response

from trunkline_protocols.errors import Limited, TrunklineError, Unauthenticated


def error_response(error: TrunklineError, challenge: str = "Bearer") -> Response:
    headers = {}
    if isinstance(error, Unauthenticated):
        headers["WWW-Authenticate"] = challenge
    if isinstance(error, Limited):
        headers["Retry-After"] = str(error.retry_seconds)
    body = {"error": error.wire.kind, "message": str(error)}
    return JSONResponse(body, error.wire.http_status, headers)
