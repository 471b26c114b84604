"""What the benchmarks call, and the bare proxies that they compare with:

python -m tests.benchmarks.servers KIND PORT [ARGUMENT]
"""

import asyncio
import json
import sys
import uuid
from pathlib import Path

import uvicorn


def card(url):
    return {
        "name": "echo",
        "description": "Says it back",
        "version": "1",
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        ],
        "capabilities": {"streaming": True},
        "defaultInputModes": ["text/plain"],
        "defaultOutputModes": ["text/plain"],
        "skills": [{"id": "say", "name": "say", "description": "Say it back", "tags": ["echo"]}],
    }


def sdk(url, database="", cards=""):
    """An echo agent on the bare SDK, with its tasks in memory or in this SQLite file.

    `cards` is a JSON file of other agents' skills. It serves their cards, each under /NAME.
    """
    from a2a import helpers, types
    from a2a.server import routes, tasks
    from a2a.server.agent_execution import AgentExecutor
    from a2a.server.request_handlers import DefaultRequestHandler
    from google.protobuf.json_format import ParseDict
    from sqlalchemy import event
    from sqlalchemy.ext.asyncio import create_async_engine
    from starlette.applications import Starlette
    from starlette.responses import JSONResponse
    from starlette.routing import Route

    class Echo(AgentExecutor):
        async def execute(self, context, event_queue):
            task = helpers.new_task_from_user_message(context.message)
            await event_queue.enqueue_event(task)
            updater = tasks.TaskUpdater(event_queue, task.id, task.context_id)
            await updater.add_artifact([types.Part(text=context.get_user_input())], name="result")
            await updater.complete()

        async def cancel(self, context, event_queue):
            await tasks.TaskUpdater(event_queue, context.task_id, context.context_id).cancel()

    store = tasks.InMemoryTaskStore()
    if database:  # in WAL mode, as the kit's is
        engine = create_async_engine(
            f"sqlite+aiosqlite:///{database}", connect_args={"timeout": 60}
        )
        event.listen(
            engine.sync_engine, "connect", lambda db, _: db.execute("PRAGMA journal_mode=WAL")
        )
        store = tasks.DatabaseTaskStore(engine)
    ours = ParseDict(card(url), types.AgentCard())
    handler = DefaultRequestHandler(Echo(), store, ours)
    rpc = routes.create_jsonrpc_routes(handler, "/", enable_v0_3_compat=True)

    async def another_card(request):
        name = request.path_params["name"]
        skills = json.loads(await asyncio.to_thread(Path(cards).read_text))[name]
        return JSONResponse(card(url) | {"name": name, "skills": skills})

    others = Route("/{name}/.well-known/agent-card.json", another_card)
    return Starlette(routes=[*routes.create_agent_card_routes(ours), *rpc, others])


def scripted(url):
    """An echo agent that costs almost nothing, and also obeys `hold`, `ask` and `chunks N`.

    A GET of /parent gives the handle of the next task that it is told to hold.
    """
    held = asyncio.Queue()

    async def results(text):
        ids = {"taskId": str(uuid.uuid4()), "contextId": "c"}
        working = {"state": "TASK_STATE_WORKING"}
        yield {"task": {"id": ids["taskId"], "contextId": "c", "status": working}}
        end = {"state": "TASK_STATE_COMPLETED"}
        if text == "hold":
            while await asyncio.sleep(30, True):  # as often as a proxy needs to hear something
                yield {"statusUpdate": ids | {"status": working}}
        elif text == "ask":
            asked = {"messageId": "q", "role": "ROLE_AGENT", "parts": [{"text": "Which one?"}]}
            end = {"state": "TASK_STATE_INPUT_REQUIRED", "message": asked}
        else:
            chunks = int(text.split()[1]) if text.startswith("chunks ") else 1
            for number in range(chunks):
                artifact = {"artifactId": "a", "name": "result", "parts": [{"text": text}]}
                yield {"artifactUpdate": ids | {"artifact": artifact, "append": number > 0}}
        yield {"statusUpdate": ids | {"status": end}}

    async def app(scope, receive, send):
        if scope["path"] == "/parent":
            await _start(send, 200, "text/plain")
            return await _write(send, await held.get(), more=False)
        if scope["method"] == "GET":
            await _start(send, 200, "application/json")
            return await _write(send, json.dumps(card(url)).encode(), more=False)
        request = json.loads(await _body(receive))
        await _start(send, 200, "text/event-stream")
        if (text := request["params"]["message"]["parts"][0]["text"]) == "hold":
            held.put_nowait(dict(scope["headers"]).get(b"trunkline-parent", b""))
        async for result in results(text):
            reply = json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result})
            await _write(send, f"data: {reply}\n\n".encode())
        return await _write(send, b"", more=False)

    return app


def provider(url):
    from tests.benchmarks.provider import events, replies

    released = asyncio.Event()

    async def app(scope, receive, send):
        if (path := scope["path"]) == "/release":
            released.set()
            await _start(send, 200, "text/plain")
        elif (body := json.loads(await _body(receive))).get("stream"):
            await _start(send, 200, "text/event-stream")
            async for event in events(path, body, released):
                await _write(send, event)
        else:
            await _start(send, 200, "application/json")
            return await _write(send, json.dumps(replies(path, body)[0]).encode(), more=False)
        return await _write(send, b"", more=False)

    return app


def httpx_proxy(url, upstream):
    import httpx

    client = httpx.AsyncClient(trust_env=False)

    async def app(scope, receive, send):
        options = {"content": await _body(receive), "headers": _passed_on(scope)}
        async with client.stream("POST", upstream, **options) as reply:
            await _start(send, reply.status_code, reply.headers["content-type"])
            async for chunk in reply.aiter_bytes():
                await _write(send, chunk)
        await _write(send, b"", more=False)

    return app


def aiohttp_proxy(url, upstream):
    from functools import cache

    import aiohttp

    client = cache(aiohttp.ClientSession)  # it must be made inside the loop

    async def app(scope, receive, send):
        options = {"data": await _body(receive), "headers": _passed_on(scope)}
        async with client().post(upstream, **options) as reply:
            await _start(send, reply.status, reply.headers["content-type"])
            async for chunk in reply.content.iter_any():
                await _write(send, chunk)
        await _write(send, b"", more=False)

    return app


def _passed_on(scope):
    wanted = (b"content-type", b"a2a-version")
    return {name.decode(): value.decode() for name, value in scope["headers"] if name in wanted}


async def _body(receive):
    body, event = b"", {"more_body": True}
    while event.get("more_body"):
        event = await receive()
        body += event.get("body", b"")
    return body


async def _start(send, status, content_type):
    headers = [(b"content-type", content_type.encode())]
    await send({"type": "http.response.start", "status": status, "headers": headers})


async def _write(send, body, *, more=True):
    await send({"type": "http.response.body", "body": body, "more_body": more})


if __name__ == "__main__":
    kind, port, *arguments = sys.argv[1:]
    kinds = sdk, scripted, provider, httpx_proxy, aiohttp_proxy
    make = {each.__name__: each for each in kinds}[kind]
    app = make(f"http://127.0.0.1:{port}/", *arguments)
    uvicorn.run(app, port=int(port), log_level="error", lifespan="off", timeout_keep_alive=75)
