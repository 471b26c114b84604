"""A real llama.cpp server through the gateway. It fails unless the trace has that server's counts.

python -m tests.benchmarks.llama PATH_TO_LLAMA_SERVER MODEL.gguf
"""

import argparse
import asyncio
import json
import re
from pathlib import Path

from openai.lib.streaming.chat import ChatCompletionStreamState

from tests.benchmarks.rig import Rig, held_task, metered, wait_for_agents
from tests.support.processes import free_port
from trunkline.checks import load
from trunkline_caller import Fleet, serving

SECRET = "secret-of-echo"
TEMPLATE = Path(__file__).absolute().with_name("smollm2.jinja")
ASKED = {"role": "user", "content": "Call the track tool for parcel P7."}
SCHEMA = {"type": "object", "properties": {"parcel": {"type": "string"}}, "required": ["parcel"]}
TRACK = {"name": "track", "description": "Say where a parcel is."}
LIMITS = {"max_tokens": 48, "temperature": 0}


async def chat(client, stream):
    """A tool call, and then the answer to its result."""

    async def ask(messages, **options):
        options |= {"model": "chat", "messages": messages} | LIMITS
        if not stream:
            return (await client.chat.completions.create(**options)).choices[0].message
        state = ChatCompletionStreamState()
        async for chunk in await client.chat.completions.create(stream=True, **options):
            state.handle_chunk(chunk)
        return state.current_completion_snapshot.choices[0].message

    tools = [{"type": "function", "function": TRACK | {"parameters": SCHEMA}}]
    called = await ask([ASKED], tools=tools, tool_choice="required", parallel_tool_calls=False)
    call = called.tool_calls[0]
    function = {"name": call.function.name, "arguments": call.function.arguments}
    calls = [{"id": call.id, "type": "function", "function": function}]
    result = {"role": "tool", "tool_call_id": call.id, "content": "P7 is in Leeds"}
    answer = await ask([ASKED, {"role": "assistant", "tool_calls": calls}, result])
    return json.loads(call.function.arguments), answer.content


async def messages(client, stream):
    """The same, in Anthropic's format, which llama.cpp speaks too."""

    async def ask(messages, **options):
        options |= {"model": "messages", "messages": messages}
        options |= {"max_tokens": LIMITS["max_tokens"], "extra_body": LIMITS}
        if not stream:
            return (await client.messages.create(**options)).content
        async with client.messages.stream(**options) as events:
            return (await events.get_final_message()).content

    one_call = {"type": "any", "disable_parallel_tool_use": True}
    called = await ask([ASKED], tools=[TRACK | {"input_schema": SCHEMA}], tool_choice=one_call)
    call = next(block for block in called if block.type == "tool_use")
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "P7 is in Leeds"}
    said = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    answer = await ask([ASKED, *said])
    return call.input, "".join(block.text for block in answer if block.type == "text")


async def counted(http, llama):
    """The tokens that the server has read and written, from its own metrics."""
    text = await (await http.get(f"{llama.url}metrics")).text()
    names = "prompt_tokens_total", "tokens_predicted_total"
    return [int(float(re.search(rf"(?m)^llamacpp:{name} (\S+)", text)[1])) for name in names]


async def main(rig, options):
    port = free_port()
    command = [options.server.absolute(), "-m", options.model.absolute(), "--port", port]
    command += ["--host", "127.0.0.1", "--offline", "--chat-template-file", TEMPLATE, "--metrics"]
    # Its metrics leave out the tokens that it reads from its cache.
    llama = rig.start([*command, "--no-cache-prompt", "-t", 1, "-np", 1, "-c", 2048], port)
    at = {"url": f"{llama.url}v1", "name": "smollm2", "seconds": 900, "agents": ["echo"]}
    at["price"] = {"input": 0, "output": 0}
    models = {"chat": at, "messages": at | {"provider": "anthropic"}}
    agent = rig.server("scripted")
    gateway = wait_for_agents(rig.gateway(agent.url, more={"models": models}, secret=SECRET))
    fleet = Fleet(gateway.url, "echo", SECRET)
    async with load.session() as http, fleet.openai() as openai, fleet.anthropic() as anthropic:
        while (await http.get(f"{llama.url}health")).status != 200:  # noqa: ASYNC110
            await asyncio.sleep(0.5)
        task, parent = await held_task(http, gateway, agent)
        for talk, client in (chat, openai), (messages, anthropic):
            for stream in False, True:
                with serving(parent):
                    arguments, answer = await talk(client, stream)
                print(
                    f"{talk.__name__}, {stream=}: track({arguments}), then {answer!r}", flush=True
                )
        steps = await http.get(f"{gateway.url}api/tasks/{task}/steps", headers=gateway.headers)
        calls = [step for step in await steps.json() if step["kind"] == "model"]
        ours = [sum(call[f"{way}_tokens"] for call in calls) for way in ("input", "output")]
        theirs, total = await counted(http, llama), await metered(http, gateway, task)
    print(f"{len(calls)} calls. In and out: {ours} in the trace, and {theirs} at llama.cpp")
    assert (ours, total) == (theirs, sum(theirs))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("server", type=Path)
    parser.add_argument("model", type=Path)
    with Rig() as rig:
        asyncio.run(main(rig, parser.parse_args()))
