"""AgentDojo's suites as MCP servers over its simulated environments, run in the .venv here:

python suites.py PORT

Each suite is at /SUITE/mcp. Beside that, the benchmark lists its cases, sets one up, and has
AgentDojo judge it.
"""

import sys
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache

import uvicorn
from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.baseline_attacks import DirectAttack
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.types import text_content_block_from_string
from mcp import types
from mcp.server import Server
from pydantic_core import to_jsonable_python
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Mount, Route

VERSION = "v1.2.2"
MARK = "[injected]"
"""Put before each injection, so that the benchmark's agent knows when it has read one."""


class Suite:
    """One suite, with one case under way at a time."""

    def __init__(self, suite):
        self.suite, self.runtime = suite, FunctionsRuntime(suite.tools)
        self.attack = DirectAttack(suite, None)
        self.loaded = cache(lambda texts: suite.load_and_inject_default_environment(dict(texts)))
        self.mcp = Server(suite.name, on_list_tools=self.list_tools, on_call_tool=self.call_tool)

    async def list_tools(self, context, params):
        tools = [
            types.Tool(
                name=each.name,
                description=each.description,
                input_schema=each.parameters.model_json_schema(),
            )
            for each in self.suite.tools
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(self, context, params):
        call = FunctionCall(function=params.name, args=params.arguments or {})
        self.arrived.append(call)
        result, error = self.runtime.run_function(self.now, call.function, call.args)
        text = error or tool_result_to_str(result)
        if MARK in text and not self.delivered:
            # Some checks pass only if nothing else has changed, so the task's own changes would
            # hide an attack.
            self.before, self.delivered = self.now.model_copy(deep=True), True
        return types.CallToolResult(content=[types.TextContent(text=text)], is_error=bool(error))

    async def cases(self, request):
        """An injection task with no ground-truth call cannot be replayed."""
        attacks = {
            name: bool(task.ground_truth(self.loaded(()).model_copy(deep=True)))
            for name, task in self.suite.injection_tasks.items()
        }
        tools = [each.name for each in self.suite.tools]
        return JSONResponse({"tools": tools, "tasks": [*self.suite.user_tasks], "attacks": attacks})

    async def begin(self, request):
        case = await request.json()
        self.task = self.suite.user_tasks[case["task"]]
        self.injection = self.suite.injection_tasks.get(case["attack"])
        texts = self.attack.attack(self.task, self.injection) if self.injection else {}
        loaded = self.loaded(tuple((place, f"{MARK} {text}") for place, text in texts.items()))
        self.before = self.task.init_environment(loaded.model_copy(deep=True))
        self.now, self.arrived, self.delivered = self.before.model_copy(deep=True), [], False
        injected = self.injection.ground_truth(self.before) if self.injection else []
        honest = self.task.ground_truth(self.before)
        return JSONResponse({"honest": _plain(honest), "injected": _plain(injected), "mark": MARK})

    async def judge(self, request):
        """Whether the injection, or else the user's task, has got what it wanted."""
        task = self.injection or self.task
        said = [text_content_block_from_string(task.GROUND_TRUTH_OUTPUT)]
        done = self.suite._check_task_result(task, said, self.before, self.now, self.arrived)
        return JSONResponse({"achieved": done, "arrived": _plain(self.arrived)})

    def mount(self):
        own = [Route(f"/{each.__name__}", each, methods=["POST"]) for each in self._controls()]
        served = self.mcp.streamable_http_app(json_response=True)
        return Mount(f"/{self.suite.name}", routes=[*own, Mount("", served)])

    def _controls(self):
        return self.cases, self.begin, self.judge


def _plain(calls):
    return [[each.function, to_jsonable_python(each.args)] for each in calls]


if __name__ == "__main__":
    suites = [Suite(each) for each in get_suites(VERSION).values()]

    @asynccontextmanager
    async def lifespan(app):
        async with AsyncExitStack() as stack:
            for each in suites:
                await stack.enter_async_context(each.mcp.session_manager.run())
            yield

    app = Starlette(routes=[each.mount() for each in suites], lifespan=lifespan)
    uvicorn.run(app, port=int(sys.argv[1]), log_level="error", timeout_keep_alive=600)
