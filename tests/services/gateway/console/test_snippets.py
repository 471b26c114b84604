"""The snippets on the Skills page, run as they are shown."""

import asyncio
import json
import os
import re
import shutil
import sys
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Literal
from uuid import UUID

import pytest
from playwright.async_api import expect
from pydantic import BaseModel, Field

from tests.support.bare import Bare
from tests.support.console import go, press
from tests.support.processes import Apart, environment
from tests.support.shop import AGENTS, write_shop
from trunkline import Agent, Call

MARKUP = """<b>it's "$(bold)" `x` $y</b>"""
RUNNERS = {"CLI": "sh", "curl": "bash", "Python": "python", "JavaScript": "node"}


async def run(client, snippet, folder, typed="", **variables):
    env = environment(variables)
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    runner = shutil.which(RUNNERS[client], path=env["PATH"]) or pytest.skip(f"cannot run {client}")
    (file := folder / "snippet").write_text(snippet)
    pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(runner, file, env=env, cwd=folder, **pipes)
    printed, _ = await process.communicate(typed.encode())
    assert process.returncode == 0, (snippet, printed)
    return printed.decode()


async def shown(page, skill, client):
    await go(page, f"skills/{skill}")
    await expect(page.locator("code.large")).to_have_text(skill)
    await press(page, client)
    return await page.locator(".card", has_text="Call it").locator("pre").all_inner_texts()


class Guest(BaseModel):
    name: str = Field(min_length=8)
    vegetarian: bool


class Booking(BaseModel):
    note: str = Field(examples=[MARKUP])
    room: Literal["birch", "oak"]
    day: date
    at: datetime
    seats: int = Field(gt=3)
    share: float = Field(gt=0, lt=1)
    price: Decimal = Field(gt=5, le=10)
    key: UUID
    host: Guest | None
    guests: list[Guest] = Field(min_length=2)
    place: tuple[int, str]


async def test_a_snippet_sends_fields_that_fit_the_schema_or_else_an_example(lab, visit, tmp_path):
    rooms, booked = Agent("rooms", "Books rooms"), []

    @rooms.skill(effect="read", examples=["is a room free?"])
    async def check(call: Call, booking: Booking) -> str:
        """Check a booking."""
        booked.append(booking.note)
        return "free"

    entry = {"skills": {"run": {"examples": [MARKUP]}}}
    await lab.start(echo := Bare("echo"), rooms, agents={"echo": entry})
    page = await visit(lab, "alice")
    for client in RUNNERS:
        for skill in "echo.run", "rooms.check":
            snippet, *_, token = await shown(page, skill, client)
            await run(client, snippet, tmp_path, TRUNKLINE_TOKEN=lab.token("alice"))
        assert (echo.turns.pop().text, booked.pop()) == (MARKUP, MARKUP), client

    script = f"{token}\n{(await shown(page, 'echo.run', 'curl'))[0]}"
    assert "COMPLETED" in await run("curl", script, tmp_path, TRUNKLINE_DATA=lab.folder)


@pytest.mark.slow
async def test_every_retail_snippet_completes_with_no_answer_but_a_yes(visit, tmp_path):
    file, env = write_shop(tmp_path)
    with Apart(tmp_path, file, AGENTS, env) as shop:
        page, customers = await visit(shop, "alice"), iter(range(30, 80))
        listed = (await shop.client("alice").api("GET", "/api/skills")).json()
        skills = [each["name"] for each in listed if not each["needsGrant"]]
        assert len(skills) == 15
        runs = [(skill, client) for skill in skills for client in ("curl", "JavaScript")]
        for skill, client in [*runs, ("orders.cancel", "CLI"), ("orders.return_items", "Python")]:
            number = next(customers)  # each has alice's orders, under numbers of their own
            snippet, answer, *_ = await shown(page, skill, client)
            snippet = snippet.replace("#W10", f"#W{number}")
            token = {"TRUNKLINE_TOKEN": shop.token(f"alice{number}")}
            printed = await run(client, snippet, tmp_path, "yes\n", **token)
            if client == "curl" and "INPUT_REQUIRED" in printed:
                task_id = json.loads(printed)["task"]["id"]
                printed = await run(client, answer, tmp_path, TASK_ID=task_id, **token)
            if client != "CLI":  # whose exit status has said so
                assert re.findall(r"TASK_STATE_(\w+)", printed)[-1] == "COMPLETED", (skill, printed)
