"""A call that skips the SDK's transport is answered as that transport would answer it."""

from tests.support.bare import Bare
from tests.support.mcp_client import NEW, OLD, session_headers

SCHEMA = {"type": "object", "properties": {"order": {"type": "string", "x-mcp-header": "Order"}}}
META = {"protocolVersion": NEW, "clientCapabilities": {}}
CHANGES = [
    ({}, {}),
    ({"Mcp-Param-Order": "another"}, {}),
    ({"Mcp-Name": "another"}, {}),
    ({"Mcp-Method": "tools/list"}, {}),
    ({"Mcp-Name": "unknown"}, {"name": "unknown"}),
    ({"Accept": "text/html"}, {}),
    ({}, {"name": 7}),
    ({}, {"arguments": ["W1"]}),
    ({}, {"requestState": 7}),
    ({}, {"requestState": "made up"}),
    ({}, {"_meta": {}}),
]


async def test_sound_and_odd_calls_get_the_same_answers_either_way(lab):
    skills = {"run": {"effect": "read", "input_schema": SCHEMA}}
    await lab.start(Bare("shop"), agents={"shop": {"skills": skills}})
    user = lab.client()
    usual = await session_headers(user)
    usual |= {"Mcp-Method": "tools/call", "Mcp-Name": "shop_run", "Mcp-Param-Order": "W1"}
    meta = {f"io.modelcontextprotocol/{key}": value for key, value in META.items()}
    params = {"name": "shop_run", "arguments": {"order": "W1"}, "_meta": meta}

    async def answer(headers, changed):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params | changed}
        response = await user.api("POST", "/mcp", json=call, headers=usual | headers)
        reply = response.json() if response.content else {}
        reply.get("result", {}).get("_meta", {}).pop("trunkline/task", None)
        return response.status_code, reply

    for protocol in OLD, NEW:
        version = {"MCP-Protocol-Version": protocol}
        for headers, changed in CHANGES:
            by_the_sdk = {"Content-Type": "application/json; charset=utf-8"}
            expected = await answer(version | headers | by_the_sdk, changed)
            assert await answer(version | headers, changed) == expected, (
                protocol,
                headers,
                changed,
            )
        assert (await answer(version, {}))[1]["result"]["structuredContent"] == {"order": "W1"}
