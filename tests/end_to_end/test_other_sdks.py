"""Software that we did not write: the JavaScript client, and a2a-sdk 0.3 on both sides."""

import asyncio
import json
import subprocess
from contextlib import contextmanager

import pytest
from starlette.responses import Response

from tests.support.client import INTERFACES
from tests.support.lab import served
from tests.support.mirror import mirror
from tests.support.processes import ROOT, free_port
from tests.support.waiting import PATIENCE

JAVASCRIPT, OLD = ROOT / "tests/support/a2a_js", ROOT / "tests/support/a2a_0_3"
PEER = [OLD / ".venv/bin/python", OLD / "peer.py"]
STATES = ["input_required", "completed", "canceled"]


async def report(*command):
    options = {"capture_output": True, "text": True, "timeout": PATIENCE * 2}
    done = await asyncio.to_thread(subprocess.run, command, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def everything_to(skill):
    return {"rules": [{"match": "", "skill": skill}]}


async def test_the_javascript_client_converses_over_every_binding_and_version(lab):
    if not (JAVASCRIPT / "node_modules").exists():
        pytest.skip("needs its SDK: npm install --prefix tests/support/a2a_js")
    grpc = {"listen": f"127.0.0.1:{free_port()}"}
    async with served(Response()) as hook:
        await lab.start(mirror(), grpc=grpc, routing=everything_to("a.run"), push_urls=[hook.url])
        tokens = map(lab.token, ["alice", "bob"])
        seen = await report("node", JAVASCRIPT / "client.mjs", lab.url, *tokens, hook.url)
    expected = {
        "states": [f"TASK_STATE_{state.upper()}" for state in STATES],
        "streamed": True,
        "answer": "the blue one",
        "cancelsOnce": True,
        "followed": ["one", "two"],
        "story": ["one", "two"],
        "file": [255, 128, 0],
        "keptOut": [True] * 3,
        "push": [hook.url, 1, 0],
    }
    assert set(seen) == {"from its URL", *map(" ".join, INTERFACES)}
    for way, found in seen.items():
        wanted = expected | ({} if way.endswith("0.3") else {"pages": [2, 1]})
        # The SDKs disagree on these in 0.3, and docs/reference/a2a.md says how.
        if way in ("GRPC 0.3", "HTTP+JSON 0.3"):
            assert "must be base64" in found.pop("sendAFile")
            del wanted["file"]
        if way == "HTTP+JSON 0.3":
            assert "Status: 400" in found.pop("push")
            del wanted["push"]
        assert found == wanted, way


@contextmanager
def old_agent(binding):
    if not PEER[0].exists():
        pytest.skip("needs a2a-sdk 0.3 in tests/support/a2a_0_3/.venv")
    port = free_port()
    with subprocess.Popen([*PEER, "agent", binding, str(port)]) as process:
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.parametrize("binding", ["JSONRPC", "HTTP+JSON", "GRPC"])
async def test_a_0_3_agent_serves_clients_of_both_versions(lab, binding):
    with old_agent(binding) as url:
        grpc = {"listen": f"127.0.0.1:{free_port()}"}
        await lab.start(agents={"old": {"url": url}}, grpc=grpc, routing=everything_to("old.run"))
        await lab.has_agents(1)
        asked = await lab.client().send("ask")
        assert (await lab.client().send("this one", task=asked)).text == "this one"
        seen = await report(*PEER, "client", binding, lab.url, lab.token("alice"))
    assert seen == {"states": STATES, "streamed": True, "answer": "the blue one"}
