"""Commands beside `trunkline gateway`, whose folder has no fleet's around it."""

import pytest

from tests.support.bare import Bare
from tests.support.client import Client
from tests.support.processes import command
from trunkline import Invalid
from trunkline.client.connection import mint


async def test_commands_find_the_keys_in_its_own_folder(lab, tmp_path_factory):
    await lab.start(Bare("echo"))
    (own := lab.folder / "gateway").joinpath("url").write_text(lab.url)  # as the command does
    beside = {"env": {"TRUNKLINE_DATA": own}, "cwd": tmp_path_factory.mktemp("elsewhere")}
    for minted in (
        await command("token", "alice", **beside),
        await command("token", "alice", "--data", own),
    ):
        alice = Client(lab.url, minted.stdout.strip())
        assert (await alice.send("hello", skill="echo.run")).text == "hello"
    assert "signs" in (await command("keys", **beside)).stdout
    assert "unbroken" in (await command("audit", "verify", **beside)).stdout
    assert "no fleet" in (await command("token", "alice", "--data", ".trunkline", **beside)).stderr


@pytest.mark.parametrize("folder", ["keys", "gateway/keys"])
def test_no_command_makes_a_key(tmp_path, folder):
    (tmp_path / folder).mkdir(parents=True)
    with pytest.raises(Invalid, match="no fleet has run"):
        mint(tmp_path, "alice", ["customer"])
    assert not list(tmp_path.rglob("*.pem"))
