"""Where a language model is, as a fleet file or a service's settings give it."""

from decimal import Decimal
from typing import Annotated, Literal, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainSerializer, SecretStr, model_validator

from trunkline.config.values import Name, Seconds, Section, Url

_Rate = Annotated[Decimal, Field(ge=0, le=10**6)]
_AZURE = (".azure.com", ".azure.us", ".azure.cn", ".azure-api.net")
_ANTHROPIC_EFFORTS = ("low", "medium", "high", "xhigh", "max")


class Price(Section):
    """A model's price per million tokens. A rate that is left out is that of input or output."""

    input: _Rate
    """The price of the prompt."""
    output: _Rate
    """The price of the reply."""
    cached: _Rate | None = None
    """The price of input that was read from the provider's cache."""
    cache_write: _Rate | None = None
    """The price of input that was written to that cache."""
    cache_write_1h: _Rate | None = None
    """The same, if it was cached for an hour. Left out, it is `cache_write`."""
    reasoning: _Rate | None = None
    """The price of the model's reasoning."""


def _one_line(key: SecretStr) -> SecretStr:
    if not (key.get_secret_value().isascii() and key.get_secret_value().isprintable()):
        raise ValueError("must be one line of ASCII")
    return key


_SHOWN_IN_JSON = PlainSerializer(SecretStr.get_secret_value, when_used="json")


class Endpoint(Section):
    """A language model's API. The defaults suit a router, which has other ways to decide."""

    url: Url
    """The API's base URL, such as `https://api.openai.com/v1`."""
    name: Annotated[str, Field(min_length=1, max_length=200)]
    """The model's name at the provider."""
    provider: Literal["openai", "anthropic"] = "openai"
    """Whose wire format it speaks."""
    key: Annotated[SecretStr, AfterValidator(_one_line), _SHOWN_IN_JSON] | None = None
    """The provider's API key."""
    seconds: Seconds = 5
    """The time for one request, with its retries."""
    retries: Annotated[int, Field(ge=0, le=10)] = 0
    """How many more times a request is tried after a passing failure."""
    price: Price | None = None
    """What it costs. Left out, that is looked up by its name."""
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )
    """How hard a reasoning model thinks. Left out, it is the provider's default."""
    limit_field: Literal["max_completion_tokens", "max_tokens"] | None = None
    """The name by which its server knows a chat's limit. Left out, that is judged from the URL."""

    @model_validator(mode="after")
    def _effort_is_the_providers(self) -> Self:
        known = self.reasoning_effort in (None, *_ANTHROPIC_EFFORTS)
        if self.provider == "anthropic" and not known:
            raise ValueError(f"Anthropic's reasoning_effort is {', '.join(_ANTHROPIC_EFFORTS)}")
        return self

    def url_of(self, path: str) -> str:
        """The full URL of an operation, such as "chat/completions" or "messages"."""
        parts = urlsplit(self.url)
        # Azure's portal shows the URL of an operation, and not the base.
        base = parts.path.rstrip("/").removesuffix("/chat/completions").removesuffix(f"/{path}")
        if self.provider == "anthropic":
            base = base.removesuffix("/v1") + "/v1"
        return parts._replace(path=f"{base}/{path}", fragment="").geturl()

    @property
    def auth_headers(self) -> dict[str, str]:
        """Those that carry the key, if there is one."""
        if not (key := self.key and self.key.get_secret_value()):
            return {}
        if self.provider == "anthropic":
            return {"x-api-key": key}
        return {"api-key": key} if self._is_azure else {"Authorization": f"Bearer {key}"}

    @property
    def token_limit_field(self) -> Literal["max_completion_tokens", "max_tokens"]:
        """In the chat format. OpenAI has renamed `max_tokens`, and Ollama ignores the new name."""
        renamed = self._is_azure or self._host.endswith(".openai.com")
        return self.limit_field or ("max_completion_tokens" if renamed else "max_tokens")

    @property
    def _host(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def _is_azure(self) -> bool:
        """Behind a private name, it is known by the query that only it asks for."""
        return self._host.endswith(_AZURE) or "api-version=" in urlsplit(self.url).query


class AgentEndpoint(Endpoint):
    """One of an agent's models, which is given more time and retries than a router's."""

    seconds: Seconds = 120
    retries: Annotated[int, Field(ge=0, le=10)] = 2
    fallback: Name | None = None
    """The name of another of these models, for when this one gives no answer."""


E = TypeVar("E", bound=AgentEndpoint)


def fallbacks_end(endpoints: dict[str, E]) -> dict[str, E]:
    """Check that each fallback is one of these models, and that none leads back to itself."""
    for name in endpoints:
        tried = [name]
        while fallback := endpoints[tried[-1]].fallback:
            if fallback in tried or fallback not in endpoints:
                why = "makes a circle" if fallback in tried else "is not one of the models"
                raise ValueError(f"the fallback of {tried[-1]}, {fallback}, {why}")
            tried.append(fallback)
    return endpoints


Endpoints = Annotated[dict[Name, AgentEndpoint], AfterValidator(fallbacks_end)]
"""An agent's models, by the names that its code uses."""
