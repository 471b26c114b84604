"""A provider of all four formats that keeps its own books, behind a gateway."""

import asyncio
import json
from contextlib import asynccontextmanager

import httpx
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from tests.support.bare import Bare
from tests.support.lab import served
from tests.support.waiting import PATIENCE

KEY = "sk-provider-0123456789abcdef"
PRICE = {"input": 2, "output": 10, "cached": "0.5", "cache_write": 3, "reasoning": 20}
HELLO = [{"role": "user", "content": "Hello"}]
LIMITS = "max_tokens", "max_completion_tokens", "max_output_tokens"


class Upstream:
    """It writes `words` words, a token each, or as many as the limit allows.

    Each of `faults` is a `Response`, or an async function that gives one, and answers one call.
    A stream stops after its first word until `go` is set, and then breaks off if `breaks`.
    """

    def __init__(self):
        self.requests, self.billed, self.faults = [], [], []
        self.words, self.breaks, self.usage = 5, False, None
        self.go = asyncio.Event()
        self.go.set()
        self.app = Starlette(routes=[Route("/{path:path}", self._answer, methods=["POST"])])

    @property
    def bodies(self):
        return [body for _, body in self.requests]

    async def _answer(self, request):
        self.requests.append((request, body := json.loads(raw := await request.body())))
        if self.faults:
            fault = self.faults.pop(0)
            return fault if isinstance(fault, Response) else await fault()
        limit = min([self.words, *(body[key] for key in LIMITS if body.get(key))])
        kind = request.url.path.rpartition("/")[2]
        read, written = len(raw) // 4, 0 if kind == "embeddings" else limit
        self.billed.append(read + written)
        whole, events = _FORMATS[kind](body, read, ["word "] * written)
        whole["usage"] = self.usage or whole["usage"]
        if not body.get("stream"):
            await self.go.wait()
            return JSONResponse(whole | {"x_new": {"kept": True}})
        return StreamingResponse(self._sent(events()), media_type="text/event-stream")

    async def _sent(self, events):
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            yield f"{name}data: {event if event == '[DONE]' else json.dumps(event)}\n\n"
            if "word " in str(event):
                await self.go.wait()
                if self.breaks:
                    return


def _chat(body, read, words):
    usage = {"prompt_tokens": read, "completion_tokens": len(words)}
    top = {"id": "c1", "created": 1, "model": body["model"]}
    message = {"role": "assistant", "content": "".join(words)}
    choice = {"index": 0, "finish_reason": "stop"}
    whole = top | {"object": "chat.completion", "choices": [choice | {"message": message}]}

    def events():
        chunk = top | {"object": "chat.completion.chunk"}
        for word in words:
            yield chunk | {"choices": [{"index": 0, "delta": {"content": word}}]}
        yield chunk | {"choices": [choice | {"delta": {}}]}
        if body.get("stream_options", {}).get("include_usage"):
            yield chunk | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"

    whole["usage"] = usage
    return whole, events


def _responses(body, read, words):
    text = {"type": "output_text", "text": "".join(words), "annotations": []}
    item = {"type": "message", "id": "m1", "role": "assistant", "content": [text]}
    whole = {"id": "r1", "object": "response", "model": body["model"], "output": [item]}
    whole["usage"] = {"input_tokens": read, "output_tokens": len(words)}

    def events():
        yield {"type": "response.created", "response": whole | {"output": [], "usage": None}}
        yield from ({"type": "response.output_text.delta", "delta": word} for word in words)
        yield {"type": "response.completed", "response": whole}

    return whole, events


def _embeddings(body, read, words):
    data = [{"object": "embedding", "index": 0, "embedding": [0.25, 0.5]}]
    return {"object": "list", "data": data, "usage": {"prompt_tokens": read}}, None


def _messages(body, read, words):
    whole = {"id": "m1", "type": "message", "role": "assistant", "model": body["model"]}
    whole |= {"content": [{"type": "text", "text": "".join(words)}], "stop_reason": "end_turn"}
    whole["usage"] = {"input_tokens": read, "output_tokens": len(words)}

    def events():
        usage, block = whole["usage"], {"index": 0}
        begun = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": whole | begun}
        yield block | {"type": "content_block_start", "content_block": {"type": "text", "text": ""}}
        for word in words:
            delta = {"type": "text_delta", "text": word}
            yield block | {"type": "content_block_delta", "delta": delta}
        yield block | {"type": "content_block_stop"}
        for reason, count in (None, 2), ("end_turn", usage["output_tokens"]):
            counts = {"output_tokens": count, "input_tokens": None}
            yield {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": counts}
        yield {"type": "message_stop"}

    return whole, events


_FORMATS = {
    "completions": _chat,
    "responses": _responses,
    "embeddings": _embeddings,
    "messages": _messages,
}


def models_at(url, **more):
    entry = {"url": f"{url}/v1", "key": KEY, "agents": ["hr"], "price": PRICE, "retries": 0}
    models = {
        "open": entry | {"name": "their-model"},
        "claude": entry | {"name": "their-claude", "provider": "anthropic"},
    }
    return models | {name: models.get(name, models["open"]) | own for name, own in more.items()}


async def _until_done(turn):
    turn.done = asyncio.Event()
    await turn.done.wait()
    await turn.answer("done")


class Metered:
    """A lab with the stock agents `hr` and `it`, whose tasks stay open for calls to models."""

    def __init__(self, lab, upstream, http):
        self.lab, self.upstream, self.http = lab, upstream, http
        self.base = f"{lab.url}/models"

    async def task(self, user="alice", *roles, agent="hr"):
        """A new task's id, and the header with which its agent calls for it."""
        await self.lab.client(user, *roles).send("Hello", skill=f"{agent}.run", immediately=True)
        turn = await self.lab.agents[agent].arrivals.get()
        return turn.parent.partition(".")[0], {"Trunkline-Parent": turn.parent}

    def request(self, parent=None, path="chat/completions", agent="hr", at=None, **body):
        name = "claude" if path == "messages" else "open"
        given = {"messages": HELLO} if path in ("chat/completions", "messages") else {"input": "Hi"}
        return self.http.build_request(
            "POST",
            f"{at or self.lab.url}/models/v1/{path}",
            content=json.dumps({"model": name} | given | body),
            headers={"Authorization": f"Bearer {agent}:secret-of-{agent}"} | (parent or {}),
        )

    async def call(self, *arguments, **options):
        return await self.http.send(self.request(*arguments, **options))

    async def get(self, path, role="operator", **query):
        response = await self.lab.client("olga", role).api("GET", path, params=query)
        return response.raise_for_status().json()

    async def trace(self, task):
        return await self.get(f"/api/tasks/{task}/trace")

    async def calls(self):
        return (await self.get("/api/model-calls"))[::-1]


@asynccontextmanager
async def metered(lab, models=None, **fleet):
    upstream = Upstream()
    limits = httpx.Limits(max_connections=None)
    async with (
        served(upstream.app) as server,
        httpx.AsyncClient(timeout=PATIENCE, limits=limits, trust_env=False) as http,
    ):
        upstream.url = server.url
        agents = Bare("hr", _until_done), Bare("it", _until_done)
        await lab.start(*agents, models=models_at(server.url, **models or {}), **fleet)
        yield Metered(lab, upstream, http)
