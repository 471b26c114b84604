from agno.models.openai import OpenAIChat
from caller import agent, app, fleet  # noqa: F401

agent.model = OpenAIChat(id="open", async_client=fleet.openai())
