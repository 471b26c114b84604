"""The providers' own clients, beneath pydantic-ai's model layer."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from ssl import SSLContext
from typing import Any
from urllib.parse import parse_qsl

from httpx2 import create_ssl_context
from pydantic_ai.models import Model as Client

from trunkline.models.endpoint import Endpoint
from trunkline_protocols.proxies import proxy_for


@asynccontextmanager
async def connect(
    endpoint: Endpoint, tls: SSLContext | None = None, **openai_profile: Any
) -> AsyncIterator[Client]:
    """The client does the retries, and heeds `Retry-After`."""
    path = "messages" if endpoint.provider == "anthropic" else "chat/completions"
    url, _, query = endpoint.url_of(path).partition("?")
    options: dict[str, Any] = {
        # Left unset, a client would send this endpoint whatever key is in the environment.
        "api_key": (endpoint.key and endpoint.key.get_secret_value()) or "none",
        "default_query": dict(parse_qsl(query, keep_blank_values=True)),
        "max_retries": endpoint.retries,
        "timeout": endpoint.seconds + 1,
    }
    # Left to read the environment, a client would send a call to this machine through the proxy.
    http: Any = {"proxy": proxy_for(url), "trust_env": False, "verify": tls or create_ssl_context()}
    if endpoint.provider == "anthropic":
        import anthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        options["http_client"] = anthropic.DefaultAsyncHttpxClient(**http)
        options["open_telemetry"] = False  # or its span would count the tokens of ours again
        claude = anthropic.AsyncAnthropic(base_url=url.removesuffix(f"/v1/{path}"), **options)
        async with claude:
            yield AnthropicModel(
                endpoint.name,
                provider=AnthropicProvider(anthropic_client=claude),
                settings=_anthropic_effort(
                    endpoint, AnthropicProvider.model_profile(endpoint.name)
                ),
            )
    else:
        import openai
        from pydantic_ai.providers.openai import OpenAIProvider

        from trunkline.models.openai_chat import ChatModel

        options["http_client"] = openai.DefaultAsyncHttpxClient(**http)
        options["default_headers"] = endpoint.auth_headers
        renamed = endpoint.token_limit_field == "max_completion_tokens"
        profile: Any = {"openai_chat_supports_max_completion_tokens": renamed} | openai_profile
        effort = endpoint.reasoning_effort
        settings: Any = effort and {"openai_reasoning_effort": effort}
        async with openai.AsyncOpenAI(base_url=url.removesuffix(path), **options) as api:
            provider = OpenAIProvider(openai_client=api)
            yield ChatModel(endpoint.name, provider=provider, profile=profile, settings=settings)


def _anthropic_effort(endpoint: Endpoint, profile: Any) -> Any:
    """Some of its models think only if they are told that they may."""
    if not endpoint.reasoning_effort:
        return None
    settings: Any = {"anthropic_effort": endpoint.reasoning_effort}
    if profile.get("anthropic_supports_adaptive_thinking"):
        settings["anthropic_thinking"] = {"type": "adaptive"}
    return settings
