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
    description: str
    parameters: Json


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
    arguments: Json | str = {}
    """Text, if what the model wrote is no JSON object."""
    id: str = ""
    signature: Signature | None = Field(default=None, exclude_if=_is_empty)


class Message(Value):
    """One message in a conversation with a model."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    """Those that the assistant made, or the one that a tool's message answers."""
    thoughts: tuple[Thought, ...] = Field(default=(), exclude_if=_is_empty)


class Prompt(Value):
    """One request to a model."""

    messages: tuple[Message, ...]
    instructions: str = ""
    tools: tuple[ToolSpec, ...] = ()
    output_schema: Json | None = None
    max_tokens: PositiveInt = 1024
    temperature: float | None = None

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
    calls: tuple[ToolCall, ...] = ()
    thoughts: tuple[Thought, ...] = Field(default=(), exclude_if=_is_empty)
    model: str
    scripted: bool = False
    cut_short: bool = False
    """It ran into the prompt's `max_tokens`."""
    ended_by: str = ""
    """What else ended it before it was whole, such as "refusal" or "content_filter"."""
    input_tokens: int = 0
    """With those that were read from the provider's cache, or written to it."""
    output_tokens: int = 0
    """With the reasoning."""
    cached_tokens: int = Field(default=0, exclude_if=_is_empty)
    cache_written_tokens: int = Field(default=0, exclude_if=_is_empty)
    reasoning_tokens: int = Field(default=0, exclude_if=_is_empty)
    estimated: bool = False
    """The tokens were guessed from the sizes, as the model counted none."""
    cost: Decimal | None = None
    """None if the model's price is not known here, as for one of the gateway's models."""

    @property
    def tokens(self) -> int:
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
