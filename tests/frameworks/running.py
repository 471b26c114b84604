"""A framework's own server, in its own environment, as the agent `helpdesk` of a lab."""

import os
import shutil
import signal
import subprocess
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from tests.frameworks.model import scripted_model
from tests.support.client import http
from tests.support.lab import Lab, served
from tests.support.processes import free_port
from tests.support.waiting import eventually

HERE = Path(__file__).parent
IN_CI = ("agno", "agent_framework", "pydantic_ai", "javascript")
SECRET = "secret-of-helpdesk"
KEY = "key-of-the-gateway"
ASSISTANT = "7abd00a8-1324-546b-969f-fd2df8a31210"  # LangGraph makes it from the graph's name
PATHS = {"agno": "/a2a/agents/helpdesk", "langgraph": f"/a2a/{ASSISTANT}"}
SKILLS = {
    "agno": "helpdesk",
    "strands": "track",
    "adk": "helpdesk",
    "langgraph": f"{ASSISTANT}-main",
}
NO_TELEMETRY = {
    "AGENT_FRAMEWORK_USER_AGENT_DISABLED": "true",
    "AGNO_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
}


@dataclass(frozen=True)
class Recipe:
    framework: str
    module: str = "agent"
    stream: bool = False
    """Whether `STREAM` is set, for a recipe that reads it."""

    @property
    def param(self):
        words = [self.framework, self.module, "streaming" if self.stream else "agent"]
        marks = [] if self.framework in IN_CI else [pytest.mark.slow]
        return pytest.param(self, id=" ".join(w for w in words if w != "agent"), marks=marks)

    def command(self, port):
        home = HERE / self.framework
        if not any((home / each).exists() for each in (".venv", "node_modules")):
            pytest.skip(f"needs its environment: run scripts/install-frameworks {self.framework}")
        address = ["--host", "127.0.0.1", "--port", str(port)]
        if self.framework == "javascript":
            return ["node", home / "agent.mjs"]
        if self.framework == "langgraph":
            return [home / ".venv/bin/langgraph", "dev", "--no-browser", "--no-reload", *address]
        return [home / ".venv/bin/uvicorn", f"{self.module}:app", *address]


@asynccontextmanager
async def helpdesk_lab(recipe, folder, *others, entries=None, **fleet):
    """A lab in which all words go to the recipe's agent, and `others` are there for it to call.

    `entries` are more of the fleet file's, and the other keywords are `Lab.start`'s.
    """
    command = recipe.command(port := free_port())
    url, lab = f"http://127.0.0.1:{port}", Lab(folder)
    (home := folder / "helpdesk").mkdir()  # frameworks keep their state where they are started
    for file in (HERE / recipe.framework).iterdir():
        if file.suffix in (".py", ".json"):
            shutil.copy(file, home)
    lab.provider = scripted_model()
    async with served(lab.provider.app) as model:
        at = {"url": f"{model.url}/v1", "name": "gpt-4o", "key": KEY, "agents": ["helpdesk"]}
        fleet |= {"models": {"open": at}} if recipe.module == "metered" else {}
        settings = {
            "PATH": os.environ["PATH"],
            "HOME": str(home),
            "PORT": str(port),
            "OPENAI_BASE_URL": f"{model.url}/v1",
            "OPENAI_API_KEY": "scripted",
            "TRUNKLINE_GATEWAY": lab.url,
            "TRUNKLINE_NAME": "helpdesk",
            "TRUNKLINE_SECRET": SECRET,
        } | ({"STREAM": "1"} if recipe.stream else {})
        entry = {"url": url + PATHS.get(recipe.framework, ""), "secret": SECRET}
        rule = {"match": ".", "skill": f"helpdesk.{SKILLS.get(recipe.framework, 'default')}"}
        agents = dict(entries or {})
        agents["helpdesk"] = agents.get("helpdesk", {}) | entry
        count = len(others) + len(agents)
        try:
            await lab.start(*others, agents=agents, routing={"rules": [rule]}, **fleet)
            with _process(command, home, settings | NO_TELEMETRY) as process:
                await eventually(lambda: _answers(url, process))
                await lab.has_agents(count)
                yield lab
        finally:
            await lab.down()


async def counts_of(user, task):
    """Each model call's tokens in and out, and the trace's total."""
    steps = (await user.api("GET", f"/api/tasks/{task}/steps")).json()
    (root,) = (await user.api("GET", f"/api/tasks/{task}/trace")).json()["hops"]
    calls = [step for step in steps if step["kind"] == "model"]
    return [(call["input_tokens"], call["output_tokens"]) for call in calls], root["tokens"]


def text_of(artifacts):
    """As any A2A client reads them: one artifact's parts run together."""
    return "\n".join("".join(part.get("text", "") for part in each["parts"]) for each in artifacts)


@contextmanager
def _process(command, home, env):
    with (home / "log").open("w") as log:
        process = subprocess.Popen(
            command, cwd=home, env=env, stdout=log, stderr=log, start_new_session=True
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        print((home / "log").read_text()[-5000:])  # pytest shows it if the test failed


async def _answers(url, process):
    assert process.poll() is None, "the framework's server has stopped"
    with suppress(httpx.TransportError):
        async with http(url) as connection:
            return await connection.get("/no-such-page")
