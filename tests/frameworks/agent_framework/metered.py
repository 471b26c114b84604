from agent_framework.openai import OpenAIChatCompletionClient
from caller import agent, app, fleet  # noqa: F401

agent.client = OpenAIChatCompletionClient(async_client=fleet.openai(), model="open")
agent.default_options["model"] = "open"
