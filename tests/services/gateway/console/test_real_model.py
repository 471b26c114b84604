"""Costs from a real provider's own counts: llama.cpp. `scripts/test-long llama` runs it."""

import re

import pytest
import yaml

from tests.support import billed
from tests.support.client import http
from tests.support.lab import Server
from tests.support.processes import Up


@pytest.mark.slow
async def test_costs_are_what_llama_cpp_counted_at_the_fleets_price(tmp_path, visit):
    from tests.support.smollm import llama_server  # so that only this test imports gguf

    agent = Server()
    entry = {"url": agent.url, "secret": billed.SECRET, "allow": ["customer"]}
    await agent.start(billed.writer(lambda: fleet.url).app(agent.url, None))
    try:
        with llama_server(tmp_path) as llama:
            written = {"agents": {"writer": entry}, "models": billed.models_at(llama)}
            file = tmp_path / "fleet.yaml"
            file.write_text(yaml.safe_dump(written | {"routing": {"encoder": "none"}}))
            async with Up(tmp_path, file) as fleet, http(llama) as provider:
                task = await fleet.client("alice").send("Name three rivers.", skill="writer.run")
                assert task.text == "written"
                metrics = (await provider.get("/metrics")).text
                read, wrote = (
                    int(re.search(rf"(?m)^llamacpp:{name} (\d+)$", metrics)[1])
                    for name in ("prompt_tokens_total", "tokens_predicted_total")
                )
                assert read > 4 * 10 and wrote >= 4
                operator, page = fleet.client("o", "operator"), await visit(fleet, "o", "operator")
                await billed.expect_costs(operator, page, input=read, output=wrote)
    finally:
        await agent.stop()
