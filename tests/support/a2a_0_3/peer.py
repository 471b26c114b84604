"""An agent and a client on a2a-sdk 0.3, which needs an environment of its own."""

import asyncio
import json
import sys
import uuid

import grpc
import httpx
import uvicorn
from a2a import types
from a2a.client import ClientConfig, ClientFactory
from a2a.grpc.a2a_pb2_grpc import add_A2AServiceServicer_to_server
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.utils import new_task


def words(text):
    return [types.Part(root=types.TextPart(text=text))]


class Echo(AgentExecutor):
    async def execute(self, context, event_queue):
        if (task := context.current_task) is None:
            await event_queue.enqueue_event(task := new_task(context.message))
        updater = TaskUpdater(event_queue, task.id, task.context_id)
        await updater.start_work()
        if context.get_user_input() == "ask":
            await updater.requires_input(updater.new_agent_message(words("Which?")), final=True)
        else:
            await updater.add_artifact(words(context.get_user_input()))
            await updater.complete()

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def serve(binding, port):
    rpc = grpc.aio.server()
    rpc_port = rpc.add_insecure_port("127.0.0.1:0")
    card = types.AgentCard(
        name="old",
        description="Echoes",
        version="1",
        url=f"internal-name:{rpc_port}" if binding == "GRPC" else f"http://internal-name:{port}",
        preferred_transport=binding,
        capabilities=types.AgentCapabilities(streaming=True),
        default_input_modes=["text"],
        default_output_modes=["text"],
        skills=[types.AgentSkill(id="run", name="run", description="Echoes", tags=[])],
    )
    application = A2AStarletteApplication if binding == "JSONRPC" else A2ARESTFastAPIApplication
    handler = DefaultRequestHandler(Echo(), InMemoryTaskStore())
    if binding == "GRPC":
        add_A2AServiceServicer_to_server(GrpcHandler(card, handler), rpc)
        await rpc.start()
    app = application(card, handler).build()
    await uvicorn.Server(uvicorn.Config(app, "127.0.0.1", int(port), log_level="error")).serve()


def channel(address, token):
    async def with_token(_, proceed, details, request):
        metadata = grpc.aio.Metadata(*details.metadata or (), ("authorization", f"Bearer {token}"))
        return await proceed(details._replace(metadata=metadata), request)

    class Unary(grpc.aio.UnaryUnaryClientInterceptor):
        intercept_unary_unary = with_token

    class Stream(grpc.aio.UnaryStreamClientInterceptor):
        intercept_unary_stream = with_token

    options = [("grpc.enable_http_proxy", 0)]
    return grpc.aio.insecure_channel(address, options, interceptors=[Unary(), Stream()])


async def converse(binding, url, token):
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http:
        config = ClientConfig(httpx_client=http, supported_transports=[binding])
        config.grpc_channel_factory = lambda address: channel(address, token)
        client = await ClientFactory.connect(url, client_config=config)

        async def say(text, task_id=None):
            ids = {"message_id": str(uuid.uuid4()), "task_id": task_id}
            message = types.Message(role="user", parts=words(text), **ids)
            return [event async for event in client.send_message(message)]

        asked = (await say("ask"))[-1][0]
        events = await say("the blue one", asked.id)
        done = await client.get_task(types.TaskQueryParams(id=asked.id))
        unwanted = (await say("ask"))[-1][0]
        cancelled = await client.cancel_task(types.TaskIdParams(id=unwanted.id))
    return {
        "states": [task.status.state.name for task in (asked, done, cancelled)],
        "streamed": any(isinstance(update, types.TaskArtifactUpdateEvent) for _, update in events),
        "answer": done.artifacts[0].parts[0].root.text,
    }


if __name__ == "__main__":
    role, *arguments = sys.argv[1:]
    if role == "agent":
        asyncio.run(serve(*arguments))
    else:
        print(json.dumps(asyncio.run(converse(*arguments))))
