"""The gateway's models, which `call.model` asks when its agent has none of its own.

The gateway reserves, retries, falls back, counts and traces each request, so the kit does not.
"""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

from trunkline.api.offers import OfferedModel
from trunkline.config import tls
from trunkline.kit.gateway import GatewaySession
from trunkline.kit.runs import Turn
from trunkline.models import Completion, Endpoint, Prompt
from trunkline.models.base import DEFAULT, NoAnswer, OnText
from trunkline.models.kinds import import_client
from trunkline_protocols import errors
from trunkline_protocols.a2a.turn import Headers

_STEP_HEADER = "Trunkline-Step"
_ERROR_HEADER = "trunkline-error"
_LONGEST_SECONDS = 86_400
"""The gateway has each model's own limit, and the task has its deadline."""
_PASSED_ON = (
    errors.OverBudget,
    errors.Denied,
    errors.Refused,
    errors.Invalid,
    errors.Canceled,
    errors.Unauthenticated,
    errors.Busy,
)
"""Refusals that are about the caller. Any other means that the model gave no answer."""


@dataclass(frozen=True)
class GatewayModel:
    """One of them. `ask` takes the turn, the id of its step, the prompt, and where text goes."""

    ask: Callable[[Turn, str, Prompt, OnText | None], Awaitable[Completion]]
    fallback: None = None


class GatewayModels:
    """A client for each of the gateway's models, made when that model is first asked."""

    def __init__(self, session: GatewaySession, gateway: str) -> None:
        self._session = session
        self._url = f"{gateway}/models/v1"
        self._clients: dict[OfferedModel, Any] = {}
        self._opening = asyncio.Lock()
        self._opened = AsyncExitStack()

    def named(self, offered: Sequence[OfferedModel]) -> Mapping[str, GatewayModel]:
        """By their names in the fleet file. The first is the default, unless one has that name."""
        models = {each.id: GatewayModel(partial(self._ask, each)) for each in offered}
        return {DEFAULT: models[offered[0].id]} | models if offered else {}

    async def aclose(self) -> None:
        await self._opened.aclose()

    async def _ask(
        self, model: OfferedModel, turn: Turn, step: str, prompt: Prompt, on_text: OnText | None
    ) -> Completion:
        client = await self._client(model)
        from trunkline.models.providers import request

        def send(headers: Headers) -> Awaitable[Completion]:
            # The client goes by the provider's name for the model, to know what it can do.
            extra = {"extra_body": {"model": model.id}}
            extra["extra_headers"] = {**headers, _STEP_HEADER: step}
            return request(client, prompt, on_text, extra, _failure)

        completion = await self._session.at_most_once(turn, send)
        return completion if completion.tokens else completion.guessed(prompt)

    async def _client(self, model: OfferedModel) -> Any:
        async with self._opening:
            if model not in self._clients:
                try:
                    await import_client(model.provider)
                except errors.Invalid as error:
                    raise NoAnswer(str(error)) from None
                from trunkline.models.clients import connect

                at = Endpoint(
                    url=self._url,
                    name=model.name,
                    provider=model.provider,
                    seconds=_LONGEST_SECONDS,
                )
                renamed = model.token_limit_field == "max_completion_tokens"
                connecting = connect(
                    at,
                    tls.for_client(),
                    openai_chat_supports_max_completion_tokens=renamed,
                    # Only the gateway knows the model's `reasoning_effort`.
                    openai_chat_function_tools_require_reasoning_off=False,
                )
                self._clients[model] = await self._opened.enter_async_context(connecting)
            return self._clients[model]


def _failure(model: str, error: Exception) -> errors.TrunklineError:
    """The gateway's own refusals are written for the caller. A provider's are not."""
    from trunkline.models.providers import never_sent, no_answer

    if never_sent(error):
        return errors.Unreachable("the gateway is unavailable: the connection failed")
    if not (kind := (getattr(error, "headers", None) or {}).get(_ERROR_HEADER)):
        return no_answer(model, error)
    body = getattr(error, "body", None)
    said = body.get("error", body) if isinstance(body, dict) else None
    message = said.get("message") if isinstance(said, dict) else None
    refusal = errors.from_kind(kind, str(message or f"the gateway refused to ask {model}"))
    return refusal if isinstance(refusal, _PASSED_ON) else NoAnswer(str(refusal))
