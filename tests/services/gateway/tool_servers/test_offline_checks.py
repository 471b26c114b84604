"""The checks on a fleet's files call a server with its own credential, and need no other secret."""

import asyncio

import pytest
import yaml

from trunkline.checks.policy_cases import OfflinePolicies
from trunkline_protocols.errors import Invalid


@pytest.mark.parametrize("by_its_team", [False, True])
async def test_a_server_that_wants_a_key_is_listed_with_it(lab, monkeypatch, by_its_team):
    entry = await lab.serve("mail") | {"allow": ["employee"]}
    entry["api_key"] = {"key": "${TEAM_MAIL_KEY}", "header": "Authorization"}
    lab.fronts["mail"].tokens = {"Bearer a-key-for-the-mail-server"}
    fleet = {"agents": {"other": {"url": "http://127.0.0.1:1", "secret": "${NOT_SET}"}}}
    if by_its_team:
        (lab.folder / "mail.yaml").write_text(yaml.safe_dump({"agents": {"mail": entry}}))
        team = {"file": "mail.yaml", "urls": [entry["mcp"]], "variables": ["TEAM_*"]}
        fleet["teams"] = {"mail": team}
    else:
        fleet["agents"]["mail"] = entry
    (file := lab.folder / "trunkline.yaml").write_text(yaml.safe_dump(fleet))
    with pytest.raises(Invalid, match="TEAM_MAIL_KEY}, which is not set"):
        await asyncio.to_thread(OfflinePolicies(file).policy_of, "mail")
    monkeypatch.setenv("TEAM_MAIL_KEY", "a-key-for-the-mail-server")
    policy, _ = await asyncio.to_thread(OfflinePolicies(file).policy_of, "mail")
    assert "mail.send" in policy.skills
