"""The manual shows the code and the versions that the matrix runs."""

import asyncio
import json
import os
import re
import subprocess

from tests.frameworks.running import HERE, SECRET
from tests.support.bare import Bare
from tests.support.manual import block_with, blocks, text_of

JOINING, CALLING = PAGES = "docs/how-to/add-existing-agent.md", "docs/how-to/call-the-fleet.md"


def test_the_recipes_are_the_files_that_are_run():
    patterns = "*/*.py", "*/*.mjs", "*/langgraph.json"
    files = [file.read_text() for pattern in patterns for file in HERE.glob(pattern)]
    kinds = "python", "js", "json"
    shown = [block for page in PAGES for kind in kinds for block in blocks(page, kind)]
    shown.remove(block_with(JOINING, "python", "Guard"))
    assert sorted(shown) == sorted(files)


def test_the_versions_are_those_that_are_pinned():
    pinned = {pin for file in HERE.glob("*/requirements.txt") for pin in file.read_text().split()}
    packages = json.loads((HERE / "javascript/package.json").read_text())["dependencies"]
    pinned |= {f"{name}@{version}" for name, version in packages.items()}
    shown = set(re.findall(r"`(\S+(?:==|@)\d\S*)`", text_of(JOINING)))
    assert shown and shown <= pinned


def test_three_frameworks_call_the_fleet_in_five_lines_besides_imports():
    lengths = [
        len(re.findall(r"(?m)^(?!from |import ).+", file.read_text()))
        for file in HERE.glob("*/caller.py")
    ]
    assert sum(length <= 5 for length in lengths) >= 3


async def test_the_two_headers_are_enough_under_the_policy_that_is_shown(lab):
    curl = block_with(CALLING, "sh", "curl")

    async def call_orders(turn):
        env = {"TRUNKLINE_NAME": "helpdesk", "TRUNKLINE_SECRET": SECRET, "PARENT": turn.parent}
        env |= {"TRUNKLINE_GATEWAY": lab.url, "PATH": os.environ["PATH"]}
        printed = await asyncio.to_thread(subprocess.check_output, curl, shell=True, env=env)
        await turn.answer(json.loads(printed)["result"]["task"]["status"]["state"])

    entries = {
        "helpdesk": {"allow": ["customer"]},
        "orders": {"skills": {"run": {"effect": "read"}}},
    }
    (policy,) = blocks(CALLING, "cedar")
    await lab.start(Bare("helpdesk", call_orders), Bare("orders"), policy=policy, agents=entries)
    assert (await lab.client(door="helpdesk").send("hello")).text == "TASK_STATE_COMPLETED"
    assert (await lab.client(door="orders").send("hello")).state == "REJECTED"
