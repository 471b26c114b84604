"""A stock framework's agent uses stock MCP servers for its user, in the manual's own fleet."""

import json
import subprocess

import pytest
import yaml

from tests.frameworks.running import Recipe, helpdesk_lab
from tests.support.chat import Chat
from tests.support.manual import block_with
from tests.support.stock_servers import path_with_stock_servers


def git(repository, *arguments):
    return subprocess.check_output(["git", "-C", repository, *arguments], text=True).strip()


@pytest.fixture(scope="module")
def handbook(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("handbook")).joinpath("pages").mkdir()
    (folder / "pages/leave.md").write_text("Ask a week ahead.\n")
    git(folder, "init", "--quiet")
    git(folder, "config", "user.name", "Handbook")
    git(folder, "config", "user.email", "handbook@corp.test")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--message", "Begin")
    return folder


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory, handbook, one_loop):
    shown = block_with("docs/how-to/add-tool-server.md", "yaml", "mcp-server-git")
    entries = yaml.safe_load(shown)["agents"]
    recipe, folder = Recipe("pydantic_ai", "caller"), tmp_path_factory.mktemp("stock")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", path_with_stock_servers())
        patch.setenv("HANDBOOK", str(handbook))
        async with helpdesk_lab(
            recipe, folder, entries=entries, policy="// only the entries decide"
        ) as lab:
            yield lab


@pytest.fixture
def chat(fleet):
    return Chat(fleet.client("alice", "employee"))


def use(tool, **arguments):
    return f"Use {tool} {json.dumps(arguments, default=str)}"


async def test_reads_need_no_approval_and_are_made_for_the_user(chat, handbook):
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    assert "T18:00:00+09:00" in await chat.say(use("time_convert_time", time="09:00", **zones))
    page = handbook / "pages/leave.md"
    assert "Ask a week ahead." in await chat.say(use("files_read_text_file", path=page))
    assert "Begin" in await chat.say(use("git_git_log", repo_path=handbook))
    (root,) = (await chat.user.api("GET", f"/api/tasks/{chat.ids['task']}/trace")).json()["hops"]
    assert [(hop["skill"], hop["state"]) for hop in root["children"]] == [
        ("git.git_log", "COMPLETED")
    ]


async def test_a_servers_own_refusal_reaches_the_agent(chat, handbook):
    outside = handbook / ".git/config"
    assert "outside allowed" in await chat.say(use("files_read_text_file", path=outside))


async def test_exactly_the_commit_that_was_approved_in_the_chat_is_made(chat, handbook):
    page, head = handbook / "pages/travel.md", git(handbook, "rev-parse", "HEAD")
    assert "By train." in await chat.say(use("files_write_file", path=page, content="By train."))
    assert not page.exists()
    await chat.say("yes")
    assert "travel.md" in await chat.say(use("git_git_add", repo_path=handbook, files=[page]))
    await chat.say("yes")

    assert "Unwanted" in await chat.say(
        use("git_git_commit", repo_path=handbook, message="Unwanted")
    )
    await chat.say("no")
    message = 'Say how to travel, "déjà vu"'
    shown = await chat.say(use("git_git_commit", repo_path=handbook, message=message))
    assert "déjà vu" in shown and str(handbook) in shown
    assert git(handbook, "rev-parse", "HEAD") == head
    before_the_yes = chat.fork()
    done = await chat.say("yes")
    await before_the_yes.say("yes")  # as when a client sends its request again

    assert git(handbook, "rev-parse", "HEAD") in done
    assert git(handbook, "log", "--format=%s", f"{head}..") == message
    assert git(handbook, "diff", "--name-only", head, "HEAD") == "pages/travel.md"
    assert git(handbook, "show", "HEAD:pages/travel.md") == "By train."
