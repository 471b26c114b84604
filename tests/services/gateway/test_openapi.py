"""Schemathesis against the gateway's own description of its API, on a lab's gateway."""

import asyncio
import json
import os
import re

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks
from starlette.routing import Route

from tests.support.bare import Bare, hang
from trunkline_gateway import app, openapi

EXAMPLES = int(os.environ.get("SCHEMATHESIS_EXAMPLES", 4))
CHECKS = [not_a_server_error, checks.content_type_conformance, checks.response_schema_conformance]
pytestmark = pytest.mark.filterwarnings("ignore::ResourceWarning")  # its sessions are left open


async def test_every_route_of_ours_is_described(lab, monkeypatch):
    served, application = [], app.application
    monkeypatch.setattr(
        app,
        "application",
        lambda routes, *rest: served.extend(routes) or application(routes, *rest),
    )
    await lab.start(Bare("echo"))
    ours = [r for r in served if isinstance(r, Route) and re.match(r"/api/|/agents$", r.path)]
    routes = {f"{method} {each.path}" for each in ours for method in each.methods - {"HEAD"}}
    assert routes == {each.route for each in openapi.OPERATIONS}


@pytest.mark.timeout(3600)
async def test_no_request_breaks_the_gateway_or_gets_an_undescribed_answer(each_lab):
    lab = await each_lab.start(
        slow := Bare("slow", hang),
        memory={"notes": {"owner": "slow"}},
        limits={"requests_per_minute": 10**6},
    )
    await lab.client().send("wait", skill="slow.run", immediately=True)
    parent = (await slow.arrivals.get()).headers["trunkline-parent"]
    callers = [
        await lab.agent_client("slow", parent),
        lab.client("olga", "operator", "manager", "auditor", "inspector"),
    ]
    schema = schemathesis.openapi.from_dict(
        (await callers[1].api("GET", openapi.ROUTE.path)).json()
    )
    schema.validate()
    strategies = [
        each.ok().as_strategy(generation_mode=mode)
        for each in schema.get_all_operations()
        for mode in schemathesis.GenerationMode
        if mode.is_positive or each.ok().body or each.ok().query
    ]

    def try_one(case):
        if "/api/agents/" in case.path and isinstance(case.body, dict | list):
            case.body = json.loads(at_the_lab(json.dumps(case.body)))
        for caller in callers:
            headers = {"Authorization": f"Bearer {caller.token}"} | (caller.headers or {})
            case.call_and_validate(base_url=lab.url, headers=headers, checks=CHECKS)

    def at_the_lab(text):
        """The gateway calls an agent that it is given, so it is given none but the lab's."""
        return re.sub(r'"https?://(\\.|[^"\\])*"', f'"{lab.servers["slow"].url}"', text, flags=re.I)

    quickly = settings(
        max_examples=EXAMPLES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    for strategy in strategies:
        await asyncio.to_thread(quickly(given(strategy)(try_one)))
