"""Serves the agent on loopback, from `TRUNKLINE_GATEWAY` and `PORT`."""

import os
import sys

import langsmith
import uvicorn
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore
from starlette.applications import Starlette
from starlette.middleware.authentication import AuthenticationMiddleware

from policy_langgraph.card import card
from policy_langgraph.executor import PolicyExecutor
from policy_langgraph.tokens import HopTokens, refuse

gateway = os.environ.get("TRUNKLINE_GATEWAY") or sys.exit("set TRUNKLINE_GATEWAY to its URL")
port = int(os.environ.get("PORT", "8001"))

langsmith.configure(enabled=False)  # or an inherited setting would upload customers' orders

ours = card(f"http://127.0.0.1:{port}/")
handler = DefaultRequestHandler(PolicyExecutor(), InMemoryTaskStore(), ours)
app = Starlette(routes=[*create_agent_card_routes(ours), *create_jsonrpc_routes(handler, "/")])
app.add_middleware(
    AuthenticationMiddleware, backend=HopTokens(gateway.rstrip("/")), on_error=refuse
)
uvicorn.run(app, host="127.0.0.1", port=port, log_level="warning")
