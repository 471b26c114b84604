"""The recipe in docs/how-to/swap-framework.md, run as it is printed."""

import re

from tests.support.processes import ROOT, Up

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
    section = (ROOT / "docs/how-to/swap-framework.md").read_text().partition(f"\n## {heading}\n")[2]
    for kind, name in files.items():
        (folder / name).write_text(re.search(rf"```{kind}\n(.*?)```", section, re.DOTALL)[1])


async def test_an_existing_agent_is_wrapped_in_the_kit(tmp_path):
    save("Wrap an existing agent in the kit", tmp_path, python="wrapped.py", yaml="fleet.yaml")
    (tmp_path / "helpdesk.py").write_text(HELPDESK)
    with Up(tmp_path, "fleet.yaml") as fleet:
        task = await fleet.client("alice").send("how do I descale my kettle?")
    assert task.data == {"result": "alice asked: how do I descale my kettle?"}
