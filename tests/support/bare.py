"""An agent on the bare a2a-sdk, as someone who has never heard of our kit would write it."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

import grpc
from a2a import types
from a2a.compat.v0_3 import a2a_v0_3_pb2_grpc
from a2a.compat.v0_3.grpc_handler import CompatGrpcHandler
from a2a.helpers import new_data_part, new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import a2a_pb2_grpc
from google.protobuf.json_format import MessageToDict
from starlette.applications import Starlette


def parts(text, data=None):
    return [types.Part(text=text), *([] if data is None else [new_data_part(data)])]


@dataclass
class Turn:
    """One message that reached the agent."""

    agent: "Bare"
    message: dict
    headers: dict
    task: TaskUpdater

    @property
    def text(self):
        return "\n".join(part["text"] for part in self.message["parts"] if "text" in part)

    @property
    def data(self):
        return next((part["data"] for part in self.message["parts"] if "data" in part), None)

    @property
    def metadata(self):
        return self.message.get("metadata", {})

    @property
    def parent(self):
        return self.headers["trunkline-parent"]

    async def gateway(self, *, with_parent=True):
        parent = self.parent if with_parent else None
        return await self.agent.lab.agent_client(self.agent.name, parent)

    async def answer(self, text, data=None, metadata=None):
        await self.task.add_artifact(parts(text, data), name="result", metadata=metadata)
        await self.task.complete()

    async def ask(self, text, data=None):
        await self.task.requires_input(self.task.new_agent_message(parts(text, data)))

    async def finish(self, text, data=None):
        await self.task.complete(self.task.new_agent_message(parts(text, data)))


async def echo(turn):
    await turn.answer(turn.text, turn.data)


async def hang(turn):
    await asyncio.Event().wait()


class Bare(AgentExecutor):
    def __init__(
        self,
        name,
        behave=echo,
        skills=("run",),
        path="/",
        wrap=lambda app: app,
        interface=("JSONRPC", "1.0"),
    ):
        self.binding, self.version = interface
        self.name, self.behave, self.skills, self.path, self.wrap = name, behave, skills, path, wrap
        self.turns = []
        self.arrivals = asyncio.Queue()
        self.cancelled = asyncio.Event()
        self.received = b""
        """Every header and body that was sent to it."""

    async def execute(self, context, event_queue):
        task = context.current_task
        if task is None:
            task = new_task_from_user_message(context.message)
            await event_queue.enqueue_event(task)
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        state = context.call_context.state
        headers = state.get("headers") or dict(state["grpc_context"].invocation_metadata())
        turn = Turn(self, MessageToDict(context.message), headers, updater)
        self.turns.append(turn)
        self.arrivals.put_nowait(turn)
        await self.behave(turn)

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()
        self.cancelled.set()

    def card(self, url):
        endpoint = {
            "url": {"JSONRPC": url + self.path, "HTTP+JSON": url}.get(self.binding)
            or self.grpc_address,
            "protocol_binding": self.binding,
            "protocol_version": self.version,
        }
        return types.AgentCard(
            name=self.name,
            description=f"The {self.name} agent",
            version="7",
            supported_interfaces=[endpoint],
            capabilities={"streaming": True},
            skills=[{"id": skill, "name": skill, "description": skill} for skill in self.skills],
        )

    @asynccontextmanager
    async def app(self, url, lab):
        server = grpc.aio.server() if self.binding == "GRPC" else None
        self.grpc_address = server and f"internal-name:{server.add_insecure_port('127.0.0.1:0')}"
        self.lab, card, legacy = lab, self.card(url), self.version != "1.0"
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), card)
        routes = create_agent_card_routes(card)
        if self.binding == "JSONRPC":
            routes += create_jsonrpc_routes(handler, self.path, enable_v0_3_compat=legacy)
        elif self.binding == "HTTP+JSON":
            routes += create_rest_routes(handler, enable_v0_3_compat=legacy)
        else:
            stubs, servicer = (
                (a2a_v0_3_pb2_grpc, CompatGrpcHandler) if legacy else (a2a_pb2_grpc, GrpcHandler)
            )
            stubs.add_A2AServiceServicer_to_server(servicer(handler), server)
            await server.start()
        app = self.wrap(Starlette(routes=routes))

        async def recording(scope, receive, send):
            async def heard():
                event = await receive()
                self.received += event.get("body", b"")
                return event

            self.received += repr(scope["headers"]).encode()
            await app(scope, heard, send)

        try:
            yield recording
        finally:
            if server:
                await server.stop(None)
            await handler.aclose()
