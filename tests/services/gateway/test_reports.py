"""The figures that the console shows, and those that Prometheus scrapes."""

import shutil
import subprocess

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.bare import Bare
from tests.support.client import Client


async def delegate(turn):
    await turn.answer((await (await turn.gateway()).send(turn.text, skill="back.run")).text)


async def spend(turn):
    charge = {"key": "k", "tokens": 100, "cost": "0.25", "used": True}
    (await (await turn.gateway()).api("POST", "/api/spend", json=charge)).raise_for_status()
    await (turn.task.failed() if turn.text == "fail" else turn.answer("done"))


@pytest.fixture
async def operator(each_lab):
    """After `back` has run three times, once for `front`, and has failed once."""
    lab = await each_lab.start(Bare("front", delegate), Bare("back", spend))
    for text, skill in ("go", "front.run"), ("go", "back.run"), ("fail", "back.run"):
        await lab.client().send(text, skill=skill)
    return lab.client("olga", "operator")


async def test_successes_bear_the_cost_of_failures_and_of_what_they_delegated(lab, operator):
    activity = (await operator.api("GET", "/api/activity")).json()
    costs = {row["name"]: (row["cost"], row["costPerSuccess"]) for row in activity["skills"]}
    assert costs == {"back.run": ("0.750000", "0.375000"), "front.run": ("0.250000", "0.250000")}
    calls = [
        (call["from"], call["to"], call["count"], call["failed"]) for call in activity["calls"]
    ]
    assert calls == [("", "back", 2, 1), ("", "front", 1, 0), ("front", "back", 1, 0)]
    failed = (await operator.api("GET", "/api/tasks?state=FAILED")).json()
    assert [(task["user"], task["skill"]) for task in failed] == [("alice", "back.run")]
    assert (await lab.client().api("GET", "/api/activity")).status_code == 403


async def test_metrics_count_what_happened_and_no_label_is_a_callers(lab, operator):
    for number in range(3):
        await lab.client(f"invented{number}").api("GET", f"/api/invented{number}")
        message = {"messageId": str(number), "role": "ROLE_USER", "parts": [{"text": "invented"}]}
        message["metadata"] = {"skillId": f"back.invented{number}"}
        version = {"A2A-Version": "1.0"}
        await operator.api("POST", "/message:send", json={"message": message}, headers=version)
    text = (await operator.api("GET", "/metrics")).text
    assert "invented" not in text
    samples = [each for family in text_string_to_metric_families(text) for each in family.samples]

    def total(name, **labels):
        named = [each for each in samples if each.name == f"trunkline_{name}"]
        return sum(each.value for each in named if labels.items() <= each.labels.items())

    assert total("tasks_total", agent="back") == 3
    assert total("tasks_total", state="FAILED") == 1
    assert total("task_duration_seconds_count") == 4
    assert (total("model_tokens_total"), total("model_cost_total")) == (300, 0.75)
    assert total("agent_health", state="up") == 2
    assert total("http_responses_total", code="404") >= 3


async def test_promtool_accepts_the_metrics(operator):
    if not shutil.which("promtool"):
        pytest.skip("needs promtool on the path: apt install prometheus")
    command = ["promtool", "check", "metrics"]
    text = (await operator.api("GET", "/metrics")).raise_for_status().text
    checked = subprocess.run(command, input=text, text=True, capture_output=True)
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize(("public", "statuses"), [(False, [401, 403]), (True, [200, 200])])
async def test_metrics_need_a_role_unless_they_are_public(lab, public, statuses):
    await lab.start(Bare("echo"), public_metrics=public)
    callers = Client(lab.url, None), lab.client()
    assert [(await each.api("GET", "/metrics")).status_code for each in callers] == statuses
