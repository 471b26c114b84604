"""A value of the wrong form is told what it must be, in words."""

import pytest
from pydantic import ValidationError

from trunkline import explain
from trunkline.fleet.model import Fleet

URL = "https://a.example.com"


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ({"agents": {"a": {"run": "rooms.py"}}}, "agents.a.run: must be MODULE:AGENT"),
        ({"agents": {"a": {"url": URL, "api_key": {"key": "k", "header": "A B"}}}}, "a header's"),
        ({"agents": {"a": {"mcp": URL, "sign_in": {"scope": '"mail"'}}}}, "OAuth scopes"),
        ({"teams": {"it": {"names": ["*-it"]}}}, "with any * at its end"),
    ],
)
def test_no_error_shows_a_regular_expression(written, words):
    with pytest.raises(ValidationError) as caught:
        Fleet.model_validate(written)
    assert words in explain(caught.value)
    assert "pattern" not in explain(caught.value)
