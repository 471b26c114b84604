"""A scripted provider that costs almost nothing, in OpenAI's chat format and in Anthropic's.

The last message's first word is an order: `paced` streams a token every 5 ms, and `held` sends
one token and then waits for a POST to /release. Any other stream is sent as fast as it is read.
"""

import asyncio
import json

EVENTS, WORD, INPUT_TOKENS = 200, "word ", 250
_PACE_SECONDS = 0.005


def replies(path, body):
    """The whole reply, and the events that come before, as and after each of its tokens."""
    text, about = WORD * EVENTS, {"id": "r1", "model": body["model"]}
    if path.endswith("/messages"):
        usage = {"input_tokens": INPUT_TOKENS, "output_tokens": EVENTS}
        message = about | {"type": "message", "role": "assistant", "usage": usage}
        block, end = {"type": "text", "text": ""}, {"stop_reason": "end_turn"}
        delta = {"type": "text_delta", "text": WORD}
        return (
            message | end | {"content": [block | {"text": text}]},
            _named("message_start", message=message | {"content": []})
            + _named("content_block_start", index=0, content_block=block),
            _named("content_block_delta", index=0, delta=delta),
            _named("content_block_stop", index=0)
            + _named("message_delta", delta=end, usage={"output_tokens": EVENTS})
            + _named("message_stop"),
        )
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": EVENTS}
    usage["total_tokens"] = INPUT_TOKENS + EVENTS
    about |= {"created": 1, "object": "chat.completion"}
    chunk, stop = about | {"object": "chat.completion.chunk"}, {"index": 0, "finish_reason": "stop"}
    said = stop | {"message": {"role": "assistant", "content": text}}
    return (
        about | {"choices": [said], "usage": usage},
        _data(chunk | {"choices": [{"index": 0, "delta": {"role": "assistant"}}]}),
        _data(chunk | {"choices": [{"index": 0, "delta": {"content": WORD}}]}),
        _data(chunk | {"choices": [stop | {"delta": {}}]})
        + _data(chunk | {"choices": [], "usage": usage})
        + b"data: [DONE]\n\n",
    )


async def events(path, body, released):
    _, before, token, after = replies(path, body)
    said = json.dumps(body["messages"][-1]["content"])
    yield before
    for number in range(EVENTS):
        yield token.replace(WORD.encode(), f"{WORD}{number}".encode())  # LiteLLM stops a repetition
        if '"paced' in said:
            await asyncio.sleep(_PACE_SECONDS)
        elif '"held' in said and number == 0:
            released.clear()
            await released.wait()
    yield after


def _data(event):
    return f"data: {json.dumps(event)}\n\n".encode()


def _named(name, **event):
    return f"event: {name}\n".encode() + _data({"type": name} | event)
