"""The four wire formats: the little that the gateway must know of each, to limit and count it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from trunkline.models.prices import Tokens
from trunkline_protocols.extension import Json

_MOST_TOKENS = 10**10


@dataclass(frozen=True)
class Format:
    """One operation of a provider's API."""

    name: str
    provider: Literal["openai", "anthropic"]
    path: str
    input: str
    """The field that a request must have."""
    output: str
    """The field that a reply must have, as a list."""
    limits: tuple[str, ...]
    """The fields that limit a request's output. With none, it has no output."""
    effort: tuple[str, ...]
    """Where a request says how hard to reason."""
    _tokens: Callable[[Json], Tokens]

    def counted(self, reply: Json) -> Tokens | None:
        """By the provider. None if it gave no counts, or none that can be true."""
        used = self._tokens(usage) if isinstance(usage := reply.get("usage"), dict) else None
        return used.consistent() if used and used.input else None


def _count(usage: Any, *path: str) -> int:
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return int(usage) if isinstance(usage, int | float) and 0 < usage < _MOST_TOKENS else 0


def _openai(input: str, output: str) -> Callable[[Json], Tokens]:
    def tokens(usage: Json) -> Tokens:
        read, total = _count(usage, input), _count(usage, "total_tokens")
        return Tokens(
            input=read,
            # Gemini and xAI leave reasoning out of the output, and have it in the total.
            output=max(_count(usage, output), total - read),
            cached=_count(usage, f"{input}_details", "cached_tokens"),
            cache_written=_count(usage, f"{input}_details", "cache_write_tokens"),
            reasoning=_count(usage, f"{output}_details", "reasoning_tokens"),
            input_audio=_count(usage, f"{input}_details", "audio_tokens"),
            output_audio=_count(usage, f"{output}_details", "audio_tokens"),
        )

    return tokens


def _embedded(usage: Json) -> Tokens:
    return Tokens(_count(usage, "prompt_tokens") or _count(usage, "total_tokens"), 0)


def _anthropic(usage: Json) -> Tokens:
    """Its input leaves out the cache, and its counts leave out any compaction of the context."""
    iterations = usage.get("iterations")
    beside = (
        [each for each in iterations if isinstance(each, dict)]
        if isinstance(iterations, list)
        else []
    )
    parts = [usage, *(each for each in beside if each.get("type") == "compaction")]

    def count(*path: str) -> int:
        return sum(_count(part, *path) for part in parts)

    cached, written = count("cache_read_input_tokens"), count("cache_creation_input_tokens")
    return Tokens(
        input=count("input_tokens") + cached + written,
        output=count("output_tokens"),
        cached=cached,
        cache_written=written,
        cache_written_1h=count("cache_creation", "ephemeral_1h_input_tokens"),
        reasoning=count("output_tokens_details", "thinking_tokens"),
    )


CHAT = Format(
    *("chat", "openai", "chat/completions", "messages", "choices"),
    limits=("max_completion_tokens", "max_tokens", "n_predict"),  # the last is llama.cpp's
    effort=("reasoning_effort",),
    _tokens=_openai("prompt_tokens", "completion_tokens"),
)
RESPONSES = Format(
    *("responses", "openai", "responses", "", "output"),
    limits=("max_output_tokens",),
    effort=("reasoning", "effort"),
    _tokens=_openai("input_tokens", "output_tokens"),
)
EMBEDDINGS = Format(
    *("embeddings", "openai", "embeddings", "input", "data"),
    limits=(),
    effort=(),
    _tokens=_embedded,
)
MESSAGES = Format(
    *("messages", "anthropic", "messages", "messages", "content"),
    limits=("max_tokens",),
    effort=("output_config", "effort"),
    _tokens=_anthropic,
)
FORMATS = CHAT, RESPONSES, EMBEDDINGS, MESSAGES
