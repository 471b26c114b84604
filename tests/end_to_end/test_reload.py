"""Editing a fleet that `trunkline up` is running, with `--reload` and without."""

from contextlib import suppress

import psutil

from tests.support.processes import Up
from tests.support.waiting import eventually

AGENT = """
from trunkline import Agent, Call
from {words} import WORD

agent = Agent("any", "Says a word")

@agent.skill(effect="read")
async def say(call: Call) -> str:
    return WORD

@agent.skill(effect="read")
async def ask(call: Call) -> str:
    return await call.ask("Well?")
"""
FLEET = "routing: {encoder: none}\nagents:\n  one: {run: 'one:agent', allow: [customer]}\n"
SECOND = "  two: {run: 'two:agent', allow: [customer]}\n"


class Editing(Up):
    def pids(self):
        found = {}
        for each in self.children():
            with suppress(psutil.NoSuchProcess, IndexError):  # it is just ending
                found[" ".join(each.cmdline()).split()[5].rpartition("/")[2]] = each.pid
        return found

    async def edit(self, file, text, *expected):
        """What is logged from the edit on, once that has each of the expected lines."""
        start = len(self.log.read_text())
        (self.folder / file).write_text(text)
        await eventually(lambda: all(line in self.log.read_text()[start:] for line in expected))
        return self.log.read_text()[start:]

    async def says(self, agent, word):
        async def said():
            return (await self.client("alice").send(skill=f"{agent}.say")).text == word

        await eventually(said)

    async def refuses(self, agent):
        return "has left the fleet" in (await self.client("alice").send(skill=f"{agent}.say")).text


class Reloading(Editing):
    def _spawn(self, arguments, env, stdout=None):
        return super()._spawn([*arguments, "--reload"], env, stdout)


def write_fleet(folder):
    for name in "one", "two":
        (folder / name).mkdir()
        (folder / name / "__init__.py").write_text(AGENT.format(words=f"{name}.words"))
        (folder / name / "words.py").write_text(f"WORD = '{name}'")
    (folder / "trunkline.yaml").write_text(FLEET)


async def test_up_starts_an_added_service_and_stops_a_removed_one_once_it_has_drained(tmp_path):
    write_fleet(tmp_path)
    with Editing(tmp_path, "trunkline.yaml") as fleet:
        first = fleet.pids()
        await fleet.edit("trunkline.yaml", FLEET + "oops: 1", "last good fleet", "oops: unknown")
        log = await fleet.edit("trunkline.yaml", FLEET + SECOND, "two is ready")
        assert "ERROR" not in log
        await fleet.says("two", "two")

        waiting = await fleet.client("alice").send(skill="two.ask")
        await fleet.edit("trunkline.yaml", FLEET)
        await eventually(lambda: fleet.refuses("two"))
        assert (await fleet.client("alice").send("this", task=waiting)).text == "this"
        await eventually(lambda: fleet.pids() == first)

        with_env = FLEET.replace("allow:", "env: {MORE: much}, allow:")
        await fleet.edit("trunkline.yaml", with_env, "to take up the settings of one")
        assert fleet.pids() == first


async def test_an_added_service_that_cannot_start_is_tried_again_with_no_reload(tmp_path):
    write_fleet(tmp_path)
    (tmp_path / "two" / "words.py").write_text("WORD = (")
    with Editing(tmp_path, "trunkline.yaml") as fleet:
        await fleet.edit("trunkline.yaml", FLEET + SECOND, "two could not start")

        async def is_down():
            listed = await fleet.client("olga", "operator").api("GET", "/agents")
            return {each["name"]: each["health"] for each in listed.json()}.get("two") == "down"

        await eventually(is_down)
        await fleet.edit("two/words.py", "WORD = 'mended'")
        await fleet.says("two", "mended")


async def test_an_edit_restarts_what_it_bears_on_and_a_mistake_stops_nothing_else(tmp_path):
    write_fleet(tmp_path)
    (tmp_path / "trunkline.yaml").write_text(FLEET + SECOND)
    with Reloading(tmp_path, "trunkline.yaml") as fleet:
        first = fleet.pids()
        await fleet.edit("one/words.py", "WORD = (", "SyntaxError", "one could not start")
        await fleet.says("two", "two")
        log = await fleet.edit("one/words.py", "from common import WORD", "one could not start")
        assert "SyntaxError" not in log
        assert first.keys() - dict(fleet.pids().items() & first.items()).keys() == {"one:agent"}

        await fleet.edit("common.py", "WORD = 'mended'", "one is ready", "two is ready")
        await fleet.says("one", "mended")
        await fleet.edit(
            "trunkline.yaml", FLEET + "push_urls: ['http://127.0.0.1:1']", "gateway is ready"
        )
        children = fleet.children()
        assert fleet.stop() == 0
        assert not any(child.is_running() for child in children)


BREAKS_THE_FLEET_FILE = """
import time
from pathlib import Path

while not Path("data/gateway/url").exists():
    time.sleep(0.05)
Path("trunkline.yaml").write_text("oops: 1")
WORD = "one"
"""


async def test_a_file_that_is_broken_just_as_the_fleet_is_ready_does_not_stop_it(tmp_path):
    write_fleet(tmp_path)
    (tmp_path / "one" / "words.py").write_text(BREAKS_THE_FLEET_FILE)
    with Editing(tmp_path, "trunkline.yaml") as fleet:
        await eventually(lambda: "last good fleet" in fleet.log.read_text())
        await fleet.says("one", "one")
        assert fleet.stop() == 0
