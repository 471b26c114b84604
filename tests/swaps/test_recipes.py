"""The recipes in docs/swaps.md, run as they are printed."""

import asyncio
import re

from tests.support.processes import ROOT, Up, free_port
from tests.swaps.running import SECRET, SWAPS, guarded, local, wait_for_every_agent

HELPDESK = """
from pydantic_ai import Agent
from pydantic_ai.messages import ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

def scripted(messages, info):
    return ModelResponse([TextPart(f"{info.instructions} {messages[-1].parts[-1].content}")])

helpdesk = Agent(FunctionModel(scripted), deps_type=str)

@helpdesk.instructions
def customer(context):
    return f"{context.deps} asked:"
"""


def save(heading, folder, **files):
    """Each kind of code block in that section, to the file named for it."""
    section = (ROOT / "docs/swaps.md").read_text().partition(f"\n## {heading}\n")[2]
    for kind, name in files.items():
        (folder / name).write_text(re.search(rf"```{kind}\n(.*?)```", section, re.DOTALL)[1])


async def test_an_existing_agent_is_wrapped_in_the_kit(tmp_path):
    save("Wrapping an existing agent in the kit", tmp_path, python="wrapped.py", yaml="fleet.yaml")
    (tmp_path / "helpdesk.py").write_text(HELPDESK)
    with Up(tmp_path, "fleet.yaml") as fleet:
        task = await fleet.client("alice").send("how do I descale my kettle?")
    assert task.data == {"result": "alice asked: how do I descale my kettle?"}


async def test_an_adk_agent_calls_the_fleet_for_each_of_its_users(tmp_path):
    files = {"python": "concierge.py", "yaml": "fleet.yaml", "cedar": "concierge.cedar"}
    save("Calling the fleet from ADK", tmp_path, **files)
    port = free_port()
    uvicorn = ["sh", "-c", 'exec "$0" -m uvicorn concierge:app --app-dir "$1" --port "$PORT"']
    command = [*uvicorn, SWAPS / "adk/.venv/bin/python", tmp_path]
    env = {"CONCIERGE_URL": local(port), "CONCIERGE_SECRET": SECRET}
    with Up(tmp_path, "fleet.yaml", env) as fleet, guarded(command, port, fleet.url, "concierge"):
        wait_for_every_agent(fleet)
        alices, bobs = await asyncio.gather(
            *(
                fleet.client(who, door="concierge").send("show my orders")
                for who in ("alice", "bob")
            )
        )
    assert [order["order_id"] for order in bobs.data["orders"]] == ["#W2000001"]
    assert alices.data["orders"][0]["order_id"] == "#W1000001"
    assert [source["skill"] for source in alices.provenance["sources"]] == ["orders.list"]
