"""The OpenAI-compatible front door: one more binding of the gateway's tasks, for chat clients."""
