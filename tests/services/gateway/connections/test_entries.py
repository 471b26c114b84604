"""What an entry may say of signing in, and which URLs its server may then lead to."""

import pytest
from pydantic import ValidationError

from trunkline.fleet.entry import Entry
from trunkline.fleet.sign_in import UserSignIn
from trunkline_gateway.connections.servers import Server

URL = "https://mail.test/team/mcp"


@pytest.mark.parametrize(
    ("entry", "why"),
    [
        ({"mcp": ["mail"], "sign_in": True}, "for an MCP server at a URL"),
        ({"url": URL, "sign_in": True}, "for an MCP server at a URL"),
        ({"mcp": URL, "sign_in": {"client_id": "ours"}}, "needs `issuer`"),
        ({"mcp": URL, "sign_in": {"client_secret": "ours"}}, "needs `client_id`"),
        ({"mcp": URL, "sign_in": {"authorization_params": {"state": "1"}}}, "cannot have state"),
        ({"mcp": URL, "sign_in": {"scopes": "mail"}}, "scopes"),
        (
            {"mcp": URL, "sign_in": True, "api_key": {"key": "k", "header": "authorization"}},
            "for each user's token",
        ),
    ],
)
def test_a_mistake_is_named(entry, why):
    with pytest.raises(ValidationError, match=why):
        Entry(**entry)


@pytest.mark.parametrize(
    ("settings", "team_urls", "url", "allowed"),
    [
        ({}, None, "https://mail.test/token", True),
        ({}, None, "https://mail.test:8443/token", False),
        ({}, None, "https://login.test/token", False),
        ({}, None, "http://127.0.0.1:9/token", False),
        ({"issuer": "https://login.test/a"}, None, "https://login.test/token", True),
        ({"urls": ["https://*.login.test"]}, None, "https://eu.login.test/token", True),
        ({}, ("https://mail.test/team",), "https://mail.test/.well-known/anything", True),
        ({}, ("https://mail.test/team",), "https://mail.test/.well-known/../other", False),
        ({}, ("https://mail.test/team",), "https://mail.test/other/token", False),
        ({}, ("https://mail.test/team",), "https://mail.test", False),
    ],
)
def test_a_server_leads_only_where_the_fleet_allows(settings, team_urls, url, allowed):
    assert Server("mail", URL, "", UserSignIn(**settings), team_urls).allows(url) == allowed
