"""What tokens cost, and where an endpoint's requests go."""

from decimal import Decimal

import pytest
from genai_prices.data_snapshot import get_snapshot

from trunkline.models import Endpoint, Price
from trunkline.models.prices import Tokens, pricing

MILLION = 1_000_000
LOCAL = "http://127.0.0.1:8080/v1"
AZURE = "https://acme.openai.azure.com/openai/deployments/chat"


@pytest.mark.parametrize(
    ("rates", "cost"),
    [
        ({}, 10 * 100 + 50 * 10),
        ({"cached": 0}, 10 * 50 + 50 * 10),
        ({"cached": 1, "cache_write": 12}, 10 * 20 + 1 * 50 + 12 * 30 + 50 * 10),
        ({"cache_write": 12, "cache_write_1h": 20}, 10 * 70 + 12 * 25 + 20 * 5 + 50 * 10),
        ({"reasoning": 5}, 10 * 100 + 50 * 6 + 5 * 4),
    ],
)
def test_an_entrys_price_has_a_rate_for_each_kind_of_token_and_overrides_the_library(rates, cost):
    price = Price(input=10, output=50, **rates)
    at = Endpoint(url="https://api.openai.com/v1", name="gpt-4o", price=price)
    tokens = Tokens(100, 10, cached=50, cache_written=30, cache_written_1h=5, reasoning=4)
    assert pricing(at)(tokens) == Decimal(cost) / MILLION


@pytest.mark.parametrize("url", ["https://api.anthropic.com", LOCAL])
def test_the_library_prices_a_model_by_its_provider_or_else_its_name(url):
    cost = pricing(Endpoint(url=url, name="claude-haiku-4-5", provider="anthropic"))
    assert cost(Tokens(MILLION, MILLION)) == 1 + 5
    assert cost(Tokens(MILLION, 0, cached=MILLION)) == Decimal("0.1")
    assert cost(Tokens(MILLION, 0, cache_written=MILLION)) == Decimal("1.25")
    assert cost(Tokens(MILLION, 0, cache_written=MILLION, cache_written_1h=MILLION)) == 2


@pytest.mark.parametrize(
    ("url", "name"),
    [
        (LOCAL, "my-model"),
        ("https://api.openai.com/v1", "my-model"),
        ("https://api.groq.com/openai/v1", "claude-haiku-4-5"),  # not at its maker's price
        ("https://api.githubcopilot.com", "gpt-4o"),  # listed with no rates
    ],
)
def test_a_model_with_no_known_price_is_not_free(url, name):
    assert pricing(Endpoint(url=url, name=name)) is None


def test_counts_that_contradict_each_other_still_have_a_price():
    absurd = [Tokens(10, 10, 99, 99, 99, 99, 99, 99), Tokens(10, 10, 8, 0, 0, -1, 8, 8)]
    listed = {each.id: each.models for each in get_snapshot().providers}
    for model in listed["openai"] + listed["google"] + listed["anthropic"]:
        if cost := pricing(Endpoint(url=LOCAL, name=model.id)):
            assert all(cost(tokens) >= 0 for tokens in absurd)


@pytest.mark.parametrize(
    ("provider", "url", "full", "header"),
    [
        ("openai", f"{LOCAL}/", f"{LOCAL}/chat/completions", "Authorization"),
        ("openai", f"{AZURE}?api-version=1", f"{AZURE}/chat/completions?api-version=1", "api-key"),
        ("openai", f"{AZURE}/chat/completions?a=1", f"{AZURE}/chat/completions?a=1", "api-key"),
        ("anthropic", LOCAL, f"{LOCAL}/messages", "x-api-key"),
        ("anthropic", LOCAL.removesuffix("v1"), f"{LOCAL}/messages", "x-api-key"),
    ],
)
def test_an_endpoint_knows_its_providers_url_and_header(provider, url, full, header):
    at = Endpoint(url=url, name="m", provider=provider, key="k")
    assert at.url_of("messages" if provider == "anthropic" else "chat/completions") == full
    assert list(at.auth_headers) == [header]
