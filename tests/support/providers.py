"""A loopback server that speaks OpenAI's and Anthropic's wire formats, streamed or whole."""

import json
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route


@dataclass
class Says:
    text: str = ""
    tool: str = ""
    arguments: str = "{}"
    cut_short: bool = False
    breaks_off: bool = False
    """The connection drops after the first word of a stream."""
    ending: str | None = ""
    """The finish reason, if not the usual one. With None, it gives none."""
    refusal: str = ""
    number: int = 1
    """Goes into the ids of OpenAI's completion and of its tool call."""
    signature: str = ""
    """Of its reasoning: on the tool call as Gemini puts it, or on Anthropic's thinking block."""
    cached: int = 0
    """Of the 30 tokens that it read."""

    @property
    def pieces(self):
        first, space, rest = self.text.partition(" ")
        return list(filter(None, [first, space + rest]))


class Provider:
    """Its replies are `Says`, a `Response`, or an async function that gives one. The last stays."""

    def __init__(self, *replies):
        self.replies, self.bodies, self.headers, self.urls = list(replies), [], [], []
        paths = "/v1/chat/completions", "/v1/messages"
        self.app = Starlette(routes=[Route(path, self._answer, methods=["POST"]) for path in paths])

    async def _answer(self, request):
        self.bodies.append(body := await request.json())
        self.headers.append(request.headers)
        self.urls.append(request.url)
        reply = self.replies.pop(0) if len(self.replies) > 1 else self.replies[0]
        if not isinstance(reply, Says | Response):
            reply = await reply(body)
        if isinstance(reply, Response):
            return reply
        anthropic = request.url.path.endswith("messages")
        if not body.get("stream"):
            whole = (_message if anthropic else _completion)(reply)
            return Response(json.dumps(whole), media_type="application/json")
        events = (_message_events if anthropic else _completion_events)(reply)
        return StreamingResponse(_sent(events, reply), media_type="text/event-stream")


async def _sent(events, says):
    for event in events:
        name = f"event: {event['type']}\n" if "type" in event else ""
        yield f"{name}data: {json.dumps(event)}\n\n"
        if says.breaks_off and says.pieces[0] in json.dumps(event):
            raise ConnectionAbortedError


_OPENAI = {"created": 1, "model": "m"}


def _finish_reason(says):
    if says.ending != "":
        return says.ending
    return "length" if says.cut_short else "tool_calls" if says.tool else "stop"


def _function_call(says, arguments):
    function = {"name": says.tool, "arguments": arguments}
    call = {"index": 0, "id": f"call_{says.number}", "type": "function", "function": function}
    signed = {"extra_content": {"google": {"thought_signature": says.signature}}}
    return call | (signed if says.signature else {})


def _openai_usage(says):
    cached = {"prompt_tokens_details": {"cached_tokens": says.cached}} if says.cached else {}
    return {"prompt_tokens": 30, "completion_tokens": 7, "total_tokens": 37} | cached


def _completion(says):
    message = {"role": "assistant", "content": says.text or None, "refusal": says.refusal or None}
    if says.tool:
        message["tool_calls"] = [_function_call(says, says.arguments)]
    choice = {"index": 0, "message": message, "finish_reason": _finish_reason(says)}
    whole = _OPENAI | {"id": f"c{says.number}", "object": "chat.completion"}
    return whole | {"choices": [choice], "usage": _openai_usage(says)}


def _completion_events(says):
    chunk = _OPENAI | {"id": f"c{says.number}", "object": "chat.completion.chunk"}
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in says.pieces)]
    if says.refusal:
        deltas.append({"refusal": says.refusal})
    if says.tool:
        deltas.append({"tool_calls": [_function_call(says, says.arguments[:3])]})
        deltas.append({"tool_calls": [{"index": 0, "function": {"arguments": says.arguments[3:]}}]})
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta}]}
    if (reason := _finish_reason(says)) is None:
        return
    last = {} if reason == "content_filter" else {"delta": {}}  # as Azure's filter sends it
    yield chunk | {"choices": [{"index": 0, "finish_reason": reason} | last]}
    yield chunk | {"choices": [], "usage": _openai_usage(says)}


def _stop_reason(says):
    if says.ending != "":
        return says.ending
    if says.refusal:
        return "refusal"
    return "max_tokens" if says.cut_short else "tool_use" if says.tool else "end_turn"


def _message(says):
    content = [{"type": "text", "text": says.text}] if says.text else []
    if says.signature:
        content.insert(0, {"type": "thinking", "thinking": "Hmm.", "signature": says.signature})
    cached = {"cache_read_input_tokens": says.cached} if says.cached else {}
    if says.tool:
        use = {"id": "call_1", "name": says.tool, "input": json.loads(says.arguments)}
        content.append({"type": "tool_use"} | use)
    return {
        "id": "m1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": content,
        "stop_reason": _stop_reason(says),
        "usage": {"input_tokens": 30 - says.cached, "output_tokens": 7} | cached,
    }


def _message_events(says):
    whole = _message(says)
    begun = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
    yield {"type": "message_start", "message": whole | begun}
    for index, block in enumerate(whole["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": p} for p in says.pieces]
        elif block["type"] == "thinking":
            empty = {"thinking": "", "signature": ""}
            deltas = [{"type": f"{field}_delta", field: block[field]} for field in empty]
        else:
            halves = says.arguments[:3], says.arguments[3:]
            deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves]
            empty = {"input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    if whole["stop_reason"] is None:
        return
    ending = {"delta": {"stop_reason": whole["stop_reason"]}, "usage": {"output_tokens": 7}}
    yield {"type": "message_delta"} | ending
    yield {"type": "message_stop"}
