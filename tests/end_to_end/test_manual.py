"""The manual's examples, run as they are printed."""

import asyncio
import re
import subprocess
import sys

import pytest

from tests.support.manual import blocks, command_lines
from tests.support.processes import Up, environment, trunkline
from trunkline.models import Scripted

pytest_plugins = ["trunkline.testing"]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Up(tmp_path_factory.mktemp("manual")) as fleet:
        (fleet.folder / ".trunkline").symlink_to(fleet.data)
        yield fleet


def test_a_new_specialist_takes_under_thirty_lines_and_one_entry(tmp_path):
    code, fleet_file = (
        blocks("docs/how-to/write-an-agent.md", kind)[0] for kind in ("python", "yaml")
    )
    assert code.count("\n") < 30
    (tmp_path / "shipping.py").write_text(code)
    (tmp_path / "trunkline.yaml").write_text(fleet_file)
    with Up(tmp_path, "trunkline.yaml") as fleet:
        as_alice = ("--as", "alice", "--data", fleet.data)
        asked = trunkline("ask", "how much is express shipping?", *as_alice, input="78701\n")
        assert (asked.returncode, "price: '14.90'" in asked.stdout) == (0, True), asked.stdout
        assert "#W1000001" in trunkline("ask", "show my orders", *as_alice).stdout


def test_the_readme_leads_from_a_question_to_an_approved_refund(fleet):
    said = ""
    for words in command_lines(blocks("README.md", "sh")[1]):
        approval = re.findall(r"(?m)^(\S+)  orders.cancel for alice", said)
        words = [approval[-1] if word == "ID" else word for word in words]
        said += trunkline(*words, cwd=fleet.folder).stdout
    assert "allowed by customers-use-orders" in said
    assert "Waiting for a manager" in said
    assert f"{approval[-1]}: approved" in said
    assert "user:maria for user:alice  approve orders.cancel  allowed" in said


@pytest.mark.parametrize(
    ("page", "first", "says"),
    [
        ("how-to/command-line", "trunkline ask", "#W1000002"),
        ("reference/retail-fleet", "trunkline up retail\n", "gift card"),
        ("how-to/tune-routing", "trunkline route explain", "boots back,orders.return_items"),
        ("how-to/manage-agents", "trunkline agents list", "orders.status"),
        ("how-to/write-policy", "trunkline policy check", "denied by default-deny"),
        ("how-to/search-the-audit-log", "trunkline audit search", '"action":"call"'),
        ("how-to/back-up-and-restore", "trunkline backup", "Restored into restored"),
    ],
)
def test_a_pages_commands_run_on_the_retail_fleet(fleet, page, first, says):
    """But for a line that starts a fleet, or names something of the reader's own."""
    [block] = [each for each in blocks(f"docs/{page}.md", "sh") if each.startswith(first)]
    theirs = {"up", "shipping", "HASH", "cases.yaml"}
    ran = [
        trunkline(*words, cwd=fleet.folder)
        for words in command_lines(block)
        if theirs.isdisjoint(words)
    ]
    assert [each.stderr for each in ran if "error:" in each.stderr.lower()] == []
    assert says in "".join(each.stdout for each in ran)


async def test_the_mcp_client_cancels_an_order(fleet):
    code = blocks("docs/how-to/connect-mcp-client.md", "python")[0]
    code = code.replace("http://127.0.0.1:8000", fleet.url)
    ran = await asyncio.to_thread(
        subprocess.run,
        [sys.executable, "-c", code.replace("W1000001", "W2000001")],
        env=environment({"TOKEN": fleet.token("bob")}),
        input="yes\n",
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stderr
    status = await fleet.client("bob").send("where is #W2000001?")
    assert status.data["status"] == "cancelled"


def test_the_first_flow_drafts_a_notice_and_has_it_signed_off(offline):
    exec(blocks("docs/how-to/write-a-flow.md", "python")[0], page := {"__name__": "page"})
    notices = offline(page["agent"], models={"default": Scripted("Fire drill at noon.")})
    asked = notices.call("notice", "the fire drill")
    assert asked.answer("yes").text == "Fire drill at noon."
