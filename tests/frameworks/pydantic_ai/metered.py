from caller import agent, app, fleet  # noqa: F401
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

agent.model = OpenAIChatModel("open", provider=OpenAIProvider(openai_client=fleet.openai()))
