"""The manual's Presidio recipe, with real processes. No masked value is found anywhere after it."""

import json
import subprocess

import pytest
import yaml

from tests.support import otlp
from tests.support.chat import Chat
from tests.support.manual import blocks
from tests.support.processes import ROOT, Up, free_port
from tests.support.waiting import eventually, until

pytestmark = pytest.mark.slow
RECIPE = ROOT / "services/presidio_guardrail"
FROM_THE_USER = {
    "ana@example.com": "<EMAIL_ADDRESS>",
    "bo@payroll.internal": "<EMAIL_ADDRESS>",
    "4111 1111 1111 1111": "<CREDIT_CARD>",
    "GB82 WEST 1234 5698 7654 32": "<IBAN_CODE>",
    "536-90-4399": "<US_SSN>",
    "+44 20 7946 0958": "<PHONE_NUMBER>",
}
FROM_THE_AGENT = "manager.on.file@example.org"
AGENT = f'''
from trunkline import Agent, Call

agent = Agent("desk", "A help desk")


@agent.skill(effect="read")
async def note(call: Call) -> str:
    """Take a note."""
    await call.artifact("copy", "Copied to {FROM_THE_AGENT[:12]}", more=True)
    await call.artifact("copy", "{FROM_THE_AGENT[12:]}")
    return f"Noted: {{call.text}}"
'''
# Any connection that the adapter tried to make would fail its check.
OFFLINE = """
import sys, uvicorn
def refuse(event, arguments):
    if event == "socket.connect" or (event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1"):
        raise SystemExit(event)
sys.addaudithook(refuse)
uvicorn.run("guardrail:app", port=int(sys.argv[1]), loop="asyncio")
"""


@pytest.fixture
def presidio(tmp_path):
    if not (python := RECIPE / ".venv/bin/python").exists():
        pytest.skip("needs the environment that docs/how-to/add-guardrail.md describes")
    url, command = f"http://127.0.0.1:{(port := free_port())}", [python, "-c", OFFLINE, str(port)]
    with (
        (log := tmp_path / "presidio.log").open("w") as out,
        subprocess.Popen(command, cwd=RECIPE, stdout=out, stderr=out) as process,
    ):
        try:
            until(lambda: "Uvicorn running" in log.read_text() or process.poll() is not None)
            yield url
        finally:
            process.kill()


async def test_no_database_dump_log_trace_or_span_has_a_masked_value(tmp_path, presidio, location):
    (listed,) = yaml.safe_load(blocks("docs/how-to/add-guardrail.md", "yaml")[0])["guardrails"]
    listed["url"] = listed["url"].replace("http://127.0.0.1:8100", presidio)
    agents = {"desk": {"run": "desk:agent", "allow": ["customer"]}}
    fleet_file = {"agents": agents, "guardrails": [listed], "routing": {"encoder": "none"}}
    (file := tmp_path / "trunkline.yaml").write_text(yaml.safe_dump(fleet_file))
    (tmp_path / "desk.py").write_text(AGENT)
    words, masked = "; ".join(FROM_THE_USER), "; ".join(FROM_THE_USER.values())

    with otlp.receiver(tmp_path) as spans:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": spans.url, "OTEL_BSP_SCHEDULE_DELAY": 100}
        env |= {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true"}
        env |= {"TRUNKLINE_LOG": "debug", "TRUNKLINE_DATABASE": location.url}
        with Up(tmp_path, file, env) as fleet:
            task = await (user := fleet.client("alice")).send(words, skill="desk.note")
            assert task.text == f"Noted: {masked}"
            assert task.json["artifacts"][0]["parts"] == [{"text": "Copied to <EMAIL_ADDRESS>"}]
            assert masked in await Chat(user, "desk", stream=True).say(words)
            trace = (await user.api("GET", f"/api/tasks/{task.id}/trace")).json()
            assert [each["outcome"] for each in trace["hops"][0]["guardrails"]][:2] == [
                "masked"
            ] * 2
            await eventually(lambda: {"gateway", "desk"} <= {s.service for s in spans.spans()})
            fleet.stop()

    files = [*tmp_path.glob("*.log"), *fleet.data.rglob("*")]
    kept = b"".join(each.read_bytes() for each in files if each.is_file())
    kept += json.dumps(trace).encode()
    if location.url:
        kept += subprocess.run(["pg_dump", location.url], capture_output=True, check=True).stdout
    for value in "<CREDIT_CARD>", *FROM_THE_USER:
        is_there = any(form.encode() in kept for form in (value, value.encode().hex()))
        assert is_there == (value == "<CREDIT_CARD>"), value
    gateways = b"".join(f.read_bytes() for f in (fleet.data / "gateway").rglob("*") if f.is_file())
    assert FROM_THE_AGENT.encode() not in gateways
