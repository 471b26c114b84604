"""The kinds of model: one that a provider serves, one that is scripted, and a recording."""

import asyncio
import inspect
import re
from collections import deque
from collections.abc import Sequence
from contextlib import AsyncExitStack
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from trunkline.config.environment import setting
from trunkline.config.files import read_text
from trunkline.models.base import Model, NoAnswer, OnText
from trunkline.models.endpoint import AgentEndpoint, Endpoint, Endpoints, Price
from trunkline.models.messages import Completion, Prompt, ToolCall
from trunkline.models.prices import Tokens, pricing
from trunkline_protocols.errors import Invalid, Unavailable, explain
from trunkline_protocols.extension import Value


class Served(Model):
    """A model that a provider serves. Its client is an extra, and is imported as it is opened."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.name, self.provider, self.price = endpoint.name, endpoint.provider, endpoint.price
        self.fallback = endpoint.fallback if isinstance(endpoint, AgentEndpoint) else None
        self._endpoint = endpoint
        self._opened = AsyncExitStack()

    async def __aenter__(self) -> Self:
        await import_client(self._endpoint.provider)
        await asyncio.to_thread(pricing, self._endpoint)  # the first look-up is slow
        from trunkline.models.clients import connect

        self._client = await self._opened.enter_async_context(connect(self._endpoint))
        return self

    async def __aexit__(self, *error: object) -> None:
        await self._opened.aclose()

    def cost_of(self, tokens: Tokens) -> Decimal | None:
        cost = pricing(self._endpoint)
        return cost(tokens) if cost else None

    async def reply(self, prompt: Prompt, on_text: OnText | None) -> Completion:
        from trunkline.models.providers import request

        try:
            async with asyncio.timeout(self._endpoint.seconds):
                return await request(self._client, prompt, on_text)
        except TimeoutError:
            why = f"in {self._endpoint.seconds:g} s; raise its `seconds`"
            late = f"the model {self.name} gave no answer {why}"
            raise NoAnswer(late, may_be_billed=True) from None


async def import_client(provider: str) -> None:
    """On another thread, as it takes more than a second."""
    try:
        await asyncio.to_thread(import_module, f"pydantic_ai.models.{provider}")
    except ImportError:
        raise Invalid("a language model needs Trunkline's `models` extra") from None


def models_from_environment() -> dict[str, Model]:
    """Those that `TRUNKLINE_MODELS` names, in YAML or JSON."""
    if not (written := setting("TRUNKLINE_MODELS")):
        return {}
    import yaml

    example = '{default: {url: "http://127.0.0.1:8080/v1", name: my-model}}'
    try:
        given = yaml.safe_load(written) or {}
        endpoints = TypeAdapter(Endpoints).validate_python(given)
    except (yaml.YAMLError, ValueError) as error:  # YAML's own message may quote a key
        why = explain(error) if isinstance(error, ValidationError) else "it is not YAML"
        raise Invalid(f"TRUNKLINE_MODELS must be like {example}: {why}") from None
    return {name: Served(endpoint) for name, endpoint in endpoints.items()}


class Scripted(Model):
    """A model that gives its replies in order, and then the last one for ever.

    A reply is text, a `ToolCall` or a list of them, data to write as JSON, an exception to
    raise, a `Completion`, or a function of the `Prompt`, maybe async, that gives one of those.
    """

    def __init__(
        self,
        *replies: object,
        name: str = "scripted",
        price: Price | None = None,
        fallback: str | None = None,
    ) -> None:
        if not replies:
            raise TypeError("a scripted model needs at least one reply")
        self.name, self.price, self.fallback = name, price, fallback
        self.prompts: deque[Prompt] = deque(maxlen=1000)
        """The latest that it was given."""
        self._replies = list(replies)

    async def reply(self, prompt: Prompt, on_text: OnText | None) -> Completion:
        self.prompts.append(prompt)
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(prompt) if callable(reply) else reply
        reply = await reply if inspect.isawaitable(reply) else reply
        if isinstance(reply, Exception):
            raise NoAnswer(str(reply)) if isinstance(reply, Unavailable) else reply
        completion = reply if isinstance(reply, Completion) else self._saying(reply, prompt)
        if on_text:
            for piece in re.findall(r"\s*\S+|\s+", completion.text):
                on_text(piece)
        return completion.model_copy(update={"scripted": True})

    def _saying(self, reply: object, prompt: Prompt) -> Completion:
        calls: Sequence[Any] = reply if isinstance(reply, list | tuple) and reply else [reply]
        if all(isinstance(each, ToolCall) for each in calls):
            numbered = tuple(
                each.model_copy(update={"id": each.id or f"call_{len(prompt.messages)}_{n}"})
                for n, each in enumerate(calls)
            )
            return Completion(calls=numbered, model=self.name)
        text = reply if isinstance(reply, str) else to_json(reply, by_alias=True).decode()
        return Completion(text=text, model=self.name)


class _Exchange(Value):
    prompt: Prompt
    completion: Completion


class Recorded(Model):
    """A model that replays a file of JSON lines. What that lacks, `source` is asked and adds.

    A prompt must match exactly. The same prompt twice is two exchanges, as in a vote.
    """

    def __init__(self, path: Path | str, source: Model | None = None) -> None:
        self.name, self.price = (source.name, source.price) if source else ("recorded", None)
        self._path, self._source = Path(path), source
        self._unplayed = [] if source and not self._path.exists() else _read(self._path)

    async def __aenter__(self) -> Self:
        if self._source:
            await self._source.__aenter__()
        return self

    async def __aexit__(self, *error: object) -> None:
        if self._source:
            await self._source.__aexit__(*error)

    def cost_of(self, tokens: Tokens) -> Decimal | None:
        return self._source.cost_of(tokens) if self._source else None

    async def reply(self, prompt: Prompt, on_text: OnText | None) -> Completion:
        for index, exchange in enumerate(self._unplayed):
            if exchange.prompt == prompt:
                del self._unplayed[index]
                if on_text and exchange.completion.text:
                    on_text(exchange.completion.text)
                return exchange.completion
        if self._source is None:
            why = "the prompt has changed, or is new; give `Recorded` a source to record it"
            raise Invalid(f"{self._path.name} has no reply to this prompt: {why}")
        completion = await self._source.complete(prompt, on_text)
        self._add(_Exchange(prompt=prompt, completion=completion))
        return completion

    def _add(self, exchange: _Exchange) -> None:
        lines = _lines(self._path) if self._path.exists() else []
        lines.append(exchange.model_dump_json(exclude_defaults=True))
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_text("".join(f"{line}\n" for line in lines if line), encoding="utf-8")


def _read(path: Path) -> list[_Exchange]:
    exchanges = []
    for number, line in enumerate(_lines(path), start=1):
        try:
            exchanges += [_Exchange.model_validate_json(line)] if line else []
        except ValidationError as error:
            raise Invalid(f"{path}, line {number}: {explain(error)}") from None
    return exchanges


def _lines(path: Path) -> list[str]:
    return [line.strip() for line in read_text(path, f"the recording {path}").split("\n")]
