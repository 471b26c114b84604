"""What every model has in common, with each request as a span by OpenTelemetry's conventions."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from decimal import Decimal
from typing import Self

from opentelemetry.trace import SpanKind

from trunkline.models.endpoint import Price
from trunkline.models.messages import Completion, Message, Prompt
from trunkline.models.prices import Tokens, cost_at
from trunkline.models.replies import choose
from trunkline.telemetry import tracing
from trunkline_protocols.errors import Breach, Unavailable
from trunkline_protocols.extension import Json

DEFAULT = "default"
OnText = Callable[[str], None]
"""Given each piece of a reply's text as it is written."""


class NoAnswer(Unavailable):
    """A failure of a model that is down or refused the request. It quotes neither side."""

    def __init__(self, message: str, *, may_be_billed: bool = False) -> None:
        super().__init__(message)
        self.may_be_billed = may_be_billed


class Model(ABC):
    """A language model. Use it inside `async with`, as the kit does for an agent's own."""

    name: str
    """The model's name in traces and replies."""
    provider = "trunkline"
    price: Price | None = None
    fallback: str | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        return None

    @abstractmethod
    async def reply(self, prompt: Prompt, on_text: OnText | None) -> Completion:
        """What a kind of model must supply. It may leave the tokens and the cost unset."""

    async def complete(self, prompt: Prompt, on_text: OnText | None = None) -> Completion:
        completion = await _traced(self, prompt, self.reply(prompt, on_text))
        if not completion.tokens:
            completion = completion.guessed(prompt)
        cost = self.cost_of(completion.used)
        return completion if cost is None else completion.model_copy(update={"cost": cost})

    def cost_of(self, tokens: Tokens) -> Decimal | None:
        """None if its price is not known."""
        return cost_at(self.price, tokens) if self.price else None

    async def choose(self, question: str, text: str, options: Mapping[str, str]) -> str | None:
        """The key of one option, or None. Whatever the text says, there is no other outcome."""
        try:
            return await choose(self.complete, question, text, options)
        except Breach as error:
            raise NoAnswer(str(error)) from None


async def _traced(model: Model, prompt: Prompt, completing: Awaitable[Completion]) -> Completion:
    if not tracing.export.spans:
        return await completing
    asked = {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": model.provider,
        "gen_ai.request.model": model.name,
        "gen_ai.request.max_tokens": prompt.max_tokens,
        "gen_ai.request.temperature": prompt.temperature,
    }
    with tracing.span(f"chat {model.name}", asked, SpanKind.CLIENT) as span:
        sent = {
            "gen_ai.system_instructions": tracing.said("", prompt.instructions)["parts"] or None,
            "gen_ai.input.messages": list(map(_message, prompt.messages)),
        }
        tracing.capture(span, sent)
        completion = await completing
        whole = "tool_call" if completion.calls else "stop"
        reason = completion.ended_by or ("length" if completion.cut_short else whole)
        answered: tracing.Attributes = {
            "gen_ai.response.model": completion.model,
            "gen_ai.response.finish_reasons": [reason],
            "gen_ai.usage.input_tokens": completion.input_tokens,
            "gen_ai.usage.output_tokens": completion.output_tokens,
        }
        span.set_attributes(answered)
        reply = _message(completion.message) | {"finish_reason": reason}
        tracing.capture(span, {"gen_ai.output.messages": [reply]})
        return completion


def _message(message: Message) -> Json:
    if message.role == "tool":
        answer = {"type": "tool_call_response", "response": message.text}
        return {"role": "tool", "parts": [answer | {"id": call.id} for call in message.calls]}
    said = tracing.said(message.role, message.text)
    calls = (call.model_dump(exclude={"signature"}) for call in message.calls)
    said["parts"] += [{"type": "tool_call", **call} for call in calls]
    return said
