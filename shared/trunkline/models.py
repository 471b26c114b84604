"""Asking a language model, through pydantic-ai. It is an extra, and is imported on first use."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import create_model

from trunkline.fleet.endpoint import Endpoint
from trunkline_protocols.errors import Invalid, Unavailable

if TYPE_CHECKING:
    from pydantic_ai.models import Model as Client

_NONE = "none"


class Model:
    def __init__(self, client: "Client", endpoint: Endpoint) -> None:
        self._client = client
        self._endpoint = endpoint

    @classmethod
    @asynccontextmanager
    async def open(cls, endpoint: Endpoint) -> AsyncIterator[Self]:
        try:
            await asyncio.to_thread(import_module, "pydantic_ai.models.openai")
        except ImportError:
            raise Invalid("a language model needs the extra `trunkline[models]`") from None
        from openai import AsyncOpenAI
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        # Left unset, the client would send this endpoint whatever is in OPENAI_API_KEY.
        key = endpoint.key.get_secret_value() if endpoint.key else "none"
        async with AsyncOpenAI(base_url=endpoint.url, api_key=key, max_retries=0) as api:
            provider = OpenAIProvider(openai_client=api)
            yield cls(OpenAIChatModel(endpoint.name, provider=provider), endpoint)

    async def choose(self, question: str, text: str, options: Mapping[str, str]) -> str | None:
        """The key of one option, or None. Whatever the text says, there is no other outcome."""
        from pydantic_ai import Agent, NativeOutput
        from pydantic_ai.exceptions import AgentRunError

        keys: Any = Literal[(*options, _NONE)]
        answer: Any = create_model("Answer", choice=(keys, ...))
        listed = [f"- {key}: {description}" for key, description in options.items()]
        instructions = "\n".join([question, *listed, f"- {_NONE}: none of these fits"])
        agent = Agent(self._client, output_type=NativeOutput(answer), instructions=instructions)
        try:
            async with asyncio.timeout(self._endpoint.seconds):
                choice: str = (await agent.run(text)).output.choice
        except (AgentRunError, TimeoutError) as error:
            why = type(error).__name__  # its text may quote the request
            raise Unavailable(f"the model {self._endpoint.name} gave no answer: {why}") from None
        return None if choice == _NONE else choice
