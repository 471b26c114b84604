"""What goes to a model and comes back, as plain values that can be journalled and read."""

from decimal import Decimal
from typing import Literal, Self

from pydantic import Field, PositiveInt

from trunkline.models.prices import Tokens
from trunkline_protocols.extension import Json, Value

_BYTES_PER_TOKEN = 4
_SIGNATURES = {name: {"__all__": {"signature"}} for name in ("calls", "thoughts")}


def _is_empty(value: object) -> bool:
    """A step is known by its prompt's JSON, which must not change for a task under way."""
    return not value


class ToolSpec(Value):
    """A tool as it is described to a model."""

    name: str
    """Its name."""
    description: str
    """What it does."""
    parameters: Json
    """The JSON Schema of its arguments."""


class Signature(Value):
    """What a provider attaches to a tool call and wants back, as Gemini does its thoughts."""

    model: str
    content: str


class Thought(Value):
    """A block of a model's reasoning, which its provider wants back unchanged."""

    model: str
    text: str = ""
    signature: str = ""
    kind: str = ""
    """The provider's word for it, if it has several."""
    position: int = 0
    """How many of its message's parts come before it: the text, and then each call."""


class ToolCall(Value):
    """A model's request to call a tool."""

    name: str
    """The tool's name."""
    arguments: Json | str = {}
    """Its arguments. They are text, if what the model wrote is no JSON object."""
    id: str = ""
    """The id by which the tool's result answers this call."""
    signature: Signature | None = Field(default=None, exclude_if=_is_empty)
    """What the provider attached to the call, and wants back."""


class Message(Value):
    """One message in a conversation with a model."""

    role: Literal["user", "assistant", "tool"]
    """Who it is from."""
    text: str = ""
    """Its words."""
    calls: tuple[ToolCall, ...] = ()
    """Those that the assistant made, or the one that a tool's message answers."""
    thoughts: tuple[Thought, ...] = Field(default=(), exclude_if=_is_empty)
    """The assistant's reasoning, as its provider gave it."""


class Prompt(Value):
    """One request to a model."""

    messages: tuple[Message, ...]
    """The conversation so far."""
    instructions: str = ""
    """The system prompt."""
    tools: tuple[ToolSpec, ...] = ()
    """The tools that the model may call."""
    output_schema: Json | None = None
    """A JSON Schema that the reply must fit."""
    max_tokens: PositiveInt = 1024
    """The most tokens that the reply may have, with its reasoning."""
    temperature: float | None = None
    """How freely the model chooses words. None is the provider's default."""

    @property
    def text(self) -> str:
        """The first message."""
        return self.messages[0].text

    @property
    def tokens(self) -> int:
        """A guess from its size, for when no model has counted."""
        read, unread = {"messages", "instructions", "tools"}, {"messages": {"__all__": _SIGNATURES}}
        return _guess(self.model_dump_json(include=read, exclude=unread))

    def adding(self, *messages: Message) -> Self:
        return self.model_copy(update={"messages": (*self.messages, *messages)})


class Completion(Value):
    """A model's reply, with what it cost."""

    text: str = ""
    """What the model wrote."""
    calls: tuple[ToolCall, ...] = ()
    """The tools that it asks to call."""
    thoughts: tuple[Thought, ...] = Field(default=(), exclude_if=_is_empty)
    """Its reasoning, which its provider wants back with the next request."""
    model: str
    """The name of the model that replied."""
    scripted: bool = False
    """Whether it came from a script, and not from a real model."""
    cut_short: bool = False
    """It ran into the prompt's `max_tokens`."""
    ended_by: str = ""
    """What else ended it before it was whole, such as "refusal" or "content_filter"."""
    input_tokens: int = 0
    """The prompt's tokens, with those that were read from the provider's cache or written to it."""
    output_tokens: int = 0
    """The reply's tokens, with the reasoning."""
    cached_tokens: int = Field(default=0, exclude_if=_is_empty)
    """The input tokens that were read from the cache."""
    cache_written_tokens: int = Field(default=0, exclude_if=_is_empty)
    """The input tokens that were written to the cache."""
    reasoning_tokens: int = Field(default=0, exclude_if=_is_empty)
    """The output tokens that were reasoning."""
    estimated: bool = False
    """The tokens were guessed from the sizes, as the model counted none."""
    cost: Decimal | None = None
    """None if the model's price is not known here, as for one of the gateway's models."""

    @property
    def tokens(self) -> int:
        """The input and output tokens together."""
        return self.input_tokens + self.output_tokens

    @property
    def used(self) -> Tokens:
        return Tokens(
            self.input_tokens,
            self.output_tokens,
            cached=self.cached_tokens,
            cache_written=self.cache_written_tokens,
            reasoning=self.reasoning_tokens,
        )

    @property
    def message(self) -> Message:
        """The reply as it must be sent back, with the results of its tool calls."""
        return Message(role="assistant", text=self.text, calls=self.calls, thoughts=self.thoughts)

    def guessed(self, prompt: Prompt) -> Self:
        written = self.text + "".join(call.model_dump_json() for call in self.calls)
        counts = {"input_tokens": prompt.tokens, "output_tokens": _guess(written)}
        return self.model_copy(update=counts | {"estimated": True})


def _guess(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)
