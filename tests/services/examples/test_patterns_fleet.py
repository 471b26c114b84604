"""Each pattern's example, through a gateway, and the drawing of the flows."""

import re

import pytest
from typer.testing import CliRunner

from tests.support.processes import ROOT
from trunkline import Invalid
from trunkline.cli.flow import app
from trunkline.kit.prompting import SCRIPTED
from trunkline.models import Scripted
from trunkline.testing import offline
from trunkline_examples.patterns.agent import agent

__all__ = ["offline"]

RUNS = {
    "baseline": ("How much leave do I get?", "25 days"),
    "loop": ("Book a room for ten", "birch is booked."),
    "chain": ("We close on Friday", "It opens again on Monday."),
    "branch": ("Which room is the largest?", "birch seats 12"),
    "parallel": ("A meal for 30", "agreement: 0.666"),
    "workers": ("Brief a new colleague", "travel: Travel by train"),
    "refine": ("Use the stairs", "Take the stairs."),
    "plan": ("A meeting of ten", "[x] birch\nStopped: done"),
    "chat": ("A summer party", "treasurer: AGREED"),
}


async def test_every_example_runs_and_says_that_its_model_is_scripted(lab):
    await lab.start(agent, memory={"preferences": {"owner": "patterns"}})
    assert list(RUNS) == list(agent.skills)
    for skill, (request, expected) in RUNS.items():
        task = await lab.client().send(request, skill=f"patterns.{skill}")
        if task.approval:
            task = await lab.client().send("yes", task=task)
        assert (task.state, expected in task.text) == ("COMPLETED", True), task
        assert SCRIPTED in task.provenance["uncertainty"]
        if skill == "loop":
            assert task.provenance["toolCalls"] == 2
    await lab.client().send("And hotels?", skill="patterns.baseline")
    assert "How much leave do I get?" in agent.models["default"].prompts[-1].text


def graph(*arguments):
    return CliRunner().invoke(app, ["graph", *arguments], catch_exceptions=False).output


def test_a_flow_is_drawn_in_order_with_its_deciders():
    drawn = graph("incident", "--skill", "database.respond")
    titles = [line.lstrip("│├└─ ") for line in drawn.splitlines()]
    wanted = [
        "in parallel  [code]",
        "plan_by_model  [model]",
        "security_review  [rule]",
        "approval  [human]",
        "make_change  [code]",
        "roll_back  [code]",
        "verify  [code]",
    ]
    assert [title for title in titles if title in wanted] == wanted


def test_a_flow_is_drawn_for_mermaid():
    drawn = graph("trunkline_examples.patterns.loop:loop", "--mermaid")
    assert drawn.startswith("flowchart TB")
    assert drawn.count("subgraph") == drawn.count(" end\n")
    assert '["require approval  [human]"]' in drawn


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["no_such_module:flow"], "No module named"),
        (["trunkline_examples.patterns.loop:search"], "has no @step or Agent"),
        (["patterns", "--skill", "patterns.lop"], "its skills: patterns.baseline"),
    ],
)
def test_what_cannot_be_drawn_is_named(arguments, cause):
    with pytest.raises(Invalid, match=cause):
        graph(*arguments)


def test_the_manuals_first_flow_runs(offline):
    page, names = (ROOT / "docs/how-to/write-a-flow.md").read_text(), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    notices = offline(names["agent"], models={"default": Scripted("Drill at ten.", "Another.")})
    assert notices.call("notice", "the fire drill").answer("yes").text == "Drill at ten."
