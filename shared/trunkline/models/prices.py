"""What a model's tokens cost: by the price in its entry, or else by the genai-prices library."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache, partial

from trunkline.models.endpoint import Endpoint, Price


@dataclass(frozen=True)
class Tokens:
    """The tokens of one request, by the kinds that providers price differently."""

    input: int
    """All that were read, with the cached ones and those written to the cache."""
    output: int
    """All that were written, with the reasoning."""
    cached: int = 0
    cache_written: int = 0
    cache_written_1h: int = 0
    """Those of `cache_written` that are kept for an hour, which costs more."""
    reasoning: int = 0
    input_audio: int = 0
    output_audio: int = 0

    def consistent(self) -> "Tokens":
        """With no part larger than its whole, whatever a provider has claimed."""
        read, written = max(self.input, 0), max(self.output, 0)
        cached = _within(self.cached, read)
        cache_written = _within(self.cache_written, read - cached)
        reasoning = _within(self.reasoning, written)
        return Tokens(
            input=read,
            output=written,
            cached=cached,
            cache_written=cache_written,
            cache_written_1h=_within(self.cache_written_1h, cache_written),
            reasoning=reasoning,
            input_audio=_within(self.input_audio, read - cache_written),
            output_audio=_within(self.output_audio, written - reasoning),
        )


Pricing = Callable[[Tokens], Decimal]


def pricing(endpoint: Endpoint) -> Pricing | None:
    """None if the price is not known. The library's prices are in US dollars.

    The first look-up in the library takes about half a second, as it loads its data.
    """
    if endpoint.price:
        return partial(cost_at, endpoint.price)
    return _listed(endpoint.url, endpoint.name)


def cost_at(price: Price, tokens: Tokens) -> Decimal:
    tokens = tokens.consistent()
    cache_write = _or(price.cache_write, price.input)
    total = (
        price.input * (tokens.input - tokens.cached - tokens.cache_written)
        + _or(price.cached, price.input) * tokens.cached
        + cache_write * (tokens.cache_written - tokens.cache_written_1h)
        + _or(price.cache_write_1h, cache_write) * tokens.cache_written_1h
        + price.output * (tokens.output - tokens.reasoning)
        + _or(price.reasoning, price.output) * tokens.reasoning
    )
    return total / 1_000_000


@lru_cache(maxsize=1024)
def _listed(url: str, name: str) -> Pricing | None:
    """From the data that was installed with the library, which is never asked to fetch more."""
    from genai_prices import Usage
    from genai_prices.data_snapshot import get_snapshot

    prices = get_snapshot()
    try:
        host = prices.find_provider(None, None, url)
    except LookupError:  # such as a proxy, so the name must say whose model it is
        host = None
    try:
        provider, model = prices.find_provider_model(name, host, None, None)
    except LookupError:
        return None
    if model.get_prices(datetime.now(UTC)).input_mtok is None:  # listed, but with no price
        return None

    def cost(tokens: Tokens) -> Decimal:
        tokens = tokens.consistent()
        uncached = tokens.input - tokens.cached - tokens.cache_written
        usage = Usage(
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_written,
            cache_write_1h_tokens=tokens.cache_written_1h,
            output_reasoning_tokens=tokens.reasoning,
            input_audio_tokens=tokens.input_audio,
            cache_audio_read_tokens=max(tokens.input_audio - uncached, 0),
            output_audio_tokens=tokens.output_audio,
        )
        return model.calc_price(usage, provider).total_price

    return cost


def _within(part: int, whole: int) -> int:
    return max(0, min(part, whole))


def _or(rate: Decimal | None, usual: Decimal) -> Decimal:
    return usual if rate is None else rate
