"""One call to a guardrail, in LiteLLM's generic guardrail format."""

import asyncio
import json
from typing import Literal

import httpx
from pydantic import BaseModel, ValidationError

from trunkline.fleet.guardrails import Guardrail
from trunkline_protocols.a2a.replies import Oversize
from trunkline_protocols.extension import Json


class NoVerdict(Exception):
    """Why a guardrail's answer cannot be used. It has none of that answer, which may quote text."""


class Answer(BaseModel):
    """What a guardrail says of the texts that it was sent."""

    action: Literal["NONE", "BLOCKED", "GUARDRAIL_INTERVENED"]
    blocked_reason: str | None = None
    texts: list[str] | None = None


async def ask(http: httpx.AsyncClient, guardrail: Guardrail, body: Json) -> Answer:
    """An answer that is no block has one text for each that was sent. Raises `NoVerdict`."""
    response = await _post(http, guardrail, body)
    if not response.is_success:
        raise NoVerdict(f"it answered HTTP {response.status_code}")
    try:
        answer = Answer.model_validate_json(response.content)
    except ValidationError:
        raise NoVerdict("its answer is not in the generic guardrail format") from None
    if answer.action == "BLOCKED":
        return answer
    if answer.action == "NONE" and not answer.texts:  # LiteLLM takes new texts with either action
        answer.texts = body["texts"]
    if (given := len(answer.texts or ())) != (sent := len(body["texts"])):
        raise NoVerdict(f"it answered with {given} texts for the {sent} that it was sent")
    return answer


async def _post(http: httpx.AsyncClient, guardrail: Guardrail, body: Json) -> httpx.Response:
    headers = {"Content-Type": "application/json"}
    if guardrail.key:
        headers["X-API-Key"] = guardrail.key.get_secret_value()
    seconds = guardrail.timeout_seconds
    try:
        async with asyncio.timeout(seconds):  # httpx's own starts again with each byte
            return await http.post(
                guardrail.url,
                content=json.dumps(body),
                headers=headers,
                timeout=seconds,
                follow_redirects=False,
            )
    except (TimeoutError, httpx.TimeoutException):
        raise NoVerdict(f"it did not answer in {seconds:g} s (its timeout_seconds)") from None
    except Oversize as error:
        raise NoVerdict(f"its answer is {error}") from None
    except httpx.HTTPError:
        raise NoVerdict("it cannot be reached") from None
